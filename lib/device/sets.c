/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets, as other threads see and change them. */
#include <errno.h>

#include "device/engine.h"
#include "device/groups/groups.h"
#include "transport/qp.h"

unsigned int uroce_sets_auto_mode(const struct uroce_device *device)
{
	return atomic_load(&device->shared.auto_mode);
}

struct sweep {
	struct transport *transport;
	int error;
};

static void follow_auto_mode(void *argument)
{
	struct sweep *sweep = argument;

	for (uint32_t slot = 0; slot < sweep->transport->slots_end; slot++)
		if (sweep->transport->qps[slot] != NULL)
			sweep->error =
				qp_follow_auto_mode(sweep->transport->qps[slot]) ?: sweep->error;
}

int uroce_sets_set_auto_mode(struct uroce_device *device, unsigned int mode)
{
	struct sweep sweep = {0};

	if (mode & ~(UROCE_AUTO_TYPE | UROCE_AUTO_PID))
		return -EINVAL;
	atomic_store(&device->shared.auto_mode, mode);
	for (unsigned int i = 0; i < device->engine_count; i++) {
		sweep.transport = &device->engines[i]->transport;
		uroce_engine_call(device->engines[i], follow_auto_mode, &sweep);
	}
	return sweep.error;
}

static int bind_qp(struct uroce_qp *qp, void *set)
{
	int error = qp_bind(qp, *(uint32_t *)set);

	if (qp->set != NULL)
		*(uint32_t *)set = qp->set->info.number;
	return error;
}

int uroce_set_bind(struct uroce_device *device, uint32_t qpn, uint32_t *set)
{
	return device_call_qp(device, qpn, bind_qp, set);
}

static int unbind_qp(struct uroce_qp *qp, void *set)
{
	if (qp->set == NULL)
		return -EALREADY;
	*(uint32_t *)set = qp->set->info.number;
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
	unsigned int count = 0;
	struct stats_set_info info;

	for (; count < max && stats_sets_list(&device->shared.sets, from, &info, 1) != 0;
	     from = info.number + 1)
		sets[count++] = (struct uroce_set_info){
			.number = info.number,
			.mode = info.mode,
			.qps = info.members,
			.type = info.key >> 32,
			.pid = (uint32_t)info.key,
		};
	return count;
}

bool uroce_sets_have(const struct uroce_stat_desc *desc)
{
	return desc->priv < CNT_PER_SET;
}

int uroce_set_read(struct uroce_device *device, uint32_t set, uint64_t *values)
{
	uint64_t slots[CNT_SLOTS] = {0};
	int error = STATS_COUNTING ? stats_set_read(&device->shared.sets, set, slots) : -ENOTSUP;

	if (error == 0)
		slab_group_values(uroce_stats_provider(device->groups[0]), slots, values);
	return error;
}
