/* SPDX-License-Identifier: BSD-3-Clause */
/* An address handle. Its path never changes, so any engine's UD QPs may use it. */
#pragma once

#include "transport/transport.h"

struct uroce_ah {
	uint64_t serial; /* never reused, so that a QP can tell whose header it holds */
	struct ip_path path;
	struct neighbour *neighbour;
	struct uroce_pd *pd;
	struct net *net;
	atomic_bool unanswered; /* a QP has waited in vain for its neighbour */
};

/* A QP that turns from handle to handle must not wait for the same dead host each time. */
static inline bool ah_gave_up(const struct uroce_ah *ah, bool now)
{
	if (now)
		((struct uroce_ah *)ah)->unanswered = true;
	return ah->unanswered;
}

int ah_create(struct net *net, struct uroce_pd *pd, const struct uroce_ah_attr *attr,
	      struct uroce_ah **ah);
/* Picks the source if none is given, checks it, and sets the hop limit and the ECN bits. */
int path_settle(const struct net *net, struct ip_path *path);
