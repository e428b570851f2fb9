/* SPDX-License-Identifier: BSD-3-Clause */
/* Every frame that rxe sent passes the receive checks, and says what rxe meant. */
#include "capture.h"
#include "link/peek.h"
#include "net/input.h"
#include "runner.h"
#include "wire/icrc.h"
#include "wire/mad.h"

#define REQUESTER RTE_BE32(0xc0000201)
#define RESPONDER RTE_BE32(0xc0000202)

static struct packet packets[256];

static void check_and_parse(struct captured *captured, struct packet *packet)
{
	static struct net net = {.any_mac = true, .addr_count = 4};
	struct uroce_frame frame = {captured->data, captured->length, 0, NULL};
	struct net_packet ip = {0};
	rte_be16_t type = 0;

	net.addrs[0].addr = addr_from_ipv4(REQUESTER);
	net.addrs[1].addr = addr_from_ipv4(RESPONDER);
	assert_int_equal(uroce_addr_parse("2001:db8::1", &net.addrs[2].addr), 0);
	assert_int_equal(uroce_addr_parse("2001:db8::2", &net.addrs[3].addr), 0);
	assert_int_equal(ether_input(&net, &frame, &ip, &type), CNT_NONE);
	assert_int_equal(type == RTE_BE16(RTE_ETHER_TYPE_IPV6) ? ipv6_input(&net, &ip)
							       : ipv4_input(&net, &ip),
			 CNT_NONE);
	assert_int_equal(udp_input(&ip), CNT_NONE);
	assert_true(packet_parse(packet, ip.data, ip.length));
	assert_true(icrc_is_valid(icrc_seed(ip.data), ip.data, ip.length));
	assert_int_equal(frame_peek_qpn(&frame), bth_dest_qp(packet->bth));
}

static unsigned int load_capture(const char *name)
{
	struct captured *frames;
	unsigned int count = capture_read(name, &frames);

	for (unsigned int i = 0; i < count; i++) {
		runner_case("%s, frame %u", name, i + 1);
		check_and_parse(&frames[i], &packets[i]);
	}
	runner_case("%s", name);
	return count;
}

/* `bytes` is the payload of all frames. `size` is a message's length, if it holds the pattern. */
static const struct {
	const char *name;
	unsigned int frames, bytes, size;
} captures[] = {
	{"cm-reject", 2, 2 * 256, 0},
	{"cm-rping", 29, 5 * 256 + 8 * 16 + 4 * 64, 0},
	{"cm-udaddy", 6, 2 * 256 + 4 * 100, 0},
	{"ipv6-cm-rping", 17, 5 * 256 + 4 * 16 + 2 * 64, 0},
	{"ipv6-rc-send", 8, 2 * 2500, 2500},
	{"rc-cmp-swap", 4, 0, 0},
	{"rc-fetch-add", 6, 0, 0},
	{"rc-loss-ack", 10, 2 * 3000, 3000},
	{"rc-loss-atomic-ack", 6, 0, 0},
	{"rc-loss-last", 9, 2 * 3000, 3000},
	{"rc-loss-middle", 12, 6000 + 3952, 0},
	{"rc-loss-read", 12, 6000 + 3952, 0},
	{"rc-read-multi", 10, 2 * 3501, 3501},
	{"rc-read-single", 4, 2 * 61, 61},
	{"rc-rnr-nak", 10, 5 * 64, 64},
	{"rc-send-empty", 2, 0, 0},
	{"rc-send-imm", 3, 1500, 1500},
	{"rc-send-multi", 10, 2 * 3501, 3501},
	{"rc-send-single", 6, 3 * 61, 61},
	{"rc-write-badkey", 2, 64, 64},
	{"rc-write-imm", 3, 1500, 1500},
	{"rc-write-long", 204, 200 * 256, 200 * 256},
	{"rc-write-multi", 8, 2 * 9000, 9000},
	{"rc-write-single", 6, 3 * 64, 64},
	{"uc-send", 6, 2 * 2500, 2500},
	{"uc-write-imm", 3, 2500, 2500},
	{"ud-send", 3, 3 * 201, 201},
};

static void assert_pattern(const struct packet *packet, uint32_t offset, uint32_t size)
{
	assert_int_equal((packet->flags & OPF_FIRST) != 0, offset == 0);
	assert_int_equal((packet->flags & OPF_LAST) != 0, offset + packet->payload_length == size);
	for (uint32_t i = 0; i < packet->payload_length; i++)
		assert_int_equal(packet->payload[i], (offset + i) % 251);
}

static void every_capture_parses_and_verifies(void **state)
{
	FOR_EACH (capture, captures) {
		uint32_t bytes = 0;

		assert_int_equal(load_capture(capture->name), capture->frames);
		for (const struct packet *packet = packets; packet < packets + capture->frames;
		     packet++) {
			if (capture->size != 0 && packet->payload_length != 0)
				assert_pattern(packet, bytes % capture->size, capture->size);
			bytes += packet->payload_length;
		}
		assert_int_equal(bytes, capture->bytes);
	}
}

static void writes_and_reads_name_their_range(void **state)
{
	load_capture("rc-loss-read");

	const struct reth *again = packet_reth(&packets[7]);

	assert_int_equal(packets[7].flags, OPERATION_READ | OPF_RD_ATOMIC | OPF_ONLY | OPF_RETH);
	assert_int_equal(bth_dest_qp(packets[7].bth), 0x3a);
	assert_int_equal(packet_psn(&packets[7], 0), 0x102);
	assert_int_equal(rte_be_to_cpu_64(again->addr), 0x560a94f98000 + 2048);
	assert_int_equal(rte_be_to_cpu_32(again->key), 0x16d5);
	assert_int_equal(rte_be_to_cpu_32(again->length), 6000 - 2048);
	assert_int_equal(packets[8].bth->opcode, OP_READ_RESPONSE_MIDDLE);
}

static void immediate_lies_before_the_payload(void **state)
{
	static const char *const names[] = {"rc-send-imm", "rc-write-imm"};

	FOR_EACH (name, names) {
		load_capture(*name);
		assert_false(packets[0].flags & OPF_IMMDT);
		assert_true(packets[1].flags & OPF_IMMDT);
		assert_int_equal(packet_imm(&packets[1]), 0xa1b2c3d4);
	}
}

static void atomics_are_big_endian(void **state)
{
	load_capture("rc-cmp-swap");

	const struct atomic_eth *request = packet_atomic_eth(&packets[0]);
	const struct atomic_ack_eth *second_ack = packet_atomic_ack_eth(&packets[3]);

	assert_int_equal(packets[0].bth->opcode, OP_CMP_SWAP);
	assert_int_equal(rte_be_to_cpu_32(request->key), 0xe7b);
	assert_int_equal(rte_be_to_cpu_64(request->compare), 0x0102030405060708);
	assert_int_equal(rte_be_to_cpu_64(request->swap_add), 0x0102030405060709);
	assert_int_equal(rte_be_to_cpu_64(second_ack->original), 0x0102030405060709);
}

static void acknowledgements_carry_their_syndromes(void **state)
{
	static const struct {
		const char *name;
		unsigned int index;
		uint8_t syndrome;
		uint32_t psn, msn;
	} acks[] = {
		{"rc-send-single", 5, SYNDROME_ACK, 0x102, 3},
		{"rc-loss-middle", 6, SYNDROME_SEQUENCE, 0x102, 0},
		{"rc-rnr-nak", 1, SYNDROME_KIND_RNR | 20, 0x100, 0},
		{"rc-write-badkey", 1, SYNDROME_REMOTE_ACCESS, 0x100, 0},
	};

	FOR_EACH (ack, acks) {
		const struct packet *packet = &packets[ack->index];
		struct aeth made = aeth_make(ack->syndrome, ack->msn);

		load_capture(ack->name);
		assert_int_equal(packet->bth->opcode, OP_ACK);
		assert_int_equal(packet_psn(packet, 0), ack->psn);
		assert_int_equal(aeth_syndrome(packet_aeth(packet)), ack->syndrome);
		assert_memory_equal(packet_aeth(packet), &made, sizeof(made));
	}
}

static void long_write_counts_on_through_the_wrap(void **state)
{
	unsigned int count = load_capture("rc-write-long"), asked = 0;
	uint32_t next = 0xffffc0;

	for (const struct packet *packet = packets; packet < packets + count; packet++)
		if (((const struct rte_ipv4_hdr *)packet->ip)->src_addr == REQUESTER) {
			assert_int_equal(packet_psn(packet, 0xffffc0), next++);
			asked += packet_wants_ack(packet);
		}
	assert_int_equal(next, 0xffffc0 + 200);
	assert_int_equal(asked, count - 200);
}

static const struct mad *mad_at(unsigned int index, enum cm_message kind)
{
	const struct mad *mad = (const struct mad *)packets[index].payload;
	const struct deth *deth = packet_deth(&packets[index]);

	assert_int_equal(bth_dest_qp(packets[index].bth), QPN_GSI);
	assert_int_equal(rte_be_to_cpu_32(deth->qkey), QKEY_GSI);
	assert_int_equal(mad->base_version, MAD_BASE_VERSION);
	assert_int_equal(mad->class, MAD_CLASS_CM);
	assert_int_equal(mad->class_version, MAD_CM_VERSION);
	assert_int_equal(mad->method, MAD_METHOD_SEND);
	assert_int_equal(rte_be_to_cpu_16(mad->attribute), kind);
	return mad;
}

static void cm_request_decodes(void **state)
{
	load_capture("cm-rping");

	const struct cm_req *req = &mad_at(0, CM_REQ)->req;
	struct uroce_addr responder = addr_from_ipv4(RESPONDER);

	assert_int_equal(rte_be_to_cpu_64(req->service_id), CM_SERVICE_TCP + 7174);
	assert_int_equal(rte_be_to_cpu_64(req->guid), 0x0000c0fffe000201);
	assert_int_equal(rte_be_to_cpu_32(req->qpn_resources), 0x27 << 8 | 1);
	assert_int_equal(rte_be_to_cpu_32(req->initiator_depth), 1);
	assert_int_equal(rte_be_to_cpu_32(req->timeout_transport), 20 << 3);
	assert_int_equal(rte_be_to_cpu_32(req->psn_timeout_retry), 0xf353ae00 | 20 << 3 | 7);
	assert_int_equal(req->mtu_rnr_retry, 5 << 4 | 7);
	assert_int_equal(req->cm_retries, 15 << 4);
	assert_memory_equal(req->primary.remote_gid, &responder, 16);
	assert_int_equal(req->primary.hop_limit, 64);
	assert_int_equal(req->primary.ack_timeout, 19 << 3);
	assert_int_equal(req->ip.ip_version, 4 << 4);
	assert_memory_equal(req->ip.destination + 12, responder.bytes + 12, 4);
}

static void other_cm_messages_decode(void **state)
{
	load_capture("cm-rping");

	const struct mad *rep = mad_at(1, CM_REP);

	assert_int_equal(rte_be_to_cpu_64(rep->transaction), 0x2f1173a63);
	assert_int_equal(rte_be_to_cpu_32(rep->local_id), 0x58305452);
	assert_int_equal(rte_be_to_cpu_32(rep->remote_id), 0x633a17f1);
	assert_int_equal(rte_be_to_cpu_32(rep->rep.qpn), 0x3d << 8);
	assert_int_equal(rte_be_to_cpu_32(rep->rep.psn), 0xacb7a500);
	assert_int_equal(rep->rep.rnr_retry, 7 << 5);
	assert_int_equal(rte_be_to_cpu_64(rep->rep.guid), 0x0000c0fffe000202);
	assert_int_equal(mad_at(2, CM_RTU)->remote_id, rep->local_id);
	assert_int_equal(mad_at(27, CM_DREQ)->dreq.remote_qpn, rep->rep.qpn);
	assert_int_equal(mad_at(28, CM_DREP)->local_id, rep->local_id);

	load_capture("cm-reject");
	assert_int_equal(mad_at(1, CM_REJ)->local_id, 0);
	assert_int_equal(rte_be_to_cpu_16(mad_at(1, CM_REJ)->rej.reason), 8);
}

TOPIC("wire_captures", cmocka_unit_test(every_capture_parses_and_verifies),
      cmocka_unit_test(writes_and_reads_name_their_range),
      cmocka_unit_test(immediate_lies_before_the_payload), cmocka_unit_test(atomics_are_big_endian),
      cmocka_unit_test(acknowledgements_carry_their_syndromes),
      cmocka_unit_test(long_write_counts_on_through_the_wrap), cmocka_unit_test(cm_request_decodes),
      cmocka_unit_test(other_cm_messages_decode))
