/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's share of the transport: its QPs, their timers, and their turns to send. */
#pragma once

#include "base/timer.h"
#include "memory/memory.h"
#include "transport/tx/hdr_template.h"
#include "transport/event_log.h"
#include "transport/tx/peer.h"
#include "transport/settings.h"
#include "uroce_transport.h"
#include "wire/packet.h"

#define QPN_SLOTS (1U << QPN_SLOT_BITS)
#define MEMBER_BUCKETS 1024
#define ROUTE_BUCKETS 2048

/* What a device's engines have in common. */
struct transport_shared {
	_Atomic uint32_t speed; /* the link's, in Mb/s */
	uroce_async_handler *async_handler;
	void *async_context;
	atomic_uint members[MEMBER_BUCKETS]; /* of the groups with each hash, on all engines */
};

/* Trouble that fails no QP here, but is known only here. */
struct remark {
	const char *reason;
	uint64_t at;
	uint32_t qpn;
};

#define REMARK_REASONS 16

STAILQ_HEAD(held_packets, held_packet);

struct transport {
	struct port port;
	uint64_t now;
	TAILQ_HEAD(route_list, route) turns; /* with requests to send */
	struct qp_list responders;	     /* with responses to send */
	uint32_t inflight_limit;
	unsigned int index;
	unsigned int number;	       /* in its QPNs: its index, or its process's seat */
	const struct uroce_link *link; /* for its capabilities */
	unsigned int burst;
	bool cq_overran;
	bool answers_first;   /* in this step, requests leave before acknowledgements */
	bool counts_optional; /* looked up once a step */
	const struct device_settings *settings;
	struct transport_shared *shared;
	struct net *net;
	struct memory *memory;
	struct fault_queue *faults;
	unsigned int held_packets; /* by responders that wait */
	struct held_packets spare_buffers;
	const struct uroce_allocator *allocator;

	/* Packets in a row for one QP, not yet counted. */
	struct {
		struct uroce_qp *qp;
		uint32_t packets;
		uint32_t bytes;
		uint32_t to_group; /* of those packets */
	} run;

	struct uroce_qp **qps;
	uint32_t next_slot;
	uint32_t slots_end; /* no QP has ever been at or past this one */
	uint32_t qp_count;

	const struct stats_store *stats_store;
	unsigned int writer;
	unsigned int auto_changes; /* that its QPs have followed */

	LIST_HEAD(, route) routes;
	/* For UC and UD, and for QPs that have timed out, so that their retries keep to their
	 * times. */
	struct route unlimited;
	atomic_uint member_count;
	LIST_HEAD(member_list, member) members[MEMBER_BUCKETS]; /* by group */
	struct icrc_batch icrc_batch;
	uint32_t gsi_psn;
	struct remark remarks[REMARK_REASONS]; /* the latest of each reason */
	struct wheel wheel;
	uint8_t staged_response[ROCE_MAX_MTU + 2 * RTE_CACHE_LINE_SIZE];
	struct timer spares_timer;			/* frees the spare buffers */
	struct member_list memberships[MEMBER_BUCKETS]; /* by QP */
	LIST_HEAD(route_bucket, route) route_buckets[ROUTE_BUCKETS];
};

static inline unsigned int qpn_engine(uint32_t qpn)
{
	return qpn >> QPN_SLOT_BITS;
}

static inline bool transport_has_ready_qps(const struct transport *transport)
{
	return !TAILQ_EMPTY(&transport->responders) || !TAILQ_EMPTY(&transport->turns);
}

/* Who has that seat now; all zeros unless the device is shared. */
static inline struct proc_id transport_proc_id(const struct transport *transport,
					       unsigned int proc_slot)
{
	struct uroce_link_procs *procs = transport->link->procs;

	if (procs == NULL)
		return (struct proc_id){0};
	return (struct proc_id){proc_slot, procs->generation_of(procs, proc_slot)};
}

static inline void transport_solicit(struct transport *transport, struct neighbour *neighbour)
{
	net_solicit(transport->net, &transport->port, neighbour, transport->now);
}

/* For UC and UD, which have no timeout to show that a neighbour has a new MAC. */
static inline void transport_refresh(struct transport *transport, struct neighbour *neighbour)
{
	if (unlikely(transport->now >= atomic_load(&neighbour->stale_at)))
		net_refresh(transport->net, &transport->port, neighbour, transport->now);
}

static inline struct stats_writer *transport_writer(const struct transport *transport)
{
	return &transport->stats_store->writers[transport->writer];
}

/*
 * The caller has set port, inflight_limit, index, link, burst, switches, shared, ledger, account,
 * net, memory and allocator.
 */
int transport_init(struct transport *transport);
void transport_fini(struct transport *transport);
struct uroce_qp *transport_find_qp(const struct transport *transport, uint32_t qpn);

/*
 * Takes a packet whose ICRC is right, between memory_enter and memory_leave. Returns the name of
 * its drop, or CNT_NONE. A QP's counter set counts that too, but the caller does for the port.
 * transport_end_burst follows the last one.
 */
enum counter transport_receive(struct transport *transport, const struct packet *packet);
/* The same for a group's members here. `so_far` is what earlier engines made of the packet. */
enum counter multicast_receive(struct transport *transport, const struct packet *packet,
			       enum counter so_far);
void transport_end_burst(struct transport *transport);
/* Lets QPs go on whose pages have come. Returns how many. */
unsigned int transport_reap_faults(struct transport *transport);
/* That process has ended, so requests to its QPs need not wait for their retries. */
void transport_handle_peer_exit(struct transport *transport, struct proc_id exited);
/* Moves its QPs to where the automatic mode wants them. */
int transport_apply_auto_mode(struct transport *transport);
void transport_free_buffers(struct transport *transport);
/* Gives the QPs their turns. Returns the number of packets sent. */
unsigned int transport_send(struct transport *transport);
void transport_flush(struct transport *transport);
/* `held_back`: the engine has work of its own that is waiting for room. */
uint64_t transport_next_timer(const struct transport *transport, bool held_back);

/* Logs an event, and returns whether it did. A peer can cause floods, so a reason is logged once a
 * second at most, and once a minute while it is about the same QP. */
bool transport_log_ratelimited(struct transport *transport, uint32_t qpn, const char *reason,
			       const char *format, ...) __attribute__((cold, format(printf, 4, 5)));

int cq_create(struct transport *transport, uint32_t depth, struct uroce_cq **cq);

int srq_create(struct transport *transport, struct uroce_pd *pd, const struct uroce_srq_attr *attr,
	       void *context, struct uroce_srq **srq);
void transport_raise_event(struct transport *transport, enum uroce_async_type type, void *object,
			   void *object_context);
