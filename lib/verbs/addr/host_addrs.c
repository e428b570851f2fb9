/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/addr/host_addrs.h"

#include <isa-l/crc64.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/addr.h"
#include "base/cancel.h"
#include "verbs/addr/selection.h"
#include "verbs/dpdk/port.h"
#include "verbs/ibv/async.h"

/* Processes with the same key have the same addresses, and so should have the same GID table. */
static uint64_t gid_file_key(const struct dev_config *config, const struct uroce_local_host *host)
{
	uint64_t key = crc64_ecma_refl(host->netns, config->mac, sizeof(config->mac));

	if (config->has_fixed_addrs)
		key = crc64_ecma_refl(key, (const uint8_t *)config->addrs, sizeof(config->addrs));
	return key;
}

static enum gid_update choose_update(const struct verbs_device *dev,
				     const struct uroce_local_rundir *rundir,
				     const struct uroce_local_host *host)
{
	bool has_other_users;

	if (dev->addrs.is_started)
		return GIDS_KEEP;
	if (rundir == NULL || dev->config.has_fixed_addrs)
		return GIDS_FIRST;
	if (dev->config.driver->is_host_wide)
		has_other_users = uroce_local_has_host(rundir, host->id);
	else
		has_other_users = dpdk_port_is_taken(&dev->config);
	return has_other_users ? GIDS_JOIN : GIDS_FIRST;
}

/* Returns as gid_table_update does. */
static int update_gids(struct verbs_device *dev, const struct uroce_local_host *host,
		       const struct netdev_addrs *addrs)
{
	struct uroce_local_rundir *rundir = dev->engine != NULL ? dev->links.rundir : NULL;
	struct gid_file file = {.directory = -1, .key = gid_file_key(&dev->config, host)};
	bool must_close = false;
	int changes;

	/* Until an address changes, processes agree on the table without a directory. */
	if (rundir == NULL) {
		must_close =
			dev_config_open_rundir(&dev->config, dev->addrs.is_started, &rundir) == 0;
		if (!must_close)
			rundir = NULL;
	}
	if (rundir != NULL)
		file.directory = uroce_local_rundir_fd(rundir);
	changes = gid_table_update(&dev->gids, &dev->config, addrs, &file,
				   choose_update(dev, rundir, host));
	if (must_close)
		uroce_local_rundir_close(rundir);
	return changes;
}

/* Processes on other hosts of the local device find this one by the addresses that it publishes. */
static int publish_addrs(struct verbs_device *dev, const struct uroce_local_host *host,
			 const struct netdev_addrs *addrs)
{
	const struct netdev_addrs *old = &dev->addrs.current;
	struct uroce_link *link = dev->links.local;
	int error = uroce_local_set_host(link, host);

	for (unsigned int i = 0; i < old->count; i++)
		if (netdev_find_addr(addrs, &old->list[i].prefix.addr) == NULL)
			uroce_local_unpublish_addr(link, &old->list[i].prefix.addr);
	if (error == 0)
		error = uroce_local_publish_addr(link, &dev->config.link_local);
	for (unsigned int i = 0; i < addrs->count && error == 0; i++)
		error = uroce_local_publish_addr(link, &addrs->list[i].prefix.addr);
	return error;
}

static void set_core_addrs(struct verbs_device *dev, const struct netdev_addrs *addrs)
{
	struct uroce_prefix prefixes[UROCE_MAX_ADDRS];
	unsigned int count = 0;

	if (dev->config.has_fixed_addrs)
		return;
	for (unsigned int i = 0; i < addrs->count && count < UROCE_MAX_ADDRS; i++)
		if (dev_config_uses_addr(&dev->config, &addrs->list[i]))
			prefixes[count++] = addrs->list[i].prefix;
	if (count == 0 && dev->config.driver->is_host_wide)
		prefixes[count++] = LOOPBACK_PREFIX;
	uroce_device_set_addrs(dev->core, prefixes, count);
}

/* Reads the addresses again for a running device. After a failure, the next poll tries again. */
static int refresh(struct verbs_device *dev)
{
	UNCANCELLABLE;
	struct host_addrs *state = &dev->addrs;
	struct netdev_addrs addrs = {0};
	int result = select_addrs(&dev->config, state->netlink, &addrs);
	struct uroce_local_host host = identify_host(&dev->config, state->netlink, &addrs);
	int changes = result < 0 ? result : update_gids(dev, &host, &addrs);

	state->is_stale = result != 0 || changes < 0;
	if (changes < 0) {
		free(addrs.list);
		return changes;
	}
	if (dev->links.local != NULL && publish_addrs(dev, &host, &addrs) != 0)
		state->is_stale = true;
	set_core_addrs(dev, &addrs);
	free(state->current.list);
	state->current = addrs;
	for (int i = 0; i < changes && state->is_started; i++)
		async_raise_port_event(dev, IBV_EVENT_GID_CHANGE);
	return 0;
}

/* Where a sandbox forbids netlink, this gives a negative descriptor and no error. */
static int open_netlink(int *netlink)
{
	*netlink = netdev_open();
	if (*netlink == -EMFILE || *netlink == -ENFILE || *netlink == -ENOMEM)
		return *netlink;
	return 0;
}

int host_addrs_start(struct verbs_device *dev)
{
	struct host_addrs *state = &dev->addrs;
	int error = open_netlink(&state->netlink);

	if (error != 0)
		return error;
	state->is_subscribed = netdev_subscribe(state->netlink);
	error = refresh(dev);
	state->is_started = true;
	if (error != 0)
		host_addrs_stop(dev);
	return error;
}

void host_addrs_stop(struct verbs_device *dev)
{
	struct host_addrs *state = &dev->addrs;

	if (state->is_started && state->netlink >= 0)
		close(state->netlink);
	free(state->current.list);
	*state = (struct host_addrs){0};
}

void host_addrs_poll(struct verbs_device *dev)
{
	UNCANCELLABLE;
	const struct host_addrs *state = &dev->addrs;
	int saved_errno = errno;

	if (!state->is_started || state->netlink < 0)
		return;
	if (netdev_has_changed(state->netlink) || state->is_stale || !state->is_subscribed)
		refresh(dev);
	errno = saved_errno;
}

static bool is_known(const struct verbs_device *dev, const struct uroce_addr *addr)
{
	return netdev_find_addr(&dev->addrs.current, addr) != NULL ||
	       gid_table_find(&dev->gids, addr) >= 0;
}

bool host_addrs_use(struct verbs_device *dev, const struct uroce_addr *addr)
{
	host_addrs_poll(dev);
	if (is_known(dev, addr))
		return true;
	if (dev->config.driver->is_host_wide && addr_is_loopback(addr)) {
		if (gid_table_add_loopback(&dev->gids, addr))
			async_raise_port_event(dev, IBV_EVENT_GID_CHANGE);
		return true;
	}
	/* The kernel notifies a new IPv6 address a little after it has added the address. */
	if (!addr_is_ipv4(addr))
		refresh(dev);
	return is_known(dev, addr);
}

/* While the device is stopped, nothing stays open or allocated between calls. */
static int update_gids_while_stopped(struct verbs_device *dev)
{
	struct netdev_addrs addrs = {0};
	int netlink;
	int result = open_netlink(&netlink);

	if (result == 0)
		result = select_addrs(&dev->config, netlink, &addrs);
	if (result >= 0) {
		struct uroce_local_host host = identify_host(&dev->config, netlink, &addrs);

		result = update_gids(dev, &host, &addrs);
	}
	if (netlink >= 0)
		close(netlink);
	free(addrs.list);
	return RTE_MIN(result, 0);
}

static int make_gids_current(struct verbs_device *dev)
{
	if (!dev->addrs.is_started)
		return update_gids_while_stopped(dev);
	host_addrs_poll(dev);
	return 0;
}

int host_addrs_copy_gids(struct verbs_device *dev, unsigned int first, unsigned int count,
			 struct gid *gids)
{
	int error;

	device_enter(dev);
	error = make_gids_current(dev);
	memcpy(gids, &dev->gids.entries[first], count * sizeof(*gids));
	device_leave(dev);
	return error;
}

int host_addrs_source_index(struct verbs_device *dev, const struct uroce_addr *source,
			    const struct uroce_addr *peer)
{
	int index;

	device_enter(dev);
	index = gid_table_find(&dev->gids, source);
	if (index < 0 && make_gids_current(dev) == 0)
		index = gid_table_find(&dev->gids, source);
	if (index < 0)
		index = gid_table_find_family(&dev->gids, addr_is_ipv4(peer));
	device_leave(dev);
	return index;
}
