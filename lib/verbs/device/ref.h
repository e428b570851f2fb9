/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

/* A reference that keeps a device running: see device_get. A zeroed one is not held. */
struct device_ref {
	unsigned int epoch;
};
