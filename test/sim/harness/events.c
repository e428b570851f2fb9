/* SPDX-License-Identifier: BSD-3-Clause */
/* Assertions on the event log. */
#include "events.h"

struct sim *sim_restart_long(void **state, struct sim_config config)
{
	struct sim *sim;

	config.addrs[0] = config.addrs[0] ?: LONG_A "/24";
	config.addrs[1] = config.addrs[1] ?: LONG_B "/24";
	sim = sim_restart(state, &config);
	sim->attr.sq_psn = LONG_PSN;
	if (!config.cold_start)
		sim_reconnect(sim);
	return sim;
}

const char *sim_reasons(const struct sim_node *node)
{
	static char text[512];
	struct uroce_event events[sizeof(text) / sizeof((struct uroce_event){0}.reason)];
	unsigned int count = uroce_device_list_events(node->device, 0, events, COUNT_OF(events));
	char *end = text;

	*end = '\0';
	for (unsigned int i = 0; i < count; i++)
		end += sprintf(end, "%s%s", i > 0 ? " " : "", events[i].reason);
	return text;
}

struct uroce_event check_event(const char *file, int line, const struct sim_node *node,
			       uint32_t qpn, const char *reason, const char *const *phrases)
{
	struct uroce_event event = {0};

	if (uroce_device_list_events(node->device, 0, &event, 1) != 0)
		print_message("%s: %s\n", event.reason, event.detail);
	_assert_string_equal(sim_reasons(node), reason, file, line);
	_assert_int_equal(event.qpn, qpn, file, line);
	/* A detail that fills its array can't be told from one that was cut short. */
	_assert_in_range(strlen(event.detail), 1, sizeof(event.detail) - 2, file, line);
	for (; *phrases != NULL; phrases++)
		_assert_true(strstr(event.detail, *phrases) != NULL, *phrases, file, line);
	return event;
}

void check_failed(const char *file, int line, struct sim_endpoint *ep, const char *reason,
		  const char *const *phrases)
{
	struct uroce_qp_status status = sim_status(ep);
	struct uroce_event event;

	uroce_qp_destroy(ep->qp);
	ep->qp = NULL;
	event = check_event(file, line, ep->node, ep->qpn, reason, phrases);
	_assert_int_equal(status.attr.state, UROCE_QP_ERROR, file, line);
	_assert_string_equal(status.reason, reason, file, line);
	_assert_string_equal(status.detail, event.detail, file, line);
}
