/* SPDX-License-Identifier: BSD-3-Clause */
#include "device/settings.h"

#include "device/engine.h"

const struct stats_store *device_store(const struct uroce_device *device)
{
	return &device->stats_store;
}

void device_set_settings_handler(struct uroce_device *device, device_settings_handler *handler,
				 void *context)
{
	device->link_state.settings_handler = handler;
	device->link_state.settings_context = context;
}

const struct uroce_clock *device_bottleneck_clock(const struct uroce_device *device)
{
	/* Processes may each have a clock of their own. */
	return stats_store_is_shared(&device->stats_store) ? &uroce_monotonic_clock
							   : &device->clock;
}

void engine_apply_settings(struct uroce_engine *engine)
{
	struct uroce_device *device = engine->device;
	struct bottleneck *bottleneck = &engine->bottleneck;
	struct bottleneck_settings settings;
	struct stats_setting setting;

	/* Read before the settings, so that a change meanwhile causes another call. */
	engine->setting_changes_seen = stats_setting_changes(&device->stats_store);
	if (engine->transport.index == 0 && device->link_state.settings_handler != NULL)
		device->link_state.settings_handler(device, device->link_state.settings_context);

	setting = bottleneck_load(&device->stats_store, &settings);
	if (setting.version == engine->bottleneck_version)
		return;
	engine->bottleneck_version = setting.version;
	bottleneck_configure(bottleneck, settings, setting.state, host_now(bottleneck->clock));
	if (settings.mbps != 0) {
		engine->has_bottleneck = true;
		atomic_store_explicit(&device->had_bottleneck, true, memory_order_relaxed);
	}
}

static bool temporary_bottleneck_has_owner(const struct stats_store *store)
{
	for (unsigned int i = 0; i < stats_store_writer_count(store); i++)
		if (process_priv_of(store, i)->owns_bottleneck && stats_store_is_alive(store, i))
			return true;
	return false;
}

void device_expire_bottleneck(struct uroce_device *device)
{
	const struct stats_store *store = &device->stats_store;
	struct stored_bottleneck stored;
	uint32_t seen =
		stats_setting_read(store, SETTING_BOTTLENECK, &stored, sizeof(stored)).version;

	/* A new owner writes the setting after its flag, so either we see it or our write fails. */
	if (stored.temporary.mbps != 0 && !temporary_bottleneck_has_owner(store))
		device_set_bottleneck(device, seen, stored.lasting);
}

uint32_t device_get_bottleneck(struct uroce_device *device, struct bottleneck_settings *settings)
{
	device_expire_bottleneck(device);
	return bottleneck_load(&device->stats_store, settings).version;
}

int device_set_bottleneck(struct uroce_device *device, uint32_t seen,
			  struct bottleneck_settings settings)
{
	const struct stored_bottleneck stored = {.lasting = settings};

	return stats_setting_write(&device->stats_store, SETTING_BOTTLENECK, seen, &stored,
				   sizeof(stored));
}

int device_set_temporary_bottleneck(struct uroce_device *device,
				    struct bottleneck_settings settings)
{
	const struct stats_store *store = &device->stats_store;
	struct stored_bottleneck stored;
	int error;

	process_priv_of(store, store->first_own)->owns_bottleneck = true;
	do {
		struct stats_setting setting =
			stats_setting_read(store, SETTING_BOTTLENECK, &stored, sizeof(stored));

		stored.temporary = settings;
		error = stats_setting_write(store, SETTING_BOTTLENECK, setting.version, &stored,
					    sizeof(stored));
	} while (error == -EAGAIN);
	return error;
}

uint64_t device_bottleneck_depth(const struct uroce_device *device)
{
	struct bottleneck_settings settings;
	struct stats_setting setting = bottleneck_load(&device->stats_store, &settings);
	uint64_t free_at;

	if (settings.mbps == 0)
		return 0;
	settings = bottleneck_resolve(settings);
	/* Read before the clock, or a pause between the two would make the queue look longer. */
	free_at = atomic_load(setting.state);
	return bottleneck_depth(&settings, free_at, host_now(device_bottleneck_clock(device)));
}
