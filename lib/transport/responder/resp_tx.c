/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends the responder's packets in PSN order: READ responses and atomic ACKs, then ACK or NAK. */
#include "transport/responder/resp_tx.h"

#include "transport/congestion/pacer.h"
#include "transport/loss/sack.h"
#include "transport/qp/error.h"
#include "transport/responder/access.h"
#include "transport/responder/wait.h"
#include "transport/tx/burst.h"
#include "transport/xrc/xrc.h"

static inline bool open_response(struct uroce_qp *qp, uint8_t opcode, uint32_t psn, uint32_t length,
				 struct tx_packet *out)
{
	/* In a NAK, the offer also says that the requests behind the gap are held. */
	bool offers = opcode == OP_ACK
			      ? qp->resp.has_gaps && qp->resp.tx.syndrome == SYNDROME_SEQUENCE
			      : qp->resp.is_selective;

	/* uroce's own opcode is the same in every transport. */
	if (opcode != OP_SACK)
		opcode |= qp->type.opcode_base;
	return tx_packet_open(&qp->hdr_template, &qp->transport->port, true, opcode, 0,
			      (psn & PSN_MASK) | (offers ? BTH_SELECTIVE << BTH_RESERVED_SHIFT : 0),
			      length, out);
}

static inline void put_aeth(const struct tx_packet *out, uint8_t syndrome, uint32_t msn)
{
	struct aeth *aeth = tx_packet_extension(out, EXT_AETH);

	*aeth = aeth_make(syndrome, msn);
}

static inline void finish_response(struct uroce_qp *qp, const struct tx_packet *out,
				   struct tx_burst *burst)
{
	tx_packet_queue_icrc(out, &qp->transport->icrc_batch);
	tx_burst_add(burst, qp, out);
}

/*
 * If a READ starts inside a cache line, each of its responses ends inside a line. The program may
 * change that line between two responses, so it is loaded once, and its last `rest` bytes are
 * saved.
 */
static void save_line_rest(struct uroce_qp *qp, const struct responder_resource *resource,
			   const uint8_t *from, uint32_t rest)
{
	if (!qp_alloc_wait(qp))
		return;
	memcpy(qp->wait->line_rest.bytes, from, rest);
	qp->wait->line_rest.psn = resource->next_psn + 1;
	qp->wait->line_rest.valid = true;
}

static bool restore_line_rest(const struct uroce_qp *qp, const struct responder_resource *resource,
			      uint8_t *to, uint32_t rest)
{
	const struct qp_wait *wait = qp->wait;

	if (!resource->started || wait == NULL || !wait->line_rest.valid ||
	    wait->line_rest.psn != resource->next_psn)
		return false;
	memcpy(to, wait->line_rest.bytes, rest);
	return true;
}

/*
 * Loads a long response through the engine's buffer. Loading whole cache lines needs vector stores,
 * which take twice as long as memcpy's stores if a distant core last had the frame's lines.
 */
static __rte_always_inline enum memory_result load_staged(struct uroce_qp *qp,
							  const struct uroce_pd *pd,
							  const struct responder_resource *resource,
							  struct memory_request *request)
{
	uint8_t *payload = request->to;
	uint32_t length = request->length;
	uint32_t line_offset = memory_line_offset(pd, *request);
	uint32_t rest = -line_offset % RTE_CACHE_LINE_MIN_SIZE;
	uint8_t *staged = qp->transport->staged_response;
	enum memory_result result;

	staged = RTE_PTR_ALIGN_CEIL(staged, RTE_CACHE_LINE_MIN_SIZE) + line_offset;
	request->to = staged;
	request->length = RTE_MIN(length + rest, request->resid);
	if (unlikely(rest != 0) && restore_line_rest(qp, resource, staged, rest))
		memory_request_skip(request, RTE_MIN(rest, request->length));
	result = memory_access(pd, request);
	if (unlikely(result != MEMORY_DONE))
		return result;
	memcpy(payload, staged, length);
	if (unlikely(rest != 0) && length < resource->length && !resource->is_replay)
		save_line_rest(qp, resource, staged + length, rest);
	return MEMORY_DONE;
}

/* Handles a READ whose memory was valid when the request arrived, but is not now. */
static __rte_noinline void abort_read(struct uroce_qp *qp, struct responder_resource *resource,
				      struct memory_request request)
{
	struct responder *resp = &qp->resp;
	bool is_duplicate = resp->resources.next != resp->resources.unanswered;

	/*
	 * The program may rightly have freed the memory of a READ that has completed. So drop a
	 * duplicate without a NAK. If the requester still needs the data, it runs out of retries.
	 */
	if (is_duplicate) {
		resource->pending = false;
		transport_log_ratelimited(qp->transport, qp->qpn, REASON_ACCESS_DENIED,
					  "ignored a repeated read from %s: key %#x %s",
					  ADDR_TEXT(&qp->attr.peer), request.key, request.why);
		return;
	}
	/* NAK the first PSN that can't be answered, and drop all later responses. */
	resp->expected_psn = resource->next_psn;
	resp->resources.next = resp->resources.head;
	resp->tx.syndrome = refuse_remote_access(qp, request);
	resp->fatal_error = true;
}

/* This and send_atomic_ack send one packet, and return false if they could not. */
static inline bool send_read_response(struct uroce_qp *qp, struct responder_resource *resource,
				      struct tx_burst *burst)
{
	bool last = resource->length <= qp->attr.mtu;
	uint8_t opcode = read_response_opcodes[packet_place(!resource->started, last)];
	uint32_t length = last ? resource->length : qp->attr.mtu;
	struct memory_request request = {
		.op = MEMORY_LOAD,
		.user = MEMORY_FOR_PEER,
		.key = resource->key,
		.addr = resource->addr,
		.length = length,
		.resid = resource->length,
		.waiter = &qp->waiter,
	};
	const struct uroce_pd *pd = responder_pd(qp, resource->srqn);
	enum memory_result result = MEMORY_DONE;
	struct tx_packet out;

	if (!open_response(qp, opcode, resource->next_psn, length, &out))
		return false;
	if (opcode_table[opcode].flags & OPF_AETH)
		put_aeth(&out, SYNDROME_ACK, resource->msn);
	request.to = out.payload;
	if (unlikely(pd == NULL) && length != 0) {
		request.why = "was for an XRC SRQ that has been destroyed";
		result = MEMORY_FAULT;
	} else if (resource->started || resource->length > ROCE_MIN_MTU) {
		result = load_staged(qp, pd, resource, &request);
	} else if (length != 0) {
		result = memory_access(pd, &request);
	}
	if (unlikely(result != MEMORY_DONE)) {
		port_cancel(&qp->transport->port);
		if (resource->is_replay)
			resource->pending = false;
		else if (result == MEMORY_WAIT)
			qp->resp.tx.waits_for_pages = responder_begin_wait(qp);
		else
			abort_read(qp, resource, request);
		return false;
	}
	finish_response(qp, &out, burst);
	resource->next_psn++;
	resource->addr += length;
	resource->length -= length;
	resource->started = true;
	resource->pending = !last;
	return true;
}

static inline bool send_atomic_ack(struct uroce_qp *qp, struct responder_resource *resource,
				   struct tx_burst *burst)
{
	struct atomic_ack_eth *atomic_ack;
	struct tx_packet out;

	if (!open_response(qp, OP_ATOMIC_ACK, resource->psn, 0, &out))
		return false;
	put_aeth(&out, SYNDROME_ACK, resource->msn);
	atomic_ack = tx_packet_extension(&out, EXT_ATOMIC_ACK_ETH);
	atomic_ack->original = rte_cpu_to_be_64(resource->original);
	finish_response(qp, &out, burst);
	resource->pending = false;
	return true;
}

static inline bool send_from_resource(struct uroce_qp *qp, struct responder_resource *resource,
				      struct tx_burst *burst)
{
	switch ((enum operation)resource->operation) {
	case OPERATION_READ:
	case OPERATION_ATOMIC_WRITE:
	case OPERATION_FLUSH:
		return send_read_response(qp, resource, burst);
	case OPERATION_ATOMIC:
		return send_atomic_ack(qp, resource, burst);
	case OPERATION_SEND:
	case OPERATION_WRITE:
	case OPERATION_NONE:
		break; /* these take no resource */
	}
	__builtin_unreachable();
}

static void send_rd_atomic_responses(struct uroce_qp *qp, unsigned int budget,
				     struct tx_burst *burst)
{
	struct resource_ring *ring = &qp->resp.resources;

	while (resources_have_pending(ring)) {
		struct responder_resource *resource = resource_at(ring, ring->next);

		if (resource->pending) {
			if (burst->packets == budget || !send_from_resource(qp, resource, burst))
				return;
			continue;
		}
		if (ring->unanswered == ring->next)
			ring->unanswered++;
		ring->next++;
	}
}

static __rte_noinline void send_replays(struct uroce_qp *qp, unsigned int budget,
					struct tx_burst *burst)
{
	struct replay_queue *queue = &qp->wait->recovery->replays;

	while (queue->tail != queue->head) {
		struct responder_resource *replay = &queue->entries[queue->tail % MAX_REPLAYS];

		if (!replay->pending || replay->next_psn == replay->end_psn)
			queue->tail++;
		else if (burst->packets == budget || !send_read_response(qp, replay, burst))
			return;
	}
	qp->resp.has_replays = false;
}

static void report_fatal_nak(struct uroce_qp *qp)
{
	port_count(&qp->transport->port, CNT_RC_RESETS_SENT, 1);
	/* Those who have an XRC target open may not see the CQs of its SRQs. */
	if (qp->resp.error_in_cq && !qp->type.is_target)
		return;
	if (qp->resp.tx.syndrome == SYNDROME_REMOTE_ACCESS)
		qp_raise_event(qp, UROCE_ASYNC_QP_ACCESS_ERR);
	else
		qp_raise_event(qp, UROCE_ASYNC_QP_REQ_ERR);
}

static __rte_noinline void send_sack(struct uroce_qp *qp, struct tx_burst *burst)
{
	uint8_t payload[ROCE_MIN_MTU];
	uint32_t length = sack_format(qp, (struct sack *)payload);
	struct tx_packet out;

	if (!open_response(qp, OP_SACK, qp->resp.expected_psn, length, &out))
		return;
	put_aeth(&out, SYNDROME_SEQUENCE, qp->resp.msn);
	memcpy(out.payload, payload, length);
	finish_response(qp, &out, burst);
	qp->resp.tx.syndrome = 0;
}

static void send_ack_or_nak(struct uroce_qp *qp, struct tx_burst *burst)
{
	struct responder *resp = &qp->resp;
	uint8_t syndrome = resp->tx.syndrome;
	/* An ACK has the PSN of the last executed packet, and a NAK has the expected PSN. */
	uint32_t psn = syndrome == SYNDROME_ACK ? resp->expected_psn - 1 : resp->expected_psn;
	struct tx_packet out;

	if (unlikely(resp->has_gaps) && resp->is_selective && syndrome == SYNDROME_ACK) {
		send_sack(qp, burst);
		return;
	}
	if (!open_response(qp, OP_ACK, psn, 0, &out))
		return;
	if (unlikely(responder_reports_wait(qp)) && syndrome == SYNDROME_ACK)
		syndrome = SYNDROME_NO_CREDITS;
	put_aeth(&out, syndrome, resp->msn);
	finish_response(qp, &out, burst);
	if (unlikely((syndrome & SYNDROME_KIND_MASK) == SYNDROME_KIND_RNR))
		qp_count(qp, CNT_SEND_RNR_ERR, 1);
	else if (unlikely(resp->fatal_error))
		report_fatal_nak(qp);
	resp->tx.syndrome = 0;
}

unsigned int resp_tx_send(struct uroce_qp *qp, unsigned int budget)
{
	struct responder *resp = &qp->resp;
	struct tx_burst burst = {0};

	/* Another replica may have ended the connection since the requests came. */
	if (unlikely(qp->type.is_target) && budget != 0 && responder_has_data_to_send(resp)) {
		xrc_sync(qp);
		if (!qp_can_receive(qp))
			return 0;
	}
	if (unlikely(resp->tx.waits_for_pages))
		return 0;
	hdr_template_set_mac(&qp->hdr_template, neighbour_mac(qp->path.neighbour));
	if (unlikely(qp->pacer != NULL) && budget != 0 && responder_has_data_to_send(resp)) {
		budget = pacer_allow_responses(qp, budget);
		if (budget == 0)
			return 0;
	}
	if (unlikely(resp->has_replays))
		send_replays(qp, budget, &burst);
	send_rd_atomic_responses(qp, budget, &burst);
	xrc_share_progress(qp);
	if (unlikely(qp->pacer != NULL))
		pacer_charge(qp, burst.bytes);
	if (!resources_have_pending(&resp->resources) && resp->tx.syndrome != 0)
		send_ack_or_nak(qp, &burst);
	tx_burst_count(&burst, qp);

	/* What the budget or a full link has left pending goes in a later step. */
	if (responder_has_data_to_send(resp) || resp->tx.syndrome != 0)
		responder_schedule(qp);
	else if (unlikely(resp->fatal_error))
		qp_fail(qp);
	else
		publish_owed(qp);
	return burst.packets;
}

void resp_tx_nak(struct uroce_qp *qp, uint8_t syndrome)
{
	struct responder *resp = &qp->resp;

	resp->tx.syndrome = syndrome;
	resp->nak_sent = true;
	publish_owes_response(qp);
	/* RNR NAKs and sequence errors are retried. The higher syndromes are fatal. */
	resp->fatal_error = syndrome > SYNDROME_SEQUENCE;
	resp_tx_send(qp, 0);
}

void resp_tx_send_last_ack(struct uroce_qp *qp)
{
	if (qp->resp.tx.scheduled)
		resp_tx_send(qp, 0);
}
