/* SPDX-License-Identifier: BSD-3-Clause */
/* An offer's format on the wire. */
#include "offer.h"

#include <string.h>

#include <rte_byteorder.h>

#define OFFER_MAGIC 0x75726f31 /* "uro1" */
/* Version 0.1.0 ignores flags that it does not know, but refuses this. */
#define OFFER_MAGIC_2 0x75726f32 /* "uro2" */
#define SOURCE_PORT_SHIFT 48
#define ANY_LCORE 0xff

enum {
	OFFER_VERIFY = 1 << 0,
	OFFER_ODP = 1 << 1,
	OFFER_PREFETCH = 1 << 2,
	OFFER_BOTH = 1 << 3,
	OFFER_SIZES_VARY = 1 << 4,
};

_Static_assert(FLOW_MAX_PEER_LCORE < ANY_LCORE, "an lcore fits a byte");

struct __attribute__((packed)) wire_offer {
	rte_be32_t magic;
	uint8_t op;
	uint8_t fault;
	uint8_t type;
	uint8_t engine;
	rte_be64_t process;
	rte_be64_t flow_id;
	rte_be64_t port_and_buffer; /* the source port is in the top 16 bits */
	rte_be64_t slots;
	rte_be32_t size;
	rte_be32_t pace_kbps;
	rte_be16_t depth;
	rte_be16_t qps;
	rte_be16_t qp_index;
	uint8_t lcore;
	uint8_t flags;
};

_Static_assert(sizeof(struct wire_offer) == UROCE_CM_REQUEST_DATA, "an offer fills a request");

static uint32_t magic_for(const struct plan *plan)
{
	if (plan->both || plan->sizes_vary || plan->source_port != 0 || plan_may_lose(plan))
		return OFFER_MAGIC_2;
	return OFFER_MAGIC;
}

void offer_write(const struct offer *offer, uint8_t data[UROCE_CM_REQUEST_DATA])
{
	const struct plan *plan = &offer->plan;
	uint8_t flags = 0;

	if (plan->verify)
		flags |= OFFER_VERIFY;
	if (plan->odp)
		flags |= OFFER_ODP;
	if (plan->prefetch)
		flags |= OFFER_PREFETCH;
	if (plan->both)
		flags |= OFFER_BOTH;
	if (plan->sizes_vary)
		flags |= OFFER_SIZES_VARY;
	*(struct wire_offer *)data = (struct wire_offer){
		.magic = rte_cpu_to_be_32(magic_for(plan)),
		.op = plan->op,
		.fault = plan->fault,
		.type = plan->type,
		.flags = flags,
		.pace_kbps = rte_cpu_to_be_32(plan->pace_kbps),
		.engine = offer->engine,
		.process = rte_cpu_to_be_64(offer->process),
		.flow_id = rte_cpu_to_be_64(offer->flow_id),
		.port_and_buffer = rte_cpu_to_be_64(
			(uint64_t)plan->source_port << SOURCE_PORT_SHIFT | plan->buffer),
		.slots = rte_cpu_to_be_64(plan->slots),
		.size = rte_cpu_to_be_32(plan->size),
		.depth = rte_cpu_to_be_16(plan->depth),
		.qps = rte_cpu_to_be_16(plan->qps),
		.qp_index = rte_cpu_to_be_16(offer->qp_index),
		.lcore = offer->lcore == FLOW_ANY_LCORE ? ANY_LCORE : offer->lcore,
	};
}

bool offer_read(struct offer *offer, const uint8_t data[UROCE_CM_REQUEST_DATA])
{
	const struct wire_offer *wire = (const struct wire_offer *)data;
	uint64_t port_and_buffer = rte_be_to_cpu_64(wire->port_and_buffer);
	uint32_t magic = rte_be_to_cpu_32(wire->magic);

	*offer = (struct offer){
		.plan.op = wire->op,
		.plan.fault = wire->fault,
		.plan.type = wire->type,
		.plan.verify = wire->flags & OFFER_VERIFY,
		.plan.odp = wire->flags & (OFFER_ODP | OFFER_PREFETCH),
		.plan.prefetch = wire->flags & OFFER_PREFETCH,
		.plan.both = wire->flags & OFFER_BOTH,
		.plan.sizes_vary = wire->flags & OFFER_SIZES_VARY,
		.plan.source_port = port_and_buffer >> SOURCE_PORT_SHIFT,
		.plan.pace_kbps = rte_be_to_cpu_32(wire->pace_kbps),
		.plan.size = rte_be_to_cpu_32(wire->size),
		.plan.qps = rte_be_to_cpu_16(wire->qps),
		.plan.depth = rte_be_to_cpu_16(wire->depth),
		.plan.buffer = port_and_buffer & ((UINT64_C(1) << SOURCE_PORT_SHIFT) - 1),
		.plan.slots = rte_be_to_cpu_64(wire->slots),
		.process = rte_be_to_cpu_64(wire->process),
		.flow_id = rte_be_to_cpu_64(wire->flow_id),
		.qp_index = rte_be_to_cpu_16(wire->qp_index),
		.lcore = wire->lcore == ANY_LCORE ? FLOW_ANY_LCORE : wire->lcore,
		.engine = wire->engine,
	};
	return (magic == OFFER_MAGIC || magic == OFFER_MAGIC_2) && plan_is_valid(&offer->plan) &&
	       offer->qp_index < offer->plan.qps;
}
