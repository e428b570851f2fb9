/* SPDX-License-Identifier: BSD-3-Clause */
/* A link on any DPDK port. Call these after rte_eal_init, from one thread. */
#pragma once

#include "uroce_link.h"

/* Zero means the default, in every field. */
struct uroce_ethdev_config {
	unsigned int engines; /* 1 */
	uint32_t mtu;	      /* 1500; the link's own is lower if the port carries less */
	uint16_t rx_descriptors;
	uint16_t tx_descriptors;
	unsigned int mbufs;
	bool up_before_peer; /* a server, as of memif, is up while it awaits its first client */
};

#define UROCE_ETHDEV_ERROR_LENGTH 200

/* Sets the port up and starts it. On failure, `error` names the cause. */
int uroce_ethdev_open(uint16_t port, const struct uroce_ethdev_config *config,
		      struct uroce_link **link, char error[UROCE_ETHDEV_ERROR_LENGTH]);

struct sock_fprog;

/*
 * For an af_packet port on an interface that the kernel uses too: it receives only the frames that
 * pass `filter`, and none that this host sends.
 */
int uroce_ethdev_filter(struct uroce_link *link, const struct sock_fprog *filter);

/*
 * Makes two ring ports joined back to back, with `config`'s engines and rx_descriptors. A frame
 * arrives at the engine that has its QP.
 */
int uroce_ethdev_create_pair(const struct uroce_ethdev_config *config, uint16_t ports[2]);
