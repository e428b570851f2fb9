/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP. Its requester sends requests, and its completer takes their responses.
 * Its responder executes the peer's requests, and its reply side sends what they are owed.
 */
#pragma once

#include "base/host.h"
#include "transport/cq.h"
#include "transport/wqe.h"

/* Whatever the links' MTUs, a packet with this much payload gets through. */
#define ALWAYS_CARRIED 1024

/* In case the pager's queue was full, and so no word comes. */
#define PAGE_RETRY_NS (10 * NS_PER_MS)

/* A request's outcome at the responder is the syndrome that it earns, or the second of these. */
#define EXECUTED SYNDROME_ACK
#define WAITS_FOR_PAGES 0xff

enum pause {
	PAUSE_NONE,
	PAUSE_RNR,
	PAUSE_ARP,
	PAUSE_PAGE,
};

/* In PSNs, unacked <= psn <= sent_end. In the send queue, tail <= next <= fresh <= head. */
struct requester {
	uint32_t next;	   /* the WQE that `psn` belongs to */
	uint32_t fresh;	   /* the first WQE without PSNs */
	uint32_t psn;	   /* the next to send */
	uint32_t unacked;  /* the oldest that is not acknowledged */
	uint32_t sent_end; /* past the newest that was ever sent */
	uint32_t window;
	uint16_t fetches; /* reads and atomics under way */
	uint8_t retries;  /* used since the last progress, as are rnr_retries */
	uint8_t rnr_retries;
	uint8_t pause;
	bool recovering; /* has gone back to `unacked`, so more news of that loss is old */
	bool scheduled;
	bool answered;	   /* the peer has answered a packet that we sent */
	bool has_lost;	   /* packets were lost, last at `loss_psn`, while the peer lived */
	bool long_arrived; /* the peer has acknowledged a packet that not every link carries */
	bool heard_stray;  /* a response named a PSN that we never sent, and expected `stray_psn` */
	uint32_t stray_psn;
	uint32_t loss_psn;
	uint32_t foreseen;  /* the first request whose pages were not asked for */
	uint32_t foresight; /* it looks ahead until so many more had all their pages */
	uint32_t locals; /* binds and invalidations that were carried out, and wait to complete in
			    order */
	int32_t credits; /* receives that the peer has for further requests */
	bool counts_credits; /* only hardware gives them */
	bool draining;
	bool gave_up_asking; /* UC and UD: for the neighbour's MAC */
	uint8_t probes;	     /* since the last progress or retry */
	uint32_t growth;     /* packets acknowledged since the window last grew, while lossy */
	uint64_t lossy_until;
	uint64_t ah_serial;  /* UD: whose header it holds */
	struct route *route; /* the QP's, or the unlimited one */
	struct flight flight;
	TAILQ_ENTRY(uroce_qp) turn;
	struct timer timer; /* the pause's, or else the ACK timeout */
	uint64_t waiting_since;
	uint64_t timed_at; /* when `timed_psn` left; 0: none is timed */
	uint32_t timed_psn;
	uint32_t round_trip_ns;
	struct header header;
};

/* A read or atomic that was executed, kept so that a duplicate gets the same answer. */
struct fetch {
	uint32_t psn;
	uint32_t end_psn;
	uint32_t msn;
	/* What is still to be sent. */
	uint32_t next_psn;
	uint32_t key;
	uint32_t length;
	union {
		uint64_t addr;
		uint64_t original; /* an atomic's */
	};
	uint16_t operation;
	bool owed;
	bool begun;
};

struct responder {
	uint32_t psn; /* the one expected */
	uint32_t msn;
	/* The message under way. */
	uint32_t operation; /* OPF_SEND, OPF_WRITE or 0 */
	uint32_t offset;
	uint64_t write_addr;
	uint32_t write_key;
	uint32_t write_length;

	uint8_t syndrome; /* of the ACK or NAK that is owed, or 0 */
	bool discarding;  /* it has sent a NAK for `psn`, and says no more until that comes */
	uint16_t held_count;
	bool heard;    /* a packet has come */
	bool remarked; /* on its lack of receives, which is logged once */
	bool broken;   /* a fatal NAK is owed, and the QP fails once that has left */
	bool scheduled;
	TAILQ_ENTRY(uroce_qp) turn;

	struct fetch *fetches;
	uint32_t fetch_mask;
	uint32_t fetch_head;
	uint32_t fetch_next;  /* none before this is owed */
	uint32_t fetch_fresh; /* the first that was never answered in full */
	struct timer page_timer;
	uint64_t waiting_since;
	struct held_packets held; /* requests behind one that waits for pages, and that one */
	uint16_t held_receives;	  /* that those will take */
	bool reply_waits;	  /* for pages too */
	bool told; /* a receive's completion has shown the program why the QP is broken */
	uint64_t next_cnp_ns;
	struct header header;
};

struct uroce_qp {
	struct transport *transport;
	struct uroce_pd *pd;
	stats_slot *set_slab; /* in its counter set, or NULL */
	struct uroce_cq *send_cq;
	struct uroce_cq *recv_cq;
	struct neighbour *neighbour;
	struct route *route;
	void *context;
	struct pacer *pacer; /* while it has a rate */
	struct uroce_srq *srq;
	struct uroce_pd *recv_pd;
	uint32_t groups;
	uint8_t type;
	uint8_t transport_bits; /* of its opcodes */
	uint32_t qpn;
	uint16_t max_inline;
	uint8_t mtu_shift;
	uint8_t send_flags; /* added to each request's */
	struct uroce_qp_attr attr;
	struct work_queue sq;
	struct work_queue rq;
	stats_slot counters[CNT_PER_QP];
	struct requester req;
	struct responder resp;
	struct memory_waiter waiter;
	struct stats_set *set;
	const char *reason;
	char detail[UROCE_DETAIL_LENGTH];
};

/* For the QP and its set, where the port counts by itself. */
static __rte_always_inline void qp_count_own(struct uroce_qp *qp, enum counter counter,
					     uint64_t amount)
{
	if (counter < CNT_PER_QP)
		stats_count(&qp->counters[counter], amount);
	if (unlikely(qp->set_slab != NULL) && counter < CNT_PER_SET)
		stats_count(&qp->set_slab[counter], amount);
}

/* Everything that a QP causes is counted here. */
static __rte_always_inline void qp_count(struct uroce_qp *qp, enum counter counter, uint64_t amount)
{
	port_count(&qp->transport->port, counter, amount);
	qp_count_own(qp, counter, amount);
}

/* Callers test `counts_optional` first, which is all that these cost while they are off. */
static __rte_always_inline void qp_count_optional(struct uroce_qp *qp, enum counter counter,
						  uint64_t amount)
{
	if (counter >= CNT_PER_QP &&
	    atomic_load_explicit(&qp->transport->shared->optional_on[counter],
				 memory_order_relaxed))
		qp_count(qp, counter, amount);
}

/* congestion.c */
int pacer_start(struct uroce_qp *qp);
void pacer_stop(struct uroce_qp *qp);
/* How much of `budget` may go now. After 0, the pacer schedules the QP again. */
unsigned int pacer_allow(struct uroce_qp *qp, const struct header *header, unsigned int budget);
void pacer_charge(struct uroce_qp *qp, uint32_t bytes);
uint64_t pacer_kbps(const struct uroce_qp *qp);
void congestion_take_mark(struct uroce_qp *qp, const struct packet *packet);
void congestion_take_cnp(struct uroce_qp *qp);

/* What a QP has sent in one turn, to be counted once at its end. */
struct turn {
	uint32_t packets;
	uint32_t bytes;
	uint32_t repeats;
	uint32_t to_group;
};

static inline void turn_add(struct turn *turn, struct uroce_qp *qp, const struct header *header,
			    const struct outgoing *out)
{
	if (unlikely(qp->transport->counts_optional))
		qp_count_optional(qp, CNT_TX_OPCODE + header->shape % OPCODE_COUNTERS, 1);
	header_seal_soon(header, out, &qp->transport->sealer);
	turn->packets++;
	turn->bytes += out->length;
}

static inline void turn_count(const struct turn *turn, struct uroce_qp *qp)
{
	qp_count(qp, CNT_SENT_PKTS, turn->packets);
	qp_count(qp, CNT_SENT_BYTES, turn->bytes);
	port_count(&qp->transport->port, CNT_UNICAST_SENT, turn->packets - turn->to_group);
	if (qp->type == UROCE_QP_RC)
		port_count(&qp->transport->port, CNT_RC_SENT_FIRST, turn->packets - turn->repeats);
	if (unlikely(qp->transport->counts_optional)) {
		qp_count_optional(qp, CNT_RDMA_TX_PACKETS, turn->packets);
		qp_count_optional(qp, CNT_RDMA_TX_BYTES, turn->bytes);
	}
}

static inline bool qp_receives(const struct uroce_qp *qp)
{
	return qp->attr.state >= UROCE_QP_RTR && qp->attr.state <= UROCE_QP_SQE;
}

static inline bool qp_sends(const struct uroce_qp *qp)
{
	return qp->attr.state == UROCE_QP_RTS || qp->attr.state == UROCE_QP_SQD;
}

static inline void qp_announce(struct uroce_qp *qp, enum uroce_async_type type)
{
	transport_announce(qp->transport, type, qp, qp->context);
}

static inline uint32_t requester_in_flight(const struct uroce_qp *qp)
{
	return qp->req.psn - qp->req.unacked;
}

static inline void requester_note_loss(struct uroce_qp *qp)
{
	qp->req.has_lost = true;
	qp->req.loss_psn = qp->req.unacked;
}

static inline void requester_schedule(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	if (req->scheduled || req->pause != PAUSE_NONE || req->next == qp->sq.head)
		return;
	req->scheduled = true;
	if (TAILQ_EMPTY(&req->route->requesters))
		TAILQ_INSERT_TAIL(&qp->transport->turns, req->route, turn);
	TAILQ_INSERT_TAIL(&req->route->requesters, qp, req.turn);
}

static inline void requester_unschedule(struct uroce_qp *qp)
{
	struct route *route = qp->req.route;

	if (!qp->req.scheduled)
		return;
	qp->req.scheduled = false;
	TAILQ_REMOVE(&route->requesters, qp, req.turn);
	if (TAILQ_EMPTY(&route->requesters))
		TAILQ_REMOVE(&qp->transport->turns, route, turn);
}

/* The caller schedules it again. */
static inline void requester_take_route(struct uroce_qp *qp, struct route *route)
{
	requester_unschedule(qp);
	flight_land(qp->req.route, &qp->req.flight, 0);
	qp->req.route = route;
}

static inline void reply_schedule(struct uroce_qp *qp)
{
	if (qp->resp.scheduled)
		return;
	qp->resp.scheduled = true;
	TAILQ_INSERT_TAIL(&qp->transport->responders, qp, resp.turn);
}

static inline void reply_unschedule(struct uroce_qp *qp)
{
	if (qp->resp.scheduled)
		TAILQ_REMOVE(&qp->transport->responders, qp, resp.turn);
	qp->resp.scheduled = false;
}

static inline bool qp_may_page(const struct uroce_qp *qp)
{
	return unlikely(atomic_load_explicit(&qp->pd->has_paging, memory_order_relaxed));
}

/* The memory that a packet with a RETH or an atomic header names, all of it. */
static __rte_always_inline struct memory_request peer_request(struct uroce_qp *qp,
							      const struct packet *packet)
{
	const struct reth *reth = packet_extension(packet);
	bool atomic = (packet->flags & OPF_ATOMIC) != 0;

	/* Both headers begin with the address and the key. */
	return (struct memory_request){
		.op = !atomic ? (packet->flags & OPF_READ ? MEMORY_LOAD : MEMORY_STORE)
		      : packet->bth->opcode == OP_FETCH_ADD ? MEMORY_FETCH_ADD
							    : MEMORY_CMP_SWAP,
		.user = MEMORY_FOR_PEER,
		.key = rte_be_to_cpu_32(reth->key),
		.addr = rte_be_to_cpu_64(reth->addr),
		.reach = atomic ? sizeof(uint64_t) : rte_be_to_cpu_32(reth->length),
		.waiter = &qp->waiter,
	};
}

static __rte_always_inline void qp_report(struct uroce_qp *qp, struct uroce_cq *cq, uint64_t wr_id,
					  struct uroce_wc outcome)
{
	struct uroce_wc *wc = cq_push(cq, outcome.status != UROCE_WC_SUCCESS ||
						  (outcome.flags & UROCE_WC_SOLICITED));

	if (unlikely(wc == NULL))
		return;
	/* Field by field: a copy of the whole would wait for the stores that made it. */
	wc->wr_id = wr_id;
	wc->qp_context = qp->context;
	wc->qpn = qp->qpn;
	wc->byte_len = outcome.byte_len;
	wc->imm = outcome.imm;
	wc->source_qpn = outcome.source_qpn;
	wc->status = outcome.status;
	wc->opcode = outcome.opcode;
	wc->flags = outcome.flags;
}

/* Ends the oldest request. */
static __rte_always_inline void qp_complete_send(struct uroce_qp *qp, enum uroce_wc_status status)
{
	const struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.tail++);

	if (status != UROCE_WC_SUCCESS)
		qp_count(qp, CNT_REQ_CQE_ERROR, 1);
	else if (!(wqe->flags & UROCE_SEND_SIGNALED))
		return;
	qp_report(qp, qp->send_cq, wqe->wr_id,
		  (struct uroce_wc){.byte_len = wqe->length,
				    .status = status,
				    .opcode = wr_table[wqe->opcode].wc_opcode});
}

static __rte_always_inline struct uroce_wc
packet_completion(const struct packet *packet, enum uroce_wc_opcode opcode, uint32_t length)
{
	return (struct uroce_wc){
		.opcode = opcode,
		.byte_len = length,
		.imm = packet->flags & (OPF_IMM | OPF_IETH) ? packet_imm(packet) : 0,
		.flags = (packet->flags & OPF_IMM ? UROCE_WC_WITH_IMM : 0) |
			 (packet->flags & OPF_IETH ? UROCE_WC_WITH_INV : 0) |
			 (packet->bth->flags & BTH_SOLICITED ? UROCE_WC_SOLICITED : 0),
	};
}

/* Ends the oldest receive, with what `wc` says of the message. */
static __rte_always_inline void qp_complete_recv(struct uroce_qp *qp, struct uroce_wc wc)
{
	const struct recv_wqe *wqe = work_queue_at(&qp->rq, qp->rq.tail++);

	qp_count(qp, wc.status == UROCE_WC_SUCCESS ? CNT_RDMA_RECVS : CNT_RESP_CQE_ERROR, 1);
	qp_report(qp, qp->recv_cq, wqe->wr_id, wc);
}

/* qp.c */
/* Takes it off the engine's lists and timers. */
void qp_halt(struct uroce_qp *qp);
/* Back to RESET, with nothing held or queued. */
void qp_reset(struct uroce_qp *qp);
/* Every change of state goes through here. */
void qp_set_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr);

/* qp_set.c */
int qp_bind(struct uroce_qp *qp, uint32_t set);
void qp_unbind(struct uroce_qp *qp);
/* Puts a QP that is not bound by hand where the device's automatic mode wants it. */
int qp_follow_auto_mode(struct uroce_qp *qp);

/* reason.c */
void qp_explain_silence(struct uroce_qp *qp);
void qp_explain_refusal(struct uroce_qp *qp, uint8_t syndrome);

/* qp_error.c */
/* Records and logs why the QP is about to fail; the first reason stays. */
void qp_explain(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
void qp_fail(struct uroce_qp *qp);
/* Why the peer's request is refused. That fails an RC QP; UC only logs it. */
void qp_explain_request(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
/* The oldest request ends with `status`, and the QP fails; for UC and UD, only its send queue. */
void qp_fail_request(struct uroce_qp *qp, enum uroce_wc_status status);
/* The same, for a request whose own buffer is bad. */
void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault);
void qp_fail_overrun(struct transport *transport);
void qp_flush_sends(struct uroce_qp *qp);
void qp_flush_receives(struct uroce_qp *qp);

/* requester.c: sends at most `budget` packets, that take little more than `room` PSNs. */
unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room);

/* retry.c */
void retry_timer_expired(struct timer *timer);
/* Runs the ACK timeout from now, if packets are on their way. */
void retry_restart_timer(struct uroce_qp *qp);
void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration);
void retry_end_page_pause(struct uroce_qp *qp);
void retry_await_neighbour(struct uroce_qp *qp);
/* `packets` were acknowledged. */
void retry_note_progress(struct uroce_qp *qp, uint32_t packets);
/* The next packet to send is the oldest that is not acknowledged. */
void retry_rewind(struct uroce_qp *qp);
void retry_after_gap(struct uroce_qp *qp);
void retry_after_rnr(struct uroce_qp *qp, uint8_t timer_code);

/* completer.c and responder.c */
void completer_receive(struct uroce_qp *qp, const struct packet *packet);
/* False if the request has to wait for pages. */
bool responder_take(struct uroce_qp *qp, const struct packet *packet);
/* UC and UD are done with what they have sent. */
void completer_take_sent(struct uroce_qp *qp);
/* Completes the binds and invalidations that are oldest, and tells if the queue has drained. */
void completer_take_locals(struct uroce_qp *qp);
/* The next request in sequence. Returns its outcome. */
uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet);
/* Takes one from the SRQ if need be, and counts a lack. */
bool responder_has_receive(struct uroce_qp *qp);
/* Ends the oldest receive with a length error. Returns the outcome. */
uint8_t receive_too_small(struct uroce_qp *qp, const struct packet *packet) __attribute__((cold));
/* Into the oldest receive. A fault completes that, and breaks the responder. */
enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset, const uint8_t *bytes,
				 uint32_t length, bool more);

/* input.c and multicast.c */
enum counter qp_objection(const struct uroce_qp *qp, const struct packet *packet);
void transport_count_multicast(struct transport *transport, struct uroce_qp *qp,
			       const struct packet *packet);
void multicast_leave_all(struct uroce_qp *qp);

/* qp_modify.c */
void qp_build_header(const struct uroce_qp *qp, const struct uroce_qp_attr *attr,
		     uint8_t traffic_class, struct header *header);

/* unreliable.c */
/* Makes the requester's header that of a UD request, and returns its next hop. */
struct neighbour *datagram_address(struct uroce_qp *qp, const struct send_wqe *wqe);
struct deth datagram_deth(const struct uroce_qp *qp, const struct send_wqe *wqe);
void datagram_sent_to_group(struct uroce_qp *qp, const struct send_wqe *wqe,
			    const struct outgoing *out);
bool unreliable_take(struct uroce_qp *qp, const struct packet *packet);

/* page_wait.c */
/* Asks for the pages of a request's own buffers. Returns whether some are on their way. */
bool requester_foresee(struct uroce_qp *qp, const struct send_wqe *wqe, bool waits);
void requester_look_ahead(struct uroce_qp *qp);
void requester_await_pages(struct uroce_qp *qp);
void responder_foresee(struct uroce_qp *qp, const struct packet *packet);
void responder_await_pages(struct uroce_qp *qp);
void responder_hold(struct uroce_qp *qp, const struct packet *packet);
void responder_release_held(struct uroce_qp *qp);
void responder_timer_expired(struct timer *timer);

/* reply.c */
unsigned int reply_send(struct uroce_qp *qp, unsigned int budget);

/* Owes a NAK for the expected PSN, and sends it at once if nothing is owed before it. */
void reply_nak(struct uroce_qp *qp, uint8_t syndrome);
/* Before the program ends a QP: the peer's last message may still lack its ACK. */
void reply_send_last_ack(struct uroce_qp *qp);
/* Explains and counts a request that may not touch the memory that it names. */
void reply_note_denial(struct uroce_qp *qp, struct memory_request request);

static inline void responder_receive(struct uroce_qp *qp, const struct packet *packet)
{
	if (unlikely(qp->resp.held_count != 0 || !responder_take(qp, packet)))
		responder_hold(qp, packet);
}
