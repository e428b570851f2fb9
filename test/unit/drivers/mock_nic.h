/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC with what no port here has: resets, flow rules and flow control. It is DPDK's null port,
 * with those calls of ethdev replaced. What it does follows the source of the drivers that are
 * named.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_ethdev.h>

#define MOCK_MAX_RULES 16
#define MOCK_NO_RULE (-1)

enum mock_flows {
	MOCK_NO_FLOWS,
	MOCK_RAW,	     /* as i40e */
	MOCK_RAW_FOR_ONE,    /* the same, with room for one rule */
	MOCK_SKIPS_UNKNOWN,  /* as bnxt */
	MOCK_BTH_IN_A_GROUP, /* as mlx5 */
};

struct mock_rule {
	uint32_t group;
	uint32_t priority;
	bool is_ipv6;
	bool has_vlan;
	uint32_t qpn;
	uint32_t qpn_mask;
	bool jumps;
	uint16_t queue;
};

struct mock_nic {
	uint16_t port;
	enum mock_flows flows;
	struct mock_rule rules[MOCK_MAX_RULES];
	unsigned int rule_count;

	atomic_uint resets;
	atomic_uint failing_resets; /* this many more fail */
	atomic_bool is_in_reset;
	atomic_uint bursts_in_reset;
	atomic_uint empty_tx_bursts;
	atomic_uint link_reads_by_test; /* made on the thread that called mock_nic_add */
	unsigned int last_tx_length;

	bool refuses_settings; /* another MAC or MTU */
	uint8_t mac_change;    /* what the host has done to the last byte of the port's MAC */
	enum rte_eth_fc_mode pause;
	uint8_t pfc_priorities;

	struct rte_mbuf
		*arrivals[32]; /* for queue 0, which gives them only to requests for 8 or more */
	unsigned int arrival_count;
};

extern struct mock_nic mock_nic;

/* Starts EAL if need be, and makes the port anew. */
void mock_nic_add(void);

/* Call it once the port's queues are set up. */
void mock_nic_watch_bursts(void);

void mock_nic_remove(void);

void mock_nic_raise(enum rte_eth_event_type event);

/* The queue to which the rules send a RoCE frame, or MOCK_NO_RULE. */
int mock_nic_steer(uint32_t qpn, bool is_ipv6, bool has_vlan);
