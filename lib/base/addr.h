/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own helpers for struct uroce_addr. */
#pragma once

#include <netinet/in.h>
#include <string.h>

#include "uroce_base.h"

/* An IPv4 address follows the 12 bytes of ::ffff:0:0/96. */
#define ADDR_IPV4_OFFSET 12

/* The result is in network byte order, as is the argument of addr_from_ipv4. */
static inline uint32_t addr_ipv4(const struct uroce_addr *addr)
{
	uint32_t ipv4;

	memcpy(&ipv4, addr->bytes + ADDR_IPV4_OFFSET, sizeof(ipv4));
	return ipv4;
}

static inline struct uroce_addr addr_from_ipv4(uint32_t ipv4)
{
	struct uroce_addr addr = {.bytes = {[10] = 0xff, [11] = 0xff}};

	memcpy(addr.bytes + ADDR_IPV4_OFFSET, &ipv4, sizeof(ipv4));
	return addr;
}

static inline bool addr_is_ipv4(const struct uroce_addr *addr)
{
	static const uint8_t mapped[ADDR_IPV4_OFFSET] = {[10] = 0xff, [11] = 0xff};

	return memcmp(addr->bytes, mapped, sizeof(mapped)) == 0;
}

/* The multicast group to which neighbour solicitations for `addr` go: ff02::1:ffXX:XXXX. */
static inline struct uroce_addr addr_solicited_node(const struct uroce_addr *addr)
{
	return (struct uroce_addr){
		{0xff, 0x02, [11] = 1, 0xff, addr->bytes[13], addr->bytes[14], addr->bytes[15]}};
}

/* Whether `addr` is in fe80::/10. */
static inline bool addr_is_link_local(const struct uroce_addr *addr)
{
	return uroce_prefix_contains(&(struct uroce_prefix){{{0xfe, 0x80}}, 10}, addr);
}

static inline bool addr_is_loopback(const struct uroce_addr *addr)
{
	if (addr_is_ipv4(addr))
		return addr->bytes[ADDR_IPV4_OFFSET] == 127;
	return uroce_addr_equal(addr, &(struct uroce_addr){{[15] = 1}});
}

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

/* `ifindex` becomes the scope of an IPv6 address, which matters only if that is link-local. */
static inline union socket_address addr_to_socket(const struct uroce_addr *addr, uint16_t port,
						  unsigned int ifindex)
{
	union socket_address address = {.ipv6 = {AF_INET6, htons(port), .sin6_scope_id = ifindex}};

	if (addr_is_ipv4(addr))
		address.ipv4 = (struct sockaddr_in){AF_INET, htons(port), {addr_ipv4(addr)}, {0}};
	else
		memcpy(&address.ipv6.sin6_addr, addr, sizeof(*addr));
	return address;
}

/* The family of `address` must be AF_INET or AF_INET6. */
struct uroce_addr addr_of_socket(const struct sockaddr *address);
uint32_t addr_hash(const struct uroce_addr *addr);

/* Formats an address for a message. The text lasts to the end of the enclosing block. */
#define ADDR_TEXT(addr) uroce_addr_format(addr, (char[UROCE_ADDR_STRLEN]){0})
