/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <string.h>

#include "uroce_base.h"

/* In network order, as is the argument of addr_from_ipv4. */
static inline uint32_t addr_ipv4(const struct uroce_addr *addr)
{
	uint32_t ipv4;

	memcpy(&ipv4, addr->bytes + 12, sizeof(ipv4));
	return ipv4;
}

static inline struct uroce_addr addr_from_ipv4(uint32_t ipv4)
{
	struct uroce_addr addr = {.bytes = {[10] = 0xff, [11] = 0xff}};

	memcpy(addr.bytes + 12, &ipv4, sizeof(ipv4));
	return addr;
}

/* For a message: the text lives to the end of the enclosing block. */
#define ADDR_TEXT(addr) uroce_addr_format(addr, (char[UROCE_ADDR_STRLEN]){0})
