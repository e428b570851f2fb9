/* SPDX-License-Identifier: BSD-3-Clause */
/* The state machine of a QP, and flushing. */
#include "sim.h"
#include "uroce_limits.h"

#define TO_INIT (UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS)
#define TO_RTR                                                                                     \
	(UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_PATH | UROCE_QP_ATTR_MTU | UROCE_QP_ATTR_PEER_QPN |   \
	 UROCE_QP_ATTR_RQ_PSN | UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC | UROCE_QP_ATTR_MIN_RNR_TIMER)
#define TO_RTS                                                                                     \
	(UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_SQ_PSN | UROCE_QP_ATTR_TIMEOUT |                      \
	 UROCE_QP_ATTR_RETRY | UROCE_QP_ATTR_RNR_RETRY | UROCE_QP_ATTR_MAX_RD_ATOMIC)

static const unsigned int required[] = {UROCE_QP_ATTR_STATE, TO_INIT, TO_RTR, TO_RTS};

static int modify_to(struct sim_endpoint *ep, enum uroce_qp_state state, unsigned int mask)
{
	struct uroce_qp_attr attr = sim_attr_to(ep->node->peer->ep);

	attr.state = state;
	return uroce_qp_modify(ep->qp, &attr, mask);
}

static void bring_to(struct sim_endpoint *ep, enum uroce_qp_state state)
{
	if (state == UROCE_QP_ERROR)
		sim_set_state(ep, state);
	else
		for (enum uroce_qp_state next = UROCE_QP_RESET; next <= state; next++)
			assert_ok(modify_to(ep, next, required[next]));
	assert_state(ep, state);
}

static void only_the_specifications_transitions_pass(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep;
	static const enum uroce_qp_state states[] = {UROCE_QP_RESET, UROCE_QP_INIT, UROCE_QP_RTR,
						     UROCE_QP_RTS, UROCE_QP_ERROR};
	/* From RESET to ERROR is left out: Linux refuses it, and adapters allow it. */
	static const char *const allowed[] = {"yynn-", "yyyny", "ynnyy", "ynnyy", "ynnny"};

	for (unsigned int from = 0; from < 5; from++)
		for (unsigned int to = 0; to < 5; to++) {
			bool legal = allowed[from][to] == 'y';

			if (allowed[from][to] == '-')
				continue;
			runner_case("from %d to %d", states[from], states[to]);
			bring_to(ep, UROCE_QP_INIT);
			bring_to(ep, states[from]);
			assert_int_equal(
				modify_to(ep, states[to], required[to == from ? 0 : to % 4]),
				legal ? 0 : -EINVAL);
			assert_state(ep, states[legal ? to : from]);
		}
}

static void each_required_attribute_is_required(void **state)
{
	struct sim *sim = *state;

	for (enum uroce_qp_state to = UROCE_QP_INIT; to <= UROCE_QP_RTS; to++) {
		bring_to(sim->a->ep, to - 1);
		for (unsigned int bit = 2; bit != 0; bit <<= 1)
			if (required[to] & bit) {
				runner_case("to %d without %#x", to, bit);
				assert_int_equal(modify_to(sim->a->ep, to, required[to] & ~bit),
						 -EINVAL);
			}
		assert_state(sim->a->ep, to - 1);
	}
}

static void running_qp_keeps_its_peer_and_psns(void **state)
{
	struct sim *sim = *state;
	static const unsigned int fixed[] = {UROCE_QP_ATTR_MTU, UROCE_QP_ATTR_RQ_PSN,
					     UROCE_QP_ATTR_SQ_PSN, UROCE_QP_ATTR_PEER_QPN};

	FOR_EACH (bit, fixed)
		assert_int_equal(modify_to(sim->a->ep, UROCE_QP_RTS, UROCE_QP_ATTR_STATE | *bit),
				 -EINVAL);
	sim->attr.min_rnr_timer = 5;
	assert_ok(modify_to(sim->a->ep, UROCE_QP_RTS, UROCE_QP_ATTR_MIN_RNR_TIMER));
	sim_inject(sim->a, SEND_ONLY, .length = 8);
	assert_int_equal(sim->a_to_b->log[0]->packet.syndrome, RNR_NAK | 5);
}

#define assert_connect_refuses(sim, member, value)                                                 \
	do {                                                                                       \
		struct uroce_qp_attr attr = sim_attr_to((sim)->b->ep);                             \
                                                                                                   \
		attr.member = value;                                                               \
		sim_set_state((sim)->a->ep, UROCE_QP_RESET);                                       \
		assert_int_equal(uroce_qp_connect((sim)->a->ep->qp, &attr), -EINVAL);              \
	} while (0)

static void attributes_out_of_range_are_refused(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.link_mtu = 1500});

	assert_connect_refuses(sim, mtu, 0);
	assert_connect_refuses(sim, mtu, 128);
	assert_connect_refuses(sim, mtu, 1000);
	assert_connect_refuses(sim, mtu, 2048);
	assert_connect_refuses(sim, peer_qpn, 1 << 24);
	assert_connect_refuses(sim, min_rnr_timer, 32);
	assert_connect_refuses(sim, timeout, 32);
	assert_connect_refuses(sim, retry, 8);
	assert_connect_refuses(sim, rnr_retry, 8);
	assert_connect_refuses(sim, max_rd_atomic, MAX_RD_ATOMIC + 1);
	assert_connect_refuses(sim, max_dest_rd_atomic, MAX_RD_ATOMIC + 1);
	assert_connect_refuses(sim, peer, (struct uroce_addr){0});
	assert_connect_refuses(sim, peer, sim_addr(0xe0000001));
}

static void query_follows_the_traffic(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3000);
	sim_settle(sim);

	struct uroce_qp_status status = sim_status(sim->a->ep);

	assert_int_equal(status.attr.sq_psn, 0x103);
	assert_int_equal(status.unacked_psn, 0x100);
	assert_int_equal(status.attr.peer_qpn, sim->b->ep->qpn);
	assert_int_equal(status.attr.mtu, SIM_MTU);
	assert_string_equal(status.reason, "");
	assert_int_equal(sim_status(sim->b->ep).attr.rq_psn, 0x103);
}

static void sends_need_rts_and_receives_need_init(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep;
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_WRITE, &sge, 0);

	for (enum uroce_qp_state in = UROCE_QP_RESET; in <= UROCE_QP_RTS; in++) {
		bring_to(ep, in);
		assert_int_equal(uroce_post_send(ep->qp, &wr), in == UROCE_QP_RTS ? 0 : -EINVAL);
		assert_int_equal(uroce_post_recv(ep->qp, &(struct uroce_recv_wr){1, &sge, 1}),
				 in == UROCE_QP_RESET ? -EINVAL : 0);
	}
}

static void responder_works_in_rtr(void **state)
{
	struct sim *sim = *state;

	bring_to(sim->b->ep, UROCE_QP_INIT);

	uint64_t receive = sim_post_recv(sim->b->ep, 0, 8);

	assert_ok(modify_to(sim->b->ep, UROCE_QP_RTR, TO_RTR));
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	assert_succeeds(sim->b->ep->recv_cq, receive);
	assert_succeeds(sim->a->ep->send_cq, receive + 1);
	assert_succeeds(sim->a->ep->send_cq, receive + 2);
}

/* Ids 1 and 2 are receives, 3 is in flight, and 4 is not yet sent. */
static struct sim_endpoint *fill_both_queues(struct sim *sim)
{
	struct sim_endpoint *ep = sim->a->ep;

	sim_impersonate(sim->b);
	sim_post_recv(ep, 0, 8);
	sim_post_recv(ep, 0, 8);
	sim_post(ep, UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	sim_post(ep, UROCE_WR_SEND, 0, 8);
	return ep;
}

static void error_flushes_both_queues_in_order(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = fill_both_queues(sim);

	sim_set_state(ep, UROCE_QP_ERROR);
	sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_post_recv(ep, 0, 8);
	sim_advance(sim, 10 * SIM_TIMEOUT);
	for (uint64_t id = 1; id <= 6; id++)
		assert_completes(id >= 3 && id <= 5 ? ep->send_cq : ep->recv_cq, id,
				 UROCE_WC_WR_FLUSH_ERR);
	assert_counters(sim->a, "sent_pkts=1 req_cqe_error=3 req_cqe_flush_error=3 "
				"resp_cqe_error=3 resp_cqe_flush_error=3");
}

static void reset_forgets_everything(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = fill_both_queues(sim);

	sim_inject(sim->a, SEND_FIRST, .psn = 1, .length = SIM_MTU);
	sim_set_state(ep, UROCE_QP_RESET);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	sim_advance(sim, 10 * SIM_TIMEOUT);
	assert_empty(ep->send_cq);
	assert_empty(ep->recv_cq);
	assert_int_equal(sim_status(ep).receives_queued, 0);

	sim->a_to_b->cut = false;
	sim->attr.sq_psn = 0x5000;
	sim_clear(sim);
	sim_connect(ep, sim->b->ep);

	uint64_t receive = sim_post_recv(ep, 0, 8), id = sim_post(ep, UROCE_WR_READ, 8, 8);

	sim_post(sim->b->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_succeeds(ep->recv_cq, receive);
	assert_succeeds(ep->send_cq, id);
	assert_landed(sim->a, 0, 16);
	assert_counters(sim->a, "sent_pkts=2 rdma_recvs=1");
}

static void reset_clears_the_reason(void **state)
{
	struct sim *sim = *state;

	sim_inject(sim->a, SEND_LAST, .length = 8);
	assert_string_not_equal(sim_status(sim->a->ep).reason, "");
	sim_set_state(sim->a->ep, UROCE_QP_RESET);
	assert_string_equal(sim_status(sim->a->ep).reason, "");
}

static void destroyed_qp_leaves_no_timer_or_completion(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim->a->ep;

	sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	fill_both_queues(sim);
	uroce_qp_destroy(ep->qp);
	ep->qp = NULL;
	sim_advance(sim, 10 * SIM_TIMEOUT);
	assert_empty(ep->send_cq);
	assert_empty(ep->recv_cq);
	assert_counters(sim->a, "sent_pkts=2");
}

static void qpn_is_not_reused_at_once(void **state)
{
	struct sim *sim = *state;
	uint32_t old = sim->a->ep->qpn;

	sim_reconnect(sim);
	assert_int_not_equal(sim->a->ep->qpn, old);
	assert_true(old > 1);
}

TOPIC("states", sim_test(only_the_specifications_transitions_pass),
      sim_test(each_required_attribute_is_required), sim_test(running_qp_keeps_its_peer_and_psns),
      sim_test(attributes_out_of_range_are_refused), sim_test(query_follows_the_traffic),
      sim_test(sends_need_rts_and_receives_need_init), sim_test(responder_works_in_rtr),
      sim_test(error_flushes_both_queues_in_order), sim_test(reset_forgets_everything),
      sim_test(reset_clears_the_reason), sim_test(destroyed_qp_leaves_no_timer_or_completion),
      sim_test(qpn_is_not_reused_at_once))
