/* SPDX-License-Identifier: BSD-3-Clause */
/* PSNs, MTUs, and the lengths and offsets in the opcode table. */
#include "runner.h"
#include "wire/opcode.h"
#include "wire/psn.h"
#include "wire/roce.h"

static void psn_extends_to_the_nearest_number(void **state)
{
	assert_int_equal(psn_extend(0x000105, 0x00000100), 0x00000105);
	assert_int_equal(psn_extend(0x000002, 0x00fffffe), 0x01000002);
	assert_int_equal(psn_extend(0xfffffe, 0x01000002), 0x00fffffe);
	assert_int_equal(psn_extend(0xffffff, 0x00000000), 0xffffffff);
	assert_int_equal(psn_extend(0x000001, 0xffffffff), 0x00000001);
	assert_int_equal(psn_extend(0x7fffff, 0x05000000), 0x057fffff);
	assert_int_equal(psn_extend(0x800000, 0x05000000), 0x04800000);
	assert_int_equal(psn_extend(BTH_ACK_REQUEST | 7, 0), 7);
}

static void psns_compare_across_both_wraps(void **state)
{
	assert_true(psn_before(1, 2));
	assert_false(psn_before(2, 2));
	assert_true(psn_before(0x00ffffff, 0x01000000));
	assert_true(psn_before(0xffffffff, 0));
	assert_false(psn_before(0, 0xffffffff));
}

static void message_takes_a_psn_for_each_mtu(void **state)
{
	assert_int_equal(psn_count(0, 8), 1);
	assert_int_equal(psn_count(256, 8), 1);
	assert_int_equal(psn_count(257, 8), 2);
	assert_int_equal(psn_count(9000, 12), 3);
	assert_int_equal(psn_count(0x80000000, 8), 0x800000);
	assert_int_equal(psn_count(0xffffffff, 12), 0x100000);
}

static void roce_mtu_leaves_room_for_the_longest_headers(void **state)
{
	assert_int_equal(roce_mtu_for_link(339), 0);
	assert_int_equal(roce_mtu_for_link(340), 256);
	assert_int_equal(roce_mtu_for_link(1500), 1024);
	assert_int_equal(roce_mtu_for_link(4179), 2048);
	assert_int_equal(roce_mtu_for_link(4180), 4096);
	assert_int_equal(roce_mtu_for_link(9000), 4096);
}

static void rc_opcodes_have_the_specifications_header_lengths(void **state)
{
	static const uint8_t lengths[32] = {12, 12, 12, 16, 12, 16, 28,		 12, 12,
					    16, 28, 32, 28, 16, 12, 16,		 16, 16,
					    24, 40, 40, 0,  16, 16, [0x1c] = 32, 28};

	for (unsigned int opcode = 0; opcode < COUNT_OF(lengths); opcode++) {
		runner_case("opcode %#x", opcode);
		assert_int_equal(opcode_table[opcode].header_length, lengths[opcode]);
	}
}

static void extension_headers_lie_at_the_specifications_offsets(void **state)
{
	static const struct {
		uint8_t opcode;
		uint8_t offsets[MAX_EXTENSIONS];
	} cases[] = {
		{OP_SEND_MIDDLE, {0}},
		{OP_SEND_ONLY_IMM, {[EXT_IMMDT] = 12}},
		{OP_SEND_LAST_INVALIDATE, {[EXT_IETH] = 12}},
		{OP_WRITE_ONLY_IMM, {[EXT_RETH] = 12, [EXT_IMMDT] = 28}},
		{OP_UC | OP_WRITE_FIRST, {[EXT_RETH] = 12}},
		{OP_FETCH_ADD, {[EXT_ATOMIC_ETH] = 12}},
		{OP_ATOMIC_ACK, {[EXT_AETH] = 12, [EXT_ATOMIC_ACK_ETH] = 16}},
		{OP_UD | OP_SEND_ONLY_IMM, {[EXT_DETH] = 12, [EXT_IMMDT] = 20}},
	};

	FOR_EACH (expected, cases) {
		runner_case("opcode %#x", expected->opcode);
		assert_memory_equal(opcode_table[expected->opcode].offsets, expected->offsets,
				    MAX_EXTENSIONS);
	}
}

/* packet_imm and packet_invalidate_key rely on this. */
static void immdt_and_ieth_lie_just_before_the_payload(void **state)
{
	for (unsigned int opcode = 0; opcode < COUNT_OF(opcode_table); opcode++) {
		const struct opcode_info *info = &opcode_table[opcode];

		runner_case("opcode %#x", opcode);
		if (info->flags & OPF_IMMDT)
			assert_int_equal(info->offsets[EXT_IMMDT] + 4, info->header_length);
		if (info->flags & OPF_IETH)
			assert_int_equal(info->offsets[EXT_IETH] + 4, info->header_length);
	}
}

TOPIC("wire_numbers", cmocka_unit_test(psn_extends_to_the_nearest_number),
      cmocka_unit_test(psns_compare_across_both_wraps),
      cmocka_unit_test(message_takes_a_psn_for_each_mtu),
      cmocka_unit_test(roce_mtu_leaves_room_for_the_longest_headers),
      cmocka_unit_test(rc_opcodes_have_the_specifications_header_lengths),
      cmocka_unit_test(extension_headers_lie_at_the_specifications_offsets),
      cmocka_unit_test(immdt_and_ieth_lie_just_before_the_payload))
