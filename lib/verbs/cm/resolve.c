/* SPDX-License-Identifier: BSD-3-Clause */
/* What comes before a connection: binding, listening, and resolving the peer's address. */
#include "base/addr.h"
#include "verbs/cm/cma.h"

#define PATH_SELECTOR_EXACTLY 2
/* A request past the backlog is dropped, as on Linux. A long backlog saves the peer's retry. */
#define MIN_BACKLOG 1024

/* Whether `ip` only says "this host". Over UDP, the rest of 127.0.0.0/8 are virtual hosts. */
static bool is_mere_loopback(const struct verbs_device *dev, const struct uroce_addr *ip)
{
	struct uroce_addr localhost = cma_loopback_like(ip);

	if (!dev_config_is_net(&dev->config))
		return addr_is_loopback(ip);
	return uroce_addr_equal(ip, &localhost) && !dev_config_has_addr(&dev->config, ip);
}

static int check_source(struct cma_id *id, const struct sockaddr *address)
{
	struct uroce_addr ip;

	if (cma_address_length(address) == 0)
		return address != NULL && address->sa_family == AF_IB ? -EOPNOTSUPP : -EINVAL;
	ip = addr_of_socket(address);
	if (cma_ip_is_wildcard(&ip) || host_addrs_use(id->dev, &ip))
		return 0;
	return is_mere_loopback(id->dev, &ip) ? 0 : -EADDRNOTAVAIL;
}

void cma_attach_to_device(struct cma_id *id)
{
	struct rdma_addr *addr = &id->public.route.addr;
	struct uroce_addr source = addr_of_socket(&addr->src_addr);
	struct uroce_addr peer = addr_of_socket(&addr->dst_addr);

	memcpy(&addr->addr.ibaddr.sgid, &source, sizeof(source));
	memcpy(&addr->addr.ibaddr.dgid, &peer, sizeof(peer));
	addr->addr.ibaddr.pkey = PKEY_DEFAULT;
	id->public.verbs = id->dev->cma.context;
	id->public.port_num = PORT_NUMBER;
	if (id->public.pd == NULL)
		id->public.pd = id->dev->cma.pd;
}

static int bind_source(struct cma_id *id, const struct sockaddr *address, bool reserves_port)
{
	struct sockaddr *source = &id->public.route.addr.src_addr;
	int error = id->state == CMA_IDLE ? check_source(id, address) : -EINVAL;
	struct uroce_addr ip;

	if (error != 0)
		return error;
	memmove(source, address, cma_address_length(address));
	if (reserves_port)
		error = cma_port_bind(id);
	else
		cma_address_set_port(source, cma_port_ephemeral(id->dev));
	if (error != 0)
		return error;
	cma_id_activate(id, CMA_BOUND);
	ip = addr_of_socket(source);
	/* As on Linux, a wildcard or loopback address gives no device. libfabric checks that. */
	if (!cma_ip_is_wildcard(&ip) && !is_mere_loopback(id->dev, &ip))
		cma_attach_to_device(id);
	return 0;
}

static bool is_bound_to_wildcard(const struct cma_id *id)
{
	struct uroce_addr bound = addr_of_socket(&id->public.route.addr.src_addr);

	return id->state != CMA_IDLE && cma_ip_is_wildcard(&bound);
}

/* As cma_enter, but an id that has no device yet first moves to the one for these addresses. */
static int enter_device_for(struct cma_id *id, const struct sockaddr *source,
			    const struct sockaddr *peer)
{
	int error = 0;

	if (id->state == CMA_IDLE)
		error = cma_id_move(id, cma_pick_device(source, peer));
	else if (id->state == CMA_BOUND && peer != NULL && is_bound_to_wildcard(id))
		error = cma_id_move(id, cma_pick_device(NULL, peer));
	return error != 0 ? error : cma_enter(id);
}

int rdma_bind_addr(struct rdma_cm_id *public, struct sockaddr *addr)
{
	struct cma_id *id = cma_id_of(public);
	int error = enter_device_for(id, addr, NULL);

	if (error != 0)
		return fail_with_minus_one(error);
	error = bind_source(id, addr, true);
	device_leave(id->dev);
	return fail_with_minus_one(error);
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
	id->backlog_left = RTE_MAX(backlog, MIN_BACKLOG);
	error = cma_port_listen(id);
	if (error == 0 && id->dev->strict.options.is_on) {
		const struct sockaddr *source = &id->public.route.addr.src_addr;
		struct uroce_addr addr = addr_of_socket(source);

		strict_check_listener(id->dev,
				      uroce_cm_service(id->public.ps, cma_address_port(source)),
				      is_bound_to_wildcard(id) ? NULL : &addr);
	}
	return error;
}

static int listen_hidden(struct cma_id *listener, struct verbs_device *dev, int backlog)
{
	const struct rdma_cm_id *public = &listener->public;
	struct cma_id *id = cma_id_alloc(dev, public->channel, NULL, public->ps, public->qp_type);
	int error;

	if (id == NULL)
		return -ENOMEM;
	id->hidden_for = listener;
	id->next_hidden = listener->next_hidden;
	listener->next_hidden = id;
	id->tos = listener->tos;
	id->afonly = listener->afonly;
	id->reuseaddr = listener->reuseaddr;
	error = cma_enter(id);
	if (error != 0)
		return error;
	error = bind_source(id, &public->route.addr.src_addr, true);
	if (error == 0)
		error = start_listening(id, backlog);
	device_leave(dev);
	return error;
}

static int listen_on_other_devices(struct cma_id *id, int backlog)
{
	struct verbs_device *dev;
	int error = 0;

	DEVICE_FOREACH (dev)
		if (dev != id->dev && error == 0)
			error = listen_hidden(id, dev, backlog);
	if (error == 0)
		return 0;
	cma_destroy_hidden_ids(id);
	device_enter(id->dev);
	cma_port_unbind(id);
	id->state = CMA_BOUND;
	device_leave(id->dev);
	return error;
}

int rdma_listen(struct rdma_cm_id *public, int backlog)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_enter(id);
	bool is_on_all;

	if (error != 0)
		return fail_with_minus_one(error);
	error = start_listening(id, backlog);
	is_on_all = error == 0 && is_bound_to_wildcard(id);
	device_leave(id->dev);
	return fail_with_minus_one(is_on_all ? listen_on_other_devices(id, backlog) : error);
}

/* To a virtual host, 127.0.0.1 may be another. */
static bool means_own_address(const struct verbs_device *dev, const struct uroce_addr *peer)
{
	return dev_config_is_net(&dev->config) && is_mere_loopback(dev, peer) &&
	       !addr_is_loopback(&dev->config.addrs[0].addr);
}

/* Replaces a wildcard source or peer with a real address, and checks the route to the peer. */
static int resolve_both_addrs(struct cma_id *id)
{
	struct rdma_addr *addr = &id->public.route.addr;
	struct uroce_addr bound = addr_of_socket(&addr->src_addr);
	struct uroce_addr peer = addr_of_socket(&addr->dst_addr);
	int family = addr->dst_addr.sa_family;
	struct uroce_addr source;
	int error;

	if (cma_ip_is_wildcard(&peer) || means_own_address(id->dev, &peer)) {
		peer = dev_config_is_net(&id->dev->config)
			       ? uroce_device_source_for(id->dev->core, &peer)
			       : cma_loopback_like(&peer);
		cma_address_set(id->dev, &addr->dst_addr, family, &peer,
				cma_address_port(&addr->dst_addr));
	}
	source = bound;
	error = cma_route(id->dev, &peer, &source);
	if (error != 0)
		return error;
	if (cma_ip_is_wildcard(&bound))
		cma_address_set(id->dev, &addr->src_addr, family, &source,
				cma_address_port(&addr->src_addr));
	else if (addr_is_ipv4(&bound) != addr_is_ipv4(&peer) || !host_addrs_use(id->dev, &bound))
		return -EADDRNOTAVAIL;
	cma_attach_to_device(id);
	id->state = CMA_ADDR_RESOLVED;
	return 0;
}

static int resolve_addr(struct cma_id *id, const struct sockaddr *source,
			const struct sockaddr *peer)
{
	struct rdma_addr *addr = &id->public.route.addr;
	struct sockaddr_in6 anywhere = {0};
	int error;

	if (cma_address_length(peer) == 0)
		return check_source(id, peer);
	anywhere.sin6_family = peer->sa_family;
	if (source == NULL || source->sa_family == AF_UNSPEC)
		source = (const struct sockaddr *)&anywhere;
	if (id->state == CMA_IDLE) {
		error = bind_source(id, source, cma_address_port(source) != 0);
		if (error != 0)
			return error;
	}
	if (id->state != CMA_BOUND || addr->src_addr.sa_family != peer->sa_family)
		return -EINVAL;
	memmove(&addr->dst_addr, peer, cma_address_length(peer));
	error = resolve_both_addrs(id);
	if (!cma_queue_event(
		    id, error == 0 ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR, error))
		return -ENOMEM;
	return 0;
}

/* The first packet resolves the peer's MAC, so neither this call nor rdma_resolve_route waits. */
int rdma_resolve_addr(struct rdma_cm_id *public, struct sockaddr *src_addr,
		      struct sockaddr *dst_addr, int timeout_ms)
{
	struct cma_id *id = cma_id_of(public);
	int error = enter_device_for(id, src_addr, dst_addr);

	if (error != 0)
		return fail_with_minus_one(error);
	error = resolve_addr(id, src_addr, dst_addr);
	return cma_leave_and_complete(id, error);
}

void cma_set_path(struct cma_id *id, uint8_t traffic_class, enum ibv_mtu mtu, uint8_t timeout)
{
	struct rdma_route *route = &id->public.route;

	id->path = (struct ibv_sa_path_rec){
		.dgid = route->addr.addr.ibaddr.dgid,
		.sgid = route->addr.addr.ibaddr.sgid,
		.hop_limit = hop_limit_get(id->dev, (const void *)&route->addr.addr.ibaddr.sgid,
					   (const void *)&route->addr.addr.ibaddr.dgid),
		.traffic_class = traffic_class,
		.reversible = 1,
		.numb_path = 1,
		.pkey = PKEY_DEFAULT,
		.mtu_selector = PATH_SELECTOR_EXACTLY,
		.mtu = mtu,
		.rate_selector = PATH_SELECTOR_EXACTLY,
		.packet_life_time_selector = PATH_SELECTOR_EXACTLY,
		/* An ACK timeout covers the way there and back, and the codes are logarithms. */
		.packet_life_time = timeout != 0 ? timeout - 1 : 0,
	};
	route->path_rec = &id->path;
	route->num_paths = 1;
}

static int resolve_route(struct cma_id *id)
{
	if (id->state != CMA_ADDR_RESOLVED)
		return -EINVAL;
	if (cma_queue_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0) == NULL)
		return -ENOMEM;
	cma_set_path(id, id->tos, cma_route_mtu(id), id->ack_timeout);
	id->state = CMA_ROUTE_RESOLVED;
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *public, int timeout_ms)
{
	struct cma_id *id = cma_id_of(public);
	int error = cma_enter(id);

	if (error != 0)
		return fail_with_minus_one(error);
	error = resolve_route(id);
	return cma_leave_and_complete(id, error);
}
