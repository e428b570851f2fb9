/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two processes that talk have a channel: a socket, and a pair of rings in memory that the first to
 * send has passed through it. The socket wakes a sleeper, and tells when its other end has died.
 */
#pragma once

#include <sys/queue.h>
#include <sys/un.h>

#include "home.h"
#include "ring.h"

/* Two processes that connect at once have two. A few more may not have said who they are yet. */
#define MAX_CHANNELS (2 * SEATS)
#define STAGED_FRAMES 32

struct channel {
	struct ring_reader reader;
	struct ring_writer writer;
	struct seat *peer;
	bool dirty;
	bool ended;	   /* it is closed once it has been read out */
	unsigned int seat; /* 0 until the other end has said */
	uint32_t tenancy;
	int socket; /* for our own channel, an eventfd */
	struct ring *rings;
	/* While unreliable frames wait for room. */
	uint64_t stuck_tail;
	uint64_t stuck_since;
	LIST_ENTRY(channel) link;
};

struct local {
	struct uroce_link_queue queue;
	struct seat *seat;
	uint32_t knocks;    /* as last seen */
	bool needs_tidying; /* a channel has ended */
	bool starved;	    /* a connection waits for a descriptor, or for memory */
	unsigned int open_count;
	unsigned int next_open; /* whose turn it is to be read first */
	unsigned int lent_count;
	unsigned int dirty_count;
	unsigned int staged_count;
	uint32_t refused;
	/* What the latest reservation has taken: bytes of a channel's ring, or ROOM_STAGED. */
	struct channel *latest;
	uint32_t latest_room;

	struct channel *towards[SEATS]; /* our own for a frame that names no seat */
	struct channel *open[MAX_CHANNELS];
	struct channel *dirty[MAX_CHANNELS];
	struct channel *lent[UROCE_MAX_BURST];
	LIST_HEAD(, channel) channels; /* those that are not open yet too */
	uint32_t found_empty[SEATS];   /* the tenancy that had ended when we tried */

	struct uroce_link link;
	struct uroce_link_queue *queues[1];
	struct uroce_sharing sharing;
	struct uroce_local_home *home;
	struct uroce_local_host host;
	int locks;
	int listener;
	int events; /* an epoll of the listener and the channels */
	void (*troubled)(int error);

	uint32_t members[GROUP_BUCKETS];
	/* Frames for groups, which are copied to each member when they are complete. */
	struct staged {
		uint32_t length; /* 0: it goes nowhere */
		uint8_t bytes[LONGEST_FRAME];
	} staged[STAGED_FRAMES];
};

#define ROOM_STAGED 0

extern const struct uroce_link_queue_ops local_queue_ops;

static inline struct local *local_of(struct uroce_link *link)
{
	return container_of(link, struct local, link);
}

/* seat.c */
int seat_take(struct local *local);
/* A stray write to a tenancy in the table can hide a process, but only until this is called. */
void seat_mend(struct local *local);
void seat_leave(struct local *local);
/* Clears away what a dead tenant has left, if it has one. */
void seat_sweep(struct local *local, unsigned int seat);
struct sockaddr_un seat_address(const struct local *local, unsigned int seat);

/* channel.c */
int channel_open_own(struct local *local);
/* Our own if the seat is empty. NULL if there is none to be had now. */
struct channel *channel_connect(struct local *local, unsigned int seat, bool reliable);
/* Takes new connections, and notes the channels that have ended. */
void channels_attend(struct local *local);
/* Closes those that have ended and are read out. No frame may be lent. */
void channels_tidy(struct local *local);
void channels_close(struct local *local);
void channel_ring_bell(struct local *local, struct channel *channel);

/* queue.c */
uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
			  ring_tag flags);

/* groups.c */
void groups_count_member(struct uroce_sharing *sharing, const uint8_t mac[6], int change);
void groups_forget(struct seat_table *table, unsigned int seat);
void groups_deliver(struct local *local);

/* claims.c */
unsigned int claims_find_service(struct uroce_sharing *sharing, uint64_t service,
				 const struct uroce_addr *addr);
