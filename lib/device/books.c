/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's ledger, and the processes that share it. */
#include <stdio.h>

#include "device/groups/groups.h"

_Static_assert(sizeof(struct process_notes) <= LEDGER_ACCOUNT_NOTES, "they fit in an account");

/* slab_groups_hash of the first release, whose files have no hash in their version. */
#define FIRST_RELEASE_HASH 0xe24604baU

static struct ledger_shape shape_of(bool is_shared)
{
	return (struct ledger_shape){
		/* Count it up when a record's facts or the notes change their meaning. */
		.version = 2,
		.slots = CNT_SLOTS,
		.set_slots = CNT_PER_SET,
		.gauge = CNT_RC_CONNECTED,
		.notes = sizeof(struct device_notes),
		.labels = is_shared ? slab_groups_hash() ^ FIRST_RELEASE_HASH : 0,
	};
}

int device_open_ledger(struct uroce_device *device, const int *directory, unsigned int engines)
{
	struct ledger_shape shape = shape_of(directory != NULL);
	struct ledger *ledger = &device->ledger;
	int error = directory != NULL ? ledger_open(ledger, &shape, *directory)
				      : ledger_create(ledger, &shape, &device->allocator, engines);

	if (error != 0)
		return error;
	device->notes = ledger->notes;
	if (directory != NULL)
		missed_open(device);
	if (directory != NULL && engines != 0) {
		error = ledger_enrol(ledger);
		if (error != 0)
			return error;
		missed_enrol(device);
	}
	atomic_compare_exchange_strong(&device->notes->started_ms, &(uint64_t){0},
				       host_unix_ns() / NS_PER_MS);
	return 0;
}

void device_describe_addrs(struct uroce_device *device)
{
	struct process_notes *notes = device_process_notes(device, device->ledger.first_own);

	notes->addr_count = device->net.addr_count - 1;
	memcpy(notes->addrs, device->net.addrs, sizeof(notes->addrs));
}

void device_describe_itself(struct uroce_device *device)
{
	struct process_notes *notes = device_process_notes(device, device->ledger.first_own);

	notes->impaired = false;
	device_describe_addrs(device);
	notes->speed = device->shared.speed;
	snprintf(notes->no_paging, sizeof(notes->no_paging), "%s",
		 device->memory.paging_obstacle ?: "");
	atomic_store(&device->notes->latest_process, device->ledger.first_own + 1);
}

void device_take_description(struct uroce_device *device, struct uroce_device_config *config)
{
	unsigned int latest = atomic_load(&device->notes->latest_process);
	const struct process_notes *notes;

	if (latest == 0 || latest > ledger_account_count(&device->ledger))
		return;
	notes = device_process_notes(device, latest - 1);
	config->addr_count = RTE_MIN(notes->addr_count, UROCE_MAX_ADDRS);
	memcpy(config->addrs, notes->addrs, sizeof(config->addrs));
	device->shared.speed = notes->speed;
	memcpy(device->no_paging, notes->no_paging, sizeof(device->no_paging) - 1);
	device->memory.paging_obstacle = device->no_paging[0] != '\0' ? device->no_paging : NULL;
}

unsigned int uroce_device_list_processes(struct uroce_device *device, unsigned int from,
					 struct uroce_process *processes, unsigned int max)
{
	const struct ledger *ledger = &device->ledger;
	unsigned int end = ledger_is_shared(ledger) ? ledger_account_count(ledger) : 1;
	unsigned int count = 0;

	for (unsigned int i = from; i < end && count < max; i++)
		if (ledger_is_alive(ledger, i))
			processes[count++] = (struct uroce_process){
				.number = i,
				.pid = ledger->accounts[i].pid,
				.is_caller = ledger_is_own(ledger, i),
				.impaired = device_process_notes(device, i)->impaired,
			};
	return count;
}

unsigned int uroce_device_own_process(const struct uroce_device *device)
{
	return device->ledger.first_own;
}

void uroce_device_visit_dead_processes(struct uroce_device *device,
				       void (*visit)(unsigned int number))
{
	ledger_visit_dead(&device->ledger, visit);
}

void uroce_device_note_impaired(struct uroce_device *device, bool impaired)
{
	device_process_notes(device, device->ledger.first_own)->impaired = impaired;
}

void uroce_device_disown(struct uroce_device *device)
{
	store_disown(&device->ledger.store);
	memory_disown(&device->memory);
}
