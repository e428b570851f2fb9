/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The InfiniBand connection manager (CM), with the IP addressing of Linux's rdma_cm. The CM only
 * exchanges parameters: the program changes the QP's state.
 *
 *   active                                passive
 *                                         uroce_cm_listen
 *   uroce_cm_connect       -- REQ -->     UROCE_CM_REQUEST: connect the QP,
 *   UROCE_CM_REPLY:        <-- REP --     uroce_cm_accept
 *   connect the QP,
 *   uroce_cm_establish     -- RTU -->     UROCE_CM_ESTABLISHED
 *
 * UD uses service ID resolution (SIDR), which ends with UROCE_CM_REPLY. uroce_cm_qp_attr then
 * gives the peer's QPN and Q_Key.
 *
 * For XRC the initiator is the active side, and the request's `qp_type` is UROCE_QP_XRC_RECV. As
 * on Linux, TCP's port space has no XRC, so use uroce_cm_listen_service and the path's `space`.
 *
 * Only the thread that owns the device's first engine may call these functions. Handlers run in
 * that engine's step, and may call any of them. A function that returns int returns 0 or a
 * negative errno. Parameters and private data are copied before the call returns.
 */
#pragma once

#include "uroce_transport.h"

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_cm;
struct uroce_cm_id;
struct uroce_cm_listener;

/* The most private data that each message carries, in bytes. */
#define UROCE_CM_REQUEST_DATA 56     /* REQ, after rdma_cm's IP header */
#define UROCE_CM_REPLY_DATA 196	     /* REP */
#define UROCE_CM_REJECT_DATA 148     /* REJ */
#define UROCE_CM_ESTABLISH_DATA 224  /* RTU and DREP */
#define UROCE_CM_DISCONNECT_DATA 220 /* DREQ */
#define UROCE_CM_UD_REQUEST_DATA 180 /* SIDR_REQ, after rdma_cm's IP header */
#define UROCE_CM_UD_REPLY_DATA 136   /* SIDR_REP, whether it accepts or rejects */

enum uroce_cm_event_type {
	/* A REQ or SIDR_REQ. The program owns the new id, which has the listener's handler. */
	UROCE_CM_REQUEST,
	/* A REP, or a SIDR_REP that accepts. */
	UROCE_CM_REPLY,
	/* An RTU, on the passive side. */
	UROCE_CM_ESTABLISHED,
	/* The peer has rejected the connection. No further event comes. */
	UROCE_CM_REJECTED,
	/* The peer has not answered after all retries. No further event comes. */
	UROCE_CM_UNREACHABLE,
	/* The connection has ended, and the id is in time-wait. */
	UROCE_CM_DISCONNECTED,
	/* Time-wait is over: the connection's packets have died out, so the QP may be reused. */
	UROCE_CM_TIME_WAIT_EXIT,
};

/* The reason codes of a REJ. A peer may send others. */
enum uroce_cm_reject_reason {
	UROCE_CM_REJECT_NO_RESOURCES = 3,
	UROCE_CM_REJECT_TIMEOUT = 4,
	UROCE_CM_REJECT_UNSUPPORTED = 5,
	UROCE_CM_REJECT_INVALID_COMM_ID = 6,
	UROCE_CM_REJECT_NO_LISTENER = 8, /* InfiniBand's "invalid service ID" */
	UROCE_CM_REJECT_INVALID_TRANSPORT = 9,
	UROCE_CM_REJECT_STALE = 10,
	UROCE_CM_REJECT_INVALID_GID = 12,
	UROCE_CM_REJECT_INVALID_MTU = 26,
	UROCE_CM_REJECT_CONSUMER = 28,
	UROCE_CM_REJECT_VENDOR_OPTION = 35,
};

/* An event, with its `data` and `detail`, is valid only until the handler returns. */
struct uroce_cm_event {
	enum uroce_cm_event_type type;
	struct uroce_cm_id *id;
	void *context;
	const void *data; /* the peer's private data, padded with zeros; or NULL */
	uint32_t data_length;
	enum uroce_qp_type qp_type;
	uint16_t reject_reason; /* REJECTED: an enum uroce_cm_reject_reason */
	const char *detail;	/* REJECTED and UNREACHABLE: the cause, in a sentence */
	uint16_t peer_port;	/* REQUEST */
	bool flow_control;	/* REQUEST and REPLY: as in the peer's uroce_cm_params */
	bool srq;		/* REQUEST and REPLY: as in the peer's uroce_cm_params */
};

typedef void uroce_cm_handler(const struct uroce_cm_event *event);

/* What a REQ or a REP tells the peer. */
struct uroce_cm_params {
	uint32_t qpn;		     /* the local QP */
	uint8_t responder_resources; /* READs and atomics that the local QP serves at once */
	uint8_t initiator_depth;     /* READs and atomics that the local QP issues at once */
	uint8_t rnr_retry;	     /* for the peer's QP: 0 to 7 */
	const void *data;	     /* private data */
	uint32_t data_length;
	uint32_t qkey;	   /* UD, in uroce_cm_accept */
	bool flow_control; /* only informs the peer */
	bool srq;	   /* only informs the peer */
};

/* Where uroce_cm_connect connects to, and over which path. */
struct uroce_cm_path {
	struct uroce_addr peer;
	uint16_t port;
	uint32_t mtu; /* in bytes; 0: the largest that the link allows */
	uint8_t traffic_class;
	uint8_t timeout;	  /* the ACK timeout code of both QPs: 0 to 31 */
	uint8_t retry;		  /* the retry count of both QPs: 0 to 7 */
	enum uroce_qp_type type;  /* 0: RC */
	struct uroce_addr source; /* none: the device's address nearest to the peer */
	uint16_t source_port;	  /* 0: any */
	uint16_t space; /* the port space, as Linux's RDMA_PS_TCP; 0: TCP's, or UDP's for UD */
	bool wait_for_listener; /* gives a listener 341 ms to start */
	bool may_lower_mtu;	/* asks again if the peer names a smaller MTU */
};

/* Returns the service ID of a port in a port space. Safe from any thread. */
static inline uint64_t uroce_cm_service(uint16_t space, uint16_t port)
{
	return (uint64_t)space << 16 | port;
}

/*
 * Listens for RC and UC requests on `port`, in TCP's port space. The listener lasts until
 * uroce_cm_unlisten, or until the device is closed.
 *
 * -EINVAL: `handler` is NULL. -EADDRINUSE: the port has a listener. -ENOMEM: out of memory.
 */
int uroce_cm_listen(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		    struct uroce_cm_listener **listener);

/* Like uroce_cm_listen, for UD requests in UDP's port space. */
int uroce_cm_listen_ud(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		       struct uroce_cm_listener **listener);

/* Like uroce_cm_listen, on any service ID. With `datagrams`, the listener is for UD. */
int uroce_cm_listen_service(struct uroce_cm *cm, uint64_t service_id, bool datagrams,
			    uroce_cm_handler *handler, void *context,
			    struct uroce_cm_listener **listener);

/* Frees the listener. The ids of its requests stay. */
void uroce_cm_unlisten(struct uroce_cm_listener *listener);

/*
 * Sends a REQ, or for UD a SIDR_REQ, up to 16 times and 268 ms apart. The caller owns `*id`.
 * UROCE_CM_REPLY, UROCE_CM_REJECTED or UROCE_CM_UNREACHABLE follows.
 *
 * -EINVAL: `handler` is NULL, the peer is not unicast, or a value is out of range.
 * -EADDRNOTAVAIL: the source is not the device's, or not of the peer's IP version.
 * -ENETUNREACH: no route to the peer. -ENOSPC: too many ids. -ENOBUFS: too many neighbours.
 * -ENOMEM: out of memory.
 */
int uroce_cm_connect(struct uroce_cm *cm, const struct uroce_cm_path *path,
		     const struct uroce_cm_params *params, uroce_cm_handler *handler, void *context,
		     struct uroce_cm_id **id);

/* Answers UROCE_CM_REPLY with an RTU. -EINVAL: no REP waits for an answer. */
int uroce_cm_establish(struct uroce_cm_id *id);

/*
 * Answers UROCE_CM_REQUEST with a REP, or for UD a SIDR_REP. The QP's max_rd_atomic must not be
 * above `params->initiator_depth`, because the peer enforces that limit.
 *
 * -EINVAL: no request waits for an answer, or a value is out of range.
 */
int uroce_cm_accept(struct uroce_cm_id *id, const struct uroce_cm_params *params);

/*
 * Establishes an accepted connection without its RTU, as rdma_notify does. Call this when the QP
 * has received traffic, which shows that the RTU was sent. The handler gets UROCE_CM_ESTABLISHED
 * within the call.
 *
 * -EISCONN: the connection is established already. -EINVAL: the id does not wait for an RTU.
 */
int uroce_cm_notify_established(struct uroce_cm_id *id);

/*
 * Answers UROCE_CM_REQUEST or UROCE_CM_REPLY with a REJ, for UROCE_CM_REJECT_CONSUMER. No further
 * event comes, and the caller still destroys the id.
 *
 * -EINVAL: nothing waits for an answer, or the private data is too long.
 */
int uroce_cm_reject(struct uroce_cm_id *id, const void *data, uint32_t data_length);

/* Like uroce_cm_reject, for the given reason. A reason of 0 gives -EINVAL. */
int uroce_cm_reject_for(struct uroce_cm_id *id, enum uroce_cm_reject_reason reason,
			const void *data, uint32_t data_length);

/* Frees the id of a UROCE_CM_REQUEST without an answer, so that the peer's retry is a new one. */
void uroce_cm_ignore(struct uroce_cm_id *id);

/*
 * Sends a DREQ. UROCE_CM_DISCONNECTED follows, when the peer answers or the retries end.
 *
 * -EINVAL: the id is neither accepted nor established, or uroce_cm_set_data has given it more than
 * UROCE_CM_DISCONNECT_DATA bytes.
 */
int uroce_cm_disconnect(struct uroce_cm_id *id);

/*
 * Releases an id in any state. A connection that is still open is rejected or disconnected. No
 * further event comes.
 */
void uroce_cm_destroy(struct uroce_cm_id *id);

/*
 * Sets the private data of the RTU, DREQ or DREP that the id sends next. A DREP is sent before
 * UROCE_CM_DISCONNECTED, so set its data ahead.
 *
 * -EINVAL: `length` is above UROCE_CM_ESTABLISH_DATA.
 */
int uroce_cm_set_data(struct uroce_cm_id *id, const void *data, uint32_t length);

/* Sets the `context` of the id's later events. */
void uroce_cm_set_context(struct uroce_cm_id *id, void *context);

/* Gives the attributes for uroce_qp_connect, from UROCE_CM_REQUEST or UROCE_CM_REPLY on. */
void uroce_cm_qp_attr(const struct uroce_cm_id *id, struct uroce_qp_attr *attr);

/*
 * Returns the local address of the connection to QP `peer_qpn` at `peer`, or NULL if there is no
 * such connection. The address belongs to that connection's id.
 */
const struct uroce_addr *uroce_cm_source_toward(struct uroce_cm *cm, const struct uroce_addr *peer,
						uint32_t peer_qpn);

/* Returns the number of ids. A destroyed id counts while it waits for a DREP, not in time-wait. */
unsigned int uroce_cm_id_count(const struct uroce_cm *cm);

#ifdef __cplusplus
}
#endif
