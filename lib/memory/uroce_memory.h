/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory regions. Safe from any thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct uroce_pd;
struct uroce_mr;

/* The values are those of libibverbs, here and in the other public enums. */
enum uroce_access {
	UROCE_ACCESS_LOCAL_WRITE = 1 << 0,
	UROCE_ACCESS_REMOTE_WRITE = 1 << 1,
	UROCE_ACCESS_REMOTE_READ = 1 << 2,
	UROCE_ACCESS_REMOTE_ATOMIC = 1 << 3,
};

/* -EBUSY while it has regions or QPs. */
int uroce_pd_destroy(struct uroce_pd *pd);

/*
 * Requests name the region's first byte by `iova`; usually that is `(uintptr_t)start`.
 * Remote write and remote atomic access need local write access too.
 */
int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **mr);
/* Once this returns, no traffic touches the memory. */
void uroce_mr_deregister(struct uroce_mr *mr);
/* The local key, which is also the remote key. */
uint32_t uroce_mr_key(const struct uroce_mr *mr);
