/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's af_packet driver numbers its fanout group `pid ^ ifindex`. Two processes on different
 * interfaces can get the same number, and the kernel then refuses the second.
 */
#pragma once

#include <errno.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#define FANOUT_ID_MASK 0xffff
#define FANOUT_ATTEMPTS 64

/* In place of the driver's `real` call. A port's queues all find the same free number. */
static inline int setsockopt_with_free_fanout(typeof(setsockopt) *real, int descriptor, int level,
					      int name, const void *value, socklen_t length)
{
	int result = real(descriptor, level, name, value, length);

	if (level != SOL_PACKET || name != PACKET_FANOUT || length != sizeof(int))
		return result;
	for (int step = 1; result < 0 && errno == EINVAL && step < FANOUT_ATTEMPTS; step++) {
		int asked = *(const int *)value;
		int next = (asked & ~FANOUT_ID_MASK) | ((asked + step) & FANOUT_ID_MASK);

		result = real(descriptor, level, name, &next, length);
	}
	return result;
}
