/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults pages in with madvise, which reports a failure as an errno and not as a signal. */
#pragma once

#include "memory/pages.h"

bool populate_is_supported(void);
/* Makes the pages resident. If a page fails, lowers `pages->end` to that page and returns why. */
const char *populate_pages(struct pages *pages, bool write);
