/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's driver, interface, MAC, MTU and first addresses. They come from uroce-run's
 * environment and from the host, are known without starting the device, and never change.
 */
#pragma once

#include "base/netdev.h"
#include "control_value.h"
#include "link_drivers.h"
#include "uroce.h"
#include "verbs/device/description.h"

#define DEVICE_NAME "uroce0"
#define MAX_VERBS_DEVICES 16 /* of one process */
#define LOOPBACK_PREFIX ((struct uroce_prefix){{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, 8})

struct dev_config {
	char name[UROCE_NAME_LENGTH];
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
	/* GID 0. With --net, this is the first address if the device has no link-local one. */
	struct uroce_addr link_local;
	/* The addresses at the start, IPv4 first. addr/host_addrs.h follows their changes. */
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count;
	bool has_fixed_addrs; /* --addr or --net */
	bool shares_addrs;    /* the interface has them too, so the kernel also answers for them */
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
	struct uroce_udp_host host; /* with --net */
	/* With --via. Otherwise these are all zeros. */
	char via_prefix[NAME_MAX + 1];
	unsigned int via_index;
	struct shared_port port;
};

/* The number of devices that uroce-run was asked for. */
unsigned int dev_config_count(void);
/* On failure, `error` names the cause. */
int dev_config_read(struct dev_config *config, unsigned int index,
		    char error[UROCE_LINK_ERROR_LENGTH]);

static inline bool dev_config_is_net(const struct dev_config *config)
{
	return config->driver_id == LINK_DRIVER_SHARED_UDP;
}

static inline bool dev_config_is_via(const struct dev_config *config)
{
	return config->driver_id == LINK_DRIVER_VIA;
}

static inline struct shared_port_id dev_config_via(const struct dev_config *config)
{
	return (struct shared_port_id){config->via_prefix, config->via_index};
}

/* Whether `addr` is one of the addresses at the start. */
bool dev_config_has_addr(const struct dev_config *config, const struct uroce_addr *addr);
/* Whether an address of the host belongs in the device's `addrs`, as far as those have room. */
bool dev_config_uses_addr(const struct dev_config *config, const struct netdev_addr *addr);
/* Opens the device's runtime directory, for a caller with no stack for an error's text. */
int dev_config_open_rundir(const struct dev_config *config, bool create,
			   struct uroce_local_rundir **rundir);
