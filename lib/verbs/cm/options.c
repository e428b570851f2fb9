/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of an id. */
#include "verbs/cm/cma.h"

#define LONGEST_ACK_TIMEOUT 31

static int set_option(struct cma_id *id, int name, const void *value, size_t length)
{
	bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
	int number;

	if (name < RDMA_OPTION_ID_TOS || name > RDMA_OPTION_ID_ACK_TIMEOUT)
		return -ENOSYS;
	if (value == NULL || length != (is_byte ? sizeof(uint8_t) : sizeof(int)))
		return -EINVAL;
	number = is_byte ? *(const uint8_t *)value : *(const int *)value;
	if (name == RDMA_OPTION_ID_TOS) {
		id->tos = number;
	} else if (name == RDMA_OPTION_ID_REUSEADDR) {
		if (number != 0 ? id->state == CMA_LISTENING : id->state != CMA_IDLE)
			return -EINVAL;
		id->reuses_address = number != 0;
		cma_port_update(id);
	} else if (name == RDMA_OPTION_ID_AFONLY) {
		if (id->state > CMA_BOUND)
			return -EINVAL;
		id->has_one_family = number != 0;
		/* If the port is in use by that family, it is rdma_listen that fails. */
		cma_port_update(id);
	} else {
		if (id->public.qp_type != IBV_QPT_RC || number > LONGEST_ACK_TIMEOUT)
			return -EINVAL;
		id->ack_timeout = number;
		id->has_ack_timeout = true;
	}
	return 0;
}

int rdma_set_option(struct rdma_cm_id *public, int level, int optname, void *optval, size_t optlen)
{
	struct cma_id *id = cma_id_of(public);

	if (level != RDMA_OPTION_ID)
		return fail_with_minus_one(level == RDMA_OPTION_IB ? -EOPNOTSUPP : -ENOSYS);
	return fail_with_minus_one(cma_enter(id)
					   ?: cma_leave(set_option(id, optname, optval, optlen)));
}
