/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and destroys address handles, and completes the IP paths of handles and QPs. */
#include "transport/ah.h"

#include <errno.h>

#include "base/host.h"

int ip_path_complete(const struct net *net, struct ip_path *path)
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
		.path = {.source = attr->source,
			 .destination = attr->peer,
			 .flow_label = attr->flow_label,
			 .traffic_class = attr->traffic_class,
			 .hop_limit = attr->hop_limit},
		.pd = pd,
		.net = net,
	};
	int error;

	*result = NULL;
	error = net_route(net, &attr->peer, &draft.neighbour);
	if (error != 0)
		return error;
	error = ip_path_complete(net, &draft.path);
	if (error != 0)
		goto put_neighbour;
	*result = host_alloc(pd->memory->allocator, sizeof(draft));
	if (*result == NULL) {
		error = -ENOMEM;
		goto put_neighbour;
	}
	**result = draft;
	atomic_fetch_add(&pd->users, 1);
	return 0;

put_neighbour:
	neighbour_put(&net->neighbours, draft.neighbour);
	return error;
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
	const uint8_t *ip = grh;

	/* An IPv4 header lies in the second half of the GRH. */
	if (!ip_is_v6(grh)) {
		ip = grh + UROCE_GRH_LENGTH - IPV4_LENGTH;
		if (ip[0] != RTE_IPV4_VHL_DEF)
			return -EINVAL;
	}
	*attr = (struct uroce_ah_attr){.peer = ip_source(ip),
				       .traffic_class = ip_traffic_class(ip) & ~ECN_MASK};
	if (!ip_is_multicast(ip))
		attr->source = ip_destination(ip);
	return 0;
}
