/* SPDX-License-Identifier: BSD-3-Clause */
/* The test commands and the two devices of fixture.h. */
#include <inttypes.h>
#include <stdlib.h>

#include "control_syntax.h"
#include "fixture.h"

_Atomic uint64_t fixture_items_built;

static json_t *echo(struct control_call *call)
{
	json_t *reply = json_object();

	control_set_string(reply, "device", control_device_name(call->device));
	control_set_number(reply, "op", control_number(call, "op"));
	control_set_number(reply, "size", control_number(call, "size"));
	if (control_given(call, "text"))
		control_set_string(reply, "text", control_arg(call, "text")->text);
	return reply;
}

static json_t *echo_id(struct control_call *call)
{
	return json_pack("{sI}", "id", (json_int_t)control_number(call, "id"));
}

/* Item i has the key 3i, so that a position is not an index. Its text grows when escaped. */
static json_t *list_items(struct control_call *call)
{
	struct control_page page = {0};

	for (uint64_t i = (control_number(call, "from") + 2) / 3; i < FIXTURE_ITEMS && !page.full;
	     i++) {
		json_t *item = json_object();

		control_set_number(item, "value", UINT64_MAX - i);
		control_set_string(item, "text",
				   &"\"\"\"\"\"\"\"\"\xc3\xa9\xc3\xa9\"\"\"\""[i % 16]);
		control_page_add(&page, 3 * i, NULL, item);
		fixture_items_built++;
	}
	return control_page_list(&page);
}

static json_t *list_flat(struct control_call *call)
{
	struct control_page page = {0};
	char name[24];

	for (uint64_t i = control_number(call, "from"); i < 600 && !page.full; i++) {
		snprintf(name, sizeof(name), "c%" PRIu64, i);
		control_page_add(&page, i, name, json_integer(i));
		fixture_items_built++;
	}
	return control_page_flat(&page);
}

/* A handler that forgets to page. */
static json_t *make_unpaged(struct control_call *call)
{
	json_t *reply = json_object();
	char name[128];

	for (uint64_t i = 0; i < control_number(call, "keys"); i++) {
		snprintf(name, sizeof(name), "%0*" PRIu64, (int)control_number(call, "width"), i);
		json_object_set_new(reply, name, json_array());
	}
	return reply;
}

static const char *const ops[] = {"send", "write", NULL};

static const struct control_param echo_params[] = {
	CONTROL_DEVICE_PARAM,
	{"op", CONTROL_CHOICE, .required = true, .choices = ops, .help = "What"},
	{"size", .max = UINT64_MAX, .default_number = 64, .help = "Bytes"},
	{"text", CONTROL_TEXT, .help = "Words"},
	{0},
};

static const struct control_command commands[] = {
	{"/test/echo", "test echo DEVICE", "Echo", echo_params, .handler = echo},
	{"/test/id", "start [ID]", "Start",
	 CONTROL_PARAMS({"id", CONTROL_ID, .required = true, .help = "Which"}), .handler = echo_id},
	{"/test/items", "test items", "Items", CONTROL_PARAMS(CONTROL_FROM_PARAM),
	 .handler = list_items},
	{"/test/flat", "test flat", "Flat", CONTROL_PARAMS(CONTROL_FROM_PARAM),
	 .handler = list_flat},
	{"/test/unpaged", "test unpaged", "Unpaged",
	 CONTROL_PARAMS({"keys", .max = 1000}, {"width", .max = 100}), .handler = make_unpaged},
	{0},
};

static struct uroce_link_status link_status(struct uroce_link *link)
{
	return (struct uroce_link_status){.up = true};
}

static struct uroce_link_losses link_losses(struct uroce_link *link)
{
	return (struct uroce_link_losses){.missed = UINT64_MAX - 1};
}

static struct uroce_device *open_device(const char *name, const char *addr, struct uroce_link *link)
{
	static const struct uroce_link_ops link_ops = {link_status, link_losses, NULL};
	static const struct uroce_link_queue_ops never_stepped;
	static struct uroce_link_queue queue = {.ops = &never_stepped};
	static struct uroce_link_queue *queues[] = {&queue, &queue};
	static const unsigned int lcores[] = {3, 5};
	struct uroce_device_config config = {name, link, .addr_count = 1, .lcores = lcores};
	struct uroce_device *device;

	*link = (struct uroce_link){
		.ops = &link_ops,
		.driver = "none",
		.mac = {2, 0, 0, 0, 0xab, 1},
		.mtu = 1500,
		.capacity = 256,
		.numa_node = -1,
		.queue_count = 2,
		.queues = queues,
	};
	assert_int_equal(uroce_prefix_parse(addr, &config.addrs[0]), 0);
	assert_int_equal(uroce_device_open(&config, &device), 0);
	return device;
}

/* The table lasts as long as the process, as telemetry's registrations do. */
const struct control *fixture_control(void)
{
	static struct uroce_device *devices[2];
	static struct uroce_link links[2];
	static struct control control;

	if (control.device_count == 0) {
		devices[0] = open_device("dev0", "192.0.2.1/24", &links[0]);
		devices[1] = open_device("dev1", "192.0.2.2/24", &links[1]);
		control_init(&control, devices, 2);
		control_add(&control, commands);
	}
	return &control;
}

/* The text that the last call points into. */
static char call_text[1024];

json_t *run_request(struct control_call *call, const char *path, const char *params)
{
	const struct control *control = fixture_control();

	snprintf(call_text, sizeof(call_text), "%s", params);
	if (control_parse_params(call, control, control_find(control, path), call_text) < 0)
		return NULL;
	return control_run_all(call);
}

json_t *run_line(struct control_call *call, const char *line)
{
	struct control_words words;

	snprintf(call_text, sizeof(call_text), "%s", line);
	assert_int_equal(control_split(call_text, &words), 0);
	if (control_parse_words(call, fixture_control(), &words) < 0)
		return NULL;
	return control_run_all(call);
}

void assert_reply(json_t *reply, const char *expected)
{
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);
	size_t measured = control_write_json(NULL, reply);

	assert_non_null(reply);
	control_write_json(out, reply);
	fclose(out);
	assert_string_equal(text, expected);
	assert_int_equal(measured, length);
	free(text);
	json_decref(reply);
}
