/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/ah.h"

#include <errno.h>

#include "base/host.h"

int path_settle(const struct net *net, struct ip_path *path)
{
	if (uroce_addr_is_none(&path->source))
		path->source = *net_source_for(net, &path->destination);
	if (!net_has_addr(net, &path->source) ||
	    addr_is_ipv4(&path->source) != addr_is_ipv4(&path->destination))
		return -EADDRNOTAVAIL;
	path->traffic_class = (path->traffic_class & ~ECN_MASK) | ECN_CAPABLE;
	path->hop_limit = net_hop_limit(net, &path->source, &path->destination, path->hop_limit);
	return 0;
}

int ah_create(struct net *net, struct uroce_pd *pd, const struct uroce_ah_attr *attr,
	      struct uroce_ah **result)
{
	struct uroce_ah draft = {
		.serial = atomic_fetch_add(&net->last_serial, 1) + 1,
		.path = {attr->source, attr->peer, attr->flow_label, attr->traffic_class,
			 attr->hop_limit},
		.pd = pd,
		.net = net,
	};
	int error = net_route(net, &attr->peer, &draft.neighbour) ?: path_settle(net, &draft.path);

	*result = error == 0 ? host_alloc(pd->memory->allocator, sizeof(draft)) : NULL;
	if (*result == NULL) {
		neighbour_put(&net->neighbours, draft.neighbour);
		return error ?: -ENOMEM;
	}
	**result = draft;
	atomic_fetch_add(&pd->users, 1);
	return 0;
}

void uroce_ah_destroy(struct uroce_ah *ah)
{
	const struct uroce_allocator *allocator = ah->pd->memory->allocator;

	neighbour_put(&ah->net->neighbours, ah->neighbour);
	atomic_fetch_sub(&ah->pd->users, 1);
	host_free(allocator, ah);
}

int uroce_ah_attr_from_grh(const uint8_t grh[UROCE_GRH_LENGTH], struct uroce_ah_attr *attr)
{
	const uint8_t *ip = ip_is_v6(grh) ? grh : grh + UROCE_GRH_LENGTH - IPV4_LENGTH;

	if (ip != grh && ip[0] != RTE_IPV4_VHL_DEF)
		return -EINVAL;
	*attr = (struct uroce_ah_attr){.peer = ip_source(ip),
				       .traffic_class = ip_traffic_class(ip) & ~ECN_MASK};
	if (!ip_is_multicast(ip))
		attr->source = ip_destination(ip);
	return 0;
}
