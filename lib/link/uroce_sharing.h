/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a link adds when several processes share one device through it, as they would share an
 * adapter. Each process has a seat, which its QP numbers and communication ids carry, and the link
 * delivers by that. Every unicast address is the device's own. The link has one queue, and only
 * that engine's holder makes these calls.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct uroce_addr;

/* Seats are 1 to this. A frame for an empty one comes back to its sender, who answers for it. */
#define UROCE_LAST_SEAT 510

struct uroce_sharing {
	const struct uroce_sharing_ops *ops;
	unsigned int seat;
	uint32_t tenancy; /* 1 for the first process that ever had the seat */
	/* The device sets these. The link calls it in a step, after that process's last frame. */
	void (*departed)(void *context, unsigned int seat, uint32_t tenancy);
	void *context;
};

struct uroce_sharing_ops {
	/* Of the latest process to take that seat, which may be any number. 0 if none ever has. */
	uint32_t (*tenancy_of)(struct uroce_sharing *sharing, unsigned int seat);
	/* The seat that listens for a service of the connection manager there; else ours. */
	unsigned int (*find_service)(struct uroce_sharing *sharing, uint64_t service,
				     const struct uroce_addr *addr);
	/* Counts this process's members of the groups with that MAC. */
	void (*count_member)(struct uroce_sharing *sharing, const uint8_t mac[6], int change);
};
