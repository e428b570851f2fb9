/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a QP call in one another, by the file that has it. */
#pragma once

#include "transport/qp/complete.h"
#include "transport/tx/scheduler.h"

/* pacer.c and congestion.c */
int pacer_start(struct uroce_qp *qp);
void pacer_stop(struct uroce_qp *qp);
/* How much of `budget` may go now. After 0, the pacer schedules the QP again. */
unsigned int pacer_allow_requests(struct uroce_qp *qp, unsigned int budget);
unsigned int pacer_allow_responses(struct uroce_qp *qp, unsigned int budget);
void pacer_charge(struct uroce_qp *qp, uint32_t bytes);
/* A congestion notification has come. */
void pacer_cut(struct uroce_qp *qp);
uint64_t pacer_kbps(const struct uroce_qp *qp);
void congestion_take_mark(struct uroce_qp *qp, const struct packet *packet);
void congestion_take_cnp(struct uroce_qp *qp);

/* qp.c */
/* Takes it off the engine's lists and timers. */
void qp_halt(struct uroce_qp *qp);
/* Back to RESET, with nothing held or queued. */
void qp_reset(struct uroce_qp *qp);
/* Every change of state goes through here. */
void qp_set_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr);

/* qp_record.c */
/* After this, adding one can't fail. */
int qp_prepare_record(struct transport *transport);
void qp_add_record(struct uroce_qp *qp);
void qp_update_record(struct uroce_qp *qp);
void qp_remove_record(struct uroce_qp *qp);
int qp_bind(struct uroce_qp *qp, uint32_t set);
void qp_unbind(struct uroce_qp *qp);
/* Puts a QP that is not bound by hand where the device's automatic mode wants it. */
int qp_follow_auto_mode(struct uroce_qp *qp);

/* reason.c */
void qp_explain_silence(struct uroce_qp *qp);
void transport_explain_unknown_qp(struct transport *transport, const char *source, uint32_t qpn);
void qp_explain_refusal(struct uroce_qp *qp, uint8_t syndrome);

/* qp_error.c */
/* Records and logs why the QP is about to fail; the first reason stays. */
void qp_explain(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
void qp_forget_reason(struct uroce_qp *qp);
void qp_fail(struct uroce_qp *qp);
/* Why the peer's request is refused. That fails an RC QP; UC only logs it. */
void qp_explain_request(struct uroce_qp *qp, const char *reason, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
/* The oldest request ends with `status`, and the QP fails; for UC and UD, only its send queue. */
void qp_fail_request(struct uroce_qp *qp, enum uroce_wc_status status);
/* The same, for a request whose own buffer is bad. */
void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault);
void qp_fail_overrun(struct transport *transport);
void qp_flush_sends(struct uroce_qp *qp);
void qp_flush_receives(struct uroce_qp *qp);

/* requester.c: sends at most `budget` packets, that take little more than `room` PSNs. */
unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room);

/* retry.c */
void retry_timer_expired(struct timer *timer);
/* Runs the ACK timeout from now, if packets are on their way. */
void retry_restart_timer(struct uroce_qp *qp);
void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration);
void retry_end_page_pause(struct uroce_qp *qp);
void retry_await_neighbour(struct uroce_qp *qp);
/* The link has no room towards this QP's peer, which may never make any. */
void retry_await_room(struct uroce_qp *qp);
/* `packets` were acknowledged. */
void retry_note_progress(struct uroce_qp *qp, uint32_t packets);
/* The next packet to send is the oldest that is not acknowledged. */
void retry_rewind(struct uroce_qp *qp);
void retry_after_gap(struct uroce_qp *qp);
/* The peer holds the oldest unacknowledged packet until it has a receive or pages. */
void retry_await_responder(struct uroce_qp *qp);
void retry_after_rnr(struct uroce_qp *qp, uint8_t timer_code);

/* completer.c */
void completer_receive(struct uroce_qp *qp, const struct packet *packet);
/* UC and UD are done with what they have sent. */
void completer_take_sent(struct uroce_qp *qp);
/* Completes the binds and invalidations that are oldest, and tells if the queue has drained. */
void completer_take_locals(struct uroce_qp *qp);

/* responder.c */
/* False if the request has to wait. */
bool responder_take(struct uroce_qp *qp, const struct packet *packet);
/* The next request in sequence. Returns its outcome. */
uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet);

/* receive.c */
/* Takes one from the SRQ if need be. */
bool responder_finds_receive(struct uroce_qp *qp);
void responder_lacks_receive(struct uroce_qp *qp) __attribute__((cold));
/* Ends the oldest receive with a length error. Returns the outcome. */
uint8_t receive_too_small(struct uroce_qp *qp, const struct packet *packet) __attribute__((cold));
/* Into the oldest receive. A fault completes that, and breaks the responder. */
enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset, const uint8_t *bytes,
				 uint32_t length, bool more);

/* input.c and multicast.c */
enum counter qp_objection(const struct uroce_qp *qp, const struct packet *packet);
void transport_count_multicast(struct transport *transport, struct uroce_qp *qp,
			       const struct packet *packet);
void multicast_leave_all(struct uroce_qp *qp);

/* qp_modify.c */
void qp_build_header(const struct uroce_qp *qp, const struct uroce_qp_attr *attr,
		     uint8_t traffic_class, struct header *header);

/* unreliable.c */
/* Makes the QP's header that of a UD request, and returns its next hop. */
struct neighbour *datagram_address(struct uroce_qp *qp, const struct send_wqe *wqe);
struct deth datagram_deth(const struct uroce_qp *qp, const struct send_wqe *wqe);
void datagram_sent_to_group(struct uroce_qp *qp, const struct send_wqe *wqe,
			    const struct outgoing *out);
bool unreliable_take(struct uroce_qp *qp, const struct packet *packet);

/* page_faults.c */
/* Asks for the pages of a request's own buffers. Returns whether some are on their way. */
bool requester_foresee(struct uroce_qp *qp, const struct send_wqe *wqe, bool waits);
void requester_look_ahead(struct uroce_qp *qp);
void requester_await_pages(struct uroce_qp *qp);
void responder_foresee(struct uroce_qp *qp, const struct packet *packet);

/* wait.c */

/* False if there is no memory to wait with. */
bool responder_begin_wait(struct uroce_qp *qp);
/* Whether a request that found no receive should be held. */
bool responder_awaits_receive(struct uroce_qp *qp) __attribute__((cold));
void responder_hold(struct uroce_qp *qp, const struct packet *packet);
void responder_stop_waiting(struct uroce_qp *qp);
/* After that. */
void qp_forget_wait(struct uroce_qp *qp);

/* reply.c */
unsigned int reply_send(struct uroce_qp *qp, unsigned int budget);

static inline void reply_owe_ack(struct uroce_qp *qp)
{
	qp->resp.syndrome = SYNDROME_ACK;
	reply_schedule(qp);
}

/* Owes a NAK for the expected PSN, and sends it at once if nothing is owed before it. */
void reply_nak(struct uroce_qp *qp, uint8_t syndrome);
/* Before the program ends a QP: the peer's last message may still lack its ACK. */
void reply_send_last_ack(struct uroce_qp *qp);
/* Explains and counts a request that may not touch the memory that it names. */
void reply_note_denial(struct uroce_qp *qp, struct memory_request request);

static inline void responder_receive(struct uroce_qp *qp, const struct packet *packet)
{
	if (unlikely(qp->resp.held_count != 0 || !responder_take(qp, packet)))
		responder_hold(qp, packet);
}
