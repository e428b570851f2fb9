/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two processes that talk have a channel: a stream each way. Opening one takes no descriptor, no
 * memory and no path, and so can't fail.
 */
#pragma once

#include "stream.h"

#define STAGED_FRAMES 32
/* The peers whose end wakes this process. It hears of the others' within a period of `status`. */
#define MAX_WATCHES 8

struct channel {
	struct stream_reader reader;
	struct stream_writer writer;
	struct proc_slot *peer;
	bool is_open;
	bool dirty;
	bool ended;	/* it is closed once it has been read out */
	bool was_open;	/* with any tenant */
	bool overdrawn; /* multicast has given it more than its share */
	unsigned int proc_slot;
	uint32_t generation;
	int watch; /* a descriptor that hangs up at the peer's end, or -1 */
	/* While unreliable frames wait for room. */
	struct {
		uint64_t since;
		uint64_t checked_at;
		uint64_t tail;
		uint32_t heartbeat;
		bool expired;
	} wait;
};

/* A frame for a group, which is copied to each member when it is complete. */
struct staged {
	uint32_t length;
	uint8_t bytes[LONGEST_FRAME];
};

/* How far the first staged frame has come. */
struct delivery {
	bool has_begun;
	bool is_counted;		      /* a member has the copy that counts */
	bool was_missed;		      /* by a member that is stuck */
	uint64_t proc_slots[PROC_SLOT_WORDS]; /* that have yet to get it */
};

struct local {
	struct uroce_link_queue queue;
	struct proc_slot *proc_slot;
	uint32_t knocks;    /* as last seen */
	bool needs_tidying; /* a channel has ended */
	bool has_overdrawn; /* a channel may be so */
	bool has_inherited; /* the seat's former tenant has left frames that are still unread */
	unsigned int open_count;
	unsigned int next_open; /* whose turn it is to be read first */
	unsigned int lent_count;
	unsigned int dirty_count;
	unsigned int staged_count;
	unsigned int discarded_count;
	unsigned int watch_count;
	uint32_t refused;
	/* What the latest reservation has taken: bytes of a channel's stream, or a ROOM_ value. */
	struct channel *latest;
	uint32_t latest_room;

	struct channel *towards[PROC_SLOTS]; /* our own for a frame that names no seat */
	struct channel *open[PROC_SLOTS];
	struct channel *dirty[PROC_SLOTS];
	struct channel *lent[UROCE_MAX_BURST];
	struct channel channels[PROC_SLOTS];

	struct uroce_link link;
	struct uroce_link_queue *queues[1];
	struct uroce_link_procs procs;
	struct uroce_link_listeners listeners;
	struct uroce_link_multicast multicast;
	struct uroce_link_audit audit;
	struct uroce_local_rundir *home;
	struct uroce_local_host host;
	int locks;
	int proc_slot_name; /* a socket whose name keeps the namespace's other devices off the seat
			     */
	int doorbell;
	int common_doorbell;
	int events; /* an epoll of those two and the watches */
	void (*on_absent_peer)(uint32_t qpn);

	uint32_t members[GROUP_BUCKETS];
	struct delivery delivery;
	unsigned int first_staged;
	struct staged staged[STAGED_FRAMES];
	uint8_t discarded[STAGED_FRAMES][LONGEST_FRAME];
	struct pool pool;
};

#define ROOM_STAGED 0
#define ROOM_DISCARDED 1

extern const struct uroce_link_queue_ops local_queue_ops;

static inline struct local *local_of(struct uroce_link *link)
{
	return container_of(link, struct local, link);
}

static inline uint64_t proc_slot_bit(unsigned int proc_slot)
{
	return UINT64_C(1) << proc_slot % 64;
}

static inline bool is_among_senders(struct proc_slot *receiver, unsigned int sender)
{
	return atomic_load(&receiver->senders[sender / 64]) & proc_slot_bit(sender);
}

/* seat.c */
int proc_slot_take(struct local *local);
/* A stray write to the table can hide a process, but only until this is called. */
void proc_slot_mend(struct local *local);
void proc_slot_leave(struct local *local);
/* Clears away what a dead tenant has left, if the seat has one. Returns whether it is free. */
bool proc_slot_sweep(struct local *local, unsigned int proc_slot);
/* Looks for dead tenants among the next few seats. The processes take turns at this. */
void proc_slots_patrol(struct local *local);
/*
 * For the holder of the lock of `from`, which no longer writes to `to`. Discards the stream's
 * frames if their reader is dead. Returns whether the stream is empty, and then takes it out of
 * use.
 */
bool proc_slot_finish_stream(struct local *local, unsigned int from, unsigned int to);

/* channel.c */
void channels_init(struct local *local);
/* NULL if the seat is empty. */
struct channel *channel_connect(struct local *local, unsigned int proc_slot);
/* Opens channels from new senders. */
void channels_accept(struct local *local);
void channel_end(struct local *local, struct channel *channel);
/* Notes the peers that have ended, and frees what was sent to them. */
void channels_check(struct local *local);
/* Closes those that have ended and are read out. No frame may be lent. */
void channels_tidy(struct local *local);
/* Frees every segment that has been read. */
void channels_reclaim(struct local *local);
/* Whether the peer has taken nothing for so long that unreliable frames no longer wait for it. */
bool channel_is_stuck(struct channel *channel);
/* Whether any peer that holds segments can be expected to read them. */
bool channels_will_free_room(struct local *local);
void channel_report_peer_exit(struct local *local, unsigned int proc_slot, uint32_t generation);

/* doorbell.c */
int doorbell_open(struct local *local);
void doorbell_remove(struct local *local, unsigned int proc_slot);
void doorbell_close(struct local *local);
/* False: it has no descriptor for that, and must ring the common one. */
bool doorbell_ring(struct local *local, unsigned int proc_slot);
void doorbell_ring_common(struct local *local);
void doorbell_watch(struct local *local, struct channel *channel);
void doorbell_unwatch(struct local *local, struct channel *channel);
/* Makes `events` quiet again, and ends the channels whose watch has hung up. */
void doorbell_take_events(struct local *local);

/* queue.c */
/* Room for a frame, also beyond the stream's share. NULL if the pool has none. */
uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
			  record_tag flags);

/* groups.c */
void groups_count_member(struct uroce_link_multicast *multicast, const uint8_t mac[6], int change);
void groups_forget(struct proc_table *table, unsigned int proc_slot);
/* Whether a further frame must wait for a member that is behind. */
bool groups_must_wait(struct local *local);
/* Copies the staged frames to their members, in order, as far as the pool has room. */
void groups_deliver(struct local *local);

/* claims.c */
unsigned int claims_find_service(struct uroce_link_listeners *listeners, uint64_t service,
				 const struct uroce_addr *addr);
