/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "uroce_base.h"

/*
 * The TTL or hop limit that Linux would give a unicast packet: the route's metric, or else the
 * host's or the interface's default. For the engine's holder.
 */
uint8_t host_hop_limit(const struct uroce_addr *source, const struct uroce_addr *peer);
