/* SPDX-License-Identifier: BSD-3-Clause */
/* Node b's memory. What the peer may not even read is poisoned, so that any touch is a finding. */
#include <sanitizer/asan_interface.h>

#include "memory/guard.h"
#include "program.h"

#define BLOCK 4096
#define WINDOWED (UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_MW_BIND)

/* A window's region has a page more at each end. */
static const struct {
	uint32_t start, length, margin;
	unsigned int access;
	bool readable, writable;
} areas[AREAS] = {
	[AREA_OPEN] = {0x01000, OPEN_LENGTH, 0, SIM_ALL_ACCESS, true, true},
	[AREA_READ_ONLY] = {0x12000, 2 * BLOCK, 0, UROCE_ACCESS_REMOTE_READ, true, false},
	[AREA_WINDOW_1] = {0x16000, 2 * BLOCK, BLOCK, WINDOWED, true, true},
	[AREA_WINDOW_2] = {0x1a000, 2 * BLOCK, BLOCK, WINDOWED, true, true},
	[AREA_PRIVATE] = {0x1e000, 2 * BLOCK, 0, UROCE_ACCESS_LOCAL_WRITE, false, false},
	[AREA_FOREIGN] = {0x21000, 2 * BLOCK, 0, SIM_ALL_ACCESS, false, false},
};

static struct uroce_pd *foreign;
static struct uroce_mr *regions[AREAS];
static struct uroce_mw *windows[AREAS];

void regions_open(bool on_demand)
{
	struct sim_node *b = sim->b;
	struct uroce_device_info info;

	uroce_device_query(b->device, &info);
	assert_ok(uroce_pd_create(b->device, &foreign));
	assert_ok(uroce_mr_deregister(b->mr));
	b->mr = NULL;
	ASAN_POISON_MEMORY_REGION(b->buffer, SIM_BUFFER);
	for (enum area i = 0; i < AREAS; i++) {
		uint32_t start = areas[i].start - areas[i].margin;
		bool pages = i == AREA_OPEN && on_demand && info.no_paging == NULL;
		unsigned int flushes = areas[i].writable ? sim_flush_access(sim) : 0;

		assert_ok(uroce_mr_register(i == AREA_FOREIGN ? foreign : b->pd, b->buffer + start,
					    areas[i].length + 2 * areas[i].margin, b->iova + start,
					    areas[i].access | flushes |
						    (pages ? UROCE_ACCESS_ON_DEMAND : 0),
					    &regions[i]));
		if (areas[i].readable)
			ASAN_UNPOISON_MEMORY_REGION(b->buffer + areas[i].start, areas[i].length);
	}
	windows[AREA_WINDOW_1] = sim_window(b, UROCE_MW_TYPE_1);
	windows[AREA_WINDOW_2] = sim_window(b, UROCE_MW_TYPE_2);
	/* From here on, the harness's offsets count from the open area. */
	b->key = uroce_mr_key(regions[AREA_OPEN]);
	b->iova += areas[AREA_OPEN].start;
}

/* The guard turns a copy through a wild pointer into a failed QP, and not into a crash. */
static void assert_no_wild_copy(void)
{
	struct uroce_event event = {0};

	while (uroce_device_list_events(sim->b->device, event.sequence + 1, &event, 1) != 0) {
		assert_null(strstr(event.detail, FAULT_HOLE));
		assert_null(strstr(event.detail, FAULT_PROTECTED));
	}
}

void regions_close(void)
{
	struct sim_node *b = sim->b;

	while (b->window_count > 0)
		uroce_mw_destroy(b->windows[--b->window_count]);
	ASAN_UNPOISON_MEMORY_REGION(b->buffer, SIM_BUFFER);
	for (enum area i = 0; i < AREAS; i++) {
		assert_ok(uroce_mr_deregister(regions[i]));
		if (areas[i].writable)
			memcpy(b->buffer + areas[i].start, b->original + areas[i].start,
			       areas[i].length);
	}
	assert_ok(uroce_pd_destroy(foreign));
	assert_untouched(b);
	assert_no_wild_copy();
}

static uint64_t iova_of(enum area area)
{
	return sim->b->iova - areas[AREA_OPEN].start + areas[area].start;
}

void take_target(uint32_t length, uint32_t *key, uint64_t *addr)
{
	enum area area = take_chance(4) ? take_below(AREAS) : AREA_OPEN;
	uint32_t offsets[] = {0, 8, BLOCK - 8, areas[area].length - length};

	*key = windows[area] != NULL && !take_chance(8) ? uroce_mw_key(windows[area])
							: uroce_mr_key(regions[area]);
	*key = take_near(*key, 4);
	*addr = take_near(iova_of(area) + take_of(offsets), 8);
}

struct uroce_mw_binding take_binding(void)
{
	enum area area = AREA_WINDOW_1 + take_below(2);
	struct uroce_mw_binding binding = sim_binding(sim->b, windows[area], 0, areas[area].length);

	binding.region_key = uroce_mr_key(regions[area]);
	binding.addr = iova_of(area);
	binding.access |= take_chance(8) ? UROCE_ACCESS_ZERO_BASED : 0;
	return binding;
}

struct uroce_flush take_flush(uint32_t length)
{
	uint8_t placement = 1 + take_below(sim->config.persistent || take_chance(8) ? 3 : 1);

	return (struct uroce_flush){length, placement, take_chance(4)};
}

uint32_t take_length(unsigned int most_packets)
{
	uint32_t mtu = sim->attr.mtu;
	uint32_t tails[] = {mtu, 8, 0, 61, mtu};
	uint32_t whole = take_below(most_packets) * mtu;

	return take_near(whole + take_of(tails), 2) % (most_packets * mtu + 16);
}
