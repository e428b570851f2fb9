/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's driver, interface, MAC, MTU and first addresses. They come from uroce-run's
 * environment and from the host, are known without starting the device, and never change.
 */
#pragma once

#include "control_value.h"
#include "link_drivers.h"
#include "uroce.h"
#include "verbs/addr/netdev.h"
#include "verbs/device/description.h"

#define DEVICE_NAME "uroce0"
#define LOOPBACK_PREFIX ((struct uroce_prefix){{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, 8})

struct dev_config {
	const char *name;
	enum link_driver_id driver_id;
	const struct link_driver *driver; /* that row of link_drivers */
	/* The Linux interface that programs see as the device's. Only with --iface do frames use
	 * it. */
	char interface[IF_NAMESIZE];
	unsigned int ifindex;
	bool runs_on_interface; /* --iface */
	uint8_t mac[6];
	uint64_t guid; /* in network order */
	uint32_t mtu;  /* the link's */
	struct uroce_addr link_local;
	/* The addresses at the start, IPv4 first. addr/host_addrs.h follows their changes. */
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count;
	bool has_fixed_addrs; /* --addr */
	bool shares_addrs;    /* the interface has them too, so the kernel also answers for them */
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
};

/* On failure, `error` names the cause. */
int dev_config_read(struct dev_config *config, char error[CONTROL_STRING_LENGTH]);
/* Whether an address of the host belongs in the device's `addrs`, as far as those have room. */
bool dev_config_uses_addr(const struct dev_config *config, const struct netdev_addr *addr);
/* As uroce_local_rundir_open, for a caller whose stack has no room for the error's text. */
int rundir_open_quietly(bool create, struct uroce_local_rundir **rundir);
