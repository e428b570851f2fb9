/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that use the connection manager at both nodes, and check the events that they get. */
#pragma once

#include "world.h"

#define USERS_MEMORY 8192

/* Listens for RC and UC at SIM_PORT, and for UD at the next port. */
void users_listen(struct sim_node *node);
void users_listen_at(struct sim_node *node, uint16_t port);
void users_connect(struct sim_node *node, uint16_t port, const void *data, uint32_t length);
/* Destroys the node's ids. Its listeners reject all requests until the device closes. */
void users_leave(struct sim_node *node);

/* Steps. */
void user_connects(void);
/* Makes any call on any id, whatever its state. */
void user_acts(void);
/* Uses a connection's QP, with the key that came in the reply. */
void user_sends(void);
