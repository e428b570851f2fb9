/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `uroce-run --strict`. A strict context has other operations for posts and polls, so the others
 * pay nothing. Call these functions with the engine lock, except where noted.
 *
 *   sends.c     holds requests back for a moment, and checks that their buffers stay as they were
 *   checks.c    the other mistakes
 *   findings.c  reports them
 */
#pragma once

#include <sys/queue.h>
#include <time.h>

#include <rte_bitops.h>

#include "base/timer.h"
#include "transport/observer.h"
#include "verbs/event/unacked.h"
#include "verbs/strict/call_site.h"
#include "verbs/strict/options.h"

struct context;
struct object;
struct qp;
struct verbs_device;

/* The requests that have been posted, and that the core does not know of yet. */
struct held_sends {
	TAILQ_HEAD(, strict_qp) qps;
	_Atomic unsigned int count; /* polls read it unlocked */
	uint64_t bytes;
	unsigned int max_count;
	unsigned int polls_left;
	uint64_t since;
	uint64_t usual_ns;  /* the wait, unless it is one of a call site's first */
	bool races_receive; /* a request's receive may be late, so the wait stays the usual one */
	struct timer timer;
	/* The thread of the latest post. */
	const void *poster;
	clockid_t poster_clock;
	uint64_t poster_cpu_ns; /* at the timer's latest expiry, or 0 */
};

struct strict {
	struct strict_options options;
	uint64_t draws; /* from the seed */
	struct held_sends held;
	struct transport_observer observer;
	/* A program that waits for an event that it would otherwise have got. */
	struct timer event_timer;
	struct call_site *event_site;
	/* The latest request that was logged as rejected. */
	uint64_t rejected_service;
	uint64_t rejected_at;

	STAILQ_HEAD(, finding) findings;
	_Atomic unsigned int unprinted; /* with the one that is being printed */
};

static inline bool strict_checks(const struct strict *strict, enum strict_word word)
{
	return strict->options.words & RTE_BIT32(word);
}

/* checks.c */

/* When the device is listed. No lock is needed. */
void strict_load(struct verbs_device *dev);
/* Forgets all but the options, as the child of a fork must. */
void strict_init(struct verbs_device *dev);
/* When the engine and the progress thread have started, and before they go. */
void strict_start(struct verbs_device *dev);
void strict_stop(struct verbs_device *dev);

/* Before receives are posted to `qp`, or else to `srq`. */
void strict_check_receive(struct verbs_device *dev, struct uroce_qp *qp, struct uroce_srq *srq);
/* `addr` is NULL for a listener on every address. */
void strict_check_listener(struct verbs_device *dev, uint64_t service_id,
			   const struct uroce_addr *addr);
void strict_check_leaks(struct context *context);
/*
 * Without the lock. It is unacked_wait, for a destruction. Returns false if it has given up, and
 * the object must then stay allocated.
 */
bool strict_wait_for_acks(struct verbs_device *dev, struct unacked_events *unacked,
			  const char *object);
/* The finding of that wait, which gives up after this long. Call it without the engine lock. */
#define STRICT_ACK_WAIT_SECONDS 1
void strict_report_unacked(struct verbs_device *dev, const char *object, const char *events);
/* A CQ has got `lacks_event`. If the program seems to hang for it, this says so. */
void strict_watch_event_wait(struct verbs_device *dev);

/* sends.c */

/* For free(). Call it without the lock, once `cap` is set. NULL for lack of memory. */
struct strict_qp *strict_qp_create(struct verbs_device *dev, struct qp *qp);
/* The site that has posted the request at `index` of the send queue. */
struct call_site *strict_site_of_request(const struct qp *qp, uint32_t index);

/* A post is these three calls. The first locks, the second may repeat, and the last unlocks. */
void strict_begin_post(struct verbs_device *dev);
/* As uroce_post_sends. */
int strict_post(struct qp *qp, const struct uroce_send_wr *wrs, unsigned int count,
		struct call_site *site);
void strict_end_post(struct verbs_device *dev);
/* Without the lock, before a poll. */
void strict_count_poll(struct verbs_device *dev);
/* Sends the held requests if one races a receive of `receiver`, which is NULL for an SRQ. */
void strict_send_held_for(struct verbs_device *dev, const struct uroce_qp *receiver);
/* Call it through strict_send_held. */
void strict_send_held_now(struct verbs_device *dev);

/* findings.c */

/* Maps the file through which uroce-run learns of findings. No lock is needed. */
void findings_open(void);
void findings_atfork_child(void);

struct finding_subject {
	enum strict_word word;
	uint32_t qpn;		  /* or 0 */
	struct call_site *site;	  /* of the mistake */
	struct call_site *origin; /* that made the object which the text ends with, or NULL */
};

/* Does nothing if the word is off, or has been reported for the site. */
void strict_report(struct verbs_device *dev, struct finding_subject subject, const char *format,
		   ...) __attribute__((cold, format(printf, 3, 4)));
/* Call it through strict_print. */
void findings_print(struct verbs_device *dev) __attribute__((cold));
