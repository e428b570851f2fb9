/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/resource_snapshot.h"

#include <stdlib.h>

#include "cm/cm.h"
#include "memory/memory.h"
#include "transport/qp/qp.h"
#include "verbs/cm/cma.h"
#include "verbs/ibv/objects.h"

/* As with regions, each process has a range of numbers. */
#define NUMBERS_PER_PROCESS MR_NUMBERS_PER_PROC_SLOT

/* The values of Linux's enum rdma_cm_state that an id here can have. */
enum {
	LINUX_ADDR_RESOLVED = 2,
	LINUX_ROUTE_RESOLVED = 4,
	LINUX_CONNECT,
	LINUX_DISCONNECT,
	LINUX_ADDR_BOUND,
	LINUX_LISTEN,
};

static const uint8_t linux_cm_states[] = {
	[CMA_BOUND] = LINUX_ADDR_BOUND,
	[CMA_LISTENING] = LINUX_LISTEN,
	[CMA_ADDR_RESOLVED] = LINUX_ADDR_RESOLVED,
	[CMA_ROUTE_RESOLVED] = LINUX_ROUTE_RESOLVED,
	[CMA_CONNECTING] = LINUX_CONNECT,
	[CMA_DISCONNECTED] = LINUX_DISCONNECT,
	[CMA_CLOSED] = LINUX_DISCONNECT,
};

const char *resource_cm_state_name(unsigned int state)
{
	static const char *const names[] = {
		[LINUX_ADDR_RESOLVED] = "ADDR_RESOLVED",
		[LINUX_ROUTE_RESOLVED] = "ROUTE_RESOLVED",
		[LINUX_CONNECT] = "CONNECT",
		[LINUX_DISCONNECT] = "DISCONNECT",
		[LINUX_ADDR_BOUND] = "ADDR_BOUND",
		[LINUX_LISTEN] = "LISTEN",
	};

	return state < RTE_DIM(names) ? names[state] : NULL;
}

/* A pass over a device's objects of one kind, newest first. It needs the engine lock. */
struct walk {
	struct verbs_device *dev;
	enum resource_kind kind;
	uint32_t base; /* of the process's numbers */
	size_t count;
	size_t unnumbered;
	uint32_t next_number;
	bool renumbers;
	struct resource *list;
};

/* `item` is a struct context, a struct cma_id or a struct object. */
typedef void visitor(struct walk *walk, void *item, uint32_t *number);

static void visit_objects(struct walk *walk, struct context *context, enum object_kind kind,
			  visitor *visit)
{
	struct object *object;

	LIST_FOREACH (object, &context->objects[kind], link) {
		if (object_is_disassociated(object))
			object->number = 0; /* a PD may come back */
		else
			visit(walk, object, &object->number);
	}
}

static void visit_all(struct walk *walk, enum resource_kind kind, visitor *visit)
{
	static const enum object_kind object_kinds[] = {
		[RESOURCE_PD] = OBJECT_PD,	     [RESOURCE_CQ] = OBJECT_CQ,
		[RESOURCE_QP] = OBJECT_CONNECTED_QP, [RESOURCE_MR] = OBJECT_MR,
		[RESOURCE_SRQ] = OBJECT_SRQ,
	};
	struct context *context;
	struct cma_id *id;

	if (kind == RESOURCE_CM_ID) {
		LIST_FOREACH (id, &walk->dev->cma.active_ids, active_link)
			visit(walk, id, &id->number);
		return;
	}
	LIST_FOREACH (context, &walk->dev->contexts, link) {
		if (kind == RESOURCE_CTX)
			visit(walk, context, &context->number);
		else
			visit_objects(walk, context, object_kinds[kind], visit);
		if (kind == RESOURCE_QP)
			visit_objects(walk, context, OBJECT_UD_QP, visit);
	}
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void count_item(struct walk *walk, void *item, uint32_t *number)
{
	walk->count++;
	walk->unnumbered += *number == 0;
}

static void number_item(struct walk *walk, void *item, uint32_t *number)
{
	if (*number == 0 || walk->renumbers)
		*number = walk->next_number--;
}

static void count_all(struct walk *walk, enum resource_kind kind)
{
	walk->count = 0;
	walk->unnumbered = 0;
	visit_all(walk, kind, count_item);
}

static void number_all(struct walk *walk, enum resource_kind kind)
{
	uint32_t *last = &walk->dev->telemetry.resources.last_number[kind];

	count_all(walk, kind);
	/* At 0, the objects may have numbers from before a fork or a stop. */
	walk->renumbers = *last == 0 || *last + walk->unnumbered >= NUMBERS_PER_PROCESS;
	*last = walk->renumbers ? walk->count : *last + walk->unnumbered;
	walk->next_number = *last;
	visit_all(walk, kind, number_item);
}

static uint32_t pd_number(const struct walk *walk, struct ibv_pd *ibv)
{
	const struct pd *pd = pd_of(ibv);

	return walk->base + (pd->protection_domain ?: pd)->object.number;
}

static void copy_qp(const struct walk *walk, const struct qp *qp, struct resource *resource)
{
	struct uroce_qp_status status;

	uroce_qp_query(qp->core, &status);
	/* The device lists a replica of an XRC target under a number of its own. */
	resource->number = qp->core->qpn;
	if (qp->ibv.qp_type != IBV_QPT_XRC_RECV)
		resource->pdn = pd_number(walk, qp->ibv.pd);
	if (qp->ibv.srq != NULL)
		resource->qp.srqn = walk->base + srq_of(qp->ibv.srq)->object.number;
	resource->qp.sq_psn = status.attr.sq_psn;
	resource->qp.rq_psn = status.attr.rq_psn;
	resource->qp.path_mig_state = qp->path_mig_state;
}

static void copy_srq(const struct walk *walk, const struct srq *srq, struct resource *resource)
{
	resource->pdn = pd_number(walk, srq->ibv.pd);
	if (srq->cq != NULL)
		resource->cqn = walk->base + srq->cq->object.number;
}

static void copy_mr(const struct walk *walk, const struct ibv_mr *mr, struct resource *resource)
{
	const struct pd *pd = pd_of(mr->pd);
	const struct uroce_mr *core =
		key_table_get((pd->protection_domain ?: pd)->core->memory, mr->lkey);

	resource->number = core != NULL ? core->number : 0;
	resource->pdn = pd_number(walk, mr->pd);
}

static void copy_id(const struct cma_id *id, struct resource *resource)
{
	resource->id.qpn = id->core != NULL ? id->core->qpn : 0;
	resource->id.space = id->space;
	resource->id.qp_type = id->qp_type;
	resource->id.state = linux_cm_states[id->state];
	resource->id.port = id->has_device ? PORT_NUMBER : 0;
	resource->id.source = id->source.ipv6;
	resource->id.peer = id->peer.ipv6;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void copy_item(struct walk *walk, void *item, uint32_t *number)
{
	struct resource *resource = &walk->list[walk->count++];
	struct object *object = item;

	resource->number = walk->base + *number;
	switch (walk->kind) {
	case RESOURCE_PD:
		resource->ctxn = walk->base + object->context->number;
		resource->users = container_of(object, struct pd, object)->core->users;
		break;
	case RESOURCE_CQ:
		resource->ctxn = walk->base + object->context->number;
		resource->users = container_of(object, struct cq, object)->core->users;
		resource->cqe = container_of(object, struct cq, object)->ibv.cqe;
		break;
	case RESOURCE_QP:
		copy_qp(walk, container_of(object, struct qp, object), resource);
		break;
	case RESOURCE_CM_ID:
		copy_id(item, resource);
		break;
	case RESOURCE_MR:
		copy_mr(walk, object->memory, resource);
		break;
	case RESOURCE_SRQ:
		copy_srq(walk, container_of(object, struct srq, object), resource);
		break;
	default:
		break;
	}
}

/* Runs in a step of the engine. Leaves `list` NULL without memory. */
static void copy_all(void *argument)
{
	struct walk *walk = argument;

	/* The kinds that others refer to. */
	number_all(walk, RESOURCE_CTX);
	number_all(walk, RESOURCE_PD);
	number_all(walk, RESOURCE_SRQ);
	if (walk->kind == RESOURCE_CQ || walk->kind == RESOURCE_SRQ)
		number_all(walk, RESOURCE_CQ);
	if (walk->kind == RESOURCE_CM_ID)
		number_all(walk, RESOURCE_CM_ID);
	count_all(walk, walk->kind);
	walk->list = calloc(walk->count + 1, sizeof(*walk->list));
	walk->count = 0;
	if (walk->list != NULL)
		visit_all(walk, walk->kind, copy_item);
}

static int compare_numbers(const void *left, const void *right)
{
	uint32_t a = ((const struct resource *)left)->number;
	uint32_t b = ((const struct resource *)right)->number;

	return (a > b) - (a < b);
}

struct resource *resource_snapshot(struct verbs_device *dev, struct uroce_device *core,
				   enum resource_kind kind, size_t *count)
{
	struct walk walk = {.dev = dev,
			    .kind = kind,
			    .base = uroce_device_own_process(core) * NUMBERS_PER_PROCESS};

	uroce_engine_call(uroce_device_engine(core, 0), copy_all, &walk);
	if (walk.list != NULL)
		qsort(walk.list, walk.count, sizeof(*walk.list), compare_numbers);
	*count = walk.count;
	return walk.list;
}
