/* SPDX-License-Identifier: BSD-3-Clause */
/* Every command, through telemetry and through the console, on two devices with traffic. */
#include <ctype.h>
#include <limits.h>

#include "console/console.h"
#include "device/settings.h"
#include "flow_commands.h"
#include "link_drivers.h"
#include "requests.h"
#include "surroundings.h"
#include "terminal.h"

static struct control control;
static struct link_wrappers wrappers[2];
static const char *scratch;

/* Whatever a command names, the file lies in the scratch directory. */
int __real_uroce_capture_start(struct uroce_capture *capture,
			       const struct uroce_capture_settings *settings);
int __wrap_uroce_capture_start(struct uroce_capture *capture,
			       const struct uroce_capture_settings *settings);
int __wrap_uroce_capture_start(struct uroce_capture *capture,
			       const struct uroce_capture_settings *settings)
{
	struct uroce_capture_settings confined = *settings;
	char path[PATH_MAX];

	if (strchr(settings->path, '/') != NULL)
		return -ENOENT;
	snprintf(path, sizeof(path), "%s/%s", scratch, settings->path);
	confined.path = path;
	return __real_uroce_capture_start(capture, &confined);
}

/* All that commands can set. The struct is compared as bytes, so it must start as zeros. */
struct settings {
	struct uroce_impair_settings impairment;
	struct bottleneck_settings bottleneck;
	struct cc_params cc;
	unsigned int auto_mode, lifespan_ms, flows;
	bool up, enabled[SIM_MAX_COUNTERS];
};

static void read_settings(struct settings settings[2])
{
	struct flow_report flows[8];

	memset(settings, 0, 2 * sizeof(*settings));
	settings->flows = flow_list(0, flows, COUNT_OF(flows));
	for (unsigned int i = 0; i < 2; i++) {
		struct uroce_stats_group *group = uroce_device_group(control.devices[i], 0);
		struct uroce_device_info info;

		uroce_device_query(control.devices[i], &info);
		uroce_impair_get(wrappers[i].impair, &settings[i].impairment);
		device_get_bottleneck(control.devices[i], &settings[i].bottleneck);
		cc_params_load(device_store(control.devices[i]), &settings[i].cc);
		settings[i].up = info.up;
		settings[i].auto_mode = uroce_sets_auto_mode(control.devices[i]);
		settings[i].lifespan_ms = uroce_stats_cache(group).lifespan_ms;
		for (unsigned int j = 0; j < uroce_stats_provider(group)->count; j++)
			settings[i].enabled[j] = uroce_stats_is_enabled(group, j);
	}
}

static void ask_telemetry(void)
{
	struct settings before[2], after[2];
	char request[TEXT_ROOM], *text;
	json_t *whole, *error;

	take_request(&control, request);
	read_settings(before);
	text = control_respond(&control, request);
	assert_in_range(strlen(text), 1, CONTROL_MAX_MESSAGE - 1);
	whole = parse_reply(text);
	assert_int_equal(json_object_size(whole), 1);
	error = json_object_get(json_object_iter_value(json_object_iter(whole)), "error");
	if (error != NULL) {
		assert_in_range(json_string_length(error), 1, CONTROL_STRING_LENGTH - 1);
		read_settings(after);
		assert_memory_equal(before, after, sizeof(before));
	}
	json_decref(whole);
	free(text);
}

/* Nothing that was typed may reach a terminal as a control character. */
static void check_and_free(char *printed, bool is_json)
{
	for (const char *c = printed; *c != '\0'; c++)
		assert_true(*c == '\n' || (isascii(*c) && isprint(*c)));
	for (char *rest = printed, *line; is_json && (line = strsep(&rest, "\n")) != NULL;)
		if (*line == '{' || *line == '[')
			json_decref(parse_reply(line));
	free(printed);
}

static void type_lines(void)
{
	char text[3 * TEXT_ROOM];
	bool json = take_chance(2);
	size_t length = 0;

	for (unsigned int lines = 1 + take_below(3); lines > 0; lines--) {
		length += take_line(&control, text + length);
		text[length++] = '\n';
	}
	check_and_free(terminal_run(&control, text, length - take_chance(4), json), json);
}

static void press_tab(void)
{
	char text[TEXT_ROOM];
	size_t length = take_line(&control, text);

	text[take(1) % (length + 1)] = '\0';
	check_and_free(terminal_complete(&control, text), false);
}

/* A write that may fail, so that there are counts, failed QPs and events to show. */
static void make_traffic(void)
{
	struct uroce_sge sge = sim_sge(sim->b, 0, take(1));
	struct uroce_send_wr wr = sim_wr(sim->b, UROCE_WR_WRITE, &sge, 0);

	wr.flags = 0;
	wr.remote_key ^= take_chance(8);
	uroce_post_send(sim->b->ep->qp, &wr);
	run_briefly(take(1) * MS);
}

static void check_counters(void)
{
	FOR_EACH (node, sim->nodes)
		assert_no_counter_fell(node);
}

/* While flows run, frames are on their way between engines, and not counted yet. */
static void check_counters_at_rest(void)
{
	world_end_bottlenecks();
	check_counters();
	FOR_EACH (node, sim->nodes) {
		assert_ok(uroce_stats_set_lifespan(uroce_device_group(node->device, 0), 0));
		assert_counted_once(node);
	}
}

static void wrap_link(struct sim_node *node, struct uroce_device_config *device)
{
	struct link_stack stack = {.link = device->link};

	node->port.corrupted = true;
	node->port.had_bottleneck = true; /* any command may set one */
	assert_ok(link_stack_wrap(&stack));
	device->link = stack.link;
	wrappers[node - node->sim->nodes] = stack.wrappers;
}

void fuzz_one_input(void)
{
	static void (*const steps[])(void) = {
		ask_telemetry, ask_telemetry, ask_telemetry, ask_telemetry,
		type_lines,    type_lines,    press_tab,     make_traffic,
	};
	struct uroce_device *devices[2];

	scratch = scratch_create();
	world_open(&(struct sim_config){.engines = 1 + take_chance(2), .adapt = wrap_link});
	devices[0] = sim->a->device;
	devices[1] = sim->b->device;
	open_flows(2);
	control_init(&control, devices, 2);
	control.wrappers = wrappers;
	control_add(&control, flow_commands);
	control_add(&control, console_commands);
	control_add(&control, testpmd_commands);
	run_steps(steps, if (take_chance(16)) check_counters());
	close_flows();
	check_counters_at_rest();
	world_discard();
	control = (struct control){0};
	scratch_remove();
}
