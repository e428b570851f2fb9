/* SPDX-License-Identifier: BSD-3-Clause */
/* What the loader changes in the real librdmacm. Both calls run under the loader's lock. */
#pragma once

#include "verbs/shim/loader/elf_object.h"

/* Leads the library's own calls on /dev/infiniband/rdma_cm to verbs/cm. No other caller pays. */
void rdmacm_redirect_imports(const struct elf_object *library);
/* What to run in place of a function that the library exports. For most, that is `real`. */
uintptr_t rdmacm_wrap(const char *name, uintptr_t real);
