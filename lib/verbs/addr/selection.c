/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/addr/selection.h"

#include <errno.h>
#include <isa-l/crc64.h>
#include <stdlib.h>

#include "base/addr.h"
#include "link_drivers.h"

/* A dump may miss addresses if others change during it, so it is repeated up to this often. */
#define MAX_DUMPS 4

/* The order of preference, which is also the order of a new GID table. */
enum rank {
	RANK_OWN_INTERFACE,
	RANK_OTHER_INTERFACE,
	RANK_LOOPBACK,
	RANK_LINK_LOCAL,
};

static enum rank rank_of(const struct dev_config *config, const struct netdev_addr *addr)
{
	if (addr_is_loopback(&addr->prefix.addr))
		return RANK_LOOPBACK;
	if (addr_is_link_local(&addr->prefix.addr))
		return RANK_LINK_LOCAL;
	return dev_config_uses_addr(config, addr) ? RANK_OWN_INTERFACE : RANK_OTHER_INTERFACE;
}

static int add_fixed_addrs(const struct dev_config *config, const struct netdev_addrs *all,
			   struct netdev_addrs *addrs)
{
	int error = 0;

	for (unsigned int i = 0; i < config->addr_count && error == 0; i++) {
		const struct netdev_addr *on_host = netdev_find_addr(all, &config->addrs[i].addr);
		struct netdev_addr addr = {config->addrs[i], config->ifindex};

		if (on_host != NULL && config->driver->is_host_wide)
			addr.ifindex = on_host->ifindex;
		error = netdev_add_addr(addrs, &addr);
	}
	return error;
}

static int add_interface_addrs(const struct dev_config *config, const struct netdev_addrs *all,
			       struct netdev_addrs *addrs)
{
	int error = 0;

	for (unsigned int i = 0; i < all->count && error == 0; i++)
		if (addrs->count < UROCE_MAX_ADDRS && dev_config_uses_addr(config, &all->list[i]))
			error = netdev_add_addr(addrs, &all->list[i]);
	return error;
}

static int add_all_addrs(const struct dev_config *config, struct netdev_addrs *all,
			 struct netdev_addrs *addrs)
{
	const struct netdev_addr loopback = {LOOPBACK_PREFIX, LOOPBACK_IFINDEX};
	int error = 0;

	/* 127.0.0.1 works even while lo is down. */
	if (netdev_find_addr(all, &loopback.prefix.addr) == NULL)
		error = netdev_add_addr(all, &loopback);
	for (enum rank rank = RANK_OWN_INTERFACE; rank <= RANK_LINK_LOCAL; rank++)
		for (unsigned int i = 0; i < all->count && error == 0; i++)
			if (rank_of(config, &all->list[i]) == rank)
				error = netdev_add_addr(addrs, &all->list[i]);
	return error;
}

static int dump_addrs(int netlink, struct netdev_addrs *all)
{
	int result;

	if (netlink < 0)
		return 0;
	for (unsigned int dumps = 0; dumps < MAX_DUMPS; dumps++) {
		all->count = 0;
		result = netdev_list_addrs(netlink, all);
		if (result <= 0)
			break;
	}
	/* A sandbox may give the socket, and refuse the request. */
	if (result == -EPERM || result == -EACCES)
		return 0;
	return result;
}

int select_addrs(const struct dev_config *config, int netlink, struct netdev_addrs *addrs)
{
	struct netdev_addrs all = {0};
	int result = dump_addrs(netlink, &all);
	int error = 0;

	if (config->has_fixed_addrs)
		error = add_fixed_addrs(config, &all, addrs);
	if (error == 0 && config->driver->is_host_wide)
		error = add_all_addrs(config, &all, addrs);
	else if (error == 0)
		error = add_interface_addrs(config, &all, addrs);
	free(all.list);
	return error != 0 ? error : result;
}

struct uroce_local_host identify_host(const struct dev_config *config, int netlink,
				      const struct netdev_addrs *addrs)
{
	struct uroce_local_host host = {.netns = netdev_namespace(netlink), .is_isolated = true};

	host.id = host.netns;
	if (config->has_fixed_addrs && !config->shares_addrs)
		host.id =
			crc64_ecma_refl(0, config->addrs[0].addr.bytes, sizeof(struct uroce_addr));
	for (unsigned int i = 0; i < addrs->count; i++)
		if (rank_of(config, &addrs->list[i]) < RANK_LOOPBACK)
			host.is_isolated = false;
	return host;
}
