/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/event_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "stats/event_log.h"
#include "transport/transport.h"
#include "uroce_times.h"

_Static_assert(sizeof(struct uroce_event) == EVENT_LOG_ENTRY, "an event is an entry");

void event_log_write(const struct stats_store *stats_store, unsigned int writer, uint32_t qpn,
		     const char *reason, const char *detail)
{
	struct uroce_event event = {
		.time_ms = host_unix_ns() / NS_PER_MS,
		.pid = stats_store->writers[writer].pid,
		.qpn = qpn,
	};

	snprintf(event.reason, sizeof(event.reason), "%s", reason);
	snprintf(event.detail, sizeof(event.detail), "%s", detail);
	stats_store_add_event(stats_store, writer, &event);
}

void event_log_add(const struct transport *transport, uint32_t qpn, const char *reason,
		   const char *detail)
{
	event_log_write(transport->stats_store, transport->writer, qpn, reason, detail);
}

unsigned int event_log_list(const struct stats_store *stats_store, uint64_t from,
			    struct uroce_event *events, unsigned int max)
{
	unsigned int count = 0;

	while (count < max &&
	       (from = stats_store_read_events(stats_store, from, &events[count])) != 0) {
		struct uroce_event *event = &events[count++];

		event->sequence = from++;
		/* Another process may have written them. */
		event->reason[sizeof(event->reason) - 1] = '\0';
		event->detail[sizeof(event->detail) - 1] = '\0';
	}
	return count;
}

static bool is_worth_a_remark(struct transport *transport, uint32_t qpn, const char *reason)
{
	struct remark *last = transport->remarks;

	while (last < &transport->remarks[REMARK_REASONS - 1] && last->reason != NULL &&
	       strcmp(last->reason, reason) != 0)
		last++;
	if (last->reason != NULL &&
	    transport->now - last->at <
		    (last->qpn == qpn ? LOG_REPEAT_INTERVAL_NS : LOG_INTERVAL_NS))
		return false;
	*last = (struct remark){reason, transport->now, qpn};
	return true;
}

bool transport_log_ratelimited(struct transport *transport, uint32_t qpn, const char *reason,
			       const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH];
	va_list arguments;

	if (!is_worth_a_remark(transport, qpn, reason))
		return false;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	event_log_add(transport, qpn, reason, detail);
	return true;
}
