/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends what the responder owes, in order: read responses and atomic ACKs, then an ACK or NAK. */
#include <inttypes.h>

#include "transport/qp/wait.h"

static inline bool open_reply(struct uroce_qp *qp, uint8_t opcode, uint32_t psn, uint32_t length,
			      struct outgoing *out)
{
	return header_open_response(&qp->header, &qp->transport->port, opcode, 0, psn & PSN_MASK,
				    length, out);
}

void reply_note_denial(struct uroce_qp *qp, struct memory_request request)
{
	qp_count(qp, CNT_RESP_REMOTE_ACCESS_ERRORS, 1);
	qp_explain_request(qp, "access_denied",
			   "refused %u bytes at %#" PRIx64 " to %s: key %#x %s", request.reach,
			   request.addr, ADDR_TEXT(&qp->attr.peer), request.key, request.fault);
}

/* The region went while we were answering from it. */
static void abandon_read(struct uroce_qp *qp, const struct fetch *fetch)
{
	struct responder *resp = &qp->resp;

	resp->psn = fetch->next_psn;
	resp->fetch_next = resp->fetch_head;
	resp->syndrome = SYNDROME_REMOTE_ACCESS;
	resp->broken = true;
}

/* It may outlive its memory without anyone's fault. A sender that still needs it gives up. */
static __rte_noinline void ignore_duplicate(struct uroce_qp *qp, struct fetch *fetch,
					    struct memory_request request)
{
	fetch->owed = false;
	transport_log_ratelimited(qp->transport, qp->qpn, "access_denied",
				  "ignored a repeated read from %s: key %#x %s",
				  ADDR_TEXT(&qp->attr.peer), request.key, request.fault);
}

/*
 * If a read begins within a cache line, each response ends within one. That line is loaded once and
 * its `rest` kept for the next response, since the program may change it in between.
 */
static bool take_line_rest(const struct uroce_qp *qp, const struct fetch *fetch, uint8_t *to,
			   uint32_t rest)
{
	const struct qp_wait *wait = qp->wait;

	if (!fetch->begun || wait == NULL || !wait->has_line || wait->line_psn != fetch->next_psn)
		return false;
	memcpy(to, wait->line_rest, rest);
	return true;
}

static void keep_line_rest(struct uroce_qp *qp, const struct fetch *fetch, const uint8_t *from,
			   uint32_t rest)
{
	if (!qp_prepare_wait(qp))
		return;
	memcpy(qp->wait->line_rest, from, rest);
	qp->wait->line_psn = fetch->next_psn + 1;
	qp->wait->has_line = true;
}

/*
 * Loads a long response by way of the engine's buffer. Whole-line loads need vector stores, which
 * take twice as long as memcpy's where the frame's lines were last with a distant core.
 */
static __rte_always_inline enum memory_result
load_staged(struct uroce_qp *qp, const struct fetch *fetch, struct memory_request *request)
{
	uint8_t *payload = request->to;
	uint32_t length = request->length;
	uint32_t skew = memory_line_offset(qp->pd, *request);
	uint32_t rest = -skew % RTE_CACHE_LINE_SIZE;
	uint8_t *staged = qp->transport->staged_response;
	enum memory_result result;

	staged = RTE_PTR_ALIGN_CEIL(staged, RTE_CACHE_LINE_SIZE) + skew;
	request->to = staged;
	request->length = RTE_MIN(length + rest, request->reach);
	if (unlikely(rest != 0) && take_line_rest(qp, fetch, staged, rest))
		memory_request_skip(request, RTE_MIN(rest, request->length));
	result = memory_access(qp->pd, request);
	if (unlikely(result != MEMORY_DONE))
		return result;
	memcpy(payload, staged, length);
	if (unlikely(rest != 0) && length < fetch->length)
		keep_line_rest(qp, fetch, staged + length, rest);
	return MEMORY_DONE;
}

static inline bool send_read_response(struct uroce_qp *qp, struct fetch *fetch, struct turn *turn)
{
	static const uint8_t opcodes[] = {OP_READ_RESPONSE_MIDDLE, OP_READ_RESPONSE_FIRST,
					  OP_READ_RESPONSE_LAST, OP_READ_RESPONSE_ONLY};
	struct transport *transport = qp->transport;
	bool last = fetch->length <= qp->attr.mtu;
	uint8_t opcode = opcodes[packet_place(!fetch->begun, last)];
	uint32_t length = last ? fetch->length : qp->attr.mtu;
	struct memory_request request = {
		.op = MEMORY_LOAD,
		.user = MEMORY_FOR_PEER,
		.key = fetch->key,
		.addr = fetch->addr,
		.length = length,
		.reach = fetch->length,
		.waiter = &qp->waiter,
	};
	enum memory_result result;
	struct outgoing out;

	if (!open_reply(qp, opcode, fetch->next_psn, length, &out))
		return false;
	if (opcode_table[opcode].flags & OPF_AETH)
		*(struct aeth *)out.extension = aeth_make(SYNDROME_ACK, fetch->msn);
	request.to = out.payload;
	if (fetch->begun || fetch->length > ROCE_MIN_MTU)
		result = load_staged(qp, fetch, &request);
	else
		result = length != 0 ? memory_access(qp->pd, &request) : MEMORY_DONE;
	if (unlikely(result != MEMORY_DONE)) {
		port_cancel(&transport->port);
		if (result == MEMORY_WAIT) {
			qp->resp.reply_waits = responder_begin_wait(qp);
		} else if (qp->resp.fetch_next != qp->resp.fetch_fresh) {
			ignore_duplicate(qp, fetch, request);
		} else {
			reply_note_denial(qp, request);
			abandon_read(qp, fetch);
		}
		return false;
	}
	turn_add(turn, qp, &out);
	fetch->next_psn++;
	fetch->addr += length;
	fetch->length -= length;
	fetch->begun = true;
	fetch->owed = !last;
	return true;
}

static inline bool send_atomic_ack(struct uroce_qp *qp, struct fetch *fetch, struct turn *turn)
{
	struct outgoing out;

	if (!open_reply(qp, OP_ATOMIC_ACK, fetch->psn, 0, &out))
		return false;
	*(struct atomic_ack_eth *)out.extension = (struct atomic_ack_eth){
		.aeth = aeth_make(SYNDROME_ACK, fetch->msn),
		.original = rte_cpu_to_be_64(fetch->original),
	};
	turn_add(turn, qp, &out);
	fetch->owed = false;
	return true;
}

static void send_fetched(struct uroce_qp *qp, unsigned int budget, struct turn *turn)
{
	struct responder *resp = &qp->resp;

	while (resp->fetch_next != resp->fetch_head) {
		struct fetch *fetch = &resp->fetches[resp->fetch_next & resp->fetch_mask];

		if (!fetch->owed) {
			resp->fetch_fresh += resp->fetch_fresh == resp->fetch_next;
			resp->fetch_next++;
		} else if (turn->packets == budget ||
			   !(fetch->operation == OPF_ATOMIC
				     ? send_atomic_ack(qp, fetch, turn)
				     : send_read_response(qp, fetch, turn))) {
			return;
		}
	}
}

static void note_fatal_nak(struct uroce_qp *qp)
{
	port_count(&qp->transport->port, CNT_RC_RESETS_SENT, 1);
	if (!qp->resp.told)
		qp_announce(qp, qp->resp.syndrome == SYNDROME_REMOTE_ACCESS
					? UROCE_ASYNC_QP_ACCESS_ERR
					: UROCE_ASYNC_QP_REQ_ERR);
}

static void send_acknowledgement(struct uroce_qp *qp, struct turn *turn)
{
	struct responder *resp = &qp->resp;
	/* An ACK names the last packet that we took; a NAK, the one that we did not. */
	uint32_t psn = resp->psn - (resp->syndrome == SYNDROME_ACK);
	uint8_t syndrome = resp->syndrome;
	struct outgoing out;

	if (!open_reply(qp, OP_ACK, psn, 0, &out))
		return;
	if (unlikely(responder_reports_wait(qp)) && syndrome == SYNDROME_ACK)
		syndrome = SYNDROME_NO_CREDITS;
	*(struct aeth *)out.extension = aeth_make(syndrome, resp->msn);
	turn_add(turn, qp, &out);
	if (unlikely((resp->syndrome & SYNDROME_KIND_MASK) == SYNDROME_KIND_RNR))
		qp_count(qp, CNT_SEND_RNR_ERR, 1);
	else if (unlikely(resp->broken))
		note_fatal_nak(qp);
	resp->syndrome = 0;
}

unsigned int reply_send(struct uroce_qp *qp, unsigned int budget)
{
	struct responder *resp = &qp->resp;
	struct turn turn = {0};

	if (unlikely(resp->reply_waits))
		return 0;
	header_set_mac(&qp->header, neighbour_mac(qp->neighbour));
	if (unlikely(qp->pacer != NULL) && budget != 0 && resp->fetch_next != resp->fetch_head &&
	    (budget = pacer_allow_responses(qp, budget)) == 0)
		return 0;
	send_fetched(qp, budget, &turn);
	if (unlikely(qp->pacer != NULL))
		pacer_charge(qp, turn.bytes);
	if (resp->fetch_next == resp->fetch_head && resp->syndrome != 0)
		send_acknowledgement(qp, &turn);
	turn_count(&turn, qp);
	if (resp->fetch_next != resp->fetch_head || resp->syndrome != 0)
		reply_schedule(qp);
	else if (unlikely(resp->broken))
		qp_fail(qp);
	return turn.packets;
}

void reply_nak(struct uroce_qp *qp, uint8_t syndrome)
{
	struct responder *resp = &qp->resp;

	resp->syndrome = syndrome;
	resp->discarding = true;
	resp->broken = syndrome > SYNDROME_SEQUENCE;
	reply_send(qp, 0);
}

void reply_send_last_ack(struct uroce_qp *qp)
{
	if (qp->resp.scheduled)
		reply_send(qp, 0);
}
