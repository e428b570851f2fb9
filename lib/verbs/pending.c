/* SPDX-License-Identifier: BSD-3-Clause */
/* Until observed.c defines these. */
#include "runtime.h"

__attribute__((weak)) void observed_start(void)
{
}

__attribute__((weak)) void observed_leave(void)
{
}

__attribute__((weak)) void observed_disown(void)
{
}
