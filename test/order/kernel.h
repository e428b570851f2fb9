/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel as the scenarios see it. Its calls order nothing, but for membarrier. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "memory/copy.h"

/* Whether a thread has woken a futex, or written to a doorbell. */
extern atomic_bool kernel_has_woken;
/* process_vm_writev stores relaxed atomic words, for a program that polls. Otherwise, data. */
extern bool kernel_writes_atomics;

void kernel_wake(void);
/* Copies whole words in no order, as arm64's plain stores do. */
line_copier copy_relaxed_words;
