/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a key of node b ends or changes: invalidation, and re-registration. */
#include "events.h"

static uint32_t bound_key(struct sim *sim, enum uroce_mw_type type)
{
	struct uroce_mw_binding binding = sim_binding(sim->b, sim_window(sim->b, type), 0, 4096);
	uint64_t id = sim_post_bind(sim->b->ep, &binding);

	sim_settle(sim);
	assert_succeeds(sim->b->ep->send_cq, id);
	return binding.key;
}

static uint64_t post_and_run(struct sim_endpoint *ep, enum uroce_wr_opcode opcode, uint32_t key,
			     uint32_t length)
{
	uint64_t id =
		sim_post_with(ep, opcode, sim_sge(ep->node, 0, length), key, ep->node->peer->iova);

	sim_run(ep->node->sim);
	return id;
}

#define assert_request_status(ep, opcode, key, status)                                             \
	assert_completes((ep)->send_cq, post_and_run(ep, opcode, key, 8), status)

static void local_invalidate_ends_a_key_and_frees_the_window(void **state)
{
	struct sim *sim = *state;
	uint32_t key = bound_key(sim, UROCE_MW_TYPE_2);
	struct uroce_mw_binding next = sim_binding(sim->b, sim->b->windows[0], 0, 8);

	assert_int_equal(
		assert_request_status(sim->b->ep, UROCE_WR_LOCAL_INV, key, UROCE_WC_SUCCESS).opcode,
		UROCE_WC_LOCAL_INV);
	assert_counters(sim->b, "sent_pkts=0");
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, key, UROCE_WC_REM_ACCESS_ERR);
	assert_untouched(sim->b);
	sim_reconnect(sim);
	sim_post_bind(sim->b->ep, &next);
	assert_request_status(sim->a->ep, UROCE_WR_READ, sim->b->key, UROCE_WC_SUCCESS);
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, next.key, UROCE_WC_SUCCESS);
}

static void send_with_invalidate_ends_the_key_and_reports_it(void **state)
{
	for (uint32_t length = 8; length < 2000; length += SIM_MTU) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});
		uint32_t key = bound_key(sim, UROCE_MW_TYPE_2);
		const char *place = length == 8 ? "only" : "last";
		struct uroce_wc wc;

		sim_enable_counters(sim->a, "tx_op_*_invalidate", true);
		sim_enable_counters(sim->b, "rx_op_*_invalidate", true);
		sim_post_recv(sim->b->ep, 0, 2000);
		assert_succeeds(sim->a->ep->send_cq,
				post_and_run(sim->a->ep, UROCE_WR_SEND_WITH_INV, key, length));
		assert_wire(sim, sim->a_to_b,
			    length == 8 ? "send_inv:0" : "send_first:0 send_last_inv:1");
		wc = assert_succeeds(sim->b->ep->recv_cq, 2);
		assert_int_equal(wc.flags, UROCE_WC_WITH_INV);
		assert_int_equal(wc.imm, key);
		assert_landed(sim->b, 0, length);
		assert_counters(sim->a, "rdma_sends=1 tx_op_send_%s_invalidate=1", place);
		assert_counters(sim->b, "rdma_recvs=1 rx_op_send_%s_invalidate=1", place);
		assert_request_status(sim->a->ep, UROCE_WR_READ, key, UROCE_WC_REM_ACCESS_ERR);
	}
}

static void duplicate_does_not_invalidate_a_new_binding(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding same =
		sim_binding(sim->b, sim_window(sim->b, UROCE_MW_TYPE_2), 0, 8);

	sim_post_bind(sim->b->ep, &same);
	sim_post_recv(sim->b->ep, 0, 8);
	sim_settle(sim);
	assert_request_status(sim->a->ep, UROCE_WR_SEND_WITH_INV, same.key, UROCE_WC_SUCCESS);
	sim_post_bind(sim->b->ep, &same);
	sim_settle(sim);
	sim_redeliver(sim->a_to_b, 0);
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, same.key, UROCE_WC_SUCCESS);
	assert_counters(sim->b, "duplicate_request=1 rdma_recvs=1 rx_write_requests=1");
}

static void only_a_window_of_type_2_can_be_invalidated(void **state)
{
	struct sim *sim = *state;
	uint32_t keys[] = {sim->b->key, bound_key(sim, UROCE_MW_TYPE_1),
			   bound_key(sim, UROCE_MW_TYPE_2) ^ 1};

	FOR_EACH (key, keys) {
		uint64_t id;
		char text[16];

		sim_reconnect(sim);
		assert_request_status(sim->b->ep, UROCE_WR_LOCAL_INV, *key, UROCE_WC_LOC_QP_OP_ERR);
		assert_string_equal(sim_status(sim->b->ep).reason, "bad_window");
		sim_reconnect(sim);
		id = sim_post_recv(sim->b->ep, 0, 8);
		sim_post_with(sim->a->ep, UROCE_WR_SEND_WITH_INV, sim_sge(sim->a, 0, 8), *key, 0);
		sim_run(sim);
		assert_completes(sim->a->ep->send_cq, id + 1, UROCE_WC_REM_ACCESS_ERR);
		assert_completes(sim->b->ep->recv_cq, id, UROCE_WC_WR_FLUSH_ERR);
		assert_async(sim->b, "qp_access_err");
		assert_counters(
			sim->b,
			"resp_remote_access_errors=1 resp_cqe_error=1 resp_cqe_flush_error=1");
		snprintf(text, sizeof(text), "%#x", *key);
		assert_non_null(strstr(sim_status(sim->a->ep).detail, text));
	}
}

static void peer_of_another_qp_can_not_invalidate(void **state)
{
	struct sim *sim = *state;
	uint32_t key = bound_key(sim, UROCE_MW_TYPE_2);
	struct sim_endpoint *a = sim_endpoint_create(sim->a, 0),
			    *b = sim_endpoint_create(sim->b, 0);

	sim_connect(a, b);
	sim_post_recv(b, 0, 8);
	assert_request_status(a, UROCE_WR_SEND_WITH_INV, key, UROCE_WC_REM_ACCESS_ERR);
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, key, UROCE_WC_SUCCESS);
}

static void reregistration_keeps_the_key_and_changes_the_rest(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;

	assert_survives_no_memory(b, uroce_mr_reregister(&b->mr, b->pd, b->buffer + 512, 8, b->iova,
							 UROCE_ACCESS_REMOTE_READ));
	assert_int_equal(uroce_mr_key(b->mr), b->key);
	assert_request_status(sim->a->ep, UROCE_WR_READ, b->key, UROCE_WC_SUCCESS);
	assert_memory_equal(sim->a->buffer, b->original + 512, 8);
	assert_completes(sim->a->ep->send_cq, post_and_run(sim->a->ep, UROCE_WR_READ, b->key, 9),
			 UROCE_WC_REM_ACCESS_ERR);
	sim_reconnect(sim);
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, b->key, UROCE_WC_REM_ACCESS_ERR);
	assert_untouched(b);
}

static void reregistration_moves_a_region_between_domains(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;
	struct uroce_pd *pd;

	assert_ok(uroce_pd_create(b->device, &pd));
	assert_ok(uroce_mr_reregister(&b->mr, pd, b->buffer, 8, b->iova, SIM_ALL_ACCESS));
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, b->key, UROCE_WC_REM_ACCESS_ERR);
	assert_failed(b->ep, "access_denied", "another protection domain");
	assert_int_equal(uroce_pd_destroy(pd), -EBUSY);
	assert_ok(uroce_mr_reregister(&b->mr, b->pd, b->buffer, 8, b->iova, SIM_ALL_ACCESS));
	assert_ok(uroce_pd_destroy(pd));
}

static void failed_reregistration_changes_nothing(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;

	assert_int_equal(
		uroce_mr_reregister(&b->mr, b->pd, b->buffer, 8, 0, UROCE_ACCESS_REMOTE_WRITE),
		-EINVAL);
	assert_int_equal(uroce_mr_reregister(&b->mr, sim->a->pd, b->buffer, 8, 0, 0), -EINVAL);
	assert_request_status(sim->a->ep, UROCE_WR_WRITE, b->key, UROCE_WC_SUCCESS);
	assert_landed(b, 0, 8);
}

TOPIC("key_invalidation", sim_test(local_invalidate_ends_a_key_and_frees_the_window),
      sim_test(send_with_invalidate_ends_the_key_and_reports_it),
      sim_test(duplicate_does_not_invalidate_a_new_binding),
      sim_test(only_a_window_of_type_2_can_be_invalidated),
      sim_test(peer_of_another_qp_can_not_invalidate),
      sim_test(reregistration_keeps_the_key_and_changes_the_rest),
      sim_test(reregistration_moves_a_region_between_domains),
      sim_test(failed_reregistration_changes_nothing))
