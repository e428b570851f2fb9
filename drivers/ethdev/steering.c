/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Asks a port, through rte_flow, to put each frame into the queue of the engine that has its QP.
 * The device looks at each frame anyway, and hands on those that came to the wrong engine. So a
 * port that takes no rule, or follows one badly, only costs time.
 */
#include <rte_flow.h>
#include <rte_version.h>

#include "base/log.h"
#include "ethdev.h"
#include "uroce_limits.h"
#include "wire/roce.h"

#define ENGINE_BITS (QPN_MASK & ~(RTE_BIT32(QPN_INDEX_BITS) - 1))
/* Ethernet, a VLAN tag, IP, UDP, the QPN, and the end. */
#define MAX_ITEMS 6

/* A way to match a QPN. */
enum method {
#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
	BY_BTH,
	BY_BTH_IN_GROUP_1, /* mlx5 has that item only outside its root table */
#endif
	BY_RAW_BYTES,
	METHODS,
};

struct rule_set {
	const struct ethdev *ethdev;
	enum method method;
	enum rte_flow_item_type ip;
};

/* Fills in the items that match RoCE, and then `last`. */
static void fill_pattern(const struct rule_set *set, struct rte_flow_item last,
			 struct rte_flow_item items[MAX_ITEMS])
{
	static const struct rte_flow_item_udp roce = {.hdr.dst_port = RTE_BE16(ROCE_UDP_PORT)};
	static const struct rte_flow_item_udp mask = {.hdr.dst_port = UINT16_MAX};

	*items++ = (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_ETH};
	if (set->ethdev->config.vlan != 0)
		*items++ = (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_VLAN};
	*items++ = (struct rte_flow_item){.type = set->ip};
	*items++ = (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_UDP, .spec = &roce, .mask = &mask};
	*items++ = last;
	*items = (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_END};
}

static bool add_rule(const struct rule_set *set, struct rte_flow_attr attr,
		     struct rte_flow_item last, struct rte_flow_action action)
{
	const struct rte_flow_action actions[] = {action, {.type = RTE_FLOW_ACTION_TYPE_END}};
	uint16_t port = set->ethdev->port.id;
	struct rte_flow_item items[MAX_ITEMS];
	struct rte_flow_error error = {0};

	attr.ingress = true;
	fill_pattern(set, last, items);
	if (rte_flow_validate(port, &attr, items, actions, &error) == 0 &&
	    rte_flow_create(port, &attr, items, actions, &error) != NULL)
		return true;
	LOG_AT(PORT, DEBUG, "port %u refuses a flow rule: %s", port, error.message ?: "no reason");
	return false;
}

#define TO_QUEUE(queue)                                                                            \
	((struct rte_flow_action){RTE_FLOW_ACTION_TYPE_QUEUE,                                      \
				  &(struct rte_flow_action_queue){queue}})

static bool add_raw_rule(const struct rule_set *set, uint16_t engine)
{
	static const rte_be32_t bits = RTE_BE32(ENGINE_BITS);
	const rte_be32_t qpn = rte_cpu_to_be_32((uint32_t)engine << QPN_INDEX_BITS);
	const struct rte_flow_item_raw spec = {.relative = 1,
					       .offset = offsetof(struct bth, dest_qp),
					       .length = sizeof(qpn),
					       .pattern = (const uint8_t *)&qpn};
	struct rte_flow_item_raw mask = rte_flow_item_raw_mask;

	mask.pattern = (const uint8_t *)&bits;
	return add_rule(
		set, (struct rte_flow_attr){0},
		(struct rte_flow_item){RTE_FLOW_ITEM_TYPE_RAW, .spec = &spec, .mask = &mask},
		TO_QUEUE(engine));
}

#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
static struct rte_flow_item_ib_bth bth_with(uint32_t qpn)
{
	return (struct rte_flow_item_ib_bth){
		.hdr.dst_qp = {qpn >> 16, (uint8_t)(qpn >> 8), (uint8_t)qpn}};
}

static bool add_engine_rule(const struct rule_set *set, uint16_t engine)
{
	const struct rte_flow_item_ib_bth spec = bth_with((uint32_t)engine << QPN_INDEX_BITS);
	const struct rte_flow_item_ib_bth mask = bth_with(ENGINE_BITS);
	const struct rte_flow_item none = {.type = RTE_FLOW_ITEM_TYPE_VOID};
	const struct rte_flow_attr attr = {.group = set->method == BY_BTH_IN_GROUP_1};

	if (set->method == BY_RAW_BYTES)
		return add_raw_rule(set, engine);
	if (!add_rule(
		    set, attr,
		    (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_IB_BTH, .spec = &spec, .mask = &mask},
		    TO_QUEUE(engine)))
		return false;
	if (attr.group == 0 || engine != 0)
		return true;
	/* A group drops what none of its rules matches, so its last resort comes before the jump.
	 */
	return add_rule(set, (struct rte_flow_attr){.group = 1, .priority = 1}, none,
			TO_QUEUE(0)) &&
	       add_rule(set, (struct rte_flow_attr){0}, none,
			(struct rte_flow_action){RTE_FLOW_ACTION_TYPE_JUMP,
						 &(struct rte_flow_action_jump){1}});
}
#else
#define add_engine_rule add_raw_rule
#endif

static bool add_rules(const struct rule_set *set)
{
	const struct uroce_ethdev_config *config = &set->ethdev->config;

	for (unsigned int engine = 0; engine < RTE_MIN(config->engines, config->rx_queues);
	     engine++)
		if (!add_engine_rule(set, engine))
			return false;
	return true;
}

/* bnxt skips the items that it does not know, and would send all RoCE to one queue. */
static bool accepts_nonsense(const struct ethdev *ethdev)
{
	const struct rte_flow_action actions[] = {TO_QUEUE(1), {.type = RTE_FLOW_ACTION_TYPE_END}};
	const struct rule_set set = {.ethdev = ethdev, .ip = RTE_FLOW_ITEM_TYPE_IPV4};
	struct rte_flow_item items[MAX_ITEMS];

	fill_pattern(&set, (struct rte_flow_item){.type = RTE_FLOW_ITEM_TYPE_ICMP6}, items);
	return rte_flow_validate(ethdev->port.id, &(struct rte_flow_attr){.ingress = true}, items,
				 actions, &(struct rte_flow_error){0}) == 0;
}

bool ethdev_steer_by_qpn(const struct ethdev *ethdev)
{
	const struct uroce_ethdev_config *config = &ethdev->config;

	if (config->skips_steering || config->engines == 1 || config->rx_queues == 1 ||
	    accepts_nonsense(ethdev))
		return false;
	for (enum method method = 0; method < METHODS; method++) {
		if (add_rules(&(struct rule_set){ethdev, method, RTE_FLOW_ITEM_TYPE_IPV4})) {
			/* Where this fails, RSS spreads the frames of IPv6 that no rule matches. */
			add_rules(&(struct rule_set){ethdev, method, RTE_FLOW_ITEM_TYPE_IPV6});
			return true;
		}
		rte_flow_flush(ethdev->port.id, &(struct rte_flow_error){0});
	}
	return false;
}
