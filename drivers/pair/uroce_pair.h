/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two links in one process that are joined back to back, as `uroce --pair` has them. A frame
 * arrives at the engine that owns its QP, and wakes that engine if it sleeps. Each link is a
 * net_ring port to DPDK, and has the group xstats. Open and close the links after rte_eal_init,
 * from one thread at a time.
 */
#pragma once

#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Zero means the default, in every field. */
struct uroce_pair_config {
	unsigned int engines;	 /* the link's queues; default 1 */
	uint32_t mtu;		 /* default 1500 */
	uint16_t rx_descriptors; /* in each ring; default 1024 */
	unsigned int mbufs;	 /* in the link's pool; by default enough for all queues */
};

/*
 * Opens the first link of a new pair if `peer` is NULL. Otherwise opens the second link of the
 * pair whose first link is `peer`. The links may be closed in either order. On failure, `error`
 * names the cause, and the result is one of:
 *   -EINVAL  the MTU or `mbufs` is too small, or `engines` or `rx_descriptors` differs from peer's
 *   -EBUSY   the pair has had its second link
 *   -ENOMEM  EAL or the process has too little memory
 *   -EMFILE  there is no file descriptor for an engine's doorbell
 * or the error of the DPDK call that failed.
 */
int uroce_pair_open(struct uroce_link *peer, const struct uroce_pair_config *config,
		    struct uroce_link **link, char error[UROCE_LINK_ERROR_LENGTH]);

/* The id of the DPDK port behind a link from uroce_pair_open. */
uint16_t uroce_pair_port_id(const struct uroce_link *link);

#ifdef __cplusplus
}
#endif
