/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * iproute2 reads each message into one page, and prints a line for each. A port's counters, or a
 * set with hundreds of QPs, take more than a page, and it would fail on them. So its calls of
 * libmnl are redirected, to parse such a message from a larger buffer.
 */
#pragma once

/* Redirects the main program's calls, if it has any. */
void libmnl_allow_long_messages(void);
