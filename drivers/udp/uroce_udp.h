/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link over the host's UDP sockets, which needs no EAL and no privilege. Its packets are RoCEv2
 * on the wire. Calls that can fail return 0 or a negative errno, and name the cause in `error`.
 */
#pragma once

#include <net/if.h>

#include "uroce_base.h"
#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

#define UROCE_UDP_DRIVER "udp"
#define UROCE_UDP_MAX_ADDRS 8
/* Room for the longest RoCE packet. */
#define UROCE_UDP_MAX_MTU 4200

/* A link's place on the host. */
struct uroce_udp_host {
	char interface[IF_NAMESIZE];
	unsigned int ifindex;
	uint32_t mtu;
	unsigned int addr_count;
	struct uroce_prefix addrs[UROCE_UDP_MAX_ADDRS]; /* IPv4 first, and link-local ones last */
};

/*
 * `where` is one address of the host or of 127.0.0.0/8, or an interface, which stands for its
 * addresses. NULL is the first interface that is up and has an address, or else loopback.
 */
int uroce_udp_find_host(const char *where, struct uroce_udp_host *host,
			char error[UROCE_LINK_ERROR_LENGTH]);

struct uroce_udp_config {
	unsigned int engines; /* 0: one */
	/*
	 * If not 0, this user's processes share the addresses, each with its own slot and one
	 * engine. They find each other in `directory`, which must stay open. The kernel gives most
	 * frames to the process that has their QP, and the caller must pass the others on.
	 */
	unsigned int proc_slot;
	int directory;
	/* If not NULL, this gets one sentence for each cause that keeps frames from a peer. */
	void (*report)(const char *text, void *context);
	void *context;
};

/* Binds port 4791 of each address. -EADDRINUSE: something else has the port. */
int uroce_udp_open(const struct uroce_udp_host *host, const struct uroce_udp_config *config,
		   struct uroce_link **link, char error[UROCE_LINK_ERROR_LENGTH]);

/* These take the link from uroce_udp_open, and not a wrapper of it. */

/* On a shared link: whether connection requests for `port` should come to this process. */
void uroce_udp_set_listener(struct uroce_link *link, uint16_t port, bool listens);
/* Frees the link in the child of a fork. The parent keeps its sockets. */
void uroce_udp_atfork_child(struct uroce_link *link);

#ifdef __cplusplus
}
#endif
