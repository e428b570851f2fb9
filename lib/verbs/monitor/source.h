/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs the command table's commands on a device without starting it, as uroce-stat does. A DPDK
 * port's owner runs them. For any other device the handlers run here, on its statistics file.
 *
 * On failure, each function returns a negative errno, and `error` names the cause.
 */
#pragma once

#include "verbs/device/inspect.h"

struct source {
	const struct dev_config *config;
	int owner;			     /* a socket, or negative */
	char owners_name[UROCE_NAME_LENGTH]; /* for the device */
	struct device_reader reader;	     /* all zeros for a port that is not shared */
	struct control control;
	struct control_call call;
	char *error; /* of CONTROL_STRING_LENGTH bytes */
};

/* `create` is as for device_reader_open. source_close must follow even a failure. */
int source_open(struct source *source, const struct dev_config *config, bool create, char *error);
void source_close(struct source *source);

/*
 * Gets the reply to "PATH,DEVICE" followed by the formatted parameters, or its first page.
 * -EINVAL: the command has refused. `reply` may be NULL.
 */
int source_ask(struct source *source, json_t **reply, const char *path, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* The same with all pages merged. */
int source_ask_all(struct source *source, json_t **reply, const char *path, const char *params);

/* Returns 0 to go on. Any other result ends the list, and is returned. */
typedef int source_visitor(void *context, uint32_t number, json_t *item);
/* Calls `visit` for each item of a list whose keys are numbers, a page at a time. */
int source_each(struct source *source, const char *path, source_visitor *visit, void *context);
/* Gets one item of such a list. -ENOENT, and no text in `error`: there is none. */
int source_item(struct source *source, const char *path, uint32_t number, json_t **item);

/*
 * Adds every verbs process's items of RESOURCE_LIST to the object `items`. It ends at the first
 * process that can't be asked.
 */
int source_add_resources(struct source *source, enum resource_kind kind, json_t *items);
