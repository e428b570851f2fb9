/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of the program. A command returns 0, or complains and returns a negative errno. */
#pragma once

#include "source/instances.h"
#include "support.h"

struct options {
	bool json;
	bool pretty;
	bool once;
	const char *prefix;
	const char *listen;
	uint64_t interval_ns;
	uint64_t qps; /* UINT64_MAX unless given */
	uint64_t mrs;
	uint64_t order;
};

struct session {
	struct options options;
	char **words; /* those not yet taken; ends with NULL */
	struct fleet fleet;
	json_t *records; /* what -j will print */
};

int show_command(struct session *session);
int mode_command(struct session *session);
int set_command(struct session *session);
int unset_command(struct session *session);
int qp_command(struct session *session);
int qp_show_command(struct session *session);
int mr_show_command(struct session *session);
int events_command(struct session *session);
int cmd_command(struct session *session);
int top_command(struct session *session);
int export_command(struct session *session);
int sysfs_command(struct session *session);

/* As in iproute2, any beginning of a word stands for it. */
bool abbreviates(const char *text, const char *word);
/* Takes the next word if it stands for `word`. */
bool take_word(struct session *session, const char *word);
/* The same, and complains if it does not. */
int expect_word(struct session *session, const char *word);
/* Takes the next word. If there is none, complains that `what` is missing and gives NULL. */
char *take_value(struct session *session, const char *what);
int expect_end(struct session *session);
/* Whether a list such as 1,5-7 has the number. Negative, with a complaint, if it is not one. */
int ranges_have(const char *key, const char *ranges, uint64_t number);
/* Takes DEV[/1]. */
int take_device(struct session *session, char **device);
/* Takes [link [DEV[/1]]]. `device` is NULL if none is named. */
int take_link(struct session *session, char **device);
/* Takes link DEV[/1]. */
int expect_link(struct session *session, char **device);

/* Refreshes the fleet, names the instances that are silent, and fails if none answers. */
int find_links(struct session *session);
bool any_link_answers_to(const struct session *session, const char *name);
/* The link of that name. If none or several have it, complains and gives NULL. */
struct link *pick_link(struct session *session, const char *name);
/* Complains of the last request to the link. */
int link_failed(struct link *link);
/* Takes the reply of a request that changes something. */
int link_changed(struct link *link, json_t *reply);

typedef int link_action(struct session *session, struct link *link, void *argument);
/* Ends a command's words, and acts on the named link or on all. With -j, prints the records. */
int act_on_links(struct session *session, const char *device, link_action *action, void *argument);

void print_json(const struct session *session, json_t *value);
/* Prints an instance's text, which may hold anything. */
void print_text(const char *text);
/* Prints "link NAME/1 ". */
void print_link(const struct link *link);
/* Prints "NAME VALUE " for each; with -p, `counters` get a line each. */
void print_pairs(const struct session *session, json_t *pairs, bool counters);
/* With -p, goes on in a new line. */
void print_break(const struct session *session);
