/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps one entry for each descriptor. Each topic leaves its entries in PROGRAM.coverage/TOPIC, so
 * that the review need not run it again.
 */
#include "counter_coverage.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sim.h"

#define PROGRAM "/proc/self/exe"

struct coverage_record {
	struct timespec built; /* the time of the program that wrote it */
	struct counter_coverage entries[SIM_MAX_GROUPS * SIM_MAX_COUNTERS];
};

static struct coverage_record own;

static struct counter_coverage *entry_at(intptr_t place)
{
	struct counter_coverage *entry = own.entries;

	while (entry->place != 0 && entry->place != place)
		entry++;
	assert_true(entry < own.entries + COUNT_OF(own.entries) - 1);
	entry->place = place;
	return entry;
}

struct counter_coverage *counter_coverage(const struct uroce_stat_desc *desc)
{
	return entry_at((intptr_t)desc - (intptr_t)&own);
}

/* Also sets own.built. */
static FILE *open_record(const char *topic, const char *mode)
{
	char path[2 * PATH_MAX];
	struct stat program;

	if (realpath(PROGRAM, path) == NULL || stat(path, &program) != 0)
		return NULL;
	own.built = program.st_mtim;
	strncat(path, ".coverage/", NAME_MAX);
	mkdir(path, 0777);
	return fopen(strncat(path, topic, NAME_MAX), mode);
}

void review_save(const char *topic)
{
	FILE *file = open_record(topic, "w");

	if (file == NULL)
		return;
	fwrite(&own, sizeof(own), 1, file);
	fclose(file);
}

bool review_load(const char *topic)
{
	static struct coverage_record saved;
	FILE *file = open_record(topic, "r");
	bool is_whole;

	if (file == NULL)
		return false;
	is_whole = fread(&saved, sizeof(saved), 1, file) == 1;
	fclose(file);
	if (!is_whole || memcmp(&saved.built, &own.built, sizeof(own.built)) != 0)
		return false;
	for (const struct counter_coverage *entry = saved.entries; entry->place != 0; entry++) {
		entry_at(entry->place)->moved |= entry->moved;
		entry_at(entry->place)->asserted |= entry->asserted;
	}
	return true;
}

void counter_coverage_record_moves(struct uroce_device *device)
{
	struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(device, i)) != NULL; i++) {
		const struct uroce_stats_provider *table = uroce_stats_provider(group);
		uint64_t values[SIM_MAX_COUNTERS];

		assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
		for (unsigned int j = 0; j < table->count; j++)
			if (values[j] != 0)
				counter_coverage(&table->descs[j])->moved = true;
	}
}
