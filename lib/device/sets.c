/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls on counter sets. Changes run on the engine that owns each QP. */
#include <errno.h>

#include "device/engine.h"
#include "device/groups/groups.h"
#include "stats/set.h"
#include "transport/qp/record.h"

unsigned int uroce_sets_auto_mode(const struct uroce_device *device)
{
	return settings_auto_mode(device->settings);
}

struct auto_mode_call {
	struct transport *transport;
	int error;
};

static void apply_auto_mode_on_engine(void *argument)
{
	struct auto_mode_call *call = argument;

	call->error = transport_apply_auto_mode(call->transport);
}

int device_apply_auto_mode(struct uroce_device *device)
{
	int error = 0;

	for (unsigned int i = 0; i < device->engine_count; i++) {
		struct auto_mode_call call = {.transport = &device->engines[i]->transport};

		uroce_engine_call(device->engines[i], apply_auto_mode_on_engine, &call);
		if (call.error != 0)
			error = call.error;
	}
	return error;
}

int uroce_sets_set_auto_mode(struct uroce_device *device, unsigned int mode)
{
	atomic_uint *changes = &device->settings->auto_changes;
	unsigned int seen = atomic_load(changes);
	unsigned int next;

	if (mode >= AUTO_MODES)
		return -EINVAL;
	do {
		next = (seen / AUTO_MODES + 1) * AUTO_MODES + mode;
	} while (!atomic_compare_exchange_weak(changes, &seen, next));
	return device_apply_auto_mode(device);
}

static int bind_qp(struct uroce_qp *qp, void *argument)
{
	uint32_t *set = argument;
	int error = qp_bind(qp, *set);

	if (qp->set_shard != NULL)
		*set = qp_set_number(qp);
	return error;
}

int uroce_set_bind(struct uroce_device *device, uint32_t qpn, uint32_t *set)
{
	return device_call_qp(device, qpn, bind_qp, set);
}

static int unbind_qp(struct uroce_qp *qp, void *argument)
{
	uint32_t *set = argument;

	if (qp->set_shard == NULL)
		return -EALREADY;
	*set = qp_set_number(qp);
	qp_unbind(qp);
	return 0;
}

int uroce_set_unbind(struct uroce_device *device, uint32_t qpn, uint32_t *set)
{
	return device_call_qp(device, qpn, unbind_qp, set);
}

unsigned int uroce_sets_list(struct uroce_device *device, uint32_t from,
			     struct uroce_set_info *sets, unsigned int max)
{
	uint64_t next = from;
	unsigned int count;

	for (count = 0; count < max; count++) {
		struct uroce_set_info *set = &sets[count];
		struct stats_set_info info;
		uint32_t number = stats_sets_next(&device->stats_store, next, &info);

		if (number == 0)
			break;
		next = number + UINT64_C(1);
		*set = (struct uroce_set_info){
			.number = number,
			.mode = info.rule.mode,
			.qps = info.members,
			.type = qp_type_of_set_kind(info.rule.kind),
			.pid = info.pid,
		};
		memcpy(set->program, info.program, sizeof(set->program) - 1);
	}
	return count;
}

bool uroce_sets_have(const struct uroce_stat_desc *desc)
{
	return desc->priv < CNT_PER_SET;
}

int uroce_set_read(struct uroce_device *device, uint32_t set, uint64_t *values)
{
	uint64_t slots[CNT_SLOTS] = {0};
	int error;

	if (!STATS_COUNTING)
		return -ENOTSUP;
	error = stats_set_read(&device->stats_store, set, slots);
	if (error != 0)
		return error;
	slab_group_pick_values(uroce_stats_provider(uroce_device_group(device, 0)), slots, values);
	return 0;
}
