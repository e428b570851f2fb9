/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection manager's private state. States and handlers are named as in Linux's
 * drivers/infiniband/core/cm.c. Everything here runs on the device's first engine.
 */
#pragma once

#include "base/host.h"
#include "transport/gsi.h"
#include "transport/qp/type.h"
#include "uroce_cm.h"
#include "uroce_times.h"

#define CM_ID_BUCKETS 16384
#define CM_LISTENER_BUCKETS 512

/* The places of values that share a field of a message. wire/mad.h has the fields. */
#define CM_QPN_SHIFT 8
#define CM_PSN_SHIFT 8
#define CM_FLOW_LABEL_SHIFT 12
#define CM_TIMEOUT_SHIFT 3
#define CM_TIMEOUT_MASK 31
#define CM_RETRY_MASK 7 /* a retry count or an RNR retry count */
#define CM_MTU_SHIFT 4
#define CM_REQ_TRANSPORT_SHIFT 1
#define CM_REQ_TRANSPORT_MASK 3
#define CM_REQ_EXTENDED_TRANSPORT_MASK 7
#define CM_REQ_MAX_RETRIES_SHIFT 4
#define CM_REP_RNR_RETRY_SHIFT 5

/* SIDR uses CM_REQ_SENT, CM_REQ_RCVD and CM_CLOSED. Tests with `>=` rely on the order. */
enum cm_state {
	CM_REQ_SENT,
	CM_REP_RCVD,
	CM_REQ_RCVD,
	CM_REP_SENT,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_TIMEWAIT,
	CM_CLOSED,
};

struct uroce_cm_id {
	struct uroce_cm *cm;
	enum cm_state state;
	bool passive;
	/* Serves in turn the wait for a listener, retransmission and time-wait. */
	struct timer timer;

	/* The connection, as the REQ and the REP describe it. */
	enum uroce_qp_type type;
	rte_be32_t local_id;
	rte_be32_t remote_id; /* on the active side, 0 until the REP */
	rte_be64_t tid;	      /* the MADs' transaction ID */
	uint32_t qpn;
	uint64_t service_id;  /* active side only */
	uint16_t source_port; /* active side only */
	struct uroce_qp_attr attr;
	struct proc_id peer_proc;
	struct neighbour *neighbour;

	/* What the program has set. */
	struct {
		uroce_cm_handler *handler; /* NULL after uroce_cm_destroy */
		void *context;
		uint8_t data[UROCE_CM_ESTABLISH_DATA]; /* for the next RTU, DREQ or DREP */
		uint32_t data_length;
	} user;

	/* id.c */
	struct {
		LIST_ENTRY(uroce_cm_id) by_local_id;
		LIST_ENTRY(uroce_cm_id) by_remote_id; /* passive ids only */
		LIST_ENTRY(uroce_cm_id) by_remote_qpn;
		bool has_remote_qpn; /* `by_remote_qpn` is linked */
	} table;

	/* send.c */
	struct {
		/* The last message, kept to retransmit it or to answer a duplicate. */
		struct mad mad;
		uint64_t deadline; /* of the answer to this try */
		uint8_t timeout;   /* of each try, as a timeout code */
		uint8_t retries_left;
		bool is_queued;	   /* in `cm->pacing.queue`, and not sent yet */
		bool is_in_flight; /* has been counted in `cm->pacing.in_flight` */
		TAILQ_ENTRY(uroce_cm_id) link;
	} tx;

	/* listener_wait.c */
	struct {
		bool is_enabled;
		bool is_waiting;
		uint8_t count; /* waits so far */
	} listener_wait;

	/* reject.c: the REQ has been sent again after a REJ for a stale connection. */
	bool retried_after_stale;
	bool may_lower_mtu;
	/* timewait.c: the program has destroyed the id, and only time-wait keeps it. */
	bool is_orphan;
};

struct uroce_cm_listener {
	uint64_t service_id;
	bool is_sidr;
	uroce_cm_handler *handler;
	void *context;
	struct uroce_cm *cm;
	LIST_ENTRY(uroce_cm_listener) link;
};

LIST_HEAD(cm_id_list, uroce_cm_id);

struct uroce_cm {
	uint32_t last_flow_label; /* of active.c */
	struct transport *transport;
	rte_be64_t guid;

	/* timewait.c: the ids with `is_orphan`. They are part of `ids.count`. */
	unsigned int orphan_count;

	/* send.c: the limit on unanswered REQs, SIDR_REQs and DREQs. */
	struct {
		TAILQ_HEAD(, uroce_cm_id) queue;
		unsigned int in_flight; /* sent lately, and not answered yet */
		struct timer timer;	/* resets `in_flight` */
	} pacing;

	/* listen.c: by service ID. */
	LIST_HEAD(, uroce_cm_listener) listeners[CM_LISTENER_BUCKETS];

	/* id.c */
	struct {
		unsigned int count;
		uint32_t sequence;    /* numbers the ids of a shared device */
		uint32_t randoms[64]; /* drawn together, since each draw is a system call */
		unsigned int randoms_left;
		struct cm_id_list by_local_id[CM_ID_BUCKETS];
		struct cm_id_list by_remote_id[CM_ID_BUCKETS];	/* finds a duplicate REQ */
		struct cm_id_list by_remote_qpn[CM_ID_BUCKETS]; /* finds a stale connection */
	} ids;
};

/* A received message, and the path back to its sender. */
struct cm_input {
	const struct mad *mad;
	struct gsi_path path;
};

/* cm.c */

/* Returns NULL if there is no memory. */
struct uroce_cm *cm_create(struct transport *transport);
/* Frees all ids and listeners too, and sends nothing. `cm` may be NULL. */
void cm_free(struct uroce_cm *cm);
/* Handles a packet for QP1 that gsi_receive has passed. */
void cm_receive(struct uroce_cm *cm, const struct packet *packet);
/* Calls the program's handler, which may destroy the id. */
void cm_deliver_event(struct uroce_cm_id *id, struct uroce_cm_event event);

/* id.c. Each cm_find_* returns NULL if there is no such id. */

/* `remote_id` is the communication ID of the peer's request, or 0 on the active side. */
int cm_id_create(struct uroce_cm *cm, const struct uroce_addr *peer, rte_be32_t remote_id,
		 struct uroce_cm_id **id);
void cm_id_free(struct uroce_cm_id *id);
struct uroce_cm_id *cm_find_local_id(struct uroce_cm *cm, rte_be32_t local_id);
struct uroce_cm_id *cm_find_remote_id(struct uroce_cm *cm, const struct uroce_addr *peer,
				      rte_be32_t remote_id);
struct uroce_cm_id *cm_find_remote_qpn(struct uroce_cm *cm, const struct uroce_addr *peer,
				       uint32_t qpn);
/* Lets cm_find_remote_qpn find the id, by `attr.peer` and `attr.peer_qpn`. */
void cm_insert_remote_qpn(struct uroce_cm_id *id);
/* Does nothing if the id was not inserted. */
void cm_remove_remote_qpn(struct uroce_cm_id *id);

/* send.c. Each cm_format_* returns a MAD with its header and IDs, and otherwise zeros. */

struct mad cm_format_header(enum cm_message kind, rte_be64_t tid, rte_be32_t local_id,
			    rte_be32_t remote_id);
struct mad cm_format_mad(const struct uroce_cm_id *id, enum cm_message kind);
/* For an answer that needs no id of ours. */
struct mad cm_format_response(const struct cm_input *input, enum cm_message kind);
/* Sends `mad` once. If it is lost, the peer's retry draws it again. */
void cm_send_once(struct uroce_cm_id *id, const struct mad *mad);
/* Like cm_send_once, to the sender of `input`. */
void cm_send_response(struct uroce_cm *cm, const struct cm_input *input, const struct mad *mad);
/* Sends an MRA, which asks the peer to wait longer for the answer to its REQ or REP. */
void cm_send_mra(struct uroce_cm_id *id, enum cm_subject subject);
/* Sends `id->tx.mad` now, and again after each `tx.timeout` while `tx.retries_left` lasts. */
void cm_send_with_retries(struct uroce_cm_id *id);
/* The same for a REP. */
void cm_send_reply(struct uroce_cm_id *id);
/* Sends the REQ, SIDR_REQ or DREQ in `id->tx.mad` with retries, as soon as pacing allows. */
void cm_send_request(struct uroce_cm_id *id);
/* Ends the retries of `id->tx.mad`, and any other use of `id->timer`. */
void cm_cancel_send(struct uroce_cm_id *id);
void cm_pacing_init(struct uroce_cm *cm);
/* Sends the queued requests that the limit now allows. */
void cm_pacing_run(struct uroce_cm *cm);
void cm_mra_handler(struct uroce_cm_id *id, const struct cm_mra *mra);

/* active.c. In each handler that also gets `cm`, `id` is NULL if the message names no id. */

struct cm_ip_header cm_format_ip_header(const struct uroce_cm_id *id);
void cm_rep_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);

/* passive.c */

/* Creates the id for a new REQ or SIDR_REQ. */
int cm_create_passive_id(struct uroce_cm *cm, const struct uroce_cm_listener *listener,
			 const struct cm_input *input, struct uroce_cm_id **id);
void cm_req_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
void cm_rtu_handler(struct uroce_cm_id *id, const struct mad *mad);

/* listen.c */

struct uroce_cm_listener *cm_find_listener(struct uroce_cm *cm, uint64_t service_id);

/* listener_wait.c */

/* Sends the request in `id->tx.mad`. On a shared device it goes to the process that listens. */
void cm_send_to_listener(struct uroce_cm_id *id);
/* Schedules another try of a request that found no listener. Returns false if none is allowed. */
bool cm_wait_for_listener(struct uroce_cm_id *id);
/* For a request that is rejected because nothing listens. */
void cm_report_no_listener(const struct uroce_cm *cm, const struct cm_input *input,
			   uint64_t service_id);
/* When the request has been accepted. Counts the wait, if there was one. */
void cm_found_listener(const struct uroce_cm_id *id);

/* sidr.c */

void cm_format_sidr_req(struct uroce_cm_id *id, const struct uroce_cm_params *params);
/* A `reject_reason` of 0 accepts. -EINVAL: no SIDR_REQ waits, or `params` is invalid. */
int cm_send_sidr_rep(struct uroce_cm_id *id, const struct uroce_cm_params *params,
		     uint16_t reject_reason);
void cm_sidr_req_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
void cm_sidr_rep_handler(struct uroce_cm_id *id, const struct mad *mad);

/* reject.c */

/* Sends a REJ and closes the id, without an event. */
void cm_send_rej(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason, const void *data,
		 uint32_t length);
/* Answers `input` with a REJ, which needs no id of ours. */
void cm_issue_rej(struct uroce_cm *cm, const struct cm_input *input, enum cm_subject subject,
		  enum uroce_cm_reject_reason reason);
void cm_rej_handler(struct uroce_cm_id *id, const struct mad *mad);
/* Acts on a REJ or a refusing SIDR_REP. `mtu` is the MTU that the peer offers, or 0. */
void cm_handle_rejection(struct uroce_cm_id *id, uint16_t reason, uint32_t mtu, const void *data,
			 uint32_t length);

/* disconnect.c */

/* Sends a DREQ, whatever the id's state. */
void cm_send_dreq(struct uroce_cm_id *id);
/* Disconnects the connection to QP `qpn` at `peer`. Returns whether there was one. */
bool cm_disconnect_stale(struct uroce_cm *cm, const struct uroce_addr *peer, uint32_t qpn);
void cm_dreq_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input);
void cm_drep_handler(struct uroce_cm_id *id, const struct mad *mad);

/* close.c. Each of these may free the id. */

/* Enters time-wait, and delivers UROCE_CM_DISCONNECTED with the peer's private data, if any. */
void cm_close_disconnected(struct uroce_cm_id *id, const void *data, uint32_t length);
/* Closes an id whose peer refused or never answered. Logs the word `reason`, delivers `event`. */
void cm_close_failed(struct uroce_cm_id *id, const char *reason, struct uroce_cm_event event);
/* The last retry of `id->tx.mad` has had no answer. */
void cm_handle_timeout(struct uroce_cm_id *id);
/* Closes the connections to a process that has exited, as a kernel would have. */
void cm_handle_peer_exit(struct uroce_cm *cm, struct proc_id exited);

/* timewait.c */

void cm_enter_timewait(struct uroce_cm_id *id);
/* Keeps a destroyed id until its time-wait ends, or frees it now if too many are kept. */
void cm_orphan_in_timewait(struct uroce_cm_id *id);

/* The process slot of the process that chose `comm_id`. It is 0 unless the device is shared. */
static inline unsigned int cm_proc_slot_of(const struct uroce_cm *cm, rte_be32_t comm_id)
{
	return cm->transport->link->procs != NULL ? comm_id >> UROCE_COMM_ID_SLOT_SHIFT : 0;
}

static inline bool cm_has_ended(const struct uroce_cm_id *id)
{
	return id->state >= CM_TIMEWAIT;
}

/* The QP type that a REQ's transport service type asks for, or 0 if this device lacks it. */
static inline enum uroce_qp_type cm_requested_type(const struct cm_req *req)
{
	uint32_t field = rte_be_to_cpu_32(req->timeout_transport);
	enum uroce_qp_type type =
		qp_type_of_cm_service((field >> CM_REQ_TRANSPORT_SHIFT) & CM_REQ_TRANSPORT_MASK);

	if (qp_type_info(type)->is_target &&
	    (req->cm_retries & CM_REQ_EXTENDED_TRANSPORT_MASK) != CM_REQ_XRC)
		return 0;
	return type;
}

static inline bool cm_params_are_valid(const struct uroce_cm_params *params, size_t max_data)
{
	return params->qpn <= QPN_MASK && params->rnr_retry <= CM_RETRY_MASK &&
	       params->data_length <= max_data;
}

/* Unlike memcpy, this allows `data` to be NULL when `length` is 0. */
static inline void cm_copy_private_data(uint8_t *to, const void *data, uint32_t length)
{
	if (length != 0)
		memcpy(to, data, length);
}
