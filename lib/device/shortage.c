/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts and logs what has run out. */
#include <errno.h>

#include "base/cancel.h"
#include "device/device.h"
#include "uroce_times.h"

static const struct {
	enum counter counter;
	const char *detail;
} kinds[SHORTAGES] = {
	[SHORT_OF_MEMORY] = {CNT_NO_MEMORY,
			     "out of memory. Check ulimit -v, and with hugepages EAL's -m"},
	[SHORT_OF_DISK] = {CNT_NO_DISK_SPACE,
			   "the ledger can't grow. Make room in the runtime directory"},
	[SHORT_OF_DESCRIPTORS] = {CNT_NO_DESCRIPTORS, "out of file descriptors. Check ulimit -n"},
	[SHORT_OF_QPS] = {CNT_LIMIT_REFUSALS, "an lcore or a verbs process has all the QPs that it "
					      "can have"},
	[SHORT_OF_REGIONS] = {CNT_LIMIT_REFUSALS,
			      "the device has all the regions and windows that it can have"},
	[SHORT_OF_MEMBERS] = {CNT_LIMIT_REFUSALS,
			      "an lcore or a verbs process has all the multicast "
			      "attachments that it can have"},
	[SHORT_OF_NEIGHBOURS] = {CNT_LIMIT_REFUSALS,
				 "the device uses all the neighbours that it can have"},
	[SHORT_OF_IDS] = {CNT_LIMIT_REFUSALS,
			  "the connection manager has all the connections that it can have"},
};

static void count(struct uroce_device *device, enum counter counter)
{
	atomic_fetch_add(
		&stats_slab(&device->stats_store.slabs, device->stats_store.first_own)[counter], 1);
}

/* The time is set first, since a log on a full disk comes back here. */
static void note(struct shortages *shortages, enum shortage shortage)
{
	UNCANCELLABLE;
	struct uroce_device *device = container_of(shortages, struct uroce_device, shortages);
	uint64_t last = atomic_load(&device->shortage_logged_ms[shortage]);
	uint64_t now = host_unix_ns() / NS_PER_MS;
	int error = errno;

	count(device, kinds[shortage].counter);
	if (now - last < LOG_INTERVAL_NS / NS_PER_MS ||
	    !atomic_compare_exchange_strong(&device->shortage_logged_ms[shortage], &last, now))
		return;
	event_log_write(&device->stats_store, device->stats_store.first_own, 0, REASON_RAN_OUT,
			kinds[shortage].detail);
	if (last == 0 && device->shortage_handler != NULL)
		device->shortage_handler(kinds[shortage].detail);
	errno = error;
}

static void *counted_alloc(void *context, size_t size)
{
	struct uroce_device *device = context;
	void *memory = host_alloc(&device->host_allocator, size);

	if (memory == NULL)
		note(&device->shortages, SHORT_OF_MEMORY);
	return memory;
}

static void counted_free(void *context, void *memory)
{
	host_free(&((struct uroce_device *)context)->host_allocator, memory);
}

void device_watch_shortages(struct uroce_device *device, void (*handler)(const char *detail))
{
	device->shortages.note = note;
	device->shortage_handler = handler;
	device->stats_store.store.shortages = device->net.neighbours.shortages = &device->shortages;
	device->allocator = (struct uroce_allocator){counted_alloc, counted_free, device};
}

int uroce_device_count_error(struct uroce_device *device, int error)
{
	/* A reader has no account to count in. */
	if (device->shortages.note == NULL)
		return error;
	if (error == -ENOMEM)
		note(&device->shortages, SHORT_OF_MEMORY);
	else if (error == -EMFILE || error == -ENFILE)
		note(&device->shortages, SHORT_OF_DESCRIPTORS);
	return error;
}

void uroce_device_count_limit_refusal(struct uroce_device *device)
{
	count(device, CNT_LIMIT_REFUSALS);
}
