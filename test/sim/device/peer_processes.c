/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport on the local device, where a peer is a process that may stop or exit. */
#include "sim.h"

#define SLACK (50 * US)

static struct sim *restart(void **state, uint8_t timeout)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.shared_device = true});

	sim->attr.timeout = timeout;
	sim->attr.retry = 2;
	sim_reconnect(sim);
	return sim;
}

static void report_peer_exit(struct sim *sim, unsigned int proc_slot)
{
	sim->a_to_b->cut = true;
	sim->a->procs.on_peer_exit(sim->a->procs.context, proc_slot, 1);
	sim_advance(sim, SLACK);
}

static void assert_peer_gone(struct sim *sim, uint64_t id)
{
	sim_advance(sim, 100000 * US);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
	assert_string_equal(sim_status(sim->a->ep).reason, "peer_gone");
	assert_int_equal(sim_counter(sim->a, "retry_exceeded_err"), 1);
}

static void peer_exit_fails_the_requests_to_its_slot_without_retries(void **state)
{
	for (uint8_t timeout = 0; timeout <= 16; timeout += 16) {
		struct sim *sim = restart(state, timeout);
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);

		sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
		report_peer_exit(sim, sim->b->procs.proc_slot + 1);
		sim_advance(sim, 101000 * US);
		assert_empty(sim->a->ep->send_cq);
		report_peer_exit(sim, sim->b->procs.proc_slot);
		assert_empty(sim->a->ep->send_cq);
		assert_peer_gone(sim, id);
		assert_completes(sim->a->ep->send_cq, id + 1, UROCE_WC_WR_FLUSH_ERR);
		assert_int_equal(sim_counter(sim->a, "retransmitted_pkts"), 0);
	}
}

static void late_report_of_a_peer_exit_spares_the_next_generation(void **state)
{
	struct sim *sim = restart(state, 16);
	uint64_t id;

	sim->a->procs.generation = 2;
	sim_reconnect(sim);
	sim->a->procs.on_peer_exit(sim->a->procs.context, sim->b->procs.proc_slot, 1);
	sim->a_to_b->cut = true;
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, 101000 * US);
	assert_empty(sim->a->ep->send_cq);
	sim->a->procs.on_peer_exit(sim->a->procs.context, sim->b->procs.proc_slot, 2);
	sim_advance(sim, SLACK);
	assert_peer_gone(sim, id);
}

/* As on an adapter, a QP learns of its peer's exit only when it sends a request. */
static void idle_qp_outlives_its_peer_until_it_sends(void **state)
{
	struct sim *sim = restart(state, 0);
	uint64_t id;

	report_peer_exit(sim, sim->b->procs.proc_slot);
	sim_advance(sim, SECONDS);
	assert_state(sim->a->ep, UROCE_QP_RTS);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, SLACK);
	assert_peer_gone(sim, id);
}

static void peer_exit_ends_the_wait_for_a_receive(void **state)
{
	struct sim *sim = restart(state, 0);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

	sim_settle(sim);
	report_peer_exit(sim, sim->b->procs.proc_slot);
	sim_advance(sim, SECONDS);
	assert_peer_gone(sim, id);
}

static void reset_forgets_the_peer_exit(void **state)
{
	struct sim *sim = restart(state, 16);
	uint64_t id;

	report_peer_exit(sim, sim->b->procs.proc_slot);
	sim_set_state(sim->a->ep, UROCE_QP_RESET);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	sim_connect(sim->a->ep, sim->b->ep);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, SLACK);
	sim->a_to_b->cut = false;
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void waiting_for_room_uses_no_retry(void **state)
{
	struct sim *sim = restart(state, 10);
	uint64_t id;

	sim->a->port.room = 0;
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3 * SIM_MTU);
	sim_advance(sim, SECONDS);
	assert_empty(sim->a->ep->send_cq);
	sim->a->port.room = 1;
	sim_advance(sim, SECONDS);
	assert_empty(sim->a->ep->send_cq);
	sim->a->port.room = SIM_UNLIMITED;
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->b, 0, 3 * SIM_MTU);
	sim_advance(sim, SECONDS);
	assert_counters(sim->a, "sent_pkts=3");
}

static void peer_exit_ends_the_wait_for_room(void **state)
{
	struct sim *sim = restart(state, 10);
	uint64_t id;

	sim->a->port.room = 0;
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, SECONDS);
	report_peer_exit(sim, sim->b->procs.proc_slot);
	assert_peer_gone(sim, id);
}

static void late_receive_is_waited_for_but_not_for_long(void **state)
{
	struct sim *sim = restart(state, 16);
	uint64_t id;

	sim->attr.rnr_retry = 0;
	sim_reconnect(sim);
	sim_post_recv(sim->b->ep, 0, 8);
	id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_advance(sim, 19000 * US);
	sim_post_recv(sim->b->ep, 0, 8);
	sim_advance(sim, 19000 * US);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_succeeds(sim->a->ep->send_cq, id + 1);
	assert_empty(sim->a->ep->send_cq);
	assert_counters(sim->b, "rdma_recvs=2 forgiven_late_receives=1");
	sim_advance(sim, 2000 * US);
	assert_completes(sim->a->ep->send_cq, id + 2, UROCE_WC_RNR_RETRY_EXC_ERR);
	assert_counters(sim->b,
			"rdma_recvs=2 forgiven_late_receives=1 send_rnr_err=1 out_of_buffer=1");
	assert_int_equal(sim_counter(sim->b, "stalled_page_fault_ns"), 0);
}

TOPIC("peer_processes", sim_test(late_receive_is_waited_for_but_not_for_long),
      sim_test(peer_exit_fails_the_requests_to_its_slot_without_retries),
      sim_test(late_report_of_a_peer_exit_spares_the_next_generation),
      sim_test(idle_qp_outlives_its_peer_until_it_sends),
      sim_test(peer_exit_ends_the_wait_for_a_receive), sim_test(reset_forgets_the_peer_exit),
      sim_test(waiting_for_room_uses_no_retry), sim_test(peer_exit_ends_the_wait_for_room))
