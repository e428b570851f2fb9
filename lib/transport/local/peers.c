/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/local/peers.h"

#include <sys/mman.h>

#include "base/host.h"
#include "transport/local/publish.h"

static struct published *map_published(struct transport *transport, unsigned int proc_slot)
{
	struct uroce_link_shm *shm = transport->link->shm;
	struct published *published;

	if (proc_slot == transport->link->procs->proc_slot)
		return transport->local.own;
	/* An executor borrows the engine's mapping. */
	if (transport->local.engine != NULL) {
		struct local_peer **peers = transport->local.engine->local.peers;

		return peers != NULL && peers[proc_slot] != NULL ? peers[proc_slot]->published
								 : NULL;
	}
	published = shm->map(shm, proc_slot, sizeof(*published));
	if (published != NULL && published->layout != published_layout()) {
		munmap(published, sizeof(*published));
		return NULL;
	}
	return published;
}

static void unmap_published(struct transport *transport, struct published *published)
{
	if (published != transport->local.own && transport->local.engine == NULL)
		munmap(published, sizeof(*published));
}

static __rte_noinline struct local_peer *add_peer(struct transport *transport,
						  unsigned int proc_slot)
{
	struct transport_local *local = &transport->local;
	uint32_t generation = transport_proc_id(transport, proc_slot).generation;
	struct published *published = map_published(transport, proc_slot);
	struct local_peer *peer = NULL;

	if (published == NULL)
		return NULL;
	if (local->peers == NULL)
		local->peers = host_alloc(transport->allocator,
					  (UROCE_MAX_PROC_SLOT + 1) * sizeof(struct local_peer *));
	if (local->peers != NULL)
		peer = host_alloc(transport->allocator, sizeof(*peer));
	if (peer == NULL) {
		unmap_published(transport, published);
		return NULL;
	}
	peer->published = published;
	peer->generation = generation;
	local->peers[proc_slot] = peer;
	return peer;
}

struct local_peer *local_peer_get(struct transport *transport, unsigned int proc_slot)
{
	struct local_peer **peers = transport->local.peers;

	if (transport->link->shm == NULL || proc_slot > UROCE_MAX_PROC_SLOT)
		return NULL;
	if (likely(peers != NULL && peers[proc_slot] != NULL))
		return peers[proc_slot];
	return add_peer(transport, proc_slot);
}

struct published_qp *local_peer_qp(struct transport *transport, uint32_t qpn)
{
	struct local_peer *peer = local_peer_get(transport, qpn_engine(qpn));

	return peer != NULL ? published_qp_of(peer->published, qpn) : NULL;
}

static void remove_peer(struct transport *transport, unsigned int proc_slot)
{
	struct local_peer **peers = transport->local.peers;

	if (peers == NULL || peers[proc_slot] == NULL)
		return;
	unmap_published(transport, peers[proc_slot]->published);
	host_free(transport->allocator, peers[proc_slot]);
	peers[proc_slot] = NULL;
}

void local_peers_handle_exit(struct transport *transport, struct proc_id exited)
{
	struct transport_local *local = &transport->local;

	if (local->own != NULL)
		grant_forget_peer(&local->own->grant, exited.proc_slot, exited.generation);
	if (local->peers == NULL || local->peers[exited.proc_slot] == NULL ||
	    local->peers[exited.proc_slot]->generation > exited.generation)
		return;
	for (unsigned int i = 0; i < MAX_EXECUTORS; i++)
		if (local->executors[i] != NULL)
			remove_peer(local->executors[i], exited.proc_slot);
	remove_peer(transport, exited.proc_slot);
}

void local_peers_close(struct transport *transport)
{
	if (transport->local.peers == NULL)
		return;
	for (unsigned int slot = 1; slot <= UROCE_MAX_PROC_SLOT; slot++)
		remove_peer(transport, slot);
	host_free(transport->allocator, (void *)transport->local.peers);
}
