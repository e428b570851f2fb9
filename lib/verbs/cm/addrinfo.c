/* SPDX-License-Identifier: BSD-3-Clause */
/* rdma_getaddrinfo. On RoCE it gives only addresses, and no route or connection data. */
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

static int copy_address(struct sockaddr **to, socklen_t *to_length, const struct sockaddr *from,
			socklen_t length)
{
	if (from == NULL || length == 0 || *to != NULL)
		return 0;
	*to = malloc(length);
	if (*to == NULL)
		return -1;
	memcpy(*to, from, length);
	*to_length = length;
	return 0;
}

/* Where the hints give only one of the QP type and the port space, the other follows. */
static void choose_service(struct rdma_addrinfo *info, const struct rdma_addrinfo *hints)
{
	bool is_datagram = hints->ai_qp_type == IBV_QPT_UD || hints->ai_port_space == RDMA_PS_UDP ||
			   hints->ai_port_space == RDMA_PS_IPOIB;

	info->ai_qp_type = hints->ai_qp_type;
	if (info->ai_qp_type == 0)
		info->ai_qp_type = is_datagram ? IBV_QPT_UD : IBV_QPT_RC;
	info->ai_port_space = hints->ai_port_space;
	if (info->ai_port_space == 0)
		info->ai_port_space = is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
}

static int resolve_name(struct rdma_addrinfo *info, const char *node, const char *service,
			const struct rdma_addrinfo *hints)
{
	bool is_passive = hints->ai_flags & RAI_PASSIVE;
	const struct addrinfo wanted = {
		.ai_flags = (is_passive ? AI_PASSIVE : 0) |
			    (hints->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = hints->ai_family != AF_IB ? hints->ai_family : AF_UNSPEC,
		.ai_socktype = info->ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM,
	};
	struct addrinfo *found;
	int error = getaddrinfo(node, service, &wanted, &found);

	if (error != 0)
		return error;
	info->ai_flags = hints->ai_flags & RAI_PASSIVE;
	info->ai_family = found->ai_family;
	if (is_passive)
		error = copy_address(&info->ai_src_addr, &info->ai_src_len, found->ai_addr,
				     found->ai_addrlen);
	else
		error = copy_address(&info->ai_dst_addr, &info->ai_dst_len, found->ai_addr,
				     found->ai_addrlen);
	freeaddrinfo(found);
	return error;
}

static void free_one(struct rdma_addrinfo *info)
{
	free(info->ai_src_addr);
	free(info->ai_dst_addr);
	free(info->ai_src_canonname);
	free(info->ai_dst_canonname);
	free(info->ai_route);
	free(info->ai_connect);
	free(info);
}

/* Fails with -1 and errno, or with a code of getaddrinfo. */
int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res)
{
	static const struct rdma_addrinfo no_hints;
	struct rdma_addrinfo *info;
	int error;

	if (node == NULL && service == NULL && hints == NULL)
		return fail_with_minus_one(-EINVAL);
	if (hints == NULL)
		hints = &no_hints;
	if (hints->ai_family == AF_IB && (hints->ai_flags & RAI_FAMILY))
		return fail_with_minus_one(-EOPNOTSUPP);
	if (hints->ai_flags & ADDRINFO_FROM_SA)
		return fail_with_minus_one(-EOPNOTSUPP);
	info = calloc(1, sizeof(*info));
	if (info == NULL)
		return -1;
	info->ai_flags = hints->ai_flags;
	info->ai_family = hints->ai_family;
	choose_service(info, hints);
	if (node != NULL || service != NULL)
		error = resolve_name(info, node, service, hints);
	else
		error = copy_address(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
				     hints->ai_dst_len);
	if (error == 0)
		error = copy_address(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
				     hints->ai_src_len);
	if (error == 0)
		*res = info;
	else
		free_one(info);
	return error;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	for (struct rdma_addrinfo *next; res != NULL; res = next) {
		next = res->ai_next;
		free_one(res);
	}
}
