/* SPDX-License-Identifier: BSD-3-Clause */
/* Where DPDK's tools find telemetry: DIRECTORY/PREFIX/NAME, and NAME:N for further processes. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define TELEMETRY_SOCKET "dpdk_telemetry.v2"
/* The prefix and the name of the local device. */
#define LOCAL_PREFIX "local"
#define LOCAL_DEVICE "uroce0"
#define CONTROL_PATH_ERROR_LENGTH 256

/* This user's. */
const char *control_telemetry_directory(char directory[PATH_MAX]);
/* The file prefix that these options of EAL give. */
const char *control_eal_prefix(char *const *words, int count);
/* Returns a descriptor of DIRECTORY/PREFIX. -EPERM: another user could have prepared it. */
int control_open_prefix(const char *prefix, bool create);
/* For before EAL starts with these options, since it would keep its files in anyone's directory. */
int control_prepare_eal(char *const *words, int count, char error[CONTROL_PATH_ERROR_LENGTH]);
/*
 * Around rte_eal_init. A lack of descriptors or disk then ends the process with its cause and not
 * by a signal. The cause is left in `error` too, for a parent that shares that.
 */
void control_guard_eal(char error[CONTROL_PATH_ERROR_LENGTH]);
void control_unguard_eal(void);
