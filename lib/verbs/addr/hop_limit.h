/* SPDX-License-Identifier: BSD-3-Clause */
/* The TTL or hop limit that Linux would give a unicast packet. */
#pragma once

#include "uroce_base.h"

#define HOP_LIMIT_CACHE_SIZE 64

struct verbs_device;

struct hop_limit_cache {
	struct hop_limit_entry {
		struct uroce_addr source;
		struct uroce_addr peer;
		uint64_t expiry_ns;
		uint8_t limit;
	} entries[HOP_LIMIT_CACHE_SIZE];
};

/* With the engine lock. The route's metric, or else the host's or the interface's default. */
uint8_t hop_limit_get(struct verbs_device *dev, const struct uroce_addr *source,
		      const struct uroce_addr *peer);
