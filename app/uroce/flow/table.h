/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flows. The main lcore owns it, and each function of flow.h is a call to there. */
#pragma once

#include "initiator.h"

extern struct flow_table {
	struct host *hosts;
	unsigned int host_count;
	uint64_t process;
	uint64_t last_id;
	struct flow **flows; /* in order of id */
	size_t count;
	size_t room;
} flow_table;

static inline void on_main_lcore(void (*function)(void *), void *argument)
{
	uroce_engine_call(main_engine(&flow_table.hosts[0]), function, argument);
}

/* The place of the first flow whose id is at least `id`. */
size_t table_place_of(uint64_t id);
/* NULL if the address is none of this process's. */
struct host *table_host_with_addr(const struct uroce_addr *addr);
