/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the addresses, the interface or the DPDK port before the program starts, and exports what
 * it learns. */
#include <fcntl.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <netlink/route/route.h>

#include "base/addr.h"
#include "run.h"
#include "verbs/dpdk/plugin.h"
#include "wire/roce.h"

/* NULL unless `route` is a default route of that family through that interface. */
static struct nl_addr *gateway_of(struct rtnl_route *route, int family, unsigned int ifindex)
{
	if (rtnl_route_get_family(route) != family ||
	    rtnl_route_get_table(route) != RT_TABLE_MAIN ||
	    nl_addr_get_prefixlen(rtnl_route_get_dst(route)) != 0)
		return NULL;
	for (int i = 0; i < rtnl_route_get_nnexthops(route); i++) {
		struct rtnl_nexthop *hop = rtnl_route_nexthop_n(route, i);

		if (rtnl_route_nh_get_ifindex(hop) == (int)ifindex)
			return rtnl_route_nh_get_gateway(hop);
	}
	return NULL;
}

/* The kernel lists the preferred route first, and setenv keeps a value from --gateway. */
static void export_gateway(struct nl_cache *routes, int family, unsigned int ifindex)
{
	char text[UROCE_ADDR_STRLEN];

	for (struct nl_object *route = nl_cache_get_first(routes); route != NULL;
	     route = nl_cache_get_next(route)) {
		struct nl_addr *gateway = gateway_of((struct rtnl_route *)route, family, ifindex);

		if (gateway != NULL)
			setenv(family == AF_INET ? ENV_GATEWAY : ENV_GATEWAY6,
			       nl_addr2str(gateway, text, sizeof(text)), 0);
	}
}

static int find_gateways(unsigned int ifindex)
{
	struct nl_sock *netlink = nl_socket_alloc();
	struct nl_cache *routes = NULL;
	int error = netlink != NULL ? nl_connect(netlink, NETLINK_ROUTE) : -NLE_NOMEM;

	if (error == 0)
		error = rtnl_route_alloc_cache(netlink, AF_UNSPEC, 0, &routes);
	if (error == 0) {
		export_gateway(routes, AF_INET, ifindex);
		export_gateway(routes, AF_INET6, ifindex);
	}
	nl_cache_free(routes);
	nl_socket_free(netlink);
	return error == 0 ? 0 : refuse("can't read the routes: %s", nl_geterror(error));
}

static int prepare_interface(const struct dev_config *config)
{
	int packets = socket(AF_PACKET, SOCK_RAW, 0);

	if (packets < 0)
		return refuse("--iface needs CAP_NET_RAW: can't open a packet socket: %m");
	close(packets);
	if (roce_mtu_for_link(config->mtu) == 0)
		return refuse("--iface: an MTU of %u is too small for RoCE", config->mtu);
	return find_gateways(config->ifindex);
}

struct probe {
	bool found;
	uint8_t mac[6];
	char error[PORT_ERROR_LENGTH];
};

static _Noreturn void run_probe(const char *directory, struct probe *probe)
{
	const struct port_plugin *plugin = port_plugin_load(directory, probe->error);
	int null = open("/dev/null", O_WRONLY);

	/* After one line on what is wrong with an option, EAL buries it under its usage. */
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	probe->found =
		plugin != NULL && plugin->probe(getenv(ENV_EAL), probe->mac, probe->error) == 0;
	_exit(EXIT_SUCCESS);
}

/* The probe runs in a child, since EAL starts only once, and leaves threads and descriptors. */
static int prepare_port(const char *directory)
{
	struct probe *probe = mmap(NULL, sizeof(*probe), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = probe != MAP_FAILED ? fork() : -1;

	if (child < 0)
		return refuse("can't start a process: %m");
	if (child == 0)
		run_probe(directory, probe);
	waitpid(child, NULL, 0);
	if (!probe->found)
		return refuse("--eal: %s",
			      probe->error[0] ? probe->error : "EAL ended the process");
	return setenv(ENV_MAC, ether_ntoa((struct ether_addr *)probe->mac), 1);
}

static int check_distinct(const struct dev_config *a, const struct dev_config *b)
{
	if (strcasecmp(a->name, b->name) == 0)
		return refuse("--name: two devices would be called %s", a->name);
	for (unsigned int i = 0; i < a->addr_count; i++)
		if (dev_config_has_addr(b, &a->addrs[i].addr))
			return refuse("--net: two devices would have the address %s",
				      ADDR_TEXT(&a->addrs[i].addr));
	return 0;
}

static int check_net_devices(void)
{
	struct dev_config configs[MAX_VERBS_DEVICES];
	char error[UROCE_LINK_ERROR_LENGTH];
	const char *mtu = getenv(ENV_MTU);

	for (unsigned int i = 0; i < dev_config_count(); i++) {
		if (dev_config_read(&configs[i], i, error) < 0)
			return refuse("--net: %s", error);
		if (mtu != NULL &&
		    configs[i].mtu < RTE_MIN(strtoul(mtu, NULL, 10), UROCE_UDP_MAX_MTU))
			return refuse("--mtu: %s has an MTU of only %u", configs[i].interface,
				      configs[i].mtu);
		for (unsigned int earlier = 0; earlier < i; earlier++)
			if (check_distinct(&configs[i], &configs[earlier]) < 0)
				return -1;
	}
	return 0;
}

static int prepare_via(void)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	char count[CONTROL_NUMBER_LENGTH];
	struct dev_config config;
	bool is_ready;
	int directory;

	if (dev_config_read(&config, 0, error) < 0)
		return refuse("--via: %s", error);
	directory = shared_port_open_directory(dev_config_via(&config));
	is_ready = shared_port_is_ready(directory);
	close(directory);
	if (!is_ready)
		return refuse("--via: the uroce --share with the file prefix '%s' is not running",
			      CONTROL_QUOTE(config.via_prefix));
	snprintf(count, sizeof(count), "%u", config.port.device_count);
	return setenv(ENV_VIA_DEVICES, count, 1);
}

static int check_name_count(void)
{
	unsigned int count = 0;

	for (const char *name = getenv(ENV_NAMES); name != NULL; name = strchr(name + 1, ','))
		count++;
	if (count > dev_config_count() && getenv(ENV_VIA) != NULL)
		return refuse("--name has %u names, but uroce shares only %u", count,
			      dev_config_count());
	if (count > dev_config_count())
		return refuse("--name has %u names, but there is %s", count,
			      getenv(ENV_NET) != NULL ? "one device for each --net" : "one device");
	return 0;
}

static int check_plugin(const char *option, const char *directory)
{
	char path[PATH_MAX + sizeof(PORT_PLUGIN_FILE)];

	snprintf(path, sizeof(path), "%s/" PORT_PLUGIN_FILE, directory);
	if (access(path, F_OK) == 0)
		return 0;
	return refuse("%s needs DPDK's drivers, " PORT_PLUGIN_FILE
		      ", which the archive leaves out. "
		      "Use --net, or install uroce from its packages or its source",
		      option);
}

int network_prepare(const char *directory)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	struct dev_config config;

	if (getenv(ENV_VIA) != NULL && prepare_via() < 0)
		return -1;
	if (check_name_count() < 0)
		return -1;
	if (getenv(ENV_NET) != NULL)
		return check_net_devices();
	if (getenv(ENV_EAL) != NULL)
		return check_plugin("--eal", directory) ?: prepare_port(directory);
	if (getenv(ENV_IFACE) == NULL)
		return 0;
	if (check_plugin("--iface", directory) < 0)
		return -1;
	if (dev_config_read(&config, 0, error) < 0)
		return refuse("--iface: %s", error);
	return prepare_interface(&config);
}
