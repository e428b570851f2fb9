/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two devices on a fake link with a fake clock, stepped by the test's own thread.
 *
 * A test starts with one QP on each, connected. Whatever it does, every frame that is sent must
 * be well formed; and at its end every frame must have been counted once, and nothing may leak.
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heap.h"
#include "link.h"
#include "link/bottleneck_settings.h"
#include "runner.h"
#include "transport/congestion/cc_params.h"
#include "uroce.h"

#define SIM_BUFFER 0x40000
#define SIM_MAX_BUFFER 0x400000
#define SIM_MTU 1024
#define SIM_IMM 0xa1b2c3d4
#define SIM_TIMEOUT (UINT64_C(4096) << 16)
#define SIM_ALL_REMOTE                                                                             \
	(UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_READ | UROCE_ACCESS_REMOTE_ATOMIC)
#define SIM_FLUSHES (UROCE_ACCESS_FLUSH_GLOBAL | UROCE_ACCESS_FLUSH_PERSISTENT)
#define SIM_ALL_ACCESS (UROCE_ACCESS_LOCAL_WRITE | SIM_ALL_REMOTE)
#define SIM_MAX_COUNTERS 256
#define SIM_MAX_GROUPS 8
#define SIM_MAX_ASYNC 16
#define SIM_MAX_WINDOWS 16
#define SIM_MAX_XRC_SRQS 8
#define SIM_LOSSY (4 * SECONDS) /* how long a QP remembers a loss */
#define SIM_QKEY 0x1badcafe

/* A QP with its two CQs. */
struct sim_endpoint {
	struct sim_node *node;
	struct uroce_cq *send_cq, *recv_cq;
	struct uroce_qp *qp;
	uint32_t qpn;
	struct uroce_ah *ah; /* UD: where sim_post sends */
	uint32_t peer_qpn;   /* the same; or for XRC, the SRQ's number */
	struct sim_endpoint *next;
};

/* An XRC SRQ with its CQ. It is the SRQ's context. */
struct sim_xrc_srq {
	struct sim_node *node;
	struct uroce_cq *cq;
	struct uroce_srq *srq; /* NULL once destroyed */
	uint32_t number;
};

struct sim_node {
	struct sim *sim;
	struct sim_node *peer;
	struct sim_host host;
	struct sim_port port;
	struct uroce_link_procs procs;
	struct heap heap;
	struct uroce_device *device;
	struct uroce_pd *pd;
	/* Each node's buffer starts with a pattern of its own, which `original` keeps. */
	uint8_t *buffer;
	const uint8_t *original;
	struct uroce_mr *mr;
	uint32_t key;
	uint64_t iova;
	struct sim_endpoint *ep; /* the default endpoint */
	struct sim_endpoint *endpoints;
	struct uroce_srq *srq;	 /* for new endpoints, or NULL; destroyed with the node */
	struct uroce_xrcd *xrcd; /* see sim_xrcd */
	struct sim_xrc_srq xrc_srqs[SIM_MAX_XRC_SRQS];
	unsigned int xrc_srq_count;
	struct uroce_mw *windows[SIM_MAX_WINDOWS];
	unsigned int window_count;
	struct uroce_async_event async[SIM_MAX_ASYNC]; /* the first since sim_clear */
	unsigned int async_count;
	unsigned int paused; /* a bit for each engine that is not stepped */
	uint64_t baseline[SIM_MAX_GROUPS][SIM_MAX_COUNTERS];
	uint64_t latest[SIM_MAX_GROUPS][SIM_MAX_COUNTERS]; /* of assert_no_counter_fell */
};

/* Zero means the default. */
struct sim_config {
	unsigned int engines; /* of each device: 1 */
	uint32_t link_mtu;    /* 4200 */
	uint32_t b_link_mtu;  /* the same as a's */
	uint32_t capacity;    /* 1024 */
	size_t buffer_size;   /* SIM_BUFFER */
	unsigned int burst;
	uint16_t vlan;
	uint64_t hz;	      /* of the clock's cycles */
	const char *addrs[2]; /* 192.0.2.1/24 and 192.0.2.2/24; or of IPv6 */
	const char *more_addrs[2][3];
	bool ipv6;		 /* makes the default 2001:db8::1/64 and 2001:db8::2/64 */
	const char *gateways[2]; /* none */
	bool cold_start;	 /* no ARP has passed yet, and no QP exists */
	bool persistent;    /* the buffers are mappings of files, and allow persistent flushes */
	bool shared_device; /* the nodes are processes of one local device, in slots 1 and 2 */
	/* The node's link says so. Without that, a node is a standard peer under loss. */
	bool may_drop[2];
	/* Changes what a node's device is opened with, such as its link. */
	void (*adapt)(struct sim_node *node, struct uroce_device_config *device);
};

struct sim {
	struct sim_node *a, *b;
	struct sim_lane *a_to_b, *b_to_a;
	uint64_t now;
	/*
	 * Settings for the QPs that are made and connected next. Both QPs start at `attr.sq_psn`.
	 */
	struct uroce_qp_init init;
	struct uroce_qp_attr attr;
	uint32_t cq_depth;
	uint64_t last_wr_id;
	struct sim_config config;
	struct uroce_clock clock;
	struct sim_node nodes[2];
};

/* The simulation: sim.c */

int sim_setup(void **state);
int sim_setup_with(void **state, const struct sim_config *config);
size_t sim_buffer_size(const struct sim *sim);
int sim_teardown(void **state);
#define sim_test(function) cmocka_unit_test_setup_teardown(function, sim_setup, sim_teardown)
/* The last part of sim_teardown: closes both devices, and checks for leaks. */
void sim_close(struct sim *sim);
/* Ends the test's simulation, with its checks, and starts another. */
struct sim *sim_restart(void **state, const struct sim_config *config);
/* Closes the node's device, and opens a new one without QPs. */
void sim_restart_node(struct sim_node *node);
/* The flushes that the nodes' own regions and their QPs allow. */
unsigned int sim_flush_access(const struct sim *sim);
/* Empties the logs, and makes sim_counter start from zero. */
void sim_clear(struct sim *sim);
struct uroce_addr sim_addr(uint32_t ip);
struct uroce_addr sim_host_addr(const struct sim_host *host);
struct uroce_addr sim_parse(const char *addr);
/* The host with this address, and a MAC that ends in `last`. */
struct sim_host sim_host_at(struct uroce_addr addr, uint8_t last);

/* Steps each engine once. Returns whether any did something. */
bool sim_step(struct sim_node *node);
/* Steps until nothing happens, and waits for the pagers and the disk. No time passes. */
void sim_settle(struct sim *sim);
/* Moves the clock to the next timer, but not past `limit`, and settles. */
void sim_tick(struct sim *sim, uint64_t limit);
void sim_advance(struct sim *sim, uint64_t ns);
/* Runs until every send queue is empty. */
void sim_run(struct sim *sim);

/* Loses the lane's nth RoCE frame, counted from 1 since its log was cleared. */
void sim_drop_nth(struct sim_lane *lane, unsigned int nth);

/* Each is a percentage of the lane's frames. */
void sim_impair(struct sim_lane *lane, unsigned int loss, unsigned int duplication,
		unsigned int reordering, uint64_t seed);

/* These two replace a device's settings, as the commands do. */
void sim_set_cc(struct uroce_device *device, const struct cc_params *params);
void sim_set_bottleneck(struct sim_node *node, struct bottleneck_settings settings);

/* The scripted peer: script.c */

/* Cuts the lane to `node`, so that the test can inject frames in that node's name. */
void sim_impersonate(struct sim_node *node);
struct sim_path sim_path_to(const struct sim_node *node);
/*
 * Builds a frame from the peer of `to`. The PSN is relative to the connection's first, and QPN 0
 * means the default endpoint.
 */
void sim_make(struct sim_bytes *frame, const struct sim_node *to, struct sim_packet packet);
/* These three deliver a frame to the node, and then call sim_settle. */
void sim_inject_frame(struct sim_node *to, const struct sim_bytes *frame);
void sim_inject_packet(struct sim_node *to, struct sim_packet packet);
#define sim_inject(to, ...) sim_inject_packet(to, (struct sim_packet){.opcode = __VA_ARGS__})
/* Delivers a logged frame again. */
void sim_redeliver(struct sim_lane *lane, unsigned int index);

/* QPs and work requests: endpoints.c */

struct sim_endpoint *sim_endpoint_create(struct sim_node *node, unsigned int engine);
void sim_endpoints_destroy(struct sim_node *node);
struct uroce_qp_attr sim_attr_to(const struct sim_endpoint *peer);
void sim_connect(struct sim_endpoint *one, struct sim_endpoint *other);
/*
 * Returns to a test's starting state, with new default endpoints on `engine`, made from the present
 * `init` and `attr`.
 */
void sim_reconnect_on(struct sim *sim, unsigned int engine);
void sim_reconnect(struct sim *sim);
/* As sim_reconnect, with QPs of this type. The peer of an XRC initiator is a target. */
void sim_reconnect_as(struct sim *sim, enum uroce_qp_type type);
/* Sets the host or group to which sim_post sends from a UD endpoint. */
void sim_set_ud_peer(struct sim_endpoint *ep, struct uroce_addr peer, uint32_t qpn);
struct uroce_qp_status sim_status(const struct sim_endpoint *ep);
void sim_set_state(struct sim_endpoint *ep, enum uroce_qp_state state);

struct uroce_sge sim_sge(const struct sim_node *node, uint32_t offset, uint32_t length);
/* A signalled request between `sge` and the peer's buffer at `offset`, with the next id. */
struct uroce_send_wr sim_wr(const struct sim_node *node, enum uroce_wr_opcode opcode,
			    const struct uroce_sge *sge, uint32_t offset);
/* These use the same offset in both buffers, and return the request's id. Atomics add 1. */
uint64_t sim_post(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, uint32_t offset,
		  uint32_t length);
uint64_t sim_post_recv(struct sim_endpoint *ep, uint32_t offset, uint32_t length);
/* A signalled request for the peer's memory that `key` and `addr` name. */
uint64_t sim_post_with(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, struct uroce_sge sge,
		       uint32_t key, uint64_t addr);
/* Creates a memory window, which is destroyed with its node. */
struct uroce_mw *sim_window(struct sim_node *node, enum uroce_mw_type type);
/* A binding of part of the node's buffer, with every right and with the window's next key. */
struct uroce_mw_binding sim_binding(const struct sim_node *node, struct uroce_mw *window,
				    uint32_t offset, uint32_t length);
uint64_t sim_post_bind(struct sim_endpoint *ep, const struct uroce_mw_binding *binding);
/* The 64-bit word at `offset` of the node's buffer. */
uint64_t *sim_word(const struct sim_node *node, uint32_t offset);

/* XRC: xrc.c */

/* The node's domain, which is opened at first need. Its XRC_RECV endpoints are targets in it. */
struct uroce_xrcd *sim_xrcd(struct sim_node *node);
/* Creates an SRQ of 64 receives in that domain. */
struct sim_xrc_srq *sim_xrc_srq_create(struct sim_node *node, unsigned int engine,
				       struct uroce_pd *pd);
/* Keeps the CQ, on which sim_xrc_srq_renew can create another. */
void sim_xrc_srq_destroy(struct sim_xrc_srq *srq);
void sim_xrc_srq_renew(struct sim_xrc_srq *srq, struct uroce_pd *pd);
/* Destroys the node's XRC SRQs, and closes its domain. */
void sim_xrc_close(struct sim_node *node);
/*
 * As sim_reconnect, with an initiator at a and a target at b, both on engine 0. Node b gets three
 * SRQs, on its engines in turn, which are returned. The initiator sends to the first.
 */
struct sim_xrc_srq *sim_reconnect_xrc(struct sim *sim);
/* As sim_post, from the default endpoint of the SRQ's peer. */
uint64_t sim_xrc_post(const struct sim_xrc_srq *srq, enum uroce_wr_opcode opcode, uint32_t offset,
		      uint32_t length);
uint64_t sim_xrc_post_recv(const struct sim_xrc_srq *srq, uint32_t offset, uint32_t length);

/* Calls that wait for an engine, made by another thread while this one steps: calls.c */

int sim_bind(struct sim_node *node, uint32_t qpn, uint32_t *set);
int sim_unbind(struct sim_node *node, uint32_t qpn, uint32_t *set);
int sim_set_auto_mode(struct sim_node *node, unsigned int mode);

/* Assertions: expect.c */

struct uroce_stats_group *sim_group(const struct sim_node *node, const char *name);
/* Enables or disables the optional counters that match a shell pattern. */
void sim_enable_counters(const struct sim_node *node, const char *pattern, bool on);
/* How far a counter of hw_counters has risen since sim_clear. */
uint64_t sim_counter(const struct sim_node *node, const char *name);
void sim_read_counters(const struct sim_node *node, int engine, uint64_t *values);
uint64_t sim_set_counter(const struct sim_node *node, uint32_t set, const char *name);
uint64_t sim_qp_counter(const struct sim_endpoint *ep, const char *name);
/* Asserts that no counter of any group has fallen since the last call. */
void assert_no_counter_fell(struct sim_node *node);
/* Asserts that each frame that the port delivered is counted as received or under one drop. */
void assert_counted_once(const struct sim_node *node);
/* As assert_counted_once, and asserts that the counts of sent frames agree with the port's. */
void assert_accounted(const struct sim_node *node);

#define SIM_HERE __FILE__, __LINE__

/*
 * Asserts the counters' rises since sim_clear, given as "NAME=VALUE ..." in a printf format. A
 * counter that is left out must not have moved, except for aliases, stall times, and the totals of
 * packets and bytes.
 */
#define assert_counters(node, ...) assert_group(node, "hw_counters", __VA_ARGS__)
/* As assert_counters, for any group. A gauge that fell has a negative VALUE. */
#define assert_group(node, group, ...) check_group(SIM_HERE, node, group, __VA_ARGS__)
/* As assert_counters, for the whole life of a counter set. */
#define assert_set(node, set, ...) check_set(SIM_HERE, node, set, __VA_ARGS__)
/* Asserts the lane's whole log, as in "write_first:0 write_last:1". PSNs count from the first. */
#define assert_wire(sim, lane, expected) check_wire(SIM_HERE, sim, lane, expected)
/* These two poll the CQ's next completion, assert its id and status, and return it. */
#define assert_completes(cq, wr_id, status) check_completion(SIM_HERE, cq, wr_id, status)
#define assert_succeeds(cq, wr_id) assert_completes(cq, wr_id, UROCE_WC_SUCCESS)
#define assert_empty(cq) assert_int_equal(uroce_cq_poll(cq, &(struct uroce_wc){0}, 1), 0)
#define assert_state(ep, expected) assert_int_equal(sim_status(ep).attr.state, expected)
/* The node's buffer has its peer's pattern in this range, and its own everywhere else. */
#define assert_landed(node, offset, length) check_landed(SIM_HERE, node, offset, length)
#define assert_untouched(node) assert_landed(node, 0, 0)
/* Asserts the node's new asynchronous events, as in "qp_fatal last_wqe". They stay in `async`. */
#define assert_async(node, expected) check_async(SIM_HERE, node, expected)
#define assert_ok(call) assert_int_equal(call, 0)
/* Makes each of the call's allocations fail in turn, and then lets it succeed. */
#define assert_survives_no_memory(node, call)                                                      \
	for (unsigned long nth = 1;; nth++) {                                                      \
		(node)->heap.fail_at = (node)->heap.allocations + nth;                             \
                                                                                                   \
		int error = call;                                                                  \
		bool failed = (node)->heap.allocations >= (node)->heap.fail_at;                    \
                                                                                                   \
		(node)->heap.fail_at = 0;                                                          \
		assert_int_equal(error, failed ? -ENOMEM : 0);                                     \
		if (!failed) {                                                                     \
			assert_true(nth > 1);                                                      \
			break;                                                                     \
		}                                                                                  \
	}

void check_group(const char *file, int line, const struct sim_node *node, const char *group,
		 const char *format, ...) __attribute__((format(printf, 5, 6)));
void check_set(const char *file, int line, const struct sim_node *node, uint32_t set,
	       const char *format, ...) __attribute__((format(printf, 5, 6)));
void check_wire(const char *file, int line, const struct sim *sim, const struct sim_lane *lane,
		const char *expected);
struct uroce_wc check_completion(const char *file, int line, struct uroce_cq *cq, uint64_t wr_id,
				 enum uroce_wc_status status);
void check_async(const char *file, int line, struct sim_node *node, const char *expected);
void check_landed(const char *file, int line, const struct sim_node *node, uint32_t offset,
		  uint32_t length);
