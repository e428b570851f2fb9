/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's options. One table serves the command line, the INI file and --help. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "control_value.h"
#include "flow/flow.h"
#include "uroce_ethdev.h"

#define OPTIONS_MAX_PORTS RTE_MAX_ETHPORTS
#define OPTIONS_MAX_NETS 16
#define OPTIONS_EVERY_PORT (-1)
#define OPTIONS_MAX_NAMES 2048

enum gateway_family {
	GATEWAY_IPV4,
	GATEWAY_IPV6,
	GATEWAY_FAMILIES,
};

/* Where an option was set, for a later error. `path` is NULL for the command line. */
struct origin {
	const char *path;
	unsigned int line;
};

/* Zero means the default, in every field. */
struct port_options {
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	unsigned int addr_count; /* 0: the port is never started */
	struct flow_listen listen;
	struct uroce_addr gateways[GATEWAY_FAMILIES];
	uint64_t mtu;
	uint64_t vlan;
	uint64_t rx_descriptors;
	uint64_t tx_descriptors;
	uint64_t rx_queues;
	uint64_t tx_queues;
	uint64_t mbuf_size;
	uint64_t priority;
	enum uroce_pause pause;
	uint8_t pfc_priorities;
	uint8_t mac[6];
	uint64_t burst;
	uint64_t mbufs;
	char optional_counters[OPTIONS_MAX_NAMES];
	struct origin gateway_origins[GATEWAY_FAMILIES];
	struct origin counters_origin;
};

/* The values of --net. Their devices take the options that are given for every port. */
struct net_options {
	unsigned int count;
	char places[OPTIONS_MAX_NETS][2 * UROCE_ADDR_STRLEN];
};

struct options {
	char **eal_args; /* without the program's name */
	int eal_count;
	struct port_options ports[OPTIONS_MAX_PORTS];
	struct port_options pair_ports[2];
	struct net_options nets;
	struct port_options every_port; /* only what was set for all of them */
	unsigned int next_port;		/* the port that the next --addr is for */
	struct origin origin;		/* of the option that is being set */
	bool pair;
	bool share;
	bool interactive;
	bool json;
	bool busy_poll;
	uint64_t stats_period_ns;
	uint64_t listen_qps;
	uint64_t listen_memory;
	char stem[UROCE_NAME_LENGTH - 4];
	char command_file[PATH_MAX];
};

struct app_option {
	struct control_param param;
	const char *argument; /* its name in the help. NULL: none; in brackets: optional */
	bool per_port;
	size_t offset; /* in struct port_options if per port, or else in struct options */
	/* For CONTROL_TEXT, parses `text` into `field`. */
	int (*set)(void *field, const char *text, char *error);
};

static inline bool option_needs_value(const struct app_option *option)
{
	return option->argument != NULL && option->argument[0] != '[';
}

/* The table of options, up to an empty row. */
extern const struct app_option app_options[];

void options_init(struct options *options);
/* Finds an option by name, in any letter case and with '_' for '-'. NULL if there is none. */
const struct app_option *options_find(const char *name, size_t length);
/* Sets an option. `text` is NULL if it has no value. On failure, `error` names the cause. */
int options_set(struct options *options, const struct app_option *option, int port,
		const char *text, char error[CONTROL_STRING_LENGTH]);
/* The IP version of the gateway in `text`, which is a valid address. */
enum gateway_family options_gateway_family(const char *text);
/* The number of DPDK ports that the addresses need. */
unsigned int options_port_count(const struct options *options);

/* These log a failure. */

/* Logs `error` with the file and the line of `origin`, and returns -1. */
int options_refuse(const struct origin *origin, const char *error);
/* Checks the options against each other, once all are set. */
int options_finish(struct options *options);
int options_read_file(struct options *options, const char *path);
/* Reads the command line, and any file that it names. --help and --version exit. */
int options_read(struct options *options, int argc, char **argv);
