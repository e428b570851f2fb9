/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Telemetry sockets, their directories, and EAL's use of those.
 *
 * DPDK's tools look for DIRECTORY/PREFIX/dpdk_telemetry.v2, with ":N" appended for further
 * processes. Unless RUNTIME_DIRECTORY names it, DPDK's directory may be another user's. A user then
 * falls back to /tmp/uroce-UID/dpdk.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define TELEMETRY_SOCKET "dpdk_telemetry.v2"
/* A file beside the sockets. A verbs process gets its N by locking byte N of this file. */
#define TELEMETRY_LOCK_FILE "uroce.lock"
/* The file prefix and the name of the local device. */
#define LOCAL_PREFIX "local"
#define LOCAL_DEVICE "uroce0"
#define CONTROL_PATH_ERROR_LENGTH 256
#define CONTROL_EAL_USES_FALLBACK 1

/* telemetry/socket.c */

/* Waits for input or a hang-up until `deadline` of host_monotonic_ns. False: none came. */
bool control_await_readable(int socket, uint64_t deadline);

/* telemetry/directory.c */

/* The directory that DPDK chooses for this user. */
const char *control_telemetry_directory(char directory[PATH_MAX]);
/* The fallback directory. NULL unless it exists, and is closed to all other users. */
const char *control_fallback_directory(char directory[PATH_MAX]);
/* Whether DPDK's directory has `prefix`, and no other user could have prepared it. */
bool control_prefix_is_own(const char *prefix);
/* Creates and opens DIRECTORY/PREFIX. -EPERM: another user could have prepared it. */
int control_open_prefix(const char *prefix);
/* Opens DIRECTORY/PREFIX if it exists. */
int control_find_prefix(const char *prefix);
/* Whether `error` means that no directory can be had, and not that one is wrong or full. */
bool control_is_unavailable(int error);
/*
 * Removes the prefix's directory unless another process uses it, so that the last process leaves
 * /tmp/dpdk to the next user. The caller has removed its socket.
 */
void control_remove_prefix(int directory, const char *prefix);
/* The same for a process that has no descriptor of the directory, since EAL made its socket. */
void control_remove_eal_prefix(const char *prefix);

/* eal/prepare.c and eal/guard.c. `words` are EAL's options. */

/* The file prefix that the options give. */
const char *control_eal_prefix(char *const *words, int count);
/* Whether EAL keeps its shared configuration in the prefix's directory. */
bool control_eal_has_shconf(char *const *words, int count);
/*
 * Creates and checks the prefix's directory before rte_eal_init, which would keep its files in
 * anyone's. Returns 0, a negative errno, or CONTROL_EAL_USES_FALLBACK. In the last case
 * RUNTIME_DIRECTORY is set until control_finish_eal.
 */
int control_prepare_eal(char *const *words, int count, char error[CONTROL_PATH_ERROR_LENGTH]);
/* Undoes control_prepare_eal, after rte_eal_init. */
void control_finish_eal(void);
/*
 * Between these two calls, a lack of descriptors or disk in rte_eal_init ends the process with a
 * message and status 1, not by a signal. `error` gets the message too, for a parent that shares it.
 */
void control_guard_eal(char error[CONTROL_PATH_ERROR_LENGTH]);
void control_unguard_eal(void);
