/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A symbolic link that leads DPDK's tools to our telemetry socket. It lies in the directory of a
 * file prefix, under the first name that is free: dpdk_telemetry.v2, dpdk_telemetry.v2:1, and so
 * on.
 */
#pragma once

#include <limits.h>

struct socket_link {
	int directory; /* the prefix's */
	int lock_file;
	unsigned int instance;
	char prefix[NAME_MAX + 1];
};

/* Reserves an instance number, and removes the links of processes that were killed. */
int socket_link_open(struct socket_link *link, const char *prefix);
/* Makes the link point to the socket `name` in `directory`. */
int socket_link_create(const struct socket_link *link, int directory, const char *name);
void socket_link_remove(const struct socket_link *link);
/* Closes the descriptors and leaves the link, as the child of a fork must. */
void socket_link_close(struct socket_link *link);
