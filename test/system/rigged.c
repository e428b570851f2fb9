/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns uroce into uroce-rigged, which starts in states that no test has the time or the hardware
 * to reach. Each device is opened through here, and the environment says what is done to it:
 *
 *   RIG_PRESET=N   it starts with N packets and N bytes sent, and as many received
 *   RIG_HEAP=1     it has the group `heap`, with the bytes that malloc has given out
 *   RIG_MBUFS=1    a read of its group `hoard` takes all free mbufs, or gives them back
 *   RIG_TAKE=WHAT  it has no `regions`, `neighbours` or `connections` left, and must be killed
 *   RIG_LOCK=FILE  it has three more groups: `extra`, `broken`, and `slow`, whose provider waits
 *                  while another process has a lock on FILE
 */
#undef uroce_device_open

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include <rte_mempool.h>

#include "device/device.h"

int rigged_device_open(const struct uroce_device_config *config, struct uroce_device **device);

static const struct uroce_stat_desc descs[] = {
	{"answers", 0, 0, "events", "Always 42"},
	{"waiting", UROCE_STAT_GAUGE, 0, "threads", "Readers in the provider of the group slow"},
};

static atomic_uint waiting;

static int read_extra(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	values[0] = 42;
	values[1] = waiting;
	return 0;
}

static int read_broken(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	return -EIO;
}

static int read_slow(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	int file = open(provider->context, O_RDONLY);

	if (file < 0)
		return -errno;
	waiting++;
	flock(file, LOCK_SH);
	waiting--;
	close(file);
	return read_extra(provider, engine, values);
}

static void add_groups(struct uroce_device *device, char *lock)
{
	const struct uroce_stats_provider providers[] = {
		{"broken", descs, RTE_DIM(descs), .read = read_broken},
		{"slow", descs, RTE_DIM(descs), .read = read_slow, .context = lock},
		{"extra", descs, RTE_DIM(descs), .read = read_extra},
	};

	for (size_t i = 0; i < RTE_DIM(providers); i++)
		if (uroce_device_add_group(device, &providers[i]) != 0)
			abort();
}

static int read_heap(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct mallinfo2 heap = mallinfo2();

	/* Trim, so that the resident size is what is in use now, and not its peak. */
	malloc_trim(0);
	values[0] = heap.uordblks + heap.hblkhd;
	return 0;
}

static void *hoard[1 << 16];
static unsigned int hoarded;

static void hoard_pool(struct rte_mempool *pool, void *unused)
{
	while (hoarded < RTE_DIM(hoard) && rte_mempool_get(pool, &hoard[hoarded]) == 0)
		hoarded++;
}

static void hoard_or_return(void *unused)
{
	if (hoarded == 0) {
		rte_mempool_walk(hoard_pool, NULL);
		return;
	}
	while (hoarded != 0) {
		void *mbuf = hoard[--hoarded];

		rte_mempool_put(rte_mempool_from_obj(mbuf), mbuf);
	}
}

/* Runs on the lcore, to reach its mempool cache too. */
static int read_hoard(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	uroce_engine_call(uroce_device_engine(provider->context, 0), hoard_or_return, NULL);
	values[0] = hoarded;
	return 0;
}

static int add_gauge(struct uroce_device *device, const char *group, typeof(read_heap) *read)
{
	static const struct uroce_stat_desc used = {"used", UROCE_STAT_GAUGE, 0, "bytes", "In use"};

	return uroce_device_add_group(
		device,
		&(struct uroce_stats_provider){group, &used, 1, .read = read, .context = device});
}

static void ignore_event(const struct uroce_cm_event *event)
{
}

static int use_one(struct uroce_device *device, struct uroce_pd *pd, const char *what, uint32_t n)
{
	/* Each group is a neighbour, and needs no subnet. */
	struct uroce_ah_attr group = {.peer = addr_from_ipv4(htonl(0xef000000 + n))};
	struct uroce_cm_path nobody = {.peer = addr_from_ipv4(htonl(0xc0000209))};

	if (strcmp(what, "regions") == 0)
		return uroce_mr_register(pd, NULL, 0, 0, 0, &(struct uroce_mr *){0});
	if (strcmp(what, "neighbours") == 0)
		return uroce_ah_create(device, pd, &group, &(struct uroce_ah *){0});
	return uroce_cm_connect(uroce_device_cm(device), &nobody, &(struct uroce_cm_params){0},
				ignore_event, NULL, &(struct uroce_cm_id *){0});
}

static int use_up(struct uroce_device *device, const char *what)
{
	struct uroce_pd *pd;
	int error = uroce_pd_create(device, &pd);

	for (uint32_t n = 0; error == 0 && use_one(device, pd, what, n) == 0; n++)
		;
	return error;
}

static void preset(struct uroce_device *device, uint64_t value)
{
	static const enum counter slots[] = {CNT_SENT_PKTS, CNT_RCVD_PKTS, CNT_SENT_BYTES,
					     CNT_RCVD_BYTES};

	for (size_t i = 0; i < RTE_DIM(slots); i++)
		stats_add(&stats_store_bank(&device->stats_store, 0)->slab[slots[i]], value);
}

int rigged_device_open(const struct uroce_device_config *config, struct uroce_device **device)
{
	const char *value = getenv("RIG_PRESET");
	const char *exhausted = getenv("RIG_TAKE");
	char *lock = getenv("RIG_LOCK");
	int error = uroce_device_open(config, device);

	if (error == 0 && value != NULL)
		preset(*device, strtoull(value, NULL, 10));
	if (error == 0 && lock != NULL)
		add_groups(*device, lock);
	if (error == 0 && getenv("RIG_HEAP") != NULL)
		error = add_gauge(*device, "heap", read_heap);
	if (error == 0 && exhausted != NULL)
		error = use_up(*device, exhausted);
	if (error == 0 && getenv("RIG_MBUFS") != NULL)
		error = add_gauge(*device, "hoard", read_hoard);
	return error;
}
