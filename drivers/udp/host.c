/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the interface, addresses and MTU that a user's word stands for. */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/netdev.h"
#include "link/error.h"
#include "udp.h"

#define LOOPBACK_PREFIX_LENGTH 8
#define LOOPBACK_BROADCAST 0x7fffffff

static void add_addrs(const struct netdev_addrs *all, struct uroce_udp_host *host, bool link_local)
{
	for (unsigned int i = 0; i < all->count && host->addr_count < UROCE_UDP_MAX_ADDRS; i++)
		if (all->list[i].ifindex == host->ifindex &&
		    addr_is_link_local(&all->list[i].prefix.addr) == link_local)
			host->addrs[host->addr_count++] = all->list[i].prefix;
}

static int take_interface(const struct netdev_addrs *all, const char *name,
			  struct uroce_udp_host *host, char *error)
{
	const struct netdev_addr *first = name == NULL ? netdev_default_addr(all) : NULL;

	host->ifindex = first != NULL ? first->ifindex : if_nametoindex(name ?: LOOPBACK_INTERFACE);
	if (host->ifindex == 0)
		return link_fail(error, -ENODEV, "'%s' is neither an interface nor an address",
				 name);
	add_addrs(all, host, false);
	add_addrs(all, host, true);
	if (host->addr_count == 0)
		return link_fail(error, -EADDRNOTAVAIL,
				 "the interface '%s' has no address, or is down",
				 name ?: LOOPBACK_INTERFACE);
	return 0;
}

static int take_addr(const struct netdev_addrs *all, const struct uroce_addr *addr,
		     struct uroce_udp_host *host, char *error)
{
	const struct netdev_addr loopback = {{*addr, LOOPBACK_PREFIX_LENGTH}, LOOPBACK_IFINDEX};
	const struct netdev_addr *found = netdev_find_addr(all, addr);

	if (found == NULL && addr_is_ipv4(addr) && addr_is_loopback(addr) &&
	    addr_ipv4(addr) != RTE_BE32(LOOPBACK_BROADCAST))
		found = &loopback;
	if (found == NULL)
		return link_fail(
			error, -EADDRNOTAVAIL,
			"%s is not an address of this host. Give one that is, an interface, "
			"or an address of 127.0.0.0/8",
			ADDR_TEXT(addr));
	host->ifindex = found->ifindex;
	host->addrs[host->addr_count++] = found->prefix;
	return 0;
}

static int describe_interface(struct uroce_udp_host *host, char *error)
{
	struct ifreq reply;
	int result = if_indextoname(host->ifindex, host->interface) != NULL ? 0 : -errno;

	if (result == 0)
		result = netdev_ioctl(host->interface, SIOCGIFMTU, &reply);
	if (result != 0)
		return link_fail(error, result, "can't query the interface: %s", strerror(-result));
	host->mtu = RTE_MIN(reply.ifr_mtu, UROCE_UDP_MAX_MTU);
	if (roce_mtu_for_link(host->mtu) == 0)
		return link_fail(error, -EINVAL, "the MTU of '%s', %u, is too small for RoCE",
				 host->interface, host->mtu);
	return 0;
}

int uroce_udp_find_host(const char *where, struct uroce_udp_host *host,
			char error[UROCE_LINK_ERROR_LENGTH])
{
	struct netdev_addrs all = {0};
	struct uroce_prefix prefix;
	int result = netdev_list_host_addrs(&all);
	bool is_addr = where != NULL && (uroce_addr_parse(where, &prefix.addr) == 0 ||
					 uroce_prefix_parse(where, &prefix) == 0);

	*host = (struct uroce_udp_host){0};
	/* A virtual host needs no list, so it also works where netlink is forbidden. */
	if (result < 0 && !(is_addr && addr_is_loopback(&prefix.addr)))
		link_fail(error, result, "can't list the interfaces: %s", strerror(-result));
	else if (is_addr)
		result = take_addr(&all, &prefix.addr, host, error);
	else
		result = take_interface(&all, where, host, error);
	free(all.list);
	return result != 0 ? result : describe_interface(host, error);
}
