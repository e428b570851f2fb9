/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of options, their setters, and the checks between them. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include <rte_ether.h>

#include "log.h"
#include "options.h"
#include "wire/mac.h"

#define PAIR_MTU 4200
#define TESTPMD_MAX_BURST 512
#define MAX_PRIORITY 7

static int set_addrs(void *field, const char *text, char *error)
{
	struct port_options *port = field;
	int count =
		strcasecmp(text, "none") == 0 ? 0 : control_parse_addrs(text, port->addrs, error);

	if (count < 0)
		return count;
	port->addr_count = count;
	return 0;
}

static int set_listen(void *field, const char *text, char *error)
{
	static const struct control_param flag = {.key = "listen", .type = CONTROL_FLAG};
	struct flow_listen *listen = field;
	struct control_value value;

	*listen = (struct flow_listen){.enabled = true};
	if (uroce_prefix_parse(text, &listen->from) == 0)
		return 0;
	if (control_parse_value(&flag, text, &value, error) < 0)
		return control_error(error,
				     "listen '%s' is not valid: use yes, no or a prefix, such as "
				     "192.0.2.0/24",
				     CONTROL_QUOTE(text));
	*listen = (struct flow_listen){.enabled = value.number};
	return 0;
}

static int set_mac(void *field, const char *text, char *error)
{
	struct rte_ether_addr mac;

	if (rte_ether_unformat_addr(text, &mac) != 0 || !rte_is_valid_assigned_ether_addr(&mac))
		return control_error(
			error,
			"mac '%s' is not valid: use a unicast one, such as 02:00:00:00:00:01",
			CONTROL_QUOTE(text));
	memcpy(field, &mac, sizeof(mac));
	return 0;
}

static int set_pause(void *field, const char *text, char *error)
{
	static const struct control_param flag = {.key = "pause", .type = CONTROL_FLAG};
	struct control_value value;

	if (control_parse_value(&flag, text, &value, error) != 0)
		return control_error(error, "pause '%s' is not valid: use on or off",
				     CONTROL_QUOTE(text));
	*(enum uroce_pause *)field = value.number ? UROCE_PAUSE_ON : UROCE_PAUSE_OFF;
	return 0;
}

static int set_pfc(void *field, const char *text, char *error)
{
	static const struct control_param priority = {.key = "pfc", .max = MAX_PRIORITY};
	struct control_value value;
	int result = control_parse_value(&priority, text, &value, error);

	if (result == 0)
		*(uint8_t *)field = RTE_BIT32(value.number);
	return result;
}

static int set_stem(void *field, const char *text, char *error)
{
	int room = sizeof(((struct options *)NULL)->stem);

	if (!control_is_device_name(text, room))
		return control_error(error,
				     "name '%s' is not valid: use up to %d letters, digits and _-.",
				     CONTROL_QUOTE(text), room - 1);
	snprintf(field, room, "%s", text);
	return 0;
}

static int add_net(void *field, const char *text, char *error)
{
	struct net_options *nets = field;

	if (nets->count == OPTIONS_MAX_NETS)
		return control_error(error, "net: there can be at most %d", OPTIONS_MAX_NETS);
	if (snprintf(nets->places[nets->count], sizeof(nets->places[0]), "%s", text) >=
	    (int)sizeof(nets->places[0]))
		return control_error(error, "net '%s' is neither an interface nor an address",
				     CONTROL_QUOTE(text));
	nets->count++;
	return 0;
}

static int set_path(void *field, const char *text, char *error)
{
	if (snprintf(field, PATH_MAX, "%s", text) >= PATH_MAX)
		return control_error(error, "the path '%s' is too long", CONTROL_QUOTE(text));
	return 0;
}

/* The names are checked once the device is open. */
static int set_names(void *field, const char *text, char *error)
{
	if (snprintf(field, OPTIONS_MAX_NAMES, "%s", text) >= OPTIONS_MAX_NAMES)
		return control_error(error,
				     "optional-counters is too long: use patterns such as tx_op_*");
	return 0;
}

#define GLOBAL(field) .offset = offsetof(struct options, field)
#define PER_PORT(field) .per_port = true, .offset = offsetof(struct port_options, field)
#define OF_TYPE(name, kind, text) .param = {.key = (name), .type = (kind), .help = (text)}
#define NUMBER(name, low, high, text)                                                              \
	.param = {.key = (name), .min = (low), .max = (high), .help = (text)}

/* clang-format off */
const struct app_option app_options[] = {
	{OF_TYPE("addr", CONTROL_TEXT, "Once per DPDK port, in port order; 'none' skips a port"),
	 .argument = "ADDR/PREFIX[,...]", .per_port = true, .set = set_addrs},
	{OF_TYPE("pair", CONTROL_FLAG, "Add two ring ports joined back to back, at 192.0.2.1 and .2"),
	 GLOBAL(pair)},
	{OF_TYPE("net", CONTROL_TEXT, "Add a device over the host's UDP, at this address or interface"),
	 .argument = "ADDR", GLOBAL(nets), .set = add_net},
	{OF_TYPE("share", CONTROL_FLAG, "Let verbs programs use the ports, through uroce-run"),
	 GLOBAL(share)},
	{OF_TYPE("listen", CONTROL_TEXT, "Accept flows from any host, or from those in PREFIX"),
	 .argument = "[=PREFIX]", PER_PORT(listen), .set = set_listen},
	{NUMBER("listen-qps", 1, 1 << 24, "The most QPs that all peers may ask for (65535)"),
	 .argument = "N", GLOBAL(listen_qps)},
	{NUMBER("listen-memory", 1, UINT64_MAX, "The most memory that all peers may ask for (4G)"),
	 .argument = "BYTES", GLOBAL(listen_memory)},
	{NUMBER("mtu", CONTROL_MIN_MTU, CONTROL_MAX_MTU, "The link's MTU (1500)"),
	 .argument = "BYTES", PER_PORT(mtu)},
	{OF_TYPE("gateway", CONTROL_ADDR, "The next hop to other subnets; once for IPv4, once for IPv6"),
	 .argument = "ADDR", PER_PORT(gateways)},
	{NUMBER("vlan", 1, 4094, "The VLAN tag"),
	 .argument = "ID", PER_PORT(vlan)},
	{NUMBER("priority", 0, MAX_PRIORITY, "The priority in the VLAN tag (0)"),
	 .argument = "N", PER_PORT(priority)},
	{OF_TYPE("mac", CONTROL_TEXT, "The port's MAC, in place of its own"),
	 .argument = "MAC", PER_PORT(mac), .set = set_mac},
	{OF_TYPE("pause", CONTROL_TEXT, "Send and obey pause frames, or don't"),
	 .argument = "ON|OFF", PER_PORT(pause), .set = set_pause},
	{OF_TYPE("pfc", CONTROL_TEXT, "Switch priority flow control on for this priority"),
	 .argument = "PRIORITY", PER_PORT(pfc_priorities), .set = set_pfc},
	{NUMBER("rxq", 1, RTE_MAX_QUEUES_PER_PORT, "Receive queues (one for each lcore)"),
	 .argument = "N", PER_PORT(rx_queues)},
	{NUMBER("txq", 1, RTE_MAX_QUEUES_PER_PORT, "Transmit queues (as many)"),
	 .argument = "N", PER_PORT(tx_queues)},
	{NUMBER("rxd", 1, 32768, "Descriptors in each receive queue"),
	 .argument = "N", PER_PORT(rx_descriptors)},
	{NUMBER("txd", 1, 32768, "Descriptors in each transmit queue"),
	 .argument = "N", PER_PORT(tx_descriptors)},
	{NUMBER("burst", 1, TESTPMD_MAX_BURST, "The most frames in a burst (32)"),
	 .argument = "N", PER_PORT(burst)},
	{NUMBER("total-num-mbufs", 1024, 1 << 26, "Packet buffers for each port"),
	 .argument = "N", PER_PORT(mbufs)},
	{NUMBER("mbuf-size", 1, UINT16_MAX, "Bytes in a receive buffer, with its headroom"),
	 .argument = "BYTES", PER_PORT(mbuf_size)},
	{OF_TYPE("optional-counters", CONTROL_TEXT, "Switch these on at the start; 'all' is all of them"),
	 .argument = "NAME[,...]", PER_PORT(optional_counters), .set = set_names},
	{OF_TYPE("name", CONTROL_TEXT, "Name the devices STEM0, STEM1, ... (uroce)"),
	 .argument = "STEM", GLOBAL(stem), .set = set_stem},
	{OF_TYPE("interactive", CONTROL_FLAG, "Run the console, on a terminal or a pipe; also -i"),
	 GLOBAL(interactive)},
	{OF_TYPE("cmdline-file", CONTROL_TEXT, "Run console commands; without -i, then exit"),
	 .argument = "FILE", GLOBAL(command_file), .set = set_path},
	{OF_TYPE("json", CONTROL_FLAG, "Print each console reply as one line of JSON"),
	 GLOBAL(json)},
	{.param = {.key = "stats-period", .type = CONTROL_SECONDS, .help = "Print rates this often",
		   .min = NS_PER_SECOND / 100, .max = CONTROL_MAX_SECONDS},
	 .argument = "SECONDS", GLOBAL(stats_period_ns)},
	{OF_TYPE("busy-poll", CONTROL_FLAG, "Never sleep when idle"),
	 GLOBAL(busy_poll)},
	{.param = {0}},
};
/* clang-format on */

void options_init(struct options *options)
{
	*options = (struct options){
		.listen_qps = 65535,
		.listen_memory = UINT64_C(4) << 30,
		.stem = "uroce",
	};
}

const struct app_option *options_find(const char *name, size_t length)
{
	for (const struct app_option *option = app_options; option->param.key != NULL; option++) {
		const char *key = option->param.key;
		size_t i = 0;

		while (i < length && key[i] == (name[i] == '_' ? '-' : tolower((uint8_t)name[i])))
			i++;
		if (i == length && key[i] == '\0')
			return option;
	}
	return NULL;
}

static enum gateway_family family_of(const struct uroce_addr *addr)
{
	return uroce_addr_is_ipv4(addr) ? GATEWAY_IPV4 : GATEWAY_IPV6;
}

enum gateway_family options_gateway_family(const char *text)
{
	struct uroce_addr addr = {0};

	uroce_addr_parse(text, &addr);
	return family_of(&addr);
}

static int store_value(void *base, const struct app_option *option,
		       const struct control_value *value, char *error)
{
	void *field = (char *)base + option->offset;

	if (option->set != NULL)
		return option->set(field, value->text, error);
	if (option->param.type == CONTROL_FLAG)
		*(bool *)field = value->number;
	else if (option->param.type == CONTROL_ADDR)
		((struct uroce_addr *)field)[family_of(&value->addr)] = value->addr;
	else
		*(uint64_t *)field = value->number;
	return 0;
}

static int store_for_port(struct port_options *port, const struct app_option *option,
			  const struct control_value *value, struct origin origin, char *error)
{
	if (option->param.type == CONTROL_ADDR)
		port->gateway_origins[family_of(&value->addr)] = origin;
	else if (option->set == set_names)
		port->counters_origin = origin;
	return store_value(port, option, value, error);
}

int options_refuse(const struct origin *origin, const char *error)
{
	if (origin->path == NULL)
		return log_failure("%s", error);
	return log_failure("%s:%u: %s", origin->path, origin->line, error);
}

int options_set(struct options *options, const struct app_option *option, int port,
		const char *text, char error[CONTROL_STRING_LENGTH])
{
	struct control_value value;
	int result;

	if ((text == NULL && option_needs_value(option)) || (text != NULL && *text == '\0'))
		return control_error(error, "%s needs a value", option->param.key);
	result = control_parse_value(&option->param, text != NULL ? text : "on", &value, error);
	if (result < 0)
		return result;
	if (!option->per_port)
		return store_value(options, option, &value, error);
	if (port == OPTIONS_EVERY_PORT && option->set == set_addrs)
		port = options->next_port++;
	if (port >= OPTIONS_MAX_PORTS)
		return control_error(error, "addr: DPDK has at most %d ports", OPTIONS_MAX_PORTS);
	if (port != OPTIONS_EVERY_PORT)
		return store_for_port(&options->ports[port], option, &value, options->origin,
				      error);
	result = store_for_port(&options->every_port, option, &value, options->origin, error);
	for (port = 0; port < OPTIONS_MAX_PORTS && result == 0; port++)
		result = store_for_port(&options->ports[port], option, &value, options->origin,
					error);
	return result;
}

unsigned int options_port_count(const struct options *options)
{
	unsigned int count = OPTIONS_MAX_PORTS;

	while (count > 0 && options->ports[count - 1].addr_count == 0)
		count--;
	return count;
}

static bool reaches_gateway(const struct port_options *port, const struct uroce_addr *gateway)
{
	static const struct uroce_prefix link_local = {{{0xfe, 0x80}}, 64};

	if (uroce_addr_is_none(gateway))
		return false;
	if (port->addr_count > 0 && uroce_prefix_contains(&link_local, gateway))
		return true;
	for (unsigned int i = 0; i < port->addr_count; i++)
		if (uroce_prefix_contains(&port->addrs[i], gateway))
			return true;
	return false;
}

static int refuse_gateway(const struct port_options *port, enum gateway_family family)
{
	char error[CONTROL_STRING_LENGTH];
	char text[UROCE_ADDR_STRLEN];

	control_error(error, "gateway %s is not in the subnet of its port's addr",
		      uroce_addr_format(&port->gateways[family], text));
	return options_refuse(&port->gateway_origins[family], error);
}

/* A gateway that is given for all ports applies to the ports whose subnet it is in. */
static int assign_gateways(struct options *options, enum gateway_family family)
{
	const struct uroce_addr *shared = &options->every_port.gateways[family];
	bool is_used = uroce_addr_is_none(shared);

	for (unsigned int i = 0; i < OPTIONS_MAX_PORTS; i++) {
		struct port_options *port = &options->ports[i];
		struct uroce_addr *gateway = &port->gateways[family];

		if (reaches_gateway(port, gateway))
			is_used = true;
		else if (port->addr_count == 0 || uroce_addr_equal(gateway, shared))
			*gateway = (struct uroce_addr){0};
		else
			return refuse_gateway(port, family);
	}
	for (unsigned int i = 0; i < 2; i++)
		if (reaches_gateway(&options->pair_ports[i],
				    &options->pair_ports[i].gateways[family]))
			is_used = true;
	return is_used ? 0 : refuse_gateway(&options->every_port, family);
}

/* The options that describe a link apply to --pair only if there is no other port. */
static void describe_pair_port(const struct options *options, const char *addr,
			       struct port_options *port)
{
	*port = options->every_port;
	if (options_port_count(options) > 0 || options->nets.count > 0) {
		port->mtu = port->vlan = port->priority = 0;
		port->listen = (struct flow_listen){0};
		memset(port->gateways, 0, sizeof(port->gateways));
	}
	if (port->mtu == 0)
		port->mtu = PAIR_MTU;
	port->listen.enabled = true;
	port->addr_count = 1;
	uroce_prefix_parse(addr, &port->addrs[0]);
}

/* The first option for every port that only a DPDK port from EAL can honour, or NULL. */
static const char *find_eal_port_option(const struct port_options *port)
{
	if (port->rx_queues != 0 || port->tx_queues != 0)
		return port->rx_queues != 0 ? "rxq" : "txq";
	if (port->mbuf_size != 0)
		return "mbuf-size";
	if (port->pause == UROCE_PAUSE_ON || port->pfc_priorities != 0)
		return port->pfc_priorities != 0 ? "pfc" : "pause";
	return mac_load(port->mac) != 0 ? "mac" : NULL;
}

static int check_port_options(const struct options *options)
{
	const char *option = find_eal_port_option(&options->every_port);
	unsigned int count = options_port_count(options);

	if (options->share && count == 0 && !options->pair)
		return log_failure("--share needs a port: give one an --addr, or use --pair");
	if (count == 0 && option != NULL)
		return log_failure("--%s is for a port that EAL has, and none has an --addr",
				   option);
	for (unsigned int i = 0; i < RTE_MAX(count, 1U); i++) {
		const struct port_options *port =
			count != 0 ? &options->ports[i] : &options->every_port;

		if (port->priority != 0 && port->vlan == 0 && (count == 0 || port->addr_count != 0))
			return log_failure("--priority needs a --vlan, whose tag carries it");
	}
	return 0;
}

int options_finish(struct options *options)
{
	static const char *const pair_addrs[] = {"192.0.2.1/24", "192.0.2.2/24"};

	for (unsigned int i = 0; i < 2 && options->pair; i++)
		describe_pair_port(options, pair_addrs[i], &options->pair_ports[i]);
	if (check_port_options(options) < 0 || assign_gateways(options, GATEWAY_IPV4) < 0)
		return -1;
	return assign_gateways(options, GATEWAY_IPV6);
}
