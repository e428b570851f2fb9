/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * librdmacm over lib/cm. The engine's holder has all state here that is not atomic. The ibv_* calls
 * hold the engine themselves, so they are made outside it: QPs move when the program takes an
 * event.
 */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>

#include <rte_common.h>

#include "verbs/event/unacked.h"
#include "verbs/event/queue.h"
#include "verbs/device/device.h"
#include "wire/roce.h"

#define CMA_HOP_LIMIT 64
#define CMA_RETRY_LIMIT 7

enum cma_state {
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_ADDR_RESOLVED,
	CMA_ROUTE_RESOLVED,
	CMA_CONNECTING, /* from the request on, until it is ended */
	CMA_DISCONNECTED,
	CMA_CLOSED, /* refused, given up or shut; for datagrams, answered */
};

struct cma_channel {
	struct rdma_event_channel public;
	struct event_queue queue;
	_Atomic unsigned int users; /* its creator, its ids, and threads that wait on it */
};

struct cma_event {
	struct rdma_cm_event public;
	struct event queued;
	TAILQ_ENTRY(cma_event) of_id;
	struct cma_id *debtor; /* whose destruction waits for the acknowledgement */
	bool attaches;	       /* a full member's join */
	_Alignas(max_align_t) uint8_t data[UROCE_CM_REPLY_DATA]; /* programs cast it */
};

struct cma_id {
	struct rdma_cm_id public;
	_Atomic enum cma_state state;
	unsigned int generation; /* once it is past CMA_IDLE */
	LIST_ENTRY(cma_id) started;
	bool is_synchronous;
	TAILQ_HEAD(, cma_event) events; /* that wait in its channel */
	struct acks acks;
	bool has_local_events;		/* it has had some, in `generation` */
	struct rdma_addrinfo *addrinfo; /* until rdma_query_addrinfo takes it */

	uint8_t tos;
	uint8_t ack_timeout;
	bool has_ack_timeout;
	bool reuses_address;
	bool has_one_family;

	struct cma_port *port;	       /* NULL unless it was bound explicitly */
	struct uroce_local_port claim; /* on the local device, while it has `port` */
	LIST_ENTRY(cma_id) on_port;
	/* A listener's requests that the program has not seen. */
	TAILQ_HEAD(, cma_id) requests;
	unsigned int room;
	struct cma_id *listener;
	TAILQ_ENTRY(cma_id) request;
	struct ibv_qp_init_attr *request_qp; /* from rdma_create_ep */

	struct uroce_cm_id *wire;
	struct ibv_sa_path_rec path;
	bool knows_peer_qp;
	bool grants_reads;
	bool peer_retries_for_ever;
	bool has_failed; /* CONNECT_ERROR was its last event */
	bool called_disconnect;
	bool left_time_wait;

	LIST_HEAD(, cma_membership) memberships;
};

static inline struct cma_id *cma_id_of(struct rdma_cm_id *id)
{
	return (struct cma_id *)id;
}

static inline struct cma_channel *cma_channel_of(struct rdma_event_channel *channel)
{
	return (struct cma_channel *)channel;
}

static inline bool cma_is_datagram(const struct cma_id *id)
{
	return id->public.qp_type == IBV_QPT_UD;
}

/* device.c: what all ids share. None of these holds the engine. */
struct cma_device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	uint8_t max_rd_atomic;
	enum ibv_mtu mtu;
};
extern struct cma_device cma_device;
int cma_device_open(void);
void cma_device_atfork_child(void);

/* id.c */
struct cma_id *cma_id_new(struct rdma_event_channel *channel, void *context,
			  enum rdma_port_space space, enum ibv_qp_type type);
int cma_id_open(struct rdma_event_channel *channel, void *context, enum rdma_port_space space,
		enum ibv_qp_type type, struct rdma_cm_id **id);
/* Holds the engine. -EBADF: the id is the parent's of a fork. */
int cma_enter(struct cma_id *id);
/* Lets go of the engine, and passes `error` on. */
int cma_leave(int error);
void cma_id_start(struct cma_id *id, enum cma_state state);
void cma_id_give_device(struct cma_id *id);
void cma_shut_ids_of(const struct cma_channel *channel);

/* channel.c */
void cma_channel_get(struct cma_channel *channel);
void cma_channel_put(struct cma_channel *channel);
/* Queues an event, which the holder may then fill. NULL if there is no memory. */
struct cma_event *cma_post(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_unpost(struct cma_event *event);
void cma_owe_ack(struct cma_event *event, struct cma_id *debtor);
void cma_ack_kept_event(struct cma_id *id);

/* event.c */
/* Ends a call as the ABI wants. For a synchronous id, it first waits for the call's event. */
int cma_complete(struct cma_id *id, int error);

/* address.c */
/* 0 unless it is IPv4 or IPv6. */
socklen_t cma_address_length(const struct sockaddr *address);
uint16_t cma_address_port(const struct sockaddr *address);
void cma_address_set_port(struct sockaddr *address, uint16_t port);
void cma_address_set(struct sockaddr *address, int family, const struct uroce_addr *ip,
		     uint16_t port);
bool cma_ip_is_wildcard(const struct uroce_addr *ip);
struct uroce_addr cma_loopback_like(const struct uroce_addr *ip);
struct ibv_ah_attr cma_ah_attr(const struct uroce_addr *source, const struct uroce_addr *peer,
			       uint8_t traffic_class);

/* host.c */
/* Our address for talking to `peer`, or why there is no way there. */
int cma_host_route(const struct uroce_addr *peer, struct uroce_addr *source);

/* ports.c */
/* Takes the port of the id's source address, or chooses one. */
int cma_port_bind(struct cma_id *id);
void cma_port_unbind(struct cma_id *id);
/* After an option has changed what a bound id needs. */
int cma_port_update(struct cma_id *id);
int cma_port_listen(struct cma_id *id);
struct cma_id *cma_port_find_listener(struct cma_port *port, const struct uroce_addr *ip);
/* For an id that only connects. Nothing is routed by such a port, so it is not reserved. */
uint16_t cma_port_ephemeral(void);
void cma_ports_atfork_child(void);

/* resolve.c */
void cma_describe_ends(struct cma_id *id);
void cma_describe_path(struct cma_id *id, uint8_t traffic_class, enum ibv_mtu mtu, uint8_t timeout);

/* handler.c: events of lib/cm. The context of a request is a port, and otherwise an id. */
void cma_handle(const struct uroce_cm_event *event);
void cma_forget_listener(struct cma_id *id);

/* connect.c */
int cma_establish(struct cma_id *id);

/* qp_attr.c: these move the id's QP, if it has one. They do not hold the engine. */
int cma_qp_start(struct cma_id *id, struct ibv_qp *qp);
/* RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH stand for what the peer has asked for. */
int cma_qp_connect(struct cma_id *id, uint8_t responder_resources, uint8_t initiator_depth);
int cma_qp_fail(struct cma_id *id);

/* multicast.c */
void cma_free_memberships(struct cma_id *id);
