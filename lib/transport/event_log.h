/* SPDX-License-Identifier: BSD-3-Clause */
/* Why QPs failed, and what else went wrong that no counter can explain. */
#pragma once

#include "stats/stats_store.h"
#include "uroce_transport.h"

struct transport;

/* For the engine's holder. */
void event_log_add(const struct transport *transport, uint32_t qpn, const char *reason,
		   const char *detail);
/* These two are safe from any thread. */
void event_log_write(const struct stats_store *stats_store, unsigned int writer, uint32_t qpn,
		     const char *reason, const char *detail);
unsigned int event_log_list(const struct stats_store *stats_store, uint64_t from,
			    struct uroce_event *events, unsigned int max);
