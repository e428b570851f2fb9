/* SPDX-License-Identifier: BSD-3-Clause */
/* The header cache changes nothing: a frame has the same fate with a cached header as without. */
#include "device/engine.h"
#include "sim.h"

struct fate {
	uint64_t counts[SIM_MAX_COUNTERS];
	uint8_t landed[64];
	enum uroce_qp_state state;
};

static void make_valid(struct sim *sim, struct sim_bytes *frame, uint32_t psn)
{
	sim_make(frame, sim->b,
		 (struct sim_packet){.opcode = WRITE_ONLY,
				     .psn = psn,
				     .va = sim->b->iova,
				     .key = sim->b->key,
				     .dma_length = 7,
				     .length = 7});
}

static struct fate fate_of(struct sim *sim, const struct sim_bytes *frame, bool has_hdr_cache)
{
	struct uroce_engine *engine = uroce_device_engine(sim->b->device, 0);
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);
	uint64_t before[SIM_MAX_COUNTERS] = {0};
	struct fate fate = {0};
	struct sim_bytes valid;

	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(sim->b->ep->qp, &attr));
	make_valid(sim, &valid, 0);
	sim_inject_frame(sim->b, &valid);
	assert_true(hdr_cache_fits(
		hdr_cache_for(engine->hdr_caches, &(struct uroce_frame){.length = valid.length}),
		&(struct uroce_frame){.data = valid.data, .length = valid.length}));
	if (!has_hdr_cache)
		memset(engine->hdr_caches, 0, sizeof(engine->hdr_caches));
	memset(sim->b->buffer, 0, sizeof(fate.landed));
	sim_clear(sim);
	sim_read_counters(sim->b, UROCE_STATS_ALL_ENGINES, before);
	sim_inject_frame(sim->b, frame);
	sim_read_counters(sim->b, UROCE_STATS_ALL_ENGINES, fate.counts);
	for (unsigned int i = 0; i < SIM_MAX_COUNTERS; i++)
		fate.counts[i] -= before[i];
	memcpy(fate.landed, sim->b->buffer, sizeof(fate.landed));
	fate.state = sim_status(sim->b->ep).attr.state;
	return fate;
}

static void assert_same_fate(struct sim *sim, const struct sim_bytes *frame)
{
	struct fate with = fate_of(sim, frame, true);
	struct fate without = fate_of(sim, frame, false);

	assert_memory_equal(with.counts, without.counts, sizeof(with.counts));
	assert_memory_equal(with.landed, without.landed, sizeof(with.landed));
	assert_int_equal(with.state, without.state);
}

/* Tries each flipped bit with the old ICRC, which fits the cached header, and with a right one. */
static void assert_same_fate_for_all_damage(struct sim *sim)
{
	struct sim_bytes valid;
	struct sim_bytes frame;

	sim_impersonate(sim->a);
	make_valid(sim, &valid, 1);
	assert_int_equal(fate_of(sim, &valid, true).landed[6], 0x5a);
	for (uint32_t bit = 0; bit < 8 * valid.length; bit++) {
		runner_case("byte %u, bit %u", bit / 8, bit % 8);
		frame = valid;
		frame.data[bit / 8] ^= 1 << bit % 8;
		assert_same_fate(sim, &frame);
		frame_mend(&frame);
		assert_same_fate(sim, &frame);
	}
	/* Some of these lengths map to the same cache entry as the valid frame's. */
	for (uint32_t length = 0; length < valid.length + 4 * HDR_CACHES; length++) {
		runner_case("%u bytes", length);
		frame = valid;
		frame.length = length;
		assert_same_fate(sim, &frame);
	}
}

static void cache_changes_no_fate_over_ipv4(void **state)
{
	assert_same_fate_for_all_damage(*state);
}

static void cache_changes_no_fate_over_ipv6(void **state)
{
	assert_same_fate_for_all_damage(sim_restart(state, &(struct sim_config){.ipv6 = true}));
}

static void cache_changes_no_fate_in_a_vlan(void **state)
{
	assert_same_fate_for_all_damage(sim_restart(state, &(struct sim_config){.vlan = 7}));
	assert_same_fate_for_all_damage(
		sim_restart(state, &(struct sim_config){.vlan = 7, .ipv6 = true}));
}

TOPIC("hdr_cache", sim_test(cache_changes_no_fate_over_ipv4),
      sim_test(cache_changes_no_fate_over_ipv6), sim_test(cache_changes_no_fate_in_a_vlan))
