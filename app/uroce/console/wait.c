/* SPDX-License-Identifier: BSD-3-Clause */
/* The console's `wait` and `sleep`. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "control_table.h"
#include "editor.h"
#include "flow_commands.h"
#include "session.h"
#include "stop.h"

#define MIN_POLL_NS (200 * NS_PER_US)
#define MAX_POLL_NS (20 * NS_PER_MS)
#define PROGRESS_NS (250 * NS_PER_MS)

/* Returns false if Ctrl-C or a stop request came first. Other keys stay for the next prompt. */
static bool pause_until(uint64_t deadline)
{
	struct input *keyboard = session.keyboard;
	bool is_readable = true;

	if (keyboard == NULL)
		return stop_wait(-1, deadline) == WAKE_DEADLINE;
	while (!input_skip_to(keyboard, KEY_CTRL_C)) {
		enum stop_wake wake = stop_wait(is_readable ? keyboard->descriptor : -1, deadline);

		if (wake != WAKE_READABLE)
			return wake == WAKE_DEADLINE;
		is_readable = input_fill(keyboard);
	}
	return false;
}

json_t *sleep_for_seconds(struct control_call *call)
{
	pause_until(host_monotonic_ns() + control_number(call, "seconds"));
	return json_null();
}

struct progress {
	unsigned int flows;
	unsigned int connecting;
	unsigned int warming_up;
	uint64_t messages;
	double messages_per_ns;
	double bits_per_ns;
	double least_done; /* as a fraction; negative if a flow has no end */
};

static double fraction_done(json_t *flow)
{
	double count = control_get_number(flow, "count") * (1.0 + control_get_number(flow, "both"));
	double duration = control_get_number(flow, "duration_ns");

	if (count > 0)
		return control_get_number(flow, "messages") / count;
	return duration > 0 ? control_get_number(flow, "elapsed_ns") / duration : -1;
}

static void add_progress(struct progress *progress, json_t *flow)
{
	double ns = control_get_number(flow, "elapsed_ns");

	progress->flows++;
	progress->messages += control_get_number(flow, "messages");
	if (fraction_done(flow) < progress->least_done)
		progress->least_done = fraction_done(flow);
	if (ns == 0) {
		const char *state = json_string_value(json_object_get(flow, "state"));

		if (strcmp(state, "running") == 0 && control_get_number(flow, "warmup_ns") != 0)
			progress->warming_up++;
		else
			progress->connecting++;
		return;
	}
	progress->messages_per_ns += control_get_number(flow, "messages") / ns;
	progress->bits_per_ns += control_get_number(flow, "bytes") * 8.0 / ns;
}

static void print_progress(uint64_t waited_ns)
{
	struct progress progress = {.least_done = 1};
	json_t *reply = flow_commands_list(session.control);
	char line[160] = "";
	const char *id;
	json_t *flow;

	json_object_foreach (json_object_get(reply, "items"), id, flow)
		if (control_get_number(flow, "active"))
			add_progress(&progress, flow);
	json_decref(reply);
	control_append(line, sizeof(line), "%.0f s: %u flow%s", waited_ns / 1e9, progress.flows,
		       progress.flows == 1 ? "" : "s");
	if (progress.least_done >= 0)
		control_append(line, sizeof(line), ", %d%%", (int)(100 * progress.least_done));
	if (progress.connecting == progress.flows)
		control_append(line, sizeof(line), ", connecting");
	else if (progress.connecting + progress.warming_up == progress.flows)
		control_append(line, sizeof(line), ", warming up");
	else
		control_append(line, sizeof(line), ", %" PRIu64 " messages, %.3f Mmsg/s, %.2f Gb/s",
			       progress.messages, progress.messages_per_ns * 1e3,
			       progress.bits_per_ns);
	printf(ERASE_LINE "%.*s", table_width(stdout) - 1, line);
	fflush(stdout);
}

static unsigned int active_flows(void)
{
	unsigned int active;
	unsigned int failures;

	flows_count(&active, &failures);
	return active;
}

/* Returns how many flows were still active at the deadline. */
static unsigned int watch_flows(uint64_t deadline)
{
	bool shows_progress = !session.json && isatty(STDOUT_FILENO);
	uint64_t start = host_monotonic_ns();
	uint64_t next_progress = start + PROGRESS_NS;
	uint64_t poll_ns = MIN_POLL_NS;
	unsigned int active;

	for (;;) {
		uint64_t now = host_monotonic_ns();

		active = active_flows();
		if (active == 0 || now >= deadline)
			break;
		if (shows_progress && now >= next_progress) {
			print_progress(now - start);
			next_progress = now + PROGRESS_NS;
		}
		if (!pause_until(MIN(now + poll_ns, deadline))) {
			active = 0;
			break;
		}
		/* Each poll takes a core from an lcore, so the interval grows for a long flow. */
		poll_ns = MIN(2 * poll_ns, MAX_POLL_NS);
	}
	if (shows_progress)
		fputs(ERASE_LINE, stdout);
	return active;
}

/*
 * A short flow may end before its `wait` begins. So this prints every result that differs from
 * session.shown, the list of flows at the last `wait`.
 */
static void print_results(void)
{
	json_t *reply = flow_commands_list(session.control);
	json_t *flows = json_object_get(reply, "items");
	json_t *fresh = json_object();
	const char *id;
	json_t *flow;

	json_object_foreach (flows, id, flow) {
		const char *state = json_string_value(json_object_get(flow, "state"));
		bool has_ended = strcmp(state, "done") == 0 || strcmp(state, "failed") == 0;

		if (control_get_number(flow, "active") ||
		    (has_ended && !json_equal(flow, json_object_get(session.shown, id))))
			json_object_set(fresh, id, flow);
	}
	flockfile(stdout);
	if (json_object_size(fresh) > 0)
		print_flows(fresh);
	funlockfile(stdout);
	json_object_clear(session.shown);
	json_object_update(session.shown, flows);
	json_decref(fresh);
	json_decref(reply);
}

json_t *wait_for_flows(struct control_call *call)
{
	const struct control_value *seconds = control_arg(call, "seconds");
	unsigned int active =
		watch_flows(seconds->text ? host_monotonic_ns() + seconds->number : STOP_NEVER);

	/* Let a snapshot from before the end expire, so that the next `show stats` is exact. */
	pause_until(host_monotonic_ns() + UROCE_STATS_DEFAULT_LIFESPAN_MS * NS_PER_MS);
	if (!session.json)
		print_results();
	if (active > 0)
		return control_fail(call, "wait timed out: %u flow%s not ended after %s seconds",
				    active, active == 1 ? " has" : "s have", seconds->text);
	return json_null();
}
