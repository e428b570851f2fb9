/* SPDX-License-Identifier: BSD-3-Clause */
/* Until cm/ and observed.c define these. */
#include "runtime.h"

__attribute__((weak)) void connections_leave(void)
{
}

__attribute__((weak)) void connections_disown(void)
{
}

__attribute__((weak)) void observed_start(void)
{
}

__attribute__((weak)) void observed_leave(void)
{
}

__attribute__((weak)) void observed_disown(void)
{
}
