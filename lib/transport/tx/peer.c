/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's table of tx_peers. Each reference to a tx_peer is also one to its neighbour. */
#include <errno.h>

#include "base/host.h"
#include "transport/congestion/window.h"

static struct tx_peer *find_or_add_peer(struct transport *transport, struct neighbour *neighbour,
					struct proc_id proc_id, unsigned int ring)
{
	struct tx_peer_table *table = &transport->tx_peers;
	struct tx_peer_bucket *bucket =
		&table->buckets[(addr_hash(&neighbour->addr) + ring) % TX_PEER_BUCKETS];
	struct tx_peer *peer;

	LIST_FOREACH (peer, bucket, bucket_link)
		if (peer->neighbour == neighbour && peer->ring == ring &&
		    peer->proc_id.generation == proc_id.generation)
			return peer;

	peer = host_alloc(transport->allocator, sizeof(*peer));
	if (peer == NULL)
		return NULL;
	TAILQ_INIT(&peer->requesters);
	peer->ring = ring;
	peer->neighbour = neighbour;
	peer->proc_id = proc_id;
	window_init(peer, transport);
	LIST_INSERT_HEAD(&table->all, peer, all_link);
	LIST_INSERT_HEAD(bucket, peer, bucket_link);
	return peer;
}

int tx_peer_get(struct transport *transport, const struct uroce_addr *addr, uint32_t peer_qpn,
		struct tx_peer **result)
{
	struct proc_id proc_id = transport_peer_proc(transport, addr, qpn_engine(peer_qpn));
	bool has_rings = transport->link->procs != NULL || transport->link->host_stack != NULL;
	struct neighbour *neighbour;
	struct tx_peer *peer;
	int error = net_route(transport->net, addr, &neighbour);

	if (error != 0)
		return error;
	peer = find_or_add_peer(transport, neighbour, proc_id,
				has_rings ? qpn_engine(peer_qpn) : 0);
	if (peer == NULL) {
		neighbour_put(&transport->net->neighbours, neighbour);
		return -ENOMEM;
	}
	peer->references++;
	*result = peer;
	return 0;
}

void tx_peer_put(struct transport *transport, struct tx_peer *peer)
{
	if (peer == NULL)
		return;
	neighbour_put(&transport->net->neighbours, peer->neighbour);
	if (--peer->references != 0)
		return;
	LIST_REMOVE(peer, all_link);
	LIST_REMOVE(peer, bucket_link);
	host_free(transport->allocator, peer);
}
