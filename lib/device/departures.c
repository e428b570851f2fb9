/* SPDX-License-Identifier: BSD-3-Clause */
/* On a shared device: another process has ended, and can't tell its peers so itself. */
#include "device/engine.h"

static void take_departures(struct uroce_work *work)
{
	struct uroce_device *device = container_of(work, struct uroce_device, departures);

	for (unsigned int seat = 1; seat <= UROCE_LAST_SEAT; seat++) {
		struct tenant departed = {seat, device->departed[seat]};

		if (departed.tenancy == 0)
			continue;
		device->departed[seat] = 0;
		transport_take_departure(&device->engines[0]->transport, departed);
		cm_take_departure(device->cm, departed);
	}
}

/* The link calls this in mid-burst, where no handler may run. */
static void note_departure(void *context, unsigned int seat, uint32_t tenancy)
{
	struct uroce_device *device = context;

	device->departed[seat] = RTE_MAX(device->departed[seat], tenancy);
	uroce_engine_post(device->engines[0], &device->departures);
}

void device_watch_seats(struct uroce_device *device)
{
	struct uroce_sharing *sharing = device->link->sharing;

	if (sharing == NULL)
		return;
	device->departures.run = take_departures;
	sharing->departed = note_departure;
	sharing->context = device;
}
