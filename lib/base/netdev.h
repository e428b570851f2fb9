/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linux's interfaces and their addresses. Unlike getifaddrs, these functions use little stack and
 * not the C library's heap, so they may be called with the engine lock.
 */
#pragma once

#include <net/if.h>

#include "uroce_base.h"

#define LOOPBACK_IFINDEX 1
#define LOOPBACK_INTERFACE "lo"

struct netdev_addr {
	struct uroce_prefix prefix;
	unsigned int ifindex;
};

struct netdev_addrs {
	struct netdev_addr *list; /* for free() */
	unsigned int count;
};

/* Returns an rtnetlink socket, or a negative errno. */
int netdev_open(void);
/* Asks for a notification of each address that comes or goes. Some sandboxes refuse. */
bool netdev_subscribe(int netlink);
/* Whether a notification has come since the last call. Never waits. */
bool netdev_has_changed(int netlink);
/*
 * Adds the unicast addresses of all interfaces to `addrs`, IPv4 first. Returns 1 if they changed
 * during the call, and otherwise 0 or a negative errno.
 */
int netdev_list_addrs(int netlink, struct netdev_addrs *addrs);
/* The same, through a socket of its own. */
int netdev_list_host_addrs(struct netdev_addrs *host);
int netdev_add_addr(struct netdev_addrs *addrs, const struct netdev_addr *addr);
/* The first entry with that address, or NULL. */
const struct netdev_addr *netdev_find_addr(const struct netdev_addrs *addrs,
					   const struct uroce_addr *addr);

/* The first address, preferring IPv4, of an interface that is up and not loopback; or NULL. */
const struct netdev_addr *netdev_default_addr(const struct netdev_addrs *addrs);

struct netdev_route {
	struct uroce_addr source;
	uint32_t mtu;
};

/* The kernel's route. `from` may be NULL. `ifindex` is the scope of link-local addresses. */
int netdev_route(const struct uroce_addr *from, const struct uroce_addr *to, unsigned int ifindex,
		 struct netdev_route *route);

/* One of the SIOCGIF ioctls. */
int netdev_ioctl(const char *name, unsigned long request, struct ifreq *reply);
/* IFF_UP and the others; 0 if there is no such interface. */
unsigned int netdev_flags(const char *name);
/* The cookie of the socket's network namespace, or 0. */
uint64_t netdev_namespace(int netlink);
