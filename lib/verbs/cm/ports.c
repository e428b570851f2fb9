/* SPDX-License-Identifier: BSD-3-Clause */
/* Which ids are bound to which port. On the local device, each also claims it on its address. */
#include <stdlib.h>

#include "base/addr.h"
#include "verbs/cm/cma.h"
#include "verbs/addr/host_addrs.h"

#define PORT_BUCKETS 256
/* Linux's default range. */
#define FIRST_EPHEMERAL 32768
#define EPHEMERAL_COUNT 28232

struct cma_port {
	uint64_t service;
	struct uroce_cm_listener *listener;
	LIST_HEAD(, cma_id) ids;
	LIST_ENTRY(cma_port) link;
};

static LIST_HEAD(, cma_port) ports[PORT_BUCKETS];
static uint32_t last_ephemeral;

void cma_ports_atfork_child(void)
{
	memset(ports, 0, sizeof(ports));
	last_ephemeral = 0;
}

uint16_t cma_port_ephemeral(void)
{
	last_ephemeral = (last_ephemeral ?: arc4random()) + 1;
	return FIRST_EPHEMERAL + last_ephemeral % EPHEMERAL_COUNT;
}

static struct cma_port *find_port(uint64_t service)
{
	struct cma_port *port;

	LIST_FOREACH (port, &ports[service % PORT_BUCKETS], link)
		if (port->service == service)
			break;
	return port;
}

static bool takes(const struct cma_id *id, const struct uroce_addr *ip)
{
	struct uroce_addr bound = addr_of_socket(&id->public.route.addr.src_addr);

	if (!cma_ip_is_wildcard(&bound))
		return uroce_addr_equal(&bound, ip);
	return addr_is_ipv4(&bound) ? addr_is_ipv4(ip) : !addr_is_ipv4(ip) || !id->has_one_family;
}

static bool overlap(const struct cma_id *a, const struct cma_id *b)
{
	struct uroce_addr ip_a = addr_of_socket(&a->public.route.addr.src_addr);
	struct uroce_addr ip_b = addr_of_socket(&b->public.route.addr.src_addr);

	return takes(a, &ip_b) || takes(b, &ip_a);
}

static bool shares(const struct cma_id *id)
{
	return id->reuses_address && id->state != CMA_LISTENING;
}

static bool is_taken(const struct cma_port *port, const struct cma_id *id)
{
	const struct cma_id *other;

	LIST_FOREACH (other, &port->ids, on_port)
		if (other != id && !(shares(id) && shares(other)) && overlap(id, other))
			return true;
	return false;
}

static struct uroce_local_port claim_of(const struct cma_port *port, const struct cma_id *id)
{
	struct uroce_addr bound = addr_of_socket(&id->public.route.addr.src_addr);

	return (struct uroce_local_port){
		.service = port->service,
		.addr = bound,
		.takes_ipv4_too = uroce_addr_is_none(&bound) && !id->has_one_family,
		.is_shared = shares(id),
		.listens = id->state == CMA_LISTENING,
	};
}

static int claim(const struct cma_port *port, struct cma_id *id)
{
	struct uroce_local_port wanted = claim_of(port, id);
	int error = 0;

	if (runtime.chain.local != NULL)
		error = uroce_local_bind_port(runtime.chain.local, &wanted);
	if (error == 0)
		id->claim = wanted;
	return error;
}

/* A process's claims don't nest, so the other ids that share the port claim it again. */
static void unclaim(const struct cma_port *port, const struct uroce_local_port *claim)
{
	const struct cma_id *other;

	if (runtime.chain.local == NULL)
		return;
	uroce_local_unbind_port(runtime.chain.local, claim);
	LIST_FOREACH (other, &port->ids, on_port)
		if (other->claim.is_shared)
			uroce_local_bind_port(runtime.chain.local, &other->claim);
}

/* Gives up whatever its ids no longer need. */
static void settle(struct cma_port *port)
{
	const struct cma_id *id;
	bool is_heard = false;

	LIST_FOREACH (id, &port->ids, on_port)
		is_heard |= id->state == CMA_LISTENING;
	if (!is_heard && port->listener != NULL) {
		uroce_cm_unlisten(port->listener);
		port->listener = NULL;
	}
	if (LIST_EMPTY(&port->ids)) {
		LIST_REMOVE(port, link);
		free(port);
	}
}

static int bind_to(struct cma_id *id, uint16_t number, bool alone)
{
	uint64_t service = uroce_cm_service(id->public.ps, number);
	struct cma_port *port = find_port(service);
	int error;

	if (port != NULL && (alone || is_taken(port, id)))
		return -EADDRINUSE;
	if (port == NULL) {
		port = runtime_alloc(sizeof(*port));
		if (port == NULL)
			return -ENOMEM;
		port->service = service;
		LIST_INSERT_HEAD(&ports[service % PORT_BUCKETS], port, link);
	}
	error = claim(port, id);
	if (error == 0) {
		LIST_INSERT_HEAD(&port->ids, id, on_port);
		id->port = port;
		cma_address_set_port(&id->public.route.addr.src_addr, number);
	}
	settle(port);
	return error;
}

int cma_port_bind(struct cma_id *id)
{
	uint16_t number = cma_address_port(&id->public.route.addr.src_addr);

	if (number != 0)
		return bind_to(id, number, false);
	for (unsigned int i = 0; i < EPHEMERAL_COUNT; i++) {
		int error = bind_to(id, cma_port_ephemeral(), true);

		if (error != -EADDRINUSE)
			return error;
	}
	return -EADDRNOTAVAIL;
}

void cma_port_unbind(struct cma_id *id)
{
	if (id->port == NULL)
		return;
	LIST_REMOVE(id, on_port);
	unclaim(id->port, &id->claim);
	settle(id->port);
	id->port = NULL;
}

int cma_port_update(struct cma_id *id)
{
	const struct uroce_local_port all_ipv4 = {.service = id->claim.service,
						  .addr = addr_from_ipv4(INADDR_ANY)};
	bool took_ipv4 = id->claim.takes_ipv4_too;
	int error;

	if (id->port == NULL)
		return 0;
	error = is_taken(id->port, id) ? -EADDRINUSE : claim(id->port, id);
	if (error == 0 && took_ipv4 && !id->claim.takes_ipv4_too)
		unclaim(id->port, &all_ipv4);
	return error;
}

int cma_port_listen(struct cma_id *id)
{
	struct cma_port *port = id->port;
	int error = 0;

	id->state = CMA_LISTENING;
	if (port->listener == NULL)
		error = uroce_cm_listen_service(uroce_device_cm(runtime.device), port->service,
						cma_is_datagram(id), cma_handle, port,
						&port->listener);
	if (error == 0)
		error = cma_port_update(id);
	if (error != 0) {
		id->state = CMA_BOUND;
		settle(port);
	}
	return error;
}

struct cma_id *cma_port_find_listener(struct cma_port *port, const struct uroce_addr *ip)
{
	struct cma_id *id;

	LIST_FOREACH (id, &port->ids, on_port)
		if (id->state == CMA_LISTENING && takes(id, ip))
			break;
	/* A request that no other process would take comes back to its sender. */
	return id != NULL && host_addrs_use(ip) ? id : NULL;
}
