/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The InfiniBand connection manager, with the IP addressing of Linux's rdma_cm. It only
 * exchanges parameters: the user moves the QP. Only the holder of the device's first engine may
 * call these functions, and handlers run in that engine's step, where they may call any of them.
 *
 *   active                                passive
 *                                         uroce_cm_listen
 *   uroce_cm_connect       -- REQ -->     UROCE_CM_REQUEST: connect the QP,
 *   UROCE_CM_REPLY:        <-- REP --     uroce_cm_accept
 *   connect the QP,
 *   uroce_cm_establish     -- RTU -->     UROCE_CM_ESTABLISHED
 *
 * For UD the exchange is SIDR. It ends with UROCE_CM_REPLY, which gives the peer's QPN and Q_Key.
 */
#pragma once

#include "uroce_transport.h"

struct uroce_cm;
struct uroce_cm_id;
struct uroce_cm_listener;

#define UROCE_CM_REQUEST_DATA 56
#define UROCE_CM_REPLY_DATA 196
#define UROCE_CM_REJECT_DATA 148
#define UROCE_CM_ESTABLISH_DATA 224
#define UROCE_CM_DISCONNECT_DATA 220
#define UROCE_CM_UD_REQUEST_DATA 180
#define UROCE_CM_UD_REPLY_DATA 136 /* for a rejection too */

enum uroce_cm_event_type {
	UROCE_CM_REQUEST, /* brings a new id, with the listener's handler and context */
	UROCE_CM_REPLY,
	UROCE_CM_ESTABLISHED,
	/* Each of these three ends a connection. */
	UROCE_CM_REJECTED,
	UROCE_CM_UNREACHABLE,
	UROCE_CM_DISCONNECTED,
	/* After DISCONNECTED: its packets have died out, so the QP may be reused. */
	UROCE_CM_TIME_WAIT_EXIT,
};

enum uroce_cm_reject_reason {
	UROCE_CM_REJECT_NO_RESOURCES = 3,
	UROCE_CM_REJECT_TIMEOUT = 4,
	UROCE_CM_REJECT_UNSUPPORTED = 5,
	UROCE_CM_REJECT_INVALID_COMM_ID = 6,
	UROCE_CM_REJECT_NO_LISTENER = 8,
	UROCE_CM_REJECT_INVALID_TRANSPORT = 9,
	UROCE_CM_REJECT_STALE = 10,
	UROCE_CM_REJECT_INVALID_GID = 12,
	UROCE_CM_REJECT_INVALID_MTU = 26,
	UROCE_CM_REJECT_CONSUMER = 28,
	UROCE_CM_REJECT_VENDOR_OPTION = 35,
};

struct uroce_cm_event {
	enum uroce_cm_event_type type;
	struct uroce_cm_id *id;
	void *context;
	const void *data; /* the peer's private data, padded with zeros; valid in the handler */
	uint32_t data_length;
	enum uroce_qp_type qp_type;
	uint16_t reject_reason;
	const char *detail; /* REJECTED and UNREACHABLE: the cause, in a sentence */
	uint16_t peer_port; /* REQUEST */
	bool flow_control;  /* REQUEST and REPLY: as in the peer's uroce_cm_params */
	bool srq;
};

typedef void uroce_cm_handler(const struct uroce_cm_event *event);

struct uroce_cm_params {
	uint32_t qpn;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t rnr_retry; /* for the peer's QP */
	const void *data;
	uint32_t data_length;
	uint32_t qkey;	   /* UD, in uroce_cm_accept */
	bool flow_control; /* these two only inform the peer */
	bool srq;
};

struct uroce_cm_path {
	struct uroce_addr peer;
	uint16_t port;
	uint32_t mtu; /* 0: the largest that the link allows */
	uint8_t traffic_class;
	uint8_t timeout; /* for both QPs, as is `retry` */
	uint8_t retry;
	enum uroce_qp_type type;  /* 0: RC */
	struct uroce_addr source; /* none: the device's address nearest to the peer */
	uint16_t source_port;	  /* 0: any */
	uint16_t space; /* of the port, as in Linux's RDMA_PS_TCP; 0: TCP's, or UDP's for UD */
	bool wait_for_listener; /* gives a listener 341 ms to start */
};

static inline uint64_t uroce_cm_service(uint16_t space, uint16_t port)
{
	return (uint64_t)space << 16 | port;
}

/* -EADDRINUSE if the port has a listener. */
int uroce_cm_listen(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		    struct uroce_cm_listener **listener);
/* The same for UD, whose ports are apart. */
int uroce_cm_listen_ud(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		       struct uroce_cm_listener **listener);
/* The same in any port space. */
int uroce_cm_listen_service(struct uroce_cm *cm, uint64_t service, bool datagrams,
			    uroce_cm_handler *handler, void *context,
			    struct uroce_cm_listener **listener);
void uroce_cm_unlisten(struct uroce_cm_listener *listener);

/*
 * Asks 16 times, 268 ms apart. -ENETUNREACH: no route to the peer. -EADDRNOTAVAIL: a wrong source.
 */
int uroce_cm_connect(struct uroce_cm *cm, const struct uroce_cm_path *path,
		     const struct uroce_cm_params *params, uroce_cm_handler *handler, void *context,
		     struct uroce_cm_id **id);
int uroce_cm_establish(struct uroce_cm_id *id);
/* The QP's max_rd_atomic must not be above `initiator_depth`, which the peer will hold it to. */
int uroce_cm_accept(struct uroce_cm_id *id, const struct uroce_cm_params *params);
/*
 * For one that has accepted, and sees from its QP's traffic that the RTU was sent. It gets
 * UROCE_CM_ESTABLISHED within the call. -EISCONN: it has had that.
 */
int uroce_cm_take_as_established(struct uroce_cm_id *id);
/* Answers a request or a reply. No further event comes. */
int uroce_cm_reject(struct uroce_cm_id *id, const void *data, uint32_t data_length);
int uroce_cm_reject_for(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason,
			const void *data, uint32_t data_length);
/* Destroys a request's id without an answer, so that the peer asks again. */
void uroce_cm_ignore(struct uroce_cm_id *id);
/* UROCE_CM_DISCONNECTED follows, when the peer answers or the retries end. */
int uroce_cm_disconnect(struct uroce_cm_id *id);
/* Every id ends here, in any state. What is still open is rejected or disconnected. */
void uroce_cm_destroy(struct uroce_cm_id *id);

/*
 * Private data for the RTU, DREQ or DREP that the id sends next. A DREP leaves before the event, so
 * set its data ahead. With more than a DREQ holds, uroce_cm_disconnect gives -EINVAL.
 */
int uroce_cm_set_data(struct uroce_cm_id *id, const void *data, uint32_t length);
void uroce_cm_set_context(struct uroce_cm_id *id, void *context);
/* What uroce_qp_connect needs, known from UROCE_CM_REQUEST or UROCE_CM_REPLY on. */
void uroce_cm_qp_attr(const struct uroce_cm_id *id, struct uroce_qp_attr *attr);
/* Our address in the connection to that QP. NULL if there is none. */
const struct uroce_addr *uroce_cm_source_toward(struct uroce_cm *cm, const struct uroce_addr *peer,
						uint32_t peer_qpn);
/* The number of ids. A destroyed one counts while it waits for an answer, but not in time-wait. */
unsigned int uroce_cm_id_count(const struct uroce_cm *cm);
