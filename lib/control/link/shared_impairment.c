/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared_impairment.h"

#include <rte_common.h>

#include "device/settings.h"
#include "wire/roce.h"

/* The value of SETTING_IMPAIRMENT. Its state counts the frames for `nth`. */
struct stored_impairment {
	double percent[UROCE_IMPAIRMENTS];
	uint64_t seed;
	struct uroce_addr to;
	uint32_t delay_us;
	uint32_t qpn;
	uint32_t op;
	uint32_t nth;
	uint32_t seed_is_chosen;
};

_Static_assert(sizeof(struct stored_impairment) == 88, "it is part of the file's format");

static struct stats_setting load(struct uroce_device *device,
				 struct uroce_impair_settings *settings)
{
	struct stored_impairment stored;
	struct stats_setting setting = stats_setting_read(device_store(device), SETTING_IMPAIRMENT,
							  &stored, sizeof(stored));

	*settings = (struct uroce_impair_settings){
		.delay_us = RTE_MIN(stored.delay_us, (uint32_t)UROCE_IMPAIR_MAX_DELAY_US),
		.qpn = stored.qpn & QPN_MASK,
		.seed = stored.seed,
		.seed_is_chosen = stored.seed_is_chosen != 0,
		.to = stored.to,
		.op = stored.op,
		.nth = RTE_MIN(stored.nth, UROCE_IMPAIR_MAX_NTH),
	};
	for (unsigned int kind = 0; kind < UROCE_IMPAIRMENTS; kind++)
		if (stored.percent[kind] > 0 && stored.percent[kind] <= 100)
			settings->percent[kind] = stored.percent[kind];
	return setting;
}

uint32_t shared_impairment_load(struct uroce_device *device, struct uroce_impair_settings *settings)
{
	return load(device, settings).version;
}

int shared_impairment_store(struct uroce_device *device, uint32_t seen,
			    const struct uroce_impair_settings *settings)
{
	struct stored_impairment stored = {
		.seed = settings->seed,
		.to = settings->to,
		.delay_us = settings->delay_us,
		.qpn = settings->qpn,
		.op = settings->op,
		.nth = settings->nth,
		.seed_is_chosen = settings->seed_is_chosen,
	};

	memcpy(stored.percent, settings->percent, sizeof(stored.percent));
	return stats_setting_write(device_store(device), SETTING_IMPAIRMENT, seen, &stored,
				   sizeof(stored));
}

/* The application that shares a port impairs the frames that pass it, so its programs must not. */
static bool sends_through_shared_port(const struct uroce_link *link)
{
	return link->uplink_capacity != 0 && link->host_stack == NULL &&
	       link->procs->forwarders == 0;
}

static int set_wrapper(struct uroce_device *device, struct uroce_impair *impair,
		       const struct uroce_impair_settings *settings,
		       const struct uroce_impair_sharing *sharing)
{
	int error = uroce_impair_set_shared(impair, settings, sharing);

	if (error == 0)
		uroce_device_set_impaired(device, uroce_impair_is_on(settings));
	return error == -EALREADY ? 0 : uroce_device_count_error(device, error);
}

int shared_impairment_apply(struct uroce_device *device, struct uroce_impair *impair)
{
	struct uroce_impair_settings settings;
	struct stats_setting setting = load(device, &settings);
	const struct uroce_impair_sharing sharing = {
		.version = setting.version,
		.count = (uint64_t *)setting.state,
		.skips_uplink = sends_through_shared_port(uroce_device_link(device)),
	};

	return setting.version != 0 ? set_wrapper(device, impair, &settings, &sharing) : 0;
}

/* After a failure for lack of memory, the device's next poll of its link tries again. */
static void apply_on_change(struct uroce_device *device, void *impair)
{
	shared_impairment_apply(device, impair);
}

int shared_impairment_follow(struct uroce_device *device, struct uroce_impair *impair)
{
	device_set_settings_handler(device, apply_on_change, impair);
	return shared_impairment_apply(device, impair);
}

int shared_impairment_override(struct uroce_device *device, struct uroce_impair *impair,
			       const struct uroce_impair_settings *settings, uint32_t key)
{
	struct uroce_impair_settings overridden;
	struct uroce_impair_sharing sharing = {.version = load(device, &overridden).version};
	_Atomic uint64_t *count = NULL;
	int error = settings->nth != 0 ? stats_shared_count(device_store(device), key, &count) : 0;

	sharing.count = (uint64_t *)count;
	return error == 0 ? set_wrapper(device, impair, settings, &sharing) : error;
}
