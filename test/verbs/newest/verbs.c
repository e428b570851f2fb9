/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs that came after rdma-core 56. test_releases.py builds this with the newest headers. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#include "runner.h"

#define PAGE ((size_t)getpagesize())
#define GID_INDEX 1
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define DMA_BUF (IBV_REG_MR_MASK_FD | IBV_REG_MR_MASK_FD_OFFSET | IBV_REG_MR_MASK_IOVA)

#define assert_refused(call, error) assert_int_equal((errno = 0, call) == NULL ? errno : 0, error)

static struct ibv_context *context;
static struct ibv_pd *pd;

static int setup(void **state)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	context = ibv_open_device(list[0]);
	ibv_free_device_list(list);
	pd = ibv_alloc_pd(context);
	return pd == NULL;
}

static int teardown(void **state)
{
	return ibv_dealloc_pd(pd) != 0 || ibv_close_device(context) != 0;
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = {.is_global = 1, .port_num = 1, .grh.sgid_index = GID_INDEX},
	};

	assert_int_equal(ibv_query_gid(context, 1, GID_INDEX, &attr.ah_attr.grh.dgid), 0);
	assert_int_equal(
		ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
		0);
	attr.qp_state = IBV_QPS_RTR;
	assert_int_equal(ibv_modify_qp(qp, &attr,
				       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
					       IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
			 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(qp, &attr,
				       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
					       IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					       IBV_QP_TIMEOUT),
			 0);
}

/* Writes "uroce" with its terminator. */
static enum ibv_wc_status write_to(const struct ibv_mr *mr, uint64_t addr)
{
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1, .max_inline_data = 8},
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);
	struct ibv_send_wr *bad,
		wr = {
			.sg_list = &(struct ibv_sge){(uintptr_t)"uroce", sizeof("uroce"), 0},
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE,
			.wr.rdma = {addr, mr->rkey},
		};
	struct ibv_wc wc;

	connect_to_itself(qp);
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
	while (ibv_poll_cq(cq, 1, &wc) == 0)
		continue;
	assert_int_equal(ibv_destroy_qp(qp), 0);
	assert_int_equal(ibv_destroy_cq(cq), 0);
	return wc.status;
}

static void iova_counts_only_if_the_mask_names_it(void **state)
{
	static char bytes[64];
	struct ibv_mr_init_attr attr = {sizeof(bytes), ACCESS | IBV_ACCESS_RELAXED_ORDERING,
					IBV_REG_MR_MASK_ADDR, .iova = 0x7000, .addr = bytes};
	struct ibv_mr *mr = ibv_reg_mr_ex(pd, &attr);

	assert_ptr_equal(mr->addr, bytes);
	assert_int_equal(write_to(mr, (uintptr_t)&bytes[8]), IBV_WC_SUCCESS);
	assert_string_equal(&bytes[8], "uroce");
	assert_int_equal(ibv_dereg_mr(mr), 0);

	attr.comp_mask |= IBV_REG_MR_MASK_IOVA;
	mr = ibv_reg_mr_ex(pd, &attr);
	assert_int_equal(write_to(mr, 0x7020), IBV_WC_SUCCESS);
	assert_string_equal(&bytes[0x20], "uroce");
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void masks_that_name_no_plain_memory_are_refused(void **state)
{
	static const struct {
		uint64_t mask;
		int error;
	} rows[] = {
		{0, EINVAL},
		{IBV_REG_MR_MASK_IOVA, EINVAL},
		{IBV_REG_MR_MASK_BUF, EINVAL},
		{IBV_REG_MR_MASK_FD, EINVAL},
		{IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_FD_OFFSET, EINVAL},
		{IBV_REG_MR_MASK_ADDR | DMA_BUF, EINVAL},
		{DMA_BUF, EOPNOTSUPP},
		{IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_DMAH, EOPNOTSUPP},
		{IBV_REG_MR_MASK_ADDR | UINT64_C(1) << 40, EOPNOTSUPP},
	};
	char byte;

	FOR_EACH (row, rows) {
		struct ibv_mr_init_attr attr = {1, ACCESS, row->mask, .addr = &byte};

		runner_case("mask %#llx", (unsigned long long)row->mask);
		assert_refused(ibv_reg_mr_ex(pd, &attr), row->error);
	}
}

static void part_of_a_buffer_takes_writes(void **state)
{
	struct ibv_buf *buffer;
	char *bytes = ibv_alloc_buf(pd, 3 * PAGE, &buffer);
	struct ibv_mr *mr = ibv_reg_buf_mr(pd, buffer, bytes + PAGE, 2 * PAGE, ACCESS);

	assert_int_equal((uintptr_t)bytes % PAGE, 0);
	assert_int_equal(write_to(mr, (uintptr_t)bytes + PAGE), IBV_WC_SUCCESS);
	assert_string_equal(bytes + PAGE, "uroce");
	assert_ptr_equal(mr->addr, bytes + PAGE);
	assert_int_equal(mr->length, 2 * PAGE);
	assert_int_equal(ibv_export_buf_dmabuf_fd(buffer), -1);
	assert_int_equal(errno, ENODATA);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	ibv_free_buf(buffer);
}

static void buffer_registers_only_within_itself_and_its_domain(void **state)
{
	struct ibv_pd *other = ibv_alloc_pd(context);
	struct ibv_buf *buffer;
	char *bytes = ibv_alloc_buf(pd, 100, &buffer);

	assert_refused(ibv_reg_buf_mr(other, buffer, bytes, 100, ACCESS), EINVAL);
	assert_refused(ibv_reg_buf_mr(pd, buffer, bytes, 101, ACCESS), EINVAL);
	assert_refused(ibv_reg_buf_mr(pd, buffer, bytes + 101, 0, ACCESS), EINVAL);
	assert_refused(ibv_reg_buf_mr(pd, buffer, bytes - 1, 2, ACCESS), EINVAL);
	assert_refused(ibv_reg_buf_mr(pd, buffer, bytes + 1, SIZE_MAX, ACCESS), EINVAL);
	ibv_free_buf(buffer);
	assert_refused(ibv_alloc_buf(pd, SIZE_MAX, &buffer), ENOMEM);
	assert_non_null(ibv_alloc_buf(pd, 0, &buffer));
	ibv_free_buf(buffer);
	assert_int_equal(ibv_dealloc_pd(other), 0);
}

static void parent_domain_may_allow_unprotected_buffers(void **state)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC,
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(context, &attr);
	struct ibv_buf *buffer;
	char *bytes = ibv_alloc_buf(parent, PAGE, &buffer);
	struct ibv_mr *mr = ibv_reg_buf_mr(parent, buffer, bytes, PAGE, ACCESS);

	assert_int_equal(write_to(mr, (uintptr_t)bytes), IBV_WC_SUCCESS);
	assert_int_equal(ibv_dereg_mr(mr), 0);
	ibv_free_buf(buffer);
	assert_int_equal(ibv_dealloc_pd(parent), 0);
}

static void port_has_100_gbps(void **state)
{
	uint64_t speed;

	assert_int_equal(ibv_query_port_speed(context, 1, &speed), 0);
	assert_int_equal(speed, 1000);
	assert_int_equal(ibv_query_port_speed(context, 2, &speed), EINVAL);
	assert_int_equal(ibv_query_port_speed(context, 257, &speed), EINVAL);
}

static void grown_structures_are_filled_to_their_ends(void **state)
{
	struct ibv_port_attr port;

	memset(&port, 0xff, sizeof(port));
	assert_int_equal(ibv_query_port(context, 1, &port), 0);
	assert_true(port.active_speed_ex == 0 || port.active_speed_ex == port.active_speed);
}

static void what_the_device_lacks_is_refused(void **state)
{
	struct ibv_comp_cntr_caps caps;

	assert_refused(ibv_alloc_dmah(context, &(struct ibv_dmah_init_attr){0}), EOPNOTSUPP);
	assert_refused(ibv_create_comp_cntr(context, &(struct ibv_comp_cntr_init_attr){0}),
		       EOPNOTSUPP);
	assert_int_equal(ibv_query_comp_cntr_caps(context, &caps), EOPNOTSUPP);
}

TOPIC("newer_verbs", fixture_test(iova_counts_only_if_the_mask_names_it),
      fixture_test(masks_that_name_no_plain_memory_are_refused),
      fixture_test(part_of_a_buffer_takes_writes),
      fixture_test(buffer_registers_only_within_itself_and_its_domain),
      fixture_test(parent_domain_may_allow_unprotected_buffers), fixture_test(port_has_100_gbps),
      fixture_test(grown_structures_are_filled_to_their_ends),
      fixture_test(what_the_device_lacks_is_refused))
