/* SPDX-License-Identifier: BSD-3-Clause */
/* Services and addresses that a process has, as locks, which end with it. */
#include <errno.h>
#include <fcntl.h>

#include "base/addr.h"
#include "local.h"

/* All claims on a service begin at one byte, and a claim's length is its holder's seat. */
static off_t service_lock(uint64_t service)
{
	return SERVICE_LOCKS + (off_t)(uint32_t)service * 2 * SEATS;
}

/* Locks that touch would merge. */
static off_t address_lock(const struct uroce_addr *addr)
{
	return ADDRESS_LOCKS + 2 * (off_t)addr_hash(addr);
}

int uroce_local_claim(struct uroce_link *link, uint64_t service)
{
	struct local *local = local_of(link);
	int error =
		file_lock_set(local->locks, F_WRLCK, service_lock(service), local->sharing.seat);

	return error == -EAGAIN ? -EADDRINUSE : error;
}

void uroce_local_unclaim(struct uroce_link *link, uint64_t service)
{
	file_lock_set(local_of(link)->locks, F_UNLCK, service_lock(service), SEATS);
}

unsigned int claims_find_service(struct uroce_sharing *sharing, uint64_t service)
{
	off_t seat = file_lock_find(container_of(sharing, struct local, sharing)->locks,
				    service_lock(service));

	return seat > 0 && seat <= UROCE_LAST_SEAT ? seat : sharing->seat;
}

int uroce_local_announce(struct uroce_link *link, const struct uroce_addr *addr)
{
	return file_lock_set(local_of(link)->locks, F_RDLCK, address_lock(addr), 1);
}

bool uroce_local_is_announced(struct uroce_link *link, const struct uroce_addr *addr)
{
	return file_lock_find(local_of(link)->locks, address_lock(addr)) != 0;
}
