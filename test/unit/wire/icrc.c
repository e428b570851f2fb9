/* SPDX-License-Identifier: BSD-3-Clause */
/* The ICRC covers all but the variant fields, and equals rxe's with either CRC routine. */
#include "wire/icrc.h"

#include <isa-l/crc.h>

#include "capture.h"
#include "runner.h"
#include "wire/icrc_patch.h"

#define ETHER_LENGTH 14

static void only_the_variant_fields_may_change(void **state)
{
	/* Type of service, TTL, the two checksums, and the BTH's congestion byte. */
	static const unsigned int variant[] = {1, 8, 10, 11, 26, 27, 32};
	struct captured *frame;

	capture_read("rc-write-single", &frame);

	uint8_t *ip = frame->data + ETHER_LENGTH;
	uint32_t length = frame->length - ETHER_LENGTH;

	for (unsigned int bit = 0; bit < 8 * length; bit++) {
		bool harmless = false;

		runner_case("byte %u, bit %u", bit / 8, bit % 8);
		FOR_EACH (offset, variant)
			harmless |= *offset == bit / 8;
		ip[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(icrc_is_valid(icrc_seed(ip), ip, length), harmless);
		ip[bit / 8] ^= 1 << bit % 8;
		assert_true(icrc_is_valid(icrc_seed(ip), ip, length));
	}
}

static void appended_icrc_is_the_one_that_rxe_sent(void **state)
{
	struct captured *frames;
	unsigned int count = capture_read("cm-rping", &frames);

	assert_int_equal(count, 29);
	for (const struct captured *frame = frames; frame < frames + count; frame++) {
		struct captured copy = *frame;
		uint8_t *ip = copy.data + ETHER_LENGTH;

		memset(copy.data + copy.length - 4, 0, 4);
		icrc_append(icrc_seed(ip), ip, copy.length - ETHER_LENGTH);
		assert_memory_equal(copy.data, frame->data, frame->length);
	}
}

static void zlib_and_isal_give_the_same_icrc(void **state)
{
	crc32_function *chosen = icrc_crc32;
	uint8_t bytes[4300];
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = random_below(&seed, 256);
	for (uint32_t length = 64; length <= 4200; length++)
		for (uint8_t version = 4; version <= 6; version += 2) {
			uint8_t *ip = bytes + length % 61;
			uint32_t by_table;

			runner_case("IPv%u, %u bytes", version, length);
			ip[0] = version << 4 | 5;
			icrc_crc32 = crc32_by_table;
			by_table = icrc_compute(icrc_seed(ip), ip, length);
			icrc_crc32 = crc32_gzip_refl;
			assert_int_equal(icrc_compute(icrc_seed(ip), ip, length), by_table);
		}
	icrc_crc32 = chosen;
}

static uint32_t icrc_of(const uint8_t *ip, uint32_t length)
{
	return icrc_compute(icrc_seed(ip), ip, length);
}

static void patch_gives_the_icrc_of_another_id_and_port(void **state)
{
	static struct icrc_patch_cache cache;
	static uint8_t ip[4200] = {0x45};
	uint64_t seed = 1;

	for (uint32_t length = 44; length <= sizeof(ip); length += 4) {
		const struct icrc_patch *patch = icrc_patch_for(&cache, length - 20);
		uint16_t id = random_below(&seed, 1 << 16), port = random_below(&seed, 1 << 16);
		uint32_t before, id_delta;
		uint16_t found;

		runner_case("length %u", length);
		ip[length - 5] = length;
		memset(ip + 4, 0, 2);
		memset(ip + 20, 0, 2);
		before = icrc_of(ip, length);
		memcpy(ip + 4, &id, 2);
		id_delta = icrc_of(ip, length) ^ before;
		assert_int_equal(icrc_patch_delta(patch->id_bits, id), id_delta);
		assert_true(icrc_patch_find_id(patch, id_delta, &found));
		assert_int_equal(found, id);
		memcpy(ip + 20, &port, 2);
		assert_int_equal(icrc_of(ip, length),
				 before ^ id_delta ^ icrc_patch_delta(patch->port_bits, port));
	}
}

static void one_damage_in_65536_passes_for_another_id(void **state)
{
	static struct icrc_patch_cache cache;
	const struct icrc_patch *patch = icrc_patch_for(&cache, 1048);
	unsigned int passed = 0;
	uint64_t seed = 1;
	uint16_t found;

	for (unsigned int i = 0; i < 32 << 16; i++)
		passed += icrc_patch_find_id(patch, random_below(&seed, UINT32_MAX), &found);
	assert_in_range(passed, 16, 48);
}

TOPIC("wire_icrc", cmocka_unit_test(only_the_variant_fields_may_change),
      cmocka_unit_test(appended_icrc_is_the_one_that_rxe_sent),
      cmocka_unit_test(zlib_and_isal_give_the_same_icrc),
      cmocka_unit_test(patch_gives_the_icrc_of_another_id_and_port),
      cmocka_unit_test(one_damage_in_65536_passes_for_another_id))
