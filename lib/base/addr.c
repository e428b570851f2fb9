/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses, prints, classifies and hashes IP addresses. */
#include "base/addr.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define IPV4_BITS 32
#define IPV6_BITS 128

bool uroce_addr_is_ipv4(const struct uroce_addr *addr)
{
	return addr_is_ipv4(addr);
}

struct uroce_addr addr_of_socket(const struct sockaddr *address)
{
	struct uroce_addr ip;

	if (address->sa_family == AF_INET)
		return addr_from_ipv4(((const struct sockaddr_in *)address)->sin_addr.s_addr);
	memcpy(&ip, &((const struct sockaddr_in6 *)address)->sin6_addr, sizeof(ip));
	return ip;
}

/* Fibonacci hashing: the multiplier is 2^64 over the golden ratio. */
uint32_t addr_hash(const struct uroce_addr *addr)
{
	const uint64_t multiplier = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t halves[2];

	memcpy(halves, addr, sizeof(halves));
	return ((be64toh(halves[0]) * multiplier + be64toh(halves[1])) * multiplier) >> 32;
}

int uroce_addr_parse(const char *text, struct uroce_addr *addr)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) == 1) {
		*addr = addr_from_ipv4(ipv4.s_addr);
		return 0;
	}
	return inet_pton(AF_INET6, text, addr->bytes) == 1 ? 0 : -EINVAL;
}

int uroce_prefix_parse(const char *text, struct uroce_prefix *prefix)
{
	const char *slash = strchr(text, '/');
	char addr[UROCE_ADDR_STRLEN];
	const char *digits;
	unsigned long length;
	int error;

	if (slash == NULL || slash - text >= UROCE_ADDR_STRLEN)
		return -EINVAL;
	snprintf(addr, sizeof(addr), "%.*s", (int)(slash - text), text);
	error = uroce_addr_parse(addr, &prefix->addr);
	if (error != 0)
		return error;
	digits = slash + 1;
	if (*digits == '\0' || digits[strspn(digits, "0123456789")] != '\0')
		return -EINVAL;
	length = strtoul(digits, NULL, 10);
	if (length > (addr_is_ipv4(&prefix->addr) ? IPV4_BITS : IPV6_BITS))
		return -EINVAL;
	prefix->length = length;
	return 0;
}

const char *uroce_addr_format(const struct uroce_addr *addr, char text[UROCE_ADDR_STRLEN])
{
	if (addr_is_ipv4(addr))
		return inet_ntop(AF_INET, addr->bytes + ADDR_IPV4_OFFSET, text, UROCE_ADDR_STRLEN);
	return inet_ntop(AF_INET6, addr->bytes, text, UROCE_ADDR_STRLEN);
}

bool uroce_addr_equal(const struct uroce_addr *a, const struct uroce_addr *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool uroce_addr_is_none(const struct uroce_addr *addr)
{
	return uroce_addr_equal(addr, &(struct uroce_addr){0});
}

bool uroce_addr_is_multicast(const struct uroce_addr *addr)
{
	if (addr_is_ipv4(addr))
		return IN_MULTICAST(ntohl(addr_ipv4(addr)));
	return addr->bytes[0] == 0xff;
}

bool uroce_addr_is_unicast(const struct uroce_addr *addr)
{
	if (addr_is_ipv4(addr) &&
	    (addr_ipv4(addr) == INADDR_ANY || addr_ipv4(addr) == INADDR_BROADCAST))
		return false;
	return !uroce_addr_is_none(addr) && !uroce_addr_is_multicast(addr);
}

bool uroce_prefix_contains(const struct uroce_prefix *prefix, const struct uroce_addr *addr)
{
	bool is_ipv4 = addr_is_ipv4(&prefix->addr);
	unsigned int bits = prefix->length + (is_ipv4 ? IPV6_BITS - IPV4_BITS : 0);
	unsigned int whole_bytes = bits / 8;
	uint8_t difference;

	if (is_ipv4 != addr_is_ipv4(addr) || memcmp(&prefix->addr, addr, whole_bytes) != 0)
		return false;
	if (bits % 8 == 0)
		return true;
	difference = prefix->addr.bytes[whole_bytes] ^ addr->bytes[whole_bytes];
	return difference >> (8 - bits % 8) == 0;
}
