/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that is registered but can't be used. */
#include <pthread.h>
#include <signal.h>

#include "paged.h"

#define BAD_PAGE 2

enum flaw {
	HOLE,
	UNWRITABLE,
	NO_ACCESS,
	TRUNCATED,
	FLAWS
};

enum kind {
	ORDINARY,
	COLD,
	WARM, /* the flaw comes after its pages were mapped */
	IMPLICIT,
	KINDS
};

static const char *const phrases[FLAWS] = {
	[HOLE] = "memory that is not mapped",
	[UNWRITABLE] = "protection forbids",
	[NO_ACCESS] = "protection forbids",
	[TRUNCATED] = "past the end of a mapped file",
};

static struct region *flawed_region(struct sim_node *node, enum kind kind, enum flaw flaw)
{
	struct area area = area_map(node, flaw == TRUNCATED ? MEMORY_FILE : ANONYMOUS);
	uint8_t *page = area.start + BAD_PAGE * PAGE;
	unsigned int access = kind == ORDINARY ? SIM_ALL_ACCESS : ON_DEMAND;
	struct region *region = kind == IMPLICIT ? region_implicit(node, area.start)
						 : region_at(node, area.start, AREA_BYTES, access);

	if (kind == WARM)
		assert_ok(region_advise(region, 0, AREA_BYTES, UROCE_ADVICE_WRITE, true));
	if (flaw == HOLE)
		assert_ok(munmap(page, PAGE));
	else if (flaw == TRUNCATED)
		assert_ok(ftruncate(area.file, BAD_PAGE * PAGE));
	else
		assert_ok(mprotect(page, PAGE, flaw == UNWRITABLE ? PROT_READ : PROT_NONE));
	return region;
}

static void assert_reason(const struct sim_endpoint *ep, const char *reason, const char *phrase)
{
	struct uroce_qp_status status = sim_status(ep);

	assert_int_equal(status.attr.state, UROCE_QP_ERROR);
	assert_string_equal(status.reason, reason);
	if (strstr(status.detail, phrase) == NULL)
		fail_msg("\"%s\" lacks \"%s\"", status.detail, phrase);
}

static void assert_refused(const struct sim_node *node, enum uroce_wr_opcode opcode, uint64_t id,
			   const char *phrase)
{
	struct sim *sim = node->sim;
	const struct sim_lane *answers = sim->b_to_a;
	bool receives = opcode == UROCE_WR_SEND || opcode == UROCE_WR_SEND_WITH_IMM;

	if (node == sim->a) {
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_LOC_PROT_ERR);
		assert_reason(sim->a->ep, "local_protection", phrase);
		assert_state(sim->b->ep, UROCE_QP_RTS);
		return;
	}
	assert_completes(sim->a->ep->send_cq, id,
			 receives ? UROCE_WC_REM_OP_ERR : UROCE_WC_REM_ACCESS_ERR);
	assert_string_equal(packet_name(&answers->log[answers->count - 1]->packet),
			    receives ? "nak_operation" : "nak_access");
	assert_reason(sim->b->ep, receives ? "local_protection" : "access_denied", phrase);
	assert_int_equal(sim_counter(sim->b, "resp_remote_access_errors"), !receives);
	if (receives)
		assert_completes(sim->b->ep->recv_cq, id, UROCE_WC_LOC_PROT_ERR);
}

static void assert_access_to_flaw(struct sim_node *node, enum kind kind, enum flaw flaw,
				  enum uroce_wr_opcode opcode)
{
	struct region *region = flawed_region(node, kind, flaw);
	/* A long message meets the page in the middle of a packet. */
	uint64_t offset = is_atomic(opcode) ? BAD_PAGE * PAGE : 100;
	uint32_t length = is_atomic(opcode) ? 8 : 4 * PAGE;
	uint64_t id;

	/* An access that ends just before the bad page succeeds. */
	region_use(region, opcode, BAD_PAGE * PAGE - 8, 8);
	if (flaw == UNWRITABLE && !stores_at(node, opcode)) {
		region_use(region, opcode, offset, length);
		return;
	}
	id = region_post(region, opcode, offset, length);
	sim_settle(node->sim);
	assert_refused(node, opcode, id, phrases[flaw]);
}

static void run_into_every_flaw(struct sim *sim, enum kind kind)
{
	for (enum flaw flaw = 0; flaw < FLAWS; flaw++)
		for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode++)
			FOR_EACH (node, sim->nodes) {
				paged_case(sim, "kind %d, flaw %d, opcode %d, node %td", kind, flaw,
					   opcode, node - sim->nodes);
				assert_access_to_flaw(node, kind, flaw, opcode);
			}
}

static void bad_memory_of_an_ordinary_region_is_an_error_with_a_reason(void **state)
{
	run_into_every_flaw(*state, ORDINARY);
}

static void bad_memory_of_an_on_demand_region_is_an_error_with_a_reason(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum kind kind = COLD; kind < KINDS; kind++)
		run_into_every_flaw(sim, kind);
}

static void implicit_region_refuses_addresses_that_no_program_has(void **state)
{
	static const uint64_t addresses[] = {0, UINT64_C(1) << 47, UINT64_C(1) << 63,
					     UINT64_MAX - 15};
	struct sim *sim = paged_sim(state);

	FOR_EACH (address, addresses)
		for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode += 2) {
			paged_case(sim, "address %td, opcode %d", address - addresses, opcode);

			uint64_t id =
				region_post(region_implicit(sim->b, NULL), opcode, *address, 8);

			sim_settle(sim);
			assert_refused(sim->b, opcode, id, phrases[HOLE]);
			assert_port(sim->b, 0);
		}
}

static void hole_that_the_message_does_not_reach_is_no_error(void **state)
{
	struct sim *sim = paged_sim(state);
	struct region *region = flawed_region(sim->b, COLD, HOLE);
	uint64_t id =
		paged_post(sim->a->ep, sim->b->ep, UROCE_WR_SEND,
			   sim_sge(sim->a, 0, BAD_PAGE * PAGE), region_sge(region, 0, AREA_BYTES));

	sim_settle(sim);
	assert_succeeds(sim->b->ep->recv_cq, id);
	assert_pages(region, .rq = BAD_PAGE, .fault_events = 1);
}

static void requests_before_a_bad_one_succeed_and_those_behind_are_flushed(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH (node, sim->nodes) {
		paged_case(sim, "node %td", node - sim->nodes);

		struct region *region = flawed_region(node, COLD, HOLE);
		uint64_t before = region_post(region, UROCE_WR_WRITE, 0, PAGE);
		uint64_t bad = region_post(region, UROCE_WR_WRITE, BAD_PAGE * PAGE, PAGE);
		uint64_t behind = region_post(region, UROCE_WR_WRITE, 5 * PAGE, PAGE);

		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, before);
		assert_refused(node, UROCE_WR_WRITE, bad, phrases[HOLE]);
		assert_completes(sim->a->ep->send_cq, behind, UROCE_WC_WR_FLUSH_ERR);
	}
}

static void read_into_two_bad_pages_fails(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		paged_case(sim, "flaw %d", flaw);

		struct uroce_sge sges[] = {
			region_sge(flawed_region(sim->a, COLD, flaw), BAD_PAGE * PAGE, 8),
			region_sge(flawed_region(sim->a, COLD, flaw), BAD_PAGE * PAGE, 8),
		};
		struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_READ, sges, 0);

		wr.sge_count = COUNT_OF(sges);
		assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
		sim_settle(sim);
		assert_refused(sim->a, UROCE_WR_READ, wr.wr_id, phrases[flaw]);
	}
}

static void bad_read_fails_though_a_bad_request_follows_it(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_READ, UROCE_WR_WRITE};
	struct sim *sim = paged_sim(state);

	FOR_EACH (opcode, opcodes) {
		paged_case(sim, "opcode %d", *opcode);

		uint64_t read = region_post(flawed_region(sim->a, COLD, HOLE), UROCE_WR_READ,
					    BAD_PAGE * PAGE, 8);
		uint64_t behind = region_post(flawed_region(sim->a, COLD, NO_ACCESS), *opcode,
					      BAD_PAGE * PAGE, 8);

		/* The pager is always quicker than the peer. */
		for (int round = 0; round < 8; round++) {
			sim->b->paused = 1;
			sim_settle(sim);
			sim->b->paused = 0;
			sim_step(sim->b);
		}
		assert_refused(sim->a, UROCE_WR_READ, read, phrases[HOLE]);
		assert_completes(sim->a->ep->send_cq, behind, UROCE_WC_WR_FLUSH_ERR);
	}
}

static void *settle_with_signals_blocked(void *sim)
{
	sigset_t signals;

	sigfillset(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	sim_settle(sim);
	return NULL;
}

static void engine_thread_that_blocks_all_signals_survives_bad_memory(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		paged_case(sim, "flaw %d", flaw);

		uint64_t id = region_post(flawed_region(sim->b, ORDINARY, flaw), UROCE_WR_WRITE,
					  BAD_PAGE * PAGE, 8);
		pthread_t thread;

		assert_ok(pthread_create(&thread, NULL, settle_with_signals_blocked, sim));
		assert_ok(pthread_join(thread, NULL));
		assert_refused(sim->b, UROCE_WR_WRITE, id, phrases[flaw]);
	}
}

TOPIC("page_errors", paged_test(bad_memory_of_an_ordinary_region_is_an_error_with_a_reason),
      paged_test(bad_memory_of_an_on_demand_region_is_an_error_with_a_reason),
      paged_test(implicit_region_refuses_addresses_that_no_program_has),
      paged_test(hole_that_the_message_does_not_reach_is_no_error),
      paged_test(requests_before_a_bad_one_succeed_and_those_behind_are_flushed),
      paged_test(read_into_two_bad_pages_fails),
      paged_test(bad_read_fails_though_a_bad_request_follows_it),
      paged_test(engine_thread_that_blocks_all_signals_survives_bad_memory))
