/* SPDX-License-Identifier: BSD-3-Clause */
/* The pager: a device's thread that serves page faults, and prefetch advice between them. */
#pragma once

#include "memory/paging/paging.h"

/* Starts the pager and the uffd monitor, unless they run already. */
int pager_start(struct memory *memory);
void pager_stop(struct memory *memory);
void pager_wake(struct memory *memory);
/* Queues advice for the background. -ENOMEM: out of memory, or too much advice is waiting. */
int pager_advise(struct memory *memory, uint32_t key, struct pages pages, enum uroce_advice advice);
