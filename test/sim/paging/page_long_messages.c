/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are longer than the pager maps in one go. */
#include "paged.h"

/* A leaf of the page map. The pager allocates as it enters one, so it can be stopped there. */
#define LEAF (4096 * PAGE)
#define LENGTH (2 * LEAF)

struct long_message {
	uint8_t *starts[2];
	struct region *cold;
	uint64_t id;
};

/* Leaves the node's pager stopped half-way. The message's first page was mapped on advice. */
static struct long_message start_message(struct sim_node *node, enum uroce_wr_opcode opcode)
{
	struct sim *sim = node->sim;
	struct long_message message;
	struct uroce_sge sges[2];
	struct region *regions[2];

	paged_case(sim, "opcode %d, node %td", opcode, node - sim->nodes);
	for (int i = 0; i < 2; i++) {
		struct sim_node *owner = &sim->nodes[i];
		uint8_t *start = mmap(NULL, LENGTH, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		assert_true(start != MAP_FAILED);
		regions[i] =
			region_at(owner, start, LENGTH, owner == node ? ON_DEMAND : SIM_ALL_ACCESS);
		if (!stores_at(owner, opcode))
			start[LENGTH - 1] = 7;
		message.starts[i] = start;
		sges[i] = region_sge(regions[i], 0, LENGTH);
	}
	message.cold = regions[node == sim->b];
	assert_ok(region_advise(message.cold, 0, PAGE, UROCE_ADVICE_WRITE, true));
	pager_stall(node);
	message.id = paged_post(sim->a->ep, sim->b->ep, opcode, sges[0], sges[1]);
	sim_settle(sim);
	pager_await_stall(node);
	return message;
}

static void finish_message(struct long_message *message)
{
	struct sim *sim = message->cold->node->sim;

	pager_release(message->cold->node);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, message->id);
	FOR_EACH (start, message->starts)
		assert_int_equal((*start)[LENGTH - 1], 7);
}

static void unmap_message(struct long_message *message)
{
	FOR_EACH (start, message->starts)
		assert_ok(munmap(*start, LENGTH));
}

static void long_message_is_answered_early_and_counts_as_one_fault(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_READ; opcode += 2)
		FOR_EACH (node, sim->nodes) {
			struct long_message message = start_message(node, opcode);
			uint64_t pages = LENGTH / PAGE - 1;
			bool receives = node == sim->b && opcode == UROCE_WR_SEND;

			/* The last slice before the stop may reach past it. */
			assert_in_range(region_counter(message.cold, "page_faults"),
					LEAF / PAGE - 1024, LEAF / PAGE);
			finish_message(&message);
			assert_pages(message.cold, .prefetch = 1, .fault_events = 1,
				     .sq = node == sim->a ? pages : 0, .rq = receives ? pages : 0,
				     .remote = node == sim->b && !receives ? pages : 0);
			assert_int_equal(sim_counter(sim->a, "retransmitted_pkts"), 0);
			unmap_message(&message);
		}
}

static void discarding_pages_before_they_are_mapped_costs_nothing(void **state)
{
	struct sim *sim = paged_sim(state);
	struct long_message message = start_message(sim->b, UROCE_WR_WRITE);

	assert_ok(madvise(message.starts[1] + LEAF + LEAF / 2, LEAF / 2, MADV_DONTNEED));
	finish_message(&message);
	assert_pages(message.cold, .prefetch = 1, .remote = LENGTH / PAGE - 1, .fault_events = 1);
	unmap_message(&message);
}

static void read_goes_ahead_though_its_pages_are_never_all_there(void **state)
{
	struct sim *sim = paged_sim(state);
	struct long_message message = start_message(sim->a, UROCE_WR_READ);

	pager_release(sim->a);
	/* Discard the pages before each of the requester's checks. */
	for (int round = 0; round < 100 && sim_counter(sim->b, "rx_read_requests") == 0; round++) {
		pagers_catch_up(sim);
		assert_ok(madvise(message.starts[0], LENGTH, MADV_DONTNEED));
		sim_step(sim->a);
		sim_step(sim->b);
	}
	assert_int_not_equal(sim_counter(sim->b, "rx_read_requests"), 0);
	finish_message(&message);
	unmap_message(&message);
}

TOPIC("page_long_messages", paged_test(long_message_is_answered_early_and_counts_as_one_fault),
      paged_test(discarding_pages_before_they_are_mapped_costs_nothing),
      paged_test(read_goes_ahead_though_its_pages_are_never_all_there))
