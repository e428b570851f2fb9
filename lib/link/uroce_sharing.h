/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The optional capabilities of a link through which several processes share one device, as they
 * would share an adapter. A driver offers each one separately, through a pointer in struct
 * uroce_link. It embeds the struct in its own state, and finds that state with container_of.
 * Only the thread that owns the first engine makes these calls, unless a comment says otherwise.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_addr;
struct uroce_frame;
struct uroce_link_queue;

#define UROCE_MAX_PROC_SLOT 510
#define UROCE_PROC_SLOT_SHIFT 15
/* Where a communication ID of the connection manager, as it lies in memory, has the slot. */
#define UROCE_COMM_ID_SLOT_SHIFT 23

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

	/* If this process shares its port with the others: how many slots it takes for that. */
	unsigned int forwarders;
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

/* Numbers of frames between this process and one other. They wrap round, and never run ahead. */
struct uroce_frame_counts {
	uint32_t sent;	    /* flushed by this process */
	uint32_t taken;	    /* of those, released by the peer */
	uint32_t published; /* flushed by the peer */
	uint32_t received;  /* of those, released by this process */
};

enum uroce_recall {
	UROCE_RECALL_KEEP,
	UROCE_RECALL_WITHDRAW, /* the frame is taken out, as if it had never been sent */
	UROCE_RECALL_END,      /* keeps this frame and all later ones */
};

typedef enum uroce_recall uroce_recall_visitor(void *context, const struct uroce_frame *frame);

/*
 * The link loses no frame to a live process, and shows how far that process has read. `reserve`
 * fails for a peer that does not read, and succeeds for other peers. It needs `procs`.
 */
struct uroce_link_lossless {
	/* All zeros if no process runs in the slot. */
	struct uroce_frame_counts (*counts)(struct uroce_link_lossless *lossless,
					    unsigned int proc_slot);
	/* The first slot from `from` on that has not taken all our frames, or 0. */
	unsigned int (*next_unread)(struct uroce_link_lossless *lossless, unsigned int from);
	/* Whether the slot's process has made no call of `receive` since this was last asked. */
	bool (*is_stalled)(struct uroce_link_lossless *lossless, unsigned int proc_slot);
	/*
	 * Shows `visit` the frames that the peer has not taken, in order, and keeps the peer from
	 * taking any meanwhile. Does nothing while the peer has a burst of them on loan. Call it
	 * only after a flush, and reserve nothing in `visit`.
	 */
	void (*recall)(struct uroce_link_lossless *lossless, unsigned int proc_slot,
		       uroce_recall_visitor *visit, void *context);
};

/* Each process has some memory that its peers can map. It needs `procs`. */
struct uroce_link_shm {
	/*
	 * Makes and maps this process's memory, once. It is all zeros. Past the first `allocated`
	 * bytes, a page may be touched only after MADV_POPULATE_WRITE has succeeded on it. The
	 * caller unmaps the memory. NULL on failure.
	 */
	void *(*create)(struct uroce_link_shm *shm, size_t size, size_t allocated);
	/* Maps a peer's memory, or returns NULL. `on_peer_exit` tells when to unmap it. */
	void *(*map)(struct uroce_link_shm *shm, unsigned int proc_slot, size_t size);
	/*
	 * A wrapper that records or damages frames adds 1 while it does, and -1 afterwards, so that
	 * no data passes it by. Safe from any thread.
	 */
	void (*count_observer)(struct uroce_link_shm *shm, int change);
	/* Safe from any thread. */
	bool (*is_observed)(struct uroce_link_shm *shm, unsigned int proc_slot);
	struct uroce_link_queue *queue; /* the driver's own, inside any wrappers */
};

/* What frames must wake at their destination. Each value includes the ones before it. */
enum uroce_wake {
	UROCE_WAKE_NOBODY,
	UROCE_WAKE_POLLERS, /* threads that sleep within a poll of a CQ */
	UROCE_WAKE_ENGINE,
};

/* The link lets the device choose whom a flush wakes. It needs `procs`. */
struct uroce_link_wakeups {
	/*
	 * The device sets `review` and `context`. A flush shows it the new frames for a process in
	 * which anything sleeps.
	 */
	enum uroce_wake (*review)(void *context, unsigned int proc_slot,
				  const struct uroce_frame *frames, unsigned int count);
	void *context;
	/* Makes an event descriptor of the peer's readable. Its program then steps the engine. */
	bool (*notify)(struct uroce_link_wakeups *wakeups, unsigned int proc_slot,
		       uint32_t event_id);
	/* Whether the peer's program says that it polls, so that it will take a frame at once. */
	bool (*is_polling)(struct uroce_link_wakeups *wakeups, unsigned int proc_slot);
	/* For a peer that is stalled, whatever it says: wakes its engine if frames wait for it. */
	void (*wake)(struct uroce_link_wakeups *wakeups, unsigned int proc_slot);
	/*
	 * Ends a wait of the peer's program, after a write that took no frame. Several threads may
	 * call it at once, while the engine's owner makes no call.
	 */
	void (*report_write)(struct uroce_link_wakeups *wakeups, unsigned int proc_slot);
};

#define UROCE_XRC_NAMES (UINT64_C(1) << 42)

/*
 * The processes share XRC domains and target QPs. Each has a name below UROCE_XRC_NAMES, and lives
 * for as long as a process holds that name. A process's exit releases its names.
 */
struct uroce_link_xrc {
	/*
	 * For a name that the caller does not hold. `flags` may have O_CREAT and O_EXCL, as in
	 * open. Returns 0, -ENOENT, -EEXIST, or an error such as -ENOLCK.
	 */
	int (*hold)(struct uroce_link_xrc *xrc, uint64_t name, int flags);
	void (*release)(struct uroce_link_xrc *xrc, uint64_t name);
	/* Whether another process holds the name. */
	bool (*is_held)(struct uroce_link_xrc *xrc, uint64_t name);
	/*
	 * Maps the one table that all processes have, which starts as zeros, or returns NULL. The
	 * caller unmaps it. A range may be touched only after some process has allocated it.
	 */
	void *(*map)(struct uroce_link_xrc *xrc, size_t size);
	int (*allocate)(struct uroce_link_xrc *xrc, size_t offset, size_t size);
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
