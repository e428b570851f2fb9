/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbered messages that go back to back on a UC or UD QP, where any may be lost. */
#pragma once

#include "session.h"

struct batch {
	const struct session *side;
	/* Odd messages have an immediate, and even ones don't. */
	bool writes;
	uint32_t count;
	const uint32_t *sizes; /* used in rotation; an odd number of them, the largest last */
	uint32_t size_count;
	/* UD: the destination in each GRH, and the sender. */
	const char *addressee;
	uint32_t source_qpn;
};

/*
 * The responder fails unless what arrives is intact, in order, and on a clean link complete.
 * Returns the number of its completions there.
 */
uint32_t run_batch(const struct session *session, const struct batch *batch);
