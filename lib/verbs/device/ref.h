/* SPDX-License-Identifier: BSD-3-Clause */
/* struct device_ref, apart from device.h so that the headers which that includes can use it. */
#pragma once

/* A reference that keeps a device running: see device_get. A zeroed reference is not held. */
struct device_ref {
	unsigned int epoch;
};
