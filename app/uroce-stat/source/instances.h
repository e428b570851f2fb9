/* SPDX-License-Identifier: BSD-3-Clause */
/* The instances that run now, and their devices. Nothing here prints. */
#pragma once

#include <sys/queue.h>

#include "qp_snapshot.h"
#include "top_n.h"
#include "mr_snapshot.h"
#include "source.h"

#define NAME_LENGTH CONTROL_STRING_LENGTH
#define LIST_END UINT64_MAX

/* A device's one port. It lasts from refresh to refresh, for as long as the device does. */
struct link {
	TAILQ_ENTRY(link) entry;
	struct instance *instance;
	char device[NAME_LENGTH]; /* as its instance calls it */
	char name[NAME_LENGTH];	  /* as we show it: unique, one word, and safe as a file's name */
	unsigned int index;
	/* What is known of the device that started at this time. */
	uint64_t started;
	json_t *descriptors; /* by group */
	json_t *last_values;
	uint64_t last_time;
	struct census census;
	struct regions regions;
	struct choice chosen_qps;
	struct choice chosen_regions;
};

struct instance {
	TAILQ_ENTRY(instance) entry;
	struct source *source;
	char *place;
	char prefix[NAME_LENGTH]; /* unique and printable */
	uint64_t patience_ns;
	TAILQ_HEAD(, link) links;
	bool answered;
	/* Requests that failed since the refresh, and why the last one did. */
	unsigned int failures;
	int result;
	char error[CONTROL_STRING_LENGTH];
};

struct fleet {
	const char *wanted;   /* a prefix, or NULL for all */
	uint64_t patience_ns; /* for one reply */
	bool prepares; /* the local device for its first process, if that is the one wanted */
	TAILQ_HEAD(, instance) instances;
	/* Of the instances that answered. */
	struct link **links;
	unsigned int link_count;
};

void fleet_init(struct fleet *fleet, const char *wanted, uint64_t patience_ns);
/* Looks for instances again. One that is there but silent has `failures`. */
void fleet_refresh(struct fleet *fleet);
/* Frees the instances' client slots until the next request. */
void fleet_rest(struct fleet *fleet);
void fleet_close(struct fleet *fleet);

/* Each gives a whole reply, or NULL with the cause in the instance. */

json_t *instance_ask(struct instance *instance, const char *request);
/* Asks PATH,DEVICE and then the parameters, each of which begins with its comma. */
json_t *link_ask(struct link *link, const char *path, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
json_t *link_get(struct link *link, const char *path);
/* The items of a list. */
json_t *link_list(struct link *link, const char *path);
/* The items of one page. Moves `from` to the next page, or to LIST_END. */
json_t *link_page(struct link *link, const char *path, uint64_t *from);
/* {NAME: VALUE} */
json_t *link_values(struct link *link, const char *group);
/* {SET: [QPN, ...]} */
json_t *link_set_members(struct link *link);
/* Also forgets what was known of a device that has restarted. */
json_t *link_info(struct link *link);
/* Borrowed, and read only once: so `enabled` may be out of date. */
json_t *link_descriptors(struct link *link, const char *group);

void link_forget(struct link *link);
/* {"ifname": NAME, "port": 1} */
json_t *link_record(const struct link *link);
/* The same, after an "ifindex". */
json_t *link_indexed_record(const struct link *link);
