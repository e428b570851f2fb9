/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/event_log.h"

#include <stdio.h>
#include <unistd.h>

#include "base/host.h"

void event_log_add(struct event_log *log, uint32_t qpn, const char *reason, const char *detail)
{
	struct uroce_event event = {.time_ms = host_unix_ms(), .pid = getpid(), .qpn = qpn};

	snprintf(event.reason, sizeof(event.reason), "%s", reason);
	snprintf(event.detail, sizeof(event.detail), "%s", detail);
	pthread_mutex_lock(&log->lock);
	event.sequence = ++log->last_sequence;
	log->events[event.sequence % EVENT_LOG_SIZE] = event;
	pthread_mutex_unlock(&log->lock);
}

unsigned int event_log_list(struct event_log *log, uint64_t from, struct uroce_event *events,
			    unsigned int max)
{
	unsigned int count = 0;
	uint64_t oldest;

	pthread_mutex_lock(&log->lock);
	oldest = log->last_sequence > EVENT_LOG_SIZE ? log->last_sequence - EVENT_LOG_SIZE + 1 : 1;
	for (uint64_t i = from > oldest ? from : oldest; i <= log->last_sequence && count < max;
	     i++)
		events[count++] = log->events[i % EVENT_LOG_SIZE];
	pthread_mutex_unlock(&log->lock);
	return count;
}
