/* SPDX-License-Identifier: BSD-3-Clause */
/* On a shared device: another process has ended, and can't tell its peers so itself. */
#include "device/engine.h"

static void take_peer_exits(struct uroce_work *work)
{
	struct uroce_device *device = container_of(work, struct uroce_device, peer_exits);

	for (unsigned int proc_slot = 1; proc_slot <= UROCE_MAX_PROC_SLOT; proc_slot++) {
		struct proc_id exited = {proc_slot, device->exited[proc_slot]};

		if (exited.generation == 0)
			continue;
		device->exited[proc_slot] = 0;
		transport_handle_peer_exit(&device->engines[0]->transport, exited);
		cm_handle_peer_exit(device->cm, exited);
	}
}

/* The link calls this in mid-burst, where no handler may run. */
static void note_peer_exit(void *context, unsigned int proc_slot, uint32_t generation)
{
	struct uroce_device *device = context;

	device->exited[proc_slot] = RTE_MAX(device->exited[proc_slot], generation);
	uroce_engine_post(device->engines[0], &device->peer_exits);
}

void device_watch_proc_slots(struct uroce_device *device)
{
	struct uroce_link_procs *procs = device->link->procs;

	if (procs == NULL)
		return;
	device->peer_exits.run = take_peer_exits;
	procs->on_peer_exit = note_peer_exit;
	procs->context = device;
}
