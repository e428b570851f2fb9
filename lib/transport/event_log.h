/* SPDX-License-Identifier: BSD-3-Clause */
/* The event log: why QPs failed, and what else went wrong that no counter can explain. */
#pragma once

#include "base/log.h"
#include "stats/stats_store.h"
#include "transport/reasons.h"
#include "uroce_transport.h"

#define RATELIMITED_REASONS 16

struct transport;

/* What the device lets a program get away with, unless that runs under --strict. */
enum forgiveness {
	FORGIVEN_LATE_RECEIVE,
	FORGIVEN_LATE_LISTENER,
	FORGIVEN_EXTRA_EVENT,
};

/* The latest event of each reason that transport_log_ratelimited has logged. */
struct log_limiter {
	struct logged_event {
		const char *reason;
		uint64_t time;
		uint32_t qpn;
	} latest[RATELIMITED_REASONS];
	unsigned int forgiven; /* a bit for each enum forgiveness that has been logged */
};

/* Only the engine's owner may call these three. */
/* Adds an event, and also logs and traces it. */
void event_log_add(const struct transport *transport, enum log_part part, enum log_level level,
		   uint32_t qpn, const char *reason, const char *detail);

/*
 * For events that a peer can cause in floods. It logs a reason at most once in LOG_INTERVAL_NS, and
 * for the same QP once in LOG_REPEAT_INTERVAL_NS. Returns whether it logged the event.
 */
bool transport_log_ratelimited(struct transport *transport, uint32_t qpn, const char *reason,
			       const char *format, ...) __attribute__((cold, format(printf, 4, 5)));
/* Logs only the engine's first of that kind. The caller counts each. */
void transport_log_forgiveness(struct transport *transport, enum forgiveness kind, uint32_t qpn);

/* These two are safe from any thread. */
void event_log_write(const struct stats_store *stats_store, unsigned int writer, uint32_t qpn,
		     const char *reason, const char *detail);
/* Copies up to `max` events, starting at the sequence number `from`. Returns their number. */
unsigned int event_log_list(const struct stats_store *stats_store, uint64_t from,
			    struct uroce_event *events, unsigned int max);
