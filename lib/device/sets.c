/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets, as other threads see and change them. */
#include <errno.h>

#include "device/engine.h"
#include "device/groups/groups.h"
#include "stats/set.h"
#include "transport/qp/record.h"

unsigned int uroce_sets_auto_mode(const struct uroce_device *device)
{
	return settings_auto_mode(&device->notes->settings);
}

struct sweep {
	struct transport *transport;
	int error;
};

static void follow_auto_mode(void *argument)
{
	struct sweep *sweep = argument;

	sweep->error = transport_apply_auto_mode(sweep->transport) ?: sweep->error;
}

int device_apply_auto_mode(struct uroce_device *device)
{
	struct sweep sweep = {0};

	for (unsigned int i = 0; i < device->engine_count; i++) {
		sweep.transport = &device->engines[i]->transport;
		uroce_engine_call(device->engines[i], follow_auto_mode, &sweep);
	}
	return sweep.error;
}

int uroce_sets_set_auto_mode(struct uroce_device *device, unsigned int mode)
{
	atomic_uint *changes = &device->notes->settings.auto_changes;
	unsigned int seen = atomic_load(changes);

	if (mode >= AUTO_MODES)
		return -EINVAL;
	while (!atomic_compare_exchange_weak(changes, &seen,
					     (seen / AUTO_MODES + 1) * AUTO_MODES + mode))
		;
	return device_apply_auto_mode(device);
}

static int bind_qp(struct uroce_qp *qp, void *set)
{
	int error = qp_bind(qp, *(uint32_t *)set);

	if (qp->set_shard != NULL)
		*(uint32_t *)set = qp_set_number(qp);
	return error;
}

int uroce_set_bind(struct uroce_device *device, uint32_t qpn, uint32_t *set)
{
	return device_call_qp(device, qpn, bind_qp, set);
}

static int unbind_qp(struct uroce_qp *qp, void *set)
{
	if (qp->set_shard == NULL)
		return -EALREADY;
	*(uint32_t *)set = qp_set_number(qp);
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
	struct stats_set_info info;
	unsigned int count = 0;
	uint32_t number;

	for (uint64_t next = from;
	     count < max && (number = stats_sets_next(&device->stats_store, next, &info)) != 0;
	     next = number + UINT64_C(1)) {
		struct uroce_set_info *set = &sets[count++];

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
	int error = STATS_COUNTING ? stats_set_read(&device->stats_store, set, slots) : -ENOTSUP;

	if (error == 0)
		slab_group_values(uroce_stats_provider(device->groups[0]), slots, values);
	return error;
}
