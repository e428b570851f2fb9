/* SPDX-License-Identifier: BSD-3-Clause */
#include "site.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/ether.h>
#include <netpacket/packet.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/addr.h"
#include "control_options.h"
#include "net/mac.h"
#include "uroce_local.h"
#include "wishes.h"

#define LOOPBACK "lo"

static bool has_family(const struct ifaddrs *entry, int family)
{
	return entry->ifa_addr != NULL && entry->ifa_addr->sa_family == family;
}

/* An IPv4 address may go by a label, such as eth0:1. */
static int name_length(const struct ifaddrs *entry)
{
	return (int)strcspn(entry->ifa_name, ":");
}

static bool is_on(const struct ifaddrs *entry, const char *interface)
{
	int length = name_length(entry);

	return strncmp(entry->ifa_name, interface, length) == 0 && interface[length] == '\0';
}

static struct uroce_prefix prefix_of(const struct ifaddrs *entry, int family)
{
	struct uroce_prefix prefix = {.addr = addr_of_socket(entry->ifa_addr)};
	struct uroce_addr mask = addr_of_socket(entry->ifa_netmask);

	for (size_t i = family == AF_INET ? 12 : 0; i < sizeof(mask.bytes); i++)
		prefix.length += __builtin_popcount(mask.bytes[i]);
	return prefix;
}

/* The device makes its own link-local address. */
static void take_addrs(struct site *site, const struct ifaddrs *list, int family)
{
	for (; list != NULL && site->addr_count < UROCE_MAX_ADDRS; list = list->ifa_next) {
		struct uroce_prefix prefix;

		if (!has_family(list, family) || !is_on(list, site->interface))
			continue;
		prefix = prefix_of(list, family);
		if (uroce_addr_is_unicast(&prefix.addr) && !addr_is_link_local(&prefix.addr))
			site->addrs[site->addr_count++] = prefix;
	}
}

static const struct ifaddrs *owner_of(const struct ifaddrs *list, const struct uroce_addr *addr)
{
	int family = addr_is_ipv4(addr) ? AF_INET : AF_INET6;

	for (; list != NULL; list = list->ifa_next) {
		struct uroce_addr own;

		if (!has_family(list, family))
			continue;
		own = addr_of_socket(list->ifa_addr);
		if (uroce_addr_equal(&own, addr))
			break;
	}
	return list;
}

/* The one that has the wished address; else the first that is up and leads out; else loopback. */
static void choose_interface(struct site *site, const struct ifaddrs *list)
{
	const struct ifaddrs *chosen = owner_of(list, &site->addrs[0].addr);

	for (; list != NULL && chosen == NULL; list = list->ifa_next)
		if (has_family(list, AF_INET) &&
		    (list->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
			chosen = list;
	if (chosen != NULL)
		snprintf(site->interface, IF_NAMESIZE, "%.*s", name_length(chosen),
			 chosen->ifa_name);
	else
		snprintf(site->interface, IF_NAMESIZE, LOOPBACK);
}

static uint32_t mtu_of(const char *interface)
{
	int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {0};

	memcpy(request.ifr_name, interface, IF_NAMESIZE);
	ioctl(descriptor, SIOCGIFMTU, &request);
	close(descriptor);
	return request.ifr_mtu;
}

static int take_interface(struct site *site, const struct ifaddrs *list, const char *name,
			  char *error)
{
	const struct sockaddr_ll *link;

	while (list != NULL && !(has_family(list, AF_PACKET) && is_on(list, name)))
		list = list->ifa_next;
	if (list == NULL && if_nametoindex(name) == 0)
		return control_error(error, "there is no interface '%s'", CONTROL_QUOTE(name));
	link = list != NULL ? (const struct sockaddr_ll *)list->ifa_addr : NULL;
	if (link == NULL || link->sll_hatype != ARPHRD_ETHER)
		return control_error(error,
				     "'%s' is not Ethernet. Within one host, leave --iface out",
				     CONTROL_QUOTE(name));
	snprintf(site->interface, IF_NAMESIZE, "%s", name);
	site->has_carrier = list->ifa_flags & IFF_RUNNING;
	memcpy(site->mac, link->sll_addr, sizeof(site->mac));
	site->mtu = RTE_MIN(mtu_of(site->interface), (uint32_t)CONTROL_MAX_MTU);
	return 0;
}

static int read_interfaces(struct site *site, const char *name, char *error)
{
	struct ifaddrs *list = NULL;
	int result = 0;

	/* The local device does without, where a sandbox forbids netlink. */
	if (getifaddrs(&list) != 0 && name != NULL)
		return control_error(error, "can't list the interfaces: %m");
	if (name != NULL)
		result = take_interface(site, list, name, error);
	else
		choose_interface(site, list);
	if (site->addr_count == 0) {
		take_addrs(site, list, AF_INET);
		take_addrs(site, list, AF_INET6);
	}
	site->shares_addrs = owner_of(list, &site->addrs[0].addr) != NULL;
	freeifaddrs(list);
	site->ifindex = if_nametoindex(site->interface);
	return result;
}

static int read_wished_addrs(struct site *site, char *error)
{
	const char *text = getenv(WISH_ADDR);
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	int count = text != NULL ? control_parse_addrs(text, addrs, error) : 0;

	for (int ipv4 = 1; ipv4 >= 0; ipv4--)
		for (int i = 0; i < count; i++)
			if (addr_is_ipv4(&addrs[i].addr) == ipv4)
				site->addrs[site->addr_count++] = addrs[i];
	return count < 0 ? count : 0;
}

/* uroce-run has checked these. */
static void read_wished_link(struct site *site)
{
	const char *mtu = getenv(WISH_MTU);

	uroce_addr_parse(getenv(WISH_GATEWAY) ?: "::", &site->gateway);
	uroce_addr_parse(getenv(WISH_GATEWAY6) ?: "::", &site->gateway6);
	ether_aton_r(getenv(WISH_MAC) ?: "", (struct ether_addr *)site->mac);
	if (mtu != NULL)
		site->mtu = strtoul(mtu, NULL, 10);
}

static void derive_names(struct site *site)
{
	uint64_t mac = mac_or_made_up(mac_load(site->mac), &site->addrs[0].addr);

	mac_store(site->mac, mac);
	mac_to_eui64(mac, (uint8_t *)&site->guid);
	site->gids[0] = mac_link_local(mac);
	for (unsigned int i = 0; i < site->addr_count; i++)
		site->gids[i + 1] = site->addrs[i].addr;
}

int site_find(struct site *site, char error[CONTROL_STRING_LENGTH])
{
	const char *interface = getenv(WISH_IFACE);

	*site = (struct site){
		.is_local = interface == NULL && getenv(WISH_EAL) == NULL,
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
		uroce_prefix_parse("127.0.0.1/8", &site->addrs[site->addr_count++]);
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
