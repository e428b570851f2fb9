/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"

/* Or a flood of refused requests would become a flood of probes. */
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
		TAILQ_REMOVE(&peer->host->connected_peers, peer, link);
	tdelete(peer, &peer->host->peers, compare_addrs);
	free(peer);
}

static void forget(struct peer *peer)
{
	tdestroy(peer->targets, peer->retire);
	peer->targets = NULL;
	peer_free_if_unused(peer);
}

void peers_forget(struct host *host)
{
	while (host->peers != NULL)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): tdelete has changed the root. */
		forget(*(struct peer **)host->peers);
}

/* A new process at a known address means that the old one died without a word. */
struct peer *peer_get(struct host *host, const struct uroce_addr *addr, uint64_t process,
		      void (*retire)(void *target))
{
	struct peer **found = tfind(addr, &host->peers, compare_addrs);
	struct peer *peer;

	if (found != NULL && (*found)->process == process)
		return *found;
	if (found != NULL)
		forget(*found);
	peer = malloc(sizeof(*peer));
	if (peer == NULL)
		return NULL;
	*peer = (struct peer){.addr = *addr, .process = process, .host = host, .retire = retire};
	if (tsearch(peer, &host->peers, compare_addrs) != NULL)
		return peer;
	free(peer);
	return NULL;
}

/* Until then it needs no probe, since its requests time out. */
void peer_note_connected(struct peer *peer)
{
	if (!peer->has_connected)
		TAILQ_INSERT_HEAD(&peer->host->connected_peers, peer, link);
	peer->has_connected = true;
}

static void take_probe_result(const struct uroce_cm_event *event)
{
	struct peer *peer = event->context;

	uroce_cm_destroy(peer->probe);
	peer->probe = NULL;
	if (event->type == UROCE_CM_UNREACHABLE)
		forget(peer);
}

/*
 * A peer that was killed keeps its share of the limits. When those run short, ask each other peer
 * to connect on port 0: a live one says no, and a dead one nothing.
 */
void peers_probe(struct host *host, const struct peer *asking)
{
	uint64_t now = uroce_engine_now(main_engine(host));

	for (struct peer *peer = TAILQ_FIRST(&host->connected_peers), *next;
	     peer != NULL && peer->next_probe <= now; peer = next) {
		next = TAILQ_NEXT(peer, link);
		if (peer == asking)
			continue;
		peer->next_probe = now + PROBE_INTERVAL_NS;
		TAILQ_REMOVE(&host->connected_peers, peer, link);
		TAILQ_INSERT_TAIL(&host->connected_peers, peer, link);
		if (peer->probe == NULL)
			uroce_cm_connect(uroce_device_cm(host->device),
					 &(struct uroce_cm_path){.peer = peer->addr},
					 &(struct uroce_cm_params){0}, take_probe_result, peer,
					 &peer->probe);
	}
}
