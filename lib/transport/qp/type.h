/* SPDX-License-Identifier: BSD-3-Clause */
/* The properties of each QP type. Code asks this table, and does not compare types. */
#pragma once

#include "uroce_transport.h"

/* Type values are those of the verbs, whose XRC types are 9 and 10. */
#define QP_TYPE_BITS 4
#define QP_TYPES (1 << QP_TYPE_BITS)

struct qp_type_info {
	const char *name;	 /* NULL: no such type, and the other fields are 0 */
	uint32_t wr_opcodes;	 /* a bit for each enum uroce_wr_opcode that may be posted */
	unsigned int attrs;	 /* the enum uroce_qp_attr_mask bits that apply to the type */
	bool reliable;		 /* requests are acknowledged and retransmitted */
	bool datagram;		 /* not connected: each request names its destination */
	bool is_initiator;	 /* of XRC */
	bool is_target;		 /* of XRC */
	uint8_t opcode_base;	 /* the top three bits of its opcodes */
	uint8_t cm_service_type; /* in a CM REQ; only for connected types */
	uint8_t set_kind;	 /* of its automatic counter sets; the statistics file stores it */
};

extern const struct qp_type_info qp_types[QP_TYPES];

/* Accepts any value. For an unknown type, the row is all zeros. */
static inline const struct qp_type_info *qp_type_info(unsigned int type)
{
	return &qp_types[type < QP_TYPES ? type : 0];
}

static inline bool qp_type_is_valid(unsigned int type)
{
	return qp_type_info(type)->name != NULL;
}

/* These two return 0 if no type has that value. The first gives the passive side's type. */
enum uroce_qp_type qp_type_of_cm_service(unsigned int cm_service_type);
enum uroce_qp_type qp_type_of_set_kind(unsigned int set_kind);
