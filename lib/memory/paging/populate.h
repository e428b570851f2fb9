/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "memory/pages.h"

bool populate_is_supported(void);
/* Has the kernel make the pages resident. Stops `pages` short where it can't, and says why. */
const char *populate_pages(struct pages *pages, bool write);
