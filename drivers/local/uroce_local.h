/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link through shared memory, between the processes of one user or group that have the same
 * runtime directory. It needs no EAL and no daemon. When a process exits, the kernel releases its
 * slot, its ports and its addresses. Calls that can fail return 0 or a negative errno.
 */
#pragma once

#include <limits.h>

#include "uroce_base.h"
#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

#define UROCE_LOCAL_MTU 4200
#define UROCE_LOCAL_MAX_FORWARDERS 128
#define UROCE_LOCAL_DIRECTORY "uroce0"
#define UROCE_LOCAL_MAC "\x02uroce"
#define UROCE_LOCAL_ABSENT_PEER_HINT "on another user's or directory's device"
/* Room for an error text that contains a path. */
#define UROCE_LOCAL_ERROR_LENGTH (PATH_MAX + 128)

/* The runtime directory. Calls that take one are safe from any thread. */
struct uroce_local_rundir;

/*
 * Opens the directory below $UROCE_RUNTIME_DIR, or else this user's directory for this network
 * namespace. On failure, `error` names the path and the cause, and the result is one of:
 *   -ENOENT       `create` is false, and no process has used the directory
 *   -EPERM        the directory is another user's, or open to others
 *   -EPROTO       an incompatible version of uroce has used the directory
 *   -ENOPROTOOPT  the default directory needs Linux 5.14
 * or the error of the system call that failed, such as -ENOSPC or -EMFILE.
 */
int uroce_local_rundir_open(bool create, struct uroce_local_rundir **rundir,
			    char error[UROCE_LOCAL_ERROR_LENGTH]);
/* The same for a further device, which is this user's alone. NULL is the local device. */
int uroce_local_rundir_open_named(const char *name, bool create, struct uroce_local_rundir **rundir,
				  char error[UROCE_LOCAL_ERROR_LENGTH]);
/*
 * Returns a descriptor of the directory `name`, which only this user can enter, without making a
 * device's files in it. For NULL, it is the directory in which those lie.
 */
int uroce_local_open_own_directory(const char *name, bool create);
/* The same for a directory that is the group's, if the runtime directory is shared with one. */
int uroce_local_open_group_directory(const char *name, bool create);

/* Removes such a directory. Processes that have it open go on among themselves. */
void uroce_local_remove_group_directory(const char *name);

/* As uroce_local_rundir_open, on the result of one of those calls, which it takes over. */
int uroce_local_rundir_adopt(int directory, struct uroce_local_rundir **rundir,
			     char error[UROCE_LOCAL_ERROR_LENGTH]);

/* Frees `rundir`, and leaves its files. Close the links that were opened on it first. */
void uroce_local_rundir_close(struct uroce_local_rundir *rundir);
/*
 * A descriptor of the directory, which `rundir` owns. Only the device's user or group can enter it,
 * and the caller may keep files of its own there.
 */
int uroce_local_rundir_fd(const struct uroce_local_rundir *rundir);
/* Whether a live process has the slot. A stopped process counts, and so does the caller. */
bool uroce_local_slot_is_taken(const struct uroce_local_rundir *rundir, unsigned int proc_slot);
/* Whether a live process has any slot. */
bool uroce_local_has_processes(const struct uroce_local_rundir *rundir);

/* Whether a live process has given `id` to uroce_local_set_host. */
bool uroce_local_has_host(const struct uroce_local_rundir *rundir, uint64_t id);
/* A link for uroce_device_open_reader, with no slot and no queue. `rundir` owns the link. */
struct uroce_link *uroce_local_reader_link(struct uroce_local_rundir *rundir);

/*
 * Opens a link with one queue, and acquires a process slot, which link->procs names. `rundir` must
 * outlive the link. On failure, `error` names the cause, and the result is one of:
 *   -EUSERS  all slots are taken
 *   -ENOSPC  the directory's file system has no room for the process's first frames
 * or the error of the system call that failed, such as -ENOMEM or -EMFILE.
 */
int uroce_local_open(struct uroce_local_rundir *rundir, struct uroce_link **link,
		     char error[UROCE_LINK_ERROR_LENGTH]);

/*
 * The remaining calls take the link from uroce_local_open, and not a wrapper of it. Once a device
 * is open on the link, only the engine's owner may make them.
 */

/*
 * Gives the link an uplink with one queue, for the frames to and from other hosts. The link then
 * has the uplink's MAC and MTU, and only the device's own addresses are local. Call it before a
 * device opens. The link closes the uplink, also if this fails, but not in
 * uroce_local_atfork_child.
 */
int uroce_local_set_uplink(struct uroce_link *link, struct uroce_link *uplink);

/*
 * Shares `port` with the directory's other processes. `links` has a link for each of the port's
 * queues, up to UROCE_LOCAL_MAX_FORWARDERS. Each becomes a *forwarder*: it has that queue as its
 * uplink, and while a device on it is stepped, it passes the other processes' frames on. Close the
 * first link last: it closes the port, also if this fails.
 */
int uroce_local_share_port(struct uroce_link *const *links, struct uroce_link *port);

/*
 * Sends the frames for other hosts through the directory's forwarders. The link is down while there
 * are none. Of `port`, only the driver, MAC, MTU and capacity count. Call it before a device opens.
 */
void uroce_local_use_shared_port(struct uroce_link *link, const struct uroce_link *port);

/*
 * `reserve` calls `handler` for each frame to an empty slot with which this process has never
 * exchanged a frame. `qpn` is the frame's destination.
 */
void uroce_local_on_absent_peer(struct uroce_link *link, void (*handler)(uint32_t qpn));
/* Frees the link in the child of a fork. The parent keeps its slot and all that is shared. */
void uroce_local_atfork_child(struct uroce_link *link);
/*
 * For a process that exits without closing the link: gives back the shared memory that it can.
 * Frames that it has sent are still delivered. It may wait up to 10 s to deliver multicast frames.
 */
void uroce_local_leave(struct uroce_link *link);

/*
 * For a program whose own threads step the engine. The queue's operation `descriptor` tells the
 * peers that nobody does, and the first that has frames for the engine makes it readable.
 */

/* That descriptor, without telling the peers anything. */
int uroce_local_descriptor(struct uroce_link *link);
/*
 * Says that the program polls, so that senders wake nothing but its armed CQs. A peer that sees it
 * stall ends that.
 */
void uroce_local_set_polling(struct uroce_link *link, bool has_armed_cq);
bool uroce_local_is_polling(struct uroce_link *link);
/* Says that the engine's thread is running, unless the program polls. */
void uroce_local_set_awake(struct uroce_link *link);
/* Says that nobody steps the engine any more. Returns true if earlier frames need a step. */
bool uroce_local_set_asleep(struct uroce_link *link);
/* Whether the next step has anything to receive; and whether that comes from this process. */
bool uroce_local_has_frames(struct uroce_link *link);
bool uroce_local_has_own_frames(struct uroce_link *link);
/* Publishes the caller's CPU. Returns whether the peer that was last sent to has published it. */
bool uroce_local_shares_cpu(struct uroce_link *link);
/*
 * Whether that peer is a shared port's forwarder. The caller should then sleep as soon as it is
 * idle: the application is mostly in another scheduling group, to which a yield gives no time.
 */
bool uroce_local_blocks_forwarder(struct uroce_link *link);
/* Adds to a count of the steps that all processes have made on the caller's CPU, and returns it. */
uint32_t uroce_local_count_cpu_steps(struct uroce_link *link, uint32_t steps);

/*
 * Lets a thread wait for traffic, in two calls. The first returns a ticket, or 0 if frames have
 * come. The second is safe from any thread, and sleeps until `timeout_ns` has passed, a signal
 * comes, a peer sends or writes, or uroce_local_end_waits is called.
 */
uint32_t uroce_local_prepare_wait(struct uroce_link *link);
void uroce_local_wait(const void *futex, uint32_t ticket, uint64_t timeout_ns);
/* What uroce_local_wait sleeps on. The call returns at once if the link has closed meanwhile. */
const void *uroce_local_wait_futex(struct uroce_link *link);
void uroce_local_end_waits(struct uroce_link *link);

/*
 * An event FIFO is a descriptor on which a program sleeps, and to which peers write a byte through
 * struct uroce_link_wakeups. The two calls that open one return a descriptor or a negative errno.
 */

/* Makes a FIFO and opens it for reading and writing. `*id`, which is not 0, names it. */
int uroce_local_create_event_fifo(struct uroce_link *link, uint32_t *id);
/* Opens it once more, with O_NONBLOCK. */
int uroce_local_open_event_fifo(struct uroce_link *link, uint32_t id);
void uroce_local_remove_event_fifo(struct uroce_link *link, uint32_t id);

/*
 * Hosts, addresses and ports are file locks. A call that takes such a lock may fail with an error
 * of fcntl, such as -ENOLCK.
 */

/* A machine or a container, as the connection manager sees it. Each host has its own ports. */
struct uroce_local_host {
	uint64_t id;
	uint64_t netns;	  /* hosts of one network namespace share its addresses */
	bool is_isolated; /* the host has only loopback and link-local addresses */
};

/*
 * Sets the process's host, before it binds a port. Only `is_isolated` may differ in a later call.
 */
int uroce_local_set_host(struct uroce_link *link, const struct uroce_local_host *host);
/* Tells other hosts that this process has `addr`, until it exits or unpublishes the address. */
int uroce_local_publish_addr(struct uroce_link *link, const struct uroce_addr *addr);
void uroce_local_unpublish_addr(struct uroce_link *link, const struct uroce_addr *addr);
/* Whether another process has published `addr`. */
bool uroce_local_addr_is_published(struct uroce_link *link, const struct uroce_addr *addr);

/* A port of the connection manager, on an address of the process's host. */
struct uroce_local_port {
	uint64_t service;	/* the service ID: the port space plus the port */
	struct uroce_addr addr; /* 0.0.0.0 and :: stand for all addresses of their family */
	bool takes_ipv4_too;	/* only with :: */
	bool is_shared;		/* other shared bindings may overlap, as with SO_REUSEADDR */
	bool listens;		/* connection requests for the port come to this process */
};

/*
 * Returns -EADDRINUSE if another process of the host has an overlapping binding. The bindings of
 * one process don't nest: where they overlap, the latest bind or unbind counts.
 */
int uroce_local_bind_port(struct uroce_link *link, const struct uroce_local_port *port);
/* Releases a binding. `port` must be as it was bound. */
void uroce_local_unbind_port(struct uroce_link *link, const struct uroce_local_port *port);

#ifdef __cplusplus
}
#endif
