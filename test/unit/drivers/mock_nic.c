/* SPDX-License-Identifier: BSD-3-Clause */
#include "mock_nic.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_flow.h>
#include <rte_version.h>

#include "runner.h"

#define VDEV "net_null0"
#define VECTOR_BURST 8
#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

struct mock_nic mock_nic;

static pthread_t test_thread;
static struct {
	rte_eth_dev_cb_fn function;
	void *argument;
} callbacks[RTE_ETH_EVENT_MAX];
static const struct rte_eth_rxtx_callback *rx_callback, *tx_callback;

static void stop_eal(void)
{
	rte_eal_cleanup();
}

void mock_nic_add(void)
{
	static char *options[] = {"ethdev",	    "--no-pci", "--no-huge",	    "--no-shconf",
				  "--no-telemetry", "-m256",	"--log-level=error"};
	static bool started;

	if (!started) {
		assert_true(rte_eal_init(COUNT_OF(options), options) >= 0);
		assert_int_equal(atexit(stop_eal), 0);
		started = true;
	}
	memset(&mock_nic, 0, sizeof(mock_nic));
	test_thread = pthread_self();
	assert_int_equal(rte_vdev_init(VDEV, "no-rx=1"), 0);
	assert_int_equal(rte_eth_dev_get_port_by_name(VDEV, &mock_nic.port), 0);
}

static uint16_t on_rx_burst(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count,
			    uint16_t max, void *unused)
{
	mock_nic.bursts_in_reset += mock_nic.is_in_reset;
	count = RTE_MIN(mock_nic.arrival_count, (unsigned int)RTE_ALIGN_FLOOR(max, VECTOR_BURST));
	mock_nic.arrival_count -= count;
	memcpy(mbufs, mock_nic.arrivals, count * sizeof(struct rte_mbuf *));
	memmove(mock_nic.arrivals, mock_nic.arrivals + count,
		mock_nic.arrival_count * sizeof(struct rte_mbuf *));
	return count;
}

static uint16_t on_tx_burst(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count,
			    void *unused)
{
	mock_nic.bursts_in_reset += mock_nic.is_in_reset;
	mock_nic.empty_tx_bursts += count == 0;
	if (count != 0)
		mock_nic.last_tx_length = mbufs[count - 1]->pkt_len;
	return count;
}

void mock_nic_watch_bursts(void)
{
	rx_callback = rte_eth_add_rx_callback(mock_nic.port, 0, on_rx_burst, NULL);
	tx_callback = rte_eth_add_tx_callback(mock_nic.port, 0, on_tx_burst, NULL);
}

int rte_eth_dev_close(uint16_t port)
{
	/* DPDK would leave these to the next port with this number. */
	rte_eth_remove_rx_callback(port, 0, rx_callback);
	rte_eth_remove_tx_callback(port, 0, tx_callback);
	return REAL(rte_eth_dev_close)(port);
}

void mock_nic_remove(void)
{
	rte_vdev_uninit(VDEV);
}

/* Events and resets */

int rte_eth_dev_callback_register(uint16_t port, enum rte_eth_event_type event,
				  rte_eth_dev_cb_fn function, void *argument)
{
	callbacks[event].function = function;
	callbacks[event].argument = argument;
	return 0;
}

int rte_eth_dev_callback_unregister(uint16_t port, enum rte_eth_event_type event,
				    rte_eth_dev_cb_fn function, void *argument)
{
	callbacks[event].function = NULL;
	return 0;
}

void mock_nic_raise(enum rte_eth_event_type event)
{
	assert_non_null(callbacks[event].function);
	callbacks[event].function(mock_nic.port, event, callbacks[event].argument, NULL);
}

int rte_eth_dev_reset(uint16_t port)
{
	mock_nic.is_in_reset = true;
	mock_nic.rule_count = 0;
	mock_nic.pause = RTE_ETH_FC_NONE;
	mock_nic.resets++;
	rte_eth_dev_stop(port);
	if (mock_nic.failing_resets == 0)
		return 0;
	mock_nic.failing_resets--;
	return -EIO;
}

int rte_eth_dev_start(uint16_t port)
{
	mock_nic.is_in_reset = false;
	return REAL(rte_eth_dev_start)(port);
}

int rte_eth_link_get_nowait(uint16_t port, struct rte_eth_link *link)
{
	mock_nic.link_reads_by_test += pthread_equal(pthread_self(), test_thread) != 0;
	return REAL(rte_eth_link_get_nowait)(port, link);
}

/* The MAC and the MTU */

int rte_eth_macaddr_get(uint16_t port, struct rte_ether_addr *mac)
{
	int result = REAL(rte_eth_macaddr_get)(port, mac);

	mac->addr_bytes[5] ^= mock_nic.mac_change;
	return result;
}

int rte_eth_dev_default_mac_addr_set(uint16_t port, struct rte_ether_addr *mac)
{
	return mock_nic.refuses_settings ? -EIO : REAL(rte_eth_dev_default_mac_addr_set)(port, mac);
}

int rte_eth_dev_set_mtu(uint16_t port, uint16_t mtu)
{
	return mock_nic.refuses_settings ? -EPERM : 0;
}

/* Flow control */

int rte_eth_dev_flow_ctrl_get(uint16_t port, struct rte_eth_fc_conf *conf)
{
	*conf = (struct rte_eth_fc_conf){.mode = mock_nic.pause, .high_water = 2, .low_water = 1};
	return 0;
}

int rte_eth_dev_flow_ctrl_set(uint16_t port, struct rte_eth_fc_conf *conf)
{
	mock_nic.pause = conf->mode;
	return conf->high_water > conf->low_water ? 0 : -EINVAL;
}

int rte_eth_dev_priority_flow_ctrl_set(uint16_t port, struct rte_eth_pfc_conf *conf)
{
	mock_nic.pfc_priorities |= (conf->fc.mode == RTE_ETH_FC_FULL) << conf->priority;
	return conf->fc.high_water > conf->fc.low_water ? 0 : -EINVAL;
}

/* Flow rules */

static uint32_t qpn_at(const uint8_t *bytes)
{
	return (uint32_t)bytes[0] << 16 | bytes[1] << 8 | bytes[2];
}

/* The QPN is in bytes 5 to 7 after the UDP header. Byte 4 has the congestion bits. */
static bool parse_raw(const struct rte_flow_item *item, struct mock_rule *rule)
{
	const struct rte_flow_item_raw *spec = item->spec;
	const struct rte_flow_item_raw *mask = item->mask;

	if (!spec->relative || spec->search || spec->offset != 4 || spec->length != 4 ||
	    mask->pattern[0] != 0)
		return false;
	rule->qpn = qpn_at(spec->pattern + 1);
	rule->qpn_mask = qpn_at(mask->pattern + 1);
	return mock_nic.flows != MOCK_BTH_IN_A_GROUP;
}

static bool parse_item(const struct rte_flow_item *item, struct mock_rule *rule)
{
	switch (item->type) {
	case RTE_FLOW_ITEM_TYPE_VOID:
	case RTE_FLOW_ITEM_TYPE_ETH:
	case RTE_FLOW_ITEM_TYPE_IPV4:
		return true;
	case RTE_FLOW_ITEM_TYPE_VLAN:
		return rule->has_vlan = true;
	case RTE_FLOW_ITEM_TYPE_IPV6:
		return rule->is_ipv6 = true;
	case RTE_FLOW_ITEM_TYPE_UDP:
		return ((const struct rte_flow_item_udp *)item->spec)->hdr.dst_port ==
		       RTE_BE16(4791);
	case RTE_FLOW_ITEM_TYPE_RAW:
		return mock_nic.flows == MOCK_SKIPS_UNKNOWN || parse_raw(item, rule);
#if RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)
	case RTE_FLOW_ITEM_TYPE_IB_BTH:
		rule->qpn = qpn_at(((const struct rte_flow_item_ib_bth *)item->spec)->hdr.dst_qp);
		rule->qpn_mask =
			qpn_at(((const struct rte_flow_item_ib_bth *)item->mask)->hdr.dst_qp);
		return mock_nic.flows == MOCK_BTH_IN_A_GROUP && rule->group != 0;
#endif
	default:
		return mock_nic.flows == MOCK_SKIPS_UNKNOWN;
	}
}

static bool parse_rule(const struct rte_flow_attr *attr, const struct rte_flow_item *items,
		       const struct rte_flow_action *actions, struct mock_rule *rule)
{
	*rule = (struct mock_rule){.group = attr->group,
				   .priority = attr->priority,
				   .jumps = actions->type == RTE_FLOW_ACTION_TYPE_JUMP};
	if (mock_nic.flows == MOCK_NO_FLOWS || !attr->ingress)
		return false;
	if (!rule->jumps)
		rule->queue = ((const struct rte_flow_action_queue *)actions->conf)->index;
	for (; items->type != RTE_FLOW_ITEM_TYPE_END; items++)
		if (!parse_item(items, rule))
			return false;
	return true;
}

int rte_flow_validate(uint16_t port, const struct rte_flow_attr *attr,
		      const struct rte_flow_item pattern[], const struct rte_flow_action actions[],
		      struct rte_flow_error *error)
{
	return parse_rule(attr, pattern, actions, &(struct mock_rule){0}) ? 0 : -ENOTSUP;
}

struct rte_flow *rte_flow_create(uint16_t port, const struct rte_flow_attr *attr,
				 const struct rte_flow_item pattern[],
				 const struct rte_flow_action actions[],
				 struct rte_flow_error *error)
{
	struct mock_rule *rule = &mock_nic.rules[mock_nic.rule_count];

	if (mock_nic.rule_count == (mock_nic.flows == MOCK_RAW_FOR_ONE ? 1 : MOCK_MAX_RULES) ||
	    !parse_rule(attr, pattern, actions, rule))
		return NULL;
	mock_nic.rule_count++;
	return (struct rte_flow *)rule;
}

int rte_flow_flush(uint16_t port, struct rte_flow_error *error)
{
	mock_nic.rule_count = 0;
	return 0;
}

static const struct mock_rule *find_rule(uint32_t group, uint32_t qpn, bool is_ipv6, bool has_vlan)
{
	const struct mock_rule *best = NULL;

	for (const struct mock_rule *rule = mock_nic.rules;
	     rule < mock_nic.rules + mock_nic.rule_count; rule++)
		if (rule->group == group && rule->is_ipv6 == is_ipv6 &&
		    rule->has_vlan == has_vlan && (qpn & rule->qpn_mask) == rule->qpn &&
		    (best == NULL || rule->priority < best->priority))
			best = rule;
	return best;
}

int mock_nic_steer(uint32_t qpn, bool is_ipv6, bool has_vlan)
{
	const struct mock_rule *rule = find_rule(0, qpn, is_ipv6, has_vlan);

	if (rule != NULL && rule->jumps) {
		rule = find_rule(1, qpn, is_ipv6, has_vlan);
		/* Such a frame would be dropped. */
		assert_non_null(rule);
	}
	return rule != NULL ? rule->queue : MOCK_NO_RULE;
}
