/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A source answers the requests of doc/telemetry.md: a telemetry socket, or the local device's
 * files. The rest of the program asks only through this interface.
 */
#pragma once

#include "control_reply.h"
#include "control_value.h"

/* The longest request that DPDK's telemetry is sure to take whole. */
#define MAX_REQUEST 1022
#define DEFAULT_GROUP "hw_counters"

struct source {
	/* Starts to connect without waiting, so that many sources connect in parallel. */
	void (*connect)(struct source *source);
	/*
	 * Gets one page of a reply, which may be {"error": TEXT}. On failure, fills `error` and
	 * returns -ENODEV if the source is gone, -ENOSYS for an unknown command, -ETIMEDOUT, -EBUSY
	 * or -EPROTO.
	 */
	int (*ask)(struct source *source, const char *request, uint64_t timeout_ns, json_t **reply,
		   char error[CONTROL_STRING_LENGTH]);
	/* Gives up the connection, which other clients may need, until the next request. */
	void (*release)(struct source *source);
	void (*close)(struct source *source);
};

/* DPDK's telemetry sockets. */

/* The directory of this user's sockets. */
const char *telemetry_directory(void);
/* {PATH: PREFIX} for the sockets that `wanted` names, or all, without those of shared devices. */
json_t *telemetry_find(const char *wanted);
struct source *telemetry_open(const char *path);

/* The devices that verbs processes share, whose files this program reads itself. */

/* Whether `prefix` has the form of such a device's: "local", or an address. */
bool local_is_prefix(const char *prefix);
/*
 * The prefixes of the devices that `wanted` names, or of all. A device that fails to open for a
 * reason to report is among them. `create` makes the one that is wanted.
 */
json_t *local_find(const char *wanted, bool create);
struct source *local_open(const char *prefix);
