/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link through shared memory, between the processes of one user that have one runtime directory.
 * It needs no EAL. Whatever a process holds here, the kernel takes back when it ends.
 */
#pragma once

#include <limits.h>

#include "uroce_base.h"
#include "uroce_link.h"

#define UROCE_LOCAL_MTU 4200
#define UROCE_LOCAL_MAC "\x02uroce"
#define UROCE_LOCAL_ABSENT_PEER_HINT "on another user's or directory's device"
#define UROCE_LOCAL_ERROR_LENGTH (PATH_MAX + 128)

/* The runtime directory. Its functions are safe from any thread. */
struct uroce_local_rundir;

/*
 * Opens the directory below $UROCE_RUNTIME_DIR, or else this user's for this network namespace.
 * Without `create`, -ENOENT means that no process has used it. On failure, `error` names the cause.
 */
int uroce_local_rundir_open(bool create, struct uroce_local_rundir **home,
			    char error[UROCE_LOCAL_ERROR_LENGTH]);
void uroce_local_rundir_close(struct uroce_local_rundir *home);
/* A descriptor of the directory, which only its owner can enter. Others may keep files there. */
int uroce_local_rundir_fd(const struct uroce_local_rundir *home);
/* Whether a process has the seat now, be it stopped. A link that was opened on `home` counts. */
bool uroce_local_slot_is_taken(const struct uroce_local_rundir *home, unsigned int proc_slot);
/* For uroce_device_open_reader. It takes no seat, and lasts as long as `home`. */
struct uroce_link *uroce_local_reader_link(struct uroce_local_rundir *home);

/* The rest is for one thread at a time. */

/* Takes a seat, which `link->sharing` names. `home` must outlive it. -EUSERS: all are taken. */
int uroce_local_open(struct uroce_local_rundir *home, struct uroce_link **link);
/* `handler` hears of each frame for a seat that is empty, and has never talked with this process.
 */
void uroce_local_on_absent_peer(struct uroce_link *link, void (*handler)(uint32_t qpn));
/* In the child of a fork: lets go of the parent's seat, and touches nothing that they share. */
void uroce_local_atfork_child(struct uroce_link *link);
/* Whether senders wake the descriptor, as they do from when it is asked for until one has. */
void uroce_local_arm_doorbell(struct uroce_link *link, bool wants);
/* When the process ends with the link open. Its frames are still delivered. */
void uroce_local_leave(struct uroce_link *link);

/* A machine or a container, as the connection manager sees it. Each has ports of its own. */
struct uroce_local_host {
	uint64_t id;
	uint64_t netns;	  /* hosts of one network namespace share its addresses */
	bool is_isolated; /* it has only loopback and link-local addresses */
};

/* Before the first claim. Only `is_isolated` may differ in a later call. */
int uroce_local_set_host(struct uroce_link *link, const struct uroce_local_host *host);
/* Whether a living process is of that host. Safe from any thread. */
bool uroce_local_has_host(const struct uroce_local_rundir *home, uint64_t id);
/* Tells other hosts that an address is this process's, while it lives. */
int uroce_local_publish_addr(struct uroce_link *link, const struct uroce_addr *addr);
void uroce_local_unpublish_addr(struct uroce_link *link, const struct uroce_addr *addr);
/* Whether another process has announced it. */
bool uroce_local_addr_is_published(struct uroce_link *link, const struct uroce_addr *addr);

/* A port of the connection manager, on an address of the process's host. */
struct uroce_local_port {
	uint64_t service;	/* the port, added to its port space */
	struct uroce_addr addr; /* 0.0.0.0 and :: stand for all of their family */
	bool takes_ipv4_too;	/* only with :: */
	bool is_shared;		/* with other claims that are, as by REUSEADDR */
	bool listens;		/* requests for it come to this process */
};

/*
 * -EADDRINUSE: another process of the host has an overlapping claim. A process's own claims don't
 * nest: where they overlap, the last call counts.
 */
int uroce_local_bind_port(struct uroce_link *link, const struct uroce_local_port *port);
void uroce_local_unbind_port(struct uroce_link *link, const struct uroce_local_port *port);
