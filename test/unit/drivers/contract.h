/* SPDX-License-Identifier: BSD-3-Clause */
/* How a driver joins the tests of uroce_link.h: by one row of `drivers`, in contract_drivers.c. */
#pragma once

#include <stddef.h>

#include "uroce_base.h"
#include "uroce_link.h"

/* What a link does where the contract leaves a choice. Each feature brings further tests. */
enum feature {
	/* What becomes of frames while the receiver does not read. */
	BACKS_UP = 1 << 0,	/* the sender meets back-pressure */
	REFUSES_STUCK = 1 << 1, /* and its flush discards the backlog in the end */
	DROPS = 1 << 2,		/* the receiver loses them, and counts them as missed */

	WAKES = 1 << 3,		/* `descriptor` gives a descriptor to sleep on */
	STEERS = 1 << 4,	/* a frame arrives on the queue of its QP's engine */
	LOOPS_OWN_MAC = 1 << 5, /* any kind of frame to the link's own MAC comes back */
	GOES_DOWN = 1 << 6,	/* the row has `set_up` */

	/* The fields of struct uroce_link with these names. */
	HAS_STATS = 1 << 7,
	LOSSLESS = 1 << 8,
	LOOPS_MULTICAST = 1 << 9,
	HAS_PROCS = 1 << 10,
	HAS_LISTENERS = 1 << 11, /* the row has `listen` */
	HAS_MULTICAST = 1 << 12,
	HAS_AUDIT = 1 << 13,
};

struct driver {
	const char *name;
	/* Opens two links that reach each other. The tests close them. */
	void (*open)(struct uroce_link *links[2]);
	unsigned int features;
	/* The rest may be NULL. */
	void (*clean_up)(void);	 /* after both links are closed */
	void (*set_up)(bool up); /* plugs or unplugs the cable */
	/* Makes the second link's process listen. */
	void (*listen)(uint64_t service, const struct uroce_addr *addr);
};

extern const struct driver drivers[];
extern const size_t driver_count;

/* Starts what the drivers need for the life of the process. It may be called again. */
void drivers_init(void);
