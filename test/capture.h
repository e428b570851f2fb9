/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames of test/captures, which Linux Soft-RoCE sent. */
#pragma once

#include <stdint.h>

struct captured {
	uint32_t length;
	uint8_t data[4200];
};

/* Reads NAME.pcap, and returns its number of frames. The frames are valid until the next call. */
unsigned int capture_read(const char *name, struct captured **result);
