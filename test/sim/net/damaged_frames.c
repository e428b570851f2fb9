/* SPDX-License-Identifier: BSD-3-Clause */
/* Damaged frames into live QPs: each is counted once, and memory outside the region stays. */
#include "sim_cm.h"

#define FRAMES 200000
#define REGION_START 65536
#define REGION_LENGTH 8192

static void make_roce(struct sim *sim, struct sim_bytes *frame, uint64_t *seed)
{
	static const uint32_t lengths[] = {0, 0, 0, 8, 61, SIM_MTU, SIM_MTU};
	struct uroce_qp_status status = sim_status(sim->b->ep);
	struct sim_packet packet = {.opcode = random_below(seed, FETCH_ADD + 1)};
	bool response = packet.opcode >= READ_FIRST && packet.opcode <= ATOMIC_ACK;

	packet.ack_request = random_below(seed, 2);
	packet.psn = (response ? status.unacked_psn : status.attr.rq_psn) - sim->attr.sq_psn;
	packet.psn += (int)random_below(seed, 5) / 2 - 1;
	packet.va = sim->b->iova + REGION_START - 64 + 8UL * random_below(seed, 1040);
	packet.key = sim->b->key;
	packet.length = lengths[random_below(seed, COUNT_OF(lengths))];
	packet.dma_length = random_below(seed, 2) ? packet.length : 2 * SIM_MTU;
	packet.syndrome = random_below(seed, 4) ? ACK : random_below(seed, 256);
	sim_make(frame, sim->b, packet);
}

static void make_frame(struct sim *sim, struct sim_bytes *frame, const struct sim_mad *request,
		       uint64_t *seed)
{
	struct sim_path path = sim_path_to(sim->b);
	struct sim_mad mad = *request;

	switch (random_below(seed, 10)) {
	case 0:
		frame_make_arp(frame, &path, SIM_ARP_REQUEST + random_below(seed, 2));
		break;
	case 1:
		frame_make_ping(frame, &path, random_below(seed, 100));
		break;
	case 2:
		put_be(mad.bytes + MAD_ATTRIBUTE, 2, REQ + random_below(seed, 8));
		mad.bytes[random_below(seed, 120)] = random_below(seed, 256);
		sim_make_mad(frame, sim->b, &mad);
		break;
	default:
		make_roce(sim, frame, seed);
	}
}

static void damage(struct sim_bytes *frame, uint64_t *seed)
{
	bool was_roce = frame_is_roce(frame->data, frame->length);

	for (uint32_t flips = random_below(seed, 3); flips > 0; flips--)
		frame->data[random_below(seed, 90)] ^= 1 << random_below(seed, 8);
	if (random_below(seed, 10) == 0)
		frame->length = random_below(seed, frame->length + 20);
	/*
	 * Most frames get their lengths and checksums mended, or they would fail the first check.
	 */
	if (was_roce && frame->length >= AT_AFTER_BTH && random_below(seed, 8) != 0)
		frame_resize(frame, frame->length);
}

static void reconnect_and_post(struct sim *sim, uint64_t *seed)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_SEND, UROCE_WR_READ,
						       UROCE_WR_FETCH_ADD};
	struct sim_endpoint *ep = sim->b->ep;
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);

	sim_set_state(ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(ep->qp, &attr));
	for (unsigned int i = 0; i < 3; i++) {
		enum uroce_wr_opcode opcode = opcodes[random_below(seed, COUNT_OF(opcodes))];

		sim_post_recv(ep, REGION_START + REGION_LENGTH - 1500, 1500);
		sim_post(ep, opcode, REGION_START, opcode == UROCE_WR_READ ? 2 * SIM_MTU : 8);
	}
	sim_lane_clear(sim->b_to_a);
}

static void shrink_region(struct sim_node *node)
{
	uroce_mr_deregister(node->mr);
	assert_ok(uroce_mr_register(node->pd, node->buffer + REGION_START, REGION_LENGTH,
				    node->iova + REGION_START, SIM_ALL_ACCESS, &node->mr));
	node->key = uroce_mr_key(node->mr);
}

static void refuse_request(const struct uroce_cm_event *event)
{
	uroce_cm_destroy(event->id);
}

static void damaged_frames_are_each_counted_once(void **state)
{
	static const char *const reached[] = {
		"drop_bad_icrc",     "drop_malformed",	   "drop_not_ours",
		"drop_unknown_qp",   "duplicate_request",  "rdma_recvs",
		"rx_write_requests", "rx_read_requests",   "rcvd_other_pkts",
		"req_cqe_error",     "rx_atomic_requests", "resp_remote_access_errors",
	};
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct sim_mad request = sim_rxe_mad("cm-rping", 0);
	struct uroce_cm_listener *listener;
	struct sim_bytes frame;
	uint64_t seed = 1;

	sim_impersonate(sim->a);
	shrink_region(sim->b);
	assert_ok(uroce_cm_listen(sim_cm(sim->b), SIM_PORT, refuse_request, NULL, &listener));
	for (unsigned int i = 0; i < FRAMES; i++) {
		runner_case("frame %u", i);
		if (i == 0 || sim_status(sim->b->ep).attr.state == UROCE_QP_ERROR)
			reconnect_and_post(sim, &seed);
		make_frame(sim, &frame, &request, &seed);
		damage(&frame, &seed);
		sim->b->port.queue = random_below(&seed, 2);
		sim->now += 100 * US;
		sim_inject_frame(sim->b, &frame);
		if (i % 16 == 0)
			assert_accounted(sim->b);
	}
	uroce_cm_unlisten(listener);
	memcpy(sim->b->buffer + REGION_START, sim->b->original + REGION_START, REGION_LENGTH);
	assert_untouched(sim->b);
	FOR_EACH (name, reached) {
		runner_case("%s", *name);
		assert_true(sim_counter(sim->b, *name) > 0);
	}
}

TOPIC("damaged_frames", sim_test(damaged_frames_are_each_counted_once))
