/* SPDX-License-Identifier: BSD-3-Clause */
/* QP1, which carries the connection manager's datagrams. It lives on a device's first engine. */
#pragma once

#include "transport/transport.h"
#include "wire/mad.h"

struct gsi_route {
	struct uroce_addr source;
	struct uroce_addr peer;
	uint64_t mac;
	unsigned int proc_slot; /* on a shared device; else 0 */
	uint8_t traffic_class;
};

/* False on back-pressure. */
bool gsi_send(struct transport *transport, const struct gsi_route *route, const struct mad *mad);
/* For a message that is given up unsent. Like one that the link refuses, it counts as sent too. */
void gsi_count_lost(struct transport *transport, const struct uroce_addr *peer);
/* Checks and counts a packet for QP1. Returns the name of its drop, or CNT_NONE. */
enum counter gsi_receive(struct transport *transport, const struct packet *packet);
/* The way back to a packet's sender. */
struct gsi_route gsi_return_route(const struct packet *packet);
