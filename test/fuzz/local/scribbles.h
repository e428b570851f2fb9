/* SPDX-License-Identifier: BSD-3-Clause */
/* What a process that has gone wild may write into the memory that it shares. */
#pragma once

#include "world.h"

/* Steps of the fuzzer, in which node `a` is the faulty process. */
void scribble_on_stream(void);
void scribble_on_owners(void);
void scribble_on_proc_slots(void);
void scribble_on_published(void);
void scribble_on_stats_store(void);
void scribble_on_xrc_entry(struct uroce_qp *target);
