/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The classic BPF program by which the kernel chooses among the sockets that share a port. It
 * returns an index into the kernel's list of those sockets. For an index past the list's end, the
 * kernel chooses by a hash.
 */
#pragma once

#include <stdint.h>

#include "uroce_sharing.h"
#include "wire/roce.h"

#define MAX_STEERED_PORTS 256

/* A datagram for QP 0, which RoCE lacks, goes to the socket that it names. */
struct __attribute__((packed)) probe {
	struct bth bth; /* all zeros, but for the socket's index in `psn` */
	uint64_t cookie;
	uint32_t slot;
	uint32_t round;
};

struct steering_rule {
	uint16_t key;
	uint16_t index;
};

struct steering {
	/* By a QPN's top bits, or a communication ID's. */
	unsigned int slot_count;
	struct steering_rule slots[UROCE_MAX_PROC_SLOT + 1];
	/* Connection requests, by the connection manager's port. */
	unsigned int port_count;
	struct steering_rule ports[MAX_STEERED_PORTS];
};

/* Replaces the program of all the sockets that share the port with `socket`. */
int steering_attach(int socket, const struct steering *steering);
