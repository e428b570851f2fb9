/* SPDX-License-Identifier: BSD-3-Clause */
#include "quota.h"

#include <inttypes.h>
#include <stdio.h>

#include <rte_common.h>

#include "base/host.h"

/* Its own structures, its peer's, and the rest of its buffer's last page. */
#define BYTES_PER_FLOW 8192
/* No QP takes more than this, with its queues, completions and connection. */
#define BYTES_PER_QP 4096
#define BYTES_PER_MESSAGE 448
/*
 * Setting a flow up takes so long that a flood of requests would keep the lcore from its receive
 * ring. Requests that time out at once would get round the first of these limits.
 */
#define MOST_UNDER_WAY 1024
#define MOST_ABANDONED_IN_A_SECOND 256

static struct flow_limits limits;
static struct flow_limits taken;
static unsigned int under_way;
static unsigned int abandoned;
static uint64_t next_amnesty;

void quota_set_limits(const struct flow_limits *new_limits)
{
	limits = *new_limits;
}

static uint64_t memory_for(const struct plan *plan)
{
	uint64_t messages = RTE_MAX(plan->depth, plan->type != UROCE_QP_RC ? 64U : 0);

	return BYTES_PER_FLOW + plan_resident(plan) +
	       plan->qps * (BYTES_PER_QP + messages * BYTES_PER_MESSAGE);
}

bool quota_allows(const struct plan *plan, char words[FLOW_ERROR_LENGTH])
{
	if (plan->qps > limits.qps - taken.qps)
		snprintf(words, FLOW_ERROR_LENGTH,
			 "peers may have %u QPs there, and have %u (--listen-qps)", limits.qps,
			 taken.qps);
	else if (memory_for(plan) > limits.memory - taken.memory)
		snprintf(words, FLOW_ERROR_LENGTH,
			 "the flow needs %" PRIu64 " KiB of memory there, and %" PRIu64
			 " are left (--listen-memory)",
			 memory_for(plan) >> 10, (limits.memory - taken.memory) >> 10);
	else
		return true;
	return false;
}

bool quota_is_crowded(uint64_t now)
{
	if (now >= next_amnesty) {
		abandoned = 0;
		next_amnesty = now + NS_PER_SECOND;
	}
	return under_way >= MOST_UNDER_WAY || abandoned >= MOST_ABANDONED_IN_A_SECOND;
}

void quota_take(const struct plan *plan)
{
	taken.qps += plan->qps;
	taken.memory += memory_for(plan);
	under_way++;
}

void quota_note_established(void)
{
	under_way--;
}

void quota_give_back(const struct plan *plan, bool was_established)
{
	taken.qps -= plan->qps;
	taken.memory -= memory_for(plan);
	under_way -= !was_established;
	abandoned += !was_established;
}
