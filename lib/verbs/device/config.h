/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the device stands in the network. Known without starting it, and safe from any thread. */
#pragma once

#include "control_value.h"
#include "verbs/device/description.h"
#include "verbs/addr/netdev.h"
#include "uroce.h"

#define DEVICE_NAME "uroce0"
#define SITE_LOOPBACK ((struct uroce_prefix){{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, 8})

struct uroce_local_rundir;

struct site {
	bool is_local;		     /* on drivers/local, and not on a DPDK port */
	char interface[IF_NAMESIZE]; /* of Linux, that programs take for the device's */
	unsigned int ifindex;
	uint8_t mac[6];
	uint64_t guid; /* in network order */
	uint32_t mtu;  /* the link's */
	struct uroce_addr link_local;
	/* As they were at first; gid_table.h follows their changes. The first is IPv4, if any is.
	 */
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count;
	bool has_fixed_addrs; /* from --addr */
	bool shares_addrs;    /* they are the interface's, so the kernel answers for them too */
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
};

/* NULL, with errno, if what uroce-run asked for can't be had. */
const struct site *site_get(void);
/* The same afresh, for uroce-run. On failure, `error` names the cause. */
int site_find(struct site *site, char error[CONTROL_STRING_LENGTH]);
/* As uroce_local_rundir_open, for a caller that has no room on its stack to be told the cause. */
int site_open_home(bool create, struct uroce_local_rundir **home);
/* Whether an address of the host is one of the device's `addrs`, as far as those have room. */
bool site_takes_addr(const struct site *site, const struct netdev_addr *addr);
