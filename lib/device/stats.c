/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a device's statistics store, and describes the processes that share the store. */
#include <stdio.h>

#include "device/groups/groups.h"

static int open_shared_store(struct uroce_device *device, int directory, bool is_writer)
{
	int error = stats_store_open(&device->stats_store, &device_schema, directory);

	if (error != 0)
		return error;
	device->priv = device->stats_store.priv;
	missed_set_baseline(device);
	if (!is_writer)
		return 0;
	error = stats_store_add_writer(&device->stats_store);
	if (error != 0)
		return error;
	process_priv_of(&device->stats_store, device->stats_store.first_own)->owns_bottleneck = 0;
	missed_add_process(device);
	return 0;
}

int device_open_stats_store(struct uroce_device *device, const int *directory, unsigned int engines)
{
	uint64_t never_started = 0;
	int error;

	if (directory != NULL)
		error = open_shared_store(device, *directory, engines != 0);
	else
		error = stats_store_create(&device->stats_store, &private_device_schema,
					   &device->allocator, engines);
	if (error != 0)
		return error;
	device->priv = device->stats_store.priv;
	device->settings = &device->priv->settings;
	atomic_compare_exchange_strong(&device->priv->started_ms, &never_started,
				       host_unix_ns() / NS_PER_MS);
	return 0;
}

stats_slot *device_atomic_counter(const struct uroce_device *device, enum counter counter)
{
	return &stats_store_bank(&device->stats_store, device->stats_store.first_own)
			->slab[counter];
}

static struct process_priv *own_process_priv(const struct uroce_device *device)
{
	return process_priv_of(&device->stats_store, device->stats_store.first_own);
}

void device_publish_addrs(struct uroce_device *device)
{
	struct process_priv *process = own_process_priv(device);

	process->addr_count = device->net.addr_count - 1; /* without the link-local address */
	memcpy(process->addrs, device->net.addrs, sizeof(process->addrs));
}

void device_publish_description(struct uroce_device *device)
{
	struct process_priv *process = own_process_priv(device);
	const char *no_paging = device->memory.paging_unsupported_reason;

	process->impaired = false;
	device_publish_addrs(device);
	process->speed = device->shared.speed;
	memcpy(process->name, device->name, sizeof(process->name));
	mac_store(process->mac, device->net.mac);
	process->mtu = device->net.mtu;
	snprintf(process->no_paging, sizeof(process->no_paging), "%s",
		 no_paging != NULL ? no_paging : "");
	atomic_store(&device->priv->latest_writer, device->stats_store.first_own + 1);
}

void device_load_description(struct uroce_device *device, struct uroce_device_config *config)
{
	unsigned int latest = atomic_load(&device->priv->latest_writer);
	char *no_paging = device->reader.no_paging;
	const struct process_priv *process;

	if (latest == 0 || latest > stats_store_writer_count(&device->stats_store))
		return;
	process = process_priv_of(&device->stats_store, latest - 1);
	config->addr_count = RTE_MIN(process->addr_count, UROCE_MAX_ADDRS);
	memcpy(config->addrs, process->addrs, sizeof(config->addrs));
	device->shared.speed = process->speed;
	if (roce_mtu_for_link(process->mtu) != 0) {
		memcpy(device->name, process->name, sizeof(device->name) - 1);
		memcpy(device->link->mac, process->mac, sizeof(process->mac));
		device->link->mtu = process->mtu;
	}
	memcpy(no_paging, process->no_paging, NO_PAGING_LENGTH - 1);
	device->memory.paging_unsupported_reason = no_paging[0] != '\0' ? no_paging : NULL;
}

unsigned int uroce_device_list_processes(struct uroce_device *device, unsigned int from,
					 struct uroce_process *processes, unsigned int max)
{
	const struct stats_store *store = &device->stats_store;
	/* In a private store the writers are engines, and the first stands for the process. */
	unsigned int end = stats_store_is_shared(store) ? stats_store_writer_count(store) : 1;
	unsigned int count = 0;

	for (unsigned int i = from; i < end && count < max; i++) {
		if (!stats_store_is_alive(store, i))
			continue;
		processes[count++] = (struct uroce_process){
			.number = i,
			.pid = store->writers[i].pid,
			.is_caller = stats_store_is_own(store, i),
			.impaired = process_priv_of(store, i)->impaired,
		};
	}
	return count;
}

int uroce_device_directory(const struct uroce_device *device)
{
	return device->directory;
}

unsigned int uroce_device_own_process(const struct uroce_device *device)
{
	return device->stats_store.first_own;
}

void uroce_device_visit_dead_processes(struct uroce_device *device,
				       void (*visit)(unsigned int number, void *context),
				       void *context)
{
	stats_store_visit_dead(&device->stats_store, visit, context);
}

void uroce_device_set_impaired(struct uroce_device *device, bool impaired)
{
	own_process_priv(device)->impaired = impaired;
}
