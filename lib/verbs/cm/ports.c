/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ids are bound to which port. On the local link, a binding also excludes other processes. */
#include <stdlib.h>

#include "base/addr.h"
#include "verbs/cm/cma.h"

/* Linux's default range of ephemeral ports. */
#define FIRST_EPHEMERAL 32768
#define EPHEMERAL_COUNT 28232

struct cma_port {
	uint64_t service;
	struct uroce_cm_listener *listener;
	LIST_HEAD(, cma_id) ids;
	LIST_ENTRY(cma_port) link;
};

uint16_t cma_port_ephemeral(struct verbs_device *dev)
{
	if (dev->cma.last_ephemeral == 0)
		dev->cma.last_ephemeral = arc4random();
	dev->cma.last_ephemeral++;
	return FIRST_EPHEMERAL + dev->cma.last_ephemeral % EPHEMERAL_COUNT;
}

static struct cma_port *find_port(const struct cma_device *cma, uint64_t service)
{
	struct cma_port *port;

	LIST_FOREACH (port, &cma->ports[service % CMA_PORT_BUCKETS], link)
		if (port->service == service)
			return port;
	return NULL;
}

static bool covers_addr(const struct cma_id *id, const struct uroce_addr *ip)
{
	struct uroce_addr bound = addr_of_socket(&id->source.any);

	if (!cma_ip_is_wildcard(&bound))
		return uroce_addr_equal(&bound, ip);
	if (addr_is_ipv4(&bound))
		return addr_is_ipv4(ip);
	/* :: also covers IPv4, unless AFONLY is set. */
	return !addr_is_ipv4(ip) || !id->afonly;
}

static bool overlap(const struct cma_id *a, const struct cma_id *b)
{
	struct uroce_addr ip_a = addr_of_socket(&a->source.any);
	struct uroce_addr ip_b = addr_of_socket(&b->source.any);

	return covers_addr(a, &ip_b) || covers_addr(b, &ip_a);
}

static bool may_share(const struct cma_id *id)
{
	return id->reuseaddr && id->state != CMA_LISTENING;
}

static bool has_conflict(const struct cma_port *port, const struct cma_id *id)
{
	const struct cma_id *other;

	LIST_FOREACH (other, &port->ids, port_link)
		if (other != id && !(may_share(id) && may_share(other)) && overlap(id, other))
			return true;
	return false;
}

static struct uroce_local_port binding_of(const struct cma_port *port, const struct cma_id *id)
{
	struct uroce_addr bound = addr_of_socket(&id->source.any);

	return (struct uroce_local_port){
		.service = port->service,
		.addr = bound,
		.takes_ipv4_too = uroce_addr_is_none(&bound) && !id->afonly,
		.is_shared = may_share(id),
		.listens = id->state == CMA_LISTENING,
	};
}

static int bind_on_link(const struct cma_port *port, struct cma_id *id)
{
	struct uroce_local_port wanted = binding_of(port, id);
	int error = 0;

	if (id->dev->links.local != NULL)
		error = uroce_local_bind_port(id->dev->links.local, &wanted);
	if (error == 0)
		id->binding = wanted;
	return error;
}

/* The link counts no references, so the other ids that share the port bind it again. */
static void unbind_on_link(const struct cma_id *id, const struct uroce_local_port *binding)
{
	struct uroce_link *link = id->dev->links.local;
	const struct cma_id *other;

	if (link == NULL)
		return;
	uroce_local_unbind_port(link, binding);
	LIST_FOREACH (other, &id->port->ids, port_link)
		if (other->binding.is_shared)
			uroce_local_bind_port(link, &other->binding);
}

static void tell_uplink(const struct verbs_device *dev, const struct cma_port *port, bool listens)
{
	if (dev->links.uplink != NULL)
		uroce_udp_set_listener(dev->links.uplink, (uint16_t)port->service, listens);
}

/* Stops listening if no id listens, and frees the port if no id is bound to it. */
static void release_if_unused(const struct verbs_device *dev, struct cma_port *port)
{
	const struct cma_id *id;
	bool has_listener = false;

	LIST_FOREACH (id, &port->ids, port_link)
		if (id->state == CMA_LISTENING)
			has_listener = true;
	if (!has_listener && port->listener != NULL) {
		uroce_cm_unlisten(port->listener);
		port->listener = NULL;
		tell_uplink(dev, port, false);
	}
	if (LIST_EMPTY(&port->ids)) {
		LIST_REMOVE(port, link);
		free(port);
	}
}

static int bind_to(struct cma_id *id, uint16_t number, bool needs_unused_port)
{
	uint64_t service = uroce_cm_service(id->space, number);
	struct cma_port *port = find_port(&id->dev->cma, service);
	int error;

	if (port != NULL && (needs_unused_port || has_conflict(port, id)))
		return -EADDRINUSE;
	if (port == NULL) {
		port = device_calloc(id->dev, sizeof(*port));
		if (port == NULL)
			return -ENOMEM;
		port->service = service;
		LIST_INSERT_HEAD(&id->dev->cma.ports[service % CMA_PORT_BUCKETS], port, link);
	}
	error = bind_on_link(port, id);
	if (error == 0) {
		LIST_INSERT_HEAD(&port->ids, id, port_link);
		id->port = port;
		cma_address_set_port(&id->source.any, number);
	}
	release_if_unused(id->dev, port);
	return error;
}

int cma_port_bind(struct cma_id *id)
{
	uint16_t number = cma_address_port(&id->source.any);

	if (number != 0)
		return bind_to(id, number, false);
	for (unsigned int i = 0; i < EPHEMERAL_COUNT; i++) {
		int error = bind_to(id, cma_port_ephemeral(id->dev), true);

		if (error != -EADDRINUSE)
			return error;
	}
	return -EADDRNOTAVAIL;
}

void cma_port_unbind(struct cma_id *id)
{
	if (id->port == NULL)
		return;
	LIST_REMOVE(id, port_link);
	unbind_on_link(id, &id->binding);
	release_if_unused(id->dev, id->port);
	id->port = NULL;
}

int cma_port_update(struct cma_id *id)
{
	const struct uroce_local_port all_ipv4 = {.service = id->binding.service,
						  .addr = addr_from_ipv4(INADDR_ANY)};
	bool took_ipv4 = id->binding.takes_ipv4_too;
	int error;

	if (id->port == NULL)
		return 0;
	error = has_conflict(id->port, id) ? -EADDRINUSE : bind_on_link(id->port, id);
	if (error == 0 && took_ipv4 && !id->binding.takes_ipv4_too)
		unbind_on_link(id, &all_ipv4);
	return error;
}

int cma_port_listen(struct cma_id *id)
{
	struct cma_port *port = id->port;
	int error = 0;

	id->state = CMA_LISTENING;
	if (port->listener == NULL) {
		error = uroce_cm_listen_service(uroce_device_cm(id->dev->core), port->service,
						cma_is_datagram(id), cma_handle_event, port,
						&port->listener);
		if (error == 0)
			tell_uplink(id->dev, port, true);
	}
	if (error == 0)
		error = cma_port_update(id);
	if (error != 0) {
		id->state = CMA_BOUND;
		release_if_unused(id->dev, port);
	}
	return error;
}

struct cma_id *cma_port_find_listener(struct cma_port *port, const struct uroce_addr *ip)
{
	struct cma_id *id;

	LIST_FOREACH (id, &port->ids, port_link)
		if (id->state == CMA_LISTENING && covers_addr(id, ip))
			break;
	/* A request without a listener returns to its sender, so `ip` may be another host's. */
	return id != NULL && host_addrs_use(id->dev, ip) ? id : NULL;
}
