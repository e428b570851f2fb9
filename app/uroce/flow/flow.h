/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flows: generated traffic over QPs. Any number of control threads may call these functions while
 * the lcores run. flows_init and flows_fini are the exceptions.
 */
#pragma once

#include "uroce.h"

enum flow_op {
	FLOW_SEND,
	FLOW_WRITE,
	FLOW_READ,
	FLOW_FETCH_ADD,
	FLOW_CMP_SWAP,
	FLOW_PINGPONG,
	FLOW_OP_COUNT,
};

enum flow_fault {
	FLOW_FAULT_NONE,
	FLOW_FAULT_BAD_KEY,
	FLOW_FAULT_NO_RECEIVE,
	FLOW_FAULT_COUNT,
};

enum flow_state {
	FLOW_CONNECTING,
	FLOW_READY,
	FLOW_RUNNING,
	FLOW_DONE,
	FLOW_FAILED,
};

#define FLOW_MAX_SIZE (UINT32_C(1) << 31)
#define FLOW_MAX_BUFFER (UINT64_C(1) << 40)
#define FLOW_MAX_SIZES 24
#define FLOW_MAX_RATE (UINT64_C(1) << 30)
#define FLOW_MAX_QPS 65535
#define FLOW_MAX_DEPTH 16384
#define FLOW_ANY_LCORE (-1)
/* The peer may be another processor, for which DPDK has another RTE_MAX_LCORE. */
#define FLOW_MAX_PEER_LCORE 254
#define FLOW_ALL 0 /* ids start at 1 */
#define FLOW_ERROR_LENGTH UROCE_DETAIL_LENGTH

/* Sizes that vary from message to message. */
struct flow_sizes {
	uint32_t count; /* 0: they don't */
	bool is_range;	/* from bytes[0] to bytes[1]; otherwise a list, which is taken in turn */
	uint32_t bytes[FLOW_MAX_SIZES];
};

/* The caller checks each value's own range; flow_add checks them against each other. */
struct flow_params {
	struct uroce_device *device;
	struct uroce_addr to;
	struct uroce_addr from; /* none: the device's address that is nearest to `to` */
	enum flow_op op;
	enum uroce_qp_type type;
	uint32_t pace_kbps; /* of each QP that sends the data; 0: none */
	uint32_t size;	    /* with `sizes`, the largest */
	struct flow_sizes sizes;
	uint64_t count;	      /* 0: no limit */
	uint64_t duration_ns; /* 0: no limit */
	uint64_t warmup_ns;
	uint32_t qps;
	uint32_t depth; /* 0: the op's default */
	int lcore;
	int peer_lcore;
	uint64_t rate; /* 0: no limit */
	uint8_t timeout;
	uint8_t retry;
	uint8_t rnr_retry;
	uint8_t dscp;
	uint16_t source_port; /* 0: each QP has its own */
	enum flow_fault fault;
	uint32_t mtu;	 /* 0: the largest that the link allows */
	uint64_t buffer; /* 0: the default */
	bool both;
	bool verify;
	bool odp;
	bool prefetch; /* implies odp */
};

/* What a run has done so far. */
struct flow_totals {
	uint64_t messages;
	uint64_t bytes;
	uint64_t received;
	uint64_t lost;
	uint64_t errors;
	uint64_t verify_errors;
	uint64_t elapsed_ns;
};

struct flow_report {
	uint64_t id;
	struct flow_params params; /* with the defaults filled in */
	enum flow_state state;
	bool active;   /* started, and not yet done or failed */
	uint32_t runs; /* that have begun */
	char reason[FLOW_ERROR_LENGTH];
	struct flow_totals totals;  /* of both directions */
	struct flow_totals reverse; /* the part that the target sent */
	uint64_t lat_p50_ns;
	uint64_t lat_p90_ns;
	uint64_t lat_p99_ns;
	uint64_t lat_p999_ns;
	uint64_t lat_max_ns;
};

/* Who may send flows to a device. */
struct flow_listen {
	bool enabled;
	struct uroce_prefix from; /* no address: anyone */
};

/* What all peers together may ask for. */
struct flow_limits {
	uint32_t qps;
	uint64_t memory;
};

/* Call this before the lcores run. All devices have their engines on the same lcores. */
int flows_init(struct uroce_device *const *devices, const struct flow_listen *listens,
	       unsigned int count, const struct flow_limits *limits);
/* Call this while the lcores run. Deletes every flow, and waits briefly for the peers. */
void flows_shutdown(void);
/* Call this after the lcores have stopped. */
void flows_fini(void);

/* Adds a flow, which begins to connect. On failure, `error` names the cause. */
int flow_add(const struct flow_params *params, uint64_t *id, char error[FLOW_ERROR_LENGTH]);
/* These take an id or FLOW_ALL, and return how many flows they acted on, or -ENOENT. */
int flow_start(uint64_t id);
int flow_stop(uint64_t id);
int flow_delete(uint64_t id);
/* Gives back the pages of on-demand buffers, for each endpoint that is in this process. */
int flow_evict(uint64_t id);
/* Reports up to `max` flows in order, from id `from` on. Returns their number. */
unsigned int flow_list(uint64_t from, struct flow_report *reports, unsigned int max);
/* How many flows are active, and how many have ever failed or had a verify error. */
void flows_count(unsigned int *active, unsigned int *failures);
