/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process's ports, listeners, addresses and host. Each is a lock on LOCK_FILE, so the kernel
 * releases it when the process exits.
 *
 * A bound port is a lock on a range, which the kernel refuses where it overlaps another. All the
 * rest are properties of a process. The hash of a property picks a row of bytes, with one byte for
 * each slot, and a process that has the property locks its own byte of that row.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/addr.h"
#include "link/splitmix.h"
#include "local.h"

/* Each service of a host has a range for IPv4 and then one for IPv6. An address is one byte. */
#define FAMILY_BYTES ((off_t)1 << 26)
#define PORT_RANGES ((uint64_t)1 << 34)

enum property {
	PROPERTY_HOST,
	PROPERTY_NETNS,
	PROPERTY_ISOLATED,
	PROPERTY_ADDRESS,
};

static const struct uroce_addr any_ipv4 = {{[10] = 0xff, 0xff}};
static const struct uroce_addr any_ipv6;

static uint64_t hash_addr(const struct uroce_addr *addr)
{
	uint64_t halves[2];

	memcpy(halves, addr, sizeof(halves));
	return splitmix_hash(splitmix_hash(halves[0]) + halves[1]);
}

/* Picks one of the rows in a range of the file. Returns the row's first byte. */
static off_t row_between(off_t start, off_t end, uint64_t hash)
{
	return start + (off_t)(hash % ((end - start) / PROC_SLOTS)) * PROC_SLOTS;
}

static off_t property_row(enum property property, uint64_t value)
{
	return row_between(PROPERTY_LOCKS, LISTENER_LOCKS,
			   splitmix_hash(splitmix_hash(value) + property));
}

static off_t address_row(const struct uroce_addr *addr)
{
	return property_row(PROPERTY_ADDRESS, hash_addr(addr));
}

static off_t listener_row(uint64_t service, const struct uroce_addr *addr)
{
	return row_between(LISTENER_LOCKS, PORT_LOCKS, splitmix_hash(hash_addr(addr) + service));
}

static int set_property(struct local *local, off_t row, bool has)
{
	return file_lock_set(local->locks, has ? F_RDLCK : F_UNLCK, row + own_slot(local), 1);
}

static bool has_property(const struct local *local, off_t row, unsigned int slot)
{
	return file_lock_is_held(local->rundir->locks, row + slot);
}

/* Any slot from `first` to before `end` that has the row's property, or 0. */
static unsigned int any_slot_with(int locks, off_t row, unsigned int first, unsigned int end)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = row + first, .l_len = end - first};

	if (first >= end || fcntl(locks, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
		return 0;
	return RTE_MAX(lock.l_start - row, (off_t)first);
}

/* The lowest slot above `after` that has the row's property, or 0. */
static unsigned int next_slot_with(int locks, off_t row, unsigned int after)
{
	unsigned int slot = any_slot_with(locks, row, after + 1, PROC_SLOTS);
	unsigned int lowest = 0;

	/* F_OFD_GETLK may report any of the locks, so search again below each. */
	while (slot != 0) {
		lowest = slot;
		slot = any_slot_with(locks, row, after + 1, lowest);
	}
	return lowest;
}

int uroce_local_set_host(struct uroce_link *link, const struct uroce_local_host *host)
{
	struct local *local = local_of(link);
	int error;

	if (local->port_role != PORT_NONE)
		return 0;
	error = set_property(local, property_row(PROPERTY_HOST, host->id), true);
	local->host = *host;
	if (error == 0)
		error = set_property(local, property_row(PROPERTY_NETNS, host->netns), true);
	if (error == 0)
		error = set_property(local, property_row(PROPERTY_ISOLATED, 0), host->is_isolated);
	return error;
}

bool uroce_local_has_host(const struct uroce_local_rundir *rundir, uint64_t id)
{
	return any_slot_with(rundir->locks, property_row(PROPERTY_HOST, id), 1, PROC_SLOTS) != 0;
}

int uroce_local_publish_addr(struct uroce_link *link, const struct uroce_addr *addr)
{
	return set_property(local_of(link), address_row(addr), true);
}

void uroce_local_unpublish_addr(struct uroce_link *link, const struct uroce_addr *addr)
{
	set_property(local_of(link), address_row(addr), false);
}

bool uroce_local_addr_is_published(struct uroce_link *link, const struct uroce_addr *addr)
{
	return any_slot_with(local_of(link)->locks, address_row(addr), 1, PROC_SLOTS) != 0;
}

static int lock_port(struct local *local, const struct uroce_local_port *port, short type)
{
	/* The service is added after hashing, so two services of one host never share a range. */
	uint64_t range = (splitmix_hash(local->host.id) + port->service) % PORT_RANGES;
	off_t ipv4 = PORT_LOCKS + (off_t)range * 2 * FAMILY_BYTES;
	off_t family = addr_is_ipv4(&port->addr) ? ipv4 : ipv4 + FAMILY_BYTES;

	if (port->takes_ipv4_too)
		return file_lock_set(local->locks, type, ipv4, 2 * FAMILY_BYTES);
	if (uroce_addr_equal(&port->addr, &any_ipv4) || uroce_addr_equal(&port->addr, &any_ipv6))
		return file_lock_set(local->locks, type, family, FAMILY_BYTES);
	return file_lock_set(local->locks, type,
			     family + (off_t)(hash_addr(&port->addr) % FAMILY_BYTES), 1);
}

static int set_listener(struct local *local, const struct uroce_local_port *port, bool listens)
{
	int error = set_property(local, listener_row(port->service, &port->addr), listens);

	if (error == 0 && port->takes_ipv4_too)
		error = set_property(local, listener_row(port->service, &any_ipv4), listens);
	return error;
}

int uroce_local_bind_port(struct uroce_link *link, const struct uroce_local_port *port)
{
	struct local *local = local_of(link);
	int error = lock_port(local, port, port->is_shared ? F_RDLCK : F_WRLCK);

	if (error == 0 && port->listens)
		error = set_listener(local, port, true);
	return error == -EAGAIN ? -EADDRINUSE : error;
}

void uroce_local_unbind_port(struct uroce_link *link, const struct uroce_local_port *port)
{
	if (port->listens)
		set_listener(local_of(link), port, false);
	lock_port(local_of(link), port, F_UNLCK);
}

/* How well a listener fits a request's address. The best one gets the request. */
enum match {
	MATCH_NONE,
	MATCH_OTHER_NETNS,
	MATCH_OWN_NETNS,
	MATCH_OWN_HOST,
};

static enum match match_listener(const struct local *local, unsigned int slot,
				 const struct uroce_addr *addr)
{
	bool is_loopback = addr_is_loopback(addr);
	bool is_ours = is_loopback || has_property(local, address_row(addr), own_slot(local));
	bool is_theirs = is_loopback || has_property(local, address_row(addr), slot);

	/* A listener on our own host may not have published a new address yet. */
	if ((is_ours || is_theirs) &&
	    has_property(local, property_row(PROPERTY_HOST, local->host.id), slot))
		return MATCH_OWN_HOST;
	if (!is_theirs)
		return MATCH_NONE;
	if (has_property(local, property_row(PROPERTY_NETNS, local->host.netns), slot))
		return MATCH_OWN_NETNS;
	if (!is_ours)
		return MATCH_OTHER_NETNS;
	/* Containers that have no address of their own can meet only on loopback. */
	if (local->host.is_isolated &&
	    has_property(local, property_row(PROPERTY_ISOLATED, 0), slot))
		return MATCH_OTHER_NETNS;
	return MATCH_NONE;
}

unsigned int bindings_find_listener(struct uroce_link_listeners *listeners, uint64_t service,
				    const struct uroce_addr *addr)
{
	const struct local *local = container_of(listeners, struct local, listeners);
	const off_t rows[] = {listener_row(service, addr),
			      listener_row(service, addr_is_ipv4(addr) ? &any_ipv4 : &any_ipv6)};
	int locks = local->rundir->locks;
	unsigned int found = own_slot(local);
	enum match best = MATCH_NONE;

	for (size_t i = 0; i < RTE_DIM(rows); i++) {
		for (unsigned int slot = next_slot_with(locks, rows[i], 0); slot != 0;
		     slot = next_slot_with(locks, rows[i], slot)) {
			/* The processes on a shared port are one host, wherever they run. */
			enum match match = local->port_role != PORT_NONE
						   ? MATCH_OWN_HOST
						   : match_listener(local, slot, addr);

			if (match == MATCH_OWN_HOST)
				return slot;
			if (match > best) {
				best = match;
				found = slot;
			}
		}
	}
	return found;
}
