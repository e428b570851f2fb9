/* SPDX-License-Identifier: BSD-3-Clause */
/* events: why QPs failed, a line each. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "session.h"

static void print_event(const struct link *link, json_t *event)
{
	uint64_t ms = control_get_number(event, "time");
	time_t seconds = ms / 1000;
	struct tm local;
	char date[32] = "";

	if (localtime_r(&seconds, &local) != NULL)
		strftime(date, sizeof(date), "%F %T", &local);
	printf("%s.%03" PRIu64 " ", date, ms % 1000);
	print_link(link);
	printf("pid %" PRIu64 " qpn %" PRIu64 " ", control_get_number(event, "pid"),
	       control_get_number(event, "qpn"));
	print_text(text_of(event, "reason"));
	printf(": ");
	print_text(text_of(event, "detail"));
	putchar('\n');
}

/*
 * Events are numbered from 1, so those before the `kept` ones were overwritten. Only a process that
 * is stopped or killed while it logs leaves another gap.
 */
static void report_overwritten(const struct link *link, uint64_t last, size_t kept)
{
	if (last > kept)
		report_error("%s: %" PRIu64 " older %s overwritten", link->name, last - kept,
			     last - kept == 1 ? "event was" : "events were");
}

static int show_events(struct session *session, struct link *link, void *argument)
{
	json_t *events = link_list(link, "/rdma/events");
	const char *sequence;
	uint64_t last = 0;
	json_t *event;

	if (events == NULL)
		return report_link_error(link);
	json_object_foreach (events, sequence, event) {
		json_t *record = link_record(link);

		last = strtoull(sequence, NULL, 10);
		control_set_number(record, "event", last);
		json_object_update_missing(record, event);
		json_array_append_new(session->records, record);
		if (!session->options.json)
			print_event(link, event);
	}
	report_overwritten(link, last, json_object_size(events));
	json_decref(events);
	return 0;
}

int events_command(struct session *session)
{
	char *device;

	accept_word(session, "show");
	if (parse_link(session, &device) < 0)
		return -EINVAL;
	return act_on_links(session, device, show_events, NULL);
}
