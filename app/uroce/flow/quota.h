/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits on what peers' flows use, over all devices. All of this runs on the main lcore. */
#pragma once

#include "plan.h"

void quota_set_limits(const struct flow_limits *limits);
/* Whether the flow's QPs and memory fit the limits. If not, `reason` says which. */
bool quota_allows(const struct plan *plan, char reason[FLOW_ERROR_LENGTH]);
/* Whether so many flows are being set up that a new request should be retried later. */
bool quota_is_busy(uint64_t now);
/* Reserves the flow's QPs and memory. The flow is pending until quota_set_established. */
void quota_reserve(const struct plan *plan);
void quota_set_established(void);
void quota_release(const struct plan *plan, bool was_established);
