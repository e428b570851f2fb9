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

static inline bool addr_is_ipv4(const struct uroce_addr *addr)
{
	static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};

	return memcmp(addr->bytes, mapped, sizeof(mapped)) == 0;
}

/* The group in which an IPv6 address is asked for. */
static inline struct uroce_addr addr_solicited_node(const struct uroce_addr *addr)
{
	return (struct uroce_addr){
		{0xff, 0x02, [11] = 1, 0xff, addr->bytes[13], addr->bytes[14], addr->bytes[15]}};
}

static inline bool addr_is_link_local(const struct uroce_addr *addr)
{
	return uroce_prefix_contains(&(struct uroce_prefix){{{0xfe, 0x80}}, 10}, addr);
}

static inline bool addr_is_loopback(const struct uroce_addr *addr)
{
	if (addr_is_ipv4(addr))
		return addr->bytes[12] == 127;
	return uroce_addr_equal(addr, &(struct uroce_addr){{[15] = 1}});
}

struct sockaddr;

/* Of AF_INET or AF_INET6. */
struct uroce_addr addr_of_socket(const struct sockaddr *address);
uint32_t addr_hash(const struct uroce_addr *addr);

/* For a message: the text lives to the end of the enclosing block. */
#define ADDR_TEXT(addr) uroce_addr_format(addr, (char[UROCE_ADDR_STRLEN]){0})
