/* SPDX-License-Identifier: BSD-3-Clause */
/* The telemetry of a program on the C API. A process has only one telemetry server. */
#include <errno.h>
#include <sched.h>

#include <rte_config.h>

#include "control.h"
#include "uroce_telemetry.h"

static struct uroce_device *served_devices[RTE_MAX_ETHPORTS];
static struct link_wrappers wrappers[RTE_MAX_ETHPORTS];
static struct control control;

int uroce_telemetry_start(struct uroce_device *const *devices, unsigned int count)
{
	int result;

	if (control.device_count != 0)
		return -EBUSY;
	if (count == 0 || count > RTE_MAX_ETHPORTS)
		return -EINVAL;
	for (unsigned int i = 0; i < count; i++) {
		struct uroce_link *link = uroce_device_link(devices[i]);

		served_devices[i] = devices[i];
		wrappers[i] =
			(struct link_wrappers){uroce_impair_find(link), uroce_capture_find(link)};
	}
	control_init(&control, served_devices, count);
	control.wrappers = wrappers;
	result = control_telemetry_open(&control);
	if (result != 0)
		uroce_telemetry_stop(NULL, 0);
	return result;
}

void uroce_telemetry_stop(struct uroce_engine *const *engines, unsigned int count)
{
	while (!control_telemetry_try_close()) {
		for (unsigned int i = 0; i < count; i++)
			uroce_engine_step(engines[i]);
		sched_yield();
	}
	control.device_count = 0;
}
