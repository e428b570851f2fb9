/* SPDX-License-Identifier: BSD-3-Clause */
/* Why QPs failed, and what else went wrong that no counter can explain. Safe from any thread. */
#pragma once

#include <pthread.h>

#include "uroce_transport.h"

#define EVENT_LOG_SIZE 4096

struct event_log {
	pthread_mutex_t lock;
	uint64_t last_sequence;
	struct uroce_event events[EVENT_LOG_SIZE];
};

void event_log_add(struct event_log *log, uint32_t qpn, const char *reason, const char *detail);
unsigned int event_log_list(struct event_log *log, uint64_t from, struct uroce_event *events,
			    unsigned int max);
