/* SPDX-License-Identifier: BSD-3-Clause */
/* What comes before a connection: binding, listening, and resolving the peer's address. */
#include "base/addr.h"
#include "verbs/cm/cma.h"
#include "verbs/addr/hop_limit.h"
#include "verbs/addr/host_addrs.h"

#define SELECT_EXACTLY 2
/* Linux drops a request past the backlog, and its sender asks again. Keeping it saves that wait. */
#define LEAST_BACKLOG 1024

static int check_source(const struct sockaddr *address)
{
	struct uroce_addr ip;

	if (cma_address_length(address) == 0)
		return address != NULL && address->sa_family == AF_IB ? -EOPNOTSUPP : -EINVAL;
	ip = addr_of_socket(address);
	if (cma_ip_is_wildcard(&ip) || host_addrs_use(&ip) || addr_is_loopback(&ip))
		return 0;
	return -EADDRNOTAVAIL;
}

void cma_describe_ends(struct cma_id *id)
{
	struct rdma_addr *ends = &id->public.route.addr;
	struct uroce_addr source = addr_of_socket(&ends->src_addr);
	struct uroce_addr peer = addr_of_socket(&ends->dst_addr);

	memcpy(&ends->addr.ibaddr.sgid, &source, sizeof(source));
	memcpy(&ends->addr.ibaddr.dgid, &peer, sizeof(peer));
	ends->addr.ibaddr.pkey = PKEY_DEFAULT;
	cma_id_give_device(id);
}

static int bind_source(struct cma_id *id, const struct sockaddr *address, bool reserves_port)
{
	struct sockaddr *source = &id->public.route.addr.src_addr;
	int error = id->state == CMA_IDLE ? check_source(address) : -EINVAL;
	struct uroce_addr ip;

	if (error != 0)
		return error;
	memmove(source, address, cma_address_length(address));
	if (reserves_port)
		error = cma_port_bind(id);
	else
		cma_address_set_port(source, cma_port_ephemeral());
	if (error != 0)
		return error;
	cma_id_start(id, CMA_BOUND);
	ip = addr_of_socket(source);
	/* As on Linux, these belong to no device. libfabric tells them by that. */
	if (!cma_ip_is_wildcard(&ip) && !addr_is_loopback(&ip))
		cma_describe_ends(id);
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *public, struct sockaddr *addr)
{
	struct cma_id *id = cma_id_of(public);

	return fail_with_minus_one(cma_enter(id) ?: cma_leave(bind_source(id, addr, true)));
}

static int start_listening(struct cma_id *id, int backlog)
{
	const struct sockaddr_in anywhere = {.sin_family = AF_INET};
	int error = 0;

	if (id->state == CMA_IDLE)
		error = bind_source(id, (const struct sockaddr *)&anywhere, true);
	else if (id->state != CMA_BOUND)
		error = -EINVAL;
	else if (id->port == NULL)
		error = cma_port_bind(id);
	if (error != 0)
		return error;
	id->room = RTE_MAX(backlog, LEAST_BACKLOG);
	return cma_port_listen(id);
}

int rdma_listen(struct rdma_cm_id *public, int backlog)
{
	struct cma_id *id = cma_id_of(public);

	return fail_with_minus_one(cma_enter(id) ?: cma_leave(start_listening(id, backlog)));
}

/* Completes a source that was left open. */
static int find_ends(struct cma_id *id)
{
	struct rdma_addr *ends = &id->public.route.addr;
	struct uroce_addr bound = addr_of_socket(&ends->src_addr);
	struct uroce_addr peer = addr_of_socket(&ends->dst_addr);
	int family = ends->dst_addr.sa_family;
	struct uroce_addr source;
	int error;

	if (cma_ip_is_wildcard(&peer)) {
		peer = cma_loopback_like(&peer);
		cma_address_set(&ends->dst_addr, family, &peer, cma_address_port(&ends->dst_addr));
	}
	error = cma_host_route(&peer, &source);
	if (error != 0)
		return error;
	if (cma_ip_is_wildcard(&bound))
		cma_address_set(&ends->src_addr, family, &source,
				cma_address_port(&ends->src_addr));
	else if (addr_is_ipv4(&bound) != addr_is_ipv4(&peer) || !host_addrs_use(&bound))
		return -EADDRNOTAVAIL;
	cma_describe_ends(id);
	id->state = CMA_ADDR_RESOLVED;
	return 0;
}

static int resolve_addr(struct cma_id *id, const struct sockaddr *source,
			const struct sockaddr *peer)
{
	struct rdma_addr *ends = &id->public.route.addr;
	struct sockaddr_in6 anywhere = {0};
	int error;

	if (cma_address_length(peer) == 0)
		return check_source(peer);
	anywhere.sin6_family = peer->sa_family;
	if (source == NULL || source->sa_family == AF_UNSPEC)
		source = (const struct sockaddr *)&anywhere;
	error = id->state == CMA_IDLE ? bind_source(id, source, cma_address_port(source) != 0) : 0;
	if (error != 0)
		return error;
	if (id->state != CMA_BOUND || ends->src_addr.sa_family != peer->sa_family)
		return -EINVAL;
	memmove(&ends->dst_addr, peer, cma_address_length(peer));
	error = find_ends(id);
	if (!cma_post(id, error == 0 ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR,
		      error))
		return -ENOMEM;
	return 0;
}

/* The peer's MAC is sought when there is something to send, so neither call has to wait. */
int rdma_resolve_addr(struct rdma_cm_id *public, struct sockaddr *src_addr,
		      struct sockaddr *dst_addr, int timeout_ms)
{
	struct cma_id *id = cma_id_of(public);

	return cma_complete(id, cma_enter(id) ?: cma_leave(resolve_addr(id, src_addr, dst_addr)));
}

void cma_describe_path(struct cma_id *id, uint8_t traffic_class, enum ibv_mtu mtu, uint8_t timeout)
{
	struct rdma_route *route = &id->public.route;

	id->path = (struct ibv_sa_path_rec){
		.dgid = route->addr.addr.ibaddr.dgid,
		.sgid = route->addr.addr.ibaddr.sgid,
		.hop_limit = host_hop_limit((const void *)&route->addr.addr.ibaddr.sgid,
					    (const void *)&route->addr.addr.ibaddr.dgid),
		.traffic_class = traffic_class,
		.reversible = 1,
		.numb_path = 1,
		.pkey = PKEY_DEFAULT,
		.mtu_selector = SELECT_EXACTLY,
		.mtu = mtu,
		.rate_selector = SELECT_EXACTLY,
		.packet_life_time_selector = SELECT_EXACTLY,
		/* An ACK timeout covers the way there and back, and the codes are logarithms. */
		.packet_life_time = timeout - (timeout != 0),
	};
	route->path_rec = &id->path;
	route->num_paths = 1;
}

static int resolve_route(struct cma_id *id)
{
	if (id->state != CMA_ADDR_RESOLVED)
		return -EINVAL;
	if (cma_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0) == NULL)
		return -ENOMEM;
	cma_describe_path(id, id->tos, cma_device.mtu, id->ack_timeout);
	id->state = CMA_ROUTE_RESOLVED;
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *public, int timeout_ms)
{
	struct cma_id *id = cma_id_of(public);

	return cma_complete(id, cma_enter(id) ?: cma_leave(resolve_route(id)));
}
