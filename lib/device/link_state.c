/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the link's state and the shared settings, and sets the link up or down on request. */
#include "base/trace.h"
#include "device/engine.h"
#include "transport/local/direct.h"
#include "uroce_times.h"

static uint64_t sum_engines(const struct uroce_device *device, enum counter counter)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < device->engine_count; i++)
		sum += atomic_load_explicit(&device->engines[i]->transport.port.slab[counter],
					    memory_order_relaxed);
	return sum;
}

static void look_for_own_faults(struct uroce_device *device, bool up, uint64_t now)
{
	struct uroce_link_losses losses = device->link->ops->losses(device->link);
	struct own_faults *faults = &device->shared.own_faults;
	const uint64_t totals[OWN_FAULTS] = {
		[OWN_FAULT_LINK_DOWN] = faults->totals[OWN_FAULT_LINK_DOWN] + !up,
		[OWN_FAULT_NO_MBUF] = losses.no_buffer + sum_engines(device, CNT_SEND_NO_MBUF),
		[OWN_FAULT_SEND_ERROR] = losses.unsent + sum_engines(device, CNT_SEND_ERR),
		[OWN_FAULT_MALFORMED] = sum_engines(device, DROP_MALFORMED),
		[OWN_FAULT_BAD_CHECKSUM] = sum_engines(device, DROP_BAD_ICRC) +
					   sum_engines(device, DROP_BAD_UDP_CHECKSUM),
		[OWN_FAULT_PORT_ERROR] = losses.errors,
		[OWN_FAULT_RING_FULL] = losses.missed,
	};

	/* A slab may have the counts of an earlier process, and the port those of its start. */
	own_faults_update(faults, totals, device->link_state.has_polled ? now : 0);
}

static void poll_link(struct uroce_device *device)
{
	struct device_link_state *state = &device->link_state;
	struct transport *transport = &device->engines[0]->transport;
	uint64_t carrier_changes = atomic_load(&device->priv->carrier_changes);
	struct uroce_link_status status = device->link->ops->status(device->link);
	bool up = status.up && !settings_link_is_down(device->settings);
	bool is_shared = stats_store_is_shared(&device->stats_store);

	/* This fails if another process has seen a change since, and so has the later news. */
	if (is_shared && (carrier_changes % 2 == 0) != status.up)
		atomic_compare_exchange_strong(&device->priv->carrier_changes, &carrier_changes,
					       carrier_changes + 1);
	if (atomic_exchange(&state->up, up) != up) {
		/*
		 * Every process would count the change, so a shared device takes the count from the
		 * store.
		 */
		if (!up && !is_shared)
			port_count(&transport->port, CNT_LINK_DOWNED, 1);
		trace_link_state(device->name, up);
		if (state->has_polled)
			LOG_AT(PORT, NOTICE, "%s: the link is %s", device->name,
			       up ? "up" : "down");
		transport_raise_event(transport,
				      up ? UROCE_ASYNC_PORT_ACTIVE : UROCE_ASYNC_PORT_ERR, device,
				      NULL);
	}
	atomic_store(&device->shared.speed, status.speed);
	look_for_own_faults(device, up, transport->now);
	if (is_shared) {
		/* This process may have been stopped when it was asked to apply a new mode. */
		if (transport->auto_changes != atomic_load(&device->settings->auto_changes))
			transport_apply_auto_mode(transport);
		/* A process may have changed a setting, and died before it raised the count. */
		transport_sync_optional_counters(&device->engines[0]->transport);
		device_expire_bottleneck(device);
		engine_apply_settings(device->engines[0]);
		direct_poll(transport);
	}
	if (state->poll_handler != NULL)
		state->poll_handler(state->poll_context);
	timer_set(&transport->wheel, &state->timer, transport->now + LINK_POLL_NS);
}

static void poll_link_on_timer(struct timer *timer)
{
	poll_link(container_of(timer, struct uroce_device, link_state.timer));
}

void device_watch_link(struct uroce_device *device)
{
	device->link_state.timer.expired = poll_link_on_timer;
	poll_link(device);
	device->link_state.has_polled = true;
}

void uroce_device_set_poll_handler(struct uroce_device *device, void (*handler)(void *context),
				   void *context)
{
	device->link_state.poll_handler = handler;
	device->link_state.poll_context = context;
}

static void poll_link_on_call(void *device)
{
	poll_link(device);
}

static void poll_link_now(struct uroce_device *device)
{
	if (!device_is_reader(device))
		uroce_engine_call(device->engines[0], poll_link_on_call, device);
}

void uroce_device_set_link(struct uroce_device *device, bool up)
{
	_Atomic uint64_t *changes = &device->settings->link_changes;
	uint64_t seen = atomic_load(changes);

	/* The count of changes is even while the link is up. */
	while ((seen % 2 == 0) != up && !atomic_compare_exchange_weak(changes, &seen, seen + 1))
		;
	poll_link_now(device);
}

int uroce_device_sync_settings(struct uroce_device *device)
{
	poll_link_now(device);
	return device_apply_auto_mode(device);
}
