/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/config.h"

#include <errno.h>
#include <netinet/ether.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/addr.h"
#include "control_options.h"
#include "net/mac.h"
#include "uroce_local.h"
#include "verbs/device/env.h"

#define LOOPBACK "lo"

/* The device makes its own link-local address. */
bool site_takes_addr(const struct site *site, const struct netdev_addr *addr)
{
	return !site->has_fixed_addrs && addr->ifindex == site->ifindex &&
	       !addr_is_link_local(&addr->prefix.addr);
}

static bool leads_out(const struct netdev_addr *addr)
{
	char name[IF_NAMESIZE];

	return !addr_is_link_local(&addr->prefix.addr) &&
	       if_indextoname(addr->ifindex, name) != NULL &&
	       (netdev_flags(name) & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
}

/*
 * The one that has the address of --addr; else the first that is up and leads out, by IPv4 if any
 * does; else loopback.
 */
static void choose_interface(struct site *site, const struct netdev_addrs *host)
{
	const struct netdev_addr *chosen = netdev_find_addr(host, &site->addrs[0].addr);

	for (unsigned int i = 0; i < host->count && chosen == NULL; i++)
		if (leads_out(&host->list[i]))
			chosen = &host->list[i];
	if (chosen == NULL || if_indextoname(chosen->ifindex, site->interface) == NULL)
		memcpy(site->interface, LOOPBACK, sizeof(LOOPBACK));
}

static int take_interface(struct site *site, const char *name, char *error)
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
	snprintf(site->interface, IF_NAMESIZE, "%s", name);
	memcpy(site->mac, reply.ifr_hwaddr.sa_data, sizeof(site->mac));
	netdev_ioctl(name, SIOCGIFMTU, &reply);
	site->mtu = RTE_MIN((uint32_t)reply.ifr_mtu, (uint32_t)CONTROL_MAX_MTU);
	return 0;
}

static int read_interfaces(struct site *site, const char *name, char *error)
{
	struct netdev_addrs host = {0};
	int netlink = netdev_open();
	int result = netlink < 0 ? netlink : netdev_list_addrs(netlink, &host);

	if (netlink >= 0)
		close(netlink);
	if (name == NULL) {
		/* The local device does without, where a sandbox forbids netlink. */
		choose_interface(site, &host);
		result = 0;
	} else if (result < 0) {
		control_error(error, "can't list the interfaces: %s", strerror(-result));
	} else {
		result = take_interface(site, name, error);
	}
	site->ifindex = if_nametoindex(site->interface);
	for (unsigned int i = 0; i < host.count && site->addr_count < UROCE_MAX_ADDRS; i++)
		if (site_takes_addr(site, &host.list[i]))
			site->addrs[site->addr_count++] = host.list[i].prefix;
	site->shares_addrs = netdev_find_addr(&host, &site->addrs[0].addr) != NULL;
	free(host.list);
	return result;
}

static int read_wished_addrs(struct site *site, char *error)
{
	const char *text = getenv(ENV_ADDR);
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	int count = text != NULL ? control_parse_addrs(text, addrs, error) : 0;

	for (int ipv4 = 1; ipv4 >= 0; ipv4--)
		for (int i = 0; i < count; i++)
			if (addr_is_ipv4(&addrs[i].addr) == ipv4)
				site->addrs[site->addr_count++] = addrs[i];
	site->has_fixed_addrs = count > 0;
	return count < 0 ? count : 0;
}

/* uroce-run has checked these. */
static void read_wished_link(struct site *site)
{
	const char *mtu = getenv(ENV_MTU);

	uroce_addr_parse(getenv(ENV_GATEWAY) ?: "::", &site->gateway);
	uroce_addr_parse(getenv(ENV_GATEWAY6) ?: "::", &site->gateway6);
	ether_aton_r(getenv(ENV_MAC) ?: "", (struct ether_addr *)site->mac);
	if (mtu != NULL)
		site->mtu = strtoul(mtu, NULL, 10);
}

static void derive_names(struct site *site)
{
	uint64_t mac = mac_or_made_up(mac_load(site->mac), &site->addrs[0].addr);

	mac_store(site->mac, mac);
	mac_to_eui64(mac, (uint8_t *)&site->guid);
	site->link_local = mac_link_local(mac);
}

int site_find(struct site *site, char error[CONTROL_STRING_LENGTH])
{
	const char *interface = getenv(ENV_IFACE);

	*site = (struct site){
		.is_local = interface == NULL && getenv(ENV_EAL) == NULL,
		.mtu = RTE_ETHER_MTU,
	};
	if (read_wished_addrs(site, error) < 0 || read_interfaces(site, interface, error) < 0)
		return -EINVAL;
	if (site->is_local) {
		memcpy(site->mac, UROCE_LOCAL_MAC, sizeof(site->mac));
		site->mtu = UROCE_LOCAL_MTU;
	} else {
		read_wished_link(site);
	}
	if (site->addr_count == 0 && !site->is_local)
		return control_error(error, "'%s' has no address: give it one, or use --addr",
				     CONTROL_QUOTE(site->interface));
	if (site->addr_count == 0)
		site->addrs[site->addr_count++] = SITE_LOOPBACK;
	derive_names(site);
	return 0;
}

static struct site found;
static bool is_found;

static void find_once(void)
{
	char error[CONTROL_STRING_LENGTH];

	is_found = site_find(&found, error) == 0;
	if (!is_found)
		control_say(DEVICE_NAME, "%s", error);
}

const struct site *site_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_once);
	if (is_found)
		return &found;
	errno = ENODEV;
	return NULL;
}

int site_open_home(bool create, struct uroce_local_rundir **home)
{
	char *cause = malloc(UROCE_LOCAL_ERROR_LENGTH);
	int error = cause != NULL ? uroce_local_rundir_open(create, home, cause) : -ENOMEM;

	free(cause);
	return error;
}
