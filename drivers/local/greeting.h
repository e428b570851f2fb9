/* SPDX-License-Identifier: BSD-3-Clause */
/* What the process that connects says first: who it is, with the descriptor of the rings. */
#pragma once

#include "ring.h"

#define RINGS_SIZE (2 * sizeof(struct ring))

struct greeting {
	uint32_t seat;
	uint32_t tenancy;
};

/* On failure, these two set errno. The first returns a descriptor, or -1. */
int greeting_make_rings(void);
bool greeting_send(int socket, struct greeting greeting, int rings);
/*
 * Returns the descriptor of the rings. -EAGAIN: nothing has come yet. -EPROTO: it is no greeting.
 * -EMFILE: try again with a descriptor to spare, which is why it only peeks.
 */
int greeting_peek(int socket, struct greeting *greeting);
