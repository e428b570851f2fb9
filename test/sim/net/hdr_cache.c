/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame's fate does not depend on the sound frames that came before it. */
#include "device/engine.h"
#include "sim.h"

struct fate {
	uint64_t counts[SIM_MAX_COUNTERS];
	uint8_t landed[64];
	enum uroce_qp_state state;
};

static void make_sound(struct sim *sim, struct sim_bytes *frame, uint32_t psn)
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
	struct sim_bytes sound;

	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_ok(uroce_qp_connect(sim->b->ep->qp, &attr));
	make_sound(sim, &sound, 0);
	sim_inject_frame(sim->b, &sound);
	assert_true(hdr_cache_fits(
		hdr_cache_for(engine->hdr_caches, &(struct uroce_frame){.length = sound.length}),
		&(struct uroce_frame){.data = sound.data, .length = sound.length}));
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

/* An ICRC that is stale fits the precedent's seed, and a mended one fits the frame. */
static void vary(struct sim *sim)
{
	struct sim_bytes sound;
	struct sim_bytes frame;

	sim_impersonate(sim->a);
	make_sound(sim, &sound, 1);
	assert_int_equal(fate_of(sim, &sound, true).landed[6], 0x5a);
	for (uint32_t bit = 0; bit < 8 * sound.length; bit++) {
		runner_case("byte %u, bit %u", bit / 8, bit % 8);
		frame = sound;
		frame.data[bit / 8] ^= 1 << bit % 8;
		assert_same_fate(sim, &frame);
		frame_mend(&frame);
		assert_same_fate(sim, &frame);
	}
	/* Some of these lengths share the precedent's place. */
	for (uint32_t length = 0; length < sound.length + 4 * HDR_CACHES; length++) {
		runner_case("%u bytes", length);
		frame = sound;
		frame.length = length;
		assert_same_fate(sim, &frame);
	}
}

static void over_ipv4(void **state)
{
	vary(*state);
}

static void over_ipv6(void **state)
{
	vary(sim_restart(state, &(struct sim_config){.ipv6 = true}));
}

static void in_a_vlan(void **state)
{
	vary(sim_restart(state, &(struct sim_config){.vlan = 7}));
	vary(sim_restart(state, &(struct sim_config){.vlan = 7, .ipv6 = true}));
}

TOPIC("hdr_cache", sim_test(over_ipv4), sim_test(over_ipv6), sim_test(in_a_vlan))
