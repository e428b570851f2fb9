/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers a process's verbs objects, and copies them, so that a listing needs no engine lock. */
#pragma once

#include <netinet/in.h>

#include "verbs/monitor/resources.h"

struct verbs_device;

/* A copy of an object. Another object's number is 0 if there is none. */
struct resource {
	uint32_t number;
	uint32_t ctxn;
	uint32_t pdn;
	uint32_t users;
	union {
		uint32_t cqe;
		uint32_t cqn; /* of an XRC SRQ */
		struct {
			uint32_t srqn;
			uint32_t sq_psn;
			uint32_t rq_psn;
			uint8_t path_mig_state;
		} qp;
		struct {
			uint32_t qpn;
			uint16_t space;
			uint8_t qp_type;
			uint8_t state;
			uint8_t port;
			struct sockaddr_in6 source; /* or a struct sockaddr_in */
			struct sockaddr_in6 peer;
		} id;
	};
};

/* The objects of one kind, sorted by number, for free(). NULL for lack of memory. */
struct resource *resource_snapshot(struct verbs_device *dev, struct uroce_device *core,
				   enum resource_kind kind, size_t *count);
