/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a DPDK port for the verbs library. */
#include <linux/filter.h>
#include <unistd.h>

#include <pcap.h>
#include <rte_bus_vdev.h>
#include <rte_ethdev.h>

#include "base/thread.h"
#include "uroce_ethdev.h"
#include "uroce_times.h"
#include "verbs/dpdk/plugin/eal.h"
#include "wire/roce.h"

/* Room for what the kernel puts before a frame in a ring, and for the frame's own header. */
#define FRAME_OVERHEAD 80
/* The two rings are locked in memory, and Debian allows a user 8 MiB of that. */
#define RING_BYTES (4U << 20)
#define SERVER_POLL_MS 50

/* The rest of an interface's traffic is the kernel's, and would only crowd the ring. */
#define FILTER_OUR_FRAMES "(udp dst port " RTE_STR(ROCE_UDP_PORT) " or arp or icmp or icmp6)"
#define FILTER_NO_ECHO " and not icmp[icmptype] = icmp-echo and not (icmp6 and ip6[40] = 128)"

#define INTERFACE_VDEV "net_af_packet0"

static uint16_t port;
static struct uroce_link *port_link;

/*
 * An open NIC would go on writing to hugepages, and af_xdp's program would stay on its interface.
 * memif and af_packet end with the process, and closing memif deadlocks if its peer leaves at that
 * moment.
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
	int result;

	quirks_hide_sockets();
	result = eal_start(options, &port, error);
	if (result < 0)
		return result;
	uroce_ethdev_default_mac(port, mac);
	if (needs_closing())
		rte_eal_cleanup();
	return 0;
}

/* EAL starts only the first time. Later calls create the af_packet port anew. */
static int start_on_interface(const struct dev_config *config, char *error)
{
	uint32_t frame = rte_align32pow2(RTE_MAX(config->mtu, 1500U) + FRAME_OVERHEAD);
	static bool has_eal;
	char arguments[128];
	char options[256];
	int result;

	snprintf(arguments, sizeof(arguments), "iface=%s,framesz=%u,blocksz=%u,framecnt=%u",
		 config->interface, frame, RTE_MAX(frame, (uint32_t)getpagesize()),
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
				 eal_first_error());
	return 0;
}

static int filter_interface(struct uroce_link *link, const struct dev_config *config, char *error)
{
	pcap_t *ethernet = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	struct bpf_program program;
	int result = -ENOMEM;

	if (ethernet != NULL && pcap_compile(ethernet, &program,
					     config->shares_addrs ? FILTER_OUR_FRAMES FILTER_NO_ECHO
								  : FILTER_OUR_FRAMES,
					     1, PCAP_NETMASK_UNKNOWN) == 0) {
		result = uroce_ethdev_filter(
			link, &(struct sock_fprog){program.bf_len, (void *)program.bf_insns});
		pcap_freecode(&program);
	}
	if (ethernet != NULL)
		pcap_close(ethernet);
	return result == 0 ? 0 : port_fail(error, result, "can't filter it: %s", strerror(-result));
}

struct open_request {
	const char *options;
	const struct dev_config *config;
	struct link_stack *stack;
	char *error;
	int result;
};

/*
 * Programs that have met over TCP start their devices together, but memif's server must be first.
 */
static int open_when_server_is_up(const struct dev_config *dev_config, struct link_stack *stack,
				  char *error)
{
	/* This is the plugin's copy of the table. Only that has the functions that need EAL. */
	const struct link_driver *driver = &link_drivers[dev_config->driver_id];
	/* Programs refuse a port that is down, and they check before they wait for their client. */
	struct link_config config = {.port = port, .settings.up_before_peer = true};
	int result;

	/* The program has already seen these. A virtual port has a new MAC at each start. */
	config.settings.mtu = dev_config->mtu;
	memcpy(config.settings.mac, dev_config->mac, sizeof(config.settings.mac));
	result = driver->open(&config, stack, error);
	for (int ms = 0; result == -ENOTCONN && ms < MEMIF_SERVER_WAIT_MS; ms += SERVER_POLL_MS) {
		usleep(SERVER_POLL_MS * 1000);
		result = driver->open(&config, stack, error);
	}
	return result;
}

static int open_link(const struct open_request *request)
{
	const struct dev_config *config = request->config;
	char *error = request->error;
	int result;

	if (request->options != NULL)
		result = eal_start(request->options, &port, error);
	else
		result = start_on_interface(config, error);
	if (result == 0)
		result = open_when_server_is_up(config, request->stack, error);
	if (result == 0)
		port_link = request->stack->base;
	if (result == 0 && request->options == NULL)
		result = filter_interface(request->stack->link, config, error);
	if (result < 0)
		link_stack_close(request->stack);
	return result;
}

static void *open_on_thread(void *argument)
{
	struct open_request *request = argument;

	quirks_delay_accept(true);
	request->result = open_link(request);
	quirks_delay_accept(false);
	return NULL;
}

/*
 * EAL starts on a thread of its own, which it may pin. That thread blocks all signals, and EAL's
 * threads inherit its mask.
 */
static int open_port(const char *options, const struct dev_config *config,
		     void (*wait_for_step)(void), struct link_stack *stack,
		     char error[PORT_ERROR_LENGTH])
{
	struct open_request request = {
		.options = options, .config = config, .stack = stack, .error = error};
	struct thread thread;
	int result = thread_start(&thread, "uroce-eal", open_on_thread, &request);

	if (result < 0)
		return port_fail(error, result, "can't start a thread: %s", strerror(-result));
	thread_join(&thread);
	if (request.result < 0)
		return request.result;
	quirks_set_wait_for_step(wait_for_step);
	return 0;
}

static void at_exit(void)
{
	quirks_at_exit();
	if (needs_closing())
		uroce_ethdev_shut_down(port_link);
}

const struct port_plugin uroce_port_plugin = {
	.probe = probe, .open = open_port, .at_exit = at_exit};
