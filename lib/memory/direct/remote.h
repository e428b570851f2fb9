/* SPDX-License-Identifier: BSD-3-Clause */
/* Both ends of direct access (grant.h): offering our memory, and reaching a peer's. */
#pragma once

#include "memory/access.h"
#include "memory/direct/grant.h"

/*
 * The most bytes of one access: whole packets, whose cache lines fit in IOV_MAX. Only a read, or a
 * write of whole lines, may be longer than the second.
 */
#define REMOTE_MAX_LENGTH (64U << 10)
#define REMOTE_MAX_UNALIGNED_WRITE (60U << 10)

/* Lets peers reach the regions of `memory` through `grant`, which is all zeros, if that is safe. */
void grant_open(struct memory *memory, struct grant *grant);
/* No QP may be open to direct access any more. */
void grant_close(struct memory *memory);

/* One engine's way into one peer's memory. */
struct remote_memory {
	struct grant *grant;
	struct direct_access *access; /* NULL if the kernel or the peer does not allow it */
	struct grant_address address;
	uint32_t sequence; /* of `access` */
	uint32_t own_pid;
	bool is_refused; /* the kernel no longer allows it */
};

static inline bool remote_is_reachable(const struct remote_memory *remote)
{
	return remote->access != NULL && !remote->is_refused;
}

/* One engine's buffers, and its cache of peers' keys. */
struct remote_buffers;

struct remote_buffers *remote_buffers_create(const struct uroce_allocator *allocator);

/*
 * Finds out whether the peer's memory can be reached. `own` is our process's grant. Threads that
 * access the peer at the same time each have an `accessor` of their own, up to MAX_EXECUTORS.
 */
void remote_attach(struct remote_memory *remote, struct grant *grant, const struct grant *own,
		   const struct uroce_link_procs *procs, unsigned int accessor);

/* A range of the peer's memory that a key allowed, as of `key_version`. */
struct remote_range {
	uint64_t host;
	uint32_t length;
	bool is_relaxed; /* the region has relaxed ordering */
	uint64_t key_version;
};

/*
 * Makes the checks of memory_access on copies of the peer's region or window. `pd` is an address in
 * the peer. Returns false if they fail, or if only the peer itself can make the access, since the
 * region is on demand or may have lost pages.
 */
bool remote_resolve(struct remote_memory *remote, struct remote_buffers *buffers, uint64_t pd,
		    struct memory_request *request, struct remote_range *range);
/* Where the bytes of `range` lie in our memory: before remote_write, or after remote_read. */
uint8_t *remote_staging(struct remote_buffers *buffers, const struct remote_range *range);

/*
 * Announces an access for the peer's QP `qpn`. Returns false if the key may have changed. The
 * caller must then check that the QP is still open, and always call remote_end.
 */
bool remote_begin(struct remote_memory *remote, uint32_t qpn, const struct remote_range *range);
/* These two return false if the access was revoked, or the memory faulted. */
bool remote_write(struct remote_memory *remote, struct remote_buffers *buffers,
		  const struct remote_range *range);
bool remote_read(struct remote_memory *remote, struct remote_buffers *buffers,
		 const struct remote_range *range);
/* Whether this machine's kernel takes longer to write in order than frames would take. */
bool remote_ordering_is_slow(struct remote_buffers *buffers);
/* It is harmless outside an access, where it undoes a stray write to our entry. */
void remote_end(struct remote_memory *remote);
