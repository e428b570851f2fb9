/* SPDX-License-Identifier: BSD-3-Clause */
/* What gets into the event log, and how long it stays. */
#include <time.h>
#include <unistd.h>

#include "events.h"

#define LOG_CAPACITY 4096

static struct uroce_event events[LOG_CAPACITY + 1];

static unsigned int list_from(const struct sim_node *node, uint64_t from)
{
	return uroce_device_list_events(node->device, from, events, COUNT_OF(events));
}

static void run_that_recovers_and_ends_in_order_logs_nothing(void **state)
{
	struct sim *sim = *state;

	sim_impair(sim->a_to_b, 10, 10, 10, 1);
	sim_impair(sim->b_to_a, 10, 10, 10, 2);
	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode++) {
		sim_post_recv(sim->b->ep, 0, 20000);
		sim_post(sim->a->ep, opcode, 0, opcode > UROCE_WR_READ ? 8 : 20000);
	}
	sim_run(sim);
	assert_true(sim_counter(sim->a, "retransmitted_pkts") > 0);
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	/* An ACK for a destroyed QP is no error. */
	sim_endpoints_destroy(sim->a);
	sim_redeliver(sim->b_to_a, 0);
	sim_settle(sim);
	assert_no_event(sim->a);
	assert_no_event(sim->b);
}

static void each_failed_qp_has_one_event_however_much_it_flushes(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 3});
	time_t start = time(NULL);
	struct sim_endpoint *endpoints[30];

	sim->b->key ^= 1;
	FOR_EACH (ep, endpoints) {
		*ep = sim_endpoint_create(sim->a, (ep - endpoints) % 3);
		sim_connect(*ep, sim_endpoint_create(sim->b, 0));
		sim_post_recv(*ep, 0, 8);
		for (unsigned int i = 0; i < 5; i++)
			sim_post(*ep, UROCE_WR_WRITE, 0, 3000);
	}
	sim_run(sim);
	FOR_EACH (ep, endpoints)
		uroce_qp_abort((*ep)->qp, "too_late", "it has failed already");
	assert_int_equal(list_from(sim->b, 0), COUNT_OF(endpoints));
	assert_int_equal(list_from(sim->a, 0), COUNT_OF(endpoints));
	FOR_EACH (ep, endpoints) {
		const struct uroce_event *event = &events[ep - endpoints];
		unsigned int found = 0;

		for (unsigned int i = 0; i < COUNT_OF(endpoints); i++)
			found += events[i].qpn == (*ep)->qpn;
		assert_int_equal(found, 1);
		assert_string_equal(event->reason, "remote_access");
		assert_int_equal(event->sequence, ep - endpoints + 1);
		assert_int_equal(event->pid, getpid());
		assert_in_range(event->time_ms / 1000, start, time(NULL) + 1);
	}
}

static void fail_again(struct sim_endpoint *ep, unsigned int number)
{
	char detail[16];

	snprintf(detail, sizeof(detail), "%u", number);
	uroce_qp_abort(ep->qp, "on_purpose", detail);
	sim_set_state(ep, UROCE_QP_RESET);
	assert_string_equal(sim_status(ep).reason, "");
}

static void log_keeps_the_newest_4096(void **state)
{
	struct sim *sim = *state;

	for (unsigned int last = 1; last <= 2 * LOG_CAPACITY + 10; last++) {
		fail_again(sim->a->ep, last);
		assert_int_equal(uroce_device_list_events(sim->a->device, 0, events, 1), 1);
		assert_int_equal(events[0].sequence,
				 last <= LOG_CAPACITY ? 1 : last - LOG_CAPACITY + 1);
	}
	assert_int_equal(list_from(sim->a, 5), LOG_CAPACITY);
	for (unsigned int i = 0; i < LOG_CAPACITY; i++) {
		assert_int_equal(events[i].sequence, LOG_CAPACITY + 11 + i);
		assert_int_equal(strtoul(events[i].detail, NULL, 10), LOG_CAPACITY + 11 + i);
	}
	assert_int_equal(list_from(sim->a, 2 * LOG_CAPACITY + 10), 1);
	assert_int_equal(list_from(sim->a, 2 * LOG_CAPACITY + 11), 0);
	assert_int_equal(list_from(sim->a, UINT64_MAX), 0);
}

static void stray_packets_add_one_event_a_second(void **state)
{
	struct sim *sim = *state;

	for (unsigned int i = 0; i < 250; i++) {
		sim_inject(sim->b, SEND_ONLY, .dest_qpn = 0x7000 + i);
		sim->now += 10 * MS;
	}
	assert_counters(sim->b, "drop_unknown_qp=250");
	assert_string_equal(sim_reasons(sim->b), "unknown_qp unknown_qp unknown_qp");
}

static void one_stray_stream_is_logged_once_a_minute_and_hides_no_other(void **state)
{
	struct sim *sim = *state;

	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	for (unsigned int i = 0; i < 100; i++) {
		sim_inject(sim->b, SEND_ONLY, .dest_qpn = 0x7000);
		if (i == 0)
			sim_inject(sim->b, SEND_ONLY, .dest_qpn = sim->b->ep->qpn);
		sim->now += SECONDS;
	}
	assert_string_equal(sim_reasons(sim->b), "unknown_qp qp_not_ready unknown_qp");
}

static void endless_wait_for_a_receive_is_logged_once(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_advance(sim, 3 * SECONDS);
	assert_string_equal(sim_reasons(sim->b), "no_receive");
	assert_no_event(sim->a);
}

TOPIC("event_log", sim_test(run_that_recovers_and_ends_in_order_logs_nothing),
      sim_test(each_failed_qp_has_one_event_however_much_it_flushes),
      sim_test(log_keeps_the_newest_4096), sim_test(stray_packets_add_one_event_a_second),
      sim_test(one_stray_stream_is_logged_once_a_minute_and_hides_no_other),
      sim_test(endless_wait_for_a_receive_is_logged_once))
