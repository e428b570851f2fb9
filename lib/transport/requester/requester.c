/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides when a request may begin, gives it its PSNs, and builds its packets. */
#include "transport/requester/requester.h"

#include "transport/ah.h"
#include "transport/congestion/pacer.h"
#include "transport/congestion/window.h"
#include "transport/local/direct.h"
#include "transport/loss/read_pieces.h"
#include "transport/loss/selective.h"
#include "transport/multicast.h"
#include "transport/qp/error.h"
#include "transport/qp/page_faults.h"
#include "transport/requester/completer.h"
#include "transport/requester/next_hop.h"
#include "transport/requester/retry.h"
#include "transport/tx/burst.h"
#include "transport/tx/scheduler.h"
#include "transport/xrc/initiator.h"
#include "wire/rxe_icrc.h"

/* Half of the 2^23 PSNs that a responder can tell from duplicates. A lone READ may take more. */
#define MAX_PSNS_IN_FLIGHT (1U << 22)
/*
 * A burst takes at most a part of the window, and a few packets more. Then the ACK of one burst is
 * back before a small window is used up.
 */
#define BURSTS_PER_WINDOW 4
#define EXTRA_BURST_PACKETS 4

void requester_start(struct uroce_qp *qp, uint32_t first_psn)
{
	struct requester *req = &qp->req;

	req->psn.unacked = first_psn;
	req->psn.next = first_psn;
	req->psn.sent_end = first_psn;
	req->window = window_max(qp);
	req->retry.timer.expired = retry_timer_expired;
}

/* SQD begins no new request, and a fenced request waits for all earlier READs and atomics. */
static inline bool may_begin(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	if (unlikely(qp->attr.state != UROCE_QP_RTS))
		return false;
	return likely(!(wqe->flags & UROCE_SEND_FENCE)) || qp->req.rd_atomics == 0;
}

/* Errors complete in order. A later request that fails waits until ACKs have made it the oldest. */
static inline bool next_is_oldest(const struct uroce_qp *qp)
{
	return qp->req.wqe.next == qp->sq.tail;
}

/*
 * End-to-end flow control. A message without a credit waits until nothing is in flight, and then
 * sends only one packet until that is acknowledged.
 */
static bool consume_credit(struct requester *req)
{
	if (req->credits <= 0) {
		if (requester_psns_in_flight(req) != 0)
			return false;
		req->window = 1;
	}
	req->credits--;
	return true;
}

static inline bool begin_request(struct uroce_qp *qp, struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	uint32_t psns;

	if (req->wqe.next != req->wqe.unstarted)
		return true;
	psns = psn_count(wqe->length, qp->mtu_shift);
	if (!may_begin(qp, wqe))
		return false;
	if (unlikely(qp->type.is_initiator) && !xrc_address_request(qp, wqe))
		return false;
	if (unlikely(req->uses_credits) && wqe_consumes_receive(wqe) && !consume_credit(req))
		return false;
	if (wqe_is_rd_atomic(wqe)) {
		/* If max_rd_atomic became 0 in SQD, requests from before still go, one by one. */
		if (req->rd_atomics >= qp->attr.max_rd_atomic && req->rd_atomics != 0)
			return false;
		if (psns > MAX_PSNS_IN_FLIGHT && requester_psns_in_flight(req) != 0)
			return false;
		/* Map the buffer first, or a response would have to be requested again. */
		if (qp_may_page(qp) && requester_prefault(qp, wqe, true)) {
			requester_wait_for_pages(qp);
			return false;
		}
		req->rd_atomics++;
	}
	wqe->psn = req->psn.next;
	wqe->end_psn = req->psn.next + psns;
	req->wqe.unstarted++;
	publish_request(qp, wqe);
	return true;
}

bool requester_begin(struct uroce_qp *qp, struct send_wqe *wqe)
{
	return begin_request(qp, wqe);
}

static enum send_result fail_local_op(struct uroce_qp *qp, enum uroce_wc_status status,
				      uint32_t key, const char *fault)
{
	if (next_is_oldest(qp)) {
		qp_set_reason(qp, REASON_BAD_WINDOW, "key %#x %s", key, fault);
		qp_fail_request(qp, status);
	}
	return BLOCKED;
}

/* Executes a bind or an invalidation in its place in the queue. Such a request takes no PSN. */
static __rte_noinline enum send_result execute_local_op(struct uroce_qp *qp, struct send_wqe *wqe)
{
	struct requester *req = &qp->req;
	const struct uroce_mw_binding *binding = (const void *)wqe->sges;
	const char *fault;

	/* A retry passes over the operation without executing it again. */
	if (req->wqe.next != req->wqe.unstarted) {
		req->wqe.next++;
		return ADVANCED;
	}
	if (!may_begin(qp, wqe))
		return BLOCKED;
	switch ((enum uroce_wr_opcode)wqe->opcode) {
	case UROCE_WR_BIND_MW:
		fault = window_bind(qp->pd, qp->qpn, binding);
		if (fault != NULL)
			return fail_local_op(qp, UROCE_WC_MW_BIND_ERR, binding->key, fault);
		break;
	case UROCE_WR_LOCAL_INV:
		fault = window_invalidate(qp->pd, qp->qpn, wqe->imm, false);
		if (fault != NULL)
			return fail_local_op(qp, UROCE_WC_LOC_QP_OP_ERR, wqe->imm, fault);
		break;
	case UROCE_WR_WRITE:
	case UROCE_WR_WRITE_WITH_IMM:
	case UROCE_WR_SEND:
	case UROCE_WR_SEND_WITH_IMM:
	case UROCE_WR_SEND_WITH_INV:
	case UROCE_WR_READ:
	case UROCE_WR_CMP_SWAP:
	case UROCE_WR_FETCH_ADD:
	case UROCE_WR_ATOMIC_WRITE:
	case UROCE_WR_FLUSH:
		break; /* not local */
	}
	req->wqe.unstarted++;
	req->wqe.next++;
	req->local_ops_done++;
	completer_finish_local_ops(qp);
	return ADVANCED;
}

/*
 * An empty READ needs no key (IBA C9-88), but rxe checks the key of a duplicate. Linux 6.12 ignores
 * the duplicate unless its key is 0. Linux 6.1 ignores it unless its key is the original's, and
 * fails the QP if both are 0. So every second retry of the oldest request has key 0, and all other
 * tries have the program's key.
 */
static uint32_t key_of_empty_request(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	const struct requester *req = &qp->req;

	if (wqe->opcode != UROCE_WR_READ || req->psn.next != req->psn.unacked ||
	    req->retry.probes != 0)
		return wqe->remote_key;
	if (req->retry.retries != 0 && req->retry.retries % 2 == 0)
		return 0;
	return wqe->remote_key;
}

/* Writes each extension header that `flags` names. `offset` is the packet's, within its message. */
static inline void put_extensions(const struct uroce_qp *qp, struct send_wqe *wqe, uint32_t flags,
				  uint32_t offset, const struct tx_packet *out)
{
	if (flags & OPF_RETH) {
		struct reth *reth = tx_packet_extension(out, EXT_RETH);
		uint32_t key =
			likely(wqe->length != 0) ? wqe->remote_key : key_of_empty_request(qp, wqe);

		reth->addr = rte_cpu_to_be_64(wqe->remote_addr + offset);
		reth->key = rte_cpu_to_be_32(key);
		reth->length = rte_cpu_to_be_32(wqe->length - offset);
	}
	/* One test passes over the rarer headers. */
	if (likely(!(flags & OPF_EXTENSIONS_MASK & ~OPF_RETH)))
		return;
	if (flags & OPF_XRCETH) {
		struct xrceth *xrceth = tx_packet_extension(out, EXT_XRCETH);

		xrceth->srq = rte_cpu_to_be_32(wqe->remote_qpn);
	}
	if (flags & OPF_DETH) {
		struct deth *deth = tx_packet_extension(out, EXT_DETH);
		/* A request with a controlled Q_Key is sent with the QP's own Q_Key. */
		uint32_t qkey = wqe->remote_key & QKEY_CONTROLLED ? qp->attr.qkey : wqe->remote_key;

		deth->qkey = rte_cpu_to_be_32(qkey);
		deth->source_qp = rte_cpu_to_be_32(qp->qpn);
	}
	if (flags & OPF_FETH) {
		const struct uroce_flush *flush = wqe_flush(wqe);
		struct feth *feth = tx_packet_extension(out, EXT_FETH);
		struct reth *reth = tx_packet_extension(out, EXT_RETH);

		*feth = (struct feth){.bits = flush->selectivity << FETH_SELECTIVITY_SHIFT |
					      flush->placement};
		reth->length = rte_cpu_to_be_32(flush->length);
	}
	if (flags & OPF_ATOMIC_ETH) {
		struct atomic_eth *atomic = tx_packet_extension(out, EXT_ATOMIC_ETH);

		atomic->addr = rte_cpu_to_be_64(wqe->remote_addr);
		atomic->key = rte_cpu_to_be_32(wqe->remote_key);
		atomic->swap_add = rte_cpu_to_be_64(wqe_operands(wqe)->swap_add);
		atomic->compare = rte_cpu_to_be_64(wqe_operands(wqe)->compare);
	}
	if (flags & OPF_IMMDT) {
		struct immdt *immdt = tx_packet_extension(out, EXT_IMMDT);

		immdt->value = rte_cpu_to_be_32(wqe->imm);
	}
	if (flags & OPF_IETH) {
		struct ieth *ieth = tx_packet_extension(out, EXT_IETH);

		ieth->key = rte_cpu_to_be_32(wqe->imm);
	}
}

/* Cancels the frame and returns false if the request's buffer lacks pages or is invalid. */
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

	switch (wqe_access(qp->pd, wqe, offset, &request)) {
	case MEMORY_DONE:
		return true;
	case MEMORY_WAIT:
		requester_wait_for_pages(qp);
		break;
	case MEMORY_FAULT:
		if (next_is_oldest(qp))
			qp_fail_local_access(qp, request.key, request.why);
		break;
	}
	port_cancel(&qp->transport->port);
	return false;
}

/*
 * Builds the packet with the PSN psn.next. Its offset follows from that PSN, also in a retry. If
 * `piece_psns` is not 0, a READ asks for only that many packets, and is not over with them.
 */
static __rte_always_inline enum send_result send_packet(struct uroce_qp *qp, struct send_wqe *wqe,
							bool wants_ack, uint32_t piece_psns,
							struct tx_burst *burst)
{
	struct requester *req = &qp->req;
	uint32_t offset = (req->psn.next - wqe->psn) << qp->mtu_shift;
	bool last = wqe_is_rd_atomic(wqe) || req->psn.next + 1 == wqe->end_psn;
	uint8_t opcode = wr_table[wqe->opcode].opcodes[packet_place(offset == 0, last)] |
			 qp->type.opcode_base;
	uint32_t flags = opcode_table[opcode].flags;
	uint32_t psn_word = req->psn.next & PSN_MASK;
	uint32_t length = 0;
	uint8_t bth_flags = 0;
	struct tx_packet out;

	psn_word |= (uint32_t)req->bth_bits << BTH_RESERVED_SHIFT;
	if (flags & OPF_PAYLOAD)
		length = last ? wqe->length - offset : qp->attr.mtu;
	/* Only a packet that completes a receive may ask for a solicited event. */
	if (unlikely(wqe->flags & UROCE_SEND_SOLICITED) && (flags & OPF_COMPLETES_RECV))
		bth_flags = BTH_SOLICITED;
	if ((wants_ack || last) && qp->type.reliable)
		psn_word |= BTH_ACK_REQUEST;

	if (!tx_packet_open(&qp->hdr_template, &qp->transport->port, false, opcode, bth_flags,
			    psn_word, length, &out))
		return LINK_FULL;
	put_extensions(qp, wqe, flags, offset, &out);
	if (piece_psns != 0)
		((struct reth *)tx_packet_extension(&out, EXT_RETH))->length =
			rte_cpu_to_be_32(piece_psns << qp->mtu_shift);
	if (!put_payload(qp, wqe, offset, out.payload, length))
		return BLOCKED;
	tx_packet_queue_icrc(&out, &qp->transport->icrc_batch);

	tx_burst_add(burst, qp, &out);
	if (unlikely(flags & (OPF_DETH | OPF_FETH))) {
		if ((flags & OPF_DETH) && ip_is_multicast(out.ip)) {
			multicast_loop_back(qp, &wqe->ah->path.destination, out.ip, out.length);
			burst->multicast_packets++;
		} else if (opcode == OP_FLUSH && req->uses_rxe_icrc) {
			icrc_batch_flush(&qp->transport->icrc_batch);
			rxe_icrc_append(out.ip, out.length);
		}
	}
	if (unlikely(psn_before(req->psn.next, req->psn.sent_end)))
		burst->retransmitted_packets++;
	if (piece_psns != 0) {
		req->psn.next += piece_psns;
	} else if (last) {
		req->psn.next = wqe->end_psn;
		req->wqe.next++;
	} else {
		req->psn.next++;
	}
	return ADVANCED;
}

/* send_packet for all that is not the common case. `end` is where a READ's piece ends. */
static __rte_noinline enum send_result send_up_to(struct uroce_qp *qp, struct send_wqe *wqe,
						  uint32_t end, struct tx_burst *burst)
{
	struct requester *req = &qp->req;
	enum send_result result;

	if (wqe->opcode == UROCE_WR_READ && req->psn.next != wqe->psn)
		req->bth_bits |= BTH_CONTINUES_READ;
	result = send_packet(qp, wqe, true, end != wqe->end_psn ? end - req->psn.next : 0, burst);
	req->bth_bits &= ~BTH_CONTINUES_READ;
	return result;
}

static __rte_noinline enum send_result send_read_piece(struct uroce_qp *qp, struct send_wqe *wqe,
						       struct tx_burst *burst)
{
	uint32_t psn = qp->req.psn.next;
	enum send_result result;
	uint32_t end;

	if (!read_pieces_plan(qp, wqe, &end))
		return BLOCKED;
	result = send_up_to(qp, wqe, end, burst);
	if (result == ADVANCED)
		read_pieces_add(qp, wqe, psn, end);
	return result;
}

enum send_result requester_resend(struct uroce_qp *qp, uint32_t index, uint32_t psn,
				  uint32_t replays, struct tx_burst *burst)
{
	struct requester *req = &qp->req;
	struct send_wqe *wqe = work_queue_at(&qp->sq, index);
	bool is_read = wqe->opcode == UROCE_WR_READ;
	uint32_t next_psn = req->psn.next;
	uint32_t next_wqe = req->wqe.next;
	enum send_result result;

	req->psn.next = psn;
	req->wqe.next = index;
	req->bth_bits = BTH_SELECTIVE | (is_read ? replays : 0);
	result = send_up_to(qp, wqe, is_read ? read_pieces_end(qp, wqe, psn) : wqe->end_psn, burst);
	req->bth_bits = BTH_SELECTIVE;
	/* Otherwise a bad buffer has failed the QP, which has flushed its queue. */
	if (qp_can_send(qp)) {
		req->psn.next = next_psn;
		req->wqe.next = next_wqe;
	}
	return result;
}

/* An unreliable message to a host whose MAC is unknown is lost, as if the network dropped it. */
static enum send_result discard_request(struct uroce_qp *qp, struct send_wqe *wqe)
{
	if (!begin_request(qp, wqe))
		return BLOCKED;
	port_count(&qp->transport->port, CNT_SEND_ERR, wqe->end_psn - qp->req.psn.next);
	qp->req.psn.next = wqe->end_psn;
	qp->req.wqe.next++;
	return ADVANCED;
}

static enum send_result fail_long_datagram(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	if (next_is_oldest(qp)) {
		qp_set_reason(qp, REASON_DATAGRAM_TOO_LONG,
			      "a datagram of %u bytes is longer than the MTU of %u", wqe->length,
			      qp->attr.mtu);
		qp_fail_request(qp, UROCE_WC_LOC_LEN_ERR);
	}
	return BLOCKED;
}

/* `has_mac` is false while a MAC is unknown, and for UD, whose next hop varies by request. */
static inline enum send_result send_next(struct uroce_qp *qp, bool has_mac, bool ends_burst,
					 struct tx_burst *burst)
{
	struct requester *req = &qp->req;
	struct send_wqe *wqe = work_queue_at(&qp->sq, req->wqe.next);
	enum send_result result;

	if (unlikely(wqe_is_local(wqe)))
		return execute_local_op(qp, wqe);
	if (unlikely(!has_mac)) {
		struct neighbour *neighbour = next_hop_select(qp, wqe);

		if (req->wqe.next == req->wqe.unstarted && !may_begin(qp, wqe))
			return BLOCKED;
		/* A datagram is one packet. */
		if (unlikely(qp->type.datagram && wqe->length > qp->attr.mtu))
			return fail_long_datagram(qp, wqe);
		if (unlikely(neighbour_mac(neighbour) == 0)) {
			if (next_hop_wait(qp, wqe, neighbour))
				return BLOCKED;
			return discard_request(qp, wqe);
		}
		next_hop_refresh(qp->transport, neighbour);
		hdr_template_set_mac(&qp->hdr_template, neighbour_mac(neighbour));
	}
	if (!begin_request(qp, wqe))
		return BLOCKED;
	if (unlikely(wqe->opcode == UROCE_WR_READ) && wqe->length > qp->attr.mtu &&
	    window_paces_reads(qp))
		return send_read_piece(qp, wqe, burst);
	/* consume_credit may just have shrunk the window to one packet, which ends the burst. */
	result = send_packet(qp, wqe, ends_burst || req->window == 1, 0, burst);
	if (unlikely(req->window == 1) && result == ADVANCED)
		return BLOCKED;
	return result;
}

/* Counts a burst, and starts what waits for its ACKs. */
static void end_burst(struct uroce_qp *qp, const struct tx_burst *burst)
{
	struct requester *req = &qp->req;

	tx_burst_count(burst, qp);
	if (unlikely(qp->pacer != NULL))
		pacer_charge(qp, burst->bytes);
	/* The ACK of a retransmitted packet is ambiguous, so only new packets are timed. */
	if (unlikely(burst->retransmitted_packets != 0)) {
		qp_count(qp, CNT_RETRANSMITTED_PKTS, burst->retransmitted_packets);
	} else if (req->rtt.sent_at == 0) {
		req->rtt.sent_at = qp->transport->now;
		req->rtt.timed_psn = req->psn.sent_end;
	}
	if (psn_before(req->psn.sent_end, req->psn.next))
		req->psn.sent_end = req->psn.next;
	if (unlikely(!qp->type.reliable)) {
		if (!qp->type.datagram)
			next_hop_refresh(qp->transport, qp->path.neighbour);
		return;
	}
	/* A request of this burst may have failed the QP. */
	if (unlikely(!qp_can_send(qp)))
		return;
	inflight_set(req->tx.peer, &req->tx.inflight,
		     RTE_MIN(requester_packets_in_network(qp), req->window));
	if (req->retry.timer.deadline == 0)
		retry_restart_timer(qp);
}

/* Returns the packets, up to `budget`, that a QP without room has executed directly instead. */
static __rte_noinline unsigned int note_link_room(struct uroce_qp *qp, bool is_full,
						  unsigned int budget)
{
	struct retry_state *retry = &qp->req.retry;
	bool needs_timer = !is_full || (retry->peer_exited && retry->timer.deadline == 0);

	retry->link_is_full = is_full;
	/* The packets before the wait may not have asked for an ACK. */
	if (needs_timer && qp->type.reliable && qp_can_send(qp))
		retry_restart_timer(qp);
	if (!is_full || !qp->transport->local.allows_direct)
		return 0;
	return RTE_MIN(direct_send(qp, true), budget);
}

/* Not inlined, because the scheduler's loops would take the registers of the loop over packets. */
__rte_noinline unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room)
{
	struct requester *req = &qp->req;
	uint64_t mac = qp->path.neighbour != NULL ? neighbour_mac(qp->path.neighbour) : 0;
	uint32_t window_end = unlikely(req->is_selective) ? selective_window_end(qp)
							  : req->psn.unacked + req->window;
	uint32_t window_part = (req->window + BURSTS_PER_WINDOW - 1) / BURSTS_PER_WINDOW;
	uint32_t end_psn = req->psn.next + RTE_MIN(room, (uint32_t)MAX_UDP_WINDOW);
	enum send_result result = ADVANCED;
	struct tx_burst burst = {0};
	bool resends_more = false;

	budget = RTE_MIN(budget, window_part + EXTRA_BURST_PACKETS);
	if (unlikely(qp->pacer != NULL)) {
		budget = pacer_allow_requests(qp, budget);
		if (budget == 0)
			return 0;
	}
	if (psn_before(window_end, end_psn))
		end_psn = window_end;
	if (mac != 0)
		hdr_template_set_mac(&qp->hdr_template, mac);
	if (unlikely(req->has_lost)) {
		result = selective_resend(qp, RTE_MIN(budget, room), &burst) ? ADVANCED : BLOCKED;
		resends_more = result == ADVANCED && req->has_lost;
		/* The arrival of one new packet will show whether the old ones were lost. */
		room = req->has_lost ? burst.packets != 0 : room - RTE_MIN(room, burst.packets);
		budget += req->has_lost;
		end_psn = psn_min(end_psn, req->psn.next + room);
	}

	while (result == ADVANCED && burst.packets < budget && req->wqe.next != qp->sq.head &&
	       psn_before(req->psn.next, end_psn)) {
		bool ends_burst = burst.packets + 1 == budget || req->psn.next + 1 == end_psn;

		result = send_next(qp, mac != 0, ends_burst, &burst);
	}

	if (burst.packets != 0)
		end_burst(qp, &burst);
	if (!qp->type.reliable && qp_can_send(qp))
		completer_finish_unreliable(qp);
	if (unlikely(result == LINK_FULL || req->retry.link_is_full))
		burst.packets += note_link_room(qp, result == LINK_FULL, budget - burst.packets);
	if (unlikely(req->prefault.remaining != 0) && qp_can_send(qp))
		requester_prefault_ahead(qp);
	if ((result != BLOCKED && psn_before(req->psn.next, window_end)) || resends_more)
		requester_schedule(qp);
	publish_unsent(qp);
	return burst.packets;
}
