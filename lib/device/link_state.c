/* SPDX-License-Identifier: BSD-3-Clause */
/* Watches the link, and takes it down on request. */
#include "device/engine.h"
#include "uroce_times.h"

static void poll_link(struct timer *timer)
{
	struct uroce_device *device = container_of(timer, struct uroce_device, link_timer);
	struct transport *transport = &device->engines[0]->transport;
	struct uroce_link_status status = device->link->ops->status(device->link);
	bool up = status.up && !settings_link_is_down(transport->settings);
	bool is_shared = stats_store_is_shared(&device->stats_store);

	if (atomic_exchange(&device->up, up) != up) {
		/* Each process of a shared device would count it, so there the switch does. */
		port_count(&transport->port, CNT_LINK_DOWNED, !up && !is_shared);
		transport_raise_event(transport,
				      up ? UROCE_ASYNC_PORT_ACTIVE : UROCE_ASYNC_PORT_ERR, device,
				      NULL);
	}
	atomic_store(&device->shared.speed, status.speed);
	/* This process may have been stopped when it was told. */
	if (is_shared && transport->auto_changes != atomic_load(&transport->settings->auto_changes))
		transport_apply_auto_mode(transport);
	if (device->link_poll_handler != NULL)
		device->link_poll_handler();
	timer_set(&transport->wheel, timer, transport->now + LINK_POLL_NS);
}

void device_watch_link(struct uroce_device *device)
{
	device->link_timer.expired = poll_link;
	poll_link(&device->link_timer);
}

static void look_again(void *device)
{
	device_watch_link(device);
}

static void follow_link(struct uroce_device *device)
{
	if (device->engine_count != 0)
		uroce_engine_call(device->engines[0], look_again, device);
}

void uroce_device_set_link(struct uroce_device *device, bool up)
{
	_Atomic uint64_t *changes = &device->notes->settings.link_changes;
	uint64_t seen = atomic_load(changes);

	while (seen % 2 == up && !atomic_compare_exchange_weak(changes, &seen, seen + 1))
		;
	follow_link(device);
}

int uroce_device_sync_settings(struct uroce_device *device)
{
	follow_link(device);
	return device_apply_auto_mode(device);
}
