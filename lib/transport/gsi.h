/* SPDX-License-Identifier: BSD-3-Clause */
/* QP1, which carries the connection manager's datagrams. It lives on a device's first engine. */
#pragma once

#include "transport/transport.h"
#include "wire/mad.h"

/* The addresses of one datagram. */
struct gsi_path {
	struct uroce_addr source;
	struct uroce_addr peer;
	uint64_t mac;
	unsigned int proc_slot; /* on a shared device; else 0 */
	uint8_t traffic_class;
};

/* Returns false if the link is full. */
bool gsi_send(struct transport *transport, const struct gsi_path *path, const struct mad *mad);
/* Counts a message that is given up as both sent and lost, like a frame that the link refuses. */
void gsi_count_lost(struct transport *transport, const struct uroce_addr *peer);
/* Checks and counts a packet for QP1. Returns the counter of the drop, or CNT_NONE. */
enum counter gsi_receive(struct transport *transport, const struct packet *packet);
/* The addresses for an answer to `packet`. */
struct gsi_path gsi_return_path(const struct packet *packet);
