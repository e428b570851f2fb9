/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's mappings, as the kernel has them. */
#pragma once

#include "memory/paging/page_map.h"

/* The mapping that holds `page`. -ENXIO: none does. */
int vma_find(uint64_t page, struct pages *mapping);
/* Has the kernel make the pages resident. Stops `pages` short where it can't, and says why. */
const char *vma_populate(struct pages *pages, bool write);
