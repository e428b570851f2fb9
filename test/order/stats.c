/* SPDX-License-Identifier: BSD-3-Clause */
/* The statistics store's sequence locks. No reader may take a mix of two values for one. */
#include "checker.h"
#include "stats/event_log.h"
#include "stats/records.h"
#include "stats/setting.h"

/* Two words are enough to be torn, and in a log of one slot each event overwrites the last. */
#undef EVENT_LOG_LENGTH
#undef EVENT_LOG_ENTRY_SIZE
#undef STATS_SETTING_SIZE
#define EVENT_LOG_LENGTH 1
#define EVENT_LOG_ENTRY_SIZE 16
#define STATS_SETTING_SIZE 8
/* NOLINTBEGIN(bugprone-suspicious-include): they must be compiled with those sizes. */
#include "stats/event_log.c"
#include "stats/setting.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define ATTR_WORDS (RECORD_ATTRS_SIZE / sizeof(uint64_t))

static struct stats_store_head head;
static struct event_log_slot log_slot;
static struct stats_store shared = {.head = &head, .event_log = &log_slot};

int arena_reserve(const struct arena *arena, const void *start, size_t size)
{
	return 0;
}

int arena_grow(const struct arena *arena, void **chunk)
{
	static _Alignas(uint64_t) uint8_t chunks[2][ARENA_CHUNK_SIZE];
	static size_t count;

	expect(count < sizeof(chunks) / sizeof(*chunks));
	*chunk = chunks[count++];
	return 0;
}

void *arena_at(const struct arena *arena, arena_ref ref)
{
	return (void *)ref;
}

bool stats_store_is_alive(const struct stats_store *store, unsigned int writer)
{
	return true;
}

static void add_event(unsigned int writer)
{
	stats_store_add_event(&shared, writer, (uint64_t[]){writer, writer});
}

static void add_event_as_1(void)
{
	add_event(1);
}

static void add_event_as_2(void)
{
	add_event(2);
}

static void add_event_as_3(void)
{
	add_event(3);
}

static void read_event(void)
{
	uint64_t entry[2];
	uint64_t number = stats_store_read_event(&shared, 1, entry);

	if (number != 0)
		expect(entry[0] == entry[1] && (entry[0] == 1) == (number == 1));
}

SCENARIO(event_log, add_event_as_1, {add_event_as_2, add_event_as_3, read_event}, read_event);

static void write_setting(uint32_t value)
{
	uint32_t old[2];
	struct stats_setting seen = stats_setting_read(&shared, SETTING_CC, old, sizeof(old));

	expect(stats_setting_write(&shared, SETTING_CC, seen.version, (uint32_t[]){value, value},
				   sizeof(old)) == 0);
}

static void write_first_setting(void)
{
	write_setting(1);
}

/* The last of these reuses the copy of the first setting. */
static void write_more_settings(void)
{
	for (uint32_t value = 2; value <= 1 + COPIES; value++)
		write_setting(value);
}

static void read_setting(void)
{
	uint32_t value[2];
	struct stats_setting seen = stats_setting_read(&shared, SETTING_CC, value, sizeof(value));

	expect(value[0] == seen.version && value[1] == seen.version);
}

SCENARIO(setting, write_first_setting, {write_more_settings, read_setting}, NULL);

static struct records list;
static struct record *first;

/* All of a record's attributes, and its counter once it has counted, are its key. */
static struct record *add_record(uint32_t key)
{
	const uint64_t attrs[ATTR_WORDS] = {key, key, key, key};
	struct record *record = records_add(&shared.arena, &list, 1, key, attrs);

	stats_add(&record->counters[0], key);
	return record;
}

/* The second record keeps the tree's nodes in use, which makes for fewer steps. */
static void add_two_records(void)
{
	expect(records_prepare(&shared.arena, &list, 1) == 0);
	first = add_record(1);
	add_record(2);
}

static void change_attrs_twice(void)
{
	for (uint64_t value = 2; value <= 3; value++)
		record_set_attrs(first, (uint64_t[ATTR_WORDS]){value, value, value, value});
}

static void read_attrs(void)
{
	uint64_t attrs[ATTR_WORDS];

	record_get_attrs(first, attrs);
	for (size_t i = 0; i < ATTR_WORDS; i++)
		expect(attrs[i] != 0 && attrs[i] == attrs[0]);
}

SCENARIO(record_attrs, add_two_records, {change_attrs_twice, read_attrs}, NULL);

static void reuse_record(void)
{
	records_remove(&shared.arena, &list, first);
	expect(add_record(3) == first);
}

static void read_first_record(void)
{
	uint64_t attrs[ATTR_WORDS];
	uint64_t counter;

	if (record_read(first, 1, attrs, &counter, 1))
		expect(attrs[0] == 1 && attrs[ATTR_WORDS - 1] == 1 && counter == 1);
}

SCENARIO(record_reuse, add_two_records, {reuse_record, read_first_record}, NULL);
