/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts and logs each resource that runs out, and each limit that a request meets. */
#include <errno.h>

#include "base/cancel.h"
#include "device/device.h"
#include "uroce_times.h"

static const struct {
	enum counter counter;
	const char *detail;
} shortage_kinds[SHORTAGES] = {
	[SHORT_OF_MEMORY] = {CNT_NO_MEMORY,
			     "out of memory. Check ulimit -v, and with hugepages EAL's -m"},
	[SHORT_OF_DISK] = {CNT_NO_DISK_SPACE,
			   "the statistics file can't grow. Make room in the runtime directory"},
	[SHORT_OF_DESCRIPTORS] = {CNT_NO_DESCRIPTORS, "out of file descriptors. Check ulimit -n"},
	[SHORT_OF_QPS] = {CNT_LIMIT_REFUSALS, "an lcore or a verbs process has all the QPs that it "
					      "can have"},
	[SHORT_OF_XRC_SRQS] = {CNT_LIMIT_REFUSALS,
			       "an lcore or a verbs process has all the XRC SRQs that it can have"},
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

static void count_shortage(struct uroce_device *device, enum counter counter)
{
	atomic_fetch_add(device_atomic_counter(device, counter), 1);
}

static void report_shortage(struct shortages *base, enum shortage shortage)
{
	UNCANCELLABLE;
	struct uroce_device *device = container_of(base, struct uroce_device, shortages.base);
	_Atomic uint64_t *logged_ms = &device->shortages.logged_ms[shortage];
	const char *detail = shortage_kinds[shortage].detail;
	uint64_t last = atomic_load(logged_ms);
	uint64_t now = host_unix_ns() / NS_PER_MS;
	int saved_errno = errno;

	count_shortage(device, shortage_kinds[shortage].counter);
	/* logged_ms is set first, because on a full disk event_log_write calls this function. */
	if (now - last < LOG_INTERVAL_NS / NS_PER_MS ||
	    !atomic_compare_exchange_strong(logged_ms, &last, now))
		return;
	event_log_write(&device->stats_store, device->stats_store.first_own, 0, REASON_RAN_OUT,
			detail);
	LOG_AT(DEVICE, WARNING, "%s: %s: %s", device->name, REASON_RAN_OUT, detail);
	if (last == 0 && device->shortages.handler != NULL)
		device->shortages.handler(detail);
	errno = saved_errno;
}

static void *counted_alloc(void *context, size_t size)
{
	struct uroce_device *device = context;
	void *memory = host_alloc(&device->host_allocator, size);

	if (memory == NULL)
		report_shortage(&device->shortages.base, SHORT_OF_MEMORY);
	return memory;
}

static void counted_free(void *context, void *memory)
{
	struct uroce_device *device = context;

	host_free(&device->host_allocator, memory);
}

void device_watch_shortages(struct uroce_device *device, void (*handler)(const char *detail))
{
	device->shortages.base = (struct shortages){report_shortage};
	device->shortages.handler = handler;
	device->stats_store.arena.shortages = &device->shortages.base;
	device->net.neighbours.shortages = &device->shortages.base;
	device->allocator = (struct uroce_allocator){counted_alloc, counted_free, device};
}

int uroce_device_count_error(struct uroce_device *device, int error)
{
	/* A reader has no slab to count in. */
	if (device_is_reader(device))
		return error;
	if (error == -ENOMEM)
		report_shortage(&device->shortages.base, SHORT_OF_MEMORY);
	else if (error == -EMFILE || error == -ENFILE)
		report_shortage(&device->shortages.base, SHORT_OF_DESCRIPTORS);
	return error;
}

void uroce_device_count_limit_refusal(struct uroce_device *device)
{
	if (!device_is_reader(device))
		count_shortage(device, CNT_LIMIT_REFUSALS);
}
