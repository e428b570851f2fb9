/* SPDX-License-Identifier: BSD-3-Clause */
/* The command table through DPDK's own socket, in a runtime directory of this process's own. */
#include <ftw.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_eal.h>

#include "fixture.h"

static char directory[] = "/tmp/uroce-test-XXXXXX";
static char answer[16 * 1024 + 1];
static int client = -1;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return remove(path);
}

static void remove_directory(void)
{
	nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void start_telemetry(void)
{
	char *args[] = {"test", "--no-pci", "--no-huge", "--no-shconf", "--log-level=error", NULL};
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	assert_non_null(mkdtemp(directory));
	atexit(remove_directory);
	setenv("RUNTIME_DIRECTORY", directory, 1);
	assert_true(rte_eal_init(COUNT_OF(args) - 1, args) >= 0);
	assert_int_equal(control_telemetry_open(fixture_control()), 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk/rte/dpdk_telemetry.v2",
		 directory);
	client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_true(read(client, answer, sizeof(answer)) > 0);
}

/* Sends a request, and returns the VALUE of the reply {"PATH":VALUE}. */
static const char *ask(const char *request)
{
	ssize_t length;

	if (client < 0)
		start_telemetry();
	assert_int_equal(write(client, request, strlen(request)), strlen(request));
	length = read(client, answer, sizeof(answer) - 1);
	assert_true(length > 0);
	answer[length - 1] = '\0';
	return strchr(answer, ':') + 1;
}

static void the_console_and_telemetry_write_the_same_bytes(void **state)
{
	struct control_call call;

	assert_string_equal(ask("/rdma/list"), "[\"dev0\",\"dev1\"]");
	assert_string_equal(ask("/rdma/qp/list,dev0"), "{\"items\":{}}");
	assert_non_null(strstr(ask("/rdma/info,dev1"), "\"numa_node\":-1,\"lcores\":[3,5]"));
	assert_reply(run_line(&call, "show device dev1"), ask("/rdma/info,dev1"));
	assert_reply(run_line(&call, "show stats dev1"), ask("/rdma/stats,dev1"));
}

static void large_numbers_and_odd_bytes_survive(void **state)
{
	assert_string_equal(ask("/test/echo,dev0,op=send,size=0xffffffffffffffff,text=\"\xe9\\"),
			    "{\"device\":\"dev0\",\"op\":0,\"size\":18446744073709551615,"
			    "\"text\":\"\\\"\\\\xe9\\\\\"}");
}

static void a_long_string_is_visibly_cut(void **state)
{
	char request[256];
	json_t *reply;

	snprintf(request, sizeof(request), "/test/echo,dev0,op=send,text=%0128d", 0);
	reply = json_loads(ask(request), 0, NULL);
	snprintf(request, sizeof(request), "%0124d...", 0);
	assert_string_equal(json_string_value(json_object_get(reply, "text")), request);
	json_decref(reply);
}

/* Returns how many items came, having checked that their keys go up by `stride` from 0. */
static uint64_t follow_pages(const char *path, const char *key_format, uint64_t stride)
{
	uint64_t count = 0;
	uint64_t from = 0;

	do {
		char text[64];
		const char *key;
		json_t *items;
		json_t *page;
		json_t *item;

		snprintf(text, sizeof(text), "%s,from=%" PRIu64, path, from);
		page = json_loads(ask(text), JSON_DECODE_INT_AS_REAL, NULL);
		assert_non_null(page);
		from = (uint64_t)json_number_value(json_object_get(page, "next"));
		json_object_del(page, "next");
		items = json_object_get(page, "items");
		json_object_foreach (items != NULL ? items : page, key, item) {
			snprintf(text, sizeof(text), key_format, stride * count++);
			assert_string_equal(key, text);
		}
		json_decref(page);
	} while (from != 0);
	return count;
}

static void pages_cut_by_bytes_lose_nothing(void **state)
{
	assert_int_equal(follow_pages("/test/items", "%" PRIu64, 3), FIXTURE_ITEMS);
}

static void pages_cut_by_keys_lose_nothing(void **state)
{
	assert_int_equal(follow_pages("/test/flat", "c%" PRIu64, 1), 600);
}

static void a_reply_that_does_not_fit_is_an_error(void **state)
{
	const char *error = "{\"error\":\"telemetry can't carry the whole reply\"}";

	assert_non_null(strstr(ask("/test/unpaged,keys=256,width=3"), "\"255\":[]}"));
	assert_string_equal(ask("/test/unpaged,keys=257,width=3"), error);
	assert_string_equal(ask("/test/unpaged,keys=200,width=100"), error);
}

static void a_request_that_was_cut_is_refused(void **state)
{
	char request[2048];

	snprintf(request, sizeof(request), "/test/id,%01013d", 7);
	assert_string_equal(ask(request), "{\"id\":7}");
	snprintf(request, sizeof(request), "/test/id,%01015d", 75);
	assert_string_equal(ask(request),
			    "{\"error\":\"the request is too long: use at most 1022 bytes\"}");
}

/* Telemetry can't be opened again, so this test is last. */
static void a_request_after_closing_runs_no_handler(void **state)
{
	assert_string_equal(ask("/test/id,1"), "{\"id\":1}");
	control_telemetry_close();
	fixture_items_built = 0;
	assert_string_equal(ask("/test/items"), "{\"error\":\"shutting down\"}");
	assert_int_equal(fixture_items_built, 0);
}

TOPIC("telemetry", cmocka_unit_test(the_console_and_telemetry_write_the_same_bytes),
      cmocka_unit_test(large_numbers_and_odd_bytes_survive),
      cmocka_unit_test(a_long_string_is_visibly_cut),
      cmocka_unit_test(pages_cut_by_bytes_lose_nothing),
      cmocka_unit_test(pages_cut_by_keys_lose_nothing),
      cmocka_unit_test(a_reply_that_does_not_fit_is_an_error),
      cmocka_unit_test(a_request_that_was_cut_is_refused),
      cmocka_unit_test(a_request_after_closing_runs_no_handler))
