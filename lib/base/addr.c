/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/addr.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_ipv4(const struct uroce_addr *addr)
{
	struct uroce_addr mapped = addr_from_ipv4(addr_ipv4(addr));

	return uroce_addr_equal(addr, &mapped);
}

int uroce_addr_parse(const char *text, struct uroce_addr *addr)
{
	struct in6_addr ipv6;
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, &ipv6) == 1 ? -EAFNOSUPPORT : -EINVAL;
	*addr = addr_from_ipv4(ipv4.s_addr);
	return 0;
}

int uroce_prefix_parse(const char *text, struct uroce_prefix *prefix)
{
	const char *slash = strchr(text, '/');
	char addr[UROCE_ADDR_STRLEN];
	unsigned long length;
	int error;

	if (slash == NULL || slash - text >= UROCE_ADDR_STRLEN)
		return -EINVAL;
	snprintf(addr, sizeof(addr), "%.*s", (int)(slash - text), text);
	error = uroce_addr_parse(addr, &prefix->addr);
	if (error != 0)
		return error;
	text = slash + 1;
	length = strtoul(text, NULL, 10);
	if (*text == '\0' || text[strspn(text, "0123456789")] != '\0' || length > 32)
		return -EINVAL;
	prefix->length = length;
	return 0;
}

const char *uroce_addr_format(const struct uroce_addr *addr, char text[UROCE_ADDR_STRLEN])
{
	if (is_ipv4(addr))
		return inet_ntop(AF_INET, addr->bytes + 12, text, UROCE_ADDR_STRLEN);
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

bool uroce_addr_is_unicast(const struct uroce_addr *addr)
{
	uint32_t ipv4 = ntohl(addr_ipv4(addr));

	return is_ipv4(addr) && ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST &&
	       !IN_MULTICAST(ipv4);
}

bool uroce_prefix_contains(const struct uroce_prefix *prefix, const struct uroce_addr *addr)
{
	uint64_t difference = ntohl(addr_ipv4(&prefix->addr) ^ addr_ipv4(addr));

	return is_ipv4(addr) && difference >> (32 - prefix->length) == 0;
}
