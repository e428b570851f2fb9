/* SPDX-License-Identifier: BSD-3-Clause */
/* The log's types and output in a DPDK program. */
#include <rte_lcore.h>
#include <rte_log.h>

#include "base/log.h"

_Static_assert(LOG_LEVEL_WARNING == RTE_LOG_WARNING && LOG_LEVEL_DEBUG == RTE_LOG_DEBUG,
	       "the levels are DPDK's");

static int log_types[LOG_PARTS];

RTE_INIT(register_log_types)
{
	for (unsigned int part = 0; part < LOG_PARTS; part++)
		log_types[part] =
			rte_log_register_type_and_pick_level(log_type_names[part], RTE_LOG_NOTICE);
}

/* A program that never starts EAL has no way to set a level, so it gets no log. */
bool log_is_on(enum log_part part, enum log_level level)
{
	return rte_lcore_count() != 0 && rte_log_can_log(log_types[part], level);
}

void log_output(enum log_part part, enum log_level level, const char *line)
{
	rte_log(level, log_types[part], "%s: %s\n", log_type_names[part], line);
}
