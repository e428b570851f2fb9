/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One engine's part of the transport, and the calls through which the engine drives it.
 *
 *   rx.c         checks a packet against its QP, and passes it to the responder or the completer
 *   requester/   sends requests, completes them from their responses, and retries
 *   responder/   executes the peer's requests, answers duplicates, and sends the responses
 *   tx/          picks the QPs that send next, builds headers, and holds QPs back from a full link
 *   qp/          a QP's struct, types, states, errors and counters
 *   queues/      posting, work queues, CQs and SRQs
 *   congestion/  CNPs, DCQCN, rate limits and the congestion window
 *   loss/        selective retransmission, and long READs in pieces
 *   local/       direct access, wake-ups and timeouts between the processes of the local device
 *   xrc/         XRC's domains, and the targets that engines and processes share
 *
 * "IBA" in a comment is the InfiniBand Architecture Specification, volume 1.
 */
#pragma once

#include "base/timer.h"
#include "memory/memory.h"
#include "net/net.h"
#include "transport/event_log.h"
#include "transport/local/state.h"
#include "transport/observer.h"
#include "transport/own_faults.h"
#include "transport/settings.h"
#include "transport/tx/peer.h"
#include "transport/xrc/state.h"
#include "uroce_transport.h"
#include "wire/icrc_batch.h"
#include "wire/packet.h"

#define QPN_INDICES (1U << QPN_INDEX_BITS)
#define MEMBER_BUCKETS 1024

/* What a device's engines have in common. */
struct transport_shared {
	const char *name;	/* the device's */
	_Atomic uint32_t speed; /* the link's, in Mb/s */
	struct own_faults own_faults;
	uroce_async_handler *async_handler;
	void *async_context;
	atomic_uint members[MEMBER_BUCKETS]; /* multicast members on all engines, by group hash */
	struct xrc_shared xrc;
};

/* What an engine gives its transport. All that it points to must outlive the transport. */
struct transport_config {
	unsigned int index; /* the engine's */
	unsigned int burst; /* the most requests, and the most responses, that one step sends */
	const struct uroce_clock *clock;
	const struct uroce_link *link;
	const struct uroce_allocator *allocator;
	struct net *net;
	struct memory *memory;
	struct transport_shared *shared;
	const struct device_settings *settings;
	const struct stats_store *stats_store;
	unsigned int writer; /* the engine's, in `stats_store` */
	stats_slot *slab;
};

/* tx/scheduler.c: the ready lists. */
struct tx_scheduler {
	/* batching.c */
	uint8_t may_hold;
	uint8_t holds; /* in this step */
	bool has_held_acks;
	uint32_t frames_since_acks;

	TAILQ_HEAD(tx_peer_list, tx_peer) peers; /* that have QPs with requests to send */
	struct qp_list responders;		 /* QPs with responses to send */
	/* For UC and UD, and for QPs that have timed out, whose retries must leave on time. */
	struct tx_peer unlimited;
};

/* tx/scheduler.c: times in which the link held frames back, as a paused port does. */
struct link_stall {
	uint64_t since; /* of the present backlog, or 0 */
	uint64_t began; /* these two are of the latest backlog that was long */
	uint64_t ended;
};

/* rx.c: consecutive packets for one QP, which are counted together. */
struct rx_run {
	struct uroce_qp *qp;
	uint32_t packets;
	uint32_t bytes;
	uint32_t multicast_packets;
};

/* qp/qp.c: the QPs, by the low bits of their numbers. */
struct qp_table {
	struct uroce_qp **by_index;
	unsigned int qpn_prefix; /* a QPN's top bits: the engine's index, or the process slot */
	uint32_t next_index;	 /* where the search for a free index starts */
	uint32_t end;		 /* no QP has ever had this index or a later one */
	uint32_t count;
};

/* packet_pool.c: the buffers for packets that must wait. */
struct packet_pool {
	unsigned int in_use;
	STAILQ_HEAD(queued_packets, queued_packet) spares;
	struct timer timer; /* frees the spares */
};

/* multicast.c: each member is in two hash tables. */
struct multicast_table {
	atomic_uint member_count; /* other engines read it */
	LIST_HEAD(member_list, member) by_group[MEMBER_BUCKETS];
	struct member_list by_qp[MEMBER_BUCKETS];
};

/* The fields that every step uses come first, and the large tables last. */
struct transport {
	struct engine_port port;

	/* The engine sets these in each step. */
	uint64_t now;
	bool requests_first;  /* send requests before acknowledgements */
	bool rx_is_behind;    /* the link may hold further frames */
	bool counts_optional; /* some bit of `optional` is set */
	struct optional_counters optional;
	const _Atomic uint32_t *enabled_changes; /* in the statistics store */
	uint32_t enabled_changes_seen;		 /* when `optional` was filled */

	bool cq_overran; /* the QPs of an overrun CQ have yet to be failed */

	/* From struct transport_config. */
	unsigned int index;
	unsigned int burst;
	unsigned int writer;
	const struct uroce_clock *clock;
	const struct uroce_link *link;
	const struct uroce_allocator *allocator;
	struct net *net;
	struct memory *memory;
	struct fault_queue *faults;
	struct transport_shared *shared;
	const struct device_settings *settings;
	const struct stats_store *stats_store;

	struct rx_run rx_run;
	struct qp_table qps;
	struct tx_scheduler tx;
	struct link_stall link_stall;
	struct transport_local local;
	struct transport_xrc xrc;
	struct icrc_batch icrc_batch;
	struct wheel wheel;
	/* responder/resp_tx.c copies long READ responses through this buffer. */
	uint8_t staged_response[ROCE_MAX_MTU + 2 * RTE_CACHE_LINE_MIN_SIZE];

	unsigned int auto_changes; /* the value in `settings` that the QPs' counter sets reflect */
	uint32_t gsi_psn;
	struct packet_pool packet_pool;
	unsigned int recovery_count; /* loss/recovery.c */
	struct log_limiter log_limiter;
	struct transport_observer *observer; /* or NULL */
	struct multicast_table multicast;
	struct tx_peer_table tx_peers;
};

/* A QPN's top bits: its engine's index or, on a shared device, its process slot. */
static inline unsigned int qpn_engine(uint32_t qpn)
{
	return qpn >> QPN_INDEX_BITS;
}

/* Whether the host's network stack carries the frames for `peer`. */
static inline bool transport_uses_host_stack(const struct transport *transport,
					     const struct uroce_addr *peer)
{
	return transport->link->host_stack != NULL && !net_has_addr(transport->net, peer);
}

/* Whether `peer` is beyond the device's processes, so that what the link knows of those is void. */
static inline bool transport_leaves_host(const struct transport *transport,
					 const struct uroce_addr *peer)
{
	return transport->link->uplink_capacity != 0 && !net_has_addr(transport->net, peer);
}

/* The latest process in `proc_slot`; all zeros unless the device is shared. */
static inline struct proc_id transport_proc_id(const struct transport *transport,
					       unsigned int proc_slot)
{
	struct uroce_link_procs *procs = transport->link->procs;

	if (procs == NULL)
		return (struct proc_id){0};
	return (struct proc_id){proc_slot, procs->generation_of(procs, proc_slot)};
}

/* The same for a slot that a peer at `addr` has named, which means nothing on another host. */
static inline struct proc_id transport_peer_proc(const struct transport *transport,
						 const struct uroce_addr *addr,
						 unsigned int proc_slot)
{
	if (transport_leaves_host(transport, addr))
		return (struct proc_id){0};
	return transport_proc_id(transport, proc_slot);
}

/* The link's `absent_peer_hint`, unless `peer` is on another host. */
static inline const char *transport_absent_peer_hint(const struct transport *transport,
						     const struct uroce_addr *peer)
{
	return transport_leaves_host(transport, peer) ? NULL : transport->link->absent_peer_hint;
}

/* Tells the user why `peer` has never answered, if the link knows. Returns the cause, or NULL. */
static inline const char *transport_explain_silence(const struct transport *transport,
						    const struct uroce_addr *peer)
{
	struct uroce_link_host_stack *stack = transport->link->host_stack;

	return transport_uses_host_stack(transport, peer) ? stack->explain_silence(stack, peer)
							  : NULL;
}

/* What went wrong at this end in the last `span_ns`, as a clause; or NULL. */
static inline const char *transport_own_fault(const struct transport *transport, uint64_t span_ns)
{
	return own_faults_describe(&transport->shared->own_faults, span_ns, transport->now);
}

static inline void transport_solicit(struct transport *transport, struct neighbour *neighbour)
{
	net_solicit(transport->net, &transport->port, neighbour, transport->now);
}

/* `transport` must be zeroed first. It needs transport_fini even if this fails. */
int transport_init(struct transport *transport, const struct transport_config *config);
void transport_fini(struct transport *transport);
/* Copies the store's settings of the optional counters to where the data path tests them. */
void transport_sync_optional_counters(struct transport *transport);

static inline void transport_update_optional_counters(struct transport *transport)
{
	if (unlikely(atomic_load_explicit(transport->enabled_changes, memory_order_relaxed) !=
		     transport->enabled_changes_seen))
		transport_sync_optional_counters(transport);
}

struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn);
void transport_raise_event(struct transport *transport, enum uroce_async_type type, void *object,
			   void *object_context);

/*
 * Handles a packet whose ICRC is valid. Call it between memory_enter and memory_leave. It returns
 * the counter of the drop, or CNT_NONE. It counts a drop for the QP's counter set, and the caller
 * counts the drop for the port.
 */
enum counter transport_receive(struct transport *transport, const struct packet *packet);
/*
 * transport_receive for a multicast packet, which goes to each member on this engine. `so_far` is
 * the result from the engines before this one. Returns CNT_NONE once any QP has accepted the
 * packet.
 */
enum counter multicast_receive(struct transport *transport, const struct packet *packet,
			       enum counter so_far);
/* Finishes the counting. Call it after the last packet of a received burst. */
void transport_end_burst(struct transport *transport);

/* Lets the ready QPs send. Returns the number of packets. */
unsigned int transport_send(struct transport *transport);
/* Appends the pending ICRCs, and flushes the link. */
void transport_flush(struct transport *transport);
/* When the next step is due. `held_back`: the engine has other work that waits for room. */
uint64_t transport_next_timer(const struct transport *transport, bool held_back);

/* Resumes the QPs whose page faults the pager has resolved. Returns the number of faults. */
unsigned int transport_reap_faults(struct transport *transport);
/* Makes requests to the process `exited` fail soon, without using up their retries. */
void transport_handle_peer_exit(struct transport *transport, struct proc_id exited);
/* Moves every QP that is not bound by hand to the counter set that the automatic mode selects. */
int transport_apply_auto_mode(struct transport *transport);

/* The engine's side of uroce_cq_create and uroce_srq_create. */
int cq_create(struct transport *transport, uint32_t depth, struct uroce_cq **cq);
int srq_create(struct transport *transport, struct uroce_pd *pd, const struct uroce_srq_attr *attr,
	       void *context, struct uroce_srq **srq);
