/* SPDX-License-Identifier: BSD-3-Clause */
#include "offer.h"

#include <string.h>

#include <rte_byteorder.h>

#define OFFER_MAGIC 0x75726f31 /* "uro1" */
#define ANY_LCORE 0xffff

struct __attribute__((packed)) wire_offer {
	rte_be32_t magic;
	uint8_t op;
	uint8_t fault;
	uint8_t verify;
	uint8_t engine;
	rte_be64_t process;
	rte_be64_t flow_id;
	rte_be64_t buffer;
	rte_be64_t slots;
	rte_be32_t size;
	rte_be32_t depth;
	rte_be16_t qps;
	rte_be16_t qp_index;
	rte_be16_t lcore;
	uint8_t odp;
	uint8_t prefetch;
};

_Static_assert(sizeof(struct wire_offer) == UROCE_CM_REQUEST_DATA, "an offer fills a request");

void offer_write(const struct offer *offer, uint8_t data[UROCE_CM_REQUEST_DATA])
{
	const struct plan *plan = &offer->plan;

	*(struct wire_offer *)data = (struct wire_offer){
		.magic = RTE_BE32(OFFER_MAGIC),
		.op = plan->op,
		.fault = plan->fault,
		.verify = plan->verify,
		.odp = plan->odp,
		.prefetch = plan->prefetch,
		.engine = offer->engine,
		.process = rte_cpu_to_be_64(offer->process),
		.flow_id = rte_cpu_to_be_64(offer->flow_id),
		.buffer = rte_cpu_to_be_64(plan->buffer),
		.slots = rte_cpu_to_be_64(plan->slots),
		.size = rte_cpu_to_be_32(plan->size),
		.depth = rte_cpu_to_be_32(plan->depth),
		.qps = rte_cpu_to_be_16(plan->qps),
		.qp_index = rte_cpu_to_be_16(offer->qp_index),
		.lcore =
			rte_cpu_to_be_16(offer->lcore == FLOW_ANY_LCORE ? ANY_LCORE : offer->lcore),
	};
}

bool offer_read(struct offer *offer, const uint8_t data[UROCE_CM_REQUEST_DATA])
{
	const struct wire_offer *wire = (const struct wire_offer *)data;
	uint16_t lcore = rte_be_to_cpu_16(wire->lcore);

	*offer = (struct offer){
		.plan.op = wire->op,
		.plan.fault = wire->fault,
		.plan.verify = wire->verify != 0,
		.plan.odp = wire->odp != 0,
		.plan.prefetch = wire->odp != 0 && wire->prefetch != 0,
		.plan.size = rte_be_to_cpu_32(wire->size),
		.plan.qps = rte_be_to_cpu_16(wire->qps),
		.plan.depth = rte_be_to_cpu_32(wire->depth),
		.plan.buffer = rte_be_to_cpu_64(wire->buffer),
		.plan.slots = rte_be_to_cpu_64(wire->slots),
		.process = rte_be_to_cpu_64(wire->process),
		.flow_id = rte_be_to_cpu_64(wire->flow_id),
		.qp_index = rte_be_to_cpu_16(wire->qp_index),
		.lcore = lcore == ANY_LCORE ? FLOW_ANY_LCORE : lcore,
		.engine = wire->engine,
	};
	return wire->magic == RTE_BE32(OFFER_MAGIC) && plan_is_valid(&offer->plan) &&
	       offer->qp_index < offer->plan.qps;
}
