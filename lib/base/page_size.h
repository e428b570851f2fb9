/* SPDX-License-Identifier: BSD-3-Clause */
/* The size of the kernel's pages. */
#pragma once

#include <stdint.h>
#include <unistd.h>

/* The smallest page. Layouts in shared memory count in these, whatever the kernel's size. */
#define MIN_PAGE_BYTES UINT64_C(4096)

#ifdef __x86_64__
#define PAGE_BYTES MIN_PAGE_BYTES
#else
/* 4, 16 or 64 KiB. getpagesize only loads a word, so the system call hooks may use it too. */
#define PAGE_BYTES ((uint64_t)getpagesize())
#endif
#define PAGE_BITS __builtin_ctzll(PAGE_BYTES)
