/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a device's peers, and frees the targets of those that have died. */
#include "peer.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* Without an interval, a flood of refused requests would become a flood of probes. */
#define PROBE_INTERVAL_NS NS_PER_SECOND

static int compare_addrs(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct uroce_addr));
}

void peer_free_if_unused(struct peer *peer)
{
	if (peer->targets != NULL)
		return;
	if (peer->probe != NULL)
		uroce_cm_destroy(peer->probe);
	if (peer->has_connected)
		TAILQ_REMOVE(&peer->dev->connected_peers, peer, link);
	tdelete(peer, &peer->dev->peers, compare_addrs);
	free(peer);
}

static void destroy_peer(struct peer *peer)
{
	tdestroy(peer->targets, peer->destroy_target);
	peer->targets = NULL;
	peer_free_if_unused(peer);
}

void peers_destroy(struct flow_device *dev)
{
	while (dev->peers != NULL)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): tdelete has changed the root. */
		destroy_peer(*(struct peer **)dev->peers);
}

struct peer *peer_find(struct flow_device *dev, const struct uroce_addr *addr, uint64_t process)
{
	struct peer **found = tfind(addr, &dev->peers, compare_addrs);

	return found != NULL && (*found)->process == process ? *found : NULL;
}

/* A new process at a known address means that the old one died without disconnecting. */
struct peer *peer_get(struct flow_device *dev, const struct uroce_addr *addr, uint64_t process,
		      void (*destroy_target)(void *target))
{
	struct peer **found = tfind(addr, &dev->peers, compare_addrs);
	struct peer *peer;

	if (found != NULL && (*found)->process == process)
		return *found;
	if (found != NULL)
		destroy_peer(*found);
	peer = malloc(sizeof(*peer));
	if (peer == NULL)
		return NULL;
	*peer = (struct peer){
		.addr = *addr, .process = process, .dev = dev, .destroy_target = destroy_target};
	if (tsearch(peer, &dev->peers, compare_addrs) != NULL)
		return peer;
	free(peer);
	return NULL;
}

/* A peer that has never connected needs no probe, since its requests time out. */
void peer_set_connected(struct peer *peer)
{
	if (!peer->has_connected)
		TAILQ_INSERT_HEAD(&peer->dev->connected_peers, peer, link);
	peer->has_connected = true;
}

static void on_probe_event(const struct uroce_cm_event *event)
{
	struct peer *peer = event->context;

	uroce_cm_destroy(peer->probe);
	peer->probe = NULL;
	if (event->type == UROCE_CM_UNREACHABLE)
		destroy_peer(peer);
}

/*
 * A peer that was killed keeps its part of the quota. So each peer gets a CM request for port 0: a
 * live peer rejects it, and a dead one lets it time out.
 */
void peers_probe(struct flow_device *dev, const struct peer *asking)
{
	uint64_t now = uroce_engine_now(main_engine(dev));

	for (struct peer *peer = TAILQ_FIRST(&dev->connected_peers), *next;
	     peer != NULL && peer->next_probe <= now; peer = next) {
		next = TAILQ_NEXT(peer, link);
		if (peer == asking)
			continue;
		peer->next_probe = now + PROBE_INTERVAL_NS;
		TAILQ_REMOVE(&dev->connected_peers, peer, link);
		TAILQ_INSERT_TAIL(&dev->connected_peers, peer, link);
		if (peer->probe == NULL)
			uroce_cm_connect(uroce_device_cm(dev->device),
					 &(struct uroce_cm_path){.peer = peer->addr},
					 &(struct uroce_cm_params){0}, on_probe_event, peer,
					 &peer->probe);
	}
}
