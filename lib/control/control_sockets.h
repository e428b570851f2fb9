/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where DPDK's tools find telemetry: DIRECTORY/PREFIX/NAME, and NAME:N for further processes.
 * Unless RUNTIME_DIRECTORY names it, DPDK's directory may well be another user's. A user then falls
 * back to /tmp/uroce-UID/dpdk.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define TELEMETRY_SOCKET "dpdk_telemetry.v2"
/* Beside the sockets. Verbs programs take their numbers by locking its bytes. */
#define TELEMETRY_LOCK_FILE "uroce.lock"
/* The prefix and the name of the local device. */
#define LOCAL_PREFIX "local"
#define LOCAL_DEVICE "uroce0"
#define CONTROL_PATH_ERROR_LENGTH 256
#define CONTROL_EAL_USES_FALLBACK 1

/* DPDK's choice for this user. */
const char *control_telemetry_directory(char directory[PATH_MAX]);
/* NULL unless it exists, and is closed to all other users. */
const char *control_fallback_directory(char directory[PATH_MAX]);
/* The file prefix that these options of EAL give. */
const char *control_eal_prefix(char *const *words, int count);
/* Whether DPDK's directory has that prefix, and no other user could have prepared it. */
bool control_prefix_is_own(const char *prefix);
/* Makes DIRECTORY/PREFIX, and returns a descriptor. -EPERM: another user could have prepared it. */
int control_open_prefix(const char *prefix);
/* The same for one that exists already. */
int control_find_prefix(const char *prefix);
/* Whether this error says that there is no directory to be had, and not that one is wrong or full.
 */
bool control_is_unavailable(int error);
/* For a process that has removed its socket. The last one leaves /tmp/dpdk to the next user. */
void control_remove_prefix(int directory, const char *prefix);
void control_remove_eal_prefix(const char *prefix);
/*
 * For before EAL starts with these options, since it would keep its files in anyone's directory.
 * With CONTROL_EAL_USES_FALLBACK, RUNTIME_DIRECTORY is set until control_finish_eal.
 */
int control_prepare_eal(char *const *words, int count, char error[CONTROL_PATH_ERROR_LENGTH]);
/* For after rte_eal_init. */
void control_finish_eal(void);
/*
 * Around rte_eal_init. A lack of descriptors or disk then ends the process with its cause and not
 * by a signal. The cause is left in `error` too, for a parent that shares that.
 */
void control_guard_eal(char error[CONTROL_PATH_ERROR_LENGTH]);
void control_unguard_eal(void);
