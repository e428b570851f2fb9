/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows DPDK's tools the way to a socket: a link under the first name of a prefix that is free. */
#pragma once

#include <limits.h>

struct signpost {
	int directory; /* the prefix's */
	int lock;
	unsigned int instance;
	char prefix[NAME_MAX + 1];
};

/* Also removes the links of processes that were killed. */
int signpost_open(struct signpost *signpost, const char *prefix);
/* To the socket `name` in `directory`. */
int signpost_point(const struct signpost *signpost, int directory, const char *name);
void signpost_take_down(const struct signpost *signpost);
/* Leaves the link, as the child of a fork must. */
void signpost_close(struct signpost *signpost);
