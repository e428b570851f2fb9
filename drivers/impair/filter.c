/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides whether the settings apply to a frame: by its QP, its peer, its operation and its turn.
 */
#include "impair.h"
#include "link/peek.h"
#include "wire/mad.h"

bool filter_takes_qps(const struct filter *filter, struct uroce_qpn_pair qpns)
{
	if (filter->skips_uplink && (qpns.is_remote || qpns.dest_qpn == QPN_MULTICAST))
		return false;
	return qpns_are_roce(qpns) && (filter->qpn == 0 || filter->qpn == qpns.source_qpn);
}

bool filter_takes_peer(const struct filter *filter, const struct uroce_frame *frame)
{
	struct uroce_addr peer;

	if (uroce_addr_is_none(&filter->to))
		return true;
	peer = ip_destination(frame_peek_network_header(frame));
	return uroce_addr_equal(&peer, &filter->to);
}

static bool takes_operation(const struct filter *filter, const struct uroce_frame *frame)
{
	const struct bth *bth = frame_peek_bth(frame);
	const struct mad *mad;

	if (filter->op == 0 || bth == NULL)
		return filter->op == 0;
	if (bth_dest_qp(bth) == QPN_GSI) {
		mad = (const struct mad *)((const struct deth *)(bth + 1) + 1);
		if ((const uint8_t *)(mad + 1) > frame->data + frame->length)
			return false;
		if (filter->op == UROCE_IMPAIR_ANY_CM ||
		    filter->op == UROCE_IMPAIR_CM(rte_be_to_cpu_16(mad->attribute)))
			return true;
		/* As in the tx_op_ counters, QP1's sends don't count among those of users' QPs. */
		if (filter->qpn != QPN_GSI)
			return false;
	}
	if (bth->opcode == OP_CNP)
		return filter->op == UROCE_IMPAIR_CNP;
	/* The low bits of uroce's own opcode name no operation. */
	return opcode_as_rc(bth->opcode) < OP_CNP && filter->op == UROCE_IMPAIR_OPCODE(bth->opcode);
}

/* Only the low half of the word counts, and it stops at `nth`, so that it never wraps. */
static bool takes_turn(const struct filter *filter)
{
	if (filter->nth == 0)
		return true;
	if ((uint32_t)__atomic_load_n(filter->count, __ATOMIC_RELAXED) >= filter->nth)
		return false;
	return (uint32_t)__atomic_add_fetch(filter->count, 1, __ATOMIC_RELAXED) == filter->nth;
}

bool filter_takes_frame(const struct filter *filter, const struct uroce_frame *frame)
{
	return filter_takes_peer(filter, frame) && takes_operation(filter, frame) &&
	       takes_turn(filter);
}
