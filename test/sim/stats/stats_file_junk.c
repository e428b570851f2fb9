/* SPDX-License-Identifier: BSD-3-Clause */
/* A process that shares the statistics file has written junk into it, and no other is harmed. */
#include <fcntl.h>
#include <unistd.h>

#include "device/device.h"
#include "sim.h"
#include "stats/event_log.h"
#include "transport/qp/record.h"

static char path[32];
static int directory;

static void share_stats_store(struct sim_node *node, struct uroce_device_config *device)
{
	device->directory = &directory;
}

static int setup(void **state)
{
	strcpy(path, "/tmp/uroce-stats-XXXXXX");
	directory = open(mkdtemp(path), O_DIRECTORY);
	*state = NULL;
	sim_restart(state, &(struct sim_config){.shared_device = true, .adapt = share_stats_store});
	return 0;
}

static int teardown(void **state)
{
	sim_close(*state);
	unlinkat(directory, STATS_STORE_FILE, 0);
	close(directory);
	return rmdir(path);
}

static struct stats_store *stats_store_of(const struct sim *sim)
{
	return &sim->a->device->stats_store;
}

static struct records *qps_of_a(const struct sim *sim)
{
	return &stats_store_of(sim)->own_bank->lists[LIST_OF_QPS];
}

/* Node b has two QPs, and node a has one. */
static unsigned int listed_qps(const struct sim *sim)
{
	struct uroce_qp_summary qps[8];

	return uroce_device_list_qps(sim->b->device, 0, qps, COUNT_OF(qps));
}

static void assert_new_qps_work(struct sim *sim)
{
	uint64_t id;

	sim_reconnect(sim);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->b, 0, 8);
}

static void places_outside_the_chunks_harm_nobody(void **state)
{
	struct sim *sim = *state;
	arena_ref end = lseek(stats_store_of(sim)->arena.descriptor, 0, SEEK_END);
	arena_ref junk[] = {end - 8, 8, 9, end + (64 << 20), UINT64_C(1) << 50, UINT64_MAX};

	FOR_EACH (ref, junk) {
		runner_case("%#lx", *ref);
		*qps_of_a(sim) = (struct records){*ref, *ref, *ref};
		assert_int_equal(listed_qps(sim), 2);
		assert_new_qps_work(sim);
	}
}

static void tree_with_a_cycle_ends(void **state)
{
	struct sim *sim = *state;
	arena_ref root = qps_of_a(sim)->root, *node = arena_at(&stats_store_of(sim)->arena, root);

	for (unsigned int branch = 1; branch <= 16; branch++)
		node[branch] = root;
	assert_int_equal(listed_qps(sim), 2);
	sim_restart_node(sim->a);
	assert_new_qps_work(sim);
}

static void record_with_the_key_0_is_cleared_once(void **state)
{
	struct sim *sim = *state;
	struct record *record = sim->a->ep->qp->record;
	struct records list = {arena_ref_of(&stats_store_of(sim)->arena, record) | 1, 0, 0};

	record->identity = 0;
	records_clear(&stats_store_of(sim)->arena, &list);
	assert_int_equal(listed_qps(sim), 2);
}

static void counts_of_writers_and_chunks_are_bounded(void **state)
{
	struct sim *sim = *state;
	struct uroce_device *reader;

	stats_store_of(sim)->head->writer_count = UINT32_MAX;
	sim->a->device->priv->latest_writer = UINT32_MAX;
	stats_store_of(sim)->arena.head->chunk_count = UINT64_MAX / 4;
	for (unsigned int i = 0; i < 64; i++)
		sim_endpoint_create(sim->a, 0);
	assert_int_equal(sim_counter(sim->b, "sent_pkts"), 0);
	assert_ok(uroce_device_open_reader(&(struct uroce_device_config){.name = "reader",
									 .link = &sim->a->port.link,
									 .directory = &directory},
					   &reader));
	assert_int_equal(uroce_device_list_qps(reader, 0, (struct uroce_qp_summary[80]){0}, 80),
			 67);
	uroce_device_close(reader);
}

static void cycle_of_banks_and_wild_labels_harm_nobody(void **state)
{
	struct sim *sim = *state;
	struct stats_store *store = stats_store_of(sim);
	struct stats_bank *bank = store->own_bank;

	bank->older = arena_ref_of(&store->arena, bank);
	memset(&bank->labels, 0xff, sizeof(bank->labels));
	assert_int_equal(listed_qps(sim), 3);
	assert_int_equal(sim_counter(sim->b, "sent_pkts"), 0);
	sim_restart_node(sim->a);
	assert_new_qps_work(sim);
	assert_int_equal(sim_counter(sim->b, "rx_write_requests"), 1);
}

static void cycle_in_the_name_table_ends(void **state)
{
	struct sim *sim = *state;
	struct stats_store *store = stats_store_of(sim);
	arena_ref first = store->head->name_table;

	/* A chunk of names begins with its link to the next. */
	*(arena_ref *)arena_at(&store->arena, first) = first;
	sim_restart_node(sim->a);
	assert_new_qps_work(sim);
}

static void qps_are_made_when_sets_have_no_number_left(void **state)
{
	struct sim *sim = *state;

	stats_store_of(sim)->head->last_set = UINT32_MAX;
	assert_int_equal(sim_set_auto_mode(sim->b, UROCE_AUTO_TYPE), -EOVERFLOW);
	assert_new_qps_work(sim);
}

static void event_log_goes_on(void **state)
{
	struct sim *sim = *state;
	struct stats_store *stats_store = stats_store_of(sim);
	struct uroce_event event;

	stats_store->head->last_event = UINT64_MAX;
	memset(stats_store->event_log, 0xff, EVENT_LOG_LENGTH * sizeof(*stats_store->event_log));
	assert_int_equal(uroce_device_list_events(sim->b->device, 0, &event, 1), 0);
	uroce_qp_abort(sim->b->ep->qp, "reason", "detail");
	assert_int_equal(uroce_device_list_events(sim->b->device, 0, &event, 1), 1);
	assert_string_equal(event.detail, "detail");

	/* Node a seems to be writing every entry. */
	for (unsigned int i = 0; i < EVENT_LOG_LENGTH; i++)
		stats_store->event_log[i].state = stats_store->first_own + 1;
	uroce_qp_abort(sim->b->endpoints->next->qp, "reason", "detail");
	assert_int_equal(uroce_device_list_events(sim->b->device, 0, &event, 1), 0);
}

static void texts_end_and_indexes_fit(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp *qp = sim->a->ep->qp;
	struct uroce_qp_summary summary;
	struct uroce_set_info set;
	struct uroce_event event;

	assert_ok(sim_bind(sim->a, qp->qpn, &(uint32_t){0}));
	uroce_qp_abort(qp, "reason", "detail");
	memset(stats_store_of(sim)->event_log->words, 'x', EVENT_LOG_ENTRY_SIZE);
	memset(qp->set_shard->attrs, 'x', sizeof(qp->set_shard->attrs));
	memset(qp->record->attrs, 'x', sizeof(qp->record->attrs));
	assert_int_equal(uroce_device_list_events(sim->b->device, 0, &event, 1), 1);
	assert_int_equal(strnlen(event.reason, sizeof(event.reason)), sizeof(event.reason) - 1);
	assert_int_equal(strnlen(event.detail, sizeof(event.detail)), sizeof(event.detail) - 1);
	assert_int_equal(uroce_sets_list(sim->b->device, 0, &set, 1), 1);
	assert_string_equal(set.program, "xxxxxxxxxxxxxxx");
	assert_int_equal(uroce_device_list_qps(sim->b->device, qp->qpn, &summary, 1), 1);
	assert_in_range(summary.engine, 0, MAX_ENGINES - 1);
}

TOPIC("stats_file_junk", fixture_test(places_outside_the_chunks_harm_nobody),
      fixture_test(tree_with_a_cycle_ends), fixture_test(record_with_the_key_0_is_cleared_once),
      fixture_test(counts_of_writers_and_chunks_are_bounded),
      fixture_test(cycle_of_banks_and_wild_labels_harm_nobody),
      fixture_test(cycle_in_the_name_table_ends),
      fixture_test(qps_are_made_when_sets_have_no_number_left), fixture_test(event_log_goes_on),
      fixture_test(texts_end_and_indexes_fit))
