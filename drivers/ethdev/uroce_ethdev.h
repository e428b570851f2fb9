/* SPDX-License-Identifier: BSD-3-Clause */
/* A link on any DPDK port. Make these calls after rte_eal_init, from one thread at a time. */
#pragma once

#include "uroce_base.h"
#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

enum uroce_pause {
	UROCE_PAUSE_AS_IS,
	UROCE_PAUSE_OFF,
	UROCE_PAUSE_ON,
};

/* Zero means the default, in every field. A port that can't honour another value does not open. */
struct uroce_ethdev_config {
	unsigned int engines;	 /* the link's queues; default 1 */
	uint32_t mtu;		 /* default 1500, or less if a virtual port carries less */
	uint16_t rx_descriptors; /* in each queue; default 1024 */
	uint16_t tx_descriptors; /* in each queue; default 1024 */
	unsigned int mbufs;	 /* in the port's pool; by default enough for all queues */
	bool up_before_peer; /* a memif server reports its link up until its first client comes */
	uint16_t rx_queues;  /* by default one for each engine, as far as the port has them */
	uint16_t tx_queues;
	uint16_t mbuf_size;    /* for receiving, with the headroom; by default a whole frame fits */
	uint16_t vlan;	       /* the device's, which the port's filter must let in */
	uint8_t mac[6];	       /* by default the port's own */
	bool may_keep_own_mac; /* if the port refuses `mac` as it opens */
	enum uroce_pause pause; /* link-level flow control */
	uint8_t pfc_priorities; /* a bit for each priority that gets priority flow control */
	bool skips_steering;	/* the top bits of the QPNs do not name engines */
};

#define UROCE_ETHDEV_ERROR_LENGTH UROCE_LINK_ERROR_LENGTH

/*
 * Configures and starts `port`, and waits some seconds at most for its link to come up. Closing
 * the link closes the port. On failure, `error` names the cause, and the result is one of:
 *   -ENODEV    there is no such port, or an af_packet port's interface was not found
 *   -EINVAL    the port can't both send and receive, or can't honour a field of `config`
 *   -ENOMEM    EAL or the process has too little memory
 *   -ENOTCONN  a memif client found no server. The call may be repeated.
 *   -EADDRNOTAVAIL  the port refuses `mac`
 * or the error of the DPDK call that failed.
 */
int uroce_ethdev_open(uint16_t port, const struct uroce_ethdev_config *config,
		      struct uroce_link **link, char error[UROCE_ETHDEV_ERROR_LENGTH])
	UROCE_ABI(uroce_ethdev_open, 2);

/* The MAC that a link on `port` has by default. All zeros if its device would make one up. */
void uroce_ethdev_default_mac(uint16_t port, uint8_t mac[6]);

/*
 * For a process that ends without closing the link, which must come from uroce_ethdev_open: stops
 * and closes the port. No engine may be stepped during the call. Afterwards the link is down.
 */
void uroce_ethdev_shut_down(struct uroce_link *link);

struct sock_fprog;

/*
 * Makes an af_packet port receive only the frames that pass `filter`, and none that this host
 * sends. That suits an interface that the kernel uses too. `link` must come from uroce_ethdev_open.
 * Other ports ignore the call. The kernel copies `filter`. Returns 0 or SO_ATTACH_FILTER's error.
 */
int uroce_ethdev_filter(struct uroce_link *link, const struct sock_fprog *filter);

/*
 * Makes two plain net_ring ports that are joined back to back, for uroce_ethdev_open or for other
 * DPDK code. Each has a queue for each of `config`'s engines, up to 16, with its rx_descriptors.
 * The rings last until rte_eal_cleanup. Returns 0, -ENOMEM, or the error of rte_eth_from_rings.
 * Between two devices, uroce_pair.h is faster: it steers frames, and wakes sleeping engines.
 */
int uroce_ethdev_create_pair(const struct uroce_ethdev_config *config, uint16_t ports[2]);

#ifdef __cplusplus
}
#endif
