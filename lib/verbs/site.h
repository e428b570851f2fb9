/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the device stands in the network. Known without starting it, and safe from any thread. */
#pragma once

#include <net/if.h>

#include "control_value.h"
#include "uroce.h"

#define DEVICE_NAME "uroce0"
#define PORT_NUMBER 1
#define GID_TABLE_LENGTH 16

struct site {
	bool is_local;		     /* on drivers/local, and not on a DPDK port */
	char interface[IF_NAMESIZE]; /* of Linux, that programs take for the device's */
	unsigned int ifindex;
	bool has_carrier; /* only with --iface */
	uint8_t mac[6];
	uint64_t guid; /* in network order */
	uint32_t mtu;  /* the link's */
	/* The first is IPv4, if any is. */
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count;
	bool shares_addrs; /* they are the interface's, so the kernel answers for them too */
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
	/* The link-local address, then `addrs`, then zeros. */
	struct uroce_addr gids[GID_TABLE_LENGTH];
};

/* NULL, with errno, if what uroce-run asked for can't be had. */
const struct site *site_get(void);
/* The same afresh, for uroce-run. On failure, `error` names the cause. */
int site_find(struct site *site, char error[CONTROL_STRING_LENGTH]);
