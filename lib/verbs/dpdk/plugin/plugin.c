/* SPDX-License-Identifier: BSD-3-Clause */
#include <linux/filter.h>
#include <unistd.h>

#include <pcap.h>
#include <rte_bus_vdev.h>
#include <rte_ethdev.h>

#include "base/thread.h"
#include "verbs/dpdk/plugin/eal.h"
#include "uroce_ethdev.h"
#include "uroce_times.h"
#include "wire/roce.h"

/* Room for what the kernel puts before a frame in a ring, and for the frame's own header. */
#define FRAME_OVERHEAD 80
/* The two rings are locked in memory, and Debian allows a user 8 MiB of that. */
#define RING_BYTES (4U << 20)
#define SERVER_POLL_MS 50

/* The rest of an interface's traffic is the kernel's, and would only crowd the ring. */
#define OUR_FRAMES "(udp dst port " RTE_STR(ROCE_UDP_PORT) " or arp or icmp or icmp6)"
#define BUT_NO_ECHO " and not icmp[icmptype] = icmp-echo and not (icmp6 and ip6[40] = 128)"

#define INTERFACE_VDEV "net_af_packet0"

static uint16_t port;

/*
 * An adapter would go on writing to hugepages, and af_xdp's program would stay on its interface.
 * These two end with the process, and closing memif deadlocks if its peer leaves at that moment.
 */
static bool needs_closing(void)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(port, &info) == 0 &&
	       strcmp(info.driver_name, "net_memif") != 0 &&
	       strcmp(info.driver_name, "net_af_packet") != 0;
}

static int probe(const char *options, uint8_t mac[6], char error[PORT_ERROR_LENGTH])
{
	struct rte_ether_addr address = {0};
	int result;

	quirks_hide_sockets();
	result = eal_start(options, &port, error);
	if (result < 0)
		return result;
	rte_eth_macaddr_get(port, &address);
	memcpy(mac, &address, sizeof(address));
	if (needs_closing())
		rte_eal_cleanup();
	return 0;
}

/* EAL starts once, and the port each time. */
static int start_on_interface(const struct site *site, char *error)
{
	uint32_t frame = rte_align32pow2(RTE_MAX(site->mtu, 1500U) + FRAME_OVERHEAD);
	static bool has_eal;
	char arguments[128];
	char options[256];
	int result;

	snprintf(arguments, sizeof(arguments), "iface=%s,framesz=%u,blocksz=%u,framecnt=%u",
		 site->interface, frame, RTE_MAX(frame, (uint32_t)getpagesize()),
		 RING_BYTES / frame);
	if (!has_eal) {
		has_eal = true;
		snprintf(options, sizeof(options),
			 "--no-pci --no-huge -m 64 --no-shconf --vdev " INTERFACE_VDEV ",%s",
			 arguments);
		return eal_start(options, &port, error);
	}
	rte_vdev_uninit(INTERFACE_VDEV);
	result = rte_vdev_init(INTERFACE_VDEV, arguments);
	if (result != 0 || rte_eth_dev_get_port_by_name(INTERFACE_VDEV, &port) != 0)
		return port_fail(error, -ENODEV, "the port did not start again: %s",
				 eal_complaint());
	return 0;
}

static int filter_interface(struct uroce_link *link, const struct site *site, char *error)
{
	pcap_t *ethernet = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	struct bpf_program program;
	int result = -ENOMEM;

	if (ethernet != NULL &&
	    pcap_compile(ethernet, &program,
			 site->shares_addrs ? OUR_FRAMES BUT_NO_ECHO : OUR_FRAMES, 1,
			 PCAP_NETMASK_UNKNOWN) == 0) {
		result = uroce_ethdev_filter(
			link, &(struct sock_fprog){program.bf_len, (void *)program.bf_insns});
		pcap_freecode(&program);
	}
	if (ethernet != NULL)
		pcap_close(ethernet);
	return result == 0 ? 0 : port_fail(error, result, "can't filter it: %s", strerror(-result));
}

/* The program has been told of the site, so the port must be like it. */
static int match_site(struct uroce_link *link, const struct site *site, char *error)
{
	struct rte_ether_addr mac;

	if (roce_mtu_for_link(link->mtu) != roce_mtu_for_link(site->mtu))
		return port_fail(error, -EINVAL, "the port carries an MTU of %u, not %u: see --mtu",
				 link->mtu, site->mtu);
	/* Virtual ports make one up at each start. Those that can't be set take every frame. */
	memcpy(&mac, site->mac, sizeof(mac));
	if (memcmp(link->mac, &mac, sizeof(mac)) != 0)
		rte_eth_dev_default_mac_addr_set(port, &mac);
	memcpy(link->mac, &mac, sizeof(mac));
	return 0;
}

struct opening {
	const char *options;
	const struct site *site;
	struct uroce_link *link;
	char *error;
	int result;
};

/*
 * Programs that have met over TCP start their devices together, but memif's server must be first.
 */
static int open_patiently(uint32_t mtu, struct uroce_link **link, char *error)
{
	/* Programs refuse a port that is down, before they wait for their client. */
	const struct uroce_ethdev_config config = {.mtu = mtu, .up_before_peer = true};
	int result = uroce_ethdev_open(port, &config, link, error);

	for (int ms = 0; result == -ENOTCONN && ms < MEMIF_SERVER_WAIT_MS; ms += SERVER_POLL_MS) {
		usleep(SERVER_POLL_MS * 1000);
		result = uroce_ethdev_open(port, &config, link, error);
	}
	return result;
}

static int open_link(struct opening *opening)
{
	const struct site *site = opening->site;
	int result = opening->options != NULL ? eal_start(opening->options, &port, opening->error)
					      : start_on_interface(site, opening->error);

	if (result == 0)
		result = open_patiently(site->mtu, &opening->link, opening->error);
	if (result < 0)
		return result;
	result = match_site(opening->link, site, opening->error);
	if (result == 0 && opening->options == NULL)
		result = filter_interface(opening->link, site, opening->error);
	if (result < 0)
		opening->link->ops->close(opening->link);
	return result;
}

static void *run_opening(void *argument)
{
	struct opening *opening = argument;

	quirks_hold_clients(true);
	opening->result = open_link(opening);
	quirks_hold_clients(false);
	return NULL;
}

/* On a thread of its own, which EAL may pin. The threads that EAL starts inherit its deafness. */
static int open_port(const char *options, const struct site *site, void (*await_engine)(void),
		     struct uroce_link **link, char error[PORT_ERROR_LENGTH])
{
	struct opening opening = {.options = options, .site = site, .error = error};
	struct thread thread;
	int result = thread_start(&thread, "uroce-eal", run_opening, &opening);

	if (result < 0)
		return port_fail(error, result, "can't start a thread: %s", strerror(-result));
	thread_join(&thread);
	if (opening.result < 0)
		return opening.result;
	quirks_set_await(await_engine);
	*link = opening.link;
	return 0;
}

static void leave(void)
{
	quirks_leave();
	if (needs_closing() && rte_eth_dev_stop(port) == 0)
		rte_eth_dev_close(port);
}

const struct port_plugin uroce_port_plugin = {.probe = probe, .open = open_port, .leave = leave};
