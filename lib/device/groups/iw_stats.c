/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The group iw_stats: the counters of RFC 4293 and RFC 4022, as Chelsio's iWARP adapters have
 * them. The tcp names describe our reliable transport, which is RC.
 */
#include "device/groups/groups.h"
#include "wire/time_code.h"

enum {
	IN_RECEIVES,
	IN_HDR_ERRORS,
	IN_ADDR_ERRORS,
	IN_UNKNOWN_PROTOS,
	IN_DISCARDS,
	IN_DELIVERS,
	OUT_REQUESTS,
	OUT_DISCARDS,
	OUT_NO_ROUTES,
	FRAGMENTS,
	ACTIVE_OPENS,
	PASSIVE_OPENS,
	ATTEMPT_FAILS,
	ESTAB_RESETS,
	CURR_ESTAB,
	IN_SEGS,
	OUT_SEGS,
	RETRANS_SEGS,
	IN_ERRS,
	OUT_RSTS,
	RTO_MIN,
	RTO_MAX,
	NOTHING,
};

#define GAUGE(name, priv, unit, help) {name, UROCE_STAT_GAUGE, priv, unit, help}

static const struct uroce_stat_desc descs[] = {
	PACKETS("ipInReceives", IN_RECEIVES, "IP packets that arrived, whatever became of them"),
	PACKETS("ipInHdrErrors", IN_HDR_ERRORS,
		"IP packets with a bad version, length or checksum, or with options"),
	PACKETS("ipInAddrErrors", IN_ADDR_ERRORS, "IP packets for an address that is not ours"),
	PACKETS("ipInUnknownProtos", IN_UNKNOWN_PROTOS,
		"IP packets for us that were neither UDP nor ICMP"),
	PACKETS("ipInDiscards", IN_DISCARDS, "Packets that the port lost for want of room"),
	PACKETS("ipInDelivers", IN_DELIVERS, "IP packets passed on to UDP or ICMP"),
	PACKETS("ipOutRequests", OUT_REQUESTS, "IP packets given to the link"),
	PACKETS("ipOutDiscards", OUT_DISCARDS, "Frames that the link refused for good, ARP's too"),
	EVENTS("ipOutNoRoutes", OUT_NO_ROUTES,
	       "Attempts to reach an address that is on no subnet of ours, without a gateway"),
	GAUGE("ipReasmTimeout", NOTHING, "s", "How long fragments are kept: always 0"),
	PACKETS("ipReasmReqds", FRAGMENTS, "IP fragments received"),
	PACKETS("ipReasmOKs", NOTHING, "Always 0: RoCE forbids fragments"),
	PACKETS("ipReasmFails", FRAGMENTS, "IP fragments dropped, which is all of them"),
	EVENTS("tcpActiveOpens", ACTIVE_OPENS, "RC connections that we asked for"),
	EVENTS("tcpPassiveOpens", PASSIVE_OPENS, "Requests for RC connections that we accepted"),
	EVENTS("tcpAttemptFails", ATTEMPT_FAILS,
	       "Of those two, the ones that the peer rejected or never answered"),
	EVENTS("tcpEstabResets", ESTAB_RESETS, "Connected RC QPs that failed"),
	GAUGE("tcpCurrEstab", CURR_ESTAB, "QPs", "RC QPs that are connected now, in RTR or RTS"),
	PACKETS("tcpInSegs", IN_SEGS, "RC packets received, with those that were dropped"),
	PACKETS("tcpOutSegs", OUT_SEGS, "RC packets sent, without retransmissions"),
	PACKETS("tcpRetransSegs", RETRANS_SEGS, "RC request packets sent again"),
	PACKETS("tcpInErrs", IN_ERRS, "RC packets that were malformed or had a wrong ICRC"),
	PACKETS("tcpOutRsts", OUT_RSTS, "Rejections and fatal NAKs sent"),
	GAUGE("tcpRtoMin", RTO_MIN, "ms",
	      "The shortest ACK timeout that a QP can have, rounded up"),
	GAUGE("tcpRtoMax", RTO_MAX, "ms", "The longest ACK timeout that a QP can have, rounded up"),
};

static uint64_t timeout_ms(uint8_t code)
{
	return (timeout_code_ns(code) + NS_PER_MS - 1) / NS_PER_MS;
}

static void derive(const uint64_t *slots, uint64_t *quantities)
{
	quantities[IN_HDR_ERRORS] = slots[CNT_IP_HEADER_ERRORS];
	quantities[IN_ADDR_ERRORS] = slots[CNT_IP_ADDR_ERRORS];
	quantities[IN_UNKNOWN_PROTOS] = slots[CNT_IP_UNKNOWN_PROTOCOLS];
	quantities[IN_DISCARDS] = slots[CNT_PORT_MISSED_PKTS] + slots[CNT_PORT_NO_MBUF];
	quantities[IN_DELIVERS] = slots[CNT_RCVD_PKTS] + slots[CNT_IP_DELIVERED_OTHER];
	quantities[OUT_REQUESTS] = slots[CNT_SENT_PKTS] + slots[CNT_IP_SENT_OTHER];
	quantities[OUT_DISCARDS] = slots[CNT_SEND_ERR];
	quantities[OUT_NO_ROUTES] = slots[CNT_IP_NO_ROUTES];
	quantities[FRAGMENTS] = slots[DROP_FRAGMENT];
	quantities[ACTIVE_OPENS] = slots[CNT_RC_ACTIVE_OPENS];
	quantities[PASSIVE_OPENS] = slots[CNT_RC_PASSIVE_OPENS];
	quantities[ATTEMPT_FAILS] = slots[CNT_RC_FAILED_OPENS];
	quantities[ESTAB_RESETS] = slots[CNT_RC_BROKEN];
	quantities[CURR_ESTAB] = slots[CNT_RC_CONNECTED];
	quantities[IN_SEGS] = slots[CNT_RC_RCVD];
	quantities[OUT_SEGS] = slots[CNT_RC_SENT_FIRST];
	quantities[RETRANS_SEGS] = slots[CNT_RETRANSMITTED_PKTS];
	quantities[IN_ERRS] = slots[CNT_RC_DAMAGED];
	quantities[OUT_RSTS] = slots[CNT_RC_RESETS_SENT];
	quantities[RTO_MIN] = timeout_ms(1);
	quantities[RTO_MAX] = timeout_ms(31);
	quantities[IN_RECEIVES] = quantities[IN_HDR_ERRORS] + quantities[IN_ADDR_ERRORS] +
				  quantities[IN_UNKNOWN_PROTOS] + quantities[IN_DISCARDS] +
				  quantities[FRAGMENTS] + quantities[IN_DELIVERS];
}

const struct slab_group iw_stats_group = {"iw_stats", descs, RTE_DIM(descs), derive};
