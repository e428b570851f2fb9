/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a device on each DPDK port that has an address, and on both links of --pair. */
#include <string.h>

#include <rte_ethdev.h>

#include "control.h"
#include "lcores.h"
#include "log.h"
#include "ports.h"
#include "uroce_ethdev.h"
#include "uroce_pair.h"

static unsigned int engine_count(void)
{
	const unsigned int *lcores;

	return lcores_list(&lcores);
}

static int open_device(struct ports *ports, const char *name, struct uroce_link *link,
		       const struct port_options *port)
{
	struct uroce_device_config config = {
		.name = name,
		.link = link,
		.addr_count = port->addr_count,
		.gateway = port->gateways[GATEWAY_IPV4],
		.gateway6 = port->gateways[GATEWAY_IPV6],
		.vlan = port->vlan,
		.burst = RTE_MIN(port->burst, (uint64_t)UROCE_MAX_BURST),
		.allocator = &ports->allocators[ports->count],
		.clock = lcores_clock(),
	};
	int result;

	memcpy(config.addrs, port->addrs, sizeof(config.addrs));
	lcores_list(&config.lcores);
	ports->allocators[ports->count] = lcores_allocator(link->numa_node);
	ports->listens[ports->count] = port->listen;
	result = uroce_device_open(&config, &ports->devices[ports->count]);
	if (result == 0)
		ports->count++;
	return result;
}

/* Wraps `link`, and opens the device of port `id` on it. Takes `link` over, also on failure. */
static int add_device(struct ports *ports, const char *stem, uint16_t id, struct uroce_link *link,
		      const struct port_options *port)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	char addr[UROCE_ADDR_STRLEN];
	char name[UROCE_NAME_LENGTH];
	int result = control_wrap_link(&link, &ports->drivers[ports->count]);

	snprintf(name, sizeof(name), "%s%u", stem, id);
	if (result == 0)
		result = open_device(ports, name, link, port);
	if (result < 0) {
		link->ops->close(link);
		return log_failure("%s: can't open the device: %s%s", name, strerror(-result),
				   result == -ENOMEM ? " (give EAL more with -m)" : "");
	}
	if (port->optional_counters[0] != '\0' &&
	    control_switch_counters(ports->devices[ports->count - 1], port->optional_counters, true,
				    error) < 0)
		return options_refuse(&port->counters_origin, error);
	log_line("%s: %s/%u on %s, MTU %u%s", name, uroce_addr_format(&port->addrs[0].addr, addr),
		 port->addrs[0].length, link->driver, link->mtu,
		 port->listen.enabled ? ", listening" : "");
	return 0;
}

static int open_port(struct ports *ports, const char *stem, uint16_t id,
		     const struct port_options *port)
{
	struct uroce_ethdev_config config = {
		.engines = engine_count(),
		.mtu = port->mtu,
		.rx_descriptors = port->rx_descriptors,
		.tx_descriptors = port->tx_descriptors,
		.mbufs = port->mbufs,
	};
	char error[UROCE_LINK_ERROR_LENGTH];
	struct uroce_link *link;

	if (uroce_ethdev_open(id, &config, &link, error) < 0)
		return log_failure("%s%u: %s", stem, id, error);
	return add_device(ports, stem, id, link, port);
}

static int open_pair(struct ports *ports, const struct options *options)
{
	struct uroce_link *link = NULL;

	for (unsigned int i = 0; i < 2; i++) {
		const struct port_options *port = &options->pair_ports[i];
		struct uroce_pair_config config = {
			.engines = engine_count(),
			.mtu = port->mtu,
			.rx_descriptors = port->rx_descriptors,
			.mbufs = port->mbufs,
		};
		char error[UROCE_LINK_ERROR_LENGTH];
		/* The first link has no peer yet, and is the second link's. */
		int result = uroce_pair_open(link, &config, &link, error);

		if (result < 0)
			return log_failure("can't make the ports of --pair: %s", error);
		result = add_device(ports, options->stem, uroce_pair_port_id(link), link, port);
		if (result != 0)
			return result;
	}
	return 0;
}

static int check_ports(const struct options *options)
{
	unsigned int wanted = options_port_count(options);
	unsigned int found = rte_eth_dev_count_avail();

	if (found == 0 && wanted > 0)
		return log_failure("no port for --addr: give EAL one with -a or --vdev");
	if (found == 0 && !options->pair)
		return log_failure("no port: give EAL one with -a or --vdev, or use --pair");
	if (wanted == 0 && !options->pair)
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
			result = open_port(ports, options->stem, id, &options->ports[id]);
	if (result == 0 && options->pair)
		result = open_pair(ports, options);
	return result;
}

void ports_close(struct ports *ports)
{
	while (ports->count > 0)
		uroce_device_close(ports->devices[--ports->count]);
}
