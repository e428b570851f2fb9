/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the transport and the CM that another process of a shared device has exited. */
#include "device/engine.h"

static void handle_peer_exits(struct uroce_work *work)
{
	struct uroce_device *device = container_of(work, struct uroce_device, peer_exits.work);
	uint32_t *pending = device->peer_exits.pending;

	if (device->peer_exits.awaited_frames != 0)
		return;
	for (unsigned int slot = 1; slot <= UROCE_MAX_PROC_SLOT; slot++) {
		struct proc_id exited = {slot, pending[slot]};

		if (exited.generation == 0)
			continue;
		pending[slot] = 0;
		transport_handle_peer_exit(&device->engines[0]->transport, exited);
		cm_handle_peer_exit(device->cm, exited);
	}
}

/* The link calls this within a burst, where no handler may run. So the exit is queued as work. */
static void queue_peer_exit(void *context, unsigned int slot, uint32_t generation)
{
	struct uroce_device *device = context;
	struct device_peer_exits *exits = &device->peer_exits;
	const struct bottleneck *bottleneck = &device->engines[0]->bottleneck;

	exits->pending[slot] = RTE_MAX(exits->pending[slot], generation);
	/* The process's last frames may still wait in the bottleneck. */
	if (!bottleneck_is_empty(bottleneck))
		exits->awaited_frames = bottleneck->accepted;
	else
		uroce_engine_post(device->engines[0], &exits->work);
}

void device_watch_peer_exits(struct uroce_device *device)
{
	struct uroce_link_procs *procs = device->link->procs;

	if (procs == NULL)
		return;
	device->peer_exits.work.run = handle_peer_exits;
	procs->on_peer_exit = queue_peer_exit;
	procs->context = device;
}
