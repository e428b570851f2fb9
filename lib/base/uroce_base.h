/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device takes from its host: memory, time and addresses. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct uroce_allocator {
	/* Returns zeroed memory on a cache line, or NULL. */
	void *(*alloc)(void *context, size_t size);
	/* Takes NULL too. */
	void (*free)(void *context, void *memory);
	void *context;
};

struct uroce_clock {
	/* Nanoseconds that never go back. */
	uint64_t (*now)(void *context);
	void *context;
	uint64_t hz; /* of the cycles behind it, which the group poll counts; 0: one a nanosecond */
};

extern const struct uroce_allocator uroce_libc_allocator;
extern const struct uroce_clock uroce_monotonic_clock;

/* An IP address in the form of a GID: IPv4 is ::ffff:a.b.c.d. All zeros means none. */
struct uroce_addr {
	uint8_t bytes[16];
};

struct uroce_prefix {
	struct uroce_addr addr;
	uint8_t length; /* as written: 24 in 192.0.2.1/24 */
};

#define UROCE_ADDR_STRLEN 46

/* Both give -EINVAL for bad text. */
int uroce_addr_parse(const char *text, struct uroce_addr *addr);
int uroce_prefix_parse(const char *text, struct uroce_prefix *prefix);

const char *uroce_addr_format(const struct uroce_addr *addr, char text[UROCE_ADDR_STRLEN]);
bool uroce_addr_equal(const struct uroce_addr *a, const struct uroce_addr *b);
bool uroce_addr_is_none(const struct uroce_addr *addr);
/* Whether one host could have it: not zero, multicast or broadcast. */
bool uroce_addr_is_unicast(const struct uroce_addr *addr);
bool uroce_addr_is_multicast(const struct uroce_addr *addr);
bool uroce_addr_is_ipv4(const struct uroce_addr *addr);
bool uroce_prefix_contains(const struct uroce_prefix *prefix, const struct uroce_addr *addr);
