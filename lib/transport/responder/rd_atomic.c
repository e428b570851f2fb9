/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executes READs and atomics, and keeps each in a responder resource. resp_tx.c sends the response
 * from that resource, and duplicate.c has it sent again.
 */
#include "transport/responder/rd_atomic.h"

#include <errno.h>

#include "transport/qp/count.h"
#include "transport/qp/page_faults.h"
#include "transport/responder/access.h"
#include "transport/responder/flush.h"
#include "transport/tx/scheduler.h"

int rd_atomic_grow_resources(struct uroce_qp *qp, uint16_t max_dest_rd_atomic)
{
	const struct uroce_allocator *allocator = qp->transport->allocator;
	struct resource_ring *ring = &qp->resp.resources;
	uint32_t size = rte_align32pow2(RTE_MAX(max_dest_rd_atomic, 1));
	uint32_t old_size = ring->entries != NULL ? ring->mask + 1 : 0;
	struct responder_resource *entries;

	if (size <= old_size)
		return 0;
	entries = host_alloc(allocator, size * sizeof(*entries));
	if (entries == NULL)
		return -ENOMEM;
	/* Duplicates may still ask for the old resources. */
	for (uint32_t i = ring->head - old_size; i != ring->head; i++)
		entries[i & (size - 1)] = *resource_at(ring, i);
	host_free(allocator, ring->entries);
	ring->entries = entries;
	ring->mask = size - 1;
	return 0;
}

/* Only checks the READ. resp_tx.c loads its data as it builds each response. */
static inline uint8_t accept_read(struct uroce_qp *qp, const struct packet *packet,
				  struct responder_resource *resource)
{
	struct memory_request request = reth_request(qp, packet, MEMORY_LOAD);
	uint8_t outcome;

	if (unlikely(request.resid > MAX_MESSAGE))
		return refuse_invalid_request(qp, "a read is longer than 2 GiB");
	outcome = remote_access(qp, &request);
	if (unlikely(outcome != REQUEST_OK))
		return outcome;
	resource_set_read_range(resource, packet_reth(packet));
	if (unlikely(packet->flags & OPF_XRCETH))
		resource->srqn = packet_srqn(packet);
	if (likely(!(packet_reserved_bits(packet) & BTH_CONTINUES_READ)))
		qp_count(qp, CNT_RX_READ_REQUESTS, 1);
	if (qp_may_page(qp))
		responder_prefault(qp, packet);
	return REQUEST_OK;
}

static inline uint8_t execute_atomic(struct uroce_qp *qp, const struct packet *packet,
				     struct responder_resource *resource)
{
	struct memory_request request = atomic_request(qp, packet);
	uint8_t outcome;

	if (unlikely(request.addr % sizeof(uint64_t) != 0))
		return refuse_invalid_request(qp, "an atomic's address is not a multiple of 8");
	request.length = sizeof(uint64_t);
	outcome = remote_access(qp, &request);
	if (unlikely(outcome != REQUEST_OK))
		return outcome;
	resource->original = request.operand;
	qp_count(qp, CNT_RX_ATOMIC_REQUESTS, 1);
	return REQUEST_OK;
}

/* An atomic write is answered like an empty READ, so its resource's `length` stays 0. */
static uint8_t execute_atomic_write(struct uroce_qp *qp, const struct packet *packet)
{
	struct memory_request request = reth_request(qp, packet, MEMORY_STORE);
	uint8_t outcome;

	if (request.addr % sizeof(uint64_t) != 0 || request.resid != sizeof(uint64_t) ||
	    packet->payload_length != sizeof(uint64_t))
		return refuse_invalid_request(qp, "an atomic write is not of 8 aligned bytes");
	request.length = sizeof(uint64_t);
	request.from = packet->payload;
	outcome = remote_access(qp, &request);
	if (outcome == REQUEST_OK)
		qp_count(qp, CNT_RX_ATOMIC_REQUESTS, 1);
	return outcome;
}

/*
 * More outstanding READs and atomics than max_dest_rd_atomic are an invalid request. But rxe does
 * not count its flushes against that limit, so an excess that flushes explain waits for a resource.
 */
static __rte_noinline uint8_t handle_excess(struct uroce_qp *qp, const struct packet *packet)
{
	const struct resource_ring *ring = &qp->resp.resources;
	bool has_flush = packet_operation(packet) == OPERATION_FLUSH;

	for (uint32_t i = ring->unanswered; i != ring->head; i++)
		has_flush |= resource_at(ring, i)->operation == OPERATION_FLUSH;
	if (has_flush && qp->attr.max_dest_rd_atomic != 0)
		return flush_wait(qp);
	return refuse_invalid_request(qp, "more reads and atomics at once than max_dest_rd_atomic");
}

uint8_t rd_atomic_execute(struct uroce_qp *qp, const struct packet *packet)
{
	struct responder *resp = &qp->resp;
	struct resource_ring *ring = &resp->resources;
	struct responder_resource resource = {
		.psn = resp->expected_psn,
		.next_psn = resp->expected_psn,
		.operation = packet_operation(packet),
		.pending = true,
	};
	uint8_t outcome = SYNDROME_INVALID_REQUEST;

	if (unlikely(ring->head - ring->unanswered >= qp->attr.max_dest_rd_atomic))
		return handle_excess(qp, packet);
	switch (packet_operation(packet)) {
	case OPERATION_READ:
		outcome = accept_read(qp, packet, &resource);
		break;
	case OPERATION_ATOMIC:
		outcome = execute_atomic(qp, packet, &resource);
		break;
	case OPERATION_ATOMIC_WRITE:
		outcome = execute_atomic_write(qp, packet);
		break;
	case OPERATION_FLUSH:
		outcome = flush_execute(qp, packet);
		break;
	case OPERATION_SEND:
	case OPERATION_WRITE:
	case OPERATION_NONE:
		break; /* these take no resource */
	}
	if (unlikely(outcome != REQUEST_OK))
		return outcome;

	/* A READ takes a PSN for each packet of its response. */
	resp->expected_psn += psn_count(resource.length, qp->mtu_shift);
	resp->msn++;
	resource.end_psn = resp->expected_psn;
	resource.msn = resp->msn;
	/* A duplicate may have left the oldest resource pending, but the peer has moved on. */
	if (ring->head - ring->next > ring->mask)
		ring->next++;
	*resource_at(ring, ring->head) = resource;
	ring->head++;
	/* The response acknowledges all earlier requests, so no ACK is needed. */
	resp->tx.syndrome = 0;
	responder_schedule(qp);
	return REQUEST_OK;
}
