/* SPDX-License-Identifier: BSD-3-Clause */
/* The drivers that contract.c tests, and how to open two joined links of each. */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_ethdev.h>

#include "../../sim/harness/link.h"
#include "contract.h"
#include "link/bottleneck.h"
#include "runner.h"
#include "uroce_capture.h"
#include "uroce_ethdev.h"
#include "uroce_impair.h"
#include "uroce_local.h"
#include "uroce_pair.h"

#define assert_ok(call) assert_int_equal(call, 0)
#define TEMPLATE "/tmp/uroce-contract-XXXXXX"

static char error[UROCE_LOCAL_ERROR_LENGTH];
static char directory[sizeof(TEMPLATE)];

static void stop_eal(void)
{
	rte_eal_cleanup();
}

void drivers_init(void)
{
	static char *options[] = {"contract",	    "--no-pci", "--no-huge",	      "--no-shconf",
				  "--no-telemetry", "-m512",	"--log-level=warning"};
	static bool started;

	if (started)
		return;
	assert_true(rte_eal_init(COUNT_OF(options), options) >= 0);
	assert_ok(atexit(stop_eal));
	started = true;
}

static void make_directory(void)
{
	memcpy(directory, TEMPLATE, sizeof(TEMPLATE));
	assert_non_null(mkdtemp(directory));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static void remove_directory(void)
{
	assert_ok(nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS));
}

/* drivers/local */

static struct uroce_local_rundir *rundir;
static struct uroce_link *second_local_link;

static void open_local(struct uroce_link *links[2])
{
	make_directory();
	assert_ok(setenv("UROCE_RUNTIME_DIR", directory, true));
	assert_ok(uroce_local_rundir_open(true, &rundir, error));
	for (unsigned int i = 0; i < 2; i++) {
		assert_ok(uroce_local_open(rundir, &links[i], error));
		assert_ok(uroce_local_set_host(links[i], &(struct uroce_local_host){0}));
	}
	second_local_link = links[1];
}

static void clean_up_local(void)
{
	uroce_local_rundir_close(rundir);
	remove_directory();
}

static void listen_local(uint64_t service, const struct uroce_addr *addr)
{
	struct uroce_local_port port = {.service = service, .addr = *addr, .listens = true};

	assert_ok(uroce_local_bind_port(second_local_link, &port));
}

/* drivers/pair */

static void open_pair_with(unsigned int engines, struct uroce_link *links[2])
{
	struct uroce_pair_config config = {.engines = engines};

	assert_ok(uroce_pair_open(NULL, &config, &links[0], error));
	assert_ok(uroce_pair_open(links[0], &config, &links[1], error));
}

static void open_pair(struct uroce_link *links[2])
{
	open_pair_with(2, links);
}

static void open_pair_with_shared_lanes(struct uroce_link *links[2])
{
	open_pair_with(5, links);
}

/* drivers/ethdev. With three engines and two queues, two engines share a transmit queue. */

static void open_ring(struct uroce_link *links[2])
{
	uint16_t ports[2];

	assert_ok(uroce_ethdev_create_pair(&(struct uroce_ethdev_config){.engines = 2}, ports));
	for (unsigned int i = 0; i < 2; i++)
		assert_ok(uroce_ethdev_open(ports[i], &(struct uroce_ethdev_config){.engines = 3},
					    &links[i], error));
}

static void run_ip(const char *commands)
{
	/* NOLINTNEXTLINE(cert-env33-c): the command is a constant. */
	FILE *ip = popen("PATH=$PATH:/usr/sbin ip -batch -", "w");

	assert_non_null(ip);
	fputs(commands, ip);
	assert_ok(pclose(ip));
}

static void set_veth_up(bool up)
{
	run_ip(up ? "link set veth0 up\n" : "link set veth0 down\n");
}

static uint16_t probe_af_packet(unsigned int veth)
{
	static unsigned int probed;
	char name[32];
	char devargs[64];
	uint16_t port;

	snprintf(name, sizeof(name), "net_af_packet%u", probed++);
	snprintf(devargs, sizeof(devargs), "%s,iface=veth%u", name, veth);
	assert_ok(rte_dev_probe(devargs));
	assert_ok(rte_eth_dev_get_port_by_name(name, &port));
	return port;
}

/*
 * On a veth pair in a new network namespace, in a process that has many files open, as servers do.
 */
static void open_af_packet(struct uroce_link *links[2])
{
	static int files[5000];
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur < 2 * COUNT_OF(files) || setrlimit(RLIMIT_NOFILE, &limit) != 0)
		skip_because("this process may not have 10,000 descriptors");
	if (unshare(CLONE_NEWNET) != 0)
		skip_because("this process may not make a network namespace");
	/* Without an IPv6 address, the kernel sends no frames of its own. */
	run_ip("link add veth0 type veth peer name veth1\n"
	       "link set veth0 addrgenmode none\n"
	       "link set veth1 addrgenmode none\n"
	       "link set veth0 up\n"
	       "link set veth1 up\n");
	FOR_EACH (file, files)
		*file = dup(STDERR_FILENO);
	for (unsigned int i = 0; i < 2; i++)
		assert_ok(uroce_ethdev_open(probe_af_packet(i), &(struct uroce_ethdev_config){0},
					    &links[i], error));
	FOR_EACH (file, files)
		close(*file);
}

/* drivers/impair and drivers/capture */

static void wrap_in_impair(struct uroce_link *links[2], struct uroce_impair_settings settings)
{
	for (unsigned int i = 0; i < 2; i++) {
		struct uroce_impair *impair;

		assert_ok(uroce_impair_open(links[i], NULL, NULL, &impair));
		assert_ok(uroce_impair_set(impair, &settings));
		links[i] = uroce_impair_link(impair);
	}
}

static void open_idle_impair_on_local(struct uroce_link *links[2])
{
	open_local(links);
	wrap_in_impair(links, (struct uroce_impair_settings){0});
}

/* Every frame is looked at, and none is chosen. */
static void open_filtered_loss_on_pair(struct uroce_link *links[2])
{
	open_pair(links);
	wrap_in_impair(links, (struct uroce_impair_settings){.percent[UROCE_IMPAIR_LOSS] = 100,
							     .nth = UROCE_IMPAIR_MAX_NTH});
}

/* A delay is the one impairment that keeps the contract. */
static void open_delay_on_pair(struct uroce_link *links[2])
{
	open_pair(links);
	wrap_in_impair(links, (struct uroce_impair_settings){.delay_us = 1});
}

static void open_capture_on_pair(struct uroce_link *links[2])
{
	open_pair(links);
	make_directory();
	for (unsigned int i = 0; i < 2; i++) {
		struct uroce_capture *capture;
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%u.pcap", directory, i);
		assert_ok(uroce_capture_open(links[i], NULL, &capture));
		assert_ok(uroce_capture_start(
			capture, &(struct uroce_capture_settings){.path = path, .snaplen = 64}));
		links[i] = uroce_capture_link(capture);
	}
}

/* lib/link/bottleneck.h, which a device puts above a link's queues. This one never fills. */

#define BOTTLENECK_QUEUES 4

static struct bottleneck_link {
	struct uroce_link link;
	struct uroce_link *inner;
	struct uroce_link_queue *queues[BOTTLENECK_QUEUES];
	struct bottleneck bottlenecks[BOTTLENECK_QUEUES];
	_Atomic uint64_t free_at;
} bottleneck_links[2];

static struct uroce_link *link_below(struct uroce_link *link)
{
	return container_of(link, struct bottleneck_link, link)->inner;
}

static struct uroce_link_status status_below(struct uroce_link *link)
{
	return link_below(link)->ops->status(link_below(link));
}

static struct uroce_link_losses losses_below(struct uroce_link *link)
{
	return link_below(link)->ops->losses(link_below(link));
}

static void close_bottleneck(struct uroce_link *link)
{
	for (unsigned int i = 0; i < link->queue_count; i++)
		bottleneck_discard(container_of(link->queues[i], struct bottleneck, base));
	link_below(link)->ops->close(link_below(link));
}

static void open_bottleneck_on_pair(struct uroce_link *links[2])
{
	static const struct uroce_link_ops ops = {status_below, losses_below, close_bottleneck};
	const struct bottleneck_settings settings = {BOTTLENECK_MAX_MBPS, BOTTLENECK_MAX_BYTES,
						     BOTTLENECK_MAX_BYTES, BOTTLENECK_MAX_BYTES};

	open_pair(links);
	for (unsigned int i = 0; i < 2; i++) {
		struct bottleneck_link *outer = &bottleneck_links[i];

		assert_in_range(links[i]->queue_count, 1, BOTTLENECK_QUEUES);
		*outer = (struct bottleneck_link){.link = *links[i], .inner = links[i]};
		outer->link.ops = &ops;
		outer->link.queues = outer->queues;
		for (unsigned int j = 0; j < links[i]->queue_count; j++) {
			struct bottleneck *bottleneck = &outer->bottlenecks[j];

			bottleneck_init(bottleneck, &uroce_libc_allocator, j);
			bottleneck_configure(bottleneck, settings, &outer->free_at, 0);
			bottleneck->inner = links[i]->queues[j];
			bottleneck->clock = &uroce_monotonic_clock;
			outer->queues[j] = &bottleneck->base;
		}
		links[i] = &outer->link;
	}
}

/* The simulation's link. It never fills, and loops only RoCE frames back. */

static struct sim_port sim_ports[2];

static void open_sim(struct uroce_link *links[2])
{
	static const uint64_t now;

	for (unsigned int i = 0; i < 2; i++) {
		sim_port_init(&sim_ports[i], &sim_ports[1 - i], 2, &now);
		links[i] = &sim_ports[i].link;
	}
}

static void clean_up_sim(void)
{
	FOR_EACH (port, sim_ports)
		sim_port_free(port);
}

#define RING_FEATURES (BACKS_UP | REFUSES_STUCK | LOOPS_OWN_MAC | HAS_STATS)
#define PAIR_FEATURES (RING_FEATURES | WAKES | STEERS)
#define LOCAL_FEATURES                                                                             \
	(BACKS_UP | WAKES | LOOPS_OWN_MAC | LOSSLESS | LOOPS_MULTICAST | HAS_PROCS |               \
	 HAS_LISTENERS | HAS_MULTICAST | HAS_AUDIT)

const struct driver drivers[] = {
	{"local", open_local, LOCAL_FEATURES, .clean_up = clean_up_local, .listen = listen_local},
	{"pair", open_pair, .features = PAIR_FEATURES},
	{"pair_with_shared_lanes", open_pair_with_shared_lanes, .features = PAIR_FEATURES},
	{"ethdev_ring", open_ring, .features = RING_FEATURES},
	{"ethdev_af_packet", open_af_packet, DROPS | WAKES | LOOPS_OWN_MAC | GOES_DOWN | HAS_STATS,
	 .set_up = set_veth_up},
	{"idle_impair", open_idle_impair_on_local, LOCAL_FEATURES, .clean_up = clean_up_local,
	 .listen = listen_local},
	{"delay", open_delay_on_pair, .features = PAIR_FEATURES},
	{"filtered_loss", open_filtered_loss_on_pair, .features = PAIR_FEATURES},
	{"bottleneck", open_bottleneck_on_pair, .features = PAIR_FEATURES},
	{"capture", open_capture_on_pair, PAIR_FEATURES, .clean_up = remove_directory},
	{"sim", open_sim, 0, .clean_up = clean_up_sim},
};
const size_t driver_count = COUNT_OF(drivers);
