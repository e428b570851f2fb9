/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An adapter reads a request's buffer some time after the post. So a strict post only writes its
 * WQE and notes the buffer's CRC. The core gets the request after some polls of the same thread,
 * at any other verb, or when a timer expires. If the CRC has changed by then, no byte has left, so
 * nothing can have told the program that the buffer was free.
 */
#include <time.h>

#include "base/process_stat.h"
#include "link/splitmix.h"
#include "transport/queues/post.h"
#include "uroce_times.h"
#include "verbs/ibv/objects.h"

/* A run of posts holds this many requests, and up to four times as many, or this many bytes. */
#define MIN_HELD 8
#define MAX_HELD_BYTES (UINT64_C(256) * 1024)
/* Requests wait for up to this many polls, and one time in LONG_WAIT_ODDS for far more. */
#define USUAL_POLLS 3
#define LONG_WAIT_POLLS 128
#define LONG_WAIT_ODDS 64
/* Without polls they wait this long, and up to four times as long. */
#define MIN_HOLD_NS (25 * NS_PER_US)
/* A call site's first requests wait far longer, which costs little and finds slower changes. */
#define FIRST_REQUESTS 4
#define FIRST_HOLD_NS (5 * NS_PER_MS)
/* A wait starts again while its thread waits for a CPU, but for no more than this in all. */
#define MAX_HOLD_NS (100 * NS_PER_MS)

struct request {
	struct call_site *site;
	uint32_t crc;
	bool has_crc;
};

struct strict_qp {
	struct qp *qp;
	TAILQ_ENTRY(strict_qp) link;
	uint32_t held;
	uint32_t unsignalled; /* requests since the latest signalled one */
	bool races_receive;   /* a held request does */
	/* Behind a fence, a buffer may rightly be filled by an earlier read. */
	bool has_fence;
	uint32_t fence_index;	   /* of the latest request that has one */
	struct request requests[]; /* beside the send queue's WQEs */
};

struct strict_qp *strict_qp_create(struct verbs_device *dev, struct qp *qp)
{
	size_t count = rte_align32pow2(RTE_MAX(qp->cap.max_send_wr, 1U));
	struct strict_qp *strict =
		device_calloc(dev, sizeof(*strict) + count * sizeof(*strict->requests));

	if (strict != NULL)
		strict->qp = qp;
	return strict;
}

static struct request *request_at(const struct qp *qp, uint32_t index)
{
	return &qp->strict->requests[index & qp->core->sq.mask];
}

struct call_site *strict_site_of_request(const struct qp *qp, uint32_t index)
{
	return request_at(qp, index)->site;
}

static uint32_t draw_below(struct strict *strict, uint32_t limit)
{
	return splitmix_at(strict->options.seed, strict->draws++) % limit;
}

static bool reads_buffer(const struct send_wqe *wqe)
{
	return !(wqe->flags & UROCE_SEND_INLINE) && !wqe_is_rd_atomic(wqe) && wqe->length != 0;
}

/* Whether the request is lost or fails if its receive is late. Holding it could hide that. */
static bool races_receive(const struct uroce_qp *core, const struct send_wqe *wqe)
{
	return wqe_consumes_receive(wqe) &&
	       (!core->type.reliable || core->attr.rnr_retry != RNR_RETRY_FOR_EVER);
}

static void check_buffers(struct verbs_device *dev, const struct strict_qp *strict)
{
	const struct uroce_qp *core = strict->qp->core;

	for (uint32_t index = core->sq.head; index != core->sq.head + strict->held; index++) {
		const struct request *request = request_at(strict->qp, index);
		const struct send_wqe *wqe = work_queue_at(&core->sq, index);
		uint32_t crc;

		if (!request->has_crc || !request_buffer_crc(core, wqe, &crc) ||
		    crc == request->crc)
			continue;
		strict_report(
			dev,
			(struct finding_subject){
				.word = STRICT_BUFFER_CHANGED, core->qpn, request->site},
			"QP %u's %s %#jx had its %u bytes at %#jx changed before the device read "
			"them. Wait for the completion first",
			core->qpn, wqe_operation(wqe) == OPERATION_SEND ? "send" : "write",
			(uintmax_t)wqe->wr_id, wqe->length, (uintmax_t)wqe->sges[0].addr);
	}
}

/* Gives the core all held requests. With `sends`, it also does what their posts would have done. */
static void release(struct verbs_device *dev, bool sends)
{
	struct held_sends *held = &dev->strict.held;
	struct strict_qp *strict;

	/* One QP's request may write into another's buffer, so all checks come first. */
	TAILQ_FOREACH (strict, &held->qps, link)
		check_buffers(dev, strict);
	timer_stop(&held->timer);
	atomic_store_explicit(&held->count, 0, memory_order_relaxed);
	held->bytes = 0;
	while ((strict = TAILQ_FIRST(&held->qps)) != NULL) {
		uint32_t count = strict->held;

		TAILQ_REMOVE(&held->qps, strict, link);
		strict->held = 0;
		strict->races_receive = false;
		qp_commit_sends(strict->qp->core, count);
		if (!sends)
			continue;
		/* The time for CRCs must not make a stream of requests look like lone ones. */
		if (qp_unpolled_requests(strict->qp->core) >= MIN_HELD)
			dev->progress.runs.last_call_ns = uroce_engine_now(dev->engine);
		progress_send_posts(&dev->progress, strict->qp->core, count);
	}
}

void strict_send_held_now(struct verbs_device *dev)
{
	uroce_engine_begin(dev->engine);
	release(dev, true);
	progress_step(&dev->progress);
}

void strict_send_held_for(struct verbs_device *dev, const struct uroce_qp *receiver)
{
	const struct strict_qp *strict;

	TAILQ_FOREACH (strict, &dev->strict.held.qps, link) {
		const struct uroce_qp *sender = strict->qp->core;

		if (strict->races_receive && (receiver == NULL || sender->type.datagram ||
					      sender->attr.peer_qpn == receiver->qpn)) {
			strict_send_held_now(dev);
			return;
		}
	}
}

/* A thread that has lost its CPU just after the post has had no chance to change the buffer. */
static bool poster_waits_for_cpu(struct held_sends *held)
{
	/* Linux makes a thread's clock ID from its thread ID. */
	pid_t thread = ~(held->poster_clock >> 3);
	uint64_t before = held->poster_cpu_ns;
	struct process_stat stat;
	struct timespec time;

	if (held->poster == &lock_self || clock_gettime(held->poster_clock, &time) != 0)
		return false;
	held->poster_cpu_ns = time.tv_sec * NS_PER_SECOND + time.tv_nsec;
	if (before != 0 && held->poster_cpu_ns - before >= MIN_HOLD_NS / 2)
		return false;
	return process_stat_read(thread, &stat) && (stat.state == 'R' || stat.state == 'D');
}

static void hold_expired(struct timer *timer)
{
	struct verbs_device *dev = container_of(timer, struct verbs_device, strict.held.timer);
	struct transport *transport = dev->progress.transport;
	struct held_sends *held = &dev->strict.held;
	uint64_t held_ns = transport->now - held->since;

	if (held_ns < MAX_HOLD_NS && poster_waits_for_cpu(held))
		timer_set(&transport->wheel, timer,
			  transport->now + RTE_MAX(held_ns / 2, 2 * MIN_HOLD_NS));
	else
		release(dev, false);
}

static void begin_hold(struct verbs_device *dev)
{
	struct transport *transport = dev->progress.transport;
	struct strict *strict = &dev->strict;
	struct held_sends *held = &strict->held;
	bool is_long = draw_below(strict, LONG_WAIT_ODDS) == 0;

	held->max_count = MIN_HELD + draw_below(strict, 3 * MIN_HELD);
	held->polls_left = 1 + draw_below(strict, is_long ? LONG_WAIT_POLLS : USUAL_POLLS);
	held->since = transport->now;
	held->usual_ns = MIN_HOLD_NS + draw_below(strict, 3 * MIN_HOLD_NS);
	/* In a stream, timers that keep waking the progress thread would take the program's CPU. */
	if (dev->progress.runs.is_pipelined)
		held->usual_ns += PROGRESS_TICK_NS;
	held->races_receive = false;
	held->timer.expired = hold_expired;
	timer_set(&transport->wheel, &held->timer, held->since + held->usual_ns);
}

static void adjust_hold(struct qp *qp, const struct send_wqe *wqe, const struct request *request)
{
	struct verbs_device *dev = qp->object.dev;
	struct transport *transport = dev->progress.transport;
	struct held_sends *held = &dev->strict.held;

	if (races_receive(qp->core, wqe)) {
		if (!held->races_receive)
			timer_set(&transport->wheel, &held->timer, held->since + held->usual_ns);
		held->races_receive = true;
		qp->strict->races_receive = true;
	} else if (!held->races_receive && request->has_crc &&
		   request->site->long_holds < FIRST_REQUESTS) {
		request->site->long_holds++;
		timer_set(&transport->wheel, &held->timer, held->since + FIRST_HOLD_NS);
	}
}

void strict_begin_post(struct verbs_device *dev)
{
	struct held_sends *held = &dev->strict.held;
	unsigned int count;

	engine_lock(&dev->lock);
	count = atomic_load_explicit(&held->count, memory_order_relaxed);
	if (count != 0 && count < held->max_count && held->bytes < MAX_HELD_BYTES)
		return;
	uroce_engine_begin(dev->engine);
	if (count != 0)
		release(dev, true);
}

static uint32_t slots_used(const struct qp *qp)
{
	return qp->core->sq.head + qp->strict->held - qp->core->req.wqe.polled;
}

static void check_stuck_queue(struct qp *qp, struct call_site *site)
{
	const struct uroce_qp *core = qp->core;
	uint32_t used = slots_used(qp);

	/* In the other states, each request is flushed with a completion. */
	if (!qp_can_send(core) || used == 0 || qp->strict->unsignalled < used)
		return;
	strict_report(qp->object.dev,
		      (struct finding_subject){.word = STRICT_QUEUE_STUCK, core->qpn, site},
		      "QP %u's send queue is full, and none of its %u requests is signalled, so no "
		      "slot will ever be freed",
		      core->qpn, used);
}

static void note_request(struct qp *qp, uint32_t index, struct call_site *site)
{
	struct strict *strict = &qp->object.dev->strict;
	const struct uroce_qp *core = qp->core;
	const struct send_wqe *wqe = work_queue_at(&core->sq, index);
	struct request *request = request_at(qp, index);

	if (wqe->flags & UROCE_SEND_FENCE) {
		qp->strict->has_fence = true;
		qp->strict->fence_index = index;
	} else if (qp->strict->fence_index - core->sq.tail > index - core->sq.tail) {
		qp->strict->has_fence = false;
	}
	request->site = site;
	request->has_crc = strict_checks(strict, STRICT_BUFFER_CHANGED) && reads_buffer(wqe) &&
			   !qp->strict->has_fence && request_buffer_crc(core, wqe, &request->crc);
	strict->held.bytes += wqe->length;
	qp->strict->unsignalled =
		wqe->flags & UROCE_SEND_SIGNALED ? 0 : qp->strict->unsignalled + 1;
	adjust_hold(qp, wqe, request);
}

int strict_post(struct qp *qp, const struct uroce_send_wr *wrs, unsigned int count,
		struct call_site *site)
{
	struct verbs_device *dev = qp->object.dev;
	struct held_sends *held = &dev->strict.held;
	struct strict_qp *strict = qp->strict;
	unsigned int total = atomic_load_explicit(&held->count, memory_order_relaxed);
	int error = qp_stage_sends(qp->core, strict->held, wrs, count);

	/* A batch needs room for all its requests. A full queue was checked when it filled. */
	if (error == -ENOMEM && count <= qp->cap.max_send_wr && slots_used(qp) < qp->core->sq.depth)
		check_stuck_queue(qp, site);
	if (error != 0 || count == 0)
		return error;
	if (total == 0)
		begin_hold(dev);
	/* Nothing orders the requests of different QPs. */
	if (strict->held == 0 && total != 0 && draw_below(&dev->strict, 2) == 0)
		TAILQ_INSERT_HEAD(&held->qps, strict, link);
	else if (strict->held == 0)
		TAILQ_INSERT_TAIL(&held->qps, strict, link);
	for (unsigned int i = 0; i < count; i++)
		note_request(qp, qp->core->sq.head + strict->held++, site);
	atomic_store_explicit(&held->count, total + count, memory_order_relaxed);
	if (slots_used(qp) == qp->core->sq.depth)
		check_stuck_queue(qp, site);
	return 0;
}

void strict_end_post(struct verbs_device *dev)
{
	struct held_sends *held = &dev->strict.held;

	held->poster = &lock_self;
	held->poster_cpu_ns = 0;
	pthread_getcpuclockid(pthread_self(), &held->poster_clock);
	progress_count_call(&dev->progress);
	if (!strict_checks(&dev->strict, STRICT_BUFFER_CHANGED))
		strict_send_held(dev);
	else if (dev->progress.state != PROGRESS_PASSIVE && held->timer.deadline != 0)
		progress_set_alarm(&dev->progress, held->timer.deadline + (1 << WHEEL_TICK_BITS));
	engine_unlock(&dev->lock);
	strict_print(dev);
}

void strict_count_poll(struct verbs_device *dev)
{
	struct held_sends *held = &dev->strict.held;

	if (atomic_load_explicit(&held->count, memory_order_relaxed) == 0)
		return;
	engine_lock(&dev->lock);
	if (held->count != 0 && held->poster == &lock_self && held->polls_left-- == 0) {
		uroce_engine_begin(dev->engine);
		release(dev, true);
	}
	engine_unlock(&dev->lock);
}
