/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reason words: why a QP or a connection failed, or what else went wrong. Users see them in
 * uroce_qp_query and in the event log, so they never change. doc/failures.md has a row for each,
 * which test/unit/reason_words.py checks.
 */
#pragma once

/* A requester ran out of retries. */
#define REASON_NO_ARP_REPLY "no_arp_reply"
#define REASON_NO_ANSWER "no_answer"
#define REASON_WRONG_PSN "wrong_psn"
#define REASON_TIMEOUT_TOO_SHORT "timeout_too_short"
#define REASON_PEER_SILENT "peer_silent"
#define REASON_PEER_GONE "peer_gone"
#define REASON_PACKET_LOSS "packet_loss"
#define REASON_PEER_NOT_READY "peer_not_ready"

/* A requester got a NAK, or a response that does not fit its request. */
#define REASON_REMOTE_ACCESS "remote_access"
#define REASON_REMOTE_INVALID_REQUEST "remote_invalid_request"
#define REASON_REMOTE_OPERATION "remote_operation"
#define REASON_BAD_RESPONSE "bad_response"

/* A packet was dropped before it reached a responder. */
#define REASON_UNKNOWN_ADDRESS "unknown_address"
#define REASON_UNKNOWN_QP "unknown_qp"
#define REASON_QP_NOT_READY "qp_not_ready"
#define REASON_WRONG_PEER "wrong_peer"
#define REASON_WRONG_QKEY "wrong_qkey"

/* A responder refused a request. */
#define REASON_NO_RECEIVE "no_receive"
#define REASON_ACCESS_DENIED "access_denied"
#define REASON_WRONG_MTU "wrong_mtu"
#define REASON_RECEIVE_TOO_SMALL "receive_too_small"
#define REASON_INVALID_REQUEST "invalid_request"
#define REASON_UNKNOWN_SRQ "unknown_srq"

/* The cause lies in this program or this device. */
#define REASON_LOCAL_PROTECTION "local_protection"
#define REASON_BAD_WINDOW "bad_window"
#define REASON_DATAGRAM_TOO_LONG "datagram_too_long"
#define REASON_CQ_OVERRUN "cq_overrun"
#define REASON_FLUSH_FAILED "flush_failed"
#define REASON_RAN_OUT "ran_out"

/* The connection manager could not connect. */
#define REASON_NO_CM_REPLY "no_cm_reply"
#define REASON_NO_LISTENER "no_listener"
#define REASON_REJECTED "rejected"

/* A program's mistakes, which uroce-run --strict reports. The first three are otherwise forgiven.
 */
#define REASON_LATE_RECEIVE "late_receive"
#define REASON_LATE_LISTENER "late_listener"
#define REASON_EXTRA_EVENT "extra_event"
#define REASON_BUFFER_CHANGED "buffer_changed"
#define REASON_STALE_REGION "stale_region"
#define REASON_QUEUE_STUCK "queue_stuck"
#define REASON_UNACKED_EVENTS "unacked_events"
#define REASON_LEAK "leak"

/* The application ended a flow's QP. */
#define REASON_FLOW_FAILED "flow_failed"
#define REASON_DISCONNECTED "disconnected"
