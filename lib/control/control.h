/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command table, which telemetry and the console share. A command is one row and one
 * handler. Fill the table from one thread; after that, any number may make calls at once.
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

struct control_call;

/* Who runs a command on a shared device. */
enum control_reach {
	CONTROL_ANYONE,
	CONTROL_QP_OWNER, /* the process that has the QP `qpn` */
	/* A process that is asked runs these on its own link. A reader asks: */
	CONTROL_EVERY_LINK,
	CONTROL_ONE_LINK, /* the process, if there is only one */
};

struct control_command {
	/* In telemetry. NULL: only in the console. */
	const char *path;
	/*
	 * In the console: literal words, and in capitals the keys of the parameters that are known
	 * by their place. [KEY] may be left out, and DEVICE|all may be every device in turn. The
	 * other parameters follow as KEY VALUE.
	 */
	const char *syntax;
	const char *help;
	/* Ends with an empty row. In telemetry, a required first one needs no key. */
	const struct control_param *params;
	/* Returns the reply, or control_fail(). */
	json_t *(*handler)(struct control_call *call);
	/*
	 * For a list as a table: the title of its keys, then the fields to show. One that ends in
	 * '?' is left out where the table is too wide.
	 */
	const char *columns;
	enum control_reach reach;
};

#define CONTROL_PARAMS(...) ((const struct control_param[]){__VA_ARGS__, {0}})
#define CONTROL_DEVICE_PARAM                                                                       \
	{.key = "device", .type = CONTROL_DEVICE, .required = true, .help = "The device"}
/* Every command whose reply comes in pages takes this. */
#define CONTROL_FROM_PARAM {.key = "from", .max = UINT64_MAX, .help = "Where to begin"}

/* The first of a command's parameters. */
const struct control_param *control_params(const struct control_command *command);

/* The wrappers in a device's link. Each may be NULL. */
struct control_drivers {
	struct uroce_impair *impair;
	struct uroce_capture *capture;
};

/* Takes NULL too. */
bool control_is_impaired(struct uroce_impair *impair);
/* Adds both. Leaves the outermost link in `link`, also on failure. */
int control_wrap_link(struct uroce_link **link, struct control_drivers *drivers);
/* `spec` is what follows the device in /rdma/impair. */
int control_parse_impairment(const char *spec, struct uroce_impair_settings *settings,
			     char error[CONTROL_STRING_LENGTH]);

struct control {
	struct uroce_device *const *devices;
	const struct control_drivers *drivers; /* each device's, or NULL; set after control_init */
	unsigned int device_count;
	/* For a shared device, set after control_init: where its processes listen. Else -1. */
	int directory;
	uint64_t patience_ns; /* with one of them */
	const struct control_command *commands[CONTROL_MAX_COMMANDS];
	unsigned int command_count;
};

/* Starts a table with the commands on devices, counters and QPs. It borrows `devices`. */
void control_init(struct control *control, struct uroce_device *const *devices, unsigned int count);
/* `commands` ends with an empty row. */
void control_add(struct control *control, const struct control_command *commands);
/* NULL if no command has that path. */
const struct control_command *control_find(const struct control *control, const char *path);
const char *control_device_name(const struct uroce_device *device);

/* Why a shared device could not be opened, from a negative errno. */
const char *control_explain_stats_store(int error);

/* `names` is as in /rdma/stats/enable. If one is wrong, nothing changes and `error` says why. */
int control_switch_counters(struct uroce_device *device, const char *names, bool on,
			    char error[CONTROL_STRING_LENGTH]);

/* Registers every command that has a path. Once per process, when the engines run. */
int control_telemetry_open(const struct control *control);
/* Waits for the handlers that are running. Later requests get an error, and touch nothing. */
void control_telemetry_close(void);

/* The reply to "PATH,PARAMS" as telemetry gives it, to be freed. NULL when out of memory. */
char *control_respond(const struct control *control, const char *request);

/* One use of a command. Where a function on it fails, `error` names the cause. */
struct control_call {
	const struct control *control;
	const struct control_command *command;
	struct uroce_device *device;
	bool all_devices; /* the caller runs it for each, with `device` set */
	struct control_value args[CONTROL_MAX_PARAMS];
	char error[CONTROL_STRING_LENGTH];
};

/* Parses telemetry's "DEVICE,key=value,...", in place. The call borrows `params`. */
int control_parse_params(struct control_call *call, const struct control *control,
			 const struct control_command *command, char *params);
/* The reply, or its first page. NULL on failure. */
json_t *control_run(struct control_call *call);
/* The reply with all its pages merged. NULL on failure. */
json_t *control_run_all(struct control_call *call);
/* Takes a reply, and fails the call instead if it or a part of it was lost for lack of memory. */
json_t *control_check_whole(struct control_call *call, json_t *reply);

/* For handlers. */

/* `key` must be one of the command's. */
const struct control_value *control_arg(const struct control_call *call, const char *key);
uint64_t control_number(const struct control_call *call, const char *key);
bool control_given(const struct control_call *call, const char *key);
/* The device's group that the call names, or hw_counters. NULL on failure. */
struct uroce_stats_group *control_group(struct control_call *call);
/* Sets the call's error, and gives NULL. */
#define control_fail(call, ...) (control_error((call)->error, __VA_ARGS__), (json_t *)NULL)

/* What a reply may take of telemetry's 16 KiB, beside the longest path. */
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
 * Takes `item`, which `from=position` leads to. Its key is `name`, or the position if that is
 * NULL. False: the page is full, so stop.
 */
bool control_page_add(struct control_page *page, uint64_t position, const char *name, json_t *item);
/* Each ends a page: as {"items": {...}, "next": N}, and as {..., "next": N}. */
json_t *control_page_list(struct control_page *page);
json_t *control_page_flat(struct control_page *page);
