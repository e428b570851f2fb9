/* SPDX-License-Identifier: BSD-3-Clause */
/* The group hw_counters: the name and meaning of each slot. */
#include <errno.h>

#include "device/device.h"

#define PACKETS(name, slot, help)                                                                  \
	{                                                                                          \
		name, 0, slot, "packets", help                                                     \
	}
#define BYTES(name, slot, help)                                                                    \
	{                                                                                          \
		name, 0, slot, "bytes", help                                                       \
	}
#define MESSAGES(name, slot, help)                                                                 \
	{                                                                                          \
		name, 0, slot, "messages", help                                                    \
	}
#define EVENTS(name, slot, help)                                                                   \
	{                                                                                          \
		name, 0, slot, "events", help                                                      \
	}
#define NANOSECONDS(name, slot, help)                                                              \
	{                                                                                          \
		name, 0, slot, "ns", help                                                          \
	}

static const struct uroce_stat_desc descs[] = {
	/* As Linux Soft-RoCE has them, in its order. */
	PACKETS("sent_pkts", CNT_SENT_PKTS,
		"RoCE packets sent, with ACKs, retransmissions and connection messages"),
	PACKETS("rcvd_pkts", CNT_RCVD_PKTS,
		"RoCE packets that passed the header, ICRC and QP checks"),
	PACKETS("duplicate_request", CNT_DUPLICATE_REQUEST,
		"Request packets that had already been executed"),
	EVENTS("out_of_seq_request", CNT_OUT_OF_SEQ_REQUEST,
	       "Gaps in the peer's requests, each of which drew one sequence NAK"),
	PACKETS("rcvd_rnr_err", CNT_RCVD_RNR_ERR, "RNR NAKs received: the peer was not ready"),
	PACKETS("send_rnr_err", CNT_SEND_RNR_ERR, "RNR NAKs sent: we were not ready"),
	PACKETS("rcvd_seq_err", CNT_RCVD_SEQ_ERR,
		"Sequence NAKs received: the peer missed a packet"),
	PACKETS("ack_deferred", CNT_ACK_DEFERRED,
		"Always 0: responses are never put off. Kept for tools that expect it"),
	EVENTS("retry_exceeded_err", CNT_RETRY_EXCEEDED_ERR, "QPs that used up their retries"),
	EVENTS("retry_rnr_exceeded_err", CNT_RETRY_RNR_EXCEEDED_ERR,
	       "QPs that used up their RNR retries"),
	EVENTS("completer_retry_err", CNT_COMPLETER_RETRY_ERR,
	       "Rounds of retransmission after a timeout or a gap, but not after RNR"),
	PACKETS("send_err", CNT_SEND_ERR, "Frames that the link refused for good"),
	EVENTS("link_downed", CNT_LINK_DOWNED, "Times that the link went down"),
	MESSAGES("rdma_sends", CNT_RDMA_SENDS,
		 "Sends completed, connection messages too; not writes, reads or atomics"),
	MESSAGES("rdma_recvs", CNT_RDMA_RECVS,
		 "Receives completed, with connection messages and writes with immediate"),
	BYTES("sent_bytes", CNT_SENT_BYTES,
	      "Bytes of sent_pkts, from the IP header through the ICRC"),
	BYTES("rcvd_bytes", CNT_RCVD_BYTES,
	      "Bytes of rcvd_pkts, from the IP header through the ICRC"),

	/* As mlx5 adapters have them. */
	MESSAGES("rx_write_requests", CNT_RX_WRITE_REQUESTS, "Writes executed for peers"),
	MESSAGES("rx_read_requests", CNT_RX_READ_REQUESTS,
		 "Reads executed for peers, without replays"),
	MESSAGES("rx_atomic_requests", CNT_RX_ATOMIC_REQUESTS,
		 "Atomics executed for peers, without replays"),
	PACKETS("out_of_buffer", CNT_OUT_OF_BUFFER, "Request packets that found no receive posted"),
	PACKETS("out_of_sequence", CNT_OUT_OF_SEQUENCE,
		"Request packets that came ahead of the expected one"),
	EVENTS("local_ack_timeout_err", CNT_LOCAL_ACK_TIMEOUT_ERR,
	       "Times that a QP's ACK timeout expired"),
	EVENTS("implied_nak_seq_err", CNT_IMPLIED_NAK_SEQ_ERR,
	       "Responses that showed the answer to a read or an atomic to be lost"),
	MESSAGES("req_cqe_error", CNT_REQ_CQE_ERROR,
		 "Requests that completed with an error, flushed ones too"),
	MESSAGES("req_cqe_flush_error", CNT_REQ_CQE_FLUSH_ERROR,
		 "Requests flushed from a failed QP"),
	MESSAGES("req_remote_access_errors", CNT_REQ_REMOTE_ACCESS_ERRORS,
		 "Requests whose key, range or rights the peer refused"),
	MESSAGES("req_remote_invalid_request", CNT_REQ_REMOTE_INVALID_REQUEST,
		 "Requests that the peer refused as invalid"),
	MESSAGES("resp_cqe_error", CNT_RESP_CQE_ERROR,
		 "Receives that completed with an error, flushed ones too"),
	MESSAGES("resp_cqe_flush_error", CNT_RESP_CQE_FLUSH_ERROR,
		 "Receives flushed from a failed QP"),
	MESSAGES("resp_local_length_error", CNT_RESP_LOCAL_LENGTH_ERROR,
		 "Sends that were longer than their receive buffer"),
	MESSAGES("resp_remote_access_errors", CNT_RESP_REMOTE_ACCESS_ERRORS,
		 "Peers' requests whose key, range or rights we refused"),
	PACKETS("packet_seq_err", CNT_RCVD_SEQ_ERR, "The same as rcvd_seq_err"),
	PACKETS("rnr_nak_retry_err", CNT_RCVD_RNR_ERR, "The same as rcvd_rnr_err"),
	PACKETS("rx_icrc_encapsulated", DROP_BAD_ICRC, "The same as drop_bad_icrc"),

	PACKETS("retransmitted_pkts", CNT_RETRANSMITTED_PKTS, "Request packets sent again"),
	PACKETS("unexpected_response", CNT_UNEXPECTED_RESPONSE,
		"Responses discarded as stale, out of order, or for a packet that was never sent"),
	NANOSECONDS("stalled_rnr_ns", CNT_STALLED_RNR_NS, "Time that QPs waited out RNR timers"),
	NANOSECONDS("stalled_timeout_ns", CNT_STALLED_TIMEOUT_NS,
		    "Time that QPs waited out ACK timeouts"),
	NANOSECONDS("stalled_pacing_ns", CNT_STALLED_PACING_NS,
		    "Time that QPs waited for a rate limit"),
	NANOSECONDS("stalled_page_fault_ns", CNT_STALLED_PAGE_FAULT_NS,
		    "Time that QPs waited for pages"),
	PACKETS("rcvd_other_pkts", CNT_RCVD_OTHER_PKTS, "ARP and echo packets received for us"),
	PACKETS("sent_other_pkts", CNT_SENT_OTHER_PKTS, "ARP and echo packets sent"),
	PACKETS("port_missed_pkts", CNT_PORT_MISSED_PKTS,
		"Frames that the port lost because its receive ring was full"),
	PACKETS("port_no_mbuf", CNT_PORT_NO_MBUF,
		"Times that the port had no buffer to receive into"),

	PACKETS("drop_bad_icrc", DROP_BAD_ICRC, "Packets with a wrong invariant CRC"),
	PACKETS("drop_malformed", DROP_MALFORMED,
		"Frames cut short, or with a bad length, version, opcode or IP checksum"),
	PACKETS("drop_not_ours", DROP_NOT_OURS,
		"Frames for another MAC, VLAN, IP address, protocol or UDP port"),
	PACKETS("drop_fragment", DROP_FRAGMENT, "IP fragments, which RoCE forbids"),
	PACKETS("drop_bad_udp_checksum", DROP_BAD_UDP_CHECKSUM,
		"Packets whose UDP checksum was neither zero nor right"),
	PACKETS("drop_bad_pkey", DROP_BAD_PKEY, "Packets for a partition other than the default"),
	PACKETS("drop_bad_qkey", DROP_BAD_QKEY, "Datagrams with the wrong Q_Key"),
	PACKETS("drop_unknown_qp", DROP_UNKNOWN_QP, "Packets for a QP that does not exist"),
	PACKETS("drop_qp_state", DROP_QP_STATE,
		"Packets for a QP that is not yet ready, or has failed"),
	PACKETS("drop_wrong_peer", DROP_WRONG_PEER,
		"Packets between other addresses than the ones that their QP connects"),
	PACKETS("drop_wrong_transport", DROP_WRONG_TRANSPORT,
		"Packets whose opcode is for another type of QP"),
};

static int read_hw_counters(const struct uroce_stats_provider *provider, int engine,
			    uint64_t *values)
{
	struct uroce_device *device = provider->context;
	uint64_t slots[CNT_SLOTS];

	if (engine >= (int)device->engine_count)
		return -EINVAL;
	stats_slabs_read(&device->slabs, engine, slots, CNT_SLOTS);
	/* What the port lost reached no engine. It goes to the first, so that the shares add up. */
	if (engine <= 0) {
		struct uroce_link_losses losses = device->link->ops->losses(device->link);

		slots[CNT_PORT_MISSED_PKTS] = losses.missed;
		slots[CNT_PORT_NO_MBUF] = losses.no_buffer;
	}
	for (size_t i = 0; i < RTE_DIM(descs); i++)
		values[i] = slots[descs[i].priv];
	return 0;
}

struct uroce_stats_provider hw_counters_provider(struct uroce_device *device)
{
	return (struct uroce_stats_provider){
		.name = "hw_counters",
		.descs = descs,
		.count = RTE_DIM(descs),
		.read = read_hw_counters,
		.context = device,
	};
}

const char *uroce_qp_counter_name(unsigned int index)
{
	for (size_t i = 0; i < RTE_DIM(descs) && index < CNT_PER_QP; i++)
		if (descs[i].priv == index)
			return descs[i].name;
	return NULL;
}
