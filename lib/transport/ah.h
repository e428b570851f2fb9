/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles. A handle's path never changes, so UD QPs on any engine may use it. */
#pragma once

#include "transport/transport.h"

struct uroce_ah {
	uint64_t
		serial; /* never reused, so a QP can tell which handle its template was built for */
	struct ip_path path;
	struct neighbour *neighbour;
	struct uroce_pd *pd;
	struct net *net;
	atomic_bool timed_out; /* a QP has waited in vain for the MAC of `neighbour` */
};

int ah_create(struct net *net, struct uroce_pd *pd, const struct uroce_ah_attr *attr,
	      struct uroce_ah **ah);
/* Picks the source address if none is given, checks it, and sets the hop limit and the ECN bits. */
int ip_path_complete(const struct net *net, struct ip_path *path);
