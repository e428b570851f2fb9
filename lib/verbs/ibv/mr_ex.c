/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_reg_mr_ex and ibv_reg_buf_mr, the newer ways to register memory. */
#include <stdbool.h>

#include "verbs/fail.h"
#include "verbs/ibv/newer_abi.h"

#define KNOWN_FIELDS                                                                               \
	(MR_HAS_IOVA | MR_HAS_ADDR | MR_HAS_FD | MR_HAS_FD_OFFSET | MR_HAS_DMAH | MR_HAS_BUF)

static bool buffer_has_range(const struct buffer *buffer, const void *addr, size_t length)
{
	size_t offset = (uintptr_t)addr - (uintptr_t)buffer->addr;

	return offset <= buffer->size && length <= buffer->size - offset;
}

static int check_init_attr(const struct ibv_pd *pd, const struct mr_init_attr *attr)
{
	uint64_t mask = attr->comp_mask;

	if (mask & ~(uint64_t)KNOWN_FIELDS)
		return -EOPNOTSUPP;
	if (mask & MR_HAS_FD) {
		if ((mask & ~MR_HAS_DMAH) != (MR_HAS_FD | MR_HAS_FD_OFFSET | MR_HAS_IOVA))
			return -EINVAL;
		return -EOPNOTSUPP; /* a dma-buf */
	}
	if (!(mask & MR_HAS_ADDR) || (mask & MR_HAS_FD_OFFSET))
		return -EINVAL;
	if (mask & MR_HAS_DMAH)
		return -EOPNOTSUPP;
	if ((mask & MR_HAS_BUF) &&
	    (attr->buf->pd != pd || !buffer_has_range(attr->buf, attr->addr, attr->length)))
		return -EINVAL;
	return 0;
}

struct ibv_mr *reg_mr_ex(struct ibv_pd *pd, struct mr_init_attr *attr)
{
	int error = check_init_attr(pd, attr);
	uint64_t iova;

	if (error != 0)
		return fail_with_null(error);
	iova = attr->comp_mask & MR_HAS_IOVA ? attr->iova : (uintptr_t)attr->addr;
	return ibv_reg_mr_iova2(pd, attr->addr, attr->length, iova, attr->access);
}

struct ibv_mr *reg_buf_mr(struct ibv_pd *pd, struct buffer *buffer, void *addr, size_t length,
			  int access)
{
	struct mr_init_attr attr = {
		.length = length,
		.access = access,
		.comp_mask = MR_HAS_ADDR | MR_HAS_BUF,
		.addr = addr,
		.buf = buffer,
	};

	return reg_mr_ex(pd, &attr);
}
