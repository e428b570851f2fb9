/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/config.h"

#include <errno.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/addr.h"
#include "control_options.h"
#include "link_drivers.h"
#include "verbs/device/env.h"
#include "wire/mac.h"

_Static_assert(UROCE_UDP_MAX_ADDRS == UROCE_MAX_ADDRS, "a device has its link's addresses");
_Static_assert(MAX_SHARED_PORTS <= MAX_VERBS_DEVICES, "a program gets every shared device");
_Static_assert(CONTROL_STRING_LENGTH <= UROCE_LINK_ERROR_LENGTH, "either error fits");

bool dev_config_uses_addr(const struct dev_config *config, const struct netdev_addr *addr)
{
	/* The device derives a link-local address of its own. */
	return !config->has_fixed_addrs && addr->ifindex == config->ifindex &&
	       !addr_is_link_local(&addr->prefix.addr);
}

/*
 * Without --iface, the interface is the one that has the address of --addr. Otherwise it is the
 * first that is up and has an address, preferring IPv4. The last resort is loopback.
 */
static void choose_interface(struct dev_config *config, const struct netdev_addrs *host)
{
	const struct netdev_addr *chosen = netdev_find_addr(host, &config->addrs[0].addr);

	if (chosen == NULL)
		chosen = netdev_default_addr(host);
	if (chosen == NULL || if_indextoname(chosen->ifindex, config->interface) == NULL)
		memcpy(config->interface, LOOPBACK_INTERFACE, sizeof(LOOPBACK_INTERFACE));
}

bool dev_config_has_addr(const struct dev_config *config, const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < config->addr_count; i++)
		if (uroce_addr_equal(&config->addrs[i].addr, addr))
			return true;
	return false;
}

static int read_named_interface(struct dev_config *config, const char *name, char *error)
{
	struct ifreq reply;
	int result = netdev_ioctl(name, SIOCGIFHWADDR, &reply);

	if (result == -ENODEV)
		return control_error(error, "there is no interface '%s'", CONTROL_QUOTE(name));
	if (result < 0)
		return control_error(error, "can't query the interface: %s", strerror(-result));
	if (reply.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return control_error(error,
				     "'%s' is not Ethernet. Within one host, leave --iface out",
				     CONTROL_QUOTE(name));
	snprintf(config->interface, IF_NAMESIZE, "%s", name);
	memcpy(config->mac, reply.ifr_hwaddr.sa_data, sizeof(config->mac));
	netdev_ioctl(name, SIOCGIFMTU, &reply);
	config->mtu = RTE_MIN((uint32_t)reply.ifr_mtu, (uint32_t)CONTROL_MAX_MTU);
	return 0;
}

/* `name` is that of --iface, or NULL. */
static int read_interface(struct dev_config *config, const char *name, char *error)
{
	struct netdev_addrs host = {0};
	int result = netdev_list_host_addrs(&host);

	if (name == NULL) {
		/* `host` may be empty, so this also works where netlink is forbidden. */
		choose_interface(config, &host);
		result = 0;
	} else if (result < 0) {
		control_error(error, "can't list the interfaces: %s", strerror(-result));
	} else {
		result = read_named_interface(config, name, error);
	}
	config->ifindex = if_nametoindex(config->interface);
	for (unsigned int i = 0; i < host.count && config->addr_count < UROCE_MAX_ADDRS; i++)
		if (dev_config_uses_addr(config, &host.list[i]))
			config->addrs[config->addr_count++] = host.list[i].prefix;
	config->shares_addrs = netdev_find_addr(&host, &config->addrs[0].addr) != NULL;
	free(host.list);
	return result;
}

static void set_fixed_addrs(struct dev_config *config, const struct uroce_prefix *addrs,
			    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (addr_is_ipv4(&addrs[i].addr))
			config->addrs[config->addr_count++] = addrs[i];
	for (unsigned int i = 0; i < count; i++)
		if (!addr_is_ipv4(&addrs[i].addr))
			config->addrs[config->addr_count++] = addrs[i];
	config->has_fixed_addrs = count > 0;
}

static int read_fixed_addrs(struct dev_config *config, char *error)
{
	const char *text = getenv(ENV_ADDR);
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	int count = text != NULL ? control_parse_addrs(text, addrs, error) : 0;

	if (count < 0)
		return count;
	set_fixed_addrs(config, addrs, count);
	return 0;
}

/* uroce-run has checked these values. */
static void read_link_options(struct dev_config *config)
{
	const char *gateway = getenv(ENV_GATEWAY);
	const char *gateway6 = getenv(ENV_GATEWAY6);
	const char *mac = getenv(ENV_MAC);
	const char *mtu = getenv(ENV_MTU);

	if (gateway != NULL)
		uroce_addr_parse(gateway, &config->gateway);
	if (gateway6 != NULL)
		uroce_addr_parse(gateway6, &config->gateway6);
	if (mac != NULL)
		ether_aton_r(mac, (struct ether_addr *)config->mac);
	if (mtu != NULL)
		config->mtu = strtoul(mtu, NULL, 10);
}

static void derive_guid_and_link_local(struct dev_config *config)
{
	uint64_t mac = mac_or_default(mac_load(config->mac), &config->addrs[0].addr);

	mac_store(config->mac, mac);
	mac_to_eui64(mac, (uint8_t *)&config->guid);
	config->link_local = mac_link_local(mac);
}

/* Copies the word with that index from a variable. Returns false if there is none. */
static bool read_word(const char *variable, const char *separator, unsigned int index, char *word,
		      size_t size)
{
	const char *text = getenv(variable);

	for (; text != NULL && index != 0; index--) {
		text = strstr(text, separator);
		if (text != NULL)
			text++;
	}
	if (text != NULL)
		snprintf(word, size, "%.*s", (int)strcspn(text, separator), text);
	return text != NULL;
}

unsigned int dev_config_count(void)
{
	const char *shared = getenv(ENV_VIA_DEVICES);
	unsigned int count = 1;

	if (shared != NULL)
		return RTE_MAX(RTE_MIN(strtoul(shared, NULL, 10), (unsigned long)MAX_SHARED_PORTS),
			       1UL);
	while (count < MAX_VERBS_DEVICES && read_word(ENV_NET, " ", count, NULL, 0))
		count++;
	return count;
}

static int read_net(struct dev_config *config, const char *where, char *error)
{
	struct uroce_udp_host *host = &config->host;
	int result =
		uroce_udp_find_host(strcmp(where, NET_DEFAULT) != 0 ? where : NULL, host, error);

	*config = (struct dev_config){
		.driver_id = LINK_DRIVER_SHARED_UDP,
		.driver = &link_drivers[LINK_DRIVER_SHARED_UDP],
		.ifindex = host->ifindex,
		.mtu = host->mtu,
		.addr_count = host->addr_count,
		.has_fixed_addrs = true,
		.host = *host,
	};
	if (result != 0)
		return result;
	memcpy(config->interface, host->interface, sizeof(config->interface));
	memcpy(config->addrs, host->addrs, sizeof(config->addrs));
	read_link_options(config);
	config->mtu = RTE_MIN(config->mtu, host->mtu);
	host->mtu = config->mtu;
	derive_guid_and_link_local(config);
	config->link_local = config->addrs[config->addr_count - 1].addr;
	if (!addr_is_link_local(&config->link_local))
		config->link_local = config->addrs[0].addr;
	return 0;
}

static int read_shared_port(struct dev_config *config, char *error)
{
	int directory = shared_port_open_directory(dev_config_via(config));
	int result = directory < 0 ? directory : shared_port_read(directory, &config->port);

	if (directory >= 0)
		close(directory);
	if (result == -ENOENT)
		return control_error(error,
				     "no uroce --share has the file prefix '%s'. Check its user "
				     "and UROCE_RUNTIME_DIR",
				     CONTROL_QUOTE(config->via_prefix));
	if (result == -EPROTO)
		return control_error(error, "another version of uroce shares that port");
	if (result == -EPERM || result == -EACCES)
		return control_error(error, "the runtime directory is another user's. Give both "
					    "a UROCE_RUNTIME_DIR that is shared with a group");
	if (result != 0)
		return control_error(error, "can't use the shared port's directory: %s",
				     strerror(-result));
	return 0;
}

static int read_via(struct dev_config *config, const char *prefix, unsigned int index, char *error)
{
	const struct shared_port *port = &config->port;

	*config = (struct dev_config){.driver_id = LINK_DRIVER_VIA,
				      .driver = &link_drivers[LINK_DRIVER_VIA],
				      .via_index = index};
	snprintf(config->via_prefix, sizeof(config->via_prefix), "%s", prefix);
	if (read_shared_port(config, error) < 0)
		return -EINVAL;
	memcpy(config->name, port->name, sizeof(config->name));
	memcpy(config->mac, port->mac, sizeof(config->mac));
	config->mtu = port->mtu;
	config->gateway = port->gateway;
	config->gateway6 = port->gateway6;
	set_fixed_addrs(config, port->addrs, port->addr_count);
	derive_guid_and_link_local(config);
	return read_interface(config, NULL, error);
}

static int read_local_or_port(struct dev_config *config, char *error)
{
	const char *interface = getenv(ENV_IFACE);
	bool is_on_port = interface != NULL || getenv(ENV_EAL) != NULL;
	enum link_driver_id driver_id = is_on_port ? LINK_DRIVER_ETHDEV : LINK_DRIVER_LOCAL;
	const struct link_driver *driver = &link_drivers[driver_id];

	*config = (struct dev_config){
		.driver_id = driver_id,
		.driver = driver,
		.runs_on_interface = interface != NULL,
		.mtu = RTE_ETHER_MTU,
	};
	if (read_fixed_addrs(config, error) < 0 || read_interface(config, interface, error) < 0)
		return -EINVAL;
	if (driver->mac != NULL) {
		memcpy(config->mac, driver->mac, sizeof(config->mac));
		config->mtu = driver->mtu;
	} else {
		read_link_options(config);
	}
	if (config->addr_count == 0) {
		if (!driver->is_host_wide)
			return control_error(error,
					     "'%s' has no address: give it one, or use --addr",
					     CONTROL_QUOTE(config->interface));
		config->addrs[config->addr_count++] = LOOPBACK_PREFIX;
	}
	derive_guid_and_link_local(config);
	return 0;
}

int dev_config_read(struct dev_config *config, unsigned int index,
		    char error[UROCE_LINK_ERROR_LENGTH])
{
	char where[MAX_NET_LENGTH];
	int result;

	if (getenv(ENV_VIA) != NULL)
		result = read_via(config, getenv(ENV_VIA), index, error);
	else if (read_word(ENV_NET, " ", index, where, sizeof(where)))
		result = read_net(config, where, error);
	else
		result = read_local_or_port(config, error);
	if (!read_word(ENV_NAMES, ",", index, config->name, sizeof(config->name)) &&
	    config->name[0] == '\0')
		snprintf(config->name, sizeof(config->name), "uroce%u", index);
	return result;
}

int dev_config_open_rundir(const struct dev_config *config, bool create,
			   struct uroce_local_rundir **rundir)
{
	char name[NET_DIRECTORY_LENGTH];
	char *text = malloc(UROCE_LOCAL_ERROR_LENGTH);
	int error;

	if (text == NULL)
		return -ENOMEM;
	if (dev_config_is_via(config))
		error = uroce_local_rundir_adopt(shared_port_open_directory(dev_config_via(config)),
						 rundir, text);
	else
		error = uroce_local_rundir_open_named(
			dev_config_is_net(config) ? link_net_directory(&config->addrs[0].addr, name)
						  : NULL,
			create, rundir, text);
	free(text);
	return error;
}
