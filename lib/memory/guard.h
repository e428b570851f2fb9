/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Touching memory that the program may have unmapped, protected or truncated. Each returns NULL,
 * or else what was wrong with the memory, and then it may have been touched in part.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "memory/faults.h"

/* Puts our SIGSEGV and SIGBUS handler in front of the program's, if it is not there. */
void guard_install(void);

/*
 * For a library that takes over sigaction. It sends calls for those two signals to the first, so
 * the program sees only its own handlers. And it defines the second, as the real sigaction.
 */
struct sigaction;
int guard_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int guard_system_sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* Clear it when the thread may have blocked either signal. */
extern _Thread_local bool guard_has_signals __attribute__((tls_model("initial-exec")));
void guard_unblock_signals(void);

/* Before a thread touches such memory: a fault whose signal is blocked kills the process. */
static inline void guard_prepare_thread(void)
{
	if (__builtin_expect(!guard_has_signals, false))
		guard_unblock_signals();
}

const char *guard_load(uint8_t *to, const uint8_t *place, uint32_t length);
/* These two copy as copy.h says, because programs use memory while a peer reads or writes it. */
const char *guard_load_lines(uint8_t *to, const uint8_t *place, uint32_t length);
const char *guard_store(uint8_t *place, const uint8_t *from, uint32_t length);
/* Accesses one byte, and leaves it as it is. */
const char *guard_touch(uint8_t *place, bool write);
/* Both leave what they found in `operand`. */
const char *guard_fetch_add(uint64_t *place, uint64_t *operand);
const char *guard_cmp_swap(uint64_t *place, uint64_t compare, uint64_t *operand);
