/* SPDX-License-Identifier: BSD-3-Clause */
/* Random requests in both directions of several connections, each checked where it lands. */
#pragma once

#include "sim.h"

/* Of the requests that one node made. */
struct traffic_totals {
	uint64_t sends, writes, reads; /* that succeeded */
	uint64_t received;	       /* completions of receives, at the peer */
	uint64_t atomics_executed;     /* by the peer's memory */
	uint64_t errors;	       /* completions, with the flushed ones */
	uint64_t repeats;	       /* request packets that the log has for a second time */
	uint64_t failed_flows;	       /* that ran out of retries */
};

/* Runs until every request has completed. Returns the number of flows: two for each connection. */
unsigned int traffic_run(struct sim *sim, uint64_t seed, struct traffic_totals totals[2]);
