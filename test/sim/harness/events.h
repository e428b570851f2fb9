/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Assertions on the event log. Addresses and PSNs are as long in print as they can be, so that a
 * detail that does not fit its buffer shows.
 */
#pragma once

#include "sim.h"

#define LONG_A "192.168.100.101"
#define LONG_B "192.168.100.102"
#define LONG_PSN 16000000

/* As sim_restart, with LONG_PSN, and with LONG_A and LONG_B where `config` gives no address. */
struct sim *sim_restart_long(void **state, struct sim_config config);

/* The reason words of the node's log, as in "no_receive wrong_peer". Valid until the next call. */
const char *sim_reasons(const struct sim_node *node);

/* Asserts that the node has one event: for `qpn`, not cut short, and with each of the phrases. */
#define assert_event(node, qpn, reason, ...)                                                       \
	check_event(SIM_HERE, node, qpn, reason, (const char *const[]){__VA_ARGS__, NULL})
#define assert_no_event(node) assert_string_equal(sim_reasons(node), "")
/*
 * As assert_event, for a QP that has failed and reports the same reason and detail itself. Destroys
 * the QP, to show that the event outlives it.
 */
#define assert_failed(ep, reason, ...)                                                             \
	check_failed(SIM_HERE, ep, reason, (const char *const[]){__VA_ARGS__, NULL})

struct uroce_event check_event(const char *file, int line, const struct sim_node *node,
			       uint32_t qpn, const char *reason, const char *const *phrases);
void check_failed(const char *file, int line, struct sim_endpoint *ep, const char *reason,
		  const char *const *phrases);
