/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing, printing and classifying IP addresses. */
#include <errno.h>

#include "runner.h"
#include "uroce_base.h"

static struct uroce_addr addr(const char *text)
{
	struct uroce_addr result;

	assert_int_equal(uroce_addr_parse(text, &result), 0);
	return result;
}

static bool contains(const char *prefix_text, const char *addr_text)
{
	struct uroce_addr member = addr(addr_text);
	struct uroce_prefix prefix;

	assert_int_equal(uroce_prefix_parse(prefix_text, &prefix), 0);
	return uroce_prefix_contains(&prefix, &member);
}

static void address_is_a_mapped_gid_and_prints_as_typed(void **state)
{
	struct uroce_addr parsed = addr("192.0.2.1");
	char text[UROCE_ADDR_STRLEN];

	assert_memory_equal(parsed.bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\x00\x02\x01", 16);
	assert_string_equal(uroce_addr_format(&parsed, text), "192.0.2.1");
	assert_false(uroce_addr_is_none(&parsed));
	assert_true(uroce_addr_is_none(&(struct uroce_addr){0}));
}

static void bad_text_is_refused(void **state)
{
	static const char *const addrs[] = {"",		 "192.0.2",	 "192.0.2.256",
					    "localhost", "192.0.2.1/24", "192.0.2.1.5"};
	static const char *const prefixes[] = {
		"192.0.2.1",
		"192.0.2.1/",
		"/24",
		"192.0.2.1/33",
		"192.0.2.1/-1",
		"192.0.2.1/24x",
		"192.0.2.1/8/8",
		"192.0.2.1/18446744073709551640",
		"000000000000000000000000000000000000000000000192.0.2.1/24",
	};
	struct uroce_prefix prefix;

	FOR_EACH (text, addrs) {
		runner_case("\"%s\"", *text);
		assert_int_equal(uroce_addr_parse(*text, &prefix.addr), -EINVAL);
	}
	FOR_EACH (text, prefixes) {
		runner_case("\"%s\"", *text);
		assert_int_equal(uroce_prefix_parse(*text, &prefix), -EINVAL);
	}
	assert_int_equal(uroce_addr_parse("2001:db8::1::2", &prefix.addr), -EINVAL);
	assert_int_equal(uroce_prefix_parse("2001:db8::1/129", &prefix), -EINVAL);
}

static void prefix_contains_its_subnet(void **state)
{
	assert_true(contains("2001:db8::1/64", "2001:db8::ffff:0:0:2"));
	assert_false(contains("2001:db8::1/64", "2001:db8:0:1::1"));
	assert_false(contains("2001:db8::1/0", "192.0.2.1"));
	assert_true(contains("192.0.2.1/24", "192.0.2.255"));
	assert_false(contains("192.0.2.1/24", "192.0.3.0"));
	assert_true(contains("192.0.2.129/25", "192.0.2.128"));
	assert_false(contains("192.0.2.129/25", "192.0.2.127"));
	assert_true(contains("192.0.2.1/32", "192.0.2.1"));
	assert_false(contains("192.0.2.1/32", "192.0.2.0"));
	assert_true(contains("192.0.2.1/0", "10.0.0.1"));
}

static void only_a_hosts_address_is_unicast(void **state)
{
	static const char *const others[] = {"0.0.0.0", "224.0.0.1", "239.1.2.3",
					     "255.255.255.255"};
	struct uroce_addr host = addr("223.255.255.1");

	assert_true(uroce_addr_is_unicast(&host));
	assert_false(uroce_addr_is_unicast(&(struct uroce_addr){0}));
	FOR_EACH (text, others) {
		host = addr(*text);
		assert_false(uroce_addr_is_unicast(&host));
	}
}

TOPIC("base_addr", cmocka_unit_test(address_is_a_mapped_gid_and_prints_as_typed),
      cmocka_unit_test(bad_text_is_refused), cmocka_unit_test(prefix_contains_its_subnet),
      cmocka_unit_test(only_a_hosts_address_is_unicast))
