/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * librdmacm on top of lib/cm. The engine lock protects every field here that is not atomic. The
 * ibv_* calls that move an id's QP are made without that lock, when the program reads the id's
 * event.
 */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>

#include <rte_common.h>

#include "transport/qp/type.h"
#include "verbs/device/device.h"
#include "verbs/event/unacked.h"
#include "wire/roce.h"

#define CMA_MULTICAST_HOP_LIMIT 64
#define CMA_RETRY_LIMIT 7

enum cma_state {
	CMA_IDLE,
	CMA_BOUND,
	CMA_LISTENING,
	CMA_ADDR_RESOLVED,
	CMA_ROUTE_RESOLVED,
	CMA_CONNECTING, /* from the REQ on, and also while it is connected */
	CMA_DISCONNECTED,
	CMA_CLOSED, /* rejected, timed out or closed; a UD id also once its SIDR is answered */
};

struct cma_channel {
	struct rdma_event_channel public;
	_Atomic unsigned int refs; /* of its creator, its ids, and the threads that wait on it */
	_Atomic unsigned int pops; /* tells which queue a reader tries first */
	_Atomic unsigned int adds; /* shows a reader that an event came while it searched */
	unsigned int queue_count;
	struct event_queue queues[]; /* one for each device, all behind one descriptor */
};

struct cma_event {
	struct rdma_cm_event public;
	struct event queued;
	TAILQ_ENTRY(cma_event) id_link;
	struct cma_id *acked_on; /* the id whose destruction waits for this event's ack */
	bool attaches_qp;	 /* it reports a full member's join of a multicast group */
	_Alignas(max_align_t) uint8_t data[UROCE_CM_REPLY_DATA]; /* programs cast it to structs */
};

struct cma_id {
	struct rdma_cm_id public;
	struct verbs_device *dev;
	_Atomic enum cma_state state;
	unsigned int generation; /* the device's, when the id left CMA_IDLE or got a local event */
	LIST_ENTRY(cma_id) active_link;
	uint32_t number; /* for monitor/resource_snapshot.c */

	/* Events */
	bool is_synchronous; /* it has a private channel, on which each call waits */
	TAILQ_HEAD(cma_events, cma_event) events; /* those queued in its channel */
	struct unacked_events unacked;
	bool has_local_events;		/* it has had some in `generation`: see local_events.c */
	struct rdma_addrinfo *addrinfo; /* until rdma_query_addrinfo takes it */

	/* rdma_set_option */
	uint8_t tos;
	uint8_t ack_timeout;
	bool has_ack_timeout;
	bool reuseaddr;
	bool afonly;

	/* Binding and listening */
	struct cma_port *port;		 /* NULL unless the id has reserved a port */
	struct uroce_local_port binding; /* that reservation, as the local link knows it */
	LIST_ENTRY(cma_id) port_link;
	TAILQ_HEAD(, cma_id) requests; /* a listener's new ids that the program has not seen */
	unsigned int backlog_left;
	struct cma_id *listener; /* while this id is among its `requests` */
	TAILQ_ENTRY(cma_id) request_link;
	/* A listener on a wildcard address has a hidden id on each further device. */
	struct cma_id *next_hidden;
	struct cma_id *hidden_for;	     /* the program's listener, or NULL */
	struct ibv_qp_init_attr *request_qp; /* from rdma_create_ep, for each new id's QP */

	/* The connection */
	struct uroce_cm_id *core;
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
	return qp_type_info(id->public.qp_type)->datagram;
}

static inline bool cma_is_reliable(const struct cma_id *id)
{
	return qp_type_info(id->public.qp_type)->reliable;
}

/* id.c */
struct cma_id *cma_id_alloc(struct verbs_device *dev, struct rdma_event_channel *channel,
			    void *context, enum rdma_port_space space, enum ibv_qp_type type);
/* As rdma_create_id, with a QP type. It returns a negative errno. */
int cma_id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space space,
		  enum ibv_qp_type type, struct rdma_cm_id **id);
/* Starts the id's device and enters it. -EBADF: the id is from before a fork or a stop. */
int cma_enter(struct cma_id *id);
/*
 * Moves an id that is idle or bound to a wildcard address to another device, with its port and its
 * events. Call it without the engine lock.
 */
int cma_id_move(struct cma_id *id, struct verbs_device *dev);
/* Takes the id out of CMA_IDLE. */
void cma_id_activate(struct cma_id *id, enum cma_state state);
/* Without the engine lock. */
void cma_destroy_hidden_ids(struct cma_id *listener);
/* Releases the id's port and ends its connection. No further event comes. */
void cma_id_close(struct cma_id *id);

/* channel.c */
static inline struct event_queue *cma_queue_of(const struct cma_id *id)
{
	return &cma_channel_of(id->public.channel)->queues[id->dev->index];
}

/* Waits as event_queue_wait does, and leaves the event's device entered. */
int cma_channel_wait(struct cma_channel *channel, struct cma_event **event);
void cma_requeue_event(struct cma_event *event);
void cma_channel_get(struct cma_channel *channel);
void cma_channel_put(struct cma_channel *channel);
/* Queues an event, which the caller may fill in until it unlocks. NULL if there is no memory. */
struct cma_event *cma_queue_event(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_dequeue_event(struct cma_event *event);
/* Makes the destruction of `id` wait until the program acknowledges the event. */
void cma_expect_ack(struct cma_event *event, struct cma_id *id);
/* Acknowledges the event that a synchronous call has left in `id->public.event`. */
void cma_ack_kept_event(struct cma_id *id);

/* event.c */
/* Returns 0 or -1, as the ABI wants. For a synchronous id, it first waits for the call's event. */
int cma_complete(struct cma_id *id, int error);
/* device_leave, and then cma_complete. */
int cma_leave_and_complete(struct cma_id *id, int error);

/* address.c */
/* 0 unless the address is IPv4 or IPv6. */
socklen_t cma_address_length(const struct sockaddr *address);
uint16_t cma_address_port(const struct sockaddr *address);
void cma_address_set_port(struct sockaddr *address, uint16_t port);
void cma_address_set(const struct verbs_device *dev, struct sockaddr *address, int family,
		     const struct uroce_addr *ip, uint16_t port);
bool cma_ip_is_wildcard(const struct uroce_addr *ip);
/* 127.0.0.1 or ::1, by the family of `ip`. */
struct uroce_addr cma_loopback_like(const struct uroce_addr *ip);
struct ibv_ah_attr cma_ah_attr(struct verbs_device *dev, const struct uroce_addr *source,
			       const struct uroce_addr *peer, uint8_t traffic_class);

/* route.c */
/* The device for an address to bind, or to reach. Either may be NULL. Call it without the lock. */
struct verbs_device *cma_pick_device(const struct sockaddr *source, const struct sockaddr *peer);
/* The largest MTU that both the port and the route to the id's peer allow. */
enum ibv_mtu cma_route_mtu(const struct cma_id *id);
/*
 * Finds our source address for `peer`, or returns why the peer can't be reached. `source` comes in
 * as the address that is bound.
 */
int cma_route(struct verbs_device *dev, const struct uroce_addr *peer, struct uroce_addr *source);

/* ports.c */
/* Reserves the port of the id's source address, or if that is 0, a free port. */
int cma_port_bind(struct cma_id *id);
void cma_port_unbind(struct cma_id *id);
/* After an option has changed what a bound id reserves. */
int cma_port_update(struct cma_id *id);
int cma_port_listen(struct cma_id *id);
struct cma_id *cma_port_find_listener(struct cma_port *port, const struct uroce_addr *ip);
/* A source port for an id that only connects. No message is routed by it, so it is not reserved. */
uint16_t cma_port_ephemeral(struct verbs_device *dev);

/* resolve.c */
/* Gives the id its device, and the GIDs of its two addresses. */
void cma_attach_to_device(struct cma_id *id);
void cma_set_path(struct cma_id *id, uint8_t traffic_class, enum ibv_mtu mtu, uint8_t timeout);

/* handler.c */
/* lib/cm's handler. A request's context is its struct cma_port, and other events' is their id. */
void cma_handle_event(const struct uroce_cm_event *event);
/* The program has seen the request, so the id leaves its listener's backlog. */
void cma_leave_backlog(struct cma_id *id);

/* connect.c */
int cma_establish(struct cma_id *id);

/* qp_attr.c. These move the id's QP, if it has one. Call them without the engine lock. */
/* To INIT, or a UD QP to RTS. */
int cma_qp_init(struct cma_id *id, struct ibv_qp *qp);
/* To RTS. RDMA_MAX_RESP_RES and RDMA_MAX_INIT_DEPTH stand for what the peer has asked for. */
int cma_qp_connect(struct cma_id *id, uint8_t responder_resources, uint8_t initiator_depth);
int cma_qp_to_error(struct cma_id *id);

/* multicast.c */
void cma_free_memberships(struct cma_id *id);
