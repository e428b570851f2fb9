/* SPDX-License-Identifier: BSD-3-Clause */
/* Every frame is counted once, and every drop has a name. */
#include "sim.h"

/* A valid WRITE, for a test to damage. */
static struct sim_bytes good_write(struct sim *sim)
{
	struct sim_bytes frame;

	sim_make(&frame, sim->b,
		 (struct sim_packet){WRITE_ONLY, .ack_request = true, .va = sim->b->iova,
				     .key = sim->b->key, .dma_length = 64, .length = 64,
				     .payload = sim->a->buffer});
	return frame;
}

static struct sim_bytes datagram(struct sim *sim, uint32_t qkey, uint32_t length)
{
	struct sim_bytes frame;

	sim_make(&frame, sim->b,
		 (struct sim_packet){UD_SEND_ONLY, .dest_qpn = 1, .source_qpn = 1, .qkey = qkey,
				     .length = length});
	return frame;
}

static void assert_dropped(struct sim *sim, const struct sim_bytes *frame, const char *name)
{
	sim_clear(sim);
	sim_inject_frame(sim->b, frame);
	assert_counters(sim->b, "%s=1 rcvd_pkts=0 rcvd_bytes=0 sent_pkts=0 sent_other_pkts=0",
			name);
	assert_untouched(sim->b);
}

struct edit {
	const char *what;
	uint32_t offset, size;
	uint64_t value;
	const char *drop;
};

static struct sim_bytes edited(struct sim *sim, const struct edit *edit)
{
	struct sim_bytes frame = good_write(sim);

	runner_case("%s", edit->what);
	put_be(frame.data + edit->offset, edit->size, edit->value);
	frame_mend(&frame);
	return frame;
}

static const struct edit bad_fields[] = {
	{"another MAC", 5, 1, 0x77, "drop_not_ours"},
	{"another Ethernet type", AT_ETHERTYPE, 2, 0x88cc, "drop_not_ours"},
	{"IP version", AT_IP, 1, 0x55, "drop_malformed"},
	{"short IP header", AT_IP, 1, 0x44, "drop_malformed"},
	{"IP options", AT_IP, 1, 0x46, "drop_malformed"},
	{"IP length past the frame", AT_IP + 2, 2, 128, "drop_malformed"},
	{"IP length within its header", AT_IP + 2, 2, 19, "drop_malformed"},
	{"first fragment", AT_IP + 6, 2, 0x2000, "drop_fragment"},
	{"last fragment", AT_IP + 6, 2, 0x0001, "drop_fragment"},
	{"TCP", AT_IP + 9, 1, 6, "drop_not_ours"},
	{"a stranger's source address", AT_IP + 15, 1, 9, "drop_wrong_peer"},
	{"another destination address", AT_IP + 19, 1, 9, "drop_not_ours"},
	{"another UDP port", AT_UDP + 2, 2, 4792, "drop_not_ours"},
	{"UDP length", AT_UDP + 4, 2, 108, "drop_malformed"},
	{"reserved opcode", AT_BTH, 1, 0x1f, "drop_malformed"},
	{"a read with a payload", AT_BTH, 1, READ_REQUEST, "drop_malformed"},
	{"UC opcode", AT_BTH, 1, 0x2a, "drop_wrong_transport"},
	{"UD opcode", AT_BTH, 1, UD_SEND_ONLY, "drop_wrong_transport"},
	{"transport version", AT_BTH + 1, 1, 0x01, "drop_malformed"},
	{"P_Key", AT_BTH + 2, 2, 0x8001, "drop_bad_pkey"},
	{"P_Key zero", AT_BTH + 2, 2, 0, "drop_bad_pkey"},
	{"QP 0", AT_BTH + 5, 3, 0, "drop_unknown_qp"},
	{"RC to QP 1", AT_BTH + 5, 3, 1, "drop_wrong_transport"},
	{"unused QPN", AT_BTH + 5, 3, 0x7000, "drop_unknown_qp"},
	{"QPN of no engine", AT_BTH + 5, 3, 0xfffffe, "drop_unknown_qp"},
};

static void bad_field_is_dropped_under_its_name(void **state)
{
	for (unsigned int engines = 1; engines <= 2; engines++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.engines = engines});

		sim->b->port.queue = engines - 1;
		FOR_EACH (edit, bad_fields) {
			struct sim_bytes frame = edited(sim, edit);

			assert_dropped(sim, &frame, edit->drop);
		}
	}
}

static void assert_accepted(struct sim *sim, const struct sim_bytes *frame)
{
	sim_inject_frame(sim->b, frame);
	assert_counters(sim->b, "rcvd_pkts=1 rcvd_bytes=124 rx_write_requests=1");
	assert_wire(sim, sim->b_to_a, "ack:0");
	assert_landed(sim->b, 0, 64);
	sim_reconnect(sim);
}

static void what_other_senders_vary_is_accepted(void **state)
{
	static const struct edit harmless[] = {
		{"nothing", 0, 0, 0, NULL},
		{"DSCP and ECN", AT_IP + 1, 1, 0x6a, NULL},
		{"IP id 0", AT_IP + 4, 2, 0, NULL},
		{"DF clear", AT_IP + 6, 2, 0, NULL},
		{"TTL 1", AT_IP + 8, 1, 1, NULL},
		{"low source port", AT_UDP, 2, 1234, NULL},
		{"MigReq", AT_BTH + 1, 1, 0x40, NULL},
		{"limited member", AT_BTH + 2, 2, 0x7fff, NULL},
		{"congestion bits", AT_BTH + 4, 1, 0xc0, NULL},
		{"reserved bits by AckReq", AT_BTH + 8, 1, 0xff, NULL},
	};

	FOR_EACH (edit, harmless) {
		struct sim_bytes frame = edited(*state, edit);

		assert_accepted(*state, &frame);
	}
}

static void ethernet_padding_is_ignored(void **state)
{
	struct sim_bytes frame = good_write(*state);

	frame.length += 6;
	assert_accepted(*state, &frame);
}

static void put_udp_checksum(struct sim_bytes *frame)
{
	struct sim_bytes pseudo = *frame;
	uint32_t length = frame->length - AT_UDP;

	put_be(pseudo.data + AT_UDP - 12, 4, 17 << 16 | length);
	put_be(frame->data + AT_UDP + 6, 2,
	       internet_checksum(pseudo.data + AT_UDP - 12, 12 + length) ?: 0xffff);
}

static void checksums_are_checked(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame = good_write(sim);

	frame.data[AT_IP + 10] ^= 1;
	assert_dropped(sim, &frame, "drop_malformed");
	frame = good_write(sim);
	frame.data[frame.length - 10] ^= 1;
	assert_dropped(sim, &frame, "drop_bad_icrc");
	frame = good_write(sim);
	put_udp_checksum(&frame);
	frame.data[AT_UDP + 6] ^= frame.data[AT_UDP + 6] == 1 ? 2 : 1;
	assert_dropped(sim, &frame, "drop_bad_udp_checksum");
	frame = good_write(sim);
	put_udp_checksum(&frame);
	sim_clear(sim);
	assert_accepted(sim, &frame);
}

static void frame_cut_anywhere_is_malformed(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	const struct sim_bytes whole = good_write(sim);

	for (uint32_t length = 0; length < whole.length; length++) {
		struct sim_bytes frame = whole;

		runner_case("%u bytes", length);
		frame.length = length;
		assert_dropped(sim, &frame, "drop_malformed");
		/* Again with matching length fields, if a header or a pad byte is still missing. */
		if (length >= AT_BTH && (length < AT_AFTER_BTH + 16 + 4 || length % 4 != 2)) {
			frame_resize(&frame, length);
			assert_dropped(sim, &frame, "drop_malformed");
		}
	}
}

static void pad_longer_than_the_payload_is_malformed(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame;

	sim_make(&frame, sim->b, (struct sim_packet){.opcode = SEND_ONLY});
	frame.data[AT_BTH + 1] = 0x30;
	frame_mend(&frame);
	assert_dropped(sim, &frame, "drop_malformed");
}

static void qp_1_takes_only_mads_with_its_q_key(void **state)
{
	struct sim_bytes frame = datagram(*state, 0x11111111, 256);

	assert_dropped(*state, &frame, "drop_bad_qkey");
	frame = datagram(*state, 0x80010000, 252);
	assert_dropped(*state, &frame, "drop_malformed");
}

static void qp_that_is_not_ready_takes_nothing(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame = good_write(sim);

	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	assert_dropped(sim, &frame, "drop_qp_state");
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_dropped(sim, &frame, "drop_qp_state");
	assert_ok(uroce_qp_modify(sim->b->ep->qp, &(struct uroce_qp_attr){.state = UROCE_QP_INIT},
				  UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS));
	assert_dropped(sim, &frame, "drop_qp_state");
	sim_endpoints_destroy(sim->b);
	assert_dropped(sim, &frame, "drop_unknown_qp");
}

static void requests_behind_a_fatal_nak_that_has_not_left_are_dropped(void **state)
{
	struct sim *sim = *state;
	struct sim_bytes frame = good_write(sim);

	sim_impersonate(sim->a);
	sim->b->port.room = 0;
	sim_inject(sim->b, WRITE_ONLY, .key = ~sim->b->key, .dma_length = 8, .length = 8);
	assert_counters(sim->b, "rcvd_pkts=1 sent_pkts=0 resp_remote_access_errors=1");
	assert_dropped(sim, &frame, "drop_qp_state");
	sim_make(&frame, sim->b, (struct sim_packet){SEND_ONLY, .psn = 1});
	assert_dropped(sim, &frame, "drop_qp_state");
	assert_state(sim->b->ep, UROCE_QP_RTS);
	sim->b->port.room = SIM_UNLIMITED;
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "nak_access:0");
	assert_state(sim->b->ep, UROCE_QP_ERROR);
}

TOPIC("drops", sim_test(bad_field_is_dropped_under_its_name),
      sim_test(what_other_senders_vary_is_accepted), sim_test(ethernet_padding_is_ignored),
      sim_test(checksums_are_checked), sim_test(frame_cut_anywhere_is_malformed),
      sim_test(pad_longer_than_the_payload_is_malformed),
      sim_test(qp_1_takes_only_mads_with_its_q_key), sim_test(qp_that_is_not_ready_takes_nothing),
      sim_test(requests_behind_a_fatal_nak_that_has_not_left_are_dropped))
