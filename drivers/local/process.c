/* SPDX-License-Identifier: BSD-3-Clause */
#include "process.h"

#include "base/process_stat.h"

struct process_id process_own_id(void)
{
	struct process_stat stat;

	if (!process_stat_read(0, &stat))
		return (struct process_id){0};
	return (struct process_id){stat.pid, stat.start_time};
}

enum process_state process_state(struct process_id id)
{
	struct process_stat stat;

	if (id.pid == 0 || !process_stat_read((pid_t)id.pid, &stat) ||
	    (uint32_t)stat.start_time != id.start_time)
		return PROCESS_UNKNOWN;
	if (stat.state == 'T' || stat.state == 't')
		return PROCESS_STOPPED;
	return stat.state == 'R' ? PROCESS_RUNNABLE : PROCESS_UNKNOWN;
}
