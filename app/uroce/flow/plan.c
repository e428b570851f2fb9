/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks a flow's parameters against each other and the device, and lays out its buffer. */
#include "plan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/addr.h"
#include "link/uroce_link.h"
#include "uroce_limits.h"
#include "wire/roce.h"

#define DEFAULT_DEPTH 128
#define DEFAULT_BUFFER UINT64_C(65536)
/* With `verify`, the default depth is lowered so that the buffer need not be larger than this. */
#define DEFAULT_VERIFIED_BUFFER (UINT64_C(128) << 20)
/* An estimate of the queue memory for one message in flight. */
#define QUEUE_BYTES_PER_MESSAGE 128

#define REFUSE(error, ...) (snprintf(error, FLOW_ERROR_LENGTH, __VA_ARGS__), -EINVAL)

int engine_on_lcore(const struct uroce_device *device, int lcore)
{
	struct uroce_device_info info;

	uroce_device_query(device, &info);
	for (unsigned int i = 0; i < info.engine_count; i++)
		if (info.lcores[i] == (unsigned int)lcore)
			return (int)i;
	return -ENOENT;
}

static int check_path(struct flow_params *params, char *error)
{
	struct uroce_device_info info;

	uroce_device_query(params->device, &info);
	if (!uroce_addr_is_unicast(&params->to))
		return REFUSE(error, "to: %s is not one host's address", ADDR_TEXT(&params->to));
	if (!uroce_device_has_route(params->device, &params->to))
		return REFUSE(
			error,
			"to: no route to %s: it is outside %s's subnet, and there is no --gateway",
			ADDR_TEXT(&params->to), info.name);
	if ((params->odp || params->prefetch) && info.no_paging != NULL)
		return REFUSE(error, "odp: %s", info.no_paging);
	if (params->source_port != 0 && uroce_device_link(params->device)->host_stack != NULL)
		return REFUSE(error, "sport: %s sends from the host's socket, whose port is fixed",
			      info.name);
	if (params->mtu == 0)
		params->mtu = info.roce_mtu;
	if (!roce_mtu_is_valid(params->mtu))
		return REFUSE(error, "mtu: %u is not 256, 512, 1024, 2048 or 4096", params->mtu);
	if (params->mtu > info.roce_mtu)
		return REFUSE(error, "mtu: %s's link MTU of %u allows %u at most", info.name,
			      info.link_mtu, info.roce_mtu);
	if (params->lcore != FLOW_ANY_LCORE && engine_on_lcore(params->device, params->lcore) < 0)
		return REFUSE(error, "lcore: there is no lcore %d", params->lcore);
	return 0;
}

static int check_fault(const struct plan *plan, char *error)
{
	bool uses_key = plan->size != 0 && (plan->op == FLOW_WRITE || plan_is_rd_atomic(plan));

	if (plan->fault == FLOW_FAULT_BAD_KEY && !uses_key)
		return REFUSE(error,
			      "fault: bad_key needs a write, read or atomic of at least 1 byte");
	if (plan->fault == FLOW_FAULT_NO_RECEIVE && !plan_uses_receives(plan))
		return REFUSE(error,
			      "fault: no_receive needs send, pingpong, or write with verify");
	return 0;
}

static int check_type(const struct plan *plan, uint32_t mtu, char *error)
{
	if (qp_type_info(plan->type)->reliable)
		return 0;
	if (plan_is_rd_atomic(plan) ||
	    (qp_type_info(plan->type)->datagram && plan->op == FLOW_WRITE))
		return REFUSE(error, "op: %s has no such operation",
			      uroce_qp_type_name(plan->type));
	if (plan->verify || plan->fault != FLOW_FAULT_NONE)
		return REFUSE(error,
			      "verify and fault need type rc, whose sender learns what arrived");
	if (qp_type_info(plan->type)->datagram && plan->size > mtu)
		return REFUSE(error, "size: a datagram holds one MTU, %u bytes", mtu);
	return 0;
}

static uint32_t default_depth(const struct plan *plan, uint64_t given_buffer)
{
	uint64_t room = given_buffer != 0 ? given_buffer : DEFAULT_VERIFIED_BUFFER;
	uint64_t fitting;

	if (plan->op == FLOW_PINGPONG)
		return 1;
	if (!plan->verify || plan->size == 0)
		return DEFAULT_DEPTH;
	fitting = RTE_MAX(room / plan->size / plan->qps, UINT64_C(1));
	return RTE_MIN(fitting, (uint64_t)DEFAULT_DEPTH);
}

/* Slots that a run never reaches are left out, so that the next run uses the same memory. */
static void lay_out(struct plan *plan, uint64_t count)
{
	uint64_t slots_per_qp;

	if (plan->size != 0)
		plan->slots = plan->buffer / plan->size;
	else
		plan->slots = plan->qps * (uint64_t)plan->depth;
	if (!plan->verify) {
		if (count != 0)
			plan->slots = RTE_MIN(plan->slots, count);
		return;
	}
	slots_per_qp = RTE_MAX(plan->slots / plan->qps, (uint64_t)plan->depth);
	if (count != 0)
		slots_per_qp = RTE_MIN(slots_per_qp, (count - 1) / plan->qps + 1);
	plan->slots = slots_per_qp * plan->qps;
	plan->buffer = RTE_MAX(plan->buffer, plan->slots * plan->size);
}

/* The kernel would overcommit the memory, and then kill the process for using it. */
static int check_memory(const struct plan *plan, char *error)
{
	uint64_t most = (uint64_t)get_phys_pages() * getpagesize() / 2;
	uint64_t need =
		plan_resident(plan) + (uint64_t)plan->qps * plan->depth * QUEUE_BYTES_PER_MESSAGE;

	if (need > most)
		return REFUSE(error,
			      "buffer and queues of %" PRIu64
			      " MiB: more than half of this machine's memory",
			      need >> 20);
	return 0;
}

int plan_create(struct flow_params *params, struct plan *plan, char error[FLOW_ERROR_LENGTH])
{
	int result;

	*plan = (struct plan){
		.op = params->op,
		.type = params->type,
		.pace_kbps = params->pace_kbps,
		.fault = params->fault,
		.verify = params->verify,
		.odp = params->odp || params->prefetch,
		.prefetch = params->prefetch,
		.both = params->both,
		.source_port = params->source_port,
		.qps = params->qps,
		.size = params->size,
		.depth = params->depth,
	};
	if (plan_is_atomic(plan)) {
		plan->size = sizeof(uint64_t);
		params->sizes.count = 0;
	}
	plan->sizes_vary = params->sizes.count != 0;
	if (plan->depth == 0)
		plan->depth = default_depth(plan, params->buffer);
	params->size = plan->size;
	plan->buffer = params->buffer != 0 ? params->buffer : DEFAULT_BUFFER;
	plan->buffer = RTE_MAX(plan->buffer, (uint64_t)plan->size);
	if (plan_is_rd_atomic(plan) && plan->depth > MAX_RD_ATOMIC)
		return REFUSE(error, "depth: a QP has %u reads or atomics in flight at most",
			      MAX_RD_ATOMIC);
	lay_out(plan, params->warmup_ns == 0 ? params->count : 0);
	params->depth = plan->depth;
	params->buffer = plan->buffer;
	result = check_path(params, error);
	if (result == 0)
		result = check_type(plan, params->mtu, error);
	if (result == 0)
		result = check_fault(plan, error);
	if (result == 0)
		result = check_memory(plan, error);
	return result;
}

bool plan_is_valid(const struct plan *plan)
{
	uint32_t max_depth = plan_is_rd_atomic(plan) ? MAX_RD_ATOMIC : FLOW_MAX_DEPTH;

	if (!qp_type_is_valid(plan->type))
		return false;
	if (plan->op >= FLOW_OP_COUNT || plan->fault >= FLOW_FAULT_COUNT)
		return false;
	if (plan->qps == 0 || plan->depth == 0 || plan->depth > max_depth)
		return false;
	if (plan->size > FLOW_MAX_SIZE || plan->buffer == 0 || plan->buffer > FLOW_MAX_BUFFER)
		return false;
	if (plan->slots == 0 ||
	    (plan->source_port != 0 && plan->source_port < ROCE_MIN_SOURCE_PORT))
		return false;
	return plan->size == 0 || plan->slots <= plan->buffer / plan->size;
}
