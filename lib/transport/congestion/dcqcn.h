/* SPDX-License-Identifier: BSD-3-Clause */
/* A sender's rate under DCQCN (Zhu et al., SIGCOMM 2015). Rates are in bytes a nanosecond. */
#pragma once

#include <stdint.h>

struct dcqcn {
	double rate;   /* 0: not cut */
	double target; /* the rate before the last cut, and its increases since */
	double alpha;  /* how congested the path has lately been, from 0 to 1 */
	double line_rate;
	uint64_t period_ns;
	uint64_t period_began;
	unsigned int periods; /* since the last cut */
};

/* For a first cut. The link's speed is 0 if it is unknown. */
void dcqcn_start(struct dcqcn *dcqcn, uint32_t speed_mbps, uint64_t now);
/* A notification has come for a QP that may send at the rate `from`. */
void dcqcn_cut(struct dcqcn *dcqcn, double from, uint64_t now);
/* Catches up on the periods that have passed without one. */
void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now);
