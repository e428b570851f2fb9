/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames as adapters send them, over both IP versions and with a VLAN tag or none. */
#include "sim_cm.h"

#define KINDS 4
#define SHORTEST_FRAME 60

static struct sim *restart_as(void **state, unsigned int kind)
{
	runner_case("%s%s", kind & 1 ? "IPv6" : "IPv4", kind & 2 ? " with a tag" : "");
	return sim_restart(state, &(struct sim_config){.ipv6 = kind & 1, .vlan = kind & 2 ? 7 : 0});
}

static void put_udp_checksum(struct sim_bytes *frame)
{
	uint8_t *checksum = frame->data + frame_l4_offset(frame->data) + 6;

	put_be(checksum, 2, 0);
	put_be(checksum, 2, frame_l4_checksum(frame->data, frame->length) ?: 0xffff);
}

/* Sets at random all that an adapter or a switch is free to choose. */
static void vary_free_fields(struct sim_bytes *frame, uint64_t *seed)
{
	uint8_t *ip = frame->data + frame_l3_offset(frame->data);
	uint8_t *udp = frame->data + frame_l4_offset(frame->data), *bth = udp + 8;
	uint8_t traffic_class = random_below(seed, 64) << 2 | random_below(seed, SIM_ECN_MARKED);

	if (ip != frame->data + AT_IP)
		frame->data[AT_IP] |= random_below(seed, 16) << 4; /* priority and DEI */
	if (frame_is_ipv6(frame->data)) {
		put_be(ip, 4, 6U << 28 | traffic_class << 20 | random_below(seed, 1 << 20));
		ip[7] = 1 + random_below(seed, 255);
	} else {
		ip[1] = traffic_class;
		put_be(ip + 4, 2, random_below(seed, 1 << 16));
		ip[8] = 1 + random_below(seed, 255);
	}
	put_be(udp, 2, random_below(seed, 1 << 16));
	bth[1] |= random_below(seed, 2) << 6; /* MigReq */
	bth[4] |= random_below(seed, 4) << 6; /* FECN and BECN */
	frame_mend(frame);
	if (random_below(seed, 2) != 0)
		put_udp_checksum(frame);
	for (uint32_t end = frame->length + random_below(seed, 2) * 4;
	     frame->length < end || frame->length < SHORTEST_FRAME;)
		frame->data[frame->length++] = random_below(seed, 256);
}

static void inject_varied(struct sim_node *to, struct sim_packet packet, uint64_t *seed)
{
	struct sim_bytes frame;

	sim_make(&frame, to, packet);
	vary_free_fields(&frame, seed);
	sim_inject_frame(to, &frame);
}

static void varied_requests_are_executed(void **state)
{
	uint64_t seed = 1;

	for (unsigned int kind = 0; kind < KINDS; kind++) {
		struct sim *sim = restart_as(state, kind);
		uint32_t offset = 0;

		sim_impersonate(sim->a);
		for (uint32_t psn = 0; psn < 500; psn++) {
			uint32_t length = psn % 3 == 0 ? 0 : random_below(&seed, 200);
			uint64_t id = sim_post_recv(sim->b->ep, offset, length);

			inject_varied(sim->b,
				      (struct sim_packet){SEND_ONLY, .ack_request = true,
							  .psn = psn,
							  .payload = sim->a->original + offset,
							  .length = length},
				      &seed);
			assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, id).byte_len, length);
			offset += length;
		}
		assert_landed(sim->b, 0, offset);
		assert_counters(sim->b, "rcvd_pkts=500 sent_pkts=500 rdma_recvs=500");
	}
}

/* An adapter without a shared receive queue counts its receives in every AETH. */
static void varied_responses_with_credit_counts_complete_requests(void **state)
{
	uint64_t seed = 2;

	for (unsigned int kind = 0; kind < KINDS; kind++) {
		struct sim *sim = restart_as(state, kind);
		struct sim_endpoint *ep = sim->a->ep;
		uint32_t psn = 0;

		sim_impersonate(sim->b);
		/*
		 * Count down, since after a count of 0 a SEND would hold up the requests behind it.
		 */
		for (int credits = ACK; credits >= 0; credits--) {
			const struct sim_packet responses[] = {
				{ACKNOWLEDGE, .psn = psn, .syndrome = credits},
				{READ_ONLY, .psn = psn + 1, .syndrome = credits, .length = 8},
				{ATOMIC_ACK, .psn = psn + 2, .syndrome = credits, .original = 77},
			};
			uint64_t id = sim_post(ep, UROCE_WR_SEND, 0, 8);

			sim_post(ep, UROCE_WR_READ, 8, 8);
			sim_post(ep, UROCE_WR_FETCH_ADD, 16, 8);
			sim_settle(sim);
			FOR_EACH (response, responses) {
				struct sim_packet packet = *response;

				packet.msn = ++psn;
				inject_varied(sim->a, packet, &seed);
				assert_succeeds(ep->send_cq, id++);
			}
		}
		assert_int_equal(*sim_word(sim->a, 8), 0x5a5a5a5a5a5a5a5a);
		assert_int_equal(*sim_word(sim->a, 16), 77);
		assert_counters(sim->a, "rcvd_pkts=96 sent_pkts=96 rdma_sends=32");
	}
}

static void varied_cm_request_is_answered(void **state)
{
	static struct sim_cm_user server;
	uint64_t seed = 3;

	for (unsigned int round = 0; round < 8 * KINDS; round++) {
		struct sim *sim = restart_as(state, round % KINDS);
		struct sim_mad req =
			sim_rxe_mad(sim->config.ipv6 ? "ipv6-cm-rping" : "cm-rping", 0);
		struct sim_bytes frame;

		server = (struct sim_cm_user){.auto_answer = true};
		sim_impersonate(sim->a);
		sim_listen(sim, &server);
		sim_make_mad(&frame, sim->b, &req);
		vary_free_fields(&frame, &seed);
		sim_inject_frame(sim->b, &frame);
		assert_string_equal(sim_mads(sim->b_to_a), "rep");
	}
}

static void varied_cnp_is_handled_and_fails_nothing(void **state)
{
	uint64_t seed = 4;

	for (unsigned int kind = 0; kind < KINDS; kind++) {
		struct sim *sim = restart_as(state, kind);
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8 * SIM_MTU);

		sim_step(sim->a);
		/* A CNP has PSN 0. */
		inject_varied(sim->a, (struct sim_packet){CNP, .psn = -sim->attr.sq_psn}, &seed);
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->b, 0, 8 * SIM_MTU);
		assert_counters(sim->a, "rp_cnp_handled=1 sent_pkts=8");
	}
}

static void wrong_udp_checksum_is_dropped_and_the_right_one_taken(void **state)
{
	for (unsigned int kind = 0; kind < KINDS; kind++) {
		struct sim *sim = restart_as(state, kind);
		struct sim_bytes frame;

		sim_impersonate(sim->a);
		sim_make(&frame, sim->b, (struct sim_packet){WRITE_ONLY, .ack_request = true});
		put_udp_checksum(&frame);
		for (unsigned int bit = 0; bit < 16; bit++) {
			struct sim_bytes wrong = frame;

			wrong.data[frame_l4_offset(frame.data) + 6 + bit / 8] ^= 1 << bit % 8;
			sim_inject_frame(sim->b, &wrong);
		}
		assert_counters(sim->b, "drop_bad_udp_checksum=16 rcvd_pkts=0 sent_pkts=0");
		sim_inject_frame(sim->b, &frame);
		assert_wire(sim, sim->b_to_a, "ack:0");
	}
}

/* A sum of zero goes out as all ones. The payload is searched for one that gives it. */
static void udp_checksum_of_all_ones_is_right(void **state)
{
	for (unsigned int kind = 0; kind < KINDS; kind++) {
		struct sim *sim = restart_as(state, kind);
		struct sim_bytes frame;
		uint32_t tries = 0;
		uint8_t *udp;

		sim_impersonate(sim->a);
		sim_make(&frame, sim->b, (struct sim_packet){SEND_ONLY, .length = 4});
		udp = frame.data + frame_l4_offset(frame.data);
		while (get_be(udp + 6, 2) != 0xffff) {
			put_be(udp + 20, 4, ++tries);
			frame_mend(&frame);
			put_udp_checksum(&frame);
		}
		sim_post_recv(sim->b->ep, 0, 4);
		sim_inject_frame(sim->b, &frame);
		assert_counters(sim->b, "rcvd_pkts=1 rdma_recvs=1");
	}
}

static void padding_is_not_counted_in_bytes(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame;

	sim_post_recv(sim->b->ep, 0, 0);
	sim_make(&frame, sim->b, (struct sim_packet){.opcode = SEND_ONLY});
	assert_int_equal(frame.length, 58);
	frame.length = SHORTEST_FRAME;
	sim_inject_frame(sim->b, &frame);
	assert_counters(sim->b, "rcvd_pkts=1 rcvd_bytes=44 rdma_recvs=1");
}

TOPIC("adapter_frames", sim_test(varied_requests_are_executed),
      sim_test(varied_responses_with_credit_counts_complete_requests),
      sim_test(varied_cm_request_is_answered), sim_test(varied_cnp_is_handled_and_fails_nothing),
      sim_test(wrong_udp_checksum_is_dropped_and_the_right_one_taken),
      sim_test(udp_checksum_of_all_ones_is_right), sim_test(padding_is_not_counted_in_bytes))
