/* SPDX-License-Identifier: BSD-3-Clause */
/* The uroces that have flows to us, and whether they live. All of this runs on the main lcore. */
#pragma once

#include "endpoint.h"

struct peer {
	struct uroce_addr addr; /* first, so that an address serves as a key */
	uint64_t process;
	struct host *host;
	void *targets; /* a tsearch tree */
	void (*retire)(void *target);
	bool has_connected;
	struct uroce_cm_id *probe; /* while we ask whether it lives */
	uint64_t next_probe;
	TAILQ_ENTRY(peer) link; /* once it has connected */
};

/* Makes it if need be. `retire` gets each of its targets when it has died. NULL: no memory. */
struct peer *peer_get(struct host *host, const struct uroce_addr *addr, uint64_t process,
		      void (*retire)(void *target));
void peer_note_connected(struct peer *peer);
void peer_free_if_unused(struct peer *peer);
/* For when a request was refused: finds out which of the others have died. */
void peers_probe(struct host *host, const struct peer *asking);
void peers_forget(struct host *host);
