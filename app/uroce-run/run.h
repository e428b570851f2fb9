/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce-run's exit statuses and messages, and what its files call in each other. */
#pragma once

#include <limits.h>

#include "control_options.h"
#include "verbs/device/config.h"
#include "verbs/device/env.h"

/* The exit statuses that env(1) and timeout(1) use. */
enum {
	EXIT_REFUSED = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define say(...) control_say("uroce-run", __VA_ARGS__)
/* For `return refuse(...)`. Every function here that fails has printed the cause. */
#define refuse(...) (say(__VA_ARGS__), -1)

struct options {
	bool require_traffic;
	bool is_strict;
	char **program;
};

/* options.c */
int options_read(struct options *options, int argc, char **argv);

/* preload.c */
int preload_find(char directory[PATH_MAX]);
int preload_set(const char *directory);

/* network.c */
int network_prepare(const char *directory);

/* program.c */
_Noreturn void program_exec(char **program);
/* Returns an exit status, or dies of the program's signal. */
int program_supervise(const struct options *options);
