/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing typed values, and escaping text. */
#include <errno.h>
#include <string.h>

#include "control_value.h"
#include "runner.h"

static const char *const ops[] = {"send", "write", "read", NULL};
static const struct control_param any = {"n", .max = UINT64_MAX};
static const struct control_param small = {"n", .min = 1, .max = 4096};
static const struct control_param seconds = {"s", CONTROL_SECONDS, .max = CONTROL_MAX_SECONDS};
static const struct control_param percent = {"p", CONTROL_PERCENT,
					     .max = 100 * CONTROL_ONE_PERCENT};
static const struct control_param flag = {"f", .type = CONTROL_FLAG};
static const struct control_param choice = {"op", CONTROL_CHOICE, .choices = ops};
static const struct control_param id = {"id", .type = CONTROL_ID};
static const struct control_param addr = {"to", .type = CONTROL_ADDR};

static void good_values_give_their_numbers(void **state)
{
	static const struct {
		const struct control_param *param;
		const char *text;
		uint64_t number;
	} cases[] = {
		{&any, "0", 0},
		{&any, "010", 10},
		{&any, "0x1F", 31},
		{&any, "4k", 4096},
		{&any, "0x10M", 16777216},
		{&any, "5G", 5368709120},
		{&any, "18446744073709551615", UINT64_MAX},
		{&small, "1", 1},
		{&small, "4K", 4096},
		{&seconds, "2", 2000000000},
		{&seconds, "0.25", 250000000},
		{&seconds, ".5", 500000000},
		{&seconds, "1.0000000019", 1000000001},
		{&seconds, "0x10", 16000000000},
		{&percent, "0.1", 100000000},
		{&percent, "100%", 100000000000},
		{&flag, "1", 1},
		{&flag, "0x1", 1},
		{&flag, "Yes", 1},
		{&flag, "off", 0},
		{&choice, "READ", 2},
		{&id, "all", CONTROL_ALL},
		{&id, "7", 7},
	};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	FOR_EACH (c, cases) {
		runner_case("%s", c->text);
		assert_int_equal(control_parse_value(c->param, c->text, &value, error), 0);
		assert_int_equal(value.number, c->number);
	}
}

static void bad_values_name_their_cause(void **state)
{
	static const struct {
		const struct control_param *param;
		const char *text;
		const char *error;
	} cases[] = {
		{&small, "", "n needs a value: 1 to 4K"},
		{&small, "0", "n '0' is out of range: use 1 to 4K"},
		{&small, "4097", "out of range"},
		{&any, "18446744073709551616", "out of range"},
		{&any, "17179869184G", "out of range"},
		{&any, "-1", "n '-1' is negative"},
		{&any, "+1", "not a number"},
		{&any, "12x", "not a number"},
		{&any, "0x", "not a number"},
		{&any, "1KB", "not a number"},
		{&any, "1.5", "not a number"},
		{&any, "\xc3\xa9\n", "n '\\xc3\\xa9\\x0a' is not a number"},
		{&seconds, "-0.5", "negative"},
		{&seconds, "nan", "not a number"},
		{&seconds, ".", "not a number"},
		{&seconds, "1.2.3", "not a number"},
		{&seconds, "18446744074", "out of range"},
		{&flag, "2", "f '2' is not valid: use 0 or 1"},
		{&choice, "sen", "op 'sen' is unknown: use send, write or read"},
		{&id, "0", "out of range"},
		{&addr, "192.0.2", "not valid"},
		{&addr, "224.0.0.1", "not one host"},
		{&addr, "ff02::1", "not one host"},
		{&percent, "100.000000001",
		 "p '100.000000001' is out of range: use 0 to 100 percent"},
		{&percent, "-0.1", "negative"},
		{&percent, "1%%", "not a number"},
		{&seconds, "1%", "not a number"},
	};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	FOR_EACH (c, cases) {
		runner_case("%s", c->error);
		assert_int_equal(control_parse_value(c->param, c->text, &value, error), -EINVAL);
		assert_non_null(strstr(error, c->error));
	}
}

static void long_junk_leaves_room_for_the_cause(void **state)
{
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;
	char junk[900] = "";

	memset(junk, 0xff, sizeof(junk) - 1);
	assert_int_equal(control_parse_value(&small, junk, &value, error), -EINVAL);
	assert_string_equal(error,
			    "n '\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\xff...' is not a number: "
			    "use 1 to 4K");
}

static void cut_text_is_marked_and_splits_no_escape(void **state)
{
	char text[9];

	assert_string_equal(control_escape("12345678", text, sizeof(text)), "12345678");
	assert_string_equal(control_escape("123456789", text, sizeof(text)), "12345...");
	assert_string_equal(control_escape("1234\x80", text, sizeof(text)), "1234\\x80");
	assert_string_equal(control_escape("123\x80\x80", text, sizeof(text)), "123...");
}

TOPIC("value", cmocka_unit_test(good_values_give_their_numbers),
      cmocka_unit_test(bad_values_name_their_cause),
      cmocka_unit_test(long_junk_leaves_room_for_the_cause),
      cmocka_unit_test(cut_text_is_marked_and_splits_no_escape))
