/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the device, and creates and connects RC QPs. */
#include "bench.h"

#define CQ_DEPTH 1024

struct device device_on(struct ibv_context *context)
{
	struct device device = {
		.pd = ibv_alloc_pd(context),
		.cq = ibv_create_cq(context, CQ_DEPTH, NULL, NULL, 0),
	};

	MUST(device.pd != NULL && device.cq != NULL);
	MUST(ibv_query_gid(context, PORT, GID_INDEX, &device.gid) == 0);
	return device;
}

struct device device_open(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context;

	MUST(list != NULL && list[0] != NULL);
	context = ibv_open_device(list[0]);
	MUST(context != NULL);
	ibv_free_device_list(list);
	return device_on(context);
}

struct ibv_qp_init_attr qp_init_for(const struct device *device, uint32_t depth, uint32_t sges)
{
	return (struct ibv_qp_init_attr){
		.send_cq = device->cq,
		.recv_cq = device->cq,
		.cap = {.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = sges,
			.max_recv_sge = 1},
		.qp_type = IBV_QPT_RC,
	};
}

struct ibv_qp *qp_create(const struct device *device, uint32_t depth, uint32_t sges)
{
	struct ibv_qp_init_attr init = qp_init_for(device, depth, sges);
	struct ibv_qp *qp = ibv_create_qp(device->pd, &init);

	MUST(qp != NULL);
	return qp;
}

void qp_connect(struct ibv_qp *qp, union ibv_gid gid, uint32_t qpn, uint8_t reads)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = qpn,
		.ah_attr = {.is_global = 1,
			    .port_num = PORT,
			    .grh = {.dgid = gid, .sgid_index = GID_INDEX, .hop_limit = 64}},
		.max_dest_rd_atomic = reads,
		.max_rd_atomic = reads,
		.timeout = 16,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]) == 0);
}
