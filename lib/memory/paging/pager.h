/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's thread that serves page faults, and advice between them. */
#pragma once

#include "memory/paging/paging.h"

/* Starts it and the watcher, if they do not run. */
int pager_start(struct memory *memory);
void pager_stop(struct memory *memory);
void pager_wake(struct memory *memory);
/* -ENOMEM if too much advice waits already. */
int pager_advise(struct memory *memory, uint32_t key, struct pages pages, enum uroce_advice advice);
