/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the QPs, the memory and the pending set-ups of peers' flows. */
#include "quota.h"

#include <inttypes.h>
#include <stdio.h>

#include <rte_common.h>

#include "base/host.h"
#include "transport/qp/type.h"

/* A flow's own structures, its peer's, and the rest of its buffer's last page. */
#define BYTES_PER_FLOW 8192
/* No QP takes more than this, with its queues, completions and connection. */
#define BYTES_PER_QP 4096
#define BYTES_PER_MESSAGE 448
/* A UC or UD target posts many receives whatever the depth, so it counts as at least this deep. */
#define MIN_UNRELIABLE_DEPTH 64U
/*
 * Setting a flow up is slow, so a flood of requests would keep the lcore from its receive ring. The
 * second limit is for requests that time out at once, and so are never pending for long.
 */
#define MAX_PENDING 1024
#define MAX_ABANDONED_PER_SECOND 256

static struct flow_limits limits;
static struct flow_limits used;
static unsigned int pending;
static unsigned int abandoned;
static uint64_t abandoned_reset_at;

void quota_set_limits(const struct flow_limits *new_limits)
{
	limits = *new_limits;
}

static uint64_t memory_for(const struct plan *plan)
{
	uint64_t messages = RTE_MAX(plan->depth,
				    !qp_type_info(plan->type)->reliable ? MIN_UNRELIABLE_DEPTH : 0);

	return BYTES_PER_FLOW + plan_resident(plan) +
	       plan->qps * (BYTES_PER_QP + messages * BYTES_PER_MESSAGE);
}

bool quota_allows(const struct plan *plan, char reason[FLOW_ERROR_LENGTH])
{
	if (plan->qps > limits.qps - used.qps)
		snprintf(reason, FLOW_ERROR_LENGTH,
			 "peers may have %u QPs there, and have %u (--listen-qps)", limits.qps,
			 used.qps);
	else if (memory_for(plan) > limits.memory - used.memory)
		snprintf(reason, FLOW_ERROR_LENGTH,
			 "the flow needs %" PRIu64 " KiB of memory there, and %" PRIu64
			 " are left (--listen-memory)",
			 memory_for(plan) >> 10, (limits.memory - used.memory) >> 10);
	else
		return true;
	return false;
}

bool quota_is_busy(uint64_t now)
{
	if (now >= abandoned_reset_at) {
		abandoned = 0;
		abandoned_reset_at = now + NS_PER_SECOND;
	}
	return pending >= MAX_PENDING || abandoned >= MAX_ABANDONED_PER_SECOND;
}

void quota_reserve(const struct plan *plan)
{
	used.qps += plan->qps;
	used.memory += memory_for(plan);
	pending++;
}

void quota_set_established(void)
{
	pending--;
}

void quota_release(const struct plan *plan, bool was_established)
{
	used.qps -= plan->qps;
	used.memory -= memory_for(plan);
	if (!was_established) {
		pending--;
		abandoned++;
	}
}
