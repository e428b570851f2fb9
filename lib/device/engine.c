/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates an engine, and runs its step. */
#include "device/engine.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "device/rx/rx.h"
#include "transport/congestion/window.h"
#include "transport/local/local.h"
#include "transport/tx/batching.h"
#include "transport/xrc/xrc.h"

/* A sleep overruns by the timer slack and the wake-up, so it ends this early for a due frame. */
#define OVERSLEEP_NS (100 * NS_PER_US)

/* A step of a ping-pong receives the peer's message, and the ACK of its own last message. */
#define PINGPONG_FRAMES 2
#define CYCLES_SHIFT 24

static uint64_t cycles_per_ns_of(const struct uroce_clock *clock)
{
	uint64_t hz = clock->hz != 0 ? clock->hz : NS_PER_SECOND;

	return ((unsigned __int128)hz << CYCLES_SHIFT) / NS_PER_SECOND;
}

static int init_transport(struct uroce_engine *engine, unsigned int index, unsigned int burst)
{
	struct uroce_device *device = engine->device;
	unsigned int slab_writer = device->stats_store.first_own + stats_slab_of_engine(index);
	const struct transport_config config = {
		.index = index,
		.burst = burst,
		.clock = &engine->clock,
		.link = device->link,
		.allocator = &device->allocator,
		.net = &device->net,
		.memory = &device->memory,
		.shared = &device->shared,
		.settings = device->settings,
		.stats_store = &device->stats_store,
		.writer = device->stats_store.first_own + index,
		.slab = stats_store_bank(&device->stats_store, slab_writer)->slab,
	};

	return transport_init(&engine->transport, &config);
}

int engine_create(struct uroce_device *device, unsigned int index, unsigned int burst,
		  struct uroce_engine **result)
{
	struct uroce_engine *engine = host_alloc(&device->allocator, sizeof(*engine));
	int error;

	if (engine == NULL)
		return -ENOMEM;
	engine->device = device;
	engine->clock = device->clock;
	engine->cycles_per_ns = cycles_per_ns_of(&device->clock);
	engine->flushes_cheaply = device->link->flushes_cheaply;
	engine->outermost = device->link->queues[index];
	engine->queue = engine->outermost;
	engine->down_queue.base.ops = &down_queue_ops;
	engine->doorbell = -1;
	engine->setting_changes = &device->stats_store.head->setting_changes;
	bottleneck_init(&engine->bottleneck, &device->allocator,
			device->stats_store.first_own + index);
	engine->bottleneck.clock = device_bottleneck_clock(device);

	error = init_transport(engine, index, burst);
	if (error != 0)
		goto fail;
	engine->began_ns = engine->transport.now;
	engine->outermost->slab = engine->transport.port.slab;
	engine->bottleneck.base.slab = engine->transport.port.slab;

	engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (engine->doorbell < 0) {
		error = -errno;
		goto fail;
	}
	if (device->link->queue_count > 1) {
		engine->inbox = engine_create_inbox(&device->allocator);
		if (engine->inbox == NULL) {
			error = -ENOMEM;
			goto fail;
		}
	}
	*result = engine;
	return 0;
fail:
	engine_destroy(engine);
	return error;
}

void engine_destroy(struct uroce_engine *engine)
{
	const struct uroce_allocator *allocator = &engine->device->allocator;
	struct uroce_frame frame;

	if (engine->handoff_count != 0)
		engine_release(engine, engine->rx.handoff, engine->handoff_count);
	while (engine->inbox != NULL &&
	       rte_ring_sc_dequeue_elem(engine->inbox, &frame, sizeof(frame)) == 0)
		engine_release(engine, &frame, 1);
	bottleneck_discard(&engine->bottleneck);
	if (engine->doorbell >= 0)
		close(engine->doorbell);
	transport_fini(&engine->transport);
	host_free(allocator, engine->inbox);
	host_free(allocator, engine);
}

/* Puts the bottleneck above engine->queue, for as long as it is needed. */
static __rte_noinline struct uroce_link_queue *choose_bottleneck(struct uroce_engine *engine)
{
	struct bottleneck *bottleneck = &engine->bottleneck;
	struct transport *transport = &engine->transport;
	struct device_peer_exits *exits = &engine->device->peer_exits;

	if (settings_link_is_down(transport->settings))
		port_count(&transport->port, DROP_LINK_DOWN, bottleneck_discard(bottleneck));
	if (exits->awaited_frames != 0 && bottleneck->departed >= exits->awaited_frames) {
		exits->awaited_frames = 0;
		uroce_engine_post(engine, &exits->work);
	}
	if (bottleneck->settings.mbps == 0 && bottleneck_is_empty(bottleneck) &&
	    window_end_bottleneck(transport)) {
		engine->has_bottleneck = false;
		return engine->queue;
	}
	if (bottleneck->inner != engine->queue) {
		transport_flush(transport);
		bottleneck->inner = engine->queue;
	}
	return &bottleneck->base;
}

/* Skips the wrapping drivers that have nothing to do, or puts in down_queue if the link is down. */
static inline void choose_queue(struct uroce_engine *engine)
{
	struct uroce_link_queue *queue = engine->outermost;

	for (;;) {
		/* Pairs with the driver's store to `shortcut`. */
		struct uroce_link_queue *inner =
			__atomic_load_n(&queue->shortcut, __ATOMIC_ACQUIRE);

		if (inner == NULL)
			break;
		queue = inner;
	}
	engine->queue = queue;
	if (unlikely(engine->has_bottleneck))
		queue = choose_bottleneck(engine);
	if (unlikely(settings_link_is_down(engine->transport.settings)))
		queue = &engine->down_queue.base;
	if (likely(queue == engine->transport.port.queue))
		return;
	/* Frames that were reserved between two steps still lie in the old queue. */
	transport_flush(&engine->transport);
	engine->transport.port.queue = queue;
}

inline void uroce_engine_begin(struct uroce_engine *engine)
{
	struct transport *transport = &engine->transport;
	uint64_t now = host_now(&engine->clock);
	uint64_t cycles = ((unsigned __int128)(now - engine->began_ns) * engine->cycles_per_ns) >>
			  CYCLES_SHIFT;

	/* The previous step's time is counted here, which saves reading the clock at its end. */
	port_count(&transport->port, engine->was_busy ? CNT_BUSY_CYCLES : CNT_IDLE_CYCLES, cycles);
	engine->began_ns = now;
	transport->now = now;
	transport_update_optional_counters(transport);
	if (unlikely(atomic_load_explicit(engine->setting_changes, memory_order_relaxed) !=
		     engine->setting_changes_seen))
		engine_apply_settings(engine);
	choose_queue(engine);
}

unsigned int uroce_engine_send(struct uroce_engine *engine)
{
	struct transport *transport = &engine->transport;
	unsigned int sent = transport_send(transport);

	transport_flush(transport);
	engine->was_busy = sent != 0;
	return sent;
}

bool uroce_engine_step(struct uroce_engine *engine)
{
	struct transport *transport = &engine->transport;
	unsigned int done;

	uroce_engine_begin(engine);
	done = rx_poll(engine);
	transport->rx_is_behind = done >= transport->burst;
	if (unlikely(engine->queue->forwarded != 0)) {
		done += engine->queue->forwarded;
		engine->queue->forwarded = 0;
		transport->port.dirty = true;
	}
	transport->requests_first = done <= PINGPONG_FRAMES && engine->flushes_cheaply;
	if (unlikely(transport->tx.may_hold != 0))
		transport_plan_holding(transport, done);
	if (unlikely(!fault_queue_is_idle(transport->faults)))
		done += transport_reap_faults(transport);
	if (atomic_load_explicit(&engine->work, memory_order_relaxed) != NULL)
		done += engine_run_work(engine);
	/* Timers don't count in `done`, or one with nothing to do would keep the loop awake. */
	wheel_run(&transport->wheel, transport->now);
	if (engine->hook != NULL && engine->hook(engine->hook_context))
		done++;
	done += transport_send(transport);
	transport->tx.holds = 0;
	transport_flush(transport);
	engine->was_busy = done != 0;
	port_count(&transport->port, engine->was_busy ? CNT_BUSY_POLLS : CNT_EMPTY_POLLS, 1);
	return engine->was_busy;
}

void uroce_engine_set_hook(struct uroce_engine *engine, bool (*hook)(void *), void *context)
{
	engine->hook = hook;
	engine->hook_context = context;
}

struct transport *engine_transport(struct uroce_engine *engine)
{
	return &engine->transport;
}

uint64_t uroce_engine_now(const struct uroce_engine *engine)
{
	return engine->transport.now;
}

uint64_t uroce_engine_next_timer(const struct uroce_engine *engine)
{
	uint64_t next = transport_next_timer(&engine->transport, engine->handoff_count != 0);
	uint64_t wait_ns = engine->transport.port.wait_ns; /* until a delayed frame is due */

	if (unlikely(!bottleneck_is_empty(&engine->bottleneck)) && engine->handoff_count == 0)
		next = RTE_MIN(next,
			       engine->transport.now + bottleneck_wait_ns(&engine->bottleneck));
	if (wait_ns == 0)
		return next;
	return RTE_MIN(next, engine->transport.now + wait_ns - RTE_MIN(wait_ns, OVERSLEEP_NS));
}

int uroce_cq_create(struct uroce_engine *engine, uint32_t depth, struct uroce_cq **cq)
{
	return cq_create(&engine->transport, depth, cq);
}

int uroce_srq_create(struct uroce_engine *engine, struct uroce_pd *pd,
		     const struct uroce_srq_attr *attr, void *context, struct uroce_srq **srq)
{
	return srq_create(&engine->transport, pd, attr, context, srq);
}

int uroce_xrcd_open(struct uroce_device *device, int descriptor, int flags,
		    struct uroce_xrcd **xrcd)
{
	return xrcd_open(&device->engines[0]->transport, descriptor, flags, xrcd);
}

int uroce_xrc_qp_create(struct uroce_engine *engine, struct uroce_xrcd *xrcd, void *context,
			struct uroce_qp **qp)
{
	return xrc_target_create(&engine->transport, xrcd, context, qp);
}

int uroce_xrc_qp_open(struct uroce_engine *engine, struct uroce_xrcd *xrcd, uint32_t qpn,
		      void *context, struct uroce_qp **qp)
{
	return xrc_target_open(&engine->transport, xrcd, qpn, context, qp);
}
