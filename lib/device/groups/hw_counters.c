/* SPDX-License-Identifier: BSD-3-Clause */
/* The group hw_counters: the name and meaning of each slot. */
#include "device/groups/groups.h"
#include "memory/paging/paging.h"

#define NANOSECONDS(name, slot, help) {name, 0, slot, "ns", help}
#define PAGING(name, counter, unit, help) {name, 0, CNT_PAGING + (counter), unit, help}
#define OPTIONAL(name, slot, unit, help) {name, UROCE_STAT_OPTIONAL, slot, unit, help}
#define OPCODE(name, opcode)                                                                       \
	OPTIONAL("tx_op_" name, CNT_TX_OPCODE + (opcode), "packets",                               \
		 "Packets sent by users' QPs with the opcode " name),                              \
		OPTIONAL("rx_op_" name, CNT_RX_OPCODE + (opcode), "packets",                       \
			 "Packets received by users' QPs with the opcode " name)
#define SIZE(name, bucket, range)                                                                  \
	OPTIONAL("msg_size_" name, CNT_MESSAGE_SIZE + (bucket), "messages",                        \
		 "Requests completed with a length of " range)
#define LATENCY(name, bucket, range)                                                               \
	OPTIONAL("latency_" name, CNT_LATENCY + (bucket), "messages",                              \
		 "Requests whose time from post to completion was " range)

static const struct uroce_stat_desc descs[] = {
	/* As Linux Soft-RoCE has them, in its order. */
	PACKETS("sent_pkts", CNT_SENT_PKTS,
		"RoCE packets sent, with ACKs, retransmissions and connection messages"),
	PACKETS("rcvd_pkts", CNT_RCVD_PKTS,
		"RoCE packets that passed the header, ICRC and QP checks"),
	PACKETS("duplicate_request", CNT_DUPLICATE_REQUEST,
		"Request packets whose PSN had already been passed"),
	EVENTS("out_of_seq_request", CNT_OUT_OF_SEQ_REQUEST,
	       "Gaps in the peer's requests, each of which drew one sequence NAK on RC"),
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
	PACKETS("send_err", CNT_SEND_ERR,
		"Frames that the link refused for good, or whose host never answered on UC or UD"),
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
	PACKETS("np_ecn_marked_roce_packets", CNT_NP_ECN_MARKED,
		"Packets received with ECN's congestion mark"),
	PACKETS("np_cnp_sent", CNT_NP_CNP_SENT,
		"Congestion notifications sent: one in 50 us at most, for each QP"),
	PACKETS("rp_cnp_handled", CNT_RP_CNP_HANDLED,
		"Congestion notifications that cut a QP's rate"),
	PACKETS("rp_cnp_ignored", CNT_RP_CNP_IGNORED,
		"Congestion notifications for UD QPs, which keep no rate"),

	PACKETS("retransmitted_pkts", CNT_RETRANSMITTED_PKTS, "Request packets sent again"),
	EVENTS("loss_probes", CNT_LOSS_PROBES,
	       "Times that a QP which had lately lost packets went back before its timeout"),
	PACKETS("unreliable_discards", CNT_UNRELIABLE_DISCARDS,
		"UC packets discarded as invalid or not allowed, and packets that could not wait "
		"for pages"),
	PACKETS("multicast_overruns", CNT_MULTICAST_OVERRUNS,
		"Multicast frames that some members missed, because their lcore was behind or "
		"their process stopped"),
	PACKETS("unexpected_response", CNT_UNEXPECTED_RESPONSE,
		"Responses discarded as stale, out of order, or for a packet that was never sent"),
	PACKETS("unsupported_mads", CNT_UNSUPPORTED_MADS,
		"Datagrams for QP1 that are no message of the connection manager that we know"),
	NANOSECONDS("stalled_rnr_ns", CNT_STALLED_RNR_NS, "Time that QPs waited out RNR timers"),
	NANOSECONDS("stalled_timeout_ns", CNT_STALLED_TIMEOUT_NS,
		    "Time that QPs waited out ACK timeouts"),
	NANOSECONDS("stalled_pacing_ns", CNT_STALLED_PACING_NS,
		    "Time that QPs waited for a rate limit"),
	NANOSECONDS("stalled_page_fault_ns", CNT_STALLED_PAGE_FAULT_NS,
		    "Time that QPs waited for pages"),
	PACKETS("rcvd_other_pkts", CNT_RCVD_OTHER_PKTS,
		"ARP, neighbour discovery and echo packets received for us"),
	PACKETS("sent_other_pkts", CNT_SENT_OTHER_PKTS,
		"ARP, neighbour discovery and echo packets sent"),
	PACKETS("port_missed_pkts", CNT_PORT_MISSED_PKTS,
		"Frames lost because the port's receive ring was full, or with a local process "
		"that ended"),
	PACKETS("port_no_mbuf", CNT_PORT_NO_MBUF,
		"Times that the port had no buffer to receive into"),
	EVENTS("send_no_mbuf", CNT_SEND_NO_MBUF, "Times that the port had no buffer to send in"),
	EVENTS("no_memory", CNT_NO_MEMORY, "Times that memory could not be had"),
	EVENTS("no_disk_space", CNT_NO_DISK_SPACE,
	       "Times that the local device's ledger could not grow"),
	EVENTS("no_descriptors", CNT_NO_DESCRIPTORS,
	       "Times that a file descriptor could not be had"),
	EVENTS("limit_refusals", CNT_LIMIT_REFUSALS,
	       "Objects and connection requests that were refused as one too many for a limit"),

	PACKETS("impair_lost", CNT_IMPAIR_LOST, "Sent packets that the impairment threw away"),
	PACKETS("impair_duplicated", CNT_IMPAIR_DUPLICATED,
		"Sent packets that the impairment sent twice"),
	PACKETS("impair_reordered", CNT_IMPAIR_REORDERED,
		"Sent packets that the impairment let a later one pass"),
	PACKETS("impair_corrupted", CNT_IMPAIR_CORRUPTED,
		"Sent packets that the impairment changed a bit of"),
	PACKETS("impair_marked", CNT_IMPAIR_MARKED,
		"Sent packets that the impairment gave ECN's congestion mark"),
	PACKETS("impair_delayed", CNT_IMPAIR_DELAYED,
		"Sent packets that the impairment held back for its delay"),

	PACKETS("drop_bad_icrc", DROP_BAD_ICRC, "Packets with a wrong invariant CRC"),
	PACKETS("drop_malformed", DROP_MALFORMED,
		"Frames cut short, or with a bad length, version, opcode or IP checksum"),
	PACKETS("drop_not_ours", DROP_NOT_OURS,
		"Frames for another MAC, VLAN, IP address, group, protocol or UDP port"),
	PACKETS("drop_fragment", DROP_FRAGMENT, "IP fragments, which RoCE forbids"),
	PACKETS("drop_bad_udp_checksum", DROP_BAD_UDP_CHECKSUM,
		"Packets whose UDP checksum was neither zero nor right"),
	PACKETS("drop_link_down", DROP_LINK_DOWN, "Frames that came while the link was set down"),
	PACKETS("drop_bad_pkey", DROP_BAD_PKEY, "Packets for a partition other than the default"),
	PACKETS("drop_bad_qkey", DROP_BAD_QKEY, "Datagrams with the wrong Q_Key"),
	PACKETS("drop_unknown_qp", DROP_UNKNOWN_QP, "Packets for a QP that does not exist"),
	PACKETS("drop_qp_state", DROP_QP_STATE,
		"Packets for a QP that is not yet ready, or has failed"),
	PACKETS("drop_wrong_peer", DROP_WRONG_PEER,
		"Packets between other addresses than the ones that their QP connects"),
	PACKETS("drop_wrong_transport", DROP_WRONG_TRANSPORT,
		"Packets whose opcode is for another type of QP"),

	/* Optional, as mlx5 adapters have them. */
	OPTIONAL("cc_rx_ce_pkts", CNT_CC_RX_CE_PKTS, "packets",
		 "Packets received with ECN's congestion mark"),
	OPTIONAL("cc_rx_cnp_pkts", CNT_CC_RX_CNP_PKTS, "packets",
		 "Congestion notifications received"),
	OPTIONAL("cc_tx_cnp_pkts", CNT_CC_TX_CNP_PKTS, "packets", "Congestion notifications sent"),
	OPTIONAL("rdma_tx_packets", CNT_RDMA_TX_PACKETS, "packets",
		 "Packets sent by users' QPs: without connection messages"),
	OPTIONAL("rdma_tx_bytes", CNT_RDMA_TX_BYTES, "bytes", "Bytes of rdma_tx_packets"),
	OPTIONAL("rdma_rx_packets", CNT_RDMA_RX_PACKETS, "packets",
		 "Packets received by users' QPs: without connection messages"),
	OPTIONAL("rdma_rx_bytes", CNT_RDMA_RX_BYTES, "bytes", "Bytes of rdma_rx_packets"),

	OPCODE("send_first", OP_SEND_FIRST),
	OPCODE("send_middle", OP_SEND_MIDDLE),
	OPCODE("send_last", OP_SEND_LAST),
	OPCODE("send_last_imm", OP_SEND_LAST_IMM),
	OPCODE("send_only", OP_SEND_ONLY),
	OPCODE("send_only_imm", OP_SEND_ONLY_IMM),
	OPCODE("write_first", OP_WRITE_FIRST),
	OPCODE("write_middle", OP_WRITE_MIDDLE),
	OPCODE("write_last", OP_WRITE_LAST),
	OPCODE("write_last_imm", OP_WRITE_LAST_IMM),
	OPCODE("write_only", OP_WRITE_ONLY),
	OPCODE("write_only_imm", OP_WRITE_ONLY_IMM),
	OPCODE("read_request", OP_READ_REQUEST),
	OPCODE("read_response_first", OP_READ_RESPONSE_FIRST),
	OPCODE("read_response_middle", OP_READ_RESPONSE_MIDDLE),
	OPCODE("read_response_last", OP_READ_RESPONSE_LAST),
	OPCODE("read_response_only", OP_READ_RESPONSE_ONLY),
	OPCODE("ack", OP_ACK),
	OPCODE("atomic_ack", OP_ATOMIC_ACK),
	OPCODE("cmp_swap", OP_CMP_SWAP),
	OPCODE("fetch_add", OP_FETCH_ADD),
	OPCODE("send_last_invalidate", OP_SEND_LAST_INVALIDATE),
	OPCODE("send_only_invalidate", OP_SEND_ONLY_INVALIDATE),
	OPCODE("atomic_write", OP_ATOMIC_WRITE),

	SIZE("to_64", 0, "up to 64 B"),
	SIZE("to_256", 1, "over 64 B, up to 256 B"),
	SIZE("to_1k", 2, "over 256 B, up to 1 KiB"),
	SIZE("to_4k", 3, "over 1 KiB, up to 4 KiB"),
	SIZE("to_16k", 4, "over 4 KiB, up to 16 KiB"),
	SIZE("to_64k", 5, "over 16 KiB, up to 64 KiB"),
	SIZE("to_256k", 6, "over 64 KiB, up to 256 KiB"),
	SIZE("to_1m", 7, "over 256 KiB, up to 1 MiB"),
	SIZE("over_1m", 8, "over 1 MiB"),

	LATENCY("to_1us", 0, "up to 1 us"),
	LATENCY("to_4us", 1, "over 1, up to 4 us"),
	LATENCY("to_16us", 2, "over 4, up to 16 us"),
	LATENCY("to_64us", 3, "over 16, up to 64 us"),
	LATENCY("to_256us", 4, "over 64, up to 256 us"),
	LATENCY("to_1024us", 5, "over 256, up to 1024 us"),
	LATENCY("to_4096us", 6, "over 1024, up to 4096 us"),
	LATENCY("to_16384us", 7, "over 4096, up to 16384 us"),
	LATENCY("over_16384us", 8, "over 16384 us"),

	/* Last, so that a device without on-demand paging can leave them out. */
	PAGING("page_faults", PAGE_FAULTS, "pages",
	       "Pages mapped for on-demand regions: the sum of the next four"),
	PAGING("page_faults_sq", PAGE_FAULTS_SQ, "pages",
	       "Pages mapped for a request's source, or for where a read or an atomic lands"),
	PAGING("page_faults_rq", PAGE_FAULTS_RQ, "pages", "Pages mapped for receive buffers"),
	PAGING("page_faults_remote", PAGE_FAULTS_REMOTE, "pages",
	       "Pages mapped for peers' writes, reads and atomics"),
	PAGING("page_prefetch", PAGE_PREFETCH, "pages",
	       "Pages mapped on advice. Linux leaves these out of page_faults"),
	PAGING("page_invalidations", PAGE_INVALIDATIONS, "pages",
	       "Mapped pages that the operating system took away"),
	PAGING("page_faults_handled", PAGE_FAULTS_HANDLED, "events",
	       "Faults of traffic that mapped pages, however many"),
	PAGING("page_invalidations_handled", PAGE_INVALIDATIONS_HANDLED, "events",
	       "Notices that took mapped pages from a region, however many"),
};

const struct slab_group hw_counters_group = {"hw_counters", descs, RTE_DIM(descs), NULL};

const char *uroce_qp_counter_name(unsigned int index)
{
	for (size_t i = 0; i < RTE_DIM(descs) && index < CNT_PER_QP && STATS_COUNTING; i++)
		if (descs[i].priv == index)
			return descs[i].name;
	return NULL;
}

const char *uroce_paging_counter_name(unsigned int index)
{
	return index < UROCE_PAGING_COUNTERS
		       ? descs[RTE_DIM(descs) - UROCE_PAGING_COUNTERS + index].name
		       : NULL;
}
