/* SPDX-License-Identifier: BSD-3-Clause */
/* Queries of the device and its port. */
#include <string.h>

#include "base/host.h"
#include "verbs/device/inspect.h"
#include "verbs/dpdk/port.h"
#include "verbs/ibv/newer_abi.h"
#include "verbs/ibv/objects.h"

/* A locally administered OUI, which no vendor has. */
#define VENDOR_ID 0x027572
#define PART_ID 1
/* Reported for the objects that only memory limits. */
#define UNLIMITED (1 << 20)

/* Leaves `info` as it is where another process has the interface. */
static int query_core(struct verbs_device *dev, struct uroce_device_info *info)
{
	int error;

	if (dpdk_port_is_taken(&dev->config))
		return 0;
	error = device_start_and_enter(dev);
	if (error == 0) {
		uroce_device_query(dev->core, info);
		device_leave(dev);
	}
	return error;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	const int *caps = (const int *)device_of(context)->caps;

	*attr = (struct ibv_device_attr){
		.fw_ver = UROCE_VERSION,
		.node_guid = device_of(context)->config.guid,
		.sys_image_guid = device_of(context)->config.guid,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = 0xfffff000,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = PART_ID,
		.hw_ver = 1,
		.max_qp = caps[CAP_MAX_QP],
		.max_qp_wr = caps[CAP_MAX_QP_WR],
		.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
				    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_sge = caps[CAP_MAX_SGE],
		.max_sge_rd = caps[CAP_MAX_SGE],
		.max_cq = UNLIMITED,
		.max_cqe = MAX_CQ_DEPTH,
		.max_mr = caps[CAP_MAX_MR],
		.max_pd = UNLIMITED,
		.max_qp_rd_atom = caps[CAP_MAX_RD_ATOMIC],
		.max_res_rd_atom = caps[CAP_MAX_QP] * caps[CAP_MAX_RD_ATOMIC],
		.max_qp_init_rd_atom = caps[CAP_MAX_RD_ATOMIC],
		.atomic_cap = caps[CAP_ATOMICS] ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
		.max_mw = MAX_REGIONS,
		.max_mcast_grp = MAX_MULTICAST_MEMBERS,
		.max_mcast_qp_attach = caps[CAP_MAX_QP],
		.max_total_mcast_qp_attach = MAX_MULTICAST_MEMBERS,
		.max_ah = UNLIMITED,
		.max_srq = UNLIMITED,
		.max_srq_wr = caps[CAP_MAX_QP_WR],
		.max_srq_sge = caps[CAP_MAX_SGE],
		.max_pkeys = 1,
		.local_ca_ack_delay = 15,
		.phys_port_cnt = 1,
	};
	return 0;
}

static struct ibv_odp_caps odp_caps_with_paging(void)
{
	const uint32_t messages =
		IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;

	return (struct ibv_odp_caps){
		IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		{
			.rc_odp_caps = messages | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
				       IBV_ODP_SUPPORT_ATOMIC | ODP_SUPPORT_FLUSH |
				       ODP_SUPPORT_ATOMIC_WRITE,
			.uc_odp_caps = messages | IBV_ODP_SUPPORT_WRITE,
			.ud_odp_caps = messages,
		},
	};
}

/* The program's struct may be shorter or longer than ours, if it was built with other headers. */
static void copy_out(void *to, size_t room, const void *from, size_t size)
{
	memset(to, 0, room);
	memcpy(to, from, RTE_MIN(room, size));
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *result, size_t size)
{
	struct ibv_device_attr_ex attr = {
		.completion_timestamp_mask = INT64_MAX,
		.hca_core_clock = NS_PER_SECOND / 1000,
		.packet_pacing_caps = {1, UINT32_MAX,
				       1 << IBV_QPT_RC | 1 << IBV_QPT_UC | 1 << IBV_QPT_UD |
					       1 << IBV_QPT_XRC_SEND},
		.phys_port_cnt_ex = 1,
	};
	struct uroce_device_info info = {0};
	int error;

	if (input != NULL && input->comp_mask != 0)
		return fail_with_errno(-EINVAL);
	error = query_core(device_of(context), &info);
	if (error != 0)
		return fail_with_errno(error);
	ibv_query_device(context, &attr.orig_attr);
	attr.device_cap_flags_ex = attr.orig_attr.device_cap_flags | DEVICE_FLUSH_GLOBAL |
				   DEVICE_FLUSH_PERSISTENT | DEVICE_ATOMIC_WRITE;
	if (info.no_paging == NULL && device_of(context)->caps[CAP_ODP])
		attr.odp_caps = odp_caps_with_paging();
	if (attr.orig_attr.atomic_cap == IBV_ATOMIC_NONE)
		attr.odp_caps.per_transport_caps.rc_odp_caps &= ~IBV_ODP_SUPPORT_ATOMIC;
	attr.xrc_odp_caps = attr.odp_caps.per_transport_caps.rc_odp_caps;
	copy_out(result, size, &attr, sizeof(attr));
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *result,
		      size_t size)
{
	union port_attr attr = {0};
	struct description description;
	int error;

	if (port != PORT_NUMBER)
		return fail_with_errno(-EINVAL);
	error = device_inspect(device_of(context), &description, NULL);
	if (error != 0)
		return fail_with_errno(error);
	description_port(&description, &attr.ibv);
	attr.active_speed_ex = attr.ibv.active_speed;
	copy_out(result, size, &attr, sizeof(attr));
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *attr)
{
	return query_port(context, port, (struct ibv_port_attr *)attr,
			  offsetof(struct ibv_port_attr, port_cap_flags2));
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	struct verbs_device *dev = device_of(context);
	int error;

	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return fail_with_errno(-EINVAL);
	error = device_start_and_enter(dev);
	if (error != 0)
		return fail_with_errno(error);
	/* As on adapters, the whole clock is in tv_nsec. */
	values->raw_clock = (struct timespec){.tv_nsec = (long)uroce_engine_now(dev->engine)};
	device_leave(dev);
	return 0;
}

void query_add_ops(struct verbs_context *verbs)
{
	verbs->context.ops._compat_query_device = ibv_query_device;
	verbs->context.ops._compat_query_port = ibv_query_port;
	verbs->query_device_ex = query_device_ex;
	verbs->query_port = query_port;
	verbs->query_rt_values = query_rt_values;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	if (port != PORT_NUMBER || index != 0)
		return fail_with_minus_one(-ENOENT);
	*pkey = PKEY_DEFAULT;
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
	return fail_with_minus_one(port == PORT_NUMBER && pkey == PKEY_DEFAULT ? 0 : -ENOENT);
}
