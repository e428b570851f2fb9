/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The running instances and their links. An instance is a uroce process, a verbs process on a DPDK
 * port, or a device that verbs processes share. Nothing in source/ prints.
 */
#pragma once

#include <sys/queue.h>

#include "mr_snapshot.h"
#include "qp_snapshot.h"
#include "source.h"
#include "top_flows.h"
#include "top_n.h"

#define NAME_LENGTH CONTROL_STRING_LENGTH
#define LIST_END UINT64_MAX

/* A device's only port, in iproute2's sense. A link survives refreshes while its device exists. */
struct link {
	TAILQ_ENTRY(link) entry;
	struct instance *instance;
	char device[NAME_LENGTH]; /* the name in its instance */
	char name[NAME_LENGTH];	  /* as shown: unique, one word, and safe as a file's name */
	unsigned int index;
	/* The rest is cached, and is cleared when the device's start time changes. */
	uint64_t started;
	json_t *descriptors; /* by group */
	json_t *last_values;
	uint64_t last_time;
	struct qp_snapshot qp_snapshot;
	struct mr_snapshot mr_snapshot;
	struct top_n top_qps;
	struct top_n top_mrs;
};

struct instance {
	TAILQ_ENTRY(instance) entry;
	struct source *source;
	char *socket_path;	  /* for a shared device, its prefix */
	char prefix[NAME_LENGTH]; /* unique and printable */
	uint64_t timeout_ns;
	TAILQ_HEAD(, link) links;
	bool answered;
	struct top_flows flows;
	/* The number of requests that failed since the refresh, and why the last one did. */
	unsigned int failures;
	int result;
	char error[CONTROL_STRING_LENGTH];
};

struct instances {
	const char *wanted;  /* a file prefix, or NULL for all */
	uint64_t timeout_ns; /* for one reply */
	bool create_local;   /* create the local device if it is `wanted` and missing */
	TAILQ_HEAD(, instance) list;
	/* The links of the instances that answered. */
	struct link **links;
	unsigned int link_count;
};

void instances_init(struct instances *instances, const char *wanted, uint64_t timeout_ns);
/* Looks for instances again. An instance that exists but is silent has `failures`. */
void instances_refresh(struct instances *instances);
/* Frees the instances' client slots until the next request. */
void instances_release(struct instances *instances);
void instances_close(struct instances *instances);

/* request.c. Each returns a reply with all its pages, or NULL with the cause in the instance. */

json_t *instance_ask(struct instance *instance, const char *request);
/* The items of one page. Moves `from` to the next page, or to LIST_END. */
json_t *instance_page(struct instance *instance, const char *request, uint64_t *from);
/* Asks "PATH,DEVICE" and the formatted parameters, each of which begins with a comma. */
json_t *link_ask(struct link *link, const char *path, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
json_t *link_get(struct link *link, const char *path);
/* The items of a list. */
json_t *link_list(struct link *link, const char *path);
/* instance_page and top_n_read, for a list of the link. */
json_t *link_page(struct link *link, const char *path, uint64_t *from);
json_t *link_top_n(struct link *link, const char *path, struct top_n *top);
/* A group's counters, as {NAME: VALUE}. */
json_t *link_values(struct link *link, const char *group);
/* The QPs of each counter set, as {SET: [QPN, ...]}. */
json_t *link_set_members(struct link *link);
/* The reply of /rdma/info. Clears the link's cache if the device has restarted. */
json_t *link_info(struct link *link);
/* A group's descriptors. The reply is cached and borrowed, so `enabled` may be out of date. */
json_t *link_descriptors(struct link *link, const char *group);

void link_clear_cache(struct link *link);
/* The start of a record for -j: {"ifname": NAME, "port": 1}. */
json_t *link_record(const struct link *link);
/* A link_record that begins with "ifindex". */
json_t *link_indexed_record(const struct link *link);
