/* SPDX-License-Identifier: BSD-3-Clause */
/* Random runs against the reference model: SIM_SEEDS of them, from the seed SIM_SEED on. */
#include <inttypes.h>

#include "model.h"

#define DEFAULT_SEEDS 3000

static void assert_runs_covered_everything(void)
{
	static const enum uroce_wc_status errors[] = {
		UROCE_WC_LOC_LEN_ERR,	   UROCE_WC_LOC_PROT_ERR,   UROCE_WC_WR_FLUSH_ERR,
		UROCE_WC_REM_INV_REQ_ERR,  UROCE_WC_REM_ACCESS_ERR, UROCE_WC_RETRY_EXC_ERR,
		UROCE_WC_RNR_RETRY_EXC_ERR};
	const struct model_totals *totals = &model_totals;

	FOR_EACH (error, errors)
		assert_in_range(totals->statuses[*error], 1, totals->statuses[UROCE_WC_SUCCESS]);
	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_SEND_WITH_INV; opcode++)
		assert_int_not_equal(totals->successes[opcode], 0);
	assert_int_not_equal(totals->successes[UROCE_WR_ATOMIC_WRITE], 0);
	FOR_EACH (by_placement, totals->flushes)
		for (unsigned int placement = 1; placement < COUNT_OF(*by_placement); placement++)
			assert_int_not_equal((*by_placement)[placement], 0);
	assert_int_not_equal(totals->held_by_flush, 0);
	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++)
		assert_int_not_equal(totals->arrivals[type], 0);
	assert_int_not_equal(totals->arrivals[UROCE_QP_XRC_SEND], 0);
	assert_int_not_equal(totals->through_replicas, 0);
	assert_int_not_equal(totals->unknown_srqs, 0);
	assert_int_not_equal(totals->shared_arrivals, 0);
	assert_int_not_equal(totals->through_windows, 0);
	assert_int_not_equal(totals->unpolled_slots, 0);
	assert_int_not_equal(totals->left_in_flight, 0);
}

static void devices_do_what_the_model_allows(void **state)
{
	const char *seed_text = getenv("SIM_SEED"), *count_text = getenv("SIM_SEEDS");
	uint64_t first = seed_text != NULL ? strtoull(seed_text, NULL, 0) : 1;
	uint64_t count = seed_text != NULL ? 1 : DEFAULT_SEEDS;

	if (count_text != NULL)
		count = strtoull(count_text, NULL, 0);
	for (uint64_t seed = first; seed < first + count; seed++) {
		runner_case("seed %" PRIu64 ". Repeat it with: SIM_SEED=%" PRIu64 " %s random",
			    seed, seed, program_invocation_name);
		model_run(state, seed);
	}
	runner_case("the end");
	printf("%" PRIu64
	       " seeds: %lu completions with success, %lu flushed, %lu requests cut off\n",
	       count, model_totals.statuses[UROCE_WC_SUCCESS],
	       model_totals.statuses[UROCE_WC_WR_FLUSH_ERR], model_totals.left_in_flight);
	if (count >= DEFAULT_SEEDS)
		assert_runs_covered_everything();
}

TOPIC("random", cmocka_unit_test(devices_do_what_the_model_allows))
