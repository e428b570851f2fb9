/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/event_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/host.h"
#include "stats/journal.h"
#include "transport/transport.h"

#define SAME_REMARK_NS (60 * NS_PER_SECOND)

_Static_assert(sizeof(struct uroce_event) == JOURNAL_ENTRY, "an event is an entry");

void event_log_write(const struct ledger *ledger, unsigned int account, uint32_t qpn,
		     const char *reason, const char *detail)
{
	struct uroce_event event = {
		.time_ms = host_unix_ns() / NS_PER_MS,
		.pid = ledger->accounts[account].pid,
		.qpn = qpn,
	};

	snprintf(event.reason, sizeof(event.reason), "%s", reason);
	snprintf(event.detail, sizeof(event.detail), "%s", detail);
	journal_add(ledger, account, &event);
}

void event_log_add(const struct transport *transport, uint32_t qpn, const char *reason,
		   const char *detail)
{
	event_log_write(transport->ledger, transport->account, qpn, reason, detail);
}

unsigned int event_log_list(const struct ledger *ledger, uint64_t from, struct uroce_event *events,
			    unsigned int max)
{
	unsigned int count = 0;

	while (count < max && (from = journal_read(ledger, from, &events[count])) != 0) {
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
	    transport->now - last->at < (last->qpn == qpn ? SAME_REMARK_NS : NS_PER_SECOND))
		return false;
	*last = (struct remark){reason, transport->now, qpn};
	return true;
}

bool transport_remark(struct transport *transport, uint32_t qpn, const char *reason,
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
