/* SPDX-License-Identifier: BSD-3-Clause */
/* An id's options. */
#include "verbs/cm/cma.h"

#define MAX_ACK_TIMEOUT 31

static int set_option(struct cma_id *id, uint32_t name, const void *value, size_t length)
{
	bool is_byte = name == RDMA_OPTION_ID_TOS || name == RDMA_OPTION_ID_ACK_TIMEOUT;
	int number;

	if (name > RDMA_OPTION_ID_ACK_TIMEOUT)
		return -ENOSYS;
	if (value == NULL || length != (is_byte ? sizeof(uint8_t) : sizeof(int)))
		return -EINVAL;
	number = is_byte ? *(const uint8_t *)value : *(const int *)value;

	switch (name) {
	case RDMA_OPTION_ID_TOS:
		id->tos = number;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		/* As on Linux: set it until the id listens, or clear it until it is bound. */
		if (number != 0 && id->state == CMA_LISTENING)
			return -EINVAL;
		if (number == 0 && id->state != CMA_IDLE)
			return -EINVAL;
		id->reuseaddr = number != 0;
		cma_port_update(id);
		return 0;
	case RDMA_OPTION_ID_AFONLY:
		if (id->state > CMA_BOUND)
			return -EINVAL;
		id->afonly = number != 0;
		/* If the other family has the port in use, it is rdma_listen that fails. */
		cma_port_update(id);
		return 0;
	case RDMA_OPTION_ID_ACK_TIMEOUT:
		if (!cma_is_reliable(id) || number > MAX_ACK_TIMEOUT)
			return -EINVAL;
		id->ack_timeout = number;
		id->has_ack_timeout = true;
		return 0;
	default:
		return -ENOSYS;
	}
}

int cma_set_option(struct cma_command *command)
{
	const struct rdma_ucm_set_option *option = &command->in.set_option;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const void *value = (const void *)(uintptr_t)option->optval;

	if (option->level != RDMA_OPTION_ID)
		return option->level == RDMA_OPTION_IB ? -EOPNOTSUPP : -ENOSYS;
	return set_option(command->id, option->optname, value, option->optlen);
}
