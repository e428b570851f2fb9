/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a device on each DPDK port that has an address, for each --net, and on --pair. */
#include <string.h>

#include <rte_ethdev.h>

#include "control_sockets.h"
#include "lcores.h"
#include "link/error.h"
#include "link_drivers.h"
#include "log.h"
#include "ports.h"
#include "shared_impairment.h"

static struct link_config link_config_of(const struct port_options *port)
{
	const unsigned int *lcores;
	struct link_config config = {.settings = {
					     .engines = lcores_list(&lcores),
					     .mtu = port->mtu,
					     .rx_descriptors = port->rx_descriptors,
					     .tx_descriptors = port->tx_descriptors,
					     .mbufs = port->mbufs,
					     .rx_queues = port->rx_queues,
					     .tx_queues = port->tx_queues,
					     .mbuf_size = port->mbuf_size,
					     .vlan = port->vlan,
					     .pause = port->pause,
					     .pfc_priorities = port->pfc_priorities,
				     }};

	memcpy(config.settings.mac, port->mac, sizeof(port->mac));
	return config;
}

/* The ports of --pair count, and the devices of --net don't. */
static unsigned int count_shared_ports(const struct options *options)
{
	unsigned int count = options->pair ? 2 : 0;

	for (unsigned int id = 0; id < OPTIONS_MAX_PORTS; id++)
		count += options->ports[id].addr_count > 0;
	return count;
}

/* With --share, call this before the next device's port opens with `config`. */
static int begin_sharing(struct ports *ports, const struct options *options,
			 const struct port_options *port, struct link_config *config, char *error)
{
	const struct shared_port_id id = {control_eal_prefix(options->eal_args, options->eal_count),
					  ports->count};

	if (!options->share)
		return 0;
	return shared_device_begin(&ports->shares[ports->count], id, &port->addrs[0].addr,
				   &config->settings, error);
}

/* Takes the link over, also on failure. */
static int open_device(struct ports *ports, const struct options *options, const char *name,
		       struct uroce_link *link, const struct port_options *port, char *error)
{
	struct share *share = &ports->shares[ports->count];
	struct uroce_device_config config = {
		.name = name,
		.link = link,
		.addr_count = port->addr_count,
		.gateway = port->gateways[GATEWAY_IPV4],
		.gateway6 = port->gateways[GATEWAY_IPV6],
		.vlan = port->vlan,
		.priority = port->priority,
		.burst = RTE_MIN(port->burst, (uint64_t)UROCE_MAX_BURST),
		.allocator = &ports->allocators[ports->count],
		.clock = lcores_clock(),
	};
	int result;

	memcpy(config.addrs, port->addrs, sizeof(config.addrs));
	lcores_list(&config.lcores);
	ports->allocators[ports->count] = lcores_allocator(link->numa_node);
	ports->listens[ports->count] = port->listen;
	if (share->owner.rundir != NULL) {
		result = shared_device_open(share, &config, count_shared_ports(options), error);
		ports->devices[ports->count] = share->devices[0];
		return result;
	}
	result = uroce_device_open(&config, &ports->devices[ports->count]);
	if (result == 0)
		return 0;
	link->ops->close(link);
	return link_fail(error, result, "can't open the device: %s%s", strerror(-result),
			 result == -ENOMEM ? " (give EAL more with -m)" : "");
}

/* Wraps the stack's link, and opens a device on it. Takes the link over, also on failure. */
static int add_device(struct ports *ports, const struct options *options, struct link_stack *stack,
		      const struct port_options *port)
{
	char error[LINK_ERROR_LENGTH];
	char addr[UROCE_ADDR_STRLEN];
	char name[UROCE_NAME_LENGTH];
	int result = link_stack_wrap(stack);

	snprintf(name, sizeof(name), "%s%u", options->stem, stack->port);
	if (result < 0) {
		link_stack_close(stack);
		return log_failure("%s: can't open the device: %s", name, strerror(-result));
	}
	ports->wrappers[ports->count] = stack->wrappers;
	if (open_device(ports, options, name, stack->link, port, error) < 0)
		return log_failure("%s: %s", name, error);
	ports->count++;
	if (ports->shares[ports->count - 1].count != 0) {
		struct uroce_device *device = ports->devices[ports->count - 1];

		/* An earlier application's programs have kept its settings. */
		result = control_reset_settings(device)
				 ?: shared_impairment_follow(device, stack->wrappers.impair);
		if (result < 0)
			return log_failure("%s: can't share it: %s", name, strerror(-result));
	}
	if (port->optional_counters[0] != '\0' &&
	    control_set_optional_counters(ports->devices[ports->count - 1], port->optional_counters,
					  true, error) < 0)
		return options_refuse(&port->counters_origin, error);
	log_line("%s: %s/%u on %s, MTU %u%s%s", name, uroce_addr_format(&port->addrs[0].addr, addr),
		 port->addrs[0].length, stack->link->driver, stack->link->mtu,
		 port->listen.enabled ? ", listening" : "",
		 ports->shares[ports->count - 1].count != 0 ? ", shared" : "");
	return 0;
}

static int open_port(struct ports *ports, const struct options *options, uint16_t id,
		     const struct port_options *port)
{
	struct link_config config = link_config_of(port);
	char error[LINK_ERROR_LENGTH];
	struct link_stack stack = {0};

	config.port = id;
	config.settings.skips_steering = options->share;
	if (begin_sharing(ports, options, port, &config, error) < 0 ||
	    link_drivers[LINK_DRIVER_ETHDEV].open(&config, &stack, error) < 0)
		return log_failure("%s%u: %s", options->stem, id, error);
	return add_device(ports, options, &stack, port);
}

static void log_report(const char *text, void *unused)
{
	log_line("%s", text);
}

/* A device is named for its DPDK port, so these get the numbers after the last port's. */
static int open_net(struct ports *ports, const struct options *options, unsigned int index,
		    uint16_t number)
{
	struct port_options port = options->every_port;
	struct link_config config = link_config_of(&port);
	char error[LINK_ERROR_LENGTH];
	struct link_stack stack = {.port = number};
	struct uroce_udp_host host;

	if (ports->count == OPTIONS_MAX_PORTS)
		return log_failure("there can be at most %d devices", OPTIONS_MAX_PORTS);
	if (uroce_udp_find_host(options->nets.places[index], &host, error) < 0)
		return log_failure("--net: %s", error);
	if (port.vlan != 0 && options_port_count(options) == 0)
		return log_failure("--net takes no --vlan: name the VLAN's interface");
	if (RTE_MIN(port.mtu, (uint64_t)UROCE_UDP_MAX_MTU) > host.mtu)
		return log_failure("--mtu: %s has an MTU of only %u", host.interface, host.mtu);
	host.mtu = RTE_MIN(port.mtu ?: host.mtu, (uint64_t)host.mtu);
	config.host = &host;
	config.report = log_report;
	if (link_drivers[LINK_DRIVER_UDP].open(&config, &stack, error) < 0)
		return log_failure("%s%u: %s", options->stem, number, error);
	port.vlan = port.priority = 0;
	port.addr_count = host.addr_count;
	memcpy(port.addrs, host.addrs, sizeof(port.addrs));
	return add_device(ports, options, &stack, &port);
}

static int open_nets(struct ports *ports, const struct options *options)
{
	uint16_t first = 0;
	int result = 0;
	uint16_t id;

	RTE_ETH_FOREACH_DEV (id)
		if (options->pair || options->ports[id].addr_count > 0)
			first = id + 1;
	for (unsigned int i = 0; i < options->nets.count && result == 0; i++)
		result = open_net(ports, options, i, first + i);
	return result;
}

static int open_pair(struct ports *ports, const struct options *options)
{
	struct uroce_link *first = NULL;

	for (unsigned int i = 0; i < 2; i++) {
		const struct port_options *port = &options->pair_ports[i];
		struct link_config config = link_config_of(port);
		char error[LINK_ERROR_LENGTH];
		struct link_stack stack = {0};
		int result;

		config.peer = first;
		if (begin_sharing(ports, options, port, &config, error) < 0 ||
		    link_drivers[LINK_DRIVER_PAIR].open(&config, &stack, error) < 0)
			return log_failure("can't make the ports of --pair: %s", error);
		first = stack.base;
		result = add_device(ports, options, &stack, port);
		if (result != 0)
			return result;
	}
	return 0;
}

static int check_ports(const struct options *options)
{
	unsigned int wanted = options_port_count(options);
	unsigned int found = rte_eth_dev_count_avail();
	bool needs_port = !options->pair && options->nets.count == 0;

	if (found == 0 && wanted > 0)
		return log_failure("no port for --addr: give EAL one with -a or --vdev");
	if (found == 0 && needs_port)
		return log_failure("no port: give EAL one with -a or --vdev, or use --pair");
	if (wanted == 0 && needs_port)
		return log_failure("no port has an address: give one with --addr, or use --pair");
	for (unsigned int id = 0; id < wanted; id++)
		if (options->ports[id].addr_count > 0 && !rte_eth_dev_is_valid_port(id))
			return log_failure(
				"there is an --addr for port %u, but EAL found %u port%s", id,
				found, found == 1 ? "" : "s");
	return 0;
}

int ports_open(struct ports *ports, const struct options *options)
{
	int result = check_ports(options);

	for (uint16_t id = 0; id < OPTIONS_MAX_PORTS && result == 0; id++)
		if (options->ports[id].addr_count > 0)
			result = open_port(ports, options, id, &options->ports[id]);
	if (result == 0 && options->pair)
		result = open_pair(ports, options);
	return result == 0 ? open_nets(ports, options) : result;
}

struct uroce_engine *ports_engine(const struct ports *ports, unsigned int device,
				  unsigned int index)
{
	const struct share *share = &ports->shares[device];

	if (share->count != 0)
		return uroce_device_engine(share->devices[index], 0);
	return uroce_device_engine(ports->devices[device], index);
}

void ports_set_ready(const struct ports *ports)
{
	/* uroce-run looks at the first, so that comes last. */
	for (unsigned int i = ports->count; i-- > 0;) {
		if (ports->shares[i].count == 0)
			continue;
		/* An earlier application's programs have kept its `set link`. */
		uroce_device_set_link(ports->devices[i], true);
		shared_port_set_ready(&ports->shares[i].owner);
	}
}

void ports_close(struct ports *ports)
{
	/* A device that failed to open may have begun to share. */
	for (unsigned int i = OPTIONS_MAX_PORTS; i-- > 0;) {
		if (ports->shares[i].owner.rundir != NULL)
			shared_device_close(&ports->shares[i]);
		else if (i < ports->count)
			uroce_device_close(ports->devices[i]);
	}
	ports->count = 0;
}
