/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The optional capabilities of a link through which several processes share one device, as they
 * would share an adapter. A driver offers each one separately, through a pointer in struct
 * uroce_link. It embeds the struct in its own state, and finds that state with container_of.
 * Only the thread that owns the first engine makes these calls, unless a comment says otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_addr;

#define UROCE_MAX_PROC_SLOT 510
#define UROCE_PROC_SLOT_SHIFT 15

/*
 * The link delivers each frame to one of the device's processes. Each process has a slot, and its
 * QPNs carry that slot above their low UROCE_PROC_SLOT_SHIFT bits. The link steers by the
 * `dest_qpn` that `reserve` was given. A frame for an empty slot, or for slot 0, returns to its
 * sender, whose transport drops or rejects it. Such a link has one queue.
 */
struct uroce_link_procs {
	unsigned int proc_slot; /* of this process, from 1 to UROCE_MAX_PROC_SLOT */
	uint32_t generation;	/* rises with each process that gets the slot, and is never 0 */
	/* The generation of the latest process in `proc_slot`, or 0 if the slot was never used. */
	uint32_t (*generation_of)(struct uroce_link_procs *procs, unsigned int proc_slot);
	/*
	 * The device sets `on_peer_exit` and `context`. The link calls the handler from one of its
	 * operations, once the device has received the last frame of a process that has exited.
	 */
	void (*on_peer_exit)(void *context, unsigned int proc_slot, uint32_t generation);
	void *context;
};

/* The link knows which process listens on each port of the connection manager. It needs `procs`. */
struct uroce_link_listeners {
	/* The slot of the process that listens for `service` at `addr`, or else the caller's. */
	unsigned int (*find)(struct uroce_link_listeners *listeners, uint64_t service,
			     const struct uroce_addr *addr);
};

/*
 * The link delivers a multicast frame, whose `dest_qpn` is 0xffffff, only to the processes that
 * have joined the group of its destination MAC. It marks all copies but one UROCE_FRAME_COUNTED.
 */
struct uroce_link_multicast {
	/* Adds `change`, 1 or -1, to this process's number of members of the groups with `mac`. */
	void (*count_member)(struct uroce_link_multicast *multicast, const uint8_t mac[6],
			     int change);
};

/* Identifies one process in `proc_hash_sum`. The hash is never 0. */
static inline uint32_t uroce_proc_hash(unsigned int proc_slot, uint32_t generation)
{
	return (generation * (UROCE_MAX_PROC_SLOT + 2) + proc_slot) * UINT32_C(0x9e3779b1);
}

/* Both sums wrap round. */
struct uroce_frame_balance {
	/* Frames that running processes have sent to exited ones, less those received from them. */
	uint32_t frames;
	uint32_t proc_hash_sum; /* of the running processes, to show which ones were counted */
};

/* The link helps to count the frames that were lost when a process exited. It needs `procs`. */
struct uroce_link_audit {
	/* Safe from any thread. Returns false if a process started or exited during the call. */
	bool (*frame_balance)(struct uroce_link_audit *audit, struct uroce_frame_balance *balance);
};

#ifdef __cplusplus
}
#endif
