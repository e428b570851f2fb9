/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's place in the counter sets. */
#include <errno.h>
#include <unistd.h>

#include "transport/qp.h"

static void move(struct uroce_qp *qp, struct stats_set *set)
{
	struct transport *transport = qp->transport;
	struct stats_set *old = qp->set;

	pthread_mutex_lock(&transport->lock);
	qp->set = set;
	pthread_mutex_unlock(&transport->lock);
	qp->set_slab = set != NULL ? stats_slab_to_count_in(&set->slabs, transport->index) : NULL;
	if (old != NULL)
		stats_set_leave(&transport->shared->sets, old);
}

int qp_bind(struct uroce_qp *qp, uint32_t number)
{
	struct stats_set *set;
	int error = qp->set != NULL ? -EBUSY
				    : stats_set_join(&qp->transport->shared->sets, number, &set);

	if (error == 0)
		move(qp, set);
	return error;
}

void qp_unbind(struct uroce_qp *qp)
{
	if (qp->set != NULL)
		move(qp, NULL);
}

int qp_follow_auto_mode(struct uroce_qp *qp)
{
	struct transport_shared *shared = qp->transport->shared;
	uint32_t mode = atomic_load(&shared->auto_mode);
	uint64_t type = mode & UROCE_AUTO_TYPE ? qp->type : 0;
	struct stats_set *set = NULL;
	int error = 0;

	if (qp->set != NULL ? qp->set->info.mode == 0 || qp->set->info.mode == mode : mode == 0)
		return 0;
	if (mode != 0)
		error = stats_set_join_like(&shared->sets, mode,
					    type << 32 | (mode & UROCE_AUTO_PID ? getpid() : 0),
					    &set);
	move(qp, set);
	return error;
}
