/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's speed as a number, from the codes of ibv_query_port. */
#include <stddef.h>

#include <rte_common.h>

#include "verbs/fail.h"
#include "verbs/ibv/newer_abi.h"

/* Both are indexed by the bit that is set in a code. The speeds, SDR to XDR, are in 100 Mb/s. */
static const unsigned int lane_speeds[] = {25, 50, 100, 100, 140, 250, 500, 1000, 2000};
static const unsigned int lane_counts[] = {1, 4, 8, 12, 2};

static uint64_t decode(uint32_t code, const unsigned int *values, size_t count)
{
	for (size_t bit = 0; bit < count; bit++)
		if (code == 1U << bit)
			return values[bit];
	return 0;
}

int query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
{
	union port_attr attr;
	uint32_t code;
	int error;

	if (port > UINT8_MAX)
		return fail_with_errno(-EINVAL);
	error = verbs_get_ctx(context)->query_port(context, port, &attr.ibv, sizeof(attr));
	if (error != 0)
		return error;
	code = attr.active_speed_ex != 0 ? attr.active_speed_ex : attr.ibv.active_speed;
	*speed = decode(code, lane_speeds, RTE_DIM(lane_speeds)) *
		 decode(attr.ibv.active_width, lane_counts, RTE_DIM(lane_counts));
	return 0;
}
