/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/addr/host_addrs.h"

#include <errno.h>
#include <isa-l/crc64.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/cancel.h"
#include "verbs/engine/lock.h"
#include "verbs/ibv/async.h"
#include "verbs/dpdk/port.h"
#include "verbs/device/device.h"

/* A dump during which addresses change may miss others. */
#define MOST_DUMPS 4

static struct {
	struct netdev_addrs addrs;
	bool is_started;
	int netlink; /* negative where a sandbox forbids it */
	bool is_subscribed;
	bool is_stale;
} host;

/* The order of preference, which is also that of a new GID table. */
enum rank {
	RANK_DEVICE,
	RANK_OTHER,
	RANK_LOOPBACK,
	RANK_LINK_LOCAL,
};

static enum rank rank_of(const struct netdev_addr *addr)
{
	if (addr_is_loopback(&addr->prefix.addr))
		return RANK_LOOPBACK;
	if (addr_is_link_local(&addr->prefix.addr))
		return RANK_LINK_LOCAL;
	return site_takes_addr(site_get(), addr) ? RANK_DEVICE : RANK_OTHER;
}

static int add_fixed(const struct netdev_addrs *all, struct netdev_addrs *addrs)
{
	const struct site *site = site_get();
	int error = 0;

	for (unsigned int i = 0; i < site->addr_count && error == 0; i++) {
		const struct netdev_addr *owner = netdev_find_addr(all, &site->addrs[i].addr);
		struct netdev_addr addr = {site->addrs[i], site->ifindex};

		if (owner != NULL && site->is_local)
			addr.ifindex = owner->ifindex;
		error = netdev_add_addr(addrs, &addr);
	}
	return error;
}

static int select_for_port(const struct netdev_addrs *all, struct netdev_addrs *addrs)
{
	int error = 0;

	for (unsigned int i = 0; i < all->count && addrs->count < UROCE_MAX_ADDRS && error == 0;
	     i++)
		if (site_takes_addr(site_get(), &all->list[i]))
			error = netdev_add_addr(addrs, &all->list[i]);
	return error;
}

static int select_for_local(struct netdev_addrs *all, struct netdev_addrs *addrs)
{
	const struct netdev_addr loopback = {SITE_LOOPBACK, LOOPBACK_IFINDEX};
	int error = 0;

	/* It serves even while lo is down. */
	if (netdev_find_addr(all, &loopback.prefix.addr) == NULL)
		error = netdev_add_addr(all, &loopback);
	for (enum rank rank = RANK_DEVICE; rank <= RANK_LINK_LOCAL; rank++)
		for (unsigned int i = 0; i < all->count && error == 0; i++)
			if (rank_of(&all->list[i]) == rank)
				error = netdev_add_addr(addrs, &all->list[i]);
	return error;
}

/* Returns as netdev_list_addrs does. */
static int read_addrs(int netlink, struct netdev_addrs *addrs)
{
	const struct site *site = site_get();
	struct netdev_addrs all = {0};
	int result = netlink >= 0 ? 1 : 0;
	int error = 0;

	for (unsigned int dumps = 0; dumps < MOST_DUMPS && result > 0; dumps++) {
		all.count = 0;
		result = netdev_list_addrs(netlink, &all);
	}
	/* A sandbox may give the socket, and refuse the request. */
	if (result == -EPERM || result == -EACCES)
		result = 0;
	if (site->has_fixed_addrs)
		error = add_fixed(&all, addrs);
	if (error == 0)
		error = site->is_local ? select_for_local(&all, addrs)
				       : select_for_port(&all, addrs);
	free(all.list);
	return error != 0 ? error : result;
}

/* A host is a network namespace, unless --addr begins with an address that is not from there. */
static struct uroce_local_host identify(int netlink, const struct netdev_addrs *addrs)
{
	const struct site *site = site_get();
	struct uroce_local_host self = {.netns = netdev_namespace(netlink), .is_isolated = true};

	self.id = self.netns;
	if (site->has_fixed_addrs && !site->shares_addrs)
		self.id = crc64_ecma_refl(0, site->addrs[0].addr.bytes, sizeof(struct uroce_addr));
	for (unsigned int i = 0; i < addrs->count; i++)
		if (rank_of(&addrs->list[i]) < RANK_LOOPBACK)
			self.is_isolated = false;
	return self;
}

/* The runtime directory, if the device does not have it open. NULL if there is none. */
static struct uroce_local_rundir *open_home(void)
{
	struct uroce_local_rundir *home;

	/* Until an address changes, all processes arrive at the same table without the directory.
	 */
	return site_open_home(host.is_started, &home) == 0 ? home : NULL;
}

/* Processes with one key have the same addresses, and so should have the same table. */
static uint64_t table_key(const struct uroce_local_host *self)
{
	const struct site *site = site_get();
	uint64_t key = crc64_ecma_refl(self->netns, site->mac, sizeof(site->mac));

	if (site->has_fixed_addrs)
		key = crc64_ecma_refl(key, (const uint8_t *)site->addrs, sizeof(site->addrs));
	return key;
}

static enum gid_update choose_update(const struct uroce_local_rundir *home,
				     const struct uroce_local_host *self)
{
	const struct site *site = site_get();

	if (host.is_started)
		return GIDS_KEEP;
	if (home == NULL || site->has_fixed_addrs)
		return GIDS_FIRST;
	if (site->is_local)
		return uroce_local_has_host(home, self->id) ? GIDS_JOIN : GIDS_FIRST;
	return port_is_taken() ? GIDS_JOIN : GIDS_FIRST;
}

static int update_gids(const struct uroce_local_host *self, const struct netdev_addrs *addrs)
{
	struct uroce_local_rundir *own = runtime.engine != NULL ? runtime.chain.home : NULL;
	struct uroce_local_rundir *home = own != NULL ? own : open_home();
	struct gid_store store = {
		.directory = home != NULL ? uroce_local_rundir_fd(home) : -1,
		.key = table_key(self),
	};
	int changes = gid_table_update(addrs, &store, choose_update(home, self));

	if (home != own)
		uroce_local_rundir_close(home);
	return changes;
}

/* Other hosts' connection requests go by what this announces. */
static int tell_local_link(const struct uroce_local_host *self, const struct netdev_addrs *addrs)
{
	struct uroce_link *link = runtime.chain.local;
	int error = uroce_local_set_host(link, self);

	for (unsigned int i = 0; i < host.addrs.count; i++)
		if (netdev_find_addr(addrs, &host.addrs.list[i].prefix.addr) == NULL)
			uroce_local_unpublish_addr(link, &host.addrs.list[i].prefix.addr);
	if (error == 0)
		error = uroce_local_publish_addr(link, &site_get()->link_local);
	for (unsigned int i = 0; i < addrs->count && error == 0; i++)
		error = uroce_local_publish_addr(link, &addrs->list[i].prefix.addr);
	return error;
}

static void tell_device(const struct netdev_addrs *addrs)
{
	struct uroce_prefix prefixes[UROCE_MAX_ADDRS];
	unsigned int count = 0;

	if (site_get()->has_fixed_addrs)
		return;
	for (unsigned int i = 0; i < addrs->count && count < UROCE_MAX_ADDRS; i++)
		if (site_takes_addr(site_get(), &addrs->list[i]))
			prefixes[count++] = addrs->list[i].prefix;
	if (count == 0 && site_get()->is_local)
		prefixes[count++] = SITE_LOOPBACK;
	uroce_device_set_addrs(runtime.device, prefixes, count);
}

/* For a device that is open. After a failure, the next poll tries again. */
static int refresh(void)
{
	UNCANCELLABLE;
	struct netdev_addrs addrs = {0};
	int result = read_addrs(host.netlink, &addrs);
	struct uroce_local_host self = identify(host.netlink, &addrs);
	int changes = result < 0 ? result : update_gids(&self, &addrs);

	host.is_stale = result != 0 || changes < 0;
	if (changes < 0) {
		free(addrs.list);
		return changes;
	}
	if (runtime.chain.local != NULL && tell_local_link(&self, &addrs) != 0)
		host.is_stale = true;
	tell_device(&addrs);
	free(host.addrs.list);
	host.addrs = addrs;
	for (int i = 0; i < changes && host.is_started; i++)
		async_raise_port_event(IBV_EVENT_GID_CHANGE);
	return 0;
}

/* Returns a negative descriptor and no error where a sandbox forbids netlink. */
static int open_netlink(int *netlink)
{
	*netlink = netdev_open();
	if (*netlink == -EMFILE || *netlink == -ENFILE || *netlink == -ENOMEM)
		return *netlink;
	return 0;
}

int host_addrs_start(void)
{
	int error = open_netlink(&host.netlink);

	if (error != 0)
		return error;
	host.is_subscribed = netdev_subscribe(host.netlink);
	error = refresh();
	host.is_started = true;
	if (error != 0)
		host_addrs_stop();
	return error;
}

void host_addrs_stop(void)
{
	if (host.is_started && host.netlink >= 0)
		close(host.netlink);
	free(host.addrs.list);
	memset(&host, 0, sizeof(host));
}

void host_addrs_poll(void)
{
	UNCANCELLABLE;
	int before = errno;

	if (!host.is_started || host.netlink < 0)
		return;
	if (netdev_has_changed(host.netlink) || host.is_stale || !host.is_subscribed)
		refresh();
	errno = before;
}

const struct netdev_addrs *host_addrs_list(void)
{
	return &host.addrs;
}

static bool is_known(const struct uroce_addr *addr)
{
	return netdev_find_addr(&host.addrs, addr) != NULL || gid_table_find(addr) >= 0;
}

bool host_addrs_use(const struct uroce_addr *addr)
{
	host_addrs_poll();
	if (is_known(addr))
		return true;
	if (site_get()->is_local && addr_is_loopback(addr)) {
		if (gid_table_add_loopback(addr))
			async_raise_port_event(IBV_EVENT_GID_CHANGE);
		return true;
	}
	/* The kernel notifies a new IPv6 address a little after it has added it. */
	if (!addr_is_ipv4(addr))
		refresh();
	return is_known(addr);
}

/* While the device is closed, nothing stays open or allocated between calls. */
static int read_gids_once(void)
{
	struct netdev_addrs addrs = {0};
	struct uroce_local_host self;
	int netlink;
	int result = open_netlink(&netlink);

	if (result == 0)
		result = read_addrs(netlink, &addrs);
	if (result >= 0) {
		self = identify(netlink, &addrs);
		result = update_gids(&self, &addrs);
	}
	if (netlink >= 0)
		close(netlink);
	free(addrs.list);
	return RTE_MIN(result, 0);
}

static int update_table(void)
{
	if (!host.is_started)
		return read_gids_once();
	host_addrs_poll();
	return 0;
}

int host_addrs_copy_gids(unsigned int first, unsigned int count, struct gid *gids)
{
	bool was_held = hold_is_mine();
	int error;

	if (!was_held)
		runtime_hold();
	error = update_table();
	memcpy(gids, &gid_table[first], count * sizeof(*gids));
	if (!was_held)
		runtime_leave();
	return error;
}

static int first_of_family(const struct uroce_addr *peer)
{
	for (int index = 0; index < GID_TABLE_LENGTH; index++) {
		const struct uroce_addr *addr = &gid_table[index].addr;

		if (!uroce_addr_is_none(addr) && addr_is_ipv4(addr) == addr_is_ipv4(peer))
			return index;
	}
	return -ENOENT;
}

int host_addrs_source_index(const struct uroce_addr *source, const struct uroce_addr *peer)
{
	bool was_held = hold_is_mine();
	int index;

	if (!was_held)
		runtime_hold();
	index = gid_table_find(source);
	if (index < 0 && update_table() == 0)
		index = gid_table_find(source);
	if (index < 0)
		index = first_of_family(peer);
	if (!was_held)
		runtime_leave();
	return index;
}
