/* SPDX-License-Identifier: BSD-3-Clause */
/* The chain of drivers that uroce-run asked for. */
#pragma once

#include "control.h"
#include "verbs/device/config.h"
#include "uroce_local.h"

struct chain {
	struct uroce_link *link; /* the outermost */
	struct control_drivers drivers;
	/* Both are NULL on a DPDK port. */
	struct uroce_local_rundir *home;
	struct uroce_link *local;
};

/* On failure, it has said why on stderr. */
int chain_open(const struct site *site, struct chain *chain);
void chain_close(struct chain *chain);
/* The process ends. The caller holds the engine, and steps it no more. */
void chain_leave(struct chain *chain);
/* In the child of a fork, which may then open a chain of its own. */
void chain_atfork_child(struct chain *chain);
