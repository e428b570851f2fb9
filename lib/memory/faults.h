/* SPDX-License-Identifier: BSD-3-Clause */
/* Why a region's memory can't be accessed. Each text follows "key K" in a sentence. */
#pragma once

#define FAULT_HOLE "points at memory that is not mapped"
#define FAULT_STALE "points at memory that is not mapped as it was when registered"
#define FAULT_PROTECTED "points at memory whose protection forbids this"
#define FAULT_TRUNCATED "points past the end of a mapped file"
#define FAULT_VOLATILE "points at memory that is no shared mapping of a file"
#define FAULT_NO_MEMORY "can't be served: out of memory"
