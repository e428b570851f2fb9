/* SPDX-License-Identifier: BSD-3-Clause */
/* PSNs, MTUs and header lengths. */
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
	static const uint8_t lengths[32] = {12, 12, 12, 16, 12, 16, 28,		12, 12,
					    16, 28, 32, 28, 16, 12, 16,		16, 16,
					    24, 40, 40, 0,  16, 16, [0x1d] = 28};

	for (unsigned int opcode = 0; opcode < COUNT_OF(lengths); opcode++) {
		runner_case("opcode %#x", opcode);
		assert_int_equal(opcode_table[opcode].header_length, lengths[opcode]);
	}
}

TOPIC("wire_numbers", cmocka_unit_test(psn_extends_to_the_nearest_number),
      cmocka_unit_test(psns_compare_across_both_wraps),
      cmocka_unit_test(message_takes_a_psn_for_each_mtu),
      cmocka_unit_test(roce_mtu_leaves_room_for_the_longest_headers),
      cmocka_unit_test(rc_opcodes_have_the_specifications_header_lengths))
