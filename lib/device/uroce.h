/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * uroce: a RoCEv2 device in user space.
 *
 * A device has one engine for each queue of its link. One thread at a time holds an engine: it
 * steps it, and makes the calls on its CQs and QPs. Other threads reach it with uroce_engine_post
 * and uroce_engine_call. Functions that can fail return 0 or a negative errno.
 */
#pragma once

#include <poll.h>

#include "uroce_base.h"
#include "uroce_cm.h"
#include "uroce_link.h"
#include "uroce_memory.h"
#include "uroce_stats.h"
#include "uroce_transport.h"

struct uroce_device;
struct uroce_engine;

#define UROCE_MAX_ADDRS 8
#define UROCE_NAME_LENGTH 32

struct uroce_device_config {
	const char *name;
	struct uroce_link *link;
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count;
	struct uroce_addr gateway; /* for IPv4, or none */
	struct uroce_addr gateway6;
	uint16_t vlan;				 /* 0: untagged */
	unsigned int burst;			 /* 0: 32 */
	const unsigned int *lcores;		 /* each engine's, for reports; NULL: 0, 1, ... */
	const struct uroce_allocator *allocator; /* NULL: the C library's */
	const struct uroce_clock *clock;	 /* NULL: CLOCK_MONOTONIC */
	uroce_async_handler *async_handler;	 /* or NULL */
	void *async_context;
	/* Or NULL. Any thread may call it, once for each kind of thing that runs out. */
	void (*shortage_handler)(const char *detail);
	/* Or NULL. The first engine calls it when it looks at the link, ten times a second. */
	void (*link_poll_handler)(void);
	/*
	 * For a link that is shared: a descriptor of the directory where the device's processes
	 * keep their statistics together. NULL: it keeps its own, in memory.
	 */
	const int *directory;
};

/* On success the device owns the link. -EPROTO: another version has used the directory. */
int uroce_device_open(const struct uroce_device_config *config, struct uroce_device **device);
/*
 * Opens a shared device only to read and switch its statistics, whether or not it has processes.
 * It has no engine. Of `config` it takes the name, the directory and what describes the link.
 * Without a directory, it serves only to list the groups and their counters.
 */
int uroce_device_open_reader(const struct uroce_device_config *config,
			     struct uroce_device **device);
/* In the child of a fork, which must not make its parent seem alive. Use the device no further. */
void uroce_device_atfork_child(struct uroce_device *device);
/* Destroy its QPs, CQs and domains first, and stop stepping its engines. */
void uroce_device_close(struct uroce_device *device);

/* Adds a group of counters, before any other thread uses the device. It copies `provider`. */
int uroce_device_add_group(struct uroce_device *device,
			   const struct uroce_stats_provider *provider);

/* For the holder of a shared device's engine. Logs that none of its processes has `addr`. */
void uroce_device_log_unknown_address(struct uroce_device *device, const struct uroce_addr *addr);

/* These are safe from any thread. */

/*
 * For what a program does on the device's behalf. The first counts -ENOMEM, -EMFILE and -ENFILE as
 * the device's own, and returns `error`. The second counts in `limit_refusals`.
 */
int uroce_device_count_error(struct uroce_device *device, int error);
void uroce_device_count_limit_refusal(struct uroce_device *device);

struct uroce_device_info {
	const char *name;
	const char *driver;
	bool up;
	const struct uroce_prefix *addrs;
	unsigned int addr_count;
	uint8_t mac[6];
	struct uroce_addr link_local; /* from the MAC; it has that beside `addrs` */
	uint32_t link_mtu;
	uint32_t roce_mtu; /* the largest that fits the link's */
	uint32_t speed;	   /* Mb/s, or 0 if unknown */
	int numa_node;
	unsigned int engine_count;
	const unsigned int *lcores;
	uint64_t started_ms;   /* Unix time */
	const char *no_paging; /* why it has no on-demand paging, or NULL */
};

void uroce_device_query(const struct uroce_device *device, struct uroce_device_info *info);
/*
 * Whether an address is on one of its subnets, or it has a gateway. A no counts as ipOutNoRoutes.
 */
bool uroce_device_has_route(struct uroce_device *device, const struct uroce_addr *addr);
/* Its address nearest to the peer; none if it has none of that version. */
struct uroce_addr uroce_device_source_for(const struct uroce_device *device,
					  const struct uroce_addr *peer);
/*
 * From now on, unicast QPs, address handles and the connection manager take their hop limit from
 * `lookup`, which may be called within a step. Call it before the device is used.
 */
void uroce_device_set_hop_limits(struct uroce_device *device,
				 uint8_t (*lookup)(const struct uroce_addr *source,
						   const struct uroce_addr *peer));
struct uroce_engine *uroce_device_engine(struct uroce_device *device, unsigned int index);
struct uroce_cm *uroce_device_cm(struct uroce_device *device);
/* Its groups of counters, hw_counters first; NULL past the last. */
struct uroce_stats_group *uroce_device_group(struct uroce_device *device, unsigned int index);
int uroce_pd_create(struct uroce_device *device, struct uroce_pd **pd);
int uroce_ah_create(struct uroce_device *device, struct uroce_pd *pd,
		    const struct uroce_ah_attr *attr, struct uroce_ah **ah);
/* While it is set down, nothing passes either way. Goes through uroce_engine_call. */
void uroce_device_set_link(struct uroce_device *device, bool up);

/*
 * On a shared device, counters, switches and lists are those of all its processes, but a call that
 * goes through an engine reaches only the caller's QPs.
 */

struct uroce_process {
	unsigned int number; /* a later process may get it again */
	uint32_t pid;	     /* in its own namespace */
	bool is_caller;
	bool impaired;
};

/* Up to `max` living processes in order, from number `from` on. */
unsigned int uroce_device_list_processes(struct uroce_device *device, unsigned int from,
					 struct uroce_process *processes, unsigned int max);
unsigned int uroce_device_own_process(const struct uroce_device *device);
/* To clear up after them: no new process gets a number while it is visited. */
void uroce_device_visit_dead_processes(struct uroce_device *device,
				       void (*visit)(unsigned int number));
/* Tells readers whether this process impairs what it sends. */
void uroce_device_set_impaired(struct uroce_device *device, bool impaired);
/*
 * Obeys now what another process has set, the link and the automatic mode, and not only within
 * 100 ms. Goes through uroce_engine_call.
 */
int uroce_device_sync_settings(struct uroce_device *device);

#define UROCE_QP_COUNTERS 13

struct uroce_qp_summary {
	uint32_t qpn;
	unsigned int engine;
	uint32_t pid;
	unsigned int process; /* its number */
	enum uroce_qp_type type;
	uint32_t set; /* its counter set, or 0 */
	enum uroce_qp_state state;
	struct uroce_addr peer;
	uint32_t peer_qpn;
	uint64_t counters[UROCE_QP_COUNTERS];
};

/* NULL past the last. */
const char *uroce_qp_counter_name(unsigned int index);
/* Up to `max` QPs in order, from QPN `from` on. No engine is stopped. Returns their number. */
unsigned int uroce_device_list_qps(struct uroce_device *device, uint32_t from,
				   struct uroce_qp_summary *qps, unsigned int max);
/* Asks the QP's engine through uroce_engine_call. -ESRCH: no such QP. */
int uroce_device_query_qp(struct uroce_device *device, uint32_t qpn,
			  struct uroce_qp_summary *summary, struct uroce_qp_status *status);

const char *uroce_paging_counter_name(unsigned int index);
/* Up to `max` regions in order, from number `from` on. */
unsigned int uroce_device_list_mrs(struct uroce_device *device, uint32_t from,
				   struct uroce_mr_summary *regions, unsigned int max);

/* Up to `max` events in order, from sequence number `from` on. It keeps the last 4096. */
unsigned int uroce_device_list_events(struct uroce_device *device, uint64_t from,
				      struct uroce_event *events, unsigned int max);

/*
 * Counter sets. A QP is in one at most. A set leaves the list with its last QP, but the last 1024
 * such sets can still be read. On a shared device, those by process stay in the list too. Changes
 * go through uroce_engine_call.
 */

struct uroce_set_info {
	uint32_t number;
	unsigned int mode; /* enum uroce_auto_mode; 0: manual */
	uint32_t qps;
	enum uroce_qp_type type; /* these two as far as the mode goes by them */
	uint32_t pid;
	char program[16]; /* that ran as `pid`, on a shared device; else "" */
};

unsigned int uroce_sets_auto_mode(const struct uroce_device *device);
/* Moves every QP, present or future, that is not bound by hand. With 0, they leave their sets. */
int uroce_sets_set_auto_mode(struct uroce_device *device, unsigned int mode);
/*
 * Binds to `*set`, or to a new one if that is 0, and leaves the QP's set there. -ESRCH: no such
 * QP. -EBUSY: it is in a set. -ENOENT: no such set. -EPERM: that one is automatic.
 */
int uroce_set_bind(struct uroce_device *device, uint32_t qpn, uint32_t *set);
/* Gives the set that it left. -ESRCH: no such QP. -EALREADY: it is in none. */
int uroce_set_unbind(struct uroce_device *device, uint32_t qpn, uint32_t *set);
unsigned int uroce_sets_list(struct uroce_device *device, uint32_t from,
			     struct uroce_set_info *sets, unsigned int max);
/*
 * Fills one value per descriptor of hw_counters; show those that sets have. -ENOENT: no such set.
 */
int uroce_set_read(struct uroce_device *device, uint32_t set, uint64_t *values);
bool uroce_sets_have(const struct uroce_stat_desc *desc);

/* Work for an engine, to be embedded in what it works on. Set `run` and leave the rest zero. */
struct uroce_work {
	void (*run)(struct uroce_work *work);
	struct uroce_work *next;
	bool queued;
};

/* The engine runs it in its next step, in order of posting. Work that waits is not added twice. */
void uroce_engine_post(struct uroce_engine *engine, struct uroce_work *work);
/* Waits until the engine has run `function`. Not for a thread that holds an engine. */
void uroce_engine_call(struct uroce_engine *engine, void (*function)(void *), void *argument);

/* These are for the engine's holder. */

/*
 * Replaces the addresses of a device that has one engine. There may be none. QPs and address
 * handles keep the source that they have.
 */
int uroce_device_set_addrs(struct uroce_device *device, const struct uroce_prefix *addrs,
			   unsigned int count);

int uroce_cq_create(struct uroce_engine *engine, uint32_t depth, struct uroce_cq **cq);
int uroce_srq_create(struct uroce_engine *engine, struct uroce_pd *pd,
		     const struct uroce_srq_attr *attr, void *context, struct uroce_srq **srq);

/* Receives, runs posted work, timers and the hook, then sends. Returns whether it did anything. */
bool uroce_engine_step(struct uroce_engine *engine);
/*
 * The two ends of a step, for a holder that posts between steps and wants that sent at once: one
 * reads the clock, and the other sends a burst. It returns the number of packets.
 */
void uroce_engine_begin(struct uroce_engine *engine);
unsigned int uroce_engine_send(struct uroce_engine *engine);
/*
 * The hook runs in each step, between receiving and sending, so what it posts leaves with the
 * step's acknowledgements. It returns whether it did anything.
 */
void uroce_engine_set_hook(struct uroce_engine *engine, bool (*hook)(void *), void *context);
/* The clock when this step began. */
uint64_t uroce_engine_now(const struct uroce_engine *engine);
/* No timer or delayed frame is due before this; UINT64_MAX if none is set. */
uint64_t uroce_engine_next_timer(const struct uroce_engine *engine);

/* How an idle engine can be slept on, by a loop other than uroce_loop_run. */
struct uroce_sleep {
	uint64_t longest_ns;
	bool must_poll;		      /* its link can't wake a sleeper */
	struct pollfd descriptors[2]; /* to poll, and to hand back */
};

void uroce_engine_prepare_sleep(struct uroce_engine *engine, struct uroce_sleep *sleep_info);
void uroce_engine_finish_sleep(struct uroce_engine *engine, const struct uroce_sleep *sleep_info);

/*
 * The poll loop of one thread: steps the engines until one of them is told to stop. When idle it
 * backs off and sleeps, unless `busy_poll`.
 */
void uroce_loop_run(struct uroce_engine *const *engines, unsigned int count, bool busy_poll);
/* Safe from any thread. */
void uroce_loop_stop(struct uroce_engine *engine);
