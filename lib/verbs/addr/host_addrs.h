/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The addresses that the device answers to, as the host changes them. On the local device, these
 * are those of --addr and of all interfaces. On a DPDK port, they are those of --addr, or else of
 * the interface. These functions are for the engine's holder, unless they say otherwise.
 */
#pragma once

#include "verbs/addr/gid_table.h"

/* Once `runtime.engine` is set. It follows the host through a socket, until host_addrs_stop. */
int host_addrs_start(void);
/* When the device closes, and in the child of a fork. */
void host_addrs_stop(void);
/* Takes in the changes that the kernel has notified. The device calls it ten times a second. */
void host_addrs_poll(void);

/* As of the last poll, in order of preference, and without the device's link-local address. */
const struct netdev_addrs *host_addrs_list(void);
/* Whether an address is the device's now. If so, and there is room, it has a GID afterwards. */
bool host_addrs_use(const struct uroce_addr *addr);

/* From any thread, and also while the device is closed: some entries of the table as it is now. */
int host_addrs_copy_gids(unsigned int first, unsigned int count, struct gid *gids);
/*
 * From any thread: the index to send from. An address without a GID goes by one of the peer's
 * family. -ENOENT if there is none.
 */
int host_addrs_source_index(const struct uroce_addr *source, const struct uroce_addr *peer);
