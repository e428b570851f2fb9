/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/engine.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A sleep overruns by the timer slack and a wake-up, so poll for the end of a link's delay. */
#define OVERSLEEP_NS (100 * NS_PER_US)

/* A message, and the ACK of our last one. */
#define FRAMES_OF_A_DIALOGUE 2
#define CYCLES_SHIFT 24

int engine_create(struct uroce_device *device, unsigned int index, unsigned int burst,
		  struct uroce_engine **result)
{
	struct uroce_engine *engine = host_alloc(&device->allocator, sizeof(*engine));
	struct transport_config config = {
		.index = index,
		.burst = burst,
		.now = host_now(&device->clock),
		.link = device->link,
		.allocator = &device->allocator,
		.net = &device->net,
		.memory = &device->memory,
		.shared = &device->shared,
		.settings = &device->notes->settings,
		.stats_store = &device->stats_store,
		.writer = device->stats_store.first_own + index,
		.slab = stats_slab(&device->stats_store.slabs,
				   device->stats_store.first_own + stats_writer_for(index)),
	};
	int error;

	if (engine == NULL)
		return -ENOMEM;
	engine->device = device;
	engine->clock = device->clock;
	engine->flushes_cheaply = device->link->flushes_cheaply;
	engine->cycles_per_ns =
		((unsigned __int128)(device->clock.hz ?: NS_PER_SECOND) << CYCLES_SHIFT) /
		NS_PER_SECOND;
	engine->outermost = engine->queue = device->link->queues[index];
	engine->blocker.base.ops = &blocker_ops;
	engine->outermost->slab = config.slab;
	error = transport_init(&engine->transport, &config);
	engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (engine->doorbell < 0)
		error = -errno;
	if (error == 0 && device->link->queue_count > 1) {
		engine->inbox = engine_create_inbox(&device->allocator);
		error = engine->inbox != NULL ? 0 : -ENOMEM;
	}
	if (error != 0) {
		engine_destroy(engine);
		return error;
	}
	*result = engine;
	return 0;
}

void engine_destroy(struct uroce_engine *engine)
{
	const struct uroce_allocator *allocator = &engine->device->allocator;
	struct uroce_link_queue *queue = engine->transport.port.queue;
	struct uroce_frame frame;

	if (engine->held_count != 0)
		queue->ops->release(queue, engine->held, engine->held_count);
	while (engine->inbox != NULL &&
	       rte_ring_sc_dequeue_elem(engine->inbox, &frame, sizeof(frame)) == 0)
		queue->ops->release(queue, &frame, 1);
	if (engine->doorbell >= 0)
		close(engine->doorbell);
	transport_fini(&engine->transport);
	host_free(allocator, engine->inbox);
	host_free(allocator, engine);
}

static inline void choose_queue(struct uroce_engine *engine)
{
	struct uroce_link_queue *queue = engine->outermost;
	struct uroce_link_queue *inner;

	/* Pairs with the driver's change of it. */
	while ((inner = __atomic_load_n(&queue->shortcut, __ATOMIC_ACQUIRE)) != NULL)
		queue = inner;
	engine->queue = queue;
	if (unlikely(settings_link_is_down(engine->transport.settings)))
		queue = &engine->blocker.base;
	if (likely(queue == engine->transport.port.queue))
		return;
	/* What was sent between two steps still lies with the old one. */
	transport_flush(&engine->transport);
	engine->transport.port.queue = queue;
}

/* A step's time is known when the next begins, which saves reading the clock twice. */
inline void uroce_engine_begin(struct uroce_engine *engine)
{
	struct transport *transport = &engine->transport;
	uint64_t now = host_now(&engine->clock);

	port_count(&transport->port, engine->was_busy ? CNT_BUSY_CYCLES : CNT_IDLE_CYCLES,
		   (unsigned __int128)(now - transport->now) * engine->cycles_per_ns >>
			   CYCLES_SHIFT);
	transport->now = now;
	transport->counts_optional = STATS_COUNTING && settings_have_optional(transport->settings);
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
	done = engine_receive(engine);
	transport->requests_first = done <= FRAMES_OF_A_DIALOGUE && engine->flushes_cheaply;
	if (unlikely(!fault_queue_is_idle(transport->faults)))
		done += transport_reap_faults(transport);
	if (atomic_load_explicit(&engine->work, memory_order_relaxed) != NULL)
		done += engine_run_work(engine);
	/* Timers are left out of `done`: one that found nothing to do must not keep us awake. */
	wheel_run(&transport->wheel, transport->now);
	if (engine->hook != NULL)
		done += engine->hook(engine->hook_context);
	done += transport_send(transport);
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

uint64_t uroce_engine_now(const struct uroce_engine *engine)
{
	return engine->transport.now;
}

uint64_t uroce_engine_next_timer(const struct uroce_engine *engine)
{
	uint64_t next = transport_next_timer(&engine->transport, engine->held_count != 0);
	uint64_t wait_ns = engine->transport.port.wait_ns;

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
