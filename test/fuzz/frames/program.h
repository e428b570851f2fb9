/* SPDX-License-Identifier: BSD-3-Clause */
/* The programs at both nodes: their regions, their QPs, and the requests that they post. */
#pragma once

#include "world.h"

/* Parts of b's buffer. */
enum area {
	AREA_OPEN,	/* with every right; requests and receives lie here */
	AREA_READ_ONLY, /* for the peer */
	AREA_WINDOW_1,	/* the peer reaches these two only through windows */
	AREA_WINDOW_2,
	AREA_PRIVATE, /* without remote rights */
	AREA_FOREIGN, /* with every right, in another domain */
	AREAS,
};

#define OPEN_LENGTH 0x10000

struct pair {
	struct sim_endpoint *a, *b;
	enum uroce_qp_type type; /* at b */
};

extern struct uroce_addr group;

static inline bool is_xrc(const struct pair *pair)
{
	return pair->type == UROCE_QP_XRC_SEND || pair->type == UROCE_QP_XRC_RECV;
}

/* regions.c */
void regions_open(bool on_demand);
/* Checks that nothing was written where the peer may not. */
void regions_close(void);
/* Chooses a key and an address, mostly within the area that the key is for. */
void take_target(uint32_t length, uint32_t *key, uint64_t *addr);
struct uroce_mw_binding take_binding(void);
struct uroce_flush take_flush(uint32_t length);
/* Chooses a message length at or near the edges of the QPs' MTU. */
uint32_t take_length(unsigned int most_packets);

/* program.c */
void program_open(void);
/* Checks that every request has completed, once. */
void program_close(void);
struct pair *take_pair(void);
/* Chooses the SRQ that an initiator's next request names: mostly the same as its last. */
uint32_t take_srqn(struct sim_endpoint *initiator);
/* Checks the completions that have come. */
void program_poll(void);
/* Steps. */
void post_send(void);
void post_receives(void);
void reconnect(void);
void change_state(void);
void replace_xrc_srq(void);
void open_or_close_target(void);
