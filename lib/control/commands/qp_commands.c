/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that list QPs, describe one, and list the event log. */
#include "call.h"

#define QPS_AT_ONCE 64

static void set_addr(json_t *object, const char *key, const struct uroce_addr *addr)
{
	char text[UROCE_ADDR_STRLEN];

	control_set_string(object, key,
			   uroce_addr_is_none(addr) ? "" : uroce_addr_format(addr, text));
}

static json_t *summarise_qp(const struct uroce_device_info *device,
			    const struct uroce_qp_summary *qp)
{
	json_t *item = json_object();

	control_set_string(item, "type", uroce_qp_type_name(qp->type));
	control_set_string(item, "state", uroce_qp_state_name(qp->state));
	control_set_number(item, "pid", qp->pid);
	control_set_number(item, "lcore", device->lcores[qp->engine]);
	control_set_number(item, "set", qp->set);
	set_addr(item, "peer", &qp->peer);
	control_set_number(item, "peer_qpn", qp->peer_qpn);
	for (unsigned int i = 0; uroce_qp_counter_name(i) != NULL; i++)
		control_set_number(item, uroce_qp_counter_name(i), qp->counters[i]);
	return item;
}

static json_t *list_qps(struct control_call *call)
{
	uint64_t from = control_number(call, "from");
	struct uroce_qp_summary qps[QPS_AT_ONCE];
	struct uroce_device_info device;
	struct control_page page = {0};
	unsigned int count = QPS_AT_ONCE;

	uroce_device_query(call->device, &device);
	while (count == QPS_AT_ONCE && from <= CONTROL_MAX_QPN && !page.full) {
		count = uroce_device_list_qps(call->device, from, qps, QPS_AT_ONCE);
		for (unsigned int i = 0; i < count && !page.full; i++) {
			control_page_add(&page, qps[i].qpn, NULL, summarise_qp(&device, &qps[i]));
			from = qps[i].qpn + 1;
		}
	}
	return control_page_list(&page);
}

static void add_attributes(json_t *reply, const struct uroce_qp_attr *attr)
{
	set_addr(reply, "source", &attr->source);
	control_set_number(reply, "mtu", attr->mtu);
	control_set_number(reply, "access", attr->access);
	control_set_number(reply, "timeout", attr->timeout);
	control_set_number(reply, "retry", attr->retry);
	control_set_number(reply, "rnr_retry", attr->rnr_retry);
	control_set_number(reply, "min_rnr_timer", attr->min_rnr_timer);
	control_set_number(reply, "max_rd_atomic", attr->max_rd_atomic);
	control_set_number(reply, "max_dest_rd_atomic", attr->max_dest_rd_atomic);
	control_set_number(reply, "dscp", attr->traffic_class >> 2);
	control_set_number(reply, "hop_limit", attr->hop_limit);
	control_set_number(reply, "flow_label", attr->flow_label);
	control_set_number(reply, "sq_psn", attr->sq_psn);
	control_set_number(reply, "rq_psn", attr->rq_psn);
}

static json_t *describe_qp(struct control_call *call)
{
	uint32_t qpn = control_number(call, "qpn");
	struct uroce_device_info device;
	struct uroce_qp_summary summary;
	struct uroce_qp_status status;
	json_t *reply;

	uroce_device_query(call->device, &device);
	if (uroce_device_query_qp(call->device, qpn, &summary, &status) < 0)
		return control_fail(call, "%s has no QP with qpn %u", device.name, qpn);
	reply = summarise_qp(&device, &summary);
	add_attributes(reply, &status.attr);
	control_set_number(reply, "unacked_psn", status.unacked_psn);
	control_set_number(reply, "window", status.window);
	control_set_number(reply, "sends_queued", status.sends_queued);
	control_set_number(reply, "receives_queued", status.receives_queued);
	control_set_number(reply, "round_trip_ns", status.round_trip_ns);
	control_set_number(reply, "rate", status.rate_kbps * 1000);
	control_set_number(reply, "qkey", status.attr.qkey);
	control_set_string(reply, "reason", status.reason);
	control_set_string(reply, "detail", status.detail);
	return reply;
}

static json_t *describe_event(const struct uroce_event *event)
{
	json_t *item = control_number_reply("time", event->time_ms);

	control_set_number(item, "pid", event->pid);
	control_set_number(item, "qpn", event->qpn);
	control_set_string(item, "reason", event->reason);
	control_set_string(item, "detail", event->detail);
	return item;
}

static json_t *list_events(struct control_call *call)
{
	struct control_page page = {0};
	struct uroce_event event;

	for (uint64_t from = control_number(call, "from");
	     !page.full && uroce_device_list_events(call->device, from, &event, 1) != 0;
	     from = event.sequence + 1)
		control_page_add(&page, event.sequence, NULL, describe_event(&event));
	return control_page_list(&page);
}

const struct control_command control_qp_commands[] = {
	{
		.path = "/rdma/qp/list",
		.syntax = "show qps DEVICE",
		.help = "List a device's QPs",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_qps,
		.columns = "qpn type state lcore? peer peer_qpn? sent_pkts rcvd_pkts",
	},
	{
		.path = "/rdma/qp/info",
		.syntax = "show qp DEVICE QPN",
		.help = "Describe a QP, and why it failed",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_QPN_PARAM),
		.handler = describe_qp,
		.runs_on = CONTROL_ON_QP_OWNER,
	},
	{
		.path = "/rdma/events",
		.syntax = "show events DEVICE",
		.help = "List why QPs failed, also those that are gone",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM, CONTROL_FROM_PARAM),
		.handler = list_events,
		.columns = "event time qpn reason detail",
	},
	{0},
};
