/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads counters, and asserts on counters, logged packets, completions, events and buffers. */
#include <fnmatch.h>
#include <inttypes.h>

#include "counter_coverage.h"
#include "sim.h"

static struct uroce_stats_group *hw_counters(const struct sim_node *node)
{
	return uroce_device_group(node->device, 0);
}

static unsigned int group_index(const struct sim_node *node, const char *name)
{
	for (unsigned int i = 0; uroce_device_group(node->device, i) != NULL; i++)
		if (strcmp(uroce_stats_provider(uroce_device_group(node->device, i))->name, name) ==
		    0)
			return i;
	fail_msg("No group is named %s", name);
	return 0;
}

struct uroce_stats_group *sim_group(const struct sim_node *node, const char *name)
{
	return uroce_device_group(node->device, group_index(node, name));
}

static int index_in(const struct uroce_stats_group *group, const char *name)
{
	int index = uroce_stats_find(group, name);

	if (index < 0)
		fail_msg("No counter is named %s", name);
	return index;
}

static int index_of(const struct sim_node *node, const char *name)
{
	return index_in(hw_counters(node), name);
}

void sim_enable_counters(const struct sim_node *node, const char *pattern, bool on)
{
	const struct uroce_stats_provider *table = uroce_stats_provider(hw_counters(node));
	unsigned int indices[SIM_MAX_COUNTERS], count = 0;

	for (unsigned int i = 0; i < table->count; i++)
		if ((table->descs[i].flags & UROCE_STAT_OPTIONAL) &&
		    fnmatch(pattern, table->descs[i].name, 0) == 0)
			indices[count++] = i;
	assert_true(count > 0);
	assert_ok(uroce_stats_switch(hw_counters(node), indices, count, on));
}

void sim_read_counters(const struct sim_node *node, int engine, uint64_t *values)
{
	assert_ok(uroce_stats_read(hw_counters(node), engine, values));
}

uint64_t sim_counter(const struct sim_node *node, const char *name)
{
	uint64_t values[SIM_MAX_COUNTERS];
	int index = index_of(node, name);

	sim_read_counters(node, UROCE_STATS_ALL_ENGINES, values);
	return values[index] - node->baseline[0][index];
}

uint64_t sim_set_counter(const struct sim_node *node, uint32_t set, const char *name)
{
	uint64_t values[SIM_MAX_COUNTERS];

	assert_ok(uroce_set_read(node->device, set, values));
	return values[index_of(node, name)];
}

uint64_t sim_qp_counter(const struct sim_endpoint *ep, const char *name)
{
	struct uroce_qp_summary summary;

	assert_int_equal(uroce_device_list_qps(ep->node->device, ep->qpn, &summary, 1), 1);
	assert_int_equal(summary.qpn, ep->qpn);
	for (unsigned int i = 0; i < UROCE_QP_COUNTERS; i++)
		if (strcmp(uroce_qp_counter_name(i), name) == 0)
			return summary.counters[i];
	fail_msg("No counter of a QP is named %s", name);
	return 0;
}

static const struct {
	const char *name, *same_as;
} aliases[] = {
	{"packet_seq_err", "rcvd_seq_err"},
	{"rnr_nak_retry_err", "rcvd_rnr_err"},
	{"rx_icrc_encapsulated", "drop_bad_icrc"},
};

void assert_no_counter_fell(struct sim_node *node)
{
	struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(node->device, i)) != NULL; i++) {
		const struct uroce_stats_provider *table = uroce_stats_provider(group);
		uint64_t values[SIM_MAX_COUNTERS];

		assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
		for (unsigned int j = 0; j < table->count; j++) {
			if (values[j] < node->latest[i][j] &&
			    !(table->descs[j].flags & UROCE_STAT_GAUGE))
				fail_msg("%s fell to %" PRIu64, table->descs[j].name, values[j]);
			node->latest[i][j] = values[j];
		}
	}
}

void assert_counted_once(const struct sim_node *node)
{
	const struct uroce_stats_provider *table = uroce_stats_provider(hw_counters(node));
	uint64_t values[SIM_MAX_COUNTERS];

	sim_read_counters(node, UROCE_STATS_ALL_ENGINES, values);

	uint64_t counted =
		values[index_of(node, "rcvd_pkts")] + values[index_of(node, "rcvd_other_pkts")];

	for (unsigned int i = 0; i < table->count; i++)
		if (strncmp(table->descs[i].name, "drop_", 5) == 0)
			counted += values[i];
	assert_int_equal(counted, node->port.tally.delivered);
}

void assert_accounted(const struct sim_node *node)
{
	const struct sim_tally *tally = &node->port.tally;
	uint64_t values[SIM_MAX_COUNTERS];

	assert_counted_once(node);
	sim_read_counters(node, UROCE_STATS_ALL_ENGINES, values);
	assert_int_equal(values[index_of(node, "sent_pkts")], tally->sent_roce);
	assert_int_equal(values[index_of(node, "sent_bytes")], tally->sent_roce_bytes);
	assert_int_equal(values[index_of(node, "sent_other_pkts")], tally->sent_other);
	FOR_EACH (alias, aliases)
		assert_int_equal(values[index_of(node, alias->name)],
				 values[index_of(node, alias->same_as)]);
}

static bool may_be_left_out(const char *name)
{
	static const char *const names[] = {"sent_pkts",  "rcvd_pkts",	     "sent_bytes",
					    "rcvd_bytes", "sent_other_pkts", "rcvd_other_pkts"};

	FOR_EACH (other, names)
		if (strcmp(*other, name) == 0)
			return true;
	FOR_EACH (alias, aliases)
		if (strcmp(alias->name, name) == 0)
			return true;
	return strncmp(name, "stalled_", 8) == 0;
}

/* Parses "NAME=VALUE ..." in place. Fills in `expected` and `named`, by the counters' indices. */
static void parse_pairs(const struct uroce_stats_group *group, char *pairs, uint64_t *expected,
			bool *named)
{
	for (char *pair; (pair = strtok_r(pairs, " ", &pairs)) != NULL;) {
		int index = index_in(group, strsep(&pair, "="));

		named[index] = true;
		expected[index] = strtoull(pair, &pair, 10);
		assert_string_equal(pair, "");
	}
}

static bool values_match(const struct uroce_stats_group *group, const uint64_t *values,
			 bool of_port, const char *format, va_list arguments)
{
	const struct uroce_stats_provider *table = uroce_stats_provider(group);
	uint64_t expected[SIM_MAX_COUNTERS] = {0};
	bool named[SIM_MAX_COUNTERS] = {0}, right = true;
	char pairs[1024];

	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start. */
	assert_true(vsnprintf(pairs, sizeof(pairs), format, arguments) < (int)sizeof(pairs));
	parse_pairs(group, pairs, expected, named);
	for (unsigned int i = 0; i < table->count; i++) {
		const struct uroce_stat_desc *desc = &table->descs[i];

		if (values[i] != expected[i] && (named[i] || !may_be_left_out(desc->name))) {
			print_error("%s is %" PRId64 ", not %" PRId64 "\n", desc->name,
				    (int64_t)values[i], (int64_t)expected[i]);
			right = false;
		} else if (of_port && expected[i] != 0) {
			counter_coverage(desc)->asserted = true;
		}
	}
	return right;
}

void check_group(const char *file, int line, const struct sim_node *node, const char *group,
		 const char *format, ...)
{
	const uint64_t *baseline = node->baseline[group_index(node, group)];
	uint64_t values[SIM_MAX_COUNTERS] = {0};
	va_list arguments;
	bool right;

	assert_ok(uroce_stats_read(sim_group(node, group), UROCE_STATS_ALL_ENGINES, values));
	for (unsigned int i = 0; i < SIM_MAX_COUNTERS; i++)
		values[i] -= baseline[i];
	va_start(arguments, format);
	right = values_match(sim_group(node, group), values, true, format, arguments);
	va_end(arguments);
	_assert_true(right, group, file, line);
}

void check_set(const char *file, int line, const struct sim_node *node, uint32_t set,
	       const char *format, ...)
{
	uint64_t values[SIM_MAX_COUNTERS];
	va_list arguments;
	bool right;

	_assert_int_equal(uroce_set_read(node->device, set, values), 0, file, line);
	va_start(arguments, format);
	right = values_match(hw_counters(node), values, false, format, arguments);
	va_end(arguments);
	_assert_true(right, "the set", file, line);
}

void check_wire(const char *file, int line, const struct sim *sim, const struct sim_lane *lane,
		const char *expected)
{
	char text[2048] = "";
	size_t used = 0;

	for (unsigned int i = 0; i < lane->count && used < sizeof(text); i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		int32_t distance = (int32_t)((packet->psn - sim->attr.sq_psn) << 8) >> 8;

		used += snprintf(text + used, sizeof(text) - used, "%s%s:%d", i > 0 ? " " : "",
				 packet_name(packet), distance);
	}
	_assert_string_equal(text, expected, file, line);
}

struct uroce_wc check_completion(const char *file, int line, struct uroce_cq *cq, uint64_t wr_id,
				 enum uroce_wc_status status)
{
	struct uroce_wc wc;

	_assert_true(uroce_cq_poll(cq, &wc, 1) == 1, "a completion", file, line);
	_assert_string_equal(uroce_wc_status_name(wc.status), uroce_wc_status_name(status), file,
			     line);
	_assert_int_equal(wc.status, status, file, line);
	_assert_int_equal(wc.wr_id, wr_id, file, line);
	return wc;
}

void check_async(const char *file, int line, struct sim_node *node, const char *expected)
{
	static const char *const names[] = {
		[UROCE_ASYNC_CQ_ERR] = "cq_err",
		[UROCE_ASYNC_QP_FATAL] = "qp_fatal",
		[UROCE_ASYNC_QP_REQ_ERR] = "qp_req_err",
		[UROCE_ASYNC_QP_ACCESS_ERR] = "qp_access_err",
		[UROCE_ASYNC_COMM_EST] = "comm_est",
		[UROCE_ASYNC_SQ_DRAINED] = "sq_drained",
		[UROCE_ASYNC_PORT_ACTIVE] = "port_active",
		[UROCE_ASYNC_PORT_ERR] = "port_err",
		[UROCE_ASYNC_SRQ_LIMIT_REACHED] = "srq_limit",
		[UROCE_ASYNC_LAST_WQE_REACHED] = "last_wqe",
	};
	char text[SIM_MAX_ASYNC * 16] = "", *end = text;

	for (unsigned int i = 0; i < node->async_count; i++)
		end += sprintf(end, "%s%s", i > 0 ? " " : "", names[node->async[i].type]);
	node->async_count = 0;
	_assert_string_equal(text, expected, file, line);
}

static void check_bytes(const char *file, int line, const uint8_t *buffer, const uint8_t *expected,
			uint32_t from, uint32_t to)
{
	if (memcmp(buffer + from, expected + from, to - from) == 0)
		return;
	while (buffer[from] == expected[from])
		from++;
	print_error("The first wrong byte is at offset %u\n", from);
	_assert_true(false, "the buffer", file, line);
}

void check_landed(const char *file, int line, const struct sim_node *node, uint32_t offset,
		  uint32_t length)
{
	check_bytes(file, line, node->buffer, node->original, 0, offset);
	check_bytes(file, line, node->buffer, node->peer->original, offset, offset + length);
	check_bytes(file, line, node->buffer, node->original, offset + length,
		    sim_buffer_size(node->sim));
}
