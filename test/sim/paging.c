/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that says "wait": each role keeps its place, and the other QPs keep going. */
#include "memory/access.h"
#include "sim.h"

#define SIZE 5000
#define PAGE_TIME (5 * MS)

/* The bytes of a buffer from `absent_from` on arrive PAGE_TIME after they are first wanted. */
static struct pages {
	struct sim *sim;
	uint32_t absent_from;
	uint64_t ready_at;
	unsigned int waits;
} pages;

static bool pager(struct uroce_mr *mr, const struct memory_request *request)
{
	if (request->addr - mr->iova + request->length <= pages.absent_from)
		return true;
	if (pages.waits++ == 0)
		pages.ready_at = pages.sim->now + PAGE_TIME;
	return pages.sim->now >= pages.ready_at;
}

static void page_out(struct sim_node *node, uint32_t from)
{
	pages = (struct pages){.sim = node->sim, .absent_from = from};
	node->mr->pager = pager;
}

static void transfer(struct sim *sim, enum uroce_wr_opcode opcode, struct sim_node *slow,
		     uint32_t absent_from)
{
	struct sim_node *target = opcode == UROCE_WR_READ ? sim->a : sim->b;

	runner_case("opcode %d, absent from %u", opcode, absent_from);
	/* Waiting for pages is nobody's fault, so it must not need a retry. */
	sim->attr.retry = 0;
	sim->attr.min_rnr_timer = 12;
	sim_reconnect(sim);
	page_out(slow, absent_from);

	uint64_t receive = sim_post_recv(sim->b->end, 0, SIZE);
	uint64_t id = sim_post(sim->a->end, opcode, 0, SIZE);

	sim_advance(sim, PAGE_TIME / 2);
	assert_empty(sim->a->end->send_cq);
	assert_empty(sim->b->end->recv_cq);
	assert_landed(target, 0, absent_from);
	sim_advance(sim, PAGE_TIME);
	assert_succeeds(sim->a->end->send_cq, id);
	if (opcode == UROCE_WR_SEND)
		assert_int_equal(assert_succeeds(sim->b->end->recv_cq, receive).byte_len, SIZE);
	assert_landed(target, 0, SIZE);
	assert_int_equal(sim_counter(sim->b, "rx_write_requests"), opcode == UROCE_WR_WRITE);
	assert_int_equal(sim_counter(sim->b, "rx_read_requests"), opcode == UROCE_WR_READ);
	assert_int_equal(sim_counter(sim->b, "out_of_buffer"), 0);
}

static const uint32_t places[] = {0, 2 * SIM_MTU, 4 * SIM_MTU};

static void requester_waits_for_its_source(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (from, places) {
		transfer(sim, UROCE_WR_SEND, sim->a, *from);
		assert_counters(sim->a, "sent_pkts=5 rdma_sends=1");
		assert_in_range(sim_qp_counter(sim->a->end, "stalled_page_fault_ns"), PAGE_TIME,
				PAGE_TIME * 3 / 2);
	}
}

static void responder_waits_for_each_kind_of_buffer(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_SEND, UROCE_WR_WRITE,
						       UROCE_WR_READ};
	struct sim *sim = *state;

	FOR_EACH (opcode, opcodes)
		FOR_EACH (from, places)
			transfer(sim, *opcode, sim->b, *from);
}

static void completer_waits_for_where_a_read_lands(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (from, places)
		transfer(sim, UROCE_WR_READ, sim->a, *from);
}

static void atomic_runs_once_whichever_end_waits(void **state)
{
	struct sim *sim = *state;

	sim->attr.retry = 0;
	FOR_EACH (slow, sim->nodes) {
		sim_reconnect(sim);
		page_out(slow, 0);
		*sim_word(sim->b, 0) = 40;

		uint64_t id = sim_post(sim->a->end, UROCE_WR_FETCH_ADD, 0, 8);

		sim_run(sim);
		slow->mr->pager = NULL;
		assert_true(pages.waits > 1);
		assert_succeeds(sim->a->end->send_cq, id);
		assert_int_equal(*sim_word(sim->a, 0), 40);
		assert_int_equal(*sim_word(sim->b, 0), 41);
		assert_int_equal(sim_counter(sim->b, "rx_atomic_requests"), 1);
	}
}

static void only_the_qp_that_waits_is_held(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_WRITE, UROCE_WR_READ};
	struct sim *sim = *state;

	FOR_EACH (slow, sim->nodes)
		FOR_EACH (opcode, opcodes) {
			sim_reconnect(sim);
			page_out(slow, SIZE);

			struct sim_end *other = sim_end_create(sim->a, 0);

			sim_connect(other, sim_end_create(sim->b, 0));
			sim_post(sim->a->end, *opcode, SIZE, SIZE);

			uint64_t id = sim_post(other, *opcode, 0, SIZE);

			sim_settle(sim);
			assert_succeeds(other->send_cq, id);
			assert_empty(sim->a->end->send_cq);
			/* The QPs go in mid-wait, and their timers must go with them. */
			sim_reconnect(sim);
			sim_advance(sim, PAGE_TIME);
			assert_counters(slow, "sent_pkts=0");
			slow->mr->pager = NULL;
		}
}

static void stall_is_the_time_until_the_qp_goes_on(void **state)
{
	struct sim *sim = *state;

	page_out(sim->a, 0);
	sim_post(sim->a->end, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	sim->now += PAGE_TIME;
	sim_settle(sim);
	assert_counters(sim->a, "sent_pkts=1 stalled_page_fault_ns=5000000 stalled_rnr_ns=0 "
				"stalled_timeout_ns=0");
}

TOPIC("paging", sim_test(stall_is_the_time_until_the_qp_goes_on),
      sim_test(requester_waits_for_its_source), sim_test(responder_waits_for_each_kind_of_buffer),
      sim_test(completer_waits_for_where_a_read_lands),
      sim_test(atomic_runs_once_whichever_end_waits), sim_test(only_the_qp_that_waits_is_held))
