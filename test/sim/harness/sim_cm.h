/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's users, and its messages by the specification's offsets. */
#pragma once

#include "sim.h"

/* The port that rxe's captures use. */
#define SIM_PORT 7174
#define SIM_CM_TIMEOUT (UINT64_C(4096) << 16)

enum {
	REQ = 0x10,
	MRA,
	REJ,
	REP,
	RTU,
	DREQ,
	DREP,
	SIDR_REQ,
	SIDR_REP,
};

enum {
	MAD_TRANSACTION = 8,
	MAD_ATTRIBUTE = 16,
	MAD_LOCAL_ID = 24,
	MAD_REMOTE_ID = 28,
	MAD_BODY = 32,
};

struct sim_mad {
	uint8_t bytes[256];
};

/* The user of one CM id, and the events that it got. The device destroys any id that is left. */
struct sim_cm_user {
	struct uroce_cm_id *id;
	bool auto_answer; /* accepts or establishes from within the handler */
	char events[128]; /* as in "request established" */
	uint8_t data[UROCE_CM_ESTABLISH_DATA];
	uint32_t data_length;
	uint16_t reject_reason;
	char detail[UROCE_DETAIL_LENGTH];
};

/* The CM event handler, whose context is a struct sim_cm_user. */
void sim_record_event(const struct uroce_cm_event *event);
struct uroce_cm *sim_cm(const struct sim_node *node);
/* Node b listens and accepts, and node a connects. */
struct uroce_cm_listener *sim_listen(struct sim *sim, struct sim_cm_user *server);
int sim_try_connect(struct sim *sim, struct sim_cm_user *client);
void sim_accept(struct sim_cm_user *server);

/* The message in a capture's frame, counted from 0. */
struct sim_mad sim_rxe_mad(const char *capture, unsigned int index);
struct sim_mad sim_logged_mad(const struct sim_lane *lane, unsigned int index);
/* A message in answer to `question`, from the id `local_id`, with an empty body. */
struct sim_mad sim_answer(const struct sim_mad *question, uint16_t attribute, uint32_t local_id);
void sim_make_mad(struct sim_bytes *frame, const struct sim_node *to, const struct sim_mad *mad);
void sim_inject_mad(struct sim_node *to, const struct sim_mad *mad);

/* The lane's messages, as in "req rtu". The text lasts until the next call. */
const char *sim_mads(const struct sim_lane *lane);
