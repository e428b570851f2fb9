/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command table, which telemetry and the console share. A command is one row and one handler.
 * Fill the table from one thread; after that, any number of threads may make calls.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "control_reply.h"
#include "control_value.h"
#include "uroce.h"
#include "uroce_capture.h"
#include "uroce_impair.h"

#define CONTROL_MAX_COMMANDS 64
#define CONTROL_MAX_PARAMS 32

struct bottleneck_settings;
struct control_call;

/* Which process runs a command on the local device, which several processes share. */
enum control_runs_on {
	CONTROL_ON_CALLER,   /* the statistics store has all that the command needs */
	CONTROL_ON_QP_OWNER, /* the process that owns the QP of the parameter `qpn` */
	/*
	 * It acts on a process's own link, so a process that gets the request runs it. uroce-stat
	 * has no link, and forwards the request. That fails if there are several processes.
	 */
	CONTROL_ON_ONLY_PROCESS,
};

struct control_command {
	/* The telemetry path, or NULL for a command that only the console has. */
	const char *path;
	/*
	 * The console's syntax. Lower-case words are literal, and capitals are the keys of
	 * positional parameters. [KEY] is optional, and DEVICE|all may be every device in turn. The
	 * other parameters follow as KEY VALUE.
	 */
	const char *syntax;
	const char *help;
	/* The parameters, up to an empty row. In telemetry, a required first one needs no key. */
	const struct control_param *params;
	/* Returns the reply, or control_fail(). */
	json_t *(*handler)(struct control_call *call);
	/*
	 * For a reply that is a list: the title of the items' keys, or - to hide them, then the
	 * fields to show. A field that ends in '?' is left out if the table is too wide.
	 */
	const char *columns;
	enum control_runs_on runs_on;
};

#define CONTROL_PARAMS(...) ((const struct control_param[]){__VA_ARGS__, {0}})
#define CONTROL_DEVICE_PARAM                                                                       \
	{.key = "device", .type = CONTROL_DEVICE, .required = true, .help = "The device"}
/* The parameter of every command whose reply comes in pages. */
#define CONTROL_FROM_PARAM {.key = "from", .max = UINT64_MAX, .help = "Where to begin"}

/* The command's parameters. Unlike command->params, the result is never NULL. */
const struct control_param *control_params(const struct control_command *command);

/* The wrappers in a device's link. Each may be NULL. */
struct link_wrappers {
	struct uroce_impair *impair;
	struct uroce_capture *capture;
};

/* Whether any impairment is on. `impair` may be NULL. */
bool control_is_impaired(struct uroce_impair *impair);
/* Parses `spec`, which is what follows the device in a request to /rdma/impair. */
int control_parse_impairment(const char *spec, struct uroce_impair_settings *settings,
			     char error[CONTROL_STRING_LENGTH]);
/* The same for /rdma/bottleneck. */
int control_parse_bottleneck(const char *spec, struct bottleneck_settings *settings,
			     char error[CONTROL_STRING_LENGTH]);

/* Turns a shared device's impairment and bottleneck off, and gives DCQCN its defaults. */
int control_reset_settings(struct uroce_device *device);

struct control {
	struct uroce_device *const *devices;
	const struct link_wrappers *wrappers; /* one for each device, or NULL */
	unsigned int device_count;
	uint64_t timeout_ns; /* for a request that is forwarded to a shared device's process */
	const struct control_command *commands[CONTROL_MAX_COMMANDS];
	unsigned int command_count;
};

/*
 * Starts a table with the library's commands, and borrows `devices`. The caller may then set
 * `wrappers`.
 */
void control_init(struct control *control, struct uroce_device *const *devices, unsigned int count);
/* Adds rows to the table. `commands` ends with an empty row, and is borrowed. */
void control_add(struct control *control, const struct control_command *commands);
/* The command with this telemetry path, or NULL. */
const struct control_command *control_find(const struct control *control, const char *path);
const char *control_device_name(const struct uroce_device *device);
/* Returns once every engine of the device has begun a new step, and so sees earlier changes. */
void control_wait_for_next_step(struct uroce_device *device);
void control_wait_for_engine(struct uroce_engine *engine);

/* Why the statistics store could not be opened, from a negative errno. */
const char *control_explain_stats_store(int error);

/*
 * Turns optional counters on or off. `names` is as in /rdma/stats/enable. If a name is wrong,
 * nothing changes and `error` says why.
 */
int control_set_optional_counters(struct uroce_device *device, const char *names, bool on,
				  char error[CONTROL_STRING_LENGTH]);

/* Registers the commands with DPDK's telemetry. A later call must have the same commands. */
int control_telemetry_open(const struct control *control);
/* Waits for the handlers that are running. Later requests get an error reply. */
void control_telemetry_close(void);

/* The same without the wait. Returns false if a handler is still running. */
bool control_telemetry_try_close(void);

/* The text that answers "PATH,PARAMS", for the caller to free. NULL when out of memory. */
char *control_respond(const struct control *control, const char *request);

/* One use of a command. When a function fails on a call, `error` names the cause. */
struct control_call {
	const struct control *control;
	const struct control_command *command;
	struct uroce_device *device;
	bool all_devices; /* the caller runs the call once for each, with `device` set */
	struct control_value args[CONTROL_MAX_PARAMS];
	char error[CONTROL_STRING_LENGTH];
};

/* Parses telemetry's "DEVICE,key=value,...", in place. The call borrows `params`. */
int control_parse_params(struct control_call *call, const struct control *control,
			 const struct control_command *command, char *params);
/* Runs the call, and returns the reply or its first page. NULL on failure. */
json_t *control_run(struct control_call *call);
/* Runs the call for each page, and returns the merged reply. NULL on failure. */
json_t *control_run_all(struct control_call *call);
/* Returns `reply`. If memory ran out while it was built, frees it and fails the call. */
json_t *control_check_complete(struct control_call *call, json_t *reply);

/* For handlers. */

/* The value of a parameter. `key` must be one of the command's. */
const struct control_value *control_arg(const struct control_call *call, const char *key);
uint64_t control_number(const struct control_call *call, const char *key);
bool control_given(const struct control_call *call, const char *key);
/* The group of counters that the call names, or hw_counters. NULL on failure. */
struct uroce_stats_group *control_group(struct control_call *call);
/* Sets the call's error, and evaluates to NULL. */
#define control_fail(call, ...) (control_error((call)->error, __VA_ARGS__), (json_t *)NULL)

/* A telemetry message has 16 KiB, and the reply shares them with the request's path. */
#define CONTROL_MAX_MESSAGE 16384
#define CONTROL_MAX_REPLY (CONTROL_MAX_MESSAGE - 128)

/* As much of a list as one reply holds. Start with all zeros. */
struct control_page {
	json_t *items;
	size_t bytes;
	bool full;
	uint64_t next;
};

/*
 * Adds `item`, which a request with `from=position` would begin with, and takes over the reference.
 * The key is `name`, or the position if `name` is NULL. Returns false if the page is full.
 */
bool control_page_add(struct control_page *page, uint64_t position, const char *name, json_t *item);
/* These turn a page into a reply: {"items": {...}, "next": N}, and {..., "next": N}. */
json_t *control_page_list(struct control_page *page);
json_t *control_page_flat(struct control_page *page);
