/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The link drivers that `uroce` and `uroce-run` can put a device on. Each is one row of
 * link_drivers[], and every link gets the same wrappers for capture and impairment.
 */
#pragma once

#include "control.h"
#include "shared_port.h"
#include "uroce_ethdev.h"
#include "uroce_local.h"
#include "uroce_udp.h"

#define LINK_ERROR_LENGTH UROCE_LOCAL_ERROR_LENGTH

/* What the user's options ask of a link. A driver takes the fields it knows. 0 is the default. */
struct link_config {
	uint16_t port;		 /* DPDK's port id */
	struct uroce_link *peer; /* for the second link of a pair: the `base` of the first */
	struct uroce_ethdev_config
		settings; /* other drivers take those fields that they have too */
	const struct uroce_udp_host *host;
	void (*report)(const char *text, void *context); /* as in struct uroce_udp_config */
	void *context;
	struct shared_port_id via;
	const struct shared_port *shared_port; /* as the program has seen it */
};

/* A driver's link with the wrappers above it. */
struct link_stack {
	struct uroce_link *link; /* the outermost, which a device takes over when it opens */
	struct link_wrappers wrappers;
	struct uroce_link *base; /* the driver's own */
	uint16_t port;		 /* DPDK's port id, if the driver needs EAL */
	/* The link among this host's processes, and its directory. NULL if the driver has none. */
	struct uroce_link *local;
	struct uroce_local_rundir *rundir;
	struct uroce_link *uplink; /* the UDP link below `local`, or NULL */
};

struct link_driver {
	bool needs_eal;
	/* The device answers for every address of the host, and reaches no other host. */
	bool is_host_wide;
	/* The link's MAC and MTU, if they are fixed. Otherwise NULL and 0. */
	const char *mac;
	uint32_t mtu;
	/* Fills a zeroed stack, without wrappers. On failure, `error` names the cause. */
	int (*open)(const struct link_config *config, struct link_stack *stack,
		    char error[LINK_ERROR_LENGTH]);
};

enum link_driver_id {
	LINK_DRIVER_LOCAL,
	LINK_DRIVER_ETHDEV,
	LINK_DRIVER_PAIR,
	LINK_DRIVER_UDP,
	LINK_DRIVER_SHARED_UDP, /* the local link, with UDP as its uplink */
	LINK_DRIVER_VIA, /* the local link, with the port of a `uroce --share` as its uplink */
	LINK_DRIVER_COUNT,
};

extern const struct link_driver link_drivers[LINK_DRIVER_COUNT];

/* A device of LINK_DRIVER_SHARED_UDP has the directory NET_DIRECTORY_STEM and its first address. */
#define NET_DIRECTORY_STEM "net-"
#define NET_DIRECTORY_LENGTH (sizeof(NET_DIRECTORY_STEM) + UROCE_ADDR_STRLEN)
const char *link_net_directory(const struct uroce_addr *first, char name[NET_DIRECTORY_LENGTH]);

/* Adds the wrappers. After a failure the stack is still whole, for link_stack_close. */
int link_stack_wrap(struct link_stack *stack);
/* Closes what is left. Set `link` to NULL first if a device has closed it. */
void link_stack_close(struct link_stack *stack);
/* In the child of a fork: releases the parent's stack, and touches nothing that the two share. */
void link_stack_atfork_child(struct link_stack *stack);

/* The `open` of each driver that needs EAL. drivers_eal.c keeps these apart for the linker. */
int link_open_ethdev(const struct link_config *config, struct link_stack *stack,
		     char error[LINK_ERROR_LENGTH]);
int link_open_pair(const struct link_config *config, struct link_stack *stack,
		   char error[LINK_ERROR_LENGTH]);
