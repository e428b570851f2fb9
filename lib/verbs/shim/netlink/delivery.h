/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes a program's requests, and brings the replies to its socket. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

/* Answers the datagram that the program has sent on `descriptor`. Returns as sendmsg does. */
ssize_t netlink_serve(int descriptor, const struct iovec *parts, size_t count);
