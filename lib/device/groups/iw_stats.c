/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The group iw_stats: the counters of RFC 4293 and RFC 4022, as Chelsio's iWARP adapters have
 * them. The tcp names describe RC, since uroce has no TCP.
 */
#include "device/groups/groups.h"
#include "uroce_times.h"
#include "wire/time_code.h"

/* A QP's ACK timeout is a code of five bits, in which 0 means no timeout. */
#define GREATEST_TIMEOUT_CODE 31

/* The derived values. */
enum {
	IN_RECEIVES = CNT_SLOTS,
	IN_DISCARDS,
	IN_DELIVERS,
	OUT_REQUESTS,
	RTO_MIN,
	RTO_MAX,
	ALWAYS_ZERO,
	END_OF_DERIVED,
};

_Static_assert(END_OF_DERIVED <= SLOTS_WITH_DERIVED, "the derived values have room");

#define GAUGE(name, priv, unit, help) {name, UROCE_STAT_GAUGE, priv, unit, help}

static const struct uroce_stat_desc descs[] = {
	PACKETS("ipInReceives", IN_RECEIVES, "IP packets that arrived, whatever became of them"),
	PACKETS("ipInHdrErrors", CNT_IP_HEADER_ERRORS,
		"IP packets with a bad version, length or checksum, or with options"),
	PACKETS("ipInAddrErrors", CNT_IP_ADDR_ERRORS, "IP packets for an address that is not ours"),
	PACKETS("ipInUnknownProtos", CNT_IP_UNKNOWN_PROTOCOLS,
		"IP packets for us that were neither UDP nor ICMP"),
	PACKETS("ipInDiscards", IN_DISCARDS, "Packets that the port lost for want of room"),
	PACKETS("ipInDelivers", IN_DELIVERS, "IP packets passed on to UDP or ICMP"),
	PACKETS("ipOutRequests", OUT_REQUESTS, "IP packets given to the link"),
	PACKETS("ipOutDiscards", CNT_SEND_ERR, "Frames that the link refused for good, ARP's too"),
	EVENTS("ipOutNoRoutes", CNT_IP_NO_ROUTES,
	       "Attempts to reach an address that is on no subnet of ours, without a gateway"),
	GAUGE("ipReasmTimeout", ALWAYS_ZERO, "s", "How long fragments are kept: always 0"),
	PACKETS("ipReasmReqds", DROP_FRAGMENT, "IP fragments received"),
	PACKETS("ipReasmOKs", ALWAYS_ZERO, "Always 0: RoCE forbids fragments"),
	PACKETS("ipReasmFails", DROP_FRAGMENT, "IP fragments dropped, which is all of them"),
	EVENTS("tcpActiveOpens", CNT_RC_ACTIVE_OPENS, "RC connections that we asked for"),
	EVENTS("tcpPassiveOpens", CNT_RC_PASSIVE_OPENS,
	       "Requests for RC connections that we accepted"),
	EVENTS("tcpAttemptFails", CNT_RC_FAILED_OPENS,
	       "Of those two, the ones that the peer rejected or never answered"),
	EVENTS("tcpEstabResets", CNT_RC_BROKEN, "Connected RC QPs that failed"),
	GAUGE("tcpCurrEstab", CNT_RC_CONNECTED, "QPs",
	      "RC QPs that are connected now, in RTR or RTS"),
	PACKETS("tcpInSegs", CNT_RC_RCVD, "RC packets received, with those that were dropped"),
	PACKETS("tcpOutSegs", CNT_RC_SENT_FIRST, "RC packets sent, without retransmissions"),
	PACKETS("tcpRetransSegs", CNT_RETRANSMITTED_PKTS, "RC request packets sent again"),
	PACKETS("tcpInErrs", CNT_RC_DAMAGED, "RC packets that were malformed or had a wrong ICRC"),
	PACKETS("tcpOutRsts", CNT_RC_RESETS_SENT, "Rejections and fatal NAKs sent"),
	GAUGE("tcpRtoMin", RTO_MIN, "ms",
	      "The shortest ACK timeout that a QP can have, rounded up"),
	GAUGE("tcpRtoMax", RTO_MAX, "ms", "The longest ACK timeout that a QP can have, rounded up"),
};

static uint64_t timeout_ms(uint8_t code)
{
	return (timeout_code_ns(code) + NS_PER_MS - 1) / NS_PER_MS;
}

static void derive_values(uint64_t slots[SLOTS_WITH_DERIVED])
{
	slots[IN_DISCARDS] = slots[CNT_PORT_MISSED_PKTS] + slots[CNT_PORT_NO_MBUF];
	slots[IN_DELIVERS] = slots[CNT_RCVD_PKTS] + slots[CNT_IP_DELIVERED_OTHER];
	slots[IN_RECEIVES] = slots[CNT_IP_HEADER_ERRORS] + slots[CNT_IP_ADDR_ERRORS] +
			     slots[CNT_IP_UNKNOWN_PROTOCOLS] + slots[DROP_FRAGMENT] +
			     slots[IN_DISCARDS] + slots[IN_DELIVERS];
	slots[OUT_REQUESTS] = slots[CNT_SENT_PKTS] + slots[CNT_IP_SENT_OTHER];
	slots[RTO_MIN] = timeout_ms(MIN_ACK_TIMEOUT);
	slots[RTO_MAX] = timeout_ms(GREATEST_TIMEOUT_CODE);
	slots[ALWAYS_ZERO] = 0;
}

const struct slab_group iw_stats_group = {"iw_stats", descs, RTE_DIM(descs), derive_values};
