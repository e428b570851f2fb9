/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ibv_modify_qp and ibv_query_qp. The core checks each transition. This file checks the attributes
 * that only the verbs have.
 */
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/ibv/objects.h"
#include "wire/psn.h"

#define PORT_ATTRS (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define MIGRATION_ATTRS (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define VERBS_ONLY_ATTRS                                                                           \
	(PORT_ATTRS | MIGRATION_ATTRS | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY)
#define KNOWN_ATTRS (((IBV_QP_DEST_QPN << 1) - 1) | IBV_QP_RATE_LIMIT)
#define RETRY_MASK 7
#define RNR_TIMER_MASK 31

/* Which of VERBS_ONLY_ATTRS and the rate limit Linux's qp_state_table allows an RC QP. */
static const int allowed_attrs[IBV_QPS_ERR + 1][IBV_QPS_ERR + 1] = {
	[IBV_QPS_RESET][IBV_QPS_INIT] = PORT_ATTRS,
	[IBV_QPS_INIT][IBV_QPS_INIT] = PORT_ATTRS,
	[IBV_QPS_INIT][IBV_QPS_RTR] = IBV_QP_PKEY_INDEX | IBV_QP_ALT_PATH,
	[IBV_QPS_RTR][IBV_QPS_RTS] = IBV_QP_CUR_STATE | MIGRATION_ATTRS | IBV_QP_RATE_LIMIT,
	[IBV_QPS_RTS][IBV_QPS_RTS] = IBV_QP_CUR_STATE | MIGRATION_ATTRS | IBV_QP_RATE_LIMIT,
	[IBV_QPS_RTS][IBV_QPS_SQD] = IBV_QP_EN_SQD_ASYNC_NOTIFY,
	[IBV_QPS_SQD][IBV_QPS_RTS] = IBV_QP_CUR_STATE | MIGRATION_ATTRS,
	[IBV_QPS_SQD][IBV_QPS_SQD] = PORT_ATTRS | MIGRATION_ATTRS,
	[IBV_QPS_SQE][IBV_QPS_RTS] = IBV_QP_CUR_STATE,
};

static bool mask_is_valid(int mask, enum ibv_qp_type type, enum ibv_qp_state from,
			  enum ibv_qp_state to)
{
	int allowed = allowed_attrs[from][to];

	if (qp_type_info(type)->datagram)
		allowed &= ~MIGRATION_ATTRS;
	if (!qp_type_info(type)->reliable && from == IBV_QPS_SQD)
		allowed &= ~IBV_QP_PORT;
	/* Linux adds the port to a path that is set after RTR. So only RC can have a new one. */
	if ((mask & IBV_QP_AV) && to != IBV_QPS_RTR)
		mask |= IBV_QP_PORT;
	if (from == IBV_QPS_RESET && to == IBV_QPS_INIT && (mask & PORT_ATTRS) != PORT_ATTRS)
		return false;
	return (mask & (VERBS_ONLY_ATTRS | IBV_QP_RATE_LIMIT) & ~allowed) == 0;
}

static bool values_are_valid(const struct ibv_qp_attr *attr, int mask, enum ibv_qp_state from)
{
	if ((mask & IBV_QP_PORT) && attr->port_num != PORT_NUMBER)
		return false;
	if ((mask & IBV_QP_AV) && attr->ah_attr.port_num != PORT_NUMBER)
		return false;
	if ((mask & IBV_QP_PKEY_INDEX) && attr->pkey_index != 0)
		return false;
	if ((mask & IBV_QP_CUR_STATE) && attr->cur_qp_state != from)
		return false;
	if ((mask & IBV_QP_PATH_MTU) &&
	    (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096))
		return false;
	return !(mask & IBV_QP_PATH_MIG_STATE) || attr->path_mig_state <= IBV_MIG_ARMED;
}

static bool depths_are_valid(const struct ibv_qp_attr *attr, int mask, uint32_t limit)
{
	return (!(mask & IBV_QP_MAX_QP_RD_ATOMIC) || attr->max_rd_atomic <= limit) &&
	       (!(mask & IBV_QP_MAX_DEST_RD_ATOMIC) || attr->max_dest_rd_atomic <= limit);
}

static bool has_cap_net_raw(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(CAP_NET_RAW)].effective & CAP_TO_MASK(CAP_NET_RAW));
}

static int check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state from)
{
	enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : from;

	if (mask & ~KNOWN_ATTRS)
		return -EOPNOTSUPP;
	if (to > IBV_QPS_ERR || !mask_is_valid(mask, qp->ibv.qp_type, from, to) ||
	    !values_are_valid(attr, mask, from) ||
	    !depths_are_valid(attr, mask, qp->object.dev->caps[CAP_MAX_RD_ATOMIC]))
		return -EINVAL;
	if ((mask & IBV_QP_QKEY) && (attr->qkey & QKEY_CONTROLLED) && !has_cap_net_raw())
		return -EPERM;
	return mask & IBV_QP_ALT_PATH ? -EOPNOTSUPP : 0;
}

/*
 * Linux does not check the numbers that are masked here, and adapters keep what fits their fields.
 * Nor does it compare the path's MTU with the link's.
 */
static struct uroce_qp_attr attr_from_verbs(const struct verbs_device *dev,
					    const struct ibv_qp_attr *attr,
					    const struct uroce_ah_attr *path)
{
	return (struct uroce_qp_attr){
		.state = (enum uroce_qp_state)attr->qp_state,
		.access = attr->qp_access_flags &
			  ~(dev->caps[CAP_ATOMICS] ? 0 : IBV_ACCESS_REMOTE_ATOMIC),
		.peer = path->peer,
		.source = path->source,
		.flow_label = path->flow_label,
		.traffic_class = path->traffic_class,
		.hop_limit = path->hop_limit,
		.peer_qpn = attr->dest_qp_num & QPN_MASK,
		.mtu = RTE_MIN(roce_mtu_of_code(attr->path_mtu),
			       roce_mtu_for_link(dev->config.mtu)),
		.rq_psn = attr->rq_psn & PSN_MASK,
		.sq_psn = attr->sq_psn & PSN_MASK,
		.qkey = attr->qkey,
		.rate_limit_kbps = attr->rate_limit,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.min_rnr_timer = attr->min_rnr_timer & RNR_TIMER_MASK,
		.timeout = attr->timeout,
		.retry = attr->retry_cnt & RETRY_MASK,
		.rnr_retry = attr->rnr_retry & RETRY_MASK,
	};
}

static struct path_extras extras_of(const struct ibv_ah_attr *path)
{
	return (struct path_extras){path->dlid, path->sl, path->src_path_bits, path->static_rate,
				    path->grh.sgid_index};
}

static struct ibv_ah_attr path_to_verbs(const struct uroce_qp_attr *attr,
					const struct path_extras *extras)
{
	struct ibv_ah_attr path = {
		.grh.flow_label = attr->flow_label,
		.grh.sgid_index = extras->sgid_index,
		.grh.hop_limit = attr->hop_limit,
		.grh.traffic_class = attr->traffic_class,
		.dlid = extras->dlid,
		.sl = extras->sl,
		.src_path_bits = extras->src_path_bits,
		.static_rate = extras->static_rate,
		.is_global = true,
		.port_num = PORT_NUMBER,
	};

	memcpy(&path.grh.dgid, &attr->peer, sizeof(path.grh.dgid));
	return uroce_addr_is_none(&attr->peer) ? (struct ibv_ah_attr){0} : path;
}

/* On the local device, a connection may be from an address of the host that has no GID. */
static void use_connection_source(struct verbs_device *dev, struct uroce_ah_attr *path,
				  uint32_t peer_qpn)
{
	const struct uroce_addr *source =
		uroce_cm_source_toward(uroce_device_cm(dev->core), &path->peer, peer_qpn);

	if (source != NULL && gid_table_find(&dev->gids, source) < 0)
		path->source = *source;
}

static int modify_qp(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct verbs_device *dev = qp->object.dev;
	struct uroce_ah_attr path = {0};
	struct uroce_qp_status status;
	struct uroce_qp_attr change;
	int error;

	uroce_qp_query(qp->core, &status);
	error = check_modify(qp, attr, mask, (enum ibv_qp_state)status.attr.state);
	if (error == 0 && (mask & IBV_QP_AV))
		error = path_from_verbs(dev, &attr->ah_attr, &path);
	if (error != 0)
		return error;
	if (mask & IBV_QP_AV)
		use_connection_source(dev, &path,
				      mask & IBV_QP_DEST_QPN ? attr->dest_qp_num
							     : status.attr.peer_qpn);
	/* This is set first, because an idle QP drains within uroce_qp_modify. */
	if (status.attr.state == UROCE_QP_RTS)
		qp->en_sqd_async_notify =
			(mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify;
	change = attr_from_verbs(dev, attr, &path);
	error = uroce_qp_modify(qp->core, &change, mask & ~VERBS_ONLY_ATTRS);
	if (error != 0)
		return error;
	if (mask & IBV_QP_AV)
		qp->path = extras_of(&attr->ah_attr);
	if (mask & IBV_QP_PATH_MIG_STATE)
		qp->path_mig_state = attr->path_mig_state;
	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		qp->path_mig_state = IBV_MIG_MIGRATED;
	if (mask & IBV_QP_STATE)
		qp->ibv.state = attr->qp_state;
	return 0;
}

int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct qp *qp = qp_of(ibv);
	const struct qp_type_info *type = qp_type_info(ibv->qp_type);
	int error = object_enter(&qp->object);

	/* Linux lets either end of XRC be given RC's attributes, and ignores the other end's. */
	if (type->reliable)
		mask &= ~(qp_types[UROCE_QP_RC].attrs & ~type->attrs);
	if (error == 0) {
		error = modify_qp(qp, attr, mask);
		device_leave(qp->object.dev);
	}
	return fail_with_errno(error);
}

int qp_limit_rate(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	if (attr->comp_mask != 0)
		return fail_with_errno(-EINVAL);
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){.rate_limit = attr->rate_limit},
			     IBV_QP_RATE_LIMIT);
}

/* Another handle, perhaps in another process, may have given an XRC target its path. */
static void follow_source(struct qp *qp, const struct uroce_addr *source)
{
	int index = gid_table_find(&qp->object.dev->gids, source);

	if (index >= 0)
		qp->path.sgid_index = index;
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *result, int mask,
		 struct ibv_qp_init_attr *init)
{
	struct qp *qp = qp_of(ibv);
	struct uroce_qp_status status;
	const struct uroce_qp_attr *attr = &status.attr;
	int error = object_enter(&qp->object);

	if (error != 0)
		return fail_with_errno(error);
	uroce_qp_query(qp->core, &status);
	if (ibv->qp_type == IBV_QPT_XRC_RECV)
		follow_source(qp, &attr->source);
	*result = (struct ibv_qp_attr){
		.qp_state = (enum ibv_qp_state)attr->state,
		.cur_qp_state = (enum ibv_qp_state)attr->state,
		.path_mtu = roce_mtu_code(attr->mtu),
		.path_mig_state = qp->path_mig_state,
		.qkey = attr->qkey,
		.rq_psn = attr->rq_psn,
		.sq_psn = attr->sq_psn,
		.dest_qp_num = attr->peer_qpn,
		.qp_access_flags = attr->access,
		.cap = qp->cap,
		.ah_attr = path_to_verbs(attr, &qp->path),
		.sq_draining = status.draining,
		.max_rd_atomic = attr->max_rd_atomic,
		.max_dest_rd_atomic = attr->max_dest_rd_atomic,
		.min_rnr_timer = attr->min_rnr_timer,
		.port_num = attr->state != UROCE_QP_RESET ? PORT_NUMBER : 0,
		.timeout = attr->timeout,
		.retry_cnt = attr->retry,
		.rnr_retry = attr->rnr_retry,
		.rate_limit = attr->rate_limit_kbps,
	};
	*init = (struct ibv_qp_init_attr){
		.qp_context = ibv->qp_context,
		.send_cq = ibv->send_cq,
		.recv_cq = ibv->recv_cq,
		.srq = ibv->srq,
		.cap = qp->cap,
		.qp_type = ibv->qp_type,
		.sq_sig_all = qp->sq_sig_all,
	};
	if (mask & IBV_QP_STATE)
		ibv->state = result->qp_state;
	device_leave(qp->object.dev);
	return 0;
}
