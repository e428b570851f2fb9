/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the send queue into request packets. */
#include "transport/qp.h"

/* Half of what the peer can tell from a duplicate. Only one huge read may go past it. */
#define MAX_PSNS_IN_FLIGHT (1U << 22)

enum progress {
	SENT,
	NO_ROOM, /* on the link; the QP keeps its turn */
	BLOCKED, /* a response or a timer will schedule the QP again */
};

/* Gives a request its PSNs, unless it has to wait for earlier ones. */
static inline bool begin_request(struct uroce_qp *qp, struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	uint32_t packets = psn_count(wqe->length, qp->mtu_shift);

	if (unlikely(wqe->flags & UROCE_SEND_FENCE) && req->fetches != 0)
		return false;
	if (wqe_fetches(wqe)) {
		if (req->fetches == qp->attr.max_rd_atomic ||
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

static inline void put_extensions(struct send_wqe *wqe, uint32_t flags, uint32_t offset,
				  const struct outgoing *out)
{
	if (flags & OPF_RETH)
		*(struct reth *)out->extension = (struct reth){
			.addr = rte_cpu_to_be_64(wqe->remote_addr + offset),
			.key = rte_cpu_to_be_32(wqe->remote_key),
			.length = rte_cpu_to_be_32(wqe->length - offset),
		};
	else if (flags & OPF_ATOMIC_ETH)
		*(struct atomic_eth *)out->extension = (struct atomic_eth){
			.addr = rte_cpu_to_be_64(wqe->remote_addr),
			.key = rte_cpu_to_be_32(wqe->remote_key),
			.swap_add = rte_cpu_to_be_64(wqe_operands(wqe)->swap_add),
			.compare = rte_cpu_to_be_64(wqe_operands(wqe)->compare),
		};
	if (flags & OPF_IMM)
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
	bool fetches = wqe_fetches(wqe);
	bool last = fetches || req->psn + 1 == wqe->end_psn;
	uint32_t length = fetches ? 0 : last ? wqe->length - offset : qp->attr.mtu;
	uint8_t opcode = wr_table[wqe->opcode].opcodes[packet_place(offset == 0, last)];
	uint32_t flags = opcode_table[opcode].flags;
	bool solicited = unlikely(wqe->flags & UROCE_SEND_SOLICITED) && last &&
			 (flags & (OPF_SEND | OPF_IMM));
	uint32_t psn_word = (req->psn & PSN_MASK) | (want_ack || last ? BTH_ACK_REQUEST : 0);
	struct outgoing out;

	if (!header_open(&req->header, &qp->transport->port, opcode, solicited ? BTH_SOLICITED : 0,
			 psn_word, length, &out))
		return NO_ROOM;
	put_extensions(wqe, flags, offset, &out);
	if (!put_payload(qp, wqe, offset, out.payload, length))
		return BLOCKED;
	turn_add(turn, qp, &req->header, &out);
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
	if (unlikely(turn->repeats != 0)) {
		qp_count(qp, CNT_RETRANSMITTED_PKTS, turn->repeats);
	} else if (req->timed_at == 0) {
		req->timed_at = transport->now;
		req->timed_psn = req->sent_end;
	}
	if (psn_before(req->sent_end, req->psn))
		req->sent_end = req->psn;
	if (unlikely(qp->attr.state != UROCE_QP_RTS))
		return;
	flight_launch(req->route, &req->flight, RTE_MIN(requester_in_flight(qp), req->window));
	if (req->timer.deadline == 0)
		retry_restart_timer(qp);
}

unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room)
{
	struct requester *req = &qp->req;
	uint64_t mac = neighbour_mac(qp->neighbour);
	uint32_t window_end = req->unacked + req->window;
	uint32_t end = psn_before(req->psn + room, window_end) ? req->psn + room : window_end;
	enum progress progress = SENT;
	struct turn turn = {0};

	if (unlikely(mac == 0)) {
		retry_await_neighbour(qp);
		return 0;
	}
	header_set_mac(&req->header, mac);
	while (progress == SENT && turn.packets < budget && req->next != qp->sq.head &&
	       psn_before(req->psn, end)) {
		struct send_wqe *wqe = work_queue_at(&qp->sq, req->next);
		bool ends_turn = turn.packets + 1 == budget || req->psn + 1 == end;

		if (req->next == req->fresh && !begin_request(qp, wqe))
			progress = BLOCKED;
		else
			progress = send_packet(qp, wqe, ends_turn, &turn);
	}
	if (turn.packets != 0)
		end_turn(qp, &turn);
	if (unlikely(req->foresight != 0))
		requester_look_ahead(qp);
	if (progress != BLOCKED && psn_before(req->psn, window_end))
		requester_schedule(qp);
	return turn.packets;
}
