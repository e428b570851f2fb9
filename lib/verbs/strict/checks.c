/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets strict checking up for a device, and finds the mistakes that need no held request. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/addr.h"
#include "base/procfs.h"
#include "transport/queues/srq.h"
#include "transport/responder/late_receive.h"
#include "verbs/device/env.h"
#include "verbs/ibv/objects.h"

/* Another thread may be about to acknowledge an event. */
#define EVENT_WAIT_NS NS_PER_SECOND
/* A client that keeps trying must not fill the event log. */
#define REJECTION_INTERVAL_NS (10 * NS_PER_MS)
#define REJECTION_FORMAT "rejected a request for port %u of port space %#x at %s"

/* A rejection from before this is none of the program's doing. */
static uint64_t process_start_ms;

static __attribute__((constructor)) void note_process_start(void)
{
	process_start_ms = host_unix_ns() / NS_PER_MS;
}

static struct verbs_device *device_of_observer(struct transport_observer *observer)
{
	return container_of(observer, struct verbs_device, strict.observer);
}

static void on_rnr_retries_exceeded(struct transport_observer *observer, struct uroce_qp *core)
{
	/* A request that needs no receive has waited for the peer's pages. */
	if (!wqe_consumes_receive(qp_oldest_request(core)))
		return;
	strict_report(device_of_observer(observer),
		      (struct finding_subject){
			      .word = STRICT_LATE_RECEIVE,
			      core->qpn,
			      strict_site_of_request(qp_of(core->context), core->sq.tail)},
		      "QP %u's message found no receive at QP %u of %s within its rnr_retry of %u",
		      core->qpn, core->attr.peer_qpn, ADDR_TEXT(&core->attr.peer),
		      core->attr.rnr_retry);
}

void strict_check_receive(struct verbs_device *dev, struct uroce_qp *qp, struct uroce_srq *srq)
{
	struct finding_subject subject = {.word = STRICT_LATE_RECEIVE, qp != NULL ? qp->qpn : 0};
	uint32_t sender;

	/* Holding a request back must not give its receive more time. */
	if (work_queue_count(qp != NULL ? &qp->rq : &srq->queue) == 0)
		strict_send_held_for(dev, qp);
	sender = late_receive_take_failed_sender(qp, srq);
	if (sender == 0)
		return;
	subject.site = call_site_here();
	if (qp != NULL)
		strict_report(dev, subject,
			      "QP %u got this receive after QP %u had used up its rnr_retry",
			      qp->qpn, sender);
	else
		strict_report(dev, subject,
			      "an SRQ got this receive after QP %u had used up its rnr_retry",
			      sender);
}

static void describe_rejection(uint64_t service_id, const struct uroce_addr *addr,
			       char text[UROCE_DETAIL_LENGTH])
{
	snprintf(text, UROCE_DETAIL_LENGTH, REJECTION_FORMAT, (uint16_t)service_id,
		 (uint16_t)(service_id >> 16), addr != NULL ? ADDR_TEXT(addr) : "");
}

/* Any process of the device may reject a request, so the listener learns of it from the log. */
static void on_no_listener(struct transport_observer *observer, uint64_t service_id,
			   const struct uroce_addr *addr)
{
	struct verbs_device *dev = device_of_observer(observer);
	const struct transport *transport = dev->progress.transport;
	struct strict *strict = &dev->strict;
	char detail[UROCE_DETAIL_LENGTH];

	if (strict->rejected_service == service_id &&
	    transport->now - strict->rejected_at < REJECTION_INTERVAL_NS)
		return;
	strict->rejected_service = service_id;
	strict->rejected_at = transport->now;
	describe_rejection(service_id, addr, detail);
	event_log_add(transport, LOG_PART_CM, LOG_LEVEL_INFO, 0, REASON_NO_LISTENER, detail);
}

void strict_check_listener(struct verbs_device *dev, uint64_t service_id,
			   const struct uroce_addr *addr)
{
	const struct stats_store *store = dev->progress.transport->stats_store;
	char detail[UROCE_DETAIL_LENGTH];
	struct uroce_event event;
	size_t length;

	describe_rejection(service_id, addr, detail);
	length = strlen(detail) + (addr != NULL);
	for (uint64_t from = 0; event_log_list(store, from, &event, 1) == 1;
	     from = event.sequence + 1) {
		if (event.time_ms < process_start_ms || strncmp(event.detail, detail, length) != 0)
			continue;
		strict_report(
			dev,
			(struct finding_subject){.word = STRICT_LATE_LISTENER, 0, call_site_here()},
			"a request for port %u was rejected %ju ms before this listener. Listen "
			"before you tell the client to connect",
			(uint16_t)service_id,
			(uintmax_t)(host_unix_ns() / NS_PER_MS - event.time_ms));
		return;
	}
}

static const struct object *find_region(const struct verbs_device *dev, uint32_t key)
{
	const struct context *context;
	const struct object *object;

	LIST_FOREACH (context, &dev->contexts, link)
		LIST_FOREACH (object, &context->objects[OBJECT_MR], link)
			if (!object_is_disassociated(object) &&
			    ((const struct ibv_mr *)object->memory)->lkey == key)
				return object;
	return NULL;
}

/* The post of the oldest request that names the key, or NULL. */
static struct call_site *find_post(const struct uroce_qp *core, uint32_t key)
{
	for (uint32_t index = core->sq.tail; index != core->sq.head; index++) {
		const struct send_wqe *wqe = work_queue_at(&core->sq, index);

		if ((wqe->flags & UROCE_SEND_INLINE) || wqe_is_local(wqe))
			continue;
		for (unsigned int i = 0; i < wqe->sge_count; i++)
			if (wqe->sges[i].key == key)
				return strict_site_of_request(qp_of(core->context), index);
	}
	return NULL;
}

static void on_lost_pages(void *dev, const struct uroce_mr *mr,
			  const struct memory_request *request)
{
	const struct object *region = find_region(dev, mr->key);
	struct finding_subject subject = {.word = STRICT_STALE_REGION, request->waiter->qpn};

	if (region == NULL)
		return;
	/* A direct access has a waiter for the peer that is in no QP. */
	if (request->user == MEMORY_FOR_SEND_QUEUE)
		subject.site =
			find_post(container_of(request->waiter, struct uroce_qp, waiter), mr->key);
	if (subject.site != NULL) {
		subject.origin = region->site;
		strict_report(dev, subject, "QP %u used the key %#x, which %s. It was registered",
			      subject.qpn, mr->key, request->why);
		return;
	}
	subject.site = region->site;
	strict_report(dev, subject, "%s of QP %u used this region's key %#x, which %s",
		      request->user == MEMORY_FOR_PEER ? "the peer" : "a receive", subject.qpn,
		      mr->key, request->why);
}

static bool is_leaked(const struct object *object)
{
	if (object->kind == OBJECT_PD && pd_of(object->memory)->lets_device_stop)
		return false;
	return !object_is_disassociated(object);
}

static void append_count(char *text, size_t size, unsigned int count, const char *name)
{
	if (count != 0)
		control_append(text, size, "%s%u %s%s", text[0] != '\0' ? ", " : "", count, name,
			       count > 1 ? "s" : "");
}

void strict_check_leaks(struct context *context)
{
	struct verbs_device *dev = device_of(&context->verbs.context);
	struct finding_subject subject = {.word = STRICT_LEAK};
	const char *first = NULL;
	char list[200] = "";

	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		const struct object *object;
		unsigned int count = 0;

		LIST_FOREACH (object, &context->objects[kind], link) {
			if (kind == OBJECT_RETIRED_AH || !is_leaked(object))
				continue;
			count++;
			if (first != NULL && first != object_kind_names[kind])
				continue;
			/* The list ends with the oldest. */
			first = object_kind_names[kind];
			subject.origin = object->site;
		}
		append_count(list, sizeof(list), count, object_kind_names[kind]);
	}
	append_count(list, sizeof(list), channel_count_own(context), "completion channel");
	if (list[0] == '\0')
		return;
	subject.site = call_site_here();
	if (first != NULL)
		strict_report(dev, subject, "the device was closed with %s. The first %s was made",
			      list, first);
	else
		strict_report(dev, subject, "the device was closed with %s", list);
}

void strict_report_unacked(struct verbs_device *dev, const char *object, const char *events)
{
	device_enter(dev);
	strict_report(dev,
		      (struct finding_subject){.word = STRICT_UNACKED_EVENTS, 0, call_site_here()},
		      "this %s has %s. Without --strict, the call waits for ever", object, events);
	device_leave(dev);
}

bool strict_wait_for_acks(struct verbs_device *dev, struct unacked_events *unacked,
			  const char *object)
{
	const struct timespec timeout = {.tv_sec = STRICT_ACK_WAIT_SECONDS};
	bool gives_up = strict_checks(&dev->strict, STRICT_UNACKED_EVENTS);
	uint32_t left = unacked_wait(unacked, gives_up ? &timeout : NULL);
	char events[sizeof("4294967295 unacknowledged events")];

	if (left == 0)
		return true;
	snprintf(events, sizeof(events), "%u unacknowledged event%s", left, left > 1 ? "s" : "");
	strict_report_unacked(dev, object, events);
	return false;
}

static bool some_cq_lacks_event(const struct verbs_device *dev)
{
	const struct context *context;
	const struct object *object;

	LIST_FOREACH (context, &dev->contexts, link) {
		LIST_FOREACH (object, &context->objects[OBJECT_CQ], link) {
			const struct cq *cq = object->memory;

			if (!object_is_disassociated(object) && cq->lacks_event &&
			    uroce_cq_has(cq->core, cq->solicited_only))
				return true;
		}
	}
	return false;
}

static void event_wait_expired(struct timer *timer)
{
	struct verbs_device *dev = container_of(timer, struct verbs_device, strict.event_timer);

	if (!some_cq_lacks_event(dev))
		return;
	strict_report(
		dev,
		(struct finding_subject){.word = STRICT_EXTRA_EVENT, 0, dev->strict.event_site},
		"a CQ still has completions from before it was armed, which raise no event. "
		"Poll until it is empty, or run with --strict=-" REASON_EXTRA_EVENT);
}

void strict_watch_event_wait(struct verbs_device *dev)
{
	struct transport *transport = dev->progress.transport;
	struct strict *strict = &dev->strict;

	strict->event_site = call_site_here();
	uroce_engine_begin(dev->engine);
	timer_set(&transport->wheel, &strict->event_timer, transport->now + EVENT_WAIT_NS);
	progress_before_sleep(&dev->progress);
}

void strict_init(struct verbs_device *dev)
{
	struct strict *strict = &dev->strict;
	struct strict_options options = strict->options;

	*strict = (struct strict){
		.options = options,
		.observer = {strict_checks(strict, STRICT_LATE_RECEIVE), on_rnr_retries_exceeded,
			     on_no_listener},
		.event_timer.expired = event_wait_expired,
	};
	TAILQ_INIT(&strict->held.qps);
	STAILQ_INIT(&strict->findings);
}

void strict_load(struct verbs_device *dev)
{
	const char *text = getenv(ENV_STRICT);
	char error[CONTROL_STRING_LENGTH];

	if (text == NULL)
		return;
	/* uroce-run has checked the text. */
	strict_options_parse(text, &dev->strict.options, error);
	strict_init(dev);
	findings_open();
}

static void print_in_progress_thread(void *dev)
{
	strict_print(dev);
}

void strict_start(struct verbs_device *dev)
{
	struct transport *transport = dev->progress.transport;

	if (!dev->strict.options.is_on)
		return;
	procfs_get();
	transport->observer = &dev->strict.observer;
	transport->memory->on_lost_pages = on_lost_pages;
	transport->memory->on_lost_pages_context = dev;
	dev->progress.before_sleep = print_in_progress_thread;
	dev->progress.before_sleep_context = dev;
}

void strict_stop(struct verbs_device *dev)
{
	if (!dev->strict.options.is_on)
		return;
	procfs_put();
	timer_remove(&dev->strict.held.timer);
	timer_remove(&dev->strict.event_timer);
}
