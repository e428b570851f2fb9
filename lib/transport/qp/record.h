/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP in the statistics store: its record, and its place in the counter sets. */
#pragma once

#include "transport/qp/qp.h"

/* The attributes in a QP's record. Other processes read them. */
struct qp_attrs {
	uint8_t type;
	uint8_t state;
	uint16_t engine;
	uint32_t pid;
	uint32_t set;
	uint32_t peer_qpn;
	struct uroce_addr peer;
};

/* Reserves the memory for a record, so that the next qp_add_record can't fail. */
int qp_prepare_record(struct transport *transport);
void qp_add_record(struct uroce_qp *qp);
/* Shows the QP's attributes to readers, and to local peers. */
void qp_update_record(struct uroce_qp *qp);
void qp_remove_record(struct uroce_qp *qp);

/* Binds the QP to a counter set by hand. Fails with -EBUSY if the QP is already in a set. */
int qp_bind(struct uroce_qp *qp, uint32_t set);
void qp_unbind(struct uroce_qp *qp);
/* Moves the QP to the counter set that the automatic mode selects, unless it is bound by hand. */
int qp_apply_auto_mode(struct uroce_qp *qp);

/* The number of the QP's counter set, or 0. */
static inline uint32_t qp_set_number(const struct uroce_qp *qp)
{
	return qp->set_shard != NULL ? record_key(qp->set_shard) : 0;
}
