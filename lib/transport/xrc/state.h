/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device and each of its engines keep for XRC. xrc.h explains the design. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/timer.h"

/* domain.c */
struct xrc_shared {
	pthread_mutex_t lock; /* for `domains`, and for mapping `table` */
	LIST_HEAD(, uroce_xrcd) domains;
	struct xrc_entry *_Atomic table; /* by the low bits of a target's QPN; NULL until needed */
};

struct transport_xrc {
	/* srq.c */
	struct uroce_srq **srqs; /* by the low bits of their numbers; NULL until the first */
	uint32_t srq_count;
	uint32_t next_srq;
	struct uroce_qp *latest_target; /* that has executed a request, or NULL */

	/* target.c */
	struct uroce_qp **targets; /* by the low bits of their QPNs; NULL until the first */
	TAILQ_HEAD(, xrc_target) target_list;
	struct timer timer; /* runs while there are targets */

	unsigned int initiator_count;
};
