/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's ledger, and the processes that share it. */
#include <stdio.h>

#include "device/groups/groups.h"

_Static_assert(sizeof(struct process_notes) <= STATS_WRITER_PRIV_SIZE, "they fit in an account");

/* slab_groups_hash of the first release, whose files have no hash in their version. */
#define FIRST_RELEASE_HASH 0xe24604baU

static struct stats_store_layout shape_of(bool is_shared)
{
	return (struct stats_store_layout){
		/* Count it up when a record's facts or the notes change their meaning. */
		.version = 2,
		.slots = CNT_SLOTS,
		.set_slots = CNT_PER_SET,
		.gauge = CNT_RC_CONNECTED,
		.notes = sizeof(struct device_notes),
		.labels = is_shared ? slab_groups_hash() ^ FIRST_RELEASE_HASH : 0,
	};
}

int device_open_stats_store(struct uroce_device *device, const int *directory, unsigned int engines)
{
	struct stats_store_layout shape = shape_of(directory != NULL);
	struct stats_store *stats_store = &device->stats_store;
	int error = directory != NULL
			    ? stats_store_open(stats_store, &shape, *directory)
			    : stats_store_create(stats_store, &shape, &device->allocator, engines);

	if (error != 0)
		return error;
	device->notes = stats_store->notes;
	if (directory != NULL)
		missed_open(device);
	if (directory != NULL && engines != 0) {
		error = stats_store_add_writer(stats_store);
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
	struct process_notes *notes = device_process_notes(device, device->stats_store.first_own);

	notes->addr_count = device->net.addr_count - 1;
	memcpy(notes->addrs, device->net.addrs, sizeof(notes->addrs));
}

void device_describe_itself(struct uroce_device *device)
{
	struct process_notes *notes = device_process_notes(device, device->stats_store.first_own);

	notes->impaired = false;
	device_describe_addrs(device);
	notes->speed = device->shared.speed;
	snprintf(notes->no_paging, sizeof(notes->no_paging), "%s",
		 device->memory.paging_unsupported_reason ?: "");
	atomic_store(&device->notes->latest_process, device->stats_store.first_own + 1);
}

void device_take_description(struct uroce_device *device, struct uroce_device_config *config)
{
	unsigned int latest = atomic_load(&device->notes->latest_process);
	const struct process_notes *notes;

	if (latest == 0 || latest > stats_store_writer_count(&device->stats_store))
		return;
	notes = device_process_notes(device, latest - 1);
	config->addr_count = RTE_MIN(notes->addr_count, UROCE_MAX_ADDRS);
	memcpy(config->addrs, notes->addrs, sizeof(config->addrs));
	device->shared.speed = notes->speed;
	memcpy(device->no_paging, notes->no_paging, sizeof(device->no_paging) - 1);
	device->memory.paging_unsupported_reason =
		device->no_paging[0] != '\0' ? device->no_paging : NULL;
}

unsigned int uroce_device_list_processes(struct uroce_device *device, unsigned int from,
					 struct uroce_process *processes, unsigned int max)
{
	const struct stats_store *stats_store = &device->stats_store;
	unsigned int end =
		stats_store_is_shared(stats_store) ? stats_store_writer_count(stats_store) : 1;
	unsigned int count = 0;

	for (unsigned int i = from; i < end && count < max; i++)
		if (stats_store_is_alive(stats_store, i))
			processes[count++] = (struct uroce_process){
				.number = i,
				.pid = stats_store->writers[i].pid,
				.is_caller = stats_store_is_own(stats_store, i),
				.impaired = device_process_notes(device, i)->impaired,
			};
	return count;
}

unsigned int uroce_device_own_process(const struct uroce_device *device)
{
	return device->stats_store.first_own;
}

void uroce_device_visit_dead_processes(struct uroce_device *device,
				       void (*visit)(unsigned int number))
{
	stats_store_visit_dead(&device->stats_store, visit);
}

void uroce_device_set_impaired(struct uroce_device *device, bool impaired)
{
	device_process_notes(device, device->stats_store.first_own)->impaired = impaired;
}

void uroce_device_atfork_child(struct uroce_device *device)
{
	store_atfork_child(&device->stats_store.store);
	memory_atfork_child(&device->memory);
}
