/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. Node b binds them over its buffer, and node a uses them. */
#include "events.h"

#define WINDOW_START 4096
#define WINDOW_SIZE 3000

static struct uroce_mw_binding new_binding(struct sim *sim, enum uroce_mw_type type)
{
	return sim_binding(sim->b, sim_window(sim->b, type), WINDOW_START, WINDOW_SIZE);
}

static void bind_window(struct sim *sim, const struct uroce_mw_binding *binding)
{
	uint64_t id = sim_post_bind(sim->b->ep, binding);

	sim_settle(sim);
	assert_int_equal(assert_succeeds(sim->b->ep->send_cq, id).opcode, UROCE_WC_BIND_MW);
}

/* Runs one request through `key`, with local memory at WINDOW_START, and returns its status. */
static enum uroce_wc_status access_window(struct sim_endpoint *ep, enum uroce_wr_opcode opcode,
					  uint32_t key, uint64_t addr, uint32_t length)
{
	struct uroce_wc wc;

	sim_post_with(ep, opcode, sim_sge(ep->node, WINDOW_START, length), key, addr);
	sim_run(ep->node->sim);
	assert_int_equal(uroce_cq_poll(ep->send_cq, &wc, 1), 1);
	return wc.status;
}

static void assert_denied(struct sim *sim, enum uroce_wr_opcode opcode, uint32_t key, uint64_t addr,
			  const char *phrase)
{
	assert_int_equal(access_window(sim->a->ep, opcode, key, addr, 8), UROCE_WC_REM_ACCESS_ERR);
	assert_non_null(strstr(sim_status(sim->b->ep).detail, phrase));
	assert_untouched(sim->b);
	sim_reconnect(sim);
}

static void window_gives_rights_that_its_region_lacks(void **state)
{
	for (enum uroce_mw_type type = UROCE_MW_TYPE_1; type <= UROCE_MW_TYPE_2; type++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});
		struct sim_node *b = sim->b;
		struct uroce_mw_binding binding = new_binding(sim, type);

		assert_ok(uroce_mr_reregister(&b->mr, b->pd, b->buffer, SIM_BUFFER, b->iova,
					      UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_MW_BIND));
		bind_window(sim, &binding);
		assert_int_equal(uroce_mw_key(b->windows[0]), binding.key);
		assert_counters(b, "sent_pkts=0");
		assert_ok(access_window(sim->a->ep, UROCE_WR_WRITE, binding.key, binding.addr,
					WINDOW_SIZE));
		assert_landed(b, WINDOW_START, WINDOW_SIZE);
	}
}

static void window_keeps_to_its_range_its_rights_and_its_key(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_1);

	assert_denied(sim, UROCE_WR_READ, uroce_mw_key(sim->b->windows[0]), binding.addr, "bound");
	binding.access = UROCE_ACCESS_REMOTE_READ;
	bind_window(sim, &binding);
	assert_denied(sim, UROCE_WR_READ, binding.key, binding.addr - 1, "range");
	assert_denied(sim, UROCE_WR_READ, binding.key, binding.addr + WINDOW_SIZE - 7, "range");
	assert_denied(sim, UROCE_WR_WRITE, binding.key, binding.addr, "does not allow");
	assert_denied(sim, UROCE_WR_FETCH_ADD, binding.key, binding.addr, "does not allow");
	assert_denied(sim, UROCE_WR_READ, binding.key ^ 2, binding.addr, "names no");
	/* The window has outlived the QP that bound it. */
	assert_ok(access_window(sim->a->ep, UROCE_WR_READ, binding.key, binding.addr, WINDOW_SIZE));
	assert_landed(sim->a, WINDOW_START, WINDOW_SIZE);
}

static void type_1_is_moved_and_unbound_by_binding_again(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding first = new_binding(sim, UROCE_MW_TYPE_1), second;

	bind_window(sim, &first);
	second = sim_binding(sim->b, sim->b->windows[0], 0, 8);
	bind_window(sim, &second);
	assert_denied(sim, UROCE_WR_WRITE, first.key, first.addr, "names no");
	assert_ok(access_window(sim->a->ep, UROCE_WR_READ, second.key, second.addr, 8));
	second.length = 0;
	bind_window(sim, &second);
	assert_denied(sim, UROCE_WR_READ, second.key, second.addr, "bound");
}

static void type_2_serves_only_the_qp_that_bound_it(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_2);
	struct sim_endpoint *a = sim_endpoint_create(sim->a, 0),
			    *b = sim_endpoint_create(sim->b, 0);

	sim_connect(a, b);
	bind_window(sim, &binding);
	assert_int_equal(access_window(a, UROCE_WR_WRITE, binding.key, binding.addr, 8),
			 UROCE_WC_REM_ACCESS_ERR);
	assert_failed(b, "access_denied", "another QP");
	assert_untouched(sim->b);
	assert_ok(access_window(sim->a->ep, UROCE_WR_WRITE, binding.key, binding.addr, 8));
}

static void zero_based_window_is_addressed_by_offset(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_2);

	binding.access |= UROCE_ACCESS_ZERO_BASED;
	bind_window(sim, &binding);
	/* The read is asked for again, from its middle. */
	sim_drop_nth(sim->b_to_a, 2);
	assert_ok(access_window(sim->a->ep, UROCE_WR_READ, binding.key, 0, WINDOW_SIZE));
	assert_landed(sim->a, WINDOW_START, WINDOW_SIZE);
	memcpy(sim->a->buffer, sim->a->original, SIM_BUFFER);
	assert_ok(access_window(sim->a->ep, UROCE_WR_WRITE, binding.key, 0, WINDOW_SIZE));
	assert_landed(sim->b, WINDOW_START, WINDOW_SIZE);
	*sim_word(sim->b, WINDOW_START + 16) = 41;
	assert_ok(access_window(sim->a->ep, UROCE_WR_FETCH_ADD, binding.key, 16, 8));
	assert_int_equal(*sim_word(sim->b, WINDOW_START + 16), 42);
	assert_int_equal(access_window(sim->a->ep, UROCE_WR_READ, binding.key, binding.addr, 8),
			 UROCE_WC_REM_ACCESS_ERR);
}

static void bind_runs_once_and_completes_in_order_across_a_retransmission(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_2);
	struct sim_endpoint *ep = sim->b->ep;

	sim_drop_nth(sim->b_to_a, 1);
	sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_post_bind(ep, &binding);
	sim_post(ep, UROCE_WR_WRITE, 8, 8);
	sim->a->paused = 1;
	sim_settle(sim);
	/* The request behind the bind has left, so the peer may know the key by now. */
	assert_int_equal(uroce_mw_key(sim->b->windows[0]), binding.key);
	assert_empty(ep->send_cq);
	sim->a->paused = 0;
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "write:0 write:1 write:0 write:1");
	for (uint64_t id = 1; id <= 3; id++)
		assert_succeeds(ep->send_cq, id);
}

static void fenced_bind_waits_for_a_read(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_2);
	struct uroce_send_wr wr = {
		.opcode = UROCE_WR_BIND_MW, .flags = UROCE_SEND_FENCE, .binding = &binding};

	sim->a->paused = 1;
	sim_post(sim->b->ep, UROCE_WR_READ, 0, 8);
	assert_ok(uroce_post_send(sim->b->ep->qp, &wr));
	sim_settle(sim);
	assert_int_not_equal(uroce_mw_key(sim->b->windows[0]), binding.key);
	sim->a->paused = 0;
	sim_run(sim);
	assert_int_equal(uroce_mw_key(sim->b->windows[0]), binding.key);
	assert_succeeds(sim->b->ep->send_cq, 1);
	assert_empty(sim->b->ep->send_cq);
}

/* The requests before a bad one still succeed. */
static void assert_bind_fails(struct sim *sim, struct uroce_mw_binding binding, const char *phrase)
{
	struct sim_endpoint *ep = sim->b->ep;
	uint64_t id = sim_post(ep, UROCE_WR_WRITE, 0, 8);

	runner_case("%s", phrase);
	sim_post_bind(ep, &binding);
	sim_post(ep, UROCE_WR_WRITE, 8, 8);
	sim_run(sim);
	assert_succeeds(ep->send_cq, id);
	assert_completes(ep->send_cq, id + 1, UROCE_WC_MW_BIND_ERR);
	assert_completes(ep->send_cq, id + 2, UROCE_WC_WR_FLUSH_ERR);
	assert_landed(sim->a, 0, 8);
	assert_string_equal(sim_status(ep).reason, "bad_window");
	assert_non_null(strstr(sim_status(ep).detail, phrase));
	sim_reconnect(sim);
}

#define assert_bind_fails_with(sim, binding, member, value, phrase)                                \
	do {                                                                                       \
		struct uroce_mw_binding changed = binding;                                         \
                                                                                                   \
		changed.member = value;                                                            \
		assert_bind_fails(sim, changed, phrase);                                           \
	} while (0)

static void bad_bind_fails_in_queue_order(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;
	struct uroce_mw_binding one = new_binding(sim, UROCE_MW_TYPE_1);
	struct uroce_mw_binding two = new_binding(sim, UROCE_MW_TYPE_2);

	assert_bind_fails_with(sim, one, key, b->key, "names no window");
	assert_bind_fails_with(sim, one, key, one.key ^ 1U << 31, "names no window");
	assert_bind_fails_with(sim, one, region_key, b->key ^ 1, "no such region");
	assert_bind_fails_with(sim, one, region_key, two.key, "no such region");
	assert_bind_fails_with(sim, one, length, SIM_BUFFER - WINDOW_START + 1, "does not cover");
	assert_bind_fails_with(sim, one, access, UROCE_ACCESS_ZERO_BASED, "zero-based");
	assert_bind_fails_with(sim, two, length, 0, "empty");
	assert_ok(
		uroce_mr_reregister(&b->mr, b->pd, b->buffer, SIM_BUFFER, b->iova, SIM_ALL_ACCESS));
	assert_bind_fails(sim, one, "does not allow");
	assert_ok(uroce_mr_reregister(&b->mr, b->pd, b->buffer, SIM_BUFFER, b->iova,
				      UROCE_ACCESS_MW_BIND));
	assert_bind_fails(sim, one, "does not allow");
	two.access = UROCE_ACCESS_REMOTE_READ;
	bind_window(sim, &two);
	assert_bind_fails(sim, two, "invalidated first");
}

static void windows_key_is_no_local_key(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_1);

	bind_window(sim, &binding);
	sim_post_with(sim->b->ep, UROCE_WR_WRITE, (struct uroce_sge){binding.addr, 8, binding.key},
		      sim->a->key, sim->a->iova);
	sim_settle(sim);
	assert_completes(sim->b->ep->send_cq, 2, UROCE_WC_LOC_PROT_ERR);
}

static void region_stays_while_a_window_is_bound_to_it(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;
	struct uroce_mw_binding binding;
	struct uroce_mw *window;

	assert_int_equal(uroce_mw_create(b->pd, 3, &window), -EINVAL);
	assert_survives_no_memory(b, uroce_mw_create(b->pd, UROCE_MW_TYPE_2, &window));
	binding = sim_binding(b, window, WINDOW_START, WINDOW_SIZE);
	bind_window(sim, &binding);
	assert_int_equal(uroce_mr_deregister(b->mr), -EBUSY);
	assert_int_equal(uroce_mr_reregister(&b->mr, b->pd, b->buffer, 8, 0, 0), -EBUSY);
	assert_ok(access_window(sim->a->ep, UROCE_WR_READ, binding.key, binding.addr, 8));
	uroce_mw_destroy(window);
	assert_ok(uroce_mr_deregister(b->mr));
	b->mr = NULL;
	assert_denied(sim, UROCE_WR_READ, binding.key, binding.addr, "names no region");
}

static void duplicate_read_of_an_invalidated_window_is_dropped(void **state)
{
	struct sim *sim = *state;
	struct uroce_mw_binding binding = new_binding(sim, UROCE_MW_TYPE_2);
	uint64_t id;

	bind_window(sim, &binding);
	assert_int_equal(access_window(sim->a->ep, UROCE_WR_READ, binding.key, binding.addr, 8),
			 UROCE_WC_SUCCESS);
	sim_post_recv(sim->b->ep, 0, 0);
	sim_redeliver(sim->a_to_b, 0);
	id = sim_post_with(sim->a->ep, UROCE_WR_SEND_WITH_INV, sim_sge(sim->a, 0, 0), binding.key,
			   0);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_wire(sim, sim->b_to_a, "data:0 ack:1");
	assert_state(sim->b->ep, UROCE_QP_RTS);
	assert_counters(sim->b, "rx_read_requests=1 duplicate_request=1 rdma_recvs=1");
	assert_event(sim->b, sim->b->ep->qpn, "access_denied", "ignored a repeated read");
}

TOPIC("memory_windows", sim_test(duplicate_read_of_an_invalidated_window_is_dropped),
      sim_test(window_gives_rights_that_its_region_lacks),
      sim_test(window_keeps_to_its_range_its_rights_and_its_key),
      sim_test(type_1_is_moved_and_unbound_by_binding_again),
      sim_test(type_2_serves_only_the_qp_that_bound_it),
      sim_test(zero_based_window_is_addressed_by_offset),
      sim_test(bind_runs_once_and_completes_in_order_across_a_retransmission),
      sim_test(fenced_bind_waits_for_a_read), sim_test(bad_bind_fails_in_queue_order),
      sim_test(windows_key_is_no_local_key), sim_test(region_stays_while_a_window_is_bound_to_it))
