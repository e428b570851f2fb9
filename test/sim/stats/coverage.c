/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that every counter is documented, and that one of the other topics has tested it. */
#include "counter_coverage.h"
#include "sim.h"

static const struct {
	const char *name, *why;
} without_cause[] = {
	{"ack_deferred", "responses are never put off"},
	{"ipReasmOKs", "RoCE forbids fragments"},
	{"ipReasmTimeout", "no fragment is kept"},
};

/* Returns what is wrong with a counter, or NULL. */
typedef const char *counter_check(const struct uroce_stats_group *group,
				  const struct uroce_stat_desc *desc);

static void assert_all_counters_pass(const struct sim *sim, counter_check *check)
{
	struct uroce_stats_group *group;
	unsigned int complaints = 0;

	for (unsigned int i = 0; (group = uroce_device_group(sim->a->device, i)) != NULL; i++) {
		const struct uroce_stats_provider *table = uroce_stats_provider(group);

		for (unsigned int j = 0; j < table->count; j++) {
			const char *text = check(group, &table->descs[j]);

			if (text != NULL)
				print_error("%s of %s %s\n", table->descs[j].name, table->name,
					    text);
			complaints += text != NULL;
		}
	}
	assert_int_equal(complaints, 0);
}

static unsigned int exceptions_seen;
static const char *no_paging;

static const char *untested(const struct uroce_stats_group *group,
			    const struct uroce_stat_desc *desc)
{
	const struct counter_coverage *entry = counter_coverage(desc);

	/* The simulation has no drivers, no disk and no other process. Other tests state these. */
	if (strncmp(desc->name, "impair_", 7) == 0 || strcmp(desc->name, "send_no_mbuf") == 0 ||
	    strcmp(desc->name, "no_disk_space") == 0 || strcmp(desc->name, "direct_pkts") == 0 ||
	    strncmp(desc->name, "uplink_", 7) == 0 ||
	    strcmp(desc->name, "forgiven_extra_events") == 0)
		return NULL;
	if (no_paging != NULL && strcmp(desc->name, "stalled_page_fault_ns") == 0) {
		print_message("%s has no cause: %s\n", desc->name, no_paging);
		return NULL;
	}
	FOR_EACH (exception, without_cause) {
		if (strcmp(exception->name, desc->name) != 0)
			continue;
		exceptions_seen++;
		print_message("%s has no cause: %s\n", desc->name, exception->why);
		return entry->moved || entry->asserted ? "moved: test it, and take it off that list"
						       : NULL;
	}
	return entry->asserted ? NULL
			       : "is untested: make its cause, and state its value with "
				 "assert_counters or assert_group";
}

static void every_counter_with_a_cause_was_moved_and_asserted(void **state)
{
	struct sim *sim = *state;
	struct uroce_device_info info;

	uroce_device_query(sim->a->device, &info);
	no_paging = info.no_paging;
	assert_all_counters_pass(sim, untested);
	/* Otherwise `without_cause` names a counter that no longer exists. */
	assert_int_equal(exceptions_seen, COUNT_OF(without_cause));
}

static const char *badly_described(const struct uroce_stats_group *group,
				   const struct uroce_stat_desc *desc)
{
	if (uroce_stats_find(group, desc->name) != desc - uroce_stats_provider(group)->descs)
		return "is there twice";
	if (desc->unit[0] == '\0')
		return "has no unit";
	return desc->help[0] == '\0' || strlen(desc->help) > 127 ? "needs 1 to 127 bytes of help"
								 : NULL;
}

static void every_counter_is_described(void **state)
{
	assert_all_counters_pass(*state, badly_described);
}

static char *reference;

static const char *undocumented(const struct uroce_stats_group *group,
				const struct uroce_stat_desc *desc)
{
	char row[128];

	snprintf(row, sizeof(row), "\n| `%s` |", desc->name);
	return strstr(reference, row) != NULL
		       ? NULL
		       : "is not in the reference. Run ninja counter-reference";
}

static void every_counter_of_a_device_is_in_the_reference(void **state)
{
	FILE *file = fopen(COUNTER_REFERENCE, "r");

	assert_non_null(file);
	assert_true(getdelim(&reference, &(size_t){0}, '\0', file) > 0);
	fclose(file);
	assert_all_counters_pass(*state, undocumented);
	free(reference);
}

REVIEW_TOPIC("coverage", sim_test(every_counter_with_a_cause_was_moved_and_asserted),
	     sim_test(every_counter_is_described),
	     sim_test(every_counter_of_a_device_is_in_the_reference))
