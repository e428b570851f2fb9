/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps the memory that other processes publish, at first need and until they exit. */
#pragma once

#include "transport/transport.h"

/* Returns NULL if the process in `proc_slot`, which may be any number, has published nothing. */
struct local_peer *local_peer_get(struct transport *transport, unsigned int proc_slot);
/* The entry of a peer's QP, or NULL. It need not be open. */
struct published_qp *local_peer_qp(struct transport *transport, uint32_t qpn);
void local_peers_handle_exit(struct transport *transport, struct proc_id exited);
void local_peers_close(struct transport *transport);

/* Whether a wrapper or a link that is set down stands between the engine and the driver. */
static inline bool transport_is_wrapped(const struct transport *transport)
{
	return transport->port.queue != transport->link->shm->queue;
}
