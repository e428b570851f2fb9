/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counts the packets that a direct request stands for, at both ends. The peer's part goes into our
 * own slab and our own shard of its counter set, so each still has one writer. Only its QP's record
 * is the peer's, and has slots for us.
 */
#include "stats/set.h"
#include "transport/local/direct.h"
#include "transport/rx.h"
#include "transport/tx/burst.h"

/* Takes the place of the peer's QP, so that the usual functions can count for it. */
struct stand_in {
	struct uroce_qp qp;
	_Alignas(struct record)
		uint8_t record[sizeof(struct record) + sizeof(stats_slot[CNT_PER_QP])];
};

bool direct_prepare_count(struct uroce_qp *qp, const struct published_attrs *attrs)
{
	struct transport *transport = qp->transport;
	struct stand_in *peer = transport->local.stand_in;

	if (peer == NULL) {
		peer = host_alloc(transport->allocator, sizeof(*peer));
		if (peer == NULL)
			return false;
		peer->qp.transport = transport;
		peer->qp.record = (struct record *)peer->record;
		transport->local.stand_in = peer;
	}
	peer->qp.type = qp->type;
	peer->qp.set_shard = NULL;
	if (attrs->set == 0)
		return true;
	/* Only the engine may write the process's shards. */
	return transport->local.engine == NULL &&
	       stats_set_find_shard(transport->stats_store, transport->writer, attrs->set,
				    &peer->qp.set_shard) == 0;
}

/* The packets in one direction. */
struct tally {
	struct uroce_qp *from;
	struct uroce_qp *to;
	struct tx_burst sent;
	struct rx_run received;
};

static void tally_packet(struct tally *tally, const struct uroce_qp *qp, uint8_t opcode,
			 uint32_t payload_length, bool was_sent)
{
	struct tx_packet packet = {
		.opcode = opcode,
		.length = qp->hdr_template.bth_offset + opcode_table[opcode].header_length +
			  RTE_ALIGN_CEIL(payload_length, sizeof(uint32_t)) + ICRC_LENGTH,
	};

	if (!was_sent)
		tx_burst_add(&tally->sent, tally->from, &packet);
	rx_run_add(&tally->received, tally->to, opcode, packet.length);
}

static void count_tally(struct tally *tally)
{
	tx_burst_count(&tally->sent, tally->from);
	rx_run_count(&tally->received, tally->to);
}

/* Tallies the packets that carry the payload from psn.unacked up to `end_psn`. */
static void tally_payload(struct tally *tally, const struct uroce_qp *qp,
			  const uint8_t opcodes[PLACE_COUNT], uint32_t end_psn)
{
	const struct send_wqe *wqe = qp_oldest_request(qp);

	for (uint32_t psn = qp->req.psn.unacked; psn != end_psn; psn++) {
		uint32_t offset = (psn - wqe->psn) << qp->mtu_shift;
		bool last = psn + 1 == wqe->end_psn;

		tally_packet(tally, qp,
			     opcodes[packet_place(offset == 0, last)] | qp->type.opcode_base,
			     last ? wqe->length - offset : qp->attr.mtu,
			     tally->from == qp && psn_before(psn, qp->req.psn.sent_end));
	}
}

static void move_to_peer_record(struct uroce_qp *peer, arena_ref ref)
{
	struct record *record = arena_at(&peer->transport->stats_store->arena, ref);

	for (unsigned int i = 0; i < DIRECT_PARTS; i++) {
		stats_count(&record->counters[CNT_DIRECT_PARTS + i],
			    stats_get(&peer->record->counters[i]));
		atomic_store_explicit(&peer->record->counters[i], 0, memory_order_relaxed);
	}
}

void direct_count(struct uroce_qp *qp, const struct published_attrs *attrs, uint32_t end_psn)
{
	struct uroce_qp *peer = &qp->transport->local.stand_in->qp;
	const struct send_wqe *wqe = qp_oldest_request(qp);
	struct tally requests = {.from = qp, .to = peer};
	struct tally responses = {.from = peer, .to = qp};
	bool is_last = end_psn == wqe->end_psn;

	if (wqe->opcode == UROCE_WR_WRITE) {
		tally_payload(&requests, qp, wr_table[wqe->opcode].opcodes, end_psn);
		qp_count(peer, CNT_RX_WRITE_REQUESTS, is_last);
	} else {
		/* If frames have to fetch the rest, their request is the one that counts. */
		if (is_last)
			tally_packet(&requests, qp, OP_READ_REQUEST | qp->type.opcode_base, 0,
				     psn_before(qp->req.psn.unacked, qp->req.psn.sent_end));
		tally_payload(&responses, qp, read_response_opcodes, end_psn);
		qp_count(peer, CNT_RX_READ_REQUESTS, is_last);
		count_tally(&responses);
	}
	count_tally(&requests);
	port_count(&qp->transport->port, CNT_DIRECT_PKTS,
		   requests.received.packets + responses.received.packets);
	move_to_peer_record(peer, attrs->record);
}
