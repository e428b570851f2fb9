/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * uroce: a RoCEv2 device in user space. This header includes the rest of the API, but not the link
 * drivers.
 *
 * A device has one *engine* for each queue of its link. One thread at a time *owns* an engine: it
 * steps the engine, and makes all calls on the engine's CQs and QPs. A thread may own several.
 * Packets move, timers run and handlers are called only within a step.
 *
 * Each section says which threads may make its calls:
 *
 *   any thread    The call never waits for an engine.
 *   the owner     Only the thread that owns the engine.
 *   a non-owner   The call waits until an engine's next step, through uroce_engine_call. So the
 *                 caller must own no engine, and another thread must be stepping them.
 *
 * A device is *shared* if several processes open it with the same `directory`. Its counters,
 * settings and lists are then those of all the processes. A call that goes through an engine
 * reaches only the caller's QPs.
 *
 * A function that can fail returns 0 or a negative errno. Unless it says otherwise, it keeps no
 * pointer that it was given. The list functions fill at most `max` items in rising order, beginning
 * at the first whose number is `from` or more, and return how many they filled.
 */
#pragma once

#include <poll.h>

#include "uroce_base.h"
#include "uroce_cm.h"
#include "uroce_link.h"
#include "uroce_memory.h"
#include "uroce_stats.h"
#include "uroce_transport.h"

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_device;
struct uroce_engine;

/* Opening and closing. No other thread may use the device during these calls. */

#define UROCE_MAX_ADDRS 8
#define UROCE_NAME_LENGTH 32 /* with the terminating NUL */

/* Only `name`, `link` and one address are required. Zero the rest for the defaults. */
struct uroce_device_config {
	const char *name;
	struct uroce_link *link;
	struct uroce_prefix addrs[UROCE_MAX_ADDRS]; /* unicast, IPv4 or IPv6 */
	unsigned int addr_count;
	struct uroce_addr gateway;  /* for IPv4, or all zeros */
	struct uroce_addr gateway6; /* for IPv6, or all zeros */
	uint16_t vlan;		    /* 0: untagged */
	uint8_t priority;	    /* in the VLAN tag, up to 7 */
	unsigned int burst;	    /* frames in a step, up to UROCE_MAX_BURST; 0: 32 */
	const unsigned int *lcores; /* each engine's lcore, only for reports; NULL: 0, 1, ... */
	/* These two are copied, but their contexts must outlast the device. */
	const struct uroce_allocator *allocator; /* NULL: the C library's */
	const struct uroce_clock *clock;	 /* NULL: CLOCK_MONOTONIC */
	/* Gets the asynchronous events, within a step. May be NULL. */
	uroce_async_handler *async_handler;
	void *async_context;
	/* Called on any thread, the first time that each kind of resource runs out. May be NULL. */
	void (*shortage_handler)(const char *detail);
	/*
	 * Points to a descriptor of the directory in which the processes of a shared device keep
	 * their statistics file. The descriptor stays the caller's, and the link must have `procs`.
	 * NULL: the device keeps its statistics in its own memory.
	 */
	const int *directory;
};

/*
 * Opens a device on config->link. On success the device owns the link. After a failure the link is
 * still the caller's.
 *
 *   -EINVAL   A field is out of range. Or the link has no queue, too many queues, or an MTU too
 *             small for RoCE.
 *   -ENOMEM   Out of memory.
 *   -EMFILE, -ENFILE  Out of file descriptors.
 *
 * With a directory, also any error of creating or growing a file, such as -ENOSPC, and:
 *
 *   -EPROTO   The statistics file has a format that this release does not know.
 *   -EBUSY    The file must be converted, but a process of an older release still uses it.
 *   -EUSERS   1,024 processes have the device open.
 */
int uroce_device_open(const struct uroce_device_config *config, struct uroce_device **device);

/*
 * Opens a *reader* of a shared device, whether or not the device has processes. A reader has no
 * engine. It reads counters and lists, and changes settings. It uses the name, directory, allocator
 * and clock of `config`. The link only describes the device, stays the caller's, and must outlast
 * the reader. Without a directory, a reader can only list the groups and their descriptors.
 *
 * Fails as uroce_device_open does. -EINVAL: no name or no link.
 */
int uroce_device_open_reader(const struct uroce_device_config *config,
			     struct uroce_device **device);

/*
 * Adds a group of counters. It copies `provider`, but not what that points to.
 * -ENOSPC: the device has 16 groups. -ENOMEM: out of memory.
 */
int uroce_device_add_group(struct uroce_device *device,
			   const struct uroce_stats_provider *provider);

/*
 * Makes unicast QPs, address handles and the connection manager take their hop limit from `lookup`,
 * which may be called within a step. Call it before the device has any of those objects.
 */
void uroce_device_set_hop_limits(struct uroce_device *device,
				 uint8_t (*lookup)(const struct uroce_addr *source,
						   const struct uroce_addr *peer, void *context),
				 void *context);

/*
 * Has `handler` called in a step of the first engine, ten times a second. Call it from that
 * engine's owner.
 */
void uroce_device_set_poll_handler(struct uroce_device *device, void (*handler)(void *context),
				   void *context);

/*
 * Frees the device and its engines, and closes the link unless the device is a reader. Before that,
 * destroy the device's QPs, CQs and domains, and stop stepping its engines.
 */
void uroce_device_close(struct uroce_device *device);

/*
 * For the child of a fork. Closes the descriptors that would make the parent seem alive after its
 * end. The child must make no other call on the device.
 */
void uroce_device_atfork_child(struct uroce_device *device);

/* Describing a device, and making its domains and address handles. From any thread. */

/* The pointers lead into the device, and are valid until it is closed. */
struct uroce_device_info {
	const char *name;
	const char *driver;
	bool up;
	const struct uroce_prefix *addrs;
	unsigned int addr_count;
	uint8_t mac[6];
	struct uroce_addr link_local; /* made from the MAC; the device has it as well as `addrs` */
	uint32_t link_mtu;
	uint32_t roce_mtu;	    /* the largest path MTU that fits link_mtu */
	uint32_t speed;		    /* Mb/s, or 0 if unknown */
	int numa_node;		    /* -1 if unknown */
	unsigned int engine_count;  /* 1 for a reader */
	const unsigned int *lcores; /* one for each engine */
	uint64_t started_ms;	    /* Unix time of the device's first opening */
	const char *no_paging;	    /* why on-demand paging is not supported, or NULL */
};

void uroce_device_query(const struct uroce_device *device, struct uroce_device_info *info);

/* The link that the device was opened on. */
struct uroce_link *uroce_device_link(const struct uroce_device *device);

/* Whether `addr` is on a device's subnet or behind a gateway. False counts in ipOutNoRoutes. */
bool uroce_device_has_route(struct uroce_device *device, const struct uroce_addr *addr);

/* The device's source address for `peer`. All zeros if it has none of that IP version. */
struct uroce_addr uroce_device_source_for(const struct uroce_device *device,
					  const struct uroce_addr *peer);

/* The engine at `index`, or NULL past the last. The device owns it. */
struct uroce_engine *uroce_device_engine(struct uroce_device *device, unsigned int index);

/* The connection manager, which runs on the first engine. The device owns it. NULL for a reader. */
struct uroce_cm *uroce_device_cm(struct uroce_device *device);

/* The group of counters at `index`, or NULL past the last. Group 0 is hw_counters. */
struct uroce_stats_group *uroce_device_group(struct uroce_device *device, unsigned int index);

/* Makes a protection domain, which the caller frees with uroce_pd_destroy. -ENOMEM. */
int uroce_pd_create(struct uroce_device *device, struct uroce_pd **pd);

/*
 * Makes an address handle, which the caller frees with uroce_ah_destroy.
 *
 *   -EINVAL         `pd` is another device's, or the peer is neither unicast nor multicast.
 *   -ENETUNREACH    The device has no route to the peer.
 *   -EADDRNOTAVAIL  The source is not the device's, or has another IP version than the peer.
 *   -ENOBUFS        The device has all the neighbours that it can have.
 *   -ENOMEM         Out of memory.
 */
int uroce_ah_create(struct uroce_device *device, struct uroce_pd *pd,
		    const struct uroce_ah_attr *attr, struct uroce_ah **ah);

/*
 * For a program that allocates on the device's behalf. Counts and logs -ENOMEM, -EMFILE and -ENFILE
 * as the device's own shortages, and ignores other values. Returns `error`.
 */
int uroce_device_count_error(struct uroce_device *device, int error);

/* Adds 1 to `limit_refusals`, for a limit that the program enforces on the device's behalf. */
void uroce_device_count_limit_refusal(struct uroce_device *device);

/* The processes of a shared device. From any thread. */

/* The descriptor of the `directory` that the device was opened with, or -1 if it is not shared. */
int uroce_device_directory(const struct uroce_device *device);

struct uroce_process {
	unsigned int number; /* a later process may get the same number */
	uint32_t pid;	     /* in the process's own PID namespace */
	bool is_caller;
	bool impaired; /* see uroce_device_set_impaired */
};

/* Lists the living processes by number. A device that is not shared has one, with number 0. */
unsigned int uroce_device_list_processes(struct uroce_device *device, unsigned int from,
					 struct uroce_process *processes, unsigned int max);

/* The number of the calling process. Not for a reader. */
unsigned int uroce_device_own_process(const struct uroce_device *device);

/*
 * Calls `visit` with each number whose process has ended, to clear up after that process. No new
 * process gets the number during the visit. Only one thread at a time may call this.
 */
void uroce_device_visit_dead_processes(struct uroce_device *device,
				       void (*visit)(unsigned int number, void *context),
				       void *context);

/* Publishes whether the calling process impairs what it sends. Not for a reader. */
void uroce_device_set_impaired(struct uroce_device *device, bool impaired);

/* Listing QPs, regions and events. From any thread. */

/*
 * A later release may have more counters for each QP, up to the room in the summary. Every release
 * has the first UROCE_QP_COUNTERS. To get all, go on until uroce_qp_counter_name returns NULL.
 */
#define UROCE_QP_COUNTERS 13
#define UROCE_MAX_QP_COUNTERS 32

struct uroce_qp_summary {
	uint32_t qpn;
	unsigned int engine;
	uint32_t pid;
	unsigned int process; /* its number, as in struct uroce_process */
	enum uroce_qp_type type;
	uint32_t set; /* the number of the QP's counter set, or 0 */
	enum uroce_qp_state state;
	struct uroce_addr peer;
	uint32_t peer_qpn;
	uint64_t counters[UROCE_MAX_QP_COUNTERS]; /* 0 where there is no name */
};

/* The name of uroce_qp_summary's counters[index], in static storage. NULL past the last. */
const char *uroce_qp_counter_name(unsigned int index);

/* Lists the QPs by QPN. */
unsigned int uroce_device_list_qps(struct uroce_device *device, uint32_t from,
				   struct uroce_qp_summary *qps, unsigned int max)
	UROCE_ABI(uroce_device_list_qps, 2);

/* The name of uroce_mr_summary's counters[index], in static storage. NULL past the last. */
const char *uroce_paging_counter_name(unsigned int index);

/* Lists the memory regions by number. */
unsigned int uroce_device_list_mrs(struct uroce_device *device, uint32_t from,
				   struct uroce_mr_summary *regions, unsigned int max)
	UROCE_ABI(uroce_device_list_mrs, 2);

/* Lists the event log by sequence number. The log keeps the last 4,096 events. */
unsigned int uroce_device_list_events(struct uroce_device *device, uint64_t from,
				      struct uroce_event *events, unsigned int max);

struct uroce_neighbour {
	uint64_t number; /* its place in the table, which may change */
	struct uroce_addr addr;
	uint8_t mac[6];	   /* all zeros while it is not known */
	bool is_confirmed; /* it has answered since it was last asked */
	uint32_t users;	   /* QPs, address handles and connections */
};

/* Lists the calling process's next hops by number. */
unsigned int uroce_device_list_neighbours(struct uroce_device *device, uint64_t from,
					  struct uroce_neighbour *neighbours, unsigned int max);

/* Settings and queries that go through an engine. From a non-owner. */

/* Sets the link up or down. While it is set down, no frame passes in either direction. */
void uroce_device_set_link(struct uroce_device *device, bool up);

/*
 * Applies the link state and the automatic mode that another process has set, without waiting for
 * the poll every 100 ms. Fails as uroce_sets_set_auto_mode does.
 */
int uroce_device_sync_settings(struct uroce_device *device);

/* Describes one of the caller's QPs in full. -ESRCH: the process has no such QP. */
int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status)
	UROCE_ABI(uroce_device_query_qp, 2);

/*
 * Counter sets. A set counts what its QPs do while they are bound to it, and a QP is in one set at
 * most. A set leaves the list with its last QP, but the last 1,024 such sets can still be read. On
 * a shared device, a set by process stays listed for as long as it can be read.
 *
 * The next three are for a non-owner. Where they make or join a set, they can also fail with
 * -ENOMEM, with an error of growing the statistics file, or with -EOVERFLOW if no number is left.
 */

/*
 * Sets the automatic mode, which is 0 or any of enum uroce_auto_mode. It applies to every QP,
 * present or future, that is not bound by hand. With 0, those QPs leave their sets.
 * -EINVAL: no such mode. After another error the mode is set, but some QPs are in no set.
 */
int uroce_sets_set_auto_mode(struct uroce_device *device, unsigned int mode);

/*
 * Binds a QP to the set `*set`, or to a new set if `*set` is 0. On success and on -EBUSY, `*set`
 * becomes the number of the QP's set.
 * -ESRCH: no such QP. -EBUSY: the QP is in a set. -ENOENT: no such set. -EPERM: it is automatic.
 */
int uroce_set_bind(struct uroce_device *device, uint32_t qpn, uint32_t *set);

/*
 * Takes a QP out of its set, and stores that set's number in `*set`.
 * -ESRCH: no such QP. -EALREADY: the QP is in no set.
 */
int uroce_set_unbind(struct uroce_device *device, uint32_t qpn, uint32_t *set);

/* Reading counter sets. From any thread. */

struct uroce_set_info {
	uint32_t number;
	unsigned int mode; /* of enum uroce_auto_mode; 0: manual */
	uint32_t qps;
	enum uroce_qp_type type; /* if the mode has UROCE_AUTO_TYPE */
	uint32_t pid;		 /* if the mode has UROCE_AUTO_PID */
	char program[16];	 /* the name of that process, on a shared device; else "" */
};

/* The present automatic mode. */
unsigned int uroce_sets_auto_mode(const struct uroce_device *device);

/* Lists the sets by number. */
unsigned int uroce_sets_list(struct uroce_device *device, uint32_t from,
			     struct uroce_set_info *sets, unsigned int max);

/*
 * Fills one value for each descriptor of hw_counters. Show only those that uroce_sets_have accepts.
 * -ENOENT: no such set. -ENOTSUP: the build has no counters.
 */
int uroce_set_read(struct uroce_device *device, uint32_t set, uint64_t *values);

/* Whether sets keep the counter `desc`, which is a descriptor of hw_counters. */
bool uroce_sets_have(const struct uroce_stat_desc *desc);

/* Running a function on an engine's thread. */

/* Embed this in the object that it works on. Set `run`, and zero the rest. */
struct uroce_work {
	void (*run)(struct uroce_work *work);
	struct uroce_work *next;
	bool queued;
};

/*
 * From any thread. The engine calls work->run in its next step, in the order of posting. Work that
 * is still queued is not queued again. `work` must last until `run` begins, and `run` may free it
 * or post it again.
 */
void uroce_engine_post(struct uroce_engine *engine, struct uroce_work *work);

/* From a non-owner. Runs function(argument) in the engine's next step, and waits for its end. */
void uroce_engine_call(struct uroce_engine *engine, void (*function)(void *), void *argument);

/* Making CQs and shared receive queues, and stepping. From the engine's owner. */

/*
 * Makes a CQ for `depth` completions, which the caller frees with uroce_cq_destroy. The CQ and its
 * QPs belong to `engine`. -EINVAL: `depth` is 0 or too great. -ENOMEM: out of memory.
 */
int uroce_cq_create(struct uroce_engine *engine, uint32_t depth, struct uroce_cq **cq);

/*
 * Makes a shared receive queue for QPs of `engine`, which the caller frees with uroce_srq_destroy.
 * The queue keeps `context` for its asynchronous events.
 * -EINVAL: `pd` is another device's, or a size is out of range. -ENOMEM: out of memory.
 */
int uroce_srq_create(struct uroce_engine *engine, struct uroce_pd *pd,
		     const struct uroce_srq_attr *attr, void *context, struct uroce_srq **srq);

/*
 * Opens the XRC domain of the file that `descriptor` refers to, or with -1 makes a new one. `flags`
 * may have O_CREAT and O_EXCL. On a shared device the domain is also that of other processes, and
 * only the engine's owner may open or close it. Otherwise any thread may. -ENOENT: there is none.
 * -EEXIST: there is one already. -EMFILE, -ENFILE: a domain needs a descriptor. -EBADF. -ENOMEM.
 */
int uroce_xrcd_open(struct uroce_device *device, int descriptor, int flags,
		    struct uroce_xrcd **xrcd);
/*
 * Creates an XRC target in RESET. It serves the domain's SRQs on all engines and in all processes.
 * It fails as uroce_qp_create does.
 */
int uroce_xrc_qp_create(struct uroce_engine *engine, struct uroce_xrcd *xrcd, void *context,
			struct uroce_qp **qp);
/*
 * Opens a target of the domain, to modify it, to get its events, and to keep it alive. An engine
 * that has it open already gets the same QP, which keeps its first context. -ENOENT: the domain has
 * no such target. -ENOSPC. -ENOMEM.
 */
int uroce_xrc_qp_open(struct uroce_engine *engine, struct uroce_xrcd *xrcd, uint32_t qpn,
		      void *context, struct uroce_qp **qp);

/*
 * Receives a burst, runs posted work, due timers and the hook, and then sends a burst. It never
 * blocks. Returns whether it did anything other than run timers. Keep stepping every engine, even
 * with nothing to send, or peers get no acknowledgements. A handler or hook must not call this.
 */
bool uroce_engine_step(struct uroce_engine *engine);

/*
 * The first and the last part of a step, for an owner that posts between steps and wants that sent
 * at once. Call uroce_engine_begin, which reads the clock and the settings, then post, then call
 * uroce_engine_send, which sends a burst and returns the number of packets.
 */
void uroce_engine_begin(struct uroce_engine *engine);
unsigned int uroce_engine_send(struct uroce_engine *engine);

/*
 * Makes each step call hook(context) between receiving and sending. So what the hook posts leaves
 * with that step's acknowledgements. The hook returns whether it did anything. NULL removes it.
 */
void uroce_engine_set_hook(struct uroce_engine *engine, bool (*hook)(void *), void *context);

/* The device's clock at the start of the latest step, in nanoseconds. */
uint64_t uroce_engine_now(const struct uroce_engine *engine);

/* No timer or delayed frame is due before this time. UINT64_MAX if there is none. */
uint64_t uroce_engine_next_timer(const struct uroce_engine *engine);

/* How to sleep on an idle engine, in a loop other than uroce_loop_run. */
struct uroce_sleep {
	uint64_t longest_ns;	      /* the longest that the sleep may last; may be 0 */
	bool must_poll;		      /* the link can't wake a sleeper, so longest_ns is short */
	struct pollfd descriptors[2]; /* the engine's own, to pass to poll; an fd may be negative */
};

/* Fills `sleep_info`. From now on, posting work to the engine makes a descriptor readable. */
void uroce_engine_prepare_sleep(struct uroce_engine *engine, struct uroce_sleep *sleep_info);

/* Must follow each uroce_engine_prepare_sleep. `sleep_info` has the `revents` that poll set. */
void uroce_engine_finish_sleep(struct uroce_engine *engine, const struct uroce_sleep *sleep_info);

/*
 * The poll loop of one thread. Steps `count` engines, at least one, until uroce_loop_stop is called
 * for any of them. When they are idle it yields the CPU, and then sleeps unless `busy_poll` is set.
 */
void uroce_loop_run(struct uroce_engine *const *engines, unsigned int count, bool busy_poll);

/* From any thread. Makes uroce_loop_run return, now and whenever it is given this engine again. */
void uroce_loop_stop(struct uroce_engine *engine);

/* Addresses. From the owner of the device's only engine. */

/*
 * Replaces the device's addresses. `count` may be 0. Existing QPs and address handles keep their
 * source addresses. -EINVAL: the device has several engines, or an address or `count` is not valid.
 */
int uroce_device_set_addrs(struct uroce_device *device, const struct uroce_prefix *addrs,
			   unsigned int count);

/* Logs `unknown_address`, at a limited rate: no process of a shared device has `addr`. */
void uroce_device_log_unknown_address(struct uroce_device *device, const struct uroce_addr *addr);

#ifdef __cplusplus
}
#endif
