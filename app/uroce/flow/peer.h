/* SPDX-License-Identifier: BSD-3-Clause */
/* The initiators that have flows to this process. All of this runs on the main lcore. */
#pragma once

#include "endpoint.h"

struct peer {
	struct uroce_addr addr; /* first, so that an address serves as a key */
	uint64_t process;
	struct flow_device *dev;
	void *targets; /* a tsearch tree */
	void (*destroy_target)(void *target);
	bool has_connected;
	struct uroce_cm_id *probe; /* while peers_probe tests whether the peer is alive */
	uint64_t next_probe;
	TAILQ_ENTRY(peer) link; /* in connected_peers, if has_connected */
};

/* Finds or creates a peer. If it dies, `destroy_target` gets each target. NULL: no memory. */
struct peer *peer_get(struct flow_device *dev, const struct uroce_addr *addr, uint64_t process,
		      void (*destroy_target)(void *target));
/* Finds a peer, or returns NULL. */
struct peer *peer_find(struct flow_device *dev, const struct uroce_addr *addr, uint64_t process);
void peer_set_connected(struct peer *peer);
void peer_free_if_unused(struct peer *peer);
/* Finds out which peers other than `asking` have died. Call it after refusing a request. */
void peers_probe(struct flow_device *dev, const struct peer *asking);
void peers_destroy(struct flow_device *dev);
