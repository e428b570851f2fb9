/* SPDX-License-Identifier: BSD-3-Clause */
/* qp mode, set, bind and unbind: which QPs are in which counter sets. */
#include <errno.h>
#include <string.h>

#include "session.h"

enum {
	BY_TYPE = 1 << 0,
	BY_PID = 1 << 1,
	ALL_CRITERIA = BY_TYPE | BY_PID,
};

/* The automatic modes by their mask of criteria: in telemetry, and as iproute2 shows them. */
static const char *const telemetry_modes[] = {"off", "type", "pid", "type+pid"};
static const char *const shown_modes[] = {"qp auto off", "qp auto type on", "qp auto pid on",
					  "qp auto type,pid on"};

struct mode_change {
	unsigned int criteria;
	bool on;
};

/* The arguments of bind and unbind. Each is 0 unless given. */
struct binding {
	uint32_t qpn;
	uint32_t set;
};

/* Returns the link's mask of criteria, or a negative errno. */
static int read_mode(struct link *link)
{
	json_t *reply = link_get(link, "/rdma/set/mode");
	int mode = ALL_CRITERIA;

	if (reply == NULL)
		return report_link_error(link);
	while (mode > 0 && strcmp(telemetry_modes[mode], text_of(reply, "auto")) != 0)
		mode--;
	json_decref(reply);
	return mode;
}

static int show_mode(struct session *session, struct link *link, void *argument)
{
	int mode = read_mode(link);

	if (mode < 0)
		return mode;
	if (session->options.json) {
		json_t *record = link_indexed_record(link);

		control_set_string(record, "mode", shown_modes[mode]);
		json_array_append_new(session->records, record);
	} else {
		print_link(link);
		printf("mode %s \n", shown_modes[mode]);
	}
	return 0;
}

static int qp_mode_command(struct session *session)
{
	char *device;

	if (parse_link(session, &device) < 0)
		return -EINVAL;
	return act_on_links(session, device, show_mode, NULL);
}

static int change_mode(struct session *session, struct link *link, void *argument)
{
	const struct mode_change *change = argument;
	int mode = (int)change->criteria;

	if (!change->on) {
		mode = read_mode(link);
		if (mode < 0)
			return mode;
		mode &= ~change->criteria;
	}
	return check_change(link,
			    link_ask(link, "/rdma/set/mode", ",auto=%s", telemetry_modes[mode]));
}

static int parse_mode_change(struct session *session, struct mode_change *change)
{
	char *criteria = next_value(session, "the criteria: type, pid, type,pid or off");

	if (criteria == NULL)
		return -EINVAL;
	if (abbreviates(criteria, "off")) {
		change->criteria = ALL_CRITERIA;
		return 0;
	}
	while (criteria != NULL) {
		const char *criterion = control_trim(strsep(&criteria, ","));

		if (strcasecmp(criterion, "type") == 0)
			change->criteria |= BY_TYPE;
		else if (strcasecmp(criterion, "pid") == 0)
			change->criteria |= BY_PID;
		else
			return report_error(
				"unknown auto mode '%s': use type, pid, type,pid or off",
				CONTROL_QUOTE(criterion));
	}
	change->on = accept_word(session, "on");
	if (change->on || accept_word(session, "off"))
		return 0;
	return expect_word(session, "on");
}

static int qp_set_command(struct session *session)
{
	struct mode_change change = {0};
	char *device;

	if (expect_link(session, &device) < 0)
		return -EINVAL;
	if (*session->words == NULL)
		return act_on_links(session, device, show_mode, NULL);
	if (expect_word(session, "auto") < 0 || parse_mode_change(session, &change) < 0)
		return -EINVAL;
	session->instances.create_local = true;
	return act_on_links(session, device, change_mode, &change);
}

static int parse_number(struct session *session, const char *key, uint32_t *number)
{
	const struct control_param param = {.key = key, .min = 1, .max = UINT32_MAX};
	const char *text = next_value(session, "the number");
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (text == NULL)
		return -EINVAL;
	if (control_parse_value(&param, text, &value, error) < 0)
		return report_error("%s", error);
	*number = value.number;
	return 0;
}

static int parse_binding(struct session *session, char **device, struct binding *binding)
{
	int result = expect_link(session, device);

	while (result == 0 && *session->words != NULL) {
		if (binding->qpn == 0 && accept_word(session, "lqpn"))
			result = parse_number(session, "lqpn", &binding->qpn);
		else if (binding->set == 0 && accept_word(session, "cntn"))
			result = parse_number(session, "cntn", &binding->set);
		else
			result = expect_end(session);
	}
	return result;
}

static int bind_qp(struct session *session, struct link *link, void *argument)
{
	const struct binding *binding = argument;
	char set[CONTROL_NUMBER_LENGTH] = "";

	if (binding->set != 0)
		snprintf(set, sizeof(set), ",set=%u", binding->set);
	return check_change(link, link_ask(link, "/rdma/set/bind", ",qpn=%u%s", binding->qpn, set));
}

static int qp_bind_command(struct session *session)
{
	struct binding binding = {0};
	char *device;

	if (parse_binding(session, &device, &binding) < 0)
		return -EINVAL;
	if (binding.qpn == 0)
		return expect_word(session, "lqpn");
	return act_on_links(session, device, bind_qp, &binding);
}

static bool has_left_set(struct link *link, uint32_t qpn, uint32_t set)
{
	uint64_t from = qpn;
	json_t *page = link_page(link, QP_LIST, &from);
	bool has_left = page != NULL && control_get_number(item_of(page, qpn), "set") != set;

	json_decref(page);
	return has_left;
}

/* When a whole set is unbound, a QP that has gone or left the set meanwhile is no failure. */
static int unbind_qp(struct link *link, const struct binding *binding, uint32_t qpn)
{
	json_t *reply = link_ask(link, "/rdma/set/unbind", ",qpn=%u", qpn);

	if (reply == NULL && binding->qpn == 0 && link->instance->result == -EINVAL &&
	    has_left_set(link, qpn, binding->set))
		return 0;
	return check_change(link, reply);
}

static int unbind_qps(struct session *session, struct link *link, void *argument)
{
	const struct binding *binding = argument;
	bool found = false;
	json_t *members;
	char set[CONTROL_NUMBER_LENGTH];
	int result = 0;
	json_t *qpn;
	size_t index;

	if (binding->set == 0)
		return unbind_qp(link, binding, binding->qpn);
	members = link_set_members(link);
	if (members == NULL)
		return report_link_error(link);
	snprintf(set, sizeof(set), "%u", binding->set);
	json_array_foreach (json_object_get(members, set), index, qpn) {
		if (result == 0 && (binding->qpn == 0 || binding->qpn == json_integer_value(qpn))) {
			result = unbind_qp(link, binding, json_integer_value(qpn));
			found = true;
		}
	}
	json_decref(members);
	if (found)
		return result;
	if (binding->qpn == 0)
		return report_error("%s has no set %s", link->name, set);
	return report_error("%s has no QP %u in set %s", link->name, binding->qpn, set);
}

static int qp_unbind_command(struct session *session)
{
	struct binding binding = {0};
	char *device;

	if (parse_binding(session, &device, &binding) < 0)
		return -EINVAL;
	if (binding.qpn == 0 && binding.set == 0)
		return expect_word(session, "cntn");
	return act_on_links(session, device, unbind_qps, &binding);
}

int qp_command(struct session *session)
{
	if (accept_word(session, "show") || accept_word(session, "list"))
		return qp_show_command(session);
	if (accept_word(session, "mode"))
		return qp_mode_command(session);
	if (accept_word(session, "set"))
		return qp_set_command(session);
	if (accept_word(session, "bind"))
		return qp_bind_command(session);
	if (accept_word(session, "unbind"))
		return qp_unbind_command(session);
	return qp_show_command(session);
}
