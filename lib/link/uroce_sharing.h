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

/* Ends a sentence about a peer that was not found. Telemetry cuts a sentence at 127 bytes. */
#define UROCE_OTHER_DEVICE_HINT "on another user's or directory's device"

struct uroce_sharing {
	const struct uroce_sharing_ops *ops;
	unsigned int seat;
	uint32_t tenancy; /* rises with each process that takes the seat, and is never 0 */
	/* The device sets these. The link calls it in a step, after that process's last frame. */
	void (*departed)(void *context, unsigned int seat, uint32_t tenancy);
	void *context;
};

/* A process's number in `tenant_ids`. Never 0. */
static inline uint32_t uroce_tenant_id(unsigned int seat, uint32_t tenancy)
{
	return (tenancy * (UROCE_LAST_SEAT + 2) + seat) * UINT32_C(0x9e3779b1);
}

/* The link's part in counting the frames that dead processes have lost. Sums wrap round. */
struct uroce_frame_balance {
	/*
	 * The frames that the running processes have sent to others, less those that others have
	 * sent to them. The others are the processes that have ended.
	 */
	uint32_t frames;
	uint32_t tenant_ids; /* the sum over the running processes */
};

struct uroce_sharing_ops {
	/* Of the latest process to take that seat, which may be any number. 0 if none ever has. */
	uint32_t (*tenancy_of)(struct uroce_sharing *sharing, unsigned int seat);
	/* The seat that listens for a service of the connection manager there; else ours. */
	unsigned int (*find_service)(struct uroce_sharing *sharing, uint64_t service,
				     const struct uroce_addr *addr);
	/* Counts our members of the groups with that MAC. They get our own frames too. */
	void (*count_member)(struct uroce_sharing *sharing, const uint8_t mac[6], int change);
	/* Safe from any thread, and may be NULL. False: a process came or went meanwhile. */
	bool (*frame_balance)(struct uroce_sharing *sharing, struct uroce_frame_balance *balance);
};
