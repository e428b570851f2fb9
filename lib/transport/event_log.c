/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/event_log.h"

#include <stdio.h>

#include "base/host.h"
#include "stats/journal.h"
#include "transport/transport.h"

_Static_assert(sizeof(struct uroce_event) == JOURNAL_ENTRY, "an event is an entry");

void event_log_add(const struct transport *transport, uint32_t qpn, const char *reason,
		   const char *detail)
{
	struct uroce_event event = {
		.time_ms = host_unix_ms(),
		.pid = transport_account(transport)->pid,
		.qpn = qpn,
	};

	snprintf(event.reason, sizeof(event.reason), "%s", reason);
	snprintf(event.detail, sizeof(event.detail), "%s", detail);
	journal_add(transport->ledger, transport->account, &event);
}

unsigned int event_log_list(const struct ledger *ledger, uint64_t from, struct uroce_event *events,
			    unsigned int max)
{
	unsigned int count = 0;

	while (count < max && (from = journal_read(ledger, from, &events[count])) != 0)
		events[count++].sequence = from++;
	return count;
}
