/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of QP types. */
#include "transport/qp/type.h"

#include "wire/opcode.h"

#define WR(name) (1U << UROCE_WR_##name)
#define ATTR(name) UROCE_QP_ATTR_##name

enum {
	UD_WRS = WR(SEND) | WR(SEND_WITH_IMM),
	UC_WRS = UD_WRS | WR(WRITE) | WR(WRITE_WITH_IMM) | WR(LOCAL_INV) | WR(BIND_MW),
	RC_WRS = UC_WRS | WR(SEND_WITH_INV) | WR(READ) | WR(CMP_SWAP) | WR(FETCH_ADD) |
		 WR(ATOMIC_WRITE) | WR(FLUSH),

	COMMON_ATTRS = ATTR(SQ_PSN) | ATTR(RATE_LIMIT),
	UD_ATTRS = COMMON_ATTRS | ATTR(QKEY),
	UC_ATTRS = COMMON_ATTRS | ATTR(ACCESS) | ATTR(PATH) | ATTR(MTU) | ATTR(PEER_QPN) |
		   ATTR(RQ_PSN),
	RC_ATTRS = UC_ATTRS | ATTR(TIMEOUT) | ATTR(RETRY) | ATTR(RNR_RETRY) | ATTR(MIN_RNR_TIMER) |
		   ATTR(MAX_RD_ATOMIC) | ATTR(MAX_DEST_RD_ATOMIC),
	XRC_SEND_ATTRS = RC_ATTRS & ~(ATTR(MIN_RNR_TIMER) | ATTR(MAX_DEST_RD_ATOMIC)),
	XRC_RECV_ATTRS = RC_ATTRS & ~(ATTR(RETRY) | ATTR(RNR_RETRY) | ATTR(MAX_RD_ATOMIC)),
};

const struct qp_type_info qp_types[QP_TYPES] = {
	[UROCE_QP_RC] = {.name = "RC",
			 .wr_opcodes = RC_WRS,
			 .attrs = RC_ATTRS,
			 .reliable = true,
			 .opcode_base = OP_RC,
			 .cm_service_type = 0,
			 .set_kind = 2},
	[UROCE_QP_UC] = {.name = "UC",
			 .wr_opcodes = UC_WRS,
			 .attrs = UC_ATTRS,
			 .opcode_base = OP_UC,
			 .cm_service_type = 1,
			 .set_kind = 3},
	[UROCE_QP_UD] = {.name = "UD",
			 .wr_opcodes = UD_WRS,
			 .attrs = UD_ATTRS,
			 .datagram = true,
			 .opcode_base = OP_UD,
			 .set_kind = 4},
	/* These two have the names that the rdma tool shows. */
	[UROCE_QP_XRC_SEND] = {.name = "XRC_INI",
			       .wr_opcodes = RC_WRS,
			       .attrs = XRC_SEND_ATTRS,
			       .reliable = true,
			       .is_initiator = true,
			       .opcode_base = OP_XRC,
			       .cm_service_type = 3,
			       .set_kind = 5},
	[UROCE_QP_XRC_RECV] = {.name = "XRC_TGT",
			       .attrs = XRC_RECV_ATTRS,
			       .reliable = true,
			       .is_target = true,
			       .opcode_base = OP_XRC,
			       .cm_service_type = 3,
			       .set_kind = 6},
};

enum uroce_qp_type qp_type_of_cm_service(unsigned int cm_service_type)
{
	for (unsigned int type = 0; type < QP_TYPES; type++)
		if (qp_type_is_valid(type) && !qp_types[type].datagram &&
		    !qp_types[type].is_initiator &&
		    qp_types[type].cm_service_type == cm_service_type)
			return type;
	return 0;
}

enum uroce_qp_type qp_type_of_set_kind(unsigned int set_kind)
{
	for (unsigned int type = 0; type < QP_TYPES; type++)
		if (qp_type_is_valid(type) && qp_types[type].set_kind == set_kind)
			return type;
	return 0;
}

const char *uroce_qp_type_name(enum uroce_qp_type type)
{
	return qp_type_is_valid(type) ? qp_types[type].name : "unknown";
}
