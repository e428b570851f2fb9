/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command RESOURCE_LIST, which lists one process's verbs objects for `rdma resource`. The
 * statistics store has only QPs and regions, and not their PSNs and PDs. An object gets its number
 * when it is first listed, so creating one costs nothing more.
 */
#pragma once

#include <pthread.h>

#include "control.h"

#define RESOURCE_LIST "/rdma/resource/list"

/* In the order of Linux's summary. */
enum resource_kind {
	RESOURCE_PD,
	RESOURCE_CQ,
	RESOURCE_QP,
	RESOURCE_CM_ID,
	RESOURCE_MR,
	RESOURCE_CTX,
	RESOURCE_SRQ,
	RESOURCE_KINDS,
};

extern const char *const resource_kind_names[RESOURCE_KINDS + 1];

struct resources {
	uint32_t last_number[RESOURCE_KINDS]; /* the engine lock protects these */
	/* The latest listing serves its further pages, so that each does not hold up the engine. */
	pthread_mutex_t mutex;
	struct resource *list; /* by number, or NULL */
	size_t count;
	enum resource_kind kind;
	uint64_t listed_ns;
};

/* `control` is that of a struct telemetry. */
void resources_start(struct resources *resources, struct control *control);
void resources_stop(struct resources *resources);

/* The name of a value of Linux's enum rdma_cm_state, or NULL. */
const char *resource_cm_state_name(unsigned int state);
