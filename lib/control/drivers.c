/* SPDX-License-Identifier: BSD-3-Clause */
#include "control.h"

/* The capture lies next to the port, so that it holds what is on the wire. */
int control_wrap_link(struct uroce_link **link, struct control_drivers *drivers)
{
	int result = uroce_capture_open(*link, NULL, &drivers->capture);

	if (result < 0)
		return result;
	*link = uroce_capture_link(drivers->capture);
	result = uroce_impair_open(*link, NULL, NULL, &drivers->impair);
	if (result == 0)
		*link = uroce_impair_link(drivers->impair);
	return result;
}
