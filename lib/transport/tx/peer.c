/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>

#include "base/host.h"
#include "transport/transport.h"

int route_get(struct transport *transport, const struct uroce_addr *peer, uint32_t peer_qpn,
	      struct route **result)
{
	struct proc_id proc_id = transport_proc_id(transport, qpn_engine(peer_qpn));
	struct neighbour *neighbour;
	struct route_bucket *bucket;
	struct route *route;
	int error = net_route(transport->net, peer, &neighbour);

	if (error != 0)
		return error;
	bucket = &transport->route_buckets[(addr_hash(&neighbour->addr) + proc_id.proc_slot) %
					   ROUTE_BUCKETS];
	LIST_FOREACH (route, bucket, bucket)
		if (route->neighbour == neighbour &&
		    route->proc_id.proc_slot == proc_id.proc_slot &&
		    route->proc_id.generation == proc_id.generation)
			break;
	if (route == NULL && (route = host_alloc(transport->allocator, sizeof(*route))) != NULL) {
		TAILQ_INIT(&route->requesters);
		route->limit = transport->inflight_limit;
		route->neighbour = neighbour;
		route->proc_id = proc_id;
		LIST_INSERT_HEAD(&transport->routes, route, link);
		LIST_INSERT_HEAD(bucket, route, bucket);
	}
	if (route == NULL) {
		neighbour_put(&transport->net->neighbours, neighbour);
		return -ENOMEM;
	}
	route->qp_count++;
	*result = route;
	return 0;
}

void route_put(struct transport *transport, struct route *route)
{
	if (route == NULL)
		return;
	neighbour_put(&transport->net->neighbours, route->neighbour);
	if (--route->qp_count != 0)
		return;
	LIST_REMOVE(route, link);
	LIST_REMOVE(route, bucket);
	host_free(transport->allocator, route);
}
