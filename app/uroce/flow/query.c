/* SPDX-License-Identifier: BSD-3-Clause */
/* The formats of a query and an answer on the wire. */
#include "query.h"

#include <string.h>

#include <rte_byteorder.h>

#include "wire/time_code.h"

#define QUERY_MAGIC 0x75727131 /* "urq1" */

enum {
	QUERY_STOP = 1 << 0,
	QUERY_RANGE = 1 << 1,
};

struct __attribute__((packed)) wire_query {
	rte_be32_t magic;
	rte_be32_t run_number;
	rte_be64_t process;
	rte_be64_t flow_id;
	rte_be64_t count;
	rte_be64_t duration_ns;
	rte_be64_t warmup_ns;
	rte_be32_t rate;
	rte_be16_t mtu;
	uint8_t flags;
	uint8_t engine;
	uint8_t timeout;
	uint8_t retry;
	uint8_t rnr_retry;
	uint8_t dscp;
	rte_be32_t size_count;
	rte_be32_t sizes[FLOW_MAX_SIZES];
};

struct __attribute__((packed)) wire_answer {
	rte_be64_t process;
	rte_be64_t arrived;
	rte_be64_t messages;
	rte_be64_t bytes;
	rte_be64_t received;
	rte_be64_t lost;
	rte_be64_t errors;
	rte_be64_t verify_errors;
	rte_be64_t elapsed_ns;
	uint8_t is_connected;
	uint8_t is_active;
};

_Static_assert(sizeof(struct wire_query) <= UROCE_CM_UD_REQUEST_DATA, "a query fits a request");
_Static_assert(sizeof(struct wire_answer) <= UROCE_CM_UD_REPLY_DATA, "an answer fits a reply");

void query_write(const struct query *query, uint8_t data[UROCE_CM_UD_REQUEST_DATA])
{
	const struct flow_params *params = &query->params;
	struct wire_query *wire = memset(data, 0, UROCE_CM_UD_REQUEST_DATA);

	*wire = (struct wire_query){
		.magic = RTE_BE32(QUERY_MAGIC),
		.run_number = rte_cpu_to_be_32(query->run_number),
		.process = rte_cpu_to_be_64(query->process),
		.flow_id = rte_cpu_to_be_64(query->flow_id),
		.count = rte_cpu_to_be_64(params->count),
		.duration_ns = rte_cpu_to_be_64(params->duration_ns),
		.warmup_ns = rte_cpu_to_be_64(params->warmup_ns),
		.rate = rte_cpu_to_be_32(params->rate),
		.mtu = rte_cpu_to_be_16(params->mtu),
		.flags =
			(query->stop ? QUERY_STOP : 0) | (params->sizes.is_range ? QUERY_RANGE : 0),
		.engine = query->engine,
		.timeout = params->timeout,
		.retry = params->retry,
		.rnr_retry = params->rnr_retry,
		.dscp = params->dscp,
		.size_count = rte_cpu_to_be_32(params->sizes.count),
	};
	for (uint32_t i = 0; i < params->sizes.count; i++)
		wire->sizes[i] = rte_cpu_to_be_32(params->sizes.bytes[i]);
}

bool query_read(struct query *query, const uint8_t data[UROCE_CM_UD_REQUEST_DATA])
{
	const struct wire_query *wire = (const struct wire_query *)data;
	struct flow_sizes *sizes = &query->params.sizes;

	*query = (struct query){
		.process = rte_be_to_cpu_64(wire->process),
		.flow_id = rte_be_to_cpu_64(wire->flow_id),
		.run_number = rte_be_to_cpu_32(wire->run_number),
		.stop = wire->flags & QUERY_STOP,
		.engine = wire->engine,
		.params.count = rte_be_to_cpu_64(wire->count),
		.params.duration_ns = rte_be_to_cpu_64(wire->duration_ns),
		.params.warmup_ns = rte_be_to_cpu_64(wire->warmup_ns),
		.params.rate = rte_be_to_cpu_32(wire->rate),
		.params.mtu = rte_be_to_cpu_16(wire->mtu),
		.params.timeout = wire->timeout,
		.params.retry = wire->retry,
		.params.rnr_retry = wire->rnr_retry,
		.params.dscp = wire->dscp,
		.params.sizes.count = rte_be_to_cpu_32(wire->size_count),
		.params.sizes.is_range = wire->flags & QUERY_RANGE,
	};
	for (uint32_t i = 0; i < FLOW_MAX_SIZES; i++)
		sizes->bytes[i] = rte_be_to_cpu_32(wire->sizes[i]);
	if (sizes->is_range && sizes->bytes[0] > sizes->bytes[1])
		return false;
	/* uroce_cm_connect checks the retries. */
	return wire->magic == RTE_BE32(QUERY_MAGIC) && sizes->count <= FLOW_MAX_SIZES &&
	       wire->timeout <= MAX_TIME_CODE;
}

void answer_write(const struct answer *answer, uint8_t data[UROCE_CM_UD_REPLY_DATA])
{
	struct wire_answer *wire = memset(data, 0, UROCE_CM_UD_REPLY_DATA);

	*wire = (struct wire_answer){
		.process = rte_cpu_to_be_64(answer->process),
		.arrived = rte_cpu_to_be_64(answer->arrived),
		.messages = rte_cpu_to_be_64(answer->totals.messages),
		.bytes = rte_cpu_to_be_64(answer->totals.bytes),
		.received = rte_cpu_to_be_64(answer->totals.received),
		.lost = rte_cpu_to_be_64(answer->totals.lost),
		.errors = rte_cpu_to_be_64(answer->totals.errors),
		.verify_errors = rte_cpu_to_be_64(answer->totals.verify_errors),
		.elapsed_ns = rte_cpu_to_be_64(answer->totals.elapsed_ns),
		.is_connected = answer->is_connected,
		.is_active = answer->is_active,
	};
}

void answer_read(struct answer *answer, const uint8_t data[UROCE_CM_UD_REPLY_DATA])
{
	const struct wire_answer *wire = (const struct wire_answer *)data;

	*answer = (struct answer){
		.process = rte_be_to_cpu_64(wire->process),
		.arrived = rte_be_to_cpu_64(wire->arrived),
		.totals.messages = rte_be_to_cpu_64(wire->messages),
		.totals.bytes = rte_be_to_cpu_64(wire->bytes),
		.totals.received = rte_be_to_cpu_64(wire->received),
		.totals.lost = rte_be_to_cpu_64(wire->lost),
		.totals.errors = rte_be_to_cpu_64(wire->errors),
		.totals.verify_errors = rte_be_to_cpu_64(wire->verify_errors),
		.totals.elapsed_ns = rte_be_to_cpu_64(wire->elapsed_ns),
		.is_connected = wire->is_connected != 0,
		.is_active = wire->is_active != 0,
	};
}
