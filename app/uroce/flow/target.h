/* SPDX-License-Identifier: BSD-3-Clause */
/* The targets of peers' flows. All of this runs on the main lcore. */
#pragma once

#include "peer.h"
#include "query.h"

struct target {
	uint64_t flow_id; /* first, so that an id serves as a key */
	struct peer *peer;
	struct endpoint endpoint;
	bool is_established; /* any of its connections has been established */

	/* Owned by answer.c. */
	struct flow *reverse;	     /* what it sends back for `both`, or NULL */
	struct uroce_cm_id *waiting; /* the query that the next count answers, or NULL */
	unsigned int counting;	     /* workers that have yet to count their arrivals */
};

/* Does nothing if the device listens already. */
int targets_listen(struct flow_device *dev);
/* Stops listening, and destroys the device's targets. */
void targets_close(struct flow_device *dev);

/* The target of a peer's flow, or NULL. `peer` may be NULL. */
struct target *target_find(const struct peer *peer, uint64_t flow_id);

/* Evicts the buffers of the target of that process's flow, if the device has it. */
void targets_evict(struct flow_device *dev, uint64_t process, uint64_t flow_id);

/* answer.c */

/* Call it once the target's endpoint exists. */
void answer_init(struct target *target);
/* The handler of the listener for queries, whose context is the flow_device. */
void answer_query(const struct uroce_cm_event *event);
/* Drops the target's unanswered query, and destroys its reverse flow. */
void answer_fini(struct target *target);
