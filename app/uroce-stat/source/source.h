/* SPDX-License-Identifier: BSD-3-Clause */
/* What answers the commands of doc/telemetry.md. All else in this program asks through this. */
#pragma once

#include "control_reply.h"
#include "control_value.h"

#define MAX_REQUEST 1022
#define DEFAULT_GROUP "hw_counters"

struct source {
	/* Gets ready to be asked, without waiting, so that many sources can do so at once. */
	void (*wake)(struct source *source);
	/*
	 * One page of a reply, which may be {"error": TEXT}. Otherwise `error` says why not:
	 * -ENODEV if the source is gone, -ENOSYS if it has no such command, -ETIMEDOUT, -EBUSY or
	 * -EPROTO.
	 */
	int (*ask)(struct source *source, const char *request, uint64_t patience_ns, json_t **reply,
		   char error[CONTROL_STRING_LENGTH]);
	/* Gives back what others may need, until the next request. */
	void (*rest)(struct source *source);
	void (*close)(struct source *source);
};

/* DPDK's telemetry sockets. */

/* Where this user's DPDK programs keep them. */
const char *telemetry_directory(void);
/* {PATH: PREFIX} of all, or of those that `wanted` stands for. Not the local device's. */
json_t *telemetry_find(const char *wanted);
struct source *telemetry_open(const char *path);

/* The local device, whose files this program reads itself. */

/* Whether there is one to ask, or to complain of. With `create`, there will be. */
bool local_exists(bool create);
struct source *local_open(void);
