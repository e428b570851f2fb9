/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists a device's neighbours. */
#include "device/device.h"

struct listing {
	struct uroce_neighbour *next;
	const struct uroce_neighbour *end;
};

static bool add_neighbour(const struct neighbour *neighbour, uint64_t number, void *context)
{
	struct listing *listing = context;

	*listing->next = (struct uroce_neighbour){
		.number = number,
		.addr = neighbour->addr,
		.is_confirmed = neighbour_is_confirmed(neighbour),
		.users = neighbour->references,
	};
	mac_store(listing->next->mac, neighbour_mac(neighbour));
	return ++listing->next != listing->end;
}

unsigned int uroce_device_list_neighbours(struct uroce_device *device, uint64_t from,
					  struct uroce_neighbour *neighbours, unsigned int max)
{
	struct listing listing = {neighbours, neighbours + max};

	if (max != 0)
		neighbours_visit(&device->net.neighbours, from, add_neighbour, &listing);
	return listing.next - neighbours;
}
