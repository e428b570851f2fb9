/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates and frees a QP's struct qp_wait. */
#include "transport/qp/wait.h"

#include "transport/responder/wait.h"

bool qp_alloc_wait(struct uroce_qp *qp)
{
	struct qp_wait *wait;

	if (qp->wait != NULL)
		return true;
	wait = host_alloc(qp->transport->allocator, sizeof(*wait));
	if (wait == NULL)
		return false;
	wait->qp = qp;
	wait->timer.expired = responder_wait_expired;
	STAILQ_INIT(&wait->queue);
	qp->wait = wait;
	qp->waiter.failures = &wait->failures;
	return true;
}

void qp_free_wait(struct uroce_qp *qp)
{
	memory_waiter_reset(&qp->waiter);
	host_free(qp->transport->allocator, qp->wait);
	qp->wait = NULL;
}
