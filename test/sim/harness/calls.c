/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Calls that block until an engine has served them. A helper thread makes the call, and the test's
 * thread steps the engines, because only that thread may fail an assertion.
 */
#include <pthread.h>
#include <sched.h>

#include "sim.h"

struct call {
	int (*on_qp)(struct uroce_device *device, uint32_t qpn, uint32_t *set); /* or NULL */
	struct uroce_device *device;
	uint32_t qpn;
	uint32_t *set;
	unsigned int mode;
	int result;
};

static void *make_call(void *argument)
{
	struct call *call = argument;

	call->result = call->on_qp != NULL ? call->on_qp(call->device, call->qpn, call->set)
					   : uroce_sets_set_auto_mode(call->device, call->mode);
	return NULL;
}

static int call_while_stepping(struct sim_node *node, struct call call)
{
	pthread_t thread;

	call.device = node->device;
	assert_ok(pthread_create(&thread, NULL, make_call, &call));
	while (pthread_tryjoin_np(thread, NULL) != 0)
		if (!sim_step(node))
			sched_yield();
	return call.result;
}

int sim_bind(struct sim_node *node, uint32_t qpn, uint32_t *set)
{
	return call_while_stepping(node, (struct call){uroce_set_bind, .qpn = qpn, .set = set});
}

int sim_unbind(struct sim_node *node, uint32_t qpn, uint32_t *set)
{
	return call_while_stepping(node, (struct call){uroce_set_unbind, .qpn = qpn, .set = set});
}

int sim_set_auto_mode(struct sim_node *node, unsigned int mode)
{
	return call_while_stepping(node, (struct call){.mode = mode});
}
