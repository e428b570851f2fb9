/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes events to the statistics store, limits their rate, and reads them back. */
#include "transport/event_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "base/trace.h"
#include "stats/event_log.h"
#include "transport/transport.h"
#include "uroce_times.h"

_Static_assert(sizeof(struct uroce_event) == EVENT_LOG_ENTRY_SIZE,
	       "an event fills one entry of the log");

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

void event_log_add(const struct transport *transport, enum log_part part, enum log_level level,
		   uint32_t qpn, const char *reason, const char *detail)
{
	const char *device = transport->shared->name;

	event_log_write(transport->stats_store, transport->writer, qpn, reason, detail);
	trace_event(device, qpn, reason);
	if (!log_is_on(part, level))
		return;
	if (qpn != 0)
		log_write(part, level, "%s: QP %u: %s: %s", device, qpn, reason, detail);
	else
		log_write(part, level, "%s: %s: %s", device, reason, detail);
}

unsigned int event_log_list(const struct stats_store *stats_store, uint64_t from,
			    struct uroce_event *events, unsigned int max)
{
	unsigned int count = 0;

	for (; count < max; count++) {
		struct uroce_event *event = &events[count];
		uint64_t sequence = stats_store_read_event(stats_store, from, event);

		if (sequence == 0)
			break;
		event->sequence = sequence;
		from = sequence + 1;
		/* Another process may have written the strings, so don't trust them to end. */
		event->reason[sizeof(event->reason) - 1] = '\0';
		event->detail[sizeof(event->detail) - 1] = '\0';
	}
	return count;
}

/* The entry for `reason`, or else a free entry. Reasons that find neither share the last entry. */
static struct logged_event *latest_of_reason(struct log_limiter *limiter, const char *reason)
{
	for (unsigned int i = 0; i < RATELIMITED_REASONS - 1; i++) {
		struct logged_event *latest = &limiter->latest[i];

		if (latest->reason == NULL || strcmp(latest->reason, reason) == 0)
			return latest;
	}
	return &limiter->latest[RATELIMITED_REASONS - 1];
}

static bool limiter_admits(struct transport *transport, uint32_t qpn, const char *reason)
{
	struct logged_event *latest = latest_of_reason(&transport->log_limiter, reason);
	uint64_t interval = latest->qpn == qpn ? LOG_REPEAT_INTERVAL_NS : LOG_INTERVAL_NS;

	if (latest->reason != NULL && transport->now - latest->time < interval)
		return false;
	*latest = (struct logged_event){reason, transport->now, qpn};
	return true;
}

bool transport_log_ratelimited(struct transport *transport, uint32_t qpn, const char *reason,
			       const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH];
	va_list arguments;

	if (!limiter_admits(transport, qpn, reason))
		return false;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	event_log_add(transport, LOG_PART_TRANSPORT, LOG_LEVEL_INFO, qpn, reason, detail);
	return true;
}

void transport_log_forgiveness(struct transport *transport, enum forgiveness kind, uint32_t qpn)
{
	static const struct {
		const char *reason, *detail;
	} events[] = {
		[FORGIVEN_LATE_RECEIVE] = {REASON_LATE_RECEIVE,
					   "forgiven: a message waited for its receive. An adapter "
					   "would have used an RNR retry. Try uroce-run --strict"},
		[FORGIVEN_LATE_LISTENER] =
			{REASON_LATE_LISTENER,
			 "forgiven: a request waited for its listener. Linux would "
			 "have rejected it. Try uroce-run --strict"},
		[FORGIVEN_EXTRA_EVENT] = {REASON_EXTRA_EVENT,
					  "forgiven: a CQ had completions before it was armed. Not "
					  "every adapter raises an event. Try uroce-run --strict"},
	};

	if (transport->log_limiter.forgiven & RTE_BIT32(kind))
		return;
	transport->log_limiter.forgiven |= RTE_BIT32(kind);
	event_log_add(transport, LOG_PART_TRANSPORT, LOG_LEVEL_NOTICE, qpn, events[kind].reason,
		      events[kind].detail);
}
