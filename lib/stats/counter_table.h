/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every counter of a device. To add one, write one row here, and count it by its id. The row's
 * macro gives the counter's scope. Its position gives only its place in the group hw_counters.
 *
 *   PORT_COUNTER(id, name, unit, help)       kept for the port; port_count
 *   PORT_GAUGE(id, name, unit, help)         a PORT_COUNTER whose value can fall
 *   SET_COUNTER(id, name, unit, help)        also for each counter set; qp_count
 *   QP_COUNTER(index, id, name, unit, help)  also for each set and each QP; qp_count. `index` is
 *                                            its place in uroce_qp_summary: take the next free one
 *   OPTIONAL_COUNTER(id, name, unit, help)   a SET_COUNTER that starts off; qp_count_optional
 *   REGION_COUNTER(id, name, unit, help)     for the port and each on-demand region; paging.c
 *   BASE_COUNTER(id, name)                   for the port, and shown only through another group in
 *                                            lib/device/groups
 *   OPTIONAL_ELEMENT(slot, name, unit, help) one slot of an array in enum counter
 *   ALIAS(id, name, unit, help)              a second name for a counter
 *
 * A row may end with fields of struct stats_counter. Every drop_ counter needs FRAME_SINK.
 * The statistics file knows a counter by its name alone, so a renamed counter starts again at 0.
 *
 * This file is included several times. The includer defines the macros for the rows that it wants.
 */
#ifndef PORT_COUNTER
#define PORT_COUNTER(...)
#endif
#ifndef PORT_GAUGE
#define PORT_GAUGE(...) PORT_COUNTER(__VA_ARGS__, .is_gauge = true)
#endif
#ifndef SET_COUNTER
#define SET_COUNTER(...)
#endif
#ifndef QP_COUNTER
#define QP_COUNTER(...)
#endif
#ifndef OPTIONAL_COUNTER
#define OPTIONAL_COUNTER(...)
#endif
#ifndef REGION_COUNTER
#define REGION_COUNTER(...)
#endif
#ifndef BASE_COUNTER
#define BASE_COUNTER(...)
#endif
#ifndef OPTIONAL_ELEMENT
#define OPTIONAL_ELEMENT(...)
#endif
#ifndef ALIAS
#define ALIAS(...)
#endif

#ifndef OPCODE
#define OPCODE(opcode, name)                                                                       \
	OPTIONAL_ELEMENT(CNT_TX_OPCODE + (opcode), "tx_op_" name, "packets",                       \
			 "Packets sent by users' QPs with the opcode " name)                       \
	OPTIONAL_ELEMENT(CNT_RX_OPCODE + (opcode), "rx_op_" name, "packets",                       \
			 "Packets received by users' QPs with the opcode " name)
#endif
#define SIZE_BUCKET(bucket, name, range)                                                           \
	OPTIONAL_ELEMENT(CNT_MESSAGE_SIZE + (bucket), "msg_size_" name, "messages",                \
			 "Requests completed with a length of " range)
#define LATENCY_BUCKET(bucket, name, range)                                                        \
	OPTIONAL_ELEMENT(CNT_LATENCY + (bucket), "latency_" name, "messages",                      \
			 "Requests whose time from post to completion was " range)

/* The counters of Linux's rxe driver, in its order. */
QP_COUNTER(0, CNT_SENT_PKTS, "sent_pkts", "packets",
	   "RoCE packets sent, with ACKs, retransmissions and connection messages",
	   .frame_role = FRAME_SOURCE)
QP_COUNTER(1, CNT_RCVD_PKTS, "rcvd_pkts", "packets",
	   "RoCE packets that passed the header, ICRC and QP checks", .frame_role = FRAME_SINK)
SET_COUNTER(CNT_DUPLICATE_REQUEST, "duplicate_request", "packets",
	    "Request packets whose PSN had already been passed")
SET_COUNTER(CNT_OUT_OF_SEQ_REQUEST, "out_of_seq_request", "events",
	    "Gaps in the peer's requests, each of which drew one sequence NAK on RC")
QP_COUNTER(7, CNT_RCVD_RNR_ERR, "rcvd_rnr_err", "packets",
	   "RNR NAKs received: the peer was not ready")
QP_COUNTER(8, CNT_SEND_RNR_ERR, "send_rnr_err", "packets", "RNR NAKs sent: we were not ready")
QP_COUNTER(6, CNT_RCVD_SEQ_ERR, "rcvd_seq_err", "packets",
	   "Sequence NAKs received: the peer missed a packet")
SET_COUNTER(CNT_ACK_DEFERRED, "ack_deferred", "packets",
	    "Always 0: responses are never put off. Kept for tools that expect it")
SET_COUNTER(CNT_RETRY_EXCEEDED_ERR, "retry_exceeded_err", "events",
	    "QPs that used up their retries")
SET_COUNTER(CNT_RETRY_RNR_EXCEEDED_ERR, "retry_rnr_exceeded_err", "events",
	    "QPs that used up their RNR retries")
SET_COUNTER(CNT_COMPLETER_RETRY_ERR, "completer_retry_err", "events",
	    "Rounds of retransmission after a timeout or a gap, but not after RNR")
PORT_COUNTER(CNT_SEND_ERR, "send_err", "packets",
	     "Frames that the link refused for good, or whose host never answered on UC or UD",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(CNT_LINK_DOWNED, "link_downed", "events", "Times that the link went down")
SET_COUNTER(CNT_RDMA_SENDS, "rdma_sends", "messages",
	    "Sends completed, connection messages too; not writes, reads or atomics")
SET_COUNTER(CNT_RDMA_RECVS, "rdma_recvs", "messages",
	    "Receives completed, with connection messages and writes with immediate")
QP_COUNTER(2, CNT_SENT_BYTES, "sent_bytes", "bytes",
	   "Bytes of sent_pkts, from the IP header through the ICRC")
QP_COUNTER(3, CNT_RCVD_BYTES, "rcvd_bytes", "bytes",
	   "Bytes of rcvd_pkts, from the IP header through the ICRC")

/* The counters of Linux's mlx5 driver. */
SET_COUNTER(CNT_RX_WRITE_REQUESTS, "rx_write_requests", "messages", "Writes executed for peers")
SET_COUNTER(CNT_RX_READ_REQUESTS, "rx_read_requests", "messages",
	    "Reads executed for peers, without replays")
SET_COUNTER(CNT_RX_ATOMIC_REQUESTS, "rx_atomic_requests", "messages",
	    "Atomics executed for peers, without replays")
SET_COUNTER(CNT_RX_FLUSH_REQUESTS, "rx_flush_requests", "messages",
	    "Flushes executed for peers, without replays")
SET_COUNTER(CNT_STALLED_FLUSH_NS, "stalled_flush_ns", "ns",
	    "Time that peers' persistent flushes waited for storage")
SET_COUNTER(CNT_OUT_OF_BUFFER, "out_of_buffer", "packets",
	    "Request packets that found no receive posted")
SET_COUNTER(CNT_OUT_OF_SEQUENCE, "out_of_sequence", "packets",
	    "Request packets that came ahead of the expected one")
QP_COUNTER(5, CNT_LOCAL_ACK_TIMEOUT_ERR, "local_ack_timeout_err", "events",
	   "Times that a QP's ACK timeout expired")
SET_COUNTER(CNT_IMPLIED_NAK_SEQ_ERR, "implied_nak_seq_err", "events",
	    "Responses that showed the answer to a read or an atomic to be lost")
SET_COUNTER(CNT_REQ_CQE_ERROR, "req_cqe_error", "messages",
	    "Requests that completed with an error, flushed ones too")
SET_COUNTER(CNT_REQ_CQE_FLUSH_ERROR, "req_cqe_flush_error", "messages",
	    "Requests flushed from a failed QP")
SET_COUNTER(CNT_REQ_REMOTE_ACCESS_ERRORS, "req_remote_access_errors", "messages",
	    "Requests whose key, range or rights the peer refused")
SET_COUNTER(CNT_REQ_REMOTE_INVALID_REQUEST, "req_remote_invalid_request", "messages",
	    "Requests that the peer refused as invalid")
SET_COUNTER(CNT_RESP_CQE_ERROR, "resp_cqe_error", "messages",
	    "Receives that completed with an error, flushed ones too")
SET_COUNTER(CNT_RESP_CQE_FLUSH_ERROR, "resp_cqe_flush_error", "messages",
	    "Receives flushed from a failed QP")
SET_COUNTER(CNT_RESP_LOCAL_LENGTH_ERROR, "resp_local_length_error", "messages",
	    "Sends that were longer than their receive buffer")
SET_COUNTER(CNT_RESP_REMOTE_ACCESS_ERRORS, "resp_remote_access_errors", "messages",
	    "Peers' requests whose key, range or rights we refused")
ALIAS(CNT_RCVD_SEQ_ERR, "packet_seq_err", "packets", "The same as rcvd_seq_err")
ALIAS(CNT_RCVD_RNR_ERR, "rnr_nak_retry_err", "packets", "The same as rcvd_rnr_err")
ALIAS(DROP_BAD_ICRC, "rx_icrc_encapsulated", "packets", "The same as drop_bad_icrc")
SET_COUNTER(CNT_NP_ECN_MARKED, "np_ecn_marked_roce_packets", "packets",
	    "Packets received with ECN's congestion mark")
SET_COUNTER(CNT_NP_CNP_SENT, "np_cnp_sent", "packets",
	    "Congestion notifications sent: by default one in 50 us at most, for each QP")
SET_COUNTER(CNT_RP_CNP_HANDLED, "rp_cnp_handled", "packets",
	    "Congestion notifications that cut a QP's rate")
SET_COUNTER(CNT_RP_CNP_IGNORED, "rp_cnp_ignored", "packets",
	    "Congestion notifications for UD QPs, which keep no rate, or while DCQCN is off")

/* uroce's own counters. */
QP_COUNTER(4, CNT_RETRANSMITTED_PKTS, "retransmitted_pkts", "packets", "Request packets sent again")
SET_COUNTER(CNT_LOSS_PROBES, "loss_probes", "events",
	    "Times that a QP which had lately lost packets went back before its timeout")
SET_COUNTER(
	CNT_UNRELIABLE_DISCARDS, "unreliable_discards", "packets",
	"UC packets discarded as invalid or not allowed, and packets that could not wait for pages")
PORT_COUNTER(CNT_MULTICAST_OVERRUNS, "multicast_overruns", "packets",
	     "Multicast frames that some members missed, because their lcore was behind or their "
	     "process stopped")
SET_COUNTER(CNT_UNEXPECTED_RESPONSE, "unexpected_response", "packets",
	    "Responses discarded as stale, out of order, or for a packet that was never sent")
PORT_COUNTER(CNT_UNSUPPORTED_MADS, "unsupported_mads", "packets",
	     "Datagrams for QP1 that are no message of the connection manager that we know")
QP_COUNTER(9, CNT_STALLED_RNR_NS, "stalled_rnr_ns", "ns", "Time that QPs waited out RNR timers")
QP_COUNTER(10, CNT_STALLED_TIMEOUT_NS, "stalled_timeout_ns", "ns",
	   "Time that QPs waited out ACK timeouts")
QP_COUNTER(11, CNT_STALLED_PACING_NS, "stalled_pacing_ns", "ns",
	   "Time that QPs waited for a rate limit")
QP_COUNTER(12, CNT_STALLED_PAGE_FAULT_NS, "stalled_page_fault_ns", "ns",
	   "Time that QPs waited for pages")
PORT_COUNTER(CNT_RCVD_OTHER_PKTS, "rcvd_other_pkts", "packets",
	     "ARP, neighbour discovery and echo packets received for us", .frame_role = FRAME_SINK)
PORT_COUNTER(CNT_SENT_OTHER_PKTS, "sent_other_pkts", "packets",
	     "ARP, neighbour discovery and echo packets sent", .frame_role = FRAME_SOURCE)
PORT_COUNTER(CNT_PORT_MISSED_PKTS, "port_missed_pkts", "packets",
	     "Frames lost because a receive ring or a socket was full, or with a local process "
	     "that ended",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(CNT_PORT_NO_MBUF, "port_no_mbuf", "packets",
	     "Times that the port had no buffer to receive into")
PORT_COUNTER(CNT_SEND_NO_MBUF, "send_no_mbuf", "events",
	     "Times that the port had no buffer to send in")
/* Any thread adds to the next four, atomically. */
PORT_COUNTER(CNT_NO_MEMORY, "no_memory", "events", "Times that memory could not be had")
PORT_COUNTER(CNT_NO_DISK_SPACE, "no_disk_space", "events",
	     "Times that the local device's statistics file could not grow")
PORT_COUNTER(CNT_NO_DESCRIPTORS, "no_descriptors", "events",
	     "Times that a file descriptor could not be had")
PORT_COUNTER(CNT_LIMIT_REFUSALS, "limit_refusals", "events",
	     "Objects and connection requests that were refused as one too many for a limit")

SET_COUNTER(CNT_FORGIVEN_LATE_RECEIVES, "forgiven_late_receives", "messages",
	    "Messages that waited for their receive, where an adapter would send an RNR NAK")
PORT_COUNTER(CNT_FORGIVEN_LATE_LISTENERS, "forgiven_late_listeners", "events",
	     "Connection requests that waited for their listener, where Linux would give up")
PORT_COUNTER(CNT_FORGIVEN_EXTRA_EVENTS, "forgiven_extra_events", "events",
	     "CQ events for completions that came before the CQ was armed")

PORT_COUNTER(CNT_IMPAIR_LOST, "impair_lost", "packets",
	     "Sent packets that the impairment threw away", .frame_role = FRAME_SINK)
PORT_COUNTER(CNT_IMPAIR_DUPLICATED, "impair_duplicated", "packets",
	     "Sent packets that the impairment sent twice", .frame_role = FRAME_SOURCE)
PORT_COUNTER(CNT_IMPAIR_REORDERED, "impair_reordered", "packets",
	     "Sent packets that the impairment let a later one pass")
PORT_COUNTER(CNT_IMPAIR_CORRUPTED, "impair_corrupted", "packets",
	     "Sent packets that the impairment changed a bit of")
PORT_COUNTER(CNT_IMPAIR_MARKED, "impair_marked", "packets",
	     "Sent packets that the impairment gave ECN's congestion mark")
PORT_COUNTER(CNT_IMPAIR_DELAYED, "impair_delayed", "packets",
	     "Sent packets that the impairment held back for its delay")
PORT_COUNTER(CNT_BOTTLENECK_MARKED, "bottleneck_marked", "packets",
	     "Arriving packets that the bottleneck gave ECN's congestion mark")
PORT_GAUGE(CNT_BOTTLENECK_QUEUE_BYTES, "bottleneck_queue_bytes", "bytes",
	   "What waits in the bottleneck's queue, with 24 bytes of framing for each frame")

PORT_COUNTER(DROP_BOTTLENECK, "drop_bottleneck", "packets",
	     "Arriving frames that found the bottleneck's queue full", .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_BAD_ICRC, "drop_bad_icrc", "packets", "Packets with a wrong invariant CRC",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_MALFORMED, "drop_malformed", "packets",
	     "Frames cut short, or with a bad length, version, opcode or IP checksum",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_NOT_OURS, "drop_not_ours", "packets",
	     "Frames for another MAC, VLAN, IP address, group, protocol or UDP port",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_FRAGMENT, "drop_fragment", "packets", "IP fragments, which RoCE forbids",
	     .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_BAD_UDP_CHECKSUM, "drop_bad_udp_checksum", "packets",
	     "Packets whose UDP checksum was neither zero nor right", .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_LINK_DOWN, "drop_link_down", "packets",
	     "Frames that came while the link was set down", .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_BAD_PKEY, "drop_bad_pkey", "packets",
	     "Packets for a partition other than the default", .frame_role = FRAME_SINK)
SET_COUNTER(DROP_BAD_QKEY, "drop_bad_qkey", "packets", "Datagrams with the wrong Q_Key",
	    .frame_role = FRAME_SINK)
PORT_COUNTER(DROP_UNKNOWN_QP, "drop_unknown_qp", "packets", "Packets for a QP that does not exist",
	     .frame_role = FRAME_SINK)
SET_COUNTER(DROP_QP_STATE, "drop_qp_state", "packets",
	    "Packets for a QP that is not yet ready, or has failed", .frame_role = FRAME_SINK)
SET_COUNTER(DROP_WRONG_PEER, "drop_wrong_peer", "packets",
	    "Packets between other addresses than the ones that their QP connects",
	    .frame_role = FRAME_SINK)
SET_COUNTER(DROP_WRONG_TRANSPORT, "drop_wrong_transport", "packets",
	    "Packets whose opcode is for another type of QP", .frame_role = FRAME_SINK)

/* The optional counters of Linux's mlx5 driver. */
OPTIONAL_COUNTER(CNT_CC_RX_CE_PKTS, "cc_rx_ce_pkts", "packets",
		 "Packets received with ECN's congestion mark")
OPTIONAL_COUNTER(CNT_CC_RX_CNP_PKTS, "cc_rx_cnp_pkts", "packets",
		 "Congestion notifications received")
OPTIONAL_COUNTER(CNT_CC_TX_CNP_PKTS, "cc_tx_cnp_pkts", "packets", "Congestion notifications sent")
OPTIONAL_COUNTER(CNT_RDMA_TX_PACKETS, "rdma_tx_packets", "packets",
		 "Packets sent by users' QPs: without connection messages")
OPTIONAL_COUNTER(CNT_RDMA_TX_BYTES, "rdma_tx_bytes", "bytes", "Bytes of rdma_tx_packets")
OPTIONAL_COUNTER(CNT_RDMA_RX_PACKETS, "rdma_rx_packets", "packets",
		 "Packets received by users' QPs: without connection messages")
OPTIONAL_COUNTER(CNT_RDMA_RX_BYTES, "rdma_rx_bytes", "bytes", "Bytes of rdma_rx_packets")

/* Packets by opcode. */
OPCODE(OP_SEND_FIRST, "send_first")
OPCODE(OP_SEND_MIDDLE, "send_middle")
OPCODE(OP_SEND_LAST, "send_last")
OPCODE(OP_SEND_LAST_IMM, "send_last_imm")
OPCODE(OP_SEND_ONLY, "send_only")
OPCODE(OP_SEND_ONLY_IMM, "send_only_imm")
OPCODE(OP_WRITE_FIRST, "write_first")
OPCODE(OP_WRITE_MIDDLE, "write_middle")
OPCODE(OP_WRITE_LAST, "write_last")
OPCODE(OP_WRITE_LAST_IMM, "write_last_imm")
OPCODE(OP_WRITE_ONLY, "write_only")
OPCODE(OP_WRITE_ONLY_IMM, "write_only_imm")
OPCODE(OP_READ_REQUEST, "read_request")
OPCODE(OP_READ_RESPONSE_FIRST, "read_response_first")
OPCODE(OP_READ_RESPONSE_MIDDLE, "read_response_middle")
OPCODE(OP_READ_RESPONSE_LAST, "read_response_last")
OPCODE(OP_READ_RESPONSE_ONLY, "read_response_only")
OPCODE(OP_ACK, "ack")
OPCODE(OP_ATOMIC_ACK, "atomic_ack")
OPCODE(OP_CMP_SWAP, "cmp_swap")
OPCODE(OP_FETCH_ADD, "fetch_add")
OPCODE(OP_SEND_LAST_INVALIDATE, "send_last_invalidate")
OPCODE(OP_SEND_ONLY_INVALIDATE, "send_only_invalidate")
OPCODE(OP_FLUSH, "flush")
OPCODE(OP_ATOMIC_WRITE, "atomic_write")

/* The histogram of message sizes. */
SIZE_BUCKET(0, "to_64", "up to 64 B")
SIZE_BUCKET(1, "to_256", "over 64 B, up to 256 B")
SIZE_BUCKET(2, "to_1k", "over 256 B, up to 1 KiB")
SIZE_BUCKET(3, "to_4k", "over 1 KiB, up to 4 KiB")
SIZE_BUCKET(4, "to_16k", "over 4 KiB, up to 16 KiB")
SIZE_BUCKET(5, "to_64k", "over 16 KiB, up to 64 KiB")
SIZE_BUCKET(6, "to_256k", "over 64 KiB, up to 256 KiB")
SIZE_BUCKET(7, "to_1m", "over 256 KiB, up to 1 MiB")
SIZE_BUCKET(8, "over_1m", "over 1 MiB")
OPTIONAL_COUNTER(CNT_MESSAGE_SIZE_SUM, "msg_size_sum", "bytes",
		 "The sum of the lengths of completed requests")

/* The histogram of message latencies. */
LATENCY_BUCKET(0, "to_1us", "up to 1 us")
LATENCY_BUCKET(1, "to_4us", "over 1, up to 4 us")
LATENCY_BUCKET(2, "to_16us", "over 4, up to 16 us")
LATENCY_BUCKET(3, "to_64us", "over 16, up to 64 us")
LATENCY_BUCKET(4, "to_256us", "over 64, up to 256 us")
LATENCY_BUCKET(5, "to_1024us", "over 256, up to 1024 us")
LATENCY_BUCKET(6, "to_4096us", "over 1024, up to 4096 us")
LATENCY_BUCKET(7, "to_16384us", "over 4096, up to 16384 us")
LATENCY_BUCKET(8, "over_16384us", "over 16384 us")
OPTIONAL_COUNTER(CNT_LATENCY_SUM, "latency_sum_ns", "ns",
		 "The sum of completed requests' times from post to completion")

/* Paging. The three page_faults_ causes are in the order of enum memory_user. */
REGION_COUNTER(PAGE_FAULTS, "page_faults", "pages",
	       "Pages mapped for on-demand regions: the sum of the next four")
REGION_COUNTER(PAGE_FAULTS_SQ, "page_faults_sq", "pages",
	       "Pages mapped for a request's source, or for where a read or an atomic lands")
REGION_COUNTER(PAGE_FAULTS_RQ, "page_faults_rq", "pages", "Pages mapped for receive buffers")
REGION_COUNTER(PAGE_FAULTS_REMOTE, "page_faults_remote", "pages",
	       "Pages mapped for peers' writes, reads and atomics")
REGION_COUNTER(PAGE_PREFETCH, "page_prefetch", "pages",
	       "Pages mapped on advice. Linux leaves these out of page_faults")
REGION_COUNTER(PAGE_INVALIDATIONS, "page_invalidations", "pages",
	       "Mapped pages that the operating system took away")
REGION_COUNTER(PAGE_FAULTS_HANDLED, "page_faults_handled", "events",
	       "Faults of traffic that mapped pages, however many")
REGION_COUNTER(PAGE_INVALIDATIONS_HANDLED, "page_invalidations_handled", "events",
	       "Times that the operating system took mapped pages from a region, however many")

/* For the group `counters`. Each has its own slot, since a difference of two slots could fall. */
BASE_COUNTER(CNT_UNICAST_SENT, "unicast_sent")
BASE_COUNTER(CNT_UNICAST_RCVD, "unicast_rcvd")
BASE_COUNTER(CNT_MULTICAST_SENT, "multicast_sent")
BASE_COUNTER(CNT_MULTICAST_RCVD, "multicast_rcvd")

BASE_COUNTER(CNT_XMIT_WAIT, "xmit_wait")

/* For the group iw_stats. */
BASE_COUNTER(CNT_IP_HEADER_ERRORS, "ip_header_errors")
BASE_COUNTER(CNT_IP_ADDR_ERRORS, "ip_addr_errors")
BASE_COUNTER(CNT_IP_UNKNOWN_PROTOCOLS, "ip_unknown_protocols")
BASE_COUNTER(CNT_IP_DELIVERED_OTHER, "ip_delivered_other") /* by IP, but not in rcvd_pkts */
BASE_COUNTER(CNT_IP_SENT_OTHER, "ip_sent_other")
BASE_COUNTER(CNT_IP_NO_ROUTES, "ip_no_routes")
BASE_COUNTER(CNT_RC_SENT_FIRST, "rc_sent_first") /* without retransmissions */
BASE_COUNTER(CNT_RC_RCVD, "rc_rcvd")
BASE_COUNTER(CNT_RC_DAMAGED, "rc_damaged")
BASE_COUNTER(CNT_RC_ACTIVE_OPENS, "rc_active_opens")
BASE_COUNTER(CNT_RC_PASSIVE_OPENS, "rc_passive_opens")
BASE_COUNTER(CNT_RC_FAILED_OPENS, "rc_failed_opens")
BASE_COUNTER(CNT_RC_CONNECTED, "rc_connected", .is_gauge = true)
BASE_COUNTER(CNT_RC_BROKEN, "rc_broken")
BASE_COUNTER(CNT_RC_RESETS_SENT, "rc_resets_sent")

/* For the group poll. */
BASE_COUNTER(CNT_BUSY_CYCLES, "busy_cycles")
BASE_COUNTER(CNT_IDLE_CYCLES, "idle_cycles")
BASE_COUNTER(CNT_BUSY_POLLS, "busy_polls")
BASE_COUNTER(CNT_EMPTY_POLLS, "empty_polls")
BASE_COUNTER(CNT_HANDOFF_PKTS, "handoff_pkts")
BASE_COUNTER(CNT_SLEEPS, "sleeps")
BASE_COUNTER(CNT_DIRECT_PKTS, "direct_pkts")
/* A frame leaves a shared device's balance by the uplink, or enters it. */
BASE_COUNTER(CNT_UPLINK_SENT_PKTS, "uplink_sent_pkts", .frame_role = FRAME_SINK)
BASE_COUNTER(CNT_UPLINK_RCVD_PKTS, "uplink_rcvd_pkts", .frame_role = FRAME_SOURCE)

#undef PORT_COUNTER
#undef PORT_GAUGE
#undef SET_COUNTER
#undef QP_COUNTER
#undef OPTIONAL_COUNTER
#undef REGION_COUNTER
#undef BASE_COUNTER
#undef OPTIONAL_ELEMENT
#undef ALIAS
#undef OPCODE
#undef SIZE_BUCKET
#undef LATENCY_BUCKET
