/* SPDX-License-Identifier: BSD-3-Clause */
/* What peers' flows may take, on all devices together. All of this runs on the main lcore. */
#pragma once

#include "plan.h"

void quota_set_limits(const struct flow_limits *limits);
/* False: the flow's QPs or memory are too much, and `words` says which. */
bool quota_allows(const struct plan *plan, char words[FLOW_ERROR_LENGTH]);
/* Whether so many flows are under way that another should ask again later. */
bool quota_is_crowded(uint64_t now);
/* A new flow is under way until its first connection is established. */
void quota_take(const struct plan *plan);
void quota_note_established(void);
void quota_give_back(const struct plan *plan, bool was_established);
