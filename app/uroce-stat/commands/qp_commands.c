/* SPDX-License-Identifier: BSD-3-Clause */
/* qp mode, set, bind and unbind: which QPs are in which counter sets. */
#include <errno.h>
#include <string.h>

#include "session.h"

/* By a mask of criteria: 1 for the type, and 2 for the process. */
static const char *const our_modes[] = {"off", "type", "pid", "type+pid"};
static const char *const shown_modes[] = {"qp auto off", "qp auto type on", "qp auto pid on",
					  "qp auto type,pid on"};
#define ALL_CRITERIA 3

struct mode_change {
	unsigned int criteria;
	bool on;
};

/* Each is 0 unless given. */
struct binding {
	uint32_t qpn;
	uint32_t set;
};

static int read_mode(struct link *link)
{
	json_t *reply = link_get(link, "/rdma/set/mode");
	int mode = ALL_CRITERIA;

	if (reply == NULL)
		return link_failed(link);
	while (mode > 0 && strcmp(our_modes[mode], text_of(reply, "auto")) != 0)
		mode--;
	json_decref(reply);
	return mode;
}

static int show_mode(struct session *session, struct link *link, void *unused)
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

static int mode_of_links(struct session *session)
{
	char *device;

	return take_link(session, &device) < 0 ? -EINVAL
					       : act_on_links(session, device, show_mode, NULL);
}

static int change_mode(struct session *session, struct link *link, void *argument)
{
	const struct mode_change *change = argument;
	int mode = change->on ? (int)change->criteria : read_mode(link);

	if (mode < 0)
		return mode;
	if (!change->on)
		mode &= ~change->criteria;
	return link_changed(link, link_ask(link, "/rdma/set/mode", ",auto=%s", our_modes[mode]));
}

static int take_mode_change(struct session *session, struct mode_change *change)
{
	char *criteria = take_value(session, "the criteria: type, pid, type,pid or off");

	if (criteria == NULL)
		return -EINVAL;
	if (abbreviates(criteria, "off")) {
		change->criteria = ALL_CRITERIA;
		return 0;
	}
	while (criteria != NULL) {
		const char *criterion = control_trim(strsep(&criteria, ","));

		if (strcasecmp(criterion, "type") == 0)
			change->criteria |= 1;
		else if (strcasecmp(criterion, "pid") == 0)
			change->criteria |= 2;
		else
			return complain("unknown auto mode '%s': use type, pid, type,pid or off",
					CONTROL_QUOTE(criterion));
	}
	change->on = take_word(session, "on");
	return change->on || take_word(session, "off") ? 0 : expect_word(session, "on");
}

static int set_mode(struct session *session)
{
	struct mode_change change = {0};
	char *device;

	if (expect_link(session, &device) < 0)
		return -EINVAL;
	if (*session->words == NULL)
		return act_on_links(session, device, show_mode, NULL);
	if (expect_word(session, "auto") < 0 || take_mode_change(session, &change) < 0)
		return -EINVAL;
	session->fleet.prepares = true;
	return act_on_links(session, device, change_mode, &change);
}

static int take_number(struct session *session, const char *key, uint32_t *number)
{
	const struct control_param param = {.key = key, .min = 1, .max = UINT32_MAX};
	const char *text = take_value(session, "the number");
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (text == NULL)
		return -EINVAL;
	if (control_parse_value(&param, text, &value, error) < 0)
		return complain("%s", error);
	*number = value.number;
	return 0;
}

static int take_binding(struct session *session, char **device, struct binding *binding)
{
	int result = expect_link(session, device);

	while (result == 0 && *session->words != NULL) {
		if (binding->qpn == 0 && take_word(session, "lqpn"))
			result = take_number(session, "lqpn", &binding->qpn);
		else if (binding->set == 0 && take_word(session, "cntn"))
			result = take_number(session, "cntn", &binding->set);
		else
			result = expect_end(session);
	}
	return result;
}

static int bind_qp(struct session *session, struct link *link, void *argument)
{
	const struct binding *binding = argument;
	char set[24] = "";

	if (binding->set != 0)
		snprintf(set, sizeof(set), ",set=%u", binding->set);
	return link_changed(link, link_ask(link, "/rdma/set/bind", ",qpn=%u%s", binding->qpn, set));
}

static int bind_words(struct session *session)
{
	struct binding binding = {0};
	char *device;

	if (take_binding(session, &device, &binding) < 0)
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

/* Where a whole set is meant, a QP that has gone or left meanwhile is done. */
static int unbind_qp(struct link *link, const struct binding *binding, uint32_t qpn)
{
	json_t *reply = link_ask(link, "/rdma/set/unbind", ",qpn=%u", qpn);

	if (reply == NULL && binding->qpn == 0 && link->instance->result == -EINVAL &&
	    has_left_set(link, qpn, binding->set))
		return 0;
	return link_changed(link, reply);
}

static int unbind_qps(struct session *session, struct link *link, void *argument)
{
	const struct binding *binding = argument;
	bool found = false;
	json_t *members;
	char set[24];
	int result = 0;
	json_t *qpn;
	size_t index;

	if (binding->set == 0)
		return unbind_qp(link, binding, binding->qpn);
	members = link_set_members(link);
	if (members == NULL)
		return link_failed(link);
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
		return complain("%s has no set %s", link->name, set);
	return complain("%s has no QP %u in set %s", link->name, binding->qpn, set);
}

static int unbind_words(struct session *session)
{
	struct binding binding = {0};
	char *device;

	if (take_binding(session, &device, &binding) < 0)
		return -EINVAL;
	if (binding.qpn == 0 && binding.set == 0)
		return expect_word(session, "cntn");
	return act_on_links(session, device, unbind_qps, &binding);
}

int qp_command(struct session *session)
{
	if (take_word(session, "show") || take_word(session, "list"))
		return qp_show_command(session);
	if (take_word(session, "mode"))
		return mode_of_links(session);
	if (take_word(session, "set"))
		return set_mode(session);
	if (take_word(session, "bind"))
		return bind_words(session);
	if (take_word(session, "unbind"))
		return unbind_words(session);
	return qp_show_command(session);
}
