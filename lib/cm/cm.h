/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "base/host.h"
#include "transport/gsi.h"
#include "transport/qp/type.h"
#include "uroce_cm.h"
#include "uroce_times.h"

#define CM_BUCKETS 16384
#define CM_LISTENER_BUCKETS 512
/* The longest that a peer can make us wait for one answer: 4.3 s, or 69 s after an MRA. */
#define CM_LONGEST_TIMEOUT 20
#define CM_LONGEST_SERVICE_TIMEOUT 24
#define CM_RNR_TIMER 12 /* 0.64 ms */
/* On a shared device, an id has its process's seat above this many bits. */
#define CM_PROC_SLOT_SHIFT 23

enum cm_state {
	CM_REQ_SENT,
	CM_REP_RECEIVED,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_TIME_WAIT,
	CM_CLOSED,
};

/* A message that is sent until it is answered. */
struct exchange {
	struct mad message;
	struct timer timer;
	uint64_t try_ends;
	uint8_t timeout;
	uint8_t retries_left;
	bool waiting; /* for its turn to begin */
	bool paced;   /* it took a turn */
	bool paused;  /* until a listener may have started */
	TAILQ_ENTRY(uroce_cm_id) turn;
};

struct uroce_cm_id {
	struct uroce_cm *cm;
	enum cm_state state;
	bool passive;
	bool knows_peer_qp;
	bool lingers;	/* destroyed, and only in time-wait */
	bool was_stale; /* its request was rejected as that once */
	bool wait_for_listener;
	uint8_t pauses;
	enum uroce_qp_type type;
	uint8_t data[UROCE_CM_ESTABLISH_DATA];
	uint32_t data_length;
	uroce_cm_handler *handler; /* NULL once the user has destroyed it */
	void *context;
	rte_be32_t local_id;
	rte_be32_t remote_id;
	rte_be64_t transaction;
	uint32_t qpn;
	uint64_t service; /* that it asks for */
	uint16_t source_port;
	struct proc_id peer;
	struct uroce_qp_attr attr;
	struct neighbour *neighbour;
	struct exchange exchange;
	LIST_ENTRY(uroce_cm_id) by_local;
	LIST_ENTRY(uroce_cm_id) by_remote; /* passive ids only */
	LIST_ENTRY(uroce_cm_id) by_peer_qp;
};

struct uroce_cm_listener {
	uint64_t service;
	bool datagrams;
	uroce_cm_handler *handler;
	void *context;
	struct uroce_cm *cm;
	LIST_ENTRY(uroce_cm_listener) link;
};

LIST_HEAD(cm_bucket, uroce_cm_id);

struct uroce_cm {
	struct transport *transport;
	rte_be64_t guid;
	uint32_t last_number; /* on a shared device */
	uint32_t randoms[64]; /* drawn together, since each draw is a system call */
	unsigned int randoms_left;
	unsigned int id_count;
	unsigned int lingering; /* of those */
	LIST_HEAD(, uroce_cm_listener) listeners[CM_LISTENER_BUCKETS];
	TAILQ_HEAD(, uroce_cm_id) waiting;
	unsigned int asking; /* exchanges that began lately and have no answer yet */
	struct timer pace;
	struct cm_bucket by_local[CM_BUCKETS];
	struct cm_bucket by_remote[CM_BUCKETS];
	struct cm_bucket by_peer_qp[CM_BUCKETS];
};

/* A received message, and the way back to its sender. */
struct cm_input {
	const struct mad *mad;
	struct gsi_route route;
};

/* cm.c */
struct uroce_cm *cm_create(struct transport *transport);
void cm_free(struct uroce_cm *cm);
/* Takes a packet that gsi_receive has passed. */
void cm_receive(struct uroce_cm *cm, const struct packet *packet);
/* `remote_id` is a request's, or 0 for an id that will send one. */
int cm_id_create(struct uroce_cm *cm, const struct uroce_addr *peer, rte_be32_t remote_id,
		 struct uroce_cm_id **id);
void cm_id_free(struct uroce_cm_id *id);
/* The handler may destroy the id. */
void cm_notify(struct uroce_cm_id *id, struct uroce_cm_event event);

/* exchange.c */
struct mad cm_blank(enum cm_message kind, rte_be64_t transaction, rte_be32_t local_id,
		    rte_be32_t remote_id);
struct mad cm_message(const struct uroce_cm_id *id, enum cm_message kind);
struct mad cm_answer(const struct cm_input *input, enum cm_message kind);
/* These two send once; the peer asks again if the message is lost. */
void cm_send(struct uroce_cm_id *id, const struct mad *mad);
void cm_send_back(struct uroce_cm *cm, const struct cm_input *input, const struct mad *mad);
/* Tells the peer that its message is being worked on. */
void cm_send_mra(struct uroce_cm_id *id, enum cm_subject subject);
/* Begins with `exchange.message`, `timeout` and `retries_left`: now, or when its turn comes. */
void exchange_begin(struct uroce_cm_id *id);
void exchange_queue(struct uroce_cm_id *id);
void exchange_give_turns(struct uroce_cm *cm);
void exchange_end(struct uroce_cm_id *id);
void exchange_take_mra(struct uroce_cm_id *id, const struct cm_mra *mra);
void exchange_pace_expired(struct timer *timer);

/* active.c and passive.c; `id` is NULL if the message names none of ours */
void cm_take_rep(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
void cm_take_req(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
void cm_take_rtu(struct uroce_cm_id *id, const struct mad *mad);
struct cm_ip_header cm_ip_header(const struct uroce_cm_id *id);
struct uroce_cm_listener *cm_find_listener(struct uroce_cm *cm, uint64_t service);
/* A new id for a request. */
int cm_admit(struct uroce_cm *cm, const struct uroce_cm_listener *listener,
	     const struct cm_input *input, struct uroce_cm_id **id);
/* Begins or repeats the request in `exchange.message`. */
void cm_ask(struct uroce_cm_id *id);

/* patience.c */
/* Sends the request in `exchange.message`, on a shared device to whoever has its service. */
void cm_seek_listener(struct uroce_cm_id *id);
/* For a request that found no listener. Returns whether it will be made again. */
bool cm_pause_for_listener(struct uroce_cm_id *id);

/* sidr.c */
void sidr_write_req(struct uroce_cm_id *id, const struct uroce_cm_params *params);
void sidr_take_req(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
/* A reason of 0 accepts. */
int sidr_answer(struct uroce_cm_id *id, const struct uroce_cm_params *params,
		uint16_t reject_reason);
void sidr_take_rep(struct uroce_cm_id *id, const struct mad *mad);

/* stale.c */
/* Disconnects the connection to that QP. Returns whether there was one. */
bool stale_end_connection(struct uroce_cm *cm, const struct uroce_addr *peer, uint32_t peer_qpn);
void stale_remember(struct uroce_cm_id *id);
void stale_forget(struct uroce_cm_id *id);
void time_wait_begin(struct uroce_cm_id *id);
/* For a destroyed id in time-wait. It is freed at once if too many wait already. */
void time_wait_linger(struct uroce_cm_id *id);

/* reject.c */
void cm_reject(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason, const void *data,
	       uint32_t length);
void cm_reject_input(struct uroce_cm *cm, const struct cm_input *input, enum cm_subject subject,
		     enum uroce_cm_reject_reason reason);
void cm_take_rej(struct uroce_cm_id *id, const struct mad *mad);
/* `mtu` is the one that the peer offers, if that is why; else anything. */
void cm_fail_rejected(struct uroce_cm_id *id, uint16_t reason, uint32_t mtu, const void *data,
		      uint32_t length);

/* ending.c */
/* Ends an id whose peer refused it, or never answered. */
void cm_fail(struct uroce_cm_id *id, const char *reason, struct uroce_cm_event event);
void cm_take_dreq(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
/* Sends a DREQ, whatever the state. */
void cm_begin_disconnect(struct uroce_cm_id *id);
/* `mad` is NULL if none came. */
void cm_take_drep(struct uroce_cm_id *id, const struct mad *mad);
void cm_give_up(struct uroce_cm_id *id);
/* That process has ended. Does what a kernel would have done for its ids. */
void cm_handle_peer_exit(struct uroce_cm *cm, struct proc_id exited);

static inline unsigned int cm_proc_slot_of(const struct uroce_cm *cm, rte_be32_t id)
{
	return cm->transport->link->procs != NULL ? id >> CM_PROC_SLOT_SHIFT : 0;
}

static inline bool cm_has_ended(const struct uroce_cm_id *id)
{
	return id->state >= CM_TIME_WAIT;
}

/* Returns 0 for a service type that this device lacks. */
static inline enum uroce_qp_type cm_requested_type(const struct cm_req *req)
{
	return qp_type_of_cm_service(rte_be_to_cpu_32(req->timeout_transport) >> 1 & 3);
}

static inline bool cm_params_are_valid(const struct uroce_cm_params *params, size_t room)
{
	return params->qpn <= QPN_MASK && params->rnr_retry <= 7 && params->data_length <= room;
}

static inline void cm_put_data(uint8_t *to, const void *data, uint32_t length)
{
	if (length != 0)
		memcpy(to, data, length);
}
