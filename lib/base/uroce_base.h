/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a device needs from its host: an allocator, a clock and IP addresses. The functions here are
 * safe from any thread, and keep no pointer that they are given.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Gives a function's symbol a version, which rises when a struct among its arguments grows. A
 * program that was built for another version then fails to link, and has no memory overwritten.
 */
#define UROCE_ABI(name, version) __asm__(#name "_v" #version)

/* A device's source of memory. Both functions must be safe from any thread. */
struct uroce_allocator {
	/* Returns zeroed memory that is aligned to a cache line, or NULL. */
	void *(*alloc)(void *context, size_t size);
	/* Frees what `alloc` returned. `memory` may be NULL. */
	void (*free)(void *context, void *memory);
	void *context;
};

/* A device's source of time. */
struct uroce_clock {
	/* Returns nanoseconds that never go back. It must be safe from any thread. */
	uint64_t (*now)(void *context);
	void *context;
	/* The rate of the cycles that the counter group `poll` reports. 0 means 1 GHz. */
	uint64_t hz;
};

/* An allocator over calloc and free. */
extern const struct uroce_allocator uroce_libc_allocator;
/* A clock over CLOCK_MONOTONIC. */
extern const struct uroce_clock uroce_monotonic_clock;

/* An IP address in the form of a GID: IPv4 is ::ffff:a.b.c.d. All zeros means none. */
struct uroce_addr {
	uint8_t bytes[16];
};

/* An address with the length of its subnet's prefix. */
struct uroce_prefix {
	struct uroce_addr addr;
	uint8_t length; /* as written: 24 in 192.0.2.1/24 */
};

/* The size of the longest address as text, with its terminating zero. */
#define UROCE_ADDR_STRLEN 46

/* Parses a numeric IPv4 or IPv6 address. Returns 0, or -EINVAL for any other text. */
int uroce_addr_parse(const char *text, struct uroce_addr *addr);
/* Parses ADDRESS/LENGTH. Returns 0, or -EINVAL for any other text or a length out of range. */
int uroce_prefix_parse(const char *text, struct uroce_prefix *prefix);
/* Writes the address to `text`, an IPv4 address in dotted form. Returns `text`. */
const char *uroce_addr_format(const struct uroce_addr *addr, char text[UROCE_ADDR_STRLEN]);

bool uroce_addr_equal(const struct uroce_addr *a, const struct uroce_addr *b);
/* Whether the address is all zeros. */
bool uroce_addr_is_none(const struct uroce_addr *addr);
/* Whether one host could have the address: it is not zero, multicast or broadcast. */
bool uroce_addr_is_unicast(const struct uroce_addr *addr);
/* Whether the address is in 224.0.0.0/4 or ff00::/8. */
bool uroce_addr_is_multicast(const struct uroce_addr *addr);
/* Whether the address has the form ::ffff:a.b.c.d. */
bool uroce_addr_is_ipv4(const struct uroce_addr *addr);
/* Whether `addr` is in the prefix's subnet. An address of the other IP version never is. */
bool uroce_prefix_contains(const struct uroce_prefix *prefix, const struct uroce_addr *addr);

#ifdef __cplusplus
}
#endif
