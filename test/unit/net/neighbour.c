/* SPDX-License-Identifier: BSD-3-Clause */
/* The neighbour table's references, updates, eviction and limits. */
#include "net/neighbour.h"
#include "base/addr.h"
#include "heap.h"
#include "runner.h"
#include "uroce_limits.h"

static struct heap heap;
static struct neighbours table;

static int setup(void **state)
{
	heap_init(&heap);
	memset(&table, 0, sizeof(table));
	neighbours_init(&table, &heap.allocator);
	return 0;
}

static int teardown(void **state)
{
	neighbours_fini(&table);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static struct neighbour *get_host(uint32_t host)
{
	struct uroce_addr addr = addr_from_ipv4(host);
	struct neighbour *neighbour;

	return neighbour_get(&table, &addr, &neighbour) == 0 ? neighbour : NULL;
}

static void update_host(uint32_t host, uint64_t mac)
{
	struct uroce_addr addr = addr_from_ipv4(host);

	neighbour_update(&table, &addr, mac);
}

/* Adds an entry for `host` if there is none, and makes the entry the most recently used. */
static uint64_t mac_of(uint32_t host)
{
	struct neighbour *neighbour = get_host(host);
	uint64_t mac = neighbour_mac(neighbour);

	neighbour_put(&table, neighbour);
	return mac;
}

static void update_changes_an_entry_but_makes_none(void **state)
{
	update_host(1, 0x10);
	assert_int_equal(heap.blocks, 0);
	assert_int_equal(mac_of(1), 0);
	update_host(1, 0x20);
	assert_int_equal(mac_of(1), 0x20);
	assert_int_equal(mac_of(2), 0);
}

static void hint_yields_to_what_is_known(void **state)
{
	struct neighbour *neighbour = get_host(1);

	neighbour_hint(neighbour, 0x10);
	neighbour_hint(neighbour, 0x20);
	assert_int_equal(neighbour_mac(neighbour), 0x10);
	update_host(1, 0x30);
	assert_int_equal(neighbour_mac(neighbour), 0x30);
	neighbour_put(&table, neighbour);
}

static void full_table_forgets_the_longest_unused(void **state)
{
	struct neighbour *referenced = get_host(1);

	for (uint32_t host = 1; host <= MAX_IDLE_NEIGHBOURS + 1; host++) {
		mac_of(host);
		update_host(host, 2UL * host);
	}
	mac_of(2);
	mac_of(MAX_IDLE_NEIGHBOURS + 2);
	assert_int_equal(heap.blocks, MAX_IDLE_NEIGHBOURS + 1);
	assert_int_equal(mac_of(1), 2);
	assert_int_equal(mac_of(2), 4);
	assert_int_equal(mac_of(4), 8);
	assert_int_equal(mac_of(3), 0);
	neighbour_put(&table, referenced);
}

static void table_of_entries_in_use_refuses_another(void **state)
{
	static struct neighbour *referenced[MAX_NEIGHBOURS];

	for (uint32_t i = 0; i < MAX_NEIGHBOURS; i++)
		referenced[i] = get_host(i + 1);
	assert_null(get_host(MAX_NEIGHBOURS + 1));
	assert_ptr_equal(get_host(1), referenced[0]);
	neighbour_put(&table, referenced[0]);
	assert_null(get_host(MAX_NEIGHBOURS + 1));
	FOR_EACH (neighbour, referenced)
		neighbour_put(&table, *neighbour);
	assert_int_equal(mac_of(MAX_NEIGHBOURS + 1), 0);
}

static void no_memory_gives_no_entry(void **state)
{
	heap.fail_at = 1;
	assert_null(get_host(1));
	assert_int_equal(mac_of(1), 0);
}

TOPIC("net_neighbour", fixture_test(update_changes_an_entry_but_makes_none),
      fixture_test(hint_yields_to_what_is_known),
      fixture_test(full_table_forgets_the_longest_unused),
      fixture_test(table_of_entries_in_use_refuses_another), fixture_test(no_memory_gives_no_entry))
