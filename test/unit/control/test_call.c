/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing and running calls, in telemetry's form and in the console's. */
#include <string.h>

#include "control_syntax.h"
#include "fixture.h"

static void both_forms_reach_one_handler(void **state)
{
	const char *expected = "{\"device\":\"dev1\",\"op\":1,\"size\":4096}";
	struct control_call call;

	assert_reply(run_request(&call, "/test/echo", "dev1,op=write,size=4K"), expected);
	assert_reply(run_request(&call, "/test/echo", " dev1 , size = 4K,op=write,\r\n"), expected);
	assert_reply(run_line(&call, "test echo dev1 op write size 4K"), expected);
	assert_reply(run_line(&call, "\tTest  ECHO dev1 size=4K OP write\r"), expected);
}

static void a_parameter_left_out_has_its_default(void **state)
{
	struct control_call call;

	assert_reply(run_request(&call, "/test/echo", "dev0,op=send"),
		     "{\"device\":\"dev0\",\"op\":0,\"size\":64}");
}

static void only_the_console_may_leave_out_what_is_in_brackets(void **state)
{
	struct control_call call;

	assert_reply(run_line(&call, "start"), "{\"id\":0}");
	assert_reply(run_line(&call, "start 3"), "{\"id\":3}");
	assert_null(run_request(&call, "/test/id", ""));
	assert_string_equal(call.error, "missing parameter 'id': a number from 1 on, or all");
}

static void bad_requests_name_their_cause(void **state)
{
	static const char *const cases[][3] = {
		{"/test/echo", "", "missing parameter 'device': a name"},
		{"/test/echo", "all,op=send", "unknown device 'all': use dev0, dev1"},
		{"/test/echo", "dev0", "missing parameter 'op': send or write"},
		{"/test/echo", "dev0,op", "op needs a value: send or write"},
		{"/test/echo", "dev0,op=send,op=send", "op is given twice"},
		{"/test/echo", "dev0,op=send,colour=red", "unknown parameter 'colour'"},
		{"/test/echo", "dev0,dev1", "unknown parameter 'dev1'"},
		{"/rdma/list", "dev0", "unknown parameter 'dev0'"},
		{"/rdma/stats", "dev0,name=nope", "unknown counter 'nope' in hw_counters"},
		{"/rdma/stats", "dev0,lcore=0", "dev0 does not run on lcore 0"},
		{"/rdma/qp/info", "dev0,qpn=16M", "qpn '16M' is out of range: use 0 to 16777215"},
	};
	struct control_call call;

	FOR_EACH (c, cases) {
		assert_null(run_request(&call, (*c)[0], (*c)[1]));
		assert_string_equal(call.error, (*c)[2]);
	}
}

static void bad_lines_name_their_cause(void **state)
{
	static const char *const cases[][2] = {
		{"frob it", "unknown command 'frob': try 'help'"},
		{"show frob", "unknown command 'show frob': try 'help show'"},
		{"show", "incomplete command 'show': try 'help show'"},
		{"show device", "missing parameter 'device': a name"},
		{"show device all", "unknown device 'all': use dev0, dev1"},
		{"show devices now", "unknown parameter 'now'"},
		{"test echo dev0 op", "op needs a value: send or write"},
		{"test echo dev0 op send op=write", "op is given twice"},
		{"test echo dev0 op send colour=red", "unknown parameter 'colour'"},
	};
	struct control_call call;

	FOR_EACH (c, cases) {
		assert_null(run_line(&call, (*c)[0]));
		assert_string_equal(call.error, (*c)[1]);
	}
}

static void a_key_is_not_taken_for_the_group(void **state)
{
	struct control_call call;

	assert_reply(run_line(&call, "show stats dev0 name sent_pkts lcore 5"),
		     "{\"sent_pkts\":0}");
}

static void a_counter_over_2_to_the_63_is_exact(void **state)
{
	struct control_call call;

	assert_reply(run_request(&call, "/rdma/stats", "dev0,name=port_missed_pkts"),
		     "{\"port_missed_pkts\":18446744073709551614}");
}

static void merged_pages_hold_each_item_once_and_build_few_twice(void **state)
{
	struct control_call call;
	uint64_t position = 0;
	const char *key;
	json_t *reply;
	json_t *item;

	fixture_items_built = 0;
	reply = run_line(&call, "test items");
	assert_int_equal(json_object_size(reply), 1);
	json_object_foreach (json_object_get(reply, "items"), key, item) {
		assert_int_equal(strtoull(key, NULL, 10), 3 * position);
		assert_int_equal(control_get_number(item, "value"), UINT64_MAX - position++);
	}
	assert_int_equal(position, FIXTURE_ITEMS);
	assert_in_range(fixture_items_built, FIXTURE_ITEMS + 1, FIXTURE_ITEMS + 100);
	json_decref(reply);
}

static void merged_flat_pages_have_no_next(void **state)
{
	struct control_call call;
	json_t *reply = run_line(&call, "test flat");

	assert_int_equal(json_object_size(reply), 600);
	assert_int_equal(control_get_number(reply, "c599"), 599);
	json_decref(reply);
}

static void suggestions_follow_the_syntax(void **state)
{
	static const char *const cases[][2] = {
		{"", " show set qp impair bottleneck capture test start"},
		{"test", " echo items flat unpaged"},
		{"show stats", " dev0 dev1 all"},
		{"test echo dev0", " op size text"},
		{"test echo dev0 op", " send write"},
		{"test echo dev0 op=send size", " <size>"},
		{"test echo dev0 op send size 1", " text"},
		{"frob", ""},
	};

	FOR_EACH (c, cases) {
		struct control_words words;
		char joined[256] = "";
		json_t *suggestions;
		const char *word;
		char line[64];
		json_t *help;

		snprintf(line, sizeof(line), "%s", (*c)[0]);
		control_split(line, &words);
		suggestions = control_suggest(fixture_control(), &words);
		json_object_foreach (suggestions, word, help)
			control_append(joined, sizeof(joined), " %s", word);
		assert_string_equal(joined, (*c)[1]);
		json_decref(suggestions);
	}
}

TOPIC("call", cmocka_unit_test(both_forms_reach_one_handler),
      cmocka_unit_test(a_parameter_left_out_has_its_default),
      cmocka_unit_test(only_the_console_may_leave_out_what_is_in_brackets),
      cmocka_unit_test(bad_requests_name_their_cause), cmocka_unit_test(bad_lines_name_their_cause),
      cmocka_unit_test(a_key_is_not_taken_for_the_group),
      cmocka_unit_test(a_counter_over_2_to_the_63_is_exact),
      cmocka_unit_test(merged_pages_hold_each_item_once_and_build_few_twice),
      cmocka_unit_test(merged_flat_pages_have_no_next),
      cmocka_unit_test(suggestions_follow_the_syntax))
