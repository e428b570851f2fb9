/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The guard: a SIGSEGV and SIGBUS handler under which we access memory that the program may have
 * unmapped, protected or truncated. A fault then fails the access, and not the process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "memory/faults.h"

/* Puts our SIGSEGV and SIGBUS handler in front of the program's, unless it is there. */
void guard_install(void);

/*
 * These two are for a library that interposes sigaction. Such a library passes calls for SIGSEGV
 * and SIGBUS to guard_sigaction, so that the program sees only its own handlers. It also defines
 * guard_system_sigaction, as the real sigaction.
 */
struct sigaction;
int guard_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int guard_system_sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* SIGSEGV and SIGBUS are unblocked on this thread. Clear this whenever that may have changed. */
extern _Thread_local bool guard_signals_unblocked __attribute__((tls_model("initial-exec")));
void guard_unblock_signals(void);

/* Call this before a guarded access, since a fault whose signal is blocked kills the process. */
static inline void guard_prepare_thread(void)
{
	if (__builtin_expect(!guard_signals_unblocked, false))
		guard_unblock_signals();
}

/*
 * The guarded accesses to registered memory at `host`. Each returns NULL, or a text of faults.h.
 * After a fault, a part of the bytes may have been copied.
 */
const char *guard_load(uint8_t *to, const uint8_t *host, uint32_t length);
/* These two use copy_lines, because programs use memory while a peer reads or writes it. */
const char *guard_load_lines(uint8_t *to, const uint8_t *host, uint32_t length);
const char *guard_store(uint8_t *host, const uint8_t *from, uint32_t length);
/* Continues the CRC-32 in `*crc`. */
const char *guard_crc(const uint8_t *host, uint32_t length, uint32_t *crc);
/* Reads or writes one byte, without changing it. */
const char *guard_probe(uint8_t *host, bool write);
/* These two return the original value in `*operand`. */
const char *guard_fetch_add(uint64_t *host, uint64_t *operand);
const char *guard_cmp_swap(uint64_t *host, uint64_t compare, uint64_t *operand);
