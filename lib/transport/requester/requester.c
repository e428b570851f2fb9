/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the send queue into request packets. */
#include "transport/ah.h"
#include "transport/qp/calls.h"

/* Half of what the peer can tell from a duplicate. Only one huge read may go past it. */
#define MAX_PSNS_IN_FLIGHT (1U << 22)

enum progress {
	SENT,
	NO_ROOM, /* on the link; the QP keeps its turn */
	BLOCKED, /* a response or a timer will schedule the QP again */
};

/* A message for which the peer has announced no receive goes alone, and one packet first. */
static bool take_credit(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	if (req->credits <= 0 && requester_in_flight(qp) != 0)
		return false;
	if (req->credits <= 0)
		req->window = 1;
	req->credits--;
	return true;
}

static inline bool may_begin(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	return likely(qp->attr.state == UROCE_QP_RTS) &&
	       !(unlikely(wqe->flags & UROCE_SEND_FENCE) && qp->req.fetches != 0);
}

/* A bind or an invalidation is carried out in its turn, once, and takes no PSN. */
static enum progress run_local(struct uroce_qp *qp, struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	const struct uroce_mw_binding *binding = (const void *)wqe->sges;
	bool binds = wqe->opcode == UROCE_WR_BIND_MW;
	const char *fault;

	if (req->next != req->fresh) {
		req->next++;
		return SENT;
	}
	if (!may_begin(qp, wqe))
		return BLOCKED;
	fault = binds ? window_bind(qp->pd, qp->qpn, binding)
		      : window_invalidate(qp->pd, qp->qpn, wqe->imm, false);
	if (fault != NULL) {
		if (req->next == qp->sq.tail) {
			qp_explain(qp, "bad_window", "key %#x %s", binds ? binding->key : wqe->imm,
				   fault);
			qp_fail_request(qp, binds ? UROCE_WC_MW_BIND_ERR : UROCE_WC_LOC_QP_OP_ERR);
		}
		return BLOCKED;
	}
	req->next = ++req->fresh;
	req->locals++;
	completer_take_locals(qp);
	return SENT;
}

/* Gives a request its PSNs, unless it has to wait for earlier ones. */
static inline bool begin_request(struct uroce_qp *qp, struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	uint32_t packets = psn_count(wqe->length, qp->mtu_shift);

	if (!may_begin(qp, wqe) ||
	    (unlikely(req->counts_credits) && wqe_takes_receive(wqe) && !take_credit(qp)))
		return false;
	if (wqe_fetches(wqe)) {
		/* One that was posted before SQD took the limit to 0 still goes. */
		if ((req->fetches >= qp->attr.max_rd_atomic && req->fetches != 0) ||
		    (packets > MAX_PSNS_IN_FLIGHT && requester_in_flight(qp) != 0))
			return false;
		/* A response that found no page would have to be asked for again. */
		if (qp_may_page(qp) && requester_foresee(qp, wqe, true)) {
			requester_await_pages(qp);
			return false;
		}
		req->fetches++;
	}
	wqe->psn = req->psn;
	wqe->end_psn = req->psn + packets;
	req->fresh++;
	return true;
}

/*
 * An empty read needs no key, but rxe looks at that of a duplicate. Linux 6.12 ignores it unless
 * the key is 0. Linux 6.1 ignores it unless the key is the original's, and fails the QP if both are
 * 0. So the read has the program's key, but for every second retry while it is the oldest request.
 */
static uint32_t key_of_empty_request(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	const struct requester *req = &qp->req;

	if (wqe->opcode != UROCE_WR_READ || req->psn != req->unacked || req->probes != 0)
		return wqe->remote_key;
	return req->retries != 0 && req->retries % 2 == 0 ? 0 : wqe->remote_key;
}

static inline void put_extensions(const struct uroce_qp *qp, struct send_wqe *wqe, uint32_t flags,
				  uint32_t offset, const struct outgoing *out)
{
	if (flags & OPF_RETH)
		*(struct reth *)out->extension = (struct reth){
			.addr = rte_cpu_to_be_64(wqe->remote_addr + offset),
			.key = rte_cpu_to_be_32(likely(wqe->length != 0)
							? wqe->remote_key
							: key_of_empty_request(qp, wqe)),
			.length = rte_cpu_to_be_32(wqe->length - offset),
		};
	else if (flags & OPF_ATOMIC_ETH)
		*(struct atomic_eth *)out->extension = (struct atomic_eth){
			.addr = rte_cpu_to_be_64(wqe->remote_addr),
			.key = rte_cpu_to_be_32(wqe->remote_key),
			.swap_add = rte_cpu_to_be_64(wqe_operands(wqe)->swap_add),
			.compare = rte_cpu_to_be_64(wqe_operands(wqe)->compare),
		};
	else if (flags & OPF_DETH)
		*(struct deth *)out->extension = datagram_deth(qp, wqe);
	if (flags & (OPF_IMM | OPF_IETH))
		((struct immdt *)out->payload)[-1].value = rte_cpu_to_be_32(wqe->imm);
}

static inline bool put_payload(struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t offset,
			       uint8_t *payload, uint32_t length)
{
	struct memory_request request = {
		.op = MEMORY_LOAD,
		.user = MEMORY_FOR_SEND_QUEUE,
		.length = length,
		.to = payload,
		.waiter = &qp->waiter,
	};

	if (wqe->flags & UROCE_SEND_INLINE) {
		memcpy(payload, (const uint8_t *)wqe->sges + offset, length);
		return true;
	}
	switch (sges_access(qp->pd, wqe->sges, offset, true, &request)) {
	case MEMORY_DONE:
		return true;
	case MEMORY_WAIT:
		requester_await_pages(qp);
		break;
	case MEMORY_FAULT:
		/* Earlier requests complete first; their ACKs bring us back here. */
		if (qp->req.next == qp->sq.tail)
			qp_fail_local_access(qp, request.key, request.fault);
		break;
	}
	port_cancel(&qp->transport->port);
	return false;
}

static inline enum progress send_packet(struct uroce_qp *qp, struct send_wqe *wqe, bool want_ack,
					struct turn *turn)
{
	struct requester *req = &qp->req;
	uint32_t offset = (req->psn - wqe->psn) << qp->mtu_shift;
	bool last = wqe_fetches(wqe) || req->psn + 1 == wqe->end_psn;
	uint8_t opcode =
		wr_table[wqe->opcode].opcodes[packet_place(offset == 0, last)] | qp->transport_bits;
	uint32_t flags = opcode_table[opcode].flags;
	uint32_t length = !(flags & OPF_PAYLOAD) ? 0 : last ? wqe->length - offset : qp->attr.mtu;
	bool solicited = unlikely(wqe->flags & UROCE_SEND_SOLICITED) && last &&
			 (flags & (OPF_SEND | OPF_IMM));
	uint32_t psn_word = (req->psn & PSN_MASK) |
			    ((want_ack || last) && qp->type == UROCE_QP_RC ? BTH_ACK_REQUEST : 0);
	struct outgoing out;

	if (!header_open(&qp->header, &qp->transport->port, opcode, solicited ? BTH_SOLICITED : 0,
			 psn_word, length, &out))
		return NO_ROOM;
	put_extensions(qp, wqe, flags, offset, &out);
	if (!put_payload(qp, wqe, offset, out.payload, length))
		return BLOCKED;
	turn_add(turn, qp, &out);
	if (unlikely(flags & OPF_DETH) && ip_is_multicast(out.ip)) {
		datagram_sent_to_group(qp, wqe, &out);
		turn->to_group++;
	}
	turn->repeats += psn_before(req->psn, req->sent_end);
	req->psn = last ? wqe->end_psn : req->psn + 1;
	req->next += last;
	return SENT;
}

static void end_turn(struct uroce_qp *qp, const struct turn *turn)
{
	struct transport *transport = qp->transport;
	struct requester *req = &qp->req;

	turn_count(turn, qp);
	if (unlikely(qp->pacer != NULL))
		pacer_charge(qp, turn->bytes);
	if (unlikely(turn->repeats != 0)) {
		qp_count(qp, CNT_RETRANSMITTED_PKTS, turn->repeats);
	} else if (req->timed_at == 0) {
		req->timed_at = transport->now;
		req->timed_psn = req->sent_end;
	}
	if (psn_before(req->sent_end, req->psn))
		req->sent_end = req->psn;
	if (unlikely(!qp_sends(qp) || qp->type != UROCE_QP_RC))
		return;
	flight_launch(req->route, &req->flight, RTE_MIN(requester_in_flight(qp), req->window));
	if (req->timer.deadline == 0)
		retry_restart_timer(qp);
}

/* An unreliable message to a host that does not answer is lost, like any other. */
static enum progress discard(struct uroce_qp *qp, struct send_wqe *wqe)
{
	if (qp->req.next == qp->req.fresh && !begin_request(qp, wqe))
		return BLOCKED;
	port_count(&qp->transport->port, CNT_SEND_ERR, wqe->end_psn - qp->req.psn);
	qp->req.psn = wqe->end_psn;
	qp->req.next++;
	return SENT;
}

static enum progress lack_neighbour(struct uroce_qp *qp, struct send_wqe *wqe,
				    struct neighbour *neighbour)
{
	transport_solicit(qp->transport, neighbour);
	if (qp->type == UROCE_QP_UD ? ah_gave_up(wqe->ah, qp->req.gave_up_asking)
				    : qp->req.gave_up_asking)
		return discard(qp, wqe);
	retry_await_neighbour(qp);
	return BLOCKED;
}

static enum progress refuse_long_datagram(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	if (qp->req.next == qp->sq.tail) {
		qp_explain(qp, "datagram_too_long",
			   "a datagram of %u bytes is longer than the MTU of %u", wqe->length,
			   qp->attr.mtu);
		qp_fail_request(qp, UROCE_WC_LOC_LEN_ERR);
	}
	return BLOCKED;
}

/* `mac` is the header's, or 0 where that depends on the request or is not known. */
static inline enum progress send_next(struct uroce_qp *qp, uint64_t mac, bool ends_turn,
				      struct turn *turn)
{
	struct requester *req = &qp->req;
	struct send_wqe *wqe = work_queue_at(&qp->sq, req->next);
	enum progress progress;

	if (unlikely(wqe_is_local(wqe)))
		return run_local(qp, wqe);
	if (mac == 0) {
		struct neighbour *neighbour = qp->neighbour ?: datagram_address(qp, wqe);

		if (req->next == req->fresh && !may_begin(qp, wqe))
			return BLOCKED;
		if (unlikely(qp->type == UROCE_QP_UD && wqe->length > qp->attr.mtu))
			return refuse_long_datagram(qp, wqe);
		if (unlikely(neighbour_mac(neighbour) == 0))
			return lack_neighbour(qp, wqe, neighbour);
		transport_refresh(qp->transport, neighbour);
		header_set_mac(&qp->header, neighbour_mac(neighbour));
	}
	if (req->next == req->fresh && !begin_request(qp, wqe))
		return BLOCKED;
	/* A lack of credits may just have closed the window. */
	progress = send_packet(qp, wqe, ends_turn || req->window == 1, turn);
	return unlikely(req->window == 1) && progress == SENT ? BLOCKED : progress;
}

unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room)
{
	struct requester *req = &qp->req;
	uint64_t mac = qp->neighbour != NULL ? neighbour_mac(qp->neighbour) : 0;
	uint32_t window_end = req->unacked + req->window;
	uint32_t end = req->psn + RTE_MIN(room, (uint32_t)MAX_WINDOW);
	enum progress progress = SENT;
	struct turn turn = {0};

	/* A small window goes in parts, so that one part's ACK is back before the last has left. */
	budget = RTE_MIN(budget, (req->window + 3) / 4 + 4);
	if (unlikely(qp->pacer != NULL) && (budget = pacer_allow_requests(qp, budget)) == 0)
		return 0;
	if (psn_before(window_end, end))
		end = window_end;
	if (mac != 0)
		header_set_mac(&qp->header, mac);
	while (progress == SENT && turn.packets < budget && req->next != qp->sq.head &&
	       psn_before(req->psn, end))
		progress = send_next(qp, mac, turn.packets + 1 == budget || req->psn + 1 == end,
				     &turn);
	if (turn.packets != 0)
		end_turn(qp, &turn);
	if (qp->type == UROCE_QP_UC && turn.packets != 0)
		transport_refresh(qp->transport, qp->neighbour);
	if (unlikely(progress == NO_ROOM))
		retry_await_room(qp);
	if (qp->type != UROCE_QP_RC && qp_sends(qp))
		completer_take_sent(qp);
	if (unlikely(req->foresight != 0) && qp_sends(qp))
		requester_look_ahead(qp);
	if (progress != BLOCKED && psn_before(req->psn, window_end))
		requester_schedule(qp);
	return turn.packets;
}
