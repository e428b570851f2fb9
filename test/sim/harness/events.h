/* SPDX-License-Identifier: BSD-3-Clause */
/* The event log, in a simulation whose addresses and PSNs are as long as they can be in print. */
#pragma once

#include "sim.h"

#define LONG_A "192.168.100.101"
#define LONG_B "192.168.100.102"
#define LONG_PSN 16000000

/* As sim_restart, with those where `config` gives no address. */
struct sim *sim_restart_long(void **state, struct sim_config config);

/* The node's whole log, as in "no_receive wrong_peer". It lasts until the next call. */
const char *sim_reasons(const struct sim_node *node);

/*
 * The node's only event is for this QP, is not cut short, and its detail has each of the phrases.
 */
#define assert_event(node, qpn, reason, ...)                                                       \
	check_event(SIM_HERE, node, qpn, reason, (const char *const[]){__VA_ARGS__, NULL})
#define assert_no_event(node) assert_string_equal(sim_reasons(node), "")
/* The same, for a QP that failed and says so itself. This destroys it, and the event stays. */
#define assert_failed(ep, reason, ...)                                                             \
	check_failed(SIM_HERE, ep, reason, (const char *const[]){__VA_ARGS__, NULL})

struct uroce_event check_event(const char *file, int line, const struct sim_node *node,
			       uint32_t qpn, const char *reason, const char *const *phrases);
void check_failed(const char *file, int line, struct sim_endpoint *end, const char *reason,
		  const char *const *phrases);
