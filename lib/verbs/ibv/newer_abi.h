/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ABI that came after rdma-core 44, up to 65. The installed headers may or may not declare it,
 * so it has names of our own here, and each function is given its real name for the linker.
 */
#pragma once

#include <infiniband/verbs.h>

#define SYMBOL(name) __asm__(#name)

/* enum ibv_mr_init_attr_mask */
enum {
	MR_HAS_IOVA = 1 << 0,
	MR_HAS_ADDR = 1 << 1,
	MR_HAS_FD = 1 << 2,
	MR_HAS_FD_OFFSET = 1 << 3,
	MR_HAS_DMAH = 1 << 4,
	MR_HAS_BUF = 1 << 5,
};

/* struct ibv_buf, which is opaque to programs */
struct buffer {
	struct ibv_pd *pd;
	void *addr;
	size_t size;
};

/* struct ibv_mr_init_attr. A program's may end after the last field that its mask names. */
struct mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
	void *dmah;
	struct buffer *buf;
};

/* Older headers end struct ibv_port_attr before active_speed_ex. */
union port_attr {
	struct ibv_port_attr ibv;
	struct {
		char before[offsetof(struct ibv_port_attr, port_cap_flags2) + sizeof(uint16_t)];
		uint32_t active_speed_ex;
	};
};

/* Older headers end struct ibv_qp_ex before wr_flush. */
union qp_ex {
	struct ibv_qp_ex ibv;
	struct {
		char before[offsetof(struct ibv_qp_ex, wr_atomic_write) + sizeof(void (*)(void))];
		void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t key, uint64_t addr, size_t length,
				 uint8_t type, uint8_t level);
	};
};

/* enum ibv_qp_create_send_ops_flags */
#define QP_EX_WITH_FLUSH (1 << 11)

/* enum ibv_odp_transport_cap_bits */
#define ODP_SUPPORT_FLUSH (1 << 6)
#define ODP_SUPPORT_ATOMIC_WRITE (1 << 7)

/* Bits of device_cap_flags_ex that only the kernel's headers name. */
#define DEVICE_FLUSH_GLOBAL (UINT64_C(1) << 38)
#define DEVICE_FLUSH_PERSISTENT (UINT64_C(1) << 39)
#define DEVICE_ATOMIC_WRITE (UINT64_C(1) << 40)

/* mr_ex.c and buffer.c */
struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr) SYMBOL(ibv_reg_mr_ex);
struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, struct buffer *buffer, void *addr, size_t length,
			  int access) SYMBOL(ibv_reg_buf_mr);
void *alloc_buf(struct ibv_pd *pd, size_t size, struct buffer **result) SYMBOL(ibv_alloc_buf);
void free_buf(struct buffer *buffer) SYMBOL(ibv_free_buf);
int export_buf_dmabuf_fd(struct buffer *buffer) SYMBOL(ibv_export_buf_dmabuf_fd);

/* speed.c */
int query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
	SYMBOL(ibv_query_port_speed);

/* unsupported.c */
void *alloc_dmah(struct ibv_context *context, void *attr) SYMBOL(ibv_alloc_dmah);
int dealloc_dmah(void *dmah) SYMBOL(ibv_dealloc_dmah);
int dm_export_dmabuf_fd(struct ibv_dm *dm) SYMBOL(ibv_dm_export_dmabuf_fd);
int query_comp_cntr_caps(struct ibv_context *context, void *caps, size_t size)
	SYMBOL(_ibv_query_comp_cntr_caps);
void *create_comp_cntr(struct ibv_context *context, void *attr) SYMBOL(ibv_create_comp_cntr);
int destroy_comp_cntr(void *counter) SYMBOL(ibv_destroy_comp_cntr);
int set_comp_cntr(void *counter, uint64_t value) SYMBOL(ibv_set_comp_cntr);
int set_err_comp_cntr(void *counter, uint64_t value) SYMBOL(ibv_set_err_comp_cntr);
int inc_comp_cntr(void *counter, uint64_t amount) SYMBOL(ibv_inc_comp_cntr);
int inc_err_comp_cntr(void *counter, uint64_t amount) SYMBOL(ibv_inc_err_comp_cntr);
int read_comp_cntr(void *counter, uint64_t *value) SYMBOL(ibv_read_comp_cntr);
int read_err_comp_cntr(void *counter, uint64_t *value) SYMBOL(ibv_read_err_comp_cntr);
int qp_attach_comp_cntr(struct ibv_qp *qp, void *counter, void *attr)
	SYMBOL(ibv_qp_attach_comp_cntr);
