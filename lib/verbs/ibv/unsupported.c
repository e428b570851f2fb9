/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported verbs that uroce lacks. An inline verb fails by itself when its op is NULL. */
#include "verbs/ibv/newer_abi.h"
#include "verbs/ibv/objects.h"

struct ibv_context *ibv_import_device(int descriptor)
{
	return fail_with_null(-EOPNOTSUPP);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t handle)
{
	return fail_with_null(-EOPNOTSUPP);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	return fail_with_null(-EOPNOTSUPP);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t handle)
{
	return fail_with_null(-EOPNOTSUPP);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int descriptor, int access)
{
	return fail_with_null(-EOPNOTSUPP);
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t mac[ETHERNET_LL_SIZE], uint16_t *vlan)
{
	return -fail_with_errno(-EOPNOTSUPP);
}

void *alloc_dmah(struct ibv_context *context, void *attr)
{
	return fail_with_null(-EOPNOTSUPP);
}

int dealloc_dmah(void *dmah)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int dm_export_dmabuf_fd(struct ibv_dm *dm)
{
	return fail_with_minus_one(-EOPNOTSUPP);
}

int query_comp_cntr_caps(struct ibv_context *context, void *caps, size_t size)
{
	return fail_with_errno(-EOPNOTSUPP);
}

void *create_comp_cntr(struct ibv_context *context, void *attr)
{
	return fail_with_null(-EOPNOTSUPP);
}

int destroy_comp_cntr(void *counter)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int set_comp_cntr(void *counter, uint64_t value)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int set_err_comp_cntr(void *counter, uint64_t value)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int inc_comp_cntr(void *counter, uint64_t amount)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int inc_err_comp_cntr(void *counter, uint64_t amount)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int read_comp_cntr(void *counter, uint64_t *value)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int read_err_comp_cntr(void *counter, uint64_t *value)
{
	return fail_with_errno(-EOPNOTSUPP);
}

int qp_attach_comp_cntr(struct ibv_qp *qp, void *counter, void *attr)
{
	return fail_with_errno(-EOPNOTSUPP);
}
