/* SPDX-License-Identifier: BSD-3-Clause */
#include "share.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "flow/offer.h"
#include "link/error.h"
#include "wire/mac.h"
#include "wire/mad.h"

int shared_device_begin(struct share *share, struct shared_port_id id,
			const struct uroce_addr *addr, struct uroce_ethdev_config *settings,
			char error[LINK_ERROR_LENGTH])
{
	const struct shared_port *earlier = &share->owner.earlier;
	int result;

	if (id.index == MAX_SHARED_PORTS)
		return link_fail(error, -EINVAL, "--share takes at most %d ports",
				 MAX_SHARED_PORTS);
	result = shared_port_acquire(&share->owner, id, error);
	share->has_chosen_mac = mac_load(settings->mac) != 0;
	/* Many virtual ports have a new MAC at each start. */
	if (result == 0 && earlier->version != 0 && !earlier->has_chosen_mac &&
	    !share->has_chosen_mac && uroce_addr_equal(&earlier->addrs[0].addr, addr)) {
		memcpy(settings->mac, earlier->mac, sizeof(earlier->mac));
		settings->may_keep_own_mac = true;
	}
	return result;
}

static int describe(struct share *share, const struct uroce_device_config *config,
		    unsigned int device_count, char *error)
{
	bool had_programs = share->owner.earlier.version != 0;
	const struct uroce_link *link = config->link;
	struct shared_port port;
	int result;

	memset(&port, 0, sizeof(port));
	port.device_count = device_count;
	snprintf(port.name, sizeof(port.name), "%s", config->name);
	snprintf(port.driver, sizeof(port.driver), "%s", link->driver);
	mac_store(port.mac, mac_or_default(mac_load(link->mac), &config->addrs[0].addr));
	port.any_mac = link->any_mac;
	port.has_chosen_mac = share->has_chosen_mac;
	port.priority = config->priority;
	port.vlan = config->vlan;
	port.mtu = link->mtu;
	port.capacity = link->capacity;
	port.addr_count = config->addr_count;
	for (unsigned int i = 0; i < config->addr_count; i++) {
		port.addrs[i].addr = config->addrs[i].addr;
		port.addrs[i].length = config->addrs[i].length;
	}
	port.gateway = config->gateway;
	port.gateway6 = config->gateway6;

	result = shared_port_describe(&share->owner, &port, error);
	if (result == 0 && had_programs && share->owner.earlier.version != 0)
		LOG_AT(SHARE, NOTICE, "%s: the programs from before the restart go on",
		       config->name);
	else if (result == 0 && had_programs)
		LOG_AT(SHARE, WARNING,
		       "%s has new settings, so the programs from before the restart must restart "
		       "too",
		       config->name);
	return result;
}

/*
 * Makes flows' connection requests and queries come to this link, whichever lcore receives them.
 * They come without --listen too, for a flow with `both`.
 */
static int listen_for_flows(struct uroce_link *link, char *error)
{
	struct uroce_local_port port = {
		.service = CM_SERVICE_TCP | FLOW_CM_PORT, .takes_ipv4_too = true, .listens = true};
	int result = uroce_local_bind_port(link, &port);

	port.service = CM_SERVICE_UDP | FLOW_CM_PORT;
	if (result == 0)
		result = uroce_local_bind_port(link, &port);
	if (result != 0)
		return link_fail(error, result, "flows need the rdma_cm port %d: %s", FLOW_CM_PORT,
				 strerror(-result));
	return 0;
}

/* On failure, this closes the port, and leaves no link open. */
static int open_links(struct share *share, struct uroce_link *port, struct uroce_link **links,
		      char *error)
{
	unsigned int count = 0;
	int result = 0;

	if (port->queue_count > UROCE_LOCAL_MAX_FORWARDERS)
		result = link_fail(error, -EINVAL, "--share takes at most %d lcores",
				   UROCE_LOCAL_MAX_FORWARDERS);
	while (result == 0 && count < port->queue_count) {
		result = uroce_local_open(share->owner.rundir, &links[count], error);
		count += result == 0;
	}
	if (result != 0) {
		port->ops->close(port);
	} else {
		result = uroce_local_share_port(links, port);
		if (result == 0)
			return 0;
		link_fail(error, result, "can't share it: %s", strerror(-result));
	}
	while (count-- > 0)
		links[count]->ops->close(links[count]);
	return result;
}

int shared_device_open(struct share *share, const struct uroce_device_config *config,
		       unsigned int device_count, char error[LINK_ERROR_LENGTH])
{
	struct uroce_link *links[UROCE_LOCAL_MAX_FORWARDERS] = {NULL};
	unsigned int count = config->link->queue_count;
	int result = describe(share, config, device_count, error);
	int directory;

	if (result != 0) {
		config->link->ops->close(config->link);
		return result;
	}
	result = open_links(share, config->link, links, error);
	if (result != 0)
		return result;
	result = listen_for_flows(links[0], error);

	directory = uroce_local_rundir_fd(share->owner.rundir);
	while (result == 0 && share->count < count) {
		struct uroce_device_config own = *config;

		own.link = links[share->count];
		own.lcores = &config->lcores[share->count];
		own.directory = &directory;
		result = uroce_device_open(&own, &share->devices[share->count]);
		if (result == 0)
			share->count++;
		else
			link_fail(error, result, "can't open the device: %s",
				  control_explain_stats_store(result));
	}
	while (count-- > share->count)
		links[count]->ops->close(links[count]);
	return result;
}

void shared_device_close(struct share *share)
{
	while (share->count > 0)
		uroce_device_close(share->devices[--share->count]);
	shared_port_release(&share->owner);
}
