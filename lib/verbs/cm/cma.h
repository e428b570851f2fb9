/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's half of rdma_cm, on top of lib/cm: ids, ports and events. QPs are librdmacm's
 * business. The engine lock protects every field here that is not atomic.
 */
#pragma once

#include <errno.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>

#include <rte_common.h>

#include "transport/qp/type.h"
#include "verbs/cm/ucma.h"
#include "verbs/device/device.h"
#include "wire/roce.h"

#define CMA_MULTICAST_HOP_LIMIT 64
#define CMA_RETRY_LIMIT 7
#define CMA_QKEY 0x01234567 /* RDMA_UDP_QKEY */
#define CMA_NO_HANDLE UINT32_MAX

/* Linux's enum rdma_cm_event_type. librdmacm's header has it, but conflicts with the kernel's. */
enum cma_event_type {
	CMA_EVENT_ADDR_RESOLVED = 0,
	CMA_EVENT_ADDR_ERROR = 1,
	CMA_EVENT_ROUTE_RESOLVED = 2,
	CMA_EVENT_CONNECT_REQUEST = 4,
	CMA_EVENT_CONNECT_RESPONSE = 5,
	CMA_EVENT_UNREACHABLE = 7,
	CMA_EVENT_REJECTED = 8,
	CMA_EVENT_ESTABLISHED = 9,
	CMA_EVENT_DISCONNECTED = 10,
	CMA_EVENT_MULTICAST_JOIN = 12,
	CMA_EVENT_TIMEWAIT_EXIT = 15,
	CMA_EVENT_USER = 18,
	CMA_EVENT_INTERNAL = 19,
};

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

/* One open file. */
struct cma_channel {
	_Atomic unsigned int refs; /* of its descriptor, its ids, and the commands under way */
	_Atomic unsigned int pops; /* tells which queue a reader tries first */
	_Atomic unsigned int adds; /* shows a reader that an event came while it searched */
	unsigned int queue_count;
	struct event_queue queues[]; /* one for each device, all behind one descriptor */
};

struct cma_event {
	struct rdma_ucm_event_resp response;
	struct cma_id *id;
	struct cma_membership *membership; /* of a MULTICAST_JOIN */
	struct event queued;
	TAILQ_ENTRY(cma_event) id_link;
};

struct cma_membership {
	uint32_t handle;
	uint32_t events_reported;
	int host_socket; /* makes the host a member; or -1 */
	LIST_ENTRY(cma_membership) link;
};

union cma_address {
	struct sockaddr any;
	struct sockaddr_in6 ipv6;
};

struct cma_id {
	_Atomic unsigned int refs; /* of its handle, and the commands under way */
	uint32_t handle;
	uint64_t uid; /* librdmacm's name for it; 0 until a request is accepted */
	enum rdma_ucm_port_space space;
	enum uroce_qp_type qp_type;
	struct verbs_device *dev;
	bool has_device; /* the program knows `dev` */
	bool is_destroyed;
	_Atomic enum cma_state state;
	unsigned int generation; /* the device's, when the id was last used */
	LIST_ENTRY(cma_id) active_link;
	uint32_t number; /* for monitor/resource_snapshot.c */

	/* Events */
	struct cma_channel *_Atomic channel;
	TAILQ_HEAD(cma_events, cma_event) events; /* those queued in its channel */
	_Atomic uint32_t events_reported;	  /* librdmacm waits for as many acknowledgements */

	/* rdma_set_option */
	uint8_t tos;
	uint8_t ack_timeout;
	bool has_ack_timeout;
	bool reuseaddr;
	bool afonly;

	/* Binding and listening */
	union cma_address source;
	struct cma_port *port;		 /* NULL unless the id has reserved a port */
	struct uroce_local_port binding; /* that reservation, as the local link knows it */
	LIST_ENTRY(cma_id) port_link;
	TAILQ_HEAD(, cma_id) requests; /* a listener's new ids that the program has not seen */
	unsigned int backlog_left;
	struct cma_id *listener; /* while this id is among its `requests` */
	TAILQ_ENTRY(cma_id) request_link;
	/* A listener on a wildcard address has a hidden id on each further device. */
	struct cma_id *next_hidden;
	struct cma_id *hidden_for; /* the program's listener, or NULL */

	/* The connection */
	union cma_address peer;
	struct uroce_cm_id *core;
	struct {
		enum ibv_mtu mtu; /* 0 until the route is resolved */
		uint8_t traffic_class;
		uint8_t timeout;
	} path;
	bool knows_peer_qp;
	bool grants_reads;
	bool peer_retries_for_ever;
	bool gave_long_rnr_timer;
	bool called_disconnect;
	bool left_time_wait;

	LIST_HEAD(, cma_membership) memberships;
};

/* RDMA_USER_CM_CMD_WRITE_CM_EVENT, as far as its argument. Older kernels' headers lack it. */
struct cma_write_event {
	uint32_t id;
	uint32_t reserved;
	uint32_t event;
	uint32_t status;
	uint64_t arg;
};

/* A command under way. */
struct cma_command {
	struct cma_channel *channel; /* that it was written to */
	struct cma_id *id;	     /* that it names, if any */
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id; /* also to leave a group */
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join_ip_mcast;
		struct cma_write_event write_event;
	} in;
	union {
		uint32_t handle;
		uint32_t events_reported;
		struct rdma_ucm_query_route_resp route;
		struct ib_uverbs_qp_attr qp_attr;
		struct rdma_ucm_event_resp event;
	} out; /* zeros at first */
};

/* Returns 0 or a negative errno. The table in commands.c says whether it runs with the lock. */
typedef int cma_command_handler(struct cma_command *command);

static inline bool cma_is_datagram(const struct cma_id *id)
{
	return qp_type_info(id->qp_type)->datagram;
}

static inline bool cma_is_reliable(const struct cma_id *id)
{
	return qp_type_info(id->qp_type)->reliable;
}

/* handles.c. Any thread may call these, with or without the engine lock. */
enum cma_handle_kind {
	CMA_ID_HANDLE,
	CMA_GROUP_HANDLE, /* of a membership; it leads to the member */
	CMA_HANDLE_KINDS,
};

int cma_handle_add(enum cma_handle_kind kind, struct cma_id *id, uint32_t *handle);
void cma_handle_remove(enum cma_handle_kind kind, uint32_t handle);
/* The id with a new reference, or NULL. */
struct cma_id *cma_handle_get(enum cma_handle_kind kind, uint32_t handle);
/* The same for the channel's first id from `*handle` on. It moves `*handle` past that id. */
struct cma_id *cma_handle_get_next(const struct cma_channel *channel, uint32_t *handle);
int cma_descriptor_add(int descriptor, struct cma_channel *channel);
/* The channel with a new reference, or NULL. */
struct cma_channel *cma_descriptor_get(int descriptor);
/* The channel with the descriptor's reference, or NULL. */
struct cma_channel *cma_descriptor_remove(int descriptor);

/* id.c */
cma_command_handler cma_create_id, cma_destroy_id;
/* An id with one reference and no handle. NULL if there is no memory. */
struct cma_id *cma_id_alloc(struct verbs_device *dev, struct cma_channel *channel,
			    enum rdma_ucm_port_space space, enum uroce_qp_type type);
void cma_id_put(struct cma_id *id);
/* Starts the id's device and enters it. -EBADF: the id is from before a fork or a stop. */
int cma_enter(struct cma_id *id);
/*
 * Moves an id that is idle or bound to a wildcard address to another device, with its port and its
 * events. Call it without the engine lock.
 */
int cma_id_move(struct cma_id *id, struct verbs_device *dev);
/* Takes the id out of CMA_IDLE. */
void cma_id_activate(struct cma_id *id, enum cma_state state);
/* Releases the id's port and ends its connection. No further event comes. */
void cma_id_close(struct cma_id *id);
/* Drops the id's first reference. Call these two without the engine lock. */
void cma_id_destroy(struct cma_id *id);
void cma_destroy_hidden_ids(struct cma_id *listener);

/* channel.c */
cma_command_handler cma_migrate_id;
static inline struct event_queue *cma_queue_of(const struct cma_id *id)
{
	return &id->channel->queues[id->dev->index];
}

/* Waits as event_queue_wait does, and leaves the event's device entered. */
int cma_channel_wait(struct cma_channel *channel, struct cma_event **event);
void cma_channel_add(struct cma_channel *channel, struct cma_event *event);
void cma_channel_put(struct cma_channel *channel);

/* event.c */
cma_command_handler cma_get_event, cma_write_event;
/* Queues an event, which the caller may fill in until it unlocks. NULL if there is no memory. */
struct cma_event *cma_queue_event(struct cma_id *id, enum cma_event_type type, int status);
void cma_requeue_event(struct cma_event *event);
void cma_dequeue_event(struct cma_event *event);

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
struct ib_uverbs_ah_attr cma_ah_attr(struct verbs_device *dev, const struct uroce_addr *source,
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
cma_command_handler cma_bind, cma_listen, cma_resolve_addr, cma_resolve_route, cma_query_route;

/* options.c */
cma_command_handler cma_set_option;

/* handler.c */
/* lib/cm's handler. A request's context is its struct cma_port, and other events' is their id. */
void cma_handle_event(const struct uroce_cm_event *event);
/* The program has seen the request, so the id leaves its listener's backlog. */
void cma_leave_backlog(struct cma_id *id);

/* connect.c */
cma_command_handler cma_connect, cma_accept, cma_reject, cma_notify, cma_disconnect;

/* qp_attr.c */
cma_command_handler cma_init_qp_attr;
/* For the passive side, whose QP is connected before we know the peer's RNR retry count. */
void cma_shorten_rnr_timer(const struct cma_id *id, uint32_t qpn);

/* multicast.c */
cma_command_handler cma_join_multicast, cma_leave_multicast;
void cma_free_memberships(struct cma_id *id);
