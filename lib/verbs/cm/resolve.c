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
		return -EINVAL;
	ip = addr_of_socket(address);
	if (cma_ip_is_wildcard(&ip) || host_addrs_use(id->dev, &ip))
		return 0;
	return is_mere_loopback(id->dev, &ip) ? 0 : -EADDRNOTAVAIL;
}

static int bind_source(struct cma_id *id, const struct sockaddr *address, bool reserves_port)
{
	struct sockaddr *source = &id->source.any;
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
	/*
	 * As on Linux, a wildcard or loopback address gives no device. libfabric checks that. But a
	 * datagram rsocket crashes without one, and programs on one host have only loopback.
	 */
	id->has_device = !cma_ip_is_wildcard(&ip) &&
			 (id->space == RDMA_PS_UDP || !is_mere_loopback(id->dev, &ip));
	return 0;
}

static bool is_bound_to_wildcard(const struct cma_id *id)
{
	struct uroce_addr bound = addr_of_socket(&id->source.any);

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

int cma_bind(struct cma_command *command)
{
	const struct sockaddr *address = (const struct sockaddr *)&command->in.bind_ip.addr;
	struct cma_id *id = command->id;
	int error = enter_device_for(id, address, NULL);

	if (error != 0)
		return error;
	error = bind_source(id, address, true);
	device_leave(id->dev);
	return error;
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
		const struct sockaddr *source = &id->source.any;
		struct uroce_addr addr = addr_of_socket(source);

		strict_check_listener(id->dev,
				      uroce_cm_service(id->space, cma_address_port(source)),
				      is_bound_to_wildcard(id) ? NULL : &addr);
	}
	return error;
}

static int listen_hidden(struct cma_id *listener, struct verbs_device *dev, int backlog)
{
	struct cma_id *id =
		cma_id_alloc(dev, listener->channel, listener->space, listener->qp_type);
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
	error = bind_source(id, &listener->source.any, true);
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

int cma_listen(struct cma_command *command)
{
	int backlog = (int)command->in.listen.backlog;
	struct cma_id *id = command->id;
	int error = cma_enter(id);
	bool is_on_all;

	if (error != 0)
		return error;
	error = start_listening(id, backlog);
	is_on_all = error == 0 && is_bound_to_wildcard(id);
	device_leave(id->dev);
	return is_on_all ? listen_on_other_devices(id, backlog) : error;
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
	struct uroce_addr bound = addr_of_socket(&id->source.any);
	struct uroce_addr peer = addr_of_socket(&id->peer.any);
	int family = id->peer.any.sa_family;
	struct uroce_addr source;
	int error;

	if (cma_ip_is_wildcard(&peer) || means_own_address(id->dev, &peer)) {
		peer = dev_config_is_net(&id->dev->config)
			       ? uroce_device_source_for(id->dev->core, &peer)
			       : cma_loopback_like(&peer);
		cma_address_set(id->dev, &id->peer.any, family, &peer,
				cma_address_port(&id->peer.any));
	}
	source = bound;
	error = cma_route(id->dev, &peer, &source);
	if (error != 0)
		return error;
	if (cma_ip_is_wildcard(&bound))
		cma_address_set(id->dev, &id->source.any, family, &source,
				cma_address_port(&id->source.any));
	else if (addr_is_ipv4(&bound) != addr_is_ipv4(&peer) || !host_addrs_use(id->dev, &bound))
		return -EADDRNOTAVAIL;
	id->has_device = true;
	id->state = CMA_ADDR_RESOLVED;
	return 0;
}

static int resolve_addr(struct cma_id *id, const struct sockaddr *source,
			const struct sockaddr *peer)
{
	struct sockaddr_in6 anywhere = {0};
	int error;

	if (cma_address_length(peer) == 0)
		return -EINVAL;
	anywhere.sin6_family = peer->sa_family;
	if (source->sa_family == AF_UNSPEC)
		source = (const struct sockaddr *)&anywhere;
	if (id->state == CMA_IDLE) {
		error = bind_source(id, source, cma_address_port(source) != 0);
		if (error != 0)
			return error;
	}
	if (id->state != CMA_BOUND || id->source.any.sa_family != peer->sa_family)
		return -EINVAL;
	memmove(&id->peer.any, peer, cma_address_length(peer));
	error = resolve_both_addrs(id);
	if (!cma_queue_event(id, error == 0 ? CMA_EVENT_ADDR_RESOLVED : CMA_EVENT_ADDR_ERROR,
			     error))
		return -ENOMEM;
	return 0;
}

/* The first packet resolves the peer's MAC, so neither this call nor cma_resolve_route waits. */
int cma_resolve_addr(struct cma_command *command)
{
	const struct sockaddr *source = (const struct sockaddr *)&command->in.resolve_ip.src_addr;
	const struct sockaddr *peer = (const struct sockaddr *)&command->in.resolve_ip.dst_addr;
	struct cma_id *id = command->id;
	int error = enter_device_for(id, source, peer);

	if (error != 0)
		return error;
	error = resolve_addr(id, source, peer);
	device_leave(id->dev);
	return error;
}

int cma_resolve_route(struct cma_command *command)
{
	struct cma_id *id = command->id;

	if (id->state != CMA_ADDR_RESOLVED)
		return -EINVAL;
	if (cma_queue_event(id, CMA_EVENT_ROUTE_RESOLVED, 0) == NULL)
		return -ENOMEM;
	id->path.mtu = cma_route_mtu(id);
	id->path.traffic_class = id->tos;
	id->path.timeout = id->ack_timeout;
	id->state = CMA_ROUTE_RESOLVED;
	return 0;
}

static void describe_path(const struct cma_id *id, struct ib_user_path_rec *path)
{
	path->hop_limit =
		hop_limit_get(id->dev, (const void *)path->sgid, (const void *)path->dgid);
	path->traffic_class = id->path.traffic_class;
	path->reversible = 1;
	path->numb_path = 1;
	path->mtu_selector = PATH_SELECTOR_EXACTLY;
	path->mtu = id->path.mtu;
	path->rate_selector = PATH_SELECTOR_EXACTLY;
	path->packet_life_time_selector = PATH_SELECTOR_EXACTLY;
	/* An ACK timeout covers the way there and back, and the codes are logarithms. */
	path->packet_life_time = id->path.timeout != 0 ? id->path.timeout - 1 : 0;
}

/* librdmacm learns the id's addresses, device and path from this. */
int cma_query_route(struct cma_command *command)
{
	struct rdma_ucm_query_route_resp *route = &command->out.route;
	const struct cma_id *id = command->id;
	struct uroce_addr source = addr_of_socket(&id->source.any);
	struct uroce_addr peer = addr_of_socket(&id->peer.any);

	route->src_addr = id->source.ipv6;
	route->dst_addr = id->peer.ipv6;
	if (!id->has_device)
		return 0;
	route->node_guid = id->dev->config.guid;
	route->ibdev_index = id->dev->index;
	route->port_num = PORT_NUMBER;
	memcpy(route->ib_route->sgid, &source, sizeof(source));
	memcpy(route->ib_route->dgid, &peer, sizeof(peer));
	route->ib_route->pkey = PKEY_DEFAULT;
	route->num_paths = id->path.mtu != 0;
	if (route->num_paths != 0)
		describe_path(id, route->ib_route);
	return 0;
}
