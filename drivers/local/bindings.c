/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ports and addresses that a process has. All are locks on one file, so they end with it.
 *
 * A bound port is a lock on a range, which the kernel refuses where it overlaps another. Everything
 * else is a fact about a process: the hash of the fact picks a row of bytes, and the process locks
 * the byte of its seat in that row.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/addr.h"
#include "local.h"

/* A host's service has a range for IPv4, then one for IPv6. An address is one byte of those. */
#define FAMILY_BYTES ((off_t)1 << 26)
#define PORT_RANGES ((uint64_t)1 << 34)

enum fact {
	FACT_HOST,
	FACT_NETNS,
	FACT_ISOLATED,
	FACT_ADDRESS,
};

static const struct uroce_addr any_ipv4 = {{[10] = 0xff, 0xff}};
static const struct uroce_addr any_ipv6;

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static uint64_t hash_addr(const struct uroce_addr *addr)
{
	uint64_t halves[2];

	memcpy(halves, addr, sizeof(halves));
	return mix(mix(halves[0]) + halves[1]);
}

static off_t row_between(off_t start, off_t end, uint64_t hash)
{
	return start + (off_t)(hash % ((end - start) / PROC_SLOTS)) * PROC_SLOTS;
}

static off_t fact_row(enum fact fact, uint64_t value)
{
	return row_between(FACT_LOCKS, LISTENER_LOCKS, mix(mix(value) + fact));
}

static off_t address_row(const struct uroce_addr *addr)
{
	return fact_row(FACT_ADDRESS, hash_addr(addr));
}

static off_t listener_row(uint64_t service, const struct uroce_addr *addr)
{
	return row_between(LISTENER_LOCKS, PORT_LOCKS, mix(hash_addr(addr) + service));
}

static int set_fact(struct local *local, off_t row, bool holds)
{
	return file_lock_set(local->locks, holds ? F_RDLCK : F_UNLCK, row + local->procs.proc_slot,
			     1);
}

static bool has_fact(const struct local *local, off_t row, unsigned int proc_slot)
{
	return file_lock_is_taken(local->home->locks, row + proc_slot);
}

/* Any one of the seats from `first` up to `end` that has the fact, or 0. */
static unsigned int any_proc_slot(int locks, off_t row, unsigned int first, unsigned int end)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = row + first, .l_len = end - first};

	if (first >= end || fcntl(locks, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
		return 0;
	return RTE_MAX(lock.l_start - row, (off_t)first);
}

/* The lowest seat above `after` that has the fact, or 0. */
static unsigned int next_proc_slot(int locks, off_t row, unsigned int after)
{
	unsigned int lowest = 0;

	for (unsigned int proc_slot = any_proc_slot(locks, row, after + 1, PROC_SLOTS);
	     proc_slot != 0; proc_slot = any_proc_slot(locks, row, after + 1, proc_slot))
		lowest = proc_slot;
	return lowest;
}

int uroce_local_set_host(struct uroce_link *link, const struct uroce_local_host *host)
{
	struct local *local = local_of(link);
	int error = set_fact(local, fact_row(FACT_HOST, host->id), true);

	local->host = *host;
	if (error == 0)
		error = set_fact(local, fact_row(FACT_NETNS, host->netns), true);
	if (error == 0)
		error = set_fact(local, fact_row(FACT_ISOLATED, 0), host->is_isolated);
	return error;
}

bool uroce_local_has_host(const struct uroce_local_rundir *home, uint64_t id)
{
	return any_proc_slot(home->locks, fact_row(FACT_HOST, id), 1, PROC_SLOTS) != 0;
}

int uroce_local_publish_addr(struct uroce_link *link, const struct uroce_addr *addr)
{
	return set_fact(local_of(link), address_row(addr), true);
}

void uroce_local_unpublish_addr(struct uroce_link *link, const struct uroce_addr *addr)
{
	set_fact(local_of(link), address_row(addr), false);
}

bool uroce_local_addr_is_published(struct uroce_link *link, const struct uroce_addr *addr)
{
	return any_proc_slot(local_of(link)->locks, address_row(addr), 1, PROC_SLOTS) != 0;
}

static int lock_port(struct local *local, const struct uroce_local_port *port, short type)
{
	/* Added after the hash, so that two services of one host never share a range. */
	uint64_t range = (mix(local->host.id) + port->service) % PORT_RANGES;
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
	int error = set_fact(local, listener_row(port->service, &port->addr), listens);

	if (error == 0 && port->takes_ipv4_too)
		error = set_fact(local, listener_row(port->service, &any_ipv4), listens);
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

static enum match match_listener(const struct local *local, unsigned int proc_slot,
				 const struct uroce_addr *addr)
{
	bool is_loopback = addr_is_loopback(addr);
	bool is_ours = is_loopback || has_fact(local, address_row(addr), local->procs.proc_slot);
	bool is_theirs = is_loopback || has_fact(local, address_row(addr), proc_slot);

	/* A listener of our host may not have noticed a new address yet. */
	if ((is_ours || is_theirs) &&
	    has_fact(local, fact_row(FACT_HOST, local->host.id), proc_slot))
		return MATCH_OWN_HOST;
	if (!is_theirs)
		return MATCH_NONE;
	if (has_fact(local, fact_row(FACT_NETNS, local->host.netns), proc_slot))
		return MATCH_OWN_NETNS;
	if (!is_ours)
		return MATCH_OTHER_NETNS;
	/* Containers that have no address of their own can meet only on loopback. */
	if (local->host.is_isolated && has_fact(local, fact_row(FACT_ISOLATED, 0), proc_slot))
		return MATCH_OTHER_NETNS;
	return MATCH_NONE;
}

unsigned int claims_find_service(struct uroce_link_listeners *listeners, uint64_t service,
				 const struct uroce_addr *addr)
{
	const struct local *local = container_of(listeners, struct local, listeners);
	const off_t rows[] = {listener_row(service, addr),
			      listener_row(service, addr_is_ipv4(addr) ? &any_ipv4 : &any_ipv6)};
	unsigned int found = local->procs.proc_slot;
	enum match best = MATCH_NONE;

	for (size_t i = 0; i < RTE_DIM(rows); i++) {
		unsigned int proc_slot = 0;

		while (best != MATCH_OWN_HOST &&
		       (proc_slot = next_proc_slot(local->home->locks, rows[i], proc_slot)) != 0) {
			enum match match = match_listener(local, proc_slot, addr);

			if (match > best) {
				best = match;
				found = proc_slot;
			}
		}
	}
	return found;
}
