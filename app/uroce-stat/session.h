/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One run of the program: its options, and the functions of commands/. A command returns 0, or
 * prints an error and returns a negative errno.
 */
#pragma once

#include "source/instances.h"
#include "support.h"

#define DEFAULT_LISTEN "127.0.0.1:9879"

struct options {
	bool json;
	bool pretty;
	bool once;
	const char *prefix;
	const char *listen;
	uint64_t interval_ns;
	uint64_t qps; /* UINT64_MAX unless given */
	uint64_t mrs;
	uint64_t flows;
	uint64_t order;
};

struct session {
	struct options options;
	char **words; /* the words not yet parsed, up to a NULL */
	struct instances instances;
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

/* words.c: parsing. A function that fails prints the error. */

/* Whether `text` stands for `word`. As in iproute2, any beginning of a word does. */
bool abbreviates(const char *text, const char *word);
/* Consumes the next word if it stands for `word`. */
bool accept_word(struct session *session, const char *word);
/* Consumes the next word, and fails unless it stands for `word`. */
int expect_word(struct session *session, const char *word);
/* Consumes and returns the next word. NULL if there is none; `what` names it in the error. */
char *next_value(struct session *session, const char *what);
int expect_end(struct session *session);
/* Whether a list such as 1,5-7 contains `number`. Negative if the list is not valid. */
int ranges_contain(const char *key, const char *ranges, uint64_t number);
/* Parses DEV[/1]. */
int parse_device(struct session *session, char **device);
/* Parses [link [DEV[/1]]]. `device` is NULL if none is named. */
int parse_link(struct session *session, char **device);
/* Parses link DEV[/1]. */
int expect_link(struct session *session, char **device);

/* select.c: the links that a command acts on. */

/* Refreshes the instances, reports those that are silent, and fails if none answers. */
int find_links(struct session *session);
bool any_link_has_name(const struct session *session, const char *name);
/* The link with this name. If none or several have it, prints an error and returns NULL. */
struct link *pick_link(struct session *session, const char *name);
/* Prints why the last request to the link failed, and returns its negative errno. */
int report_link_error(struct link *link);
/* Frees the reply of a request that changes something, or reports its failure. */
int check_change(struct link *link, json_t *reply);

typedef int link_action(struct session *session, struct link *link, void *argument);
/* Checks that no word is left, and acts on the named link or on all. -j prints the records. */
int act_on_links(struct session *session, const char *device, link_action *action, void *argument);

/* print.c */

void print_json(const struct session *session, json_t *value);
/* Prints text from an instance, escaped, since it may hold any bytes. */
void print_text(const char *text);
/* Prints "link NAME/1 ". */
void print_link(const struct link *link);
/* Prints "NAME VALUE " for each member. With -p, `counters` get a line each. */
void print_pairs(const struct session *session, json_t *pairs, bool counters);
/* With -p, starts a new indented line. */
void print_break(const struct session *session);
