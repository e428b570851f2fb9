/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that add, start, stop, delete, evict and list flows. */
#include <inttypes.h>

#include "flow_commands.h"
#include "wire/roce.h"

#define FLOWS_AT_ONCE 32
#define SIZES_LENGTH ((size_t)FLOW_MAX_SIZES * CONTROL_NUMBER_LENGTH)

_Static_assert(CONTROL_MAX_LIST <= FLOW_MAX_SIZES, "a flow takes the longest list");

static const char *const ops[FLOW_OP_COUNT + 1] = {
	[FLOW_SEND] = "send",		[FLOW_WRITE] = "write",	      [FLOW_READ] = "read",
	[FLOW_FETCH_ADD] = "fetch_add", [FLOW_CMP_SWAP] = "cmp_swap", [FLOW_PINGPONG] = "pingpong",
};

/* The names of the QP types, from UROCE_QP_RC on. */
static const char *const types[] = {"rc", "uc", "ud", NULL};

static const char *const faults[FLOW_FAULT_COUNT + 1] = {
	[FLOW_FAULT_NONE] = "none",
	[FLOW_FAULT_BAD_KEY] = "bad_key",
	[FLOW_FAULT_NO_RECEIVE] = "no_receive",
};

static const char *const states[] = {
	[FLOW_CONNECTING] = "connecting", [FLOW_READY] = "ready",
	[FLOW_RUNNING] = "running",	  [FLOW_DONE] = "done",
	[FLOW_FAILED] = "failed",
};

/* clang-format off */
static const struct control_param add_params[] = {
	CONTROL_DEVICE_PARAM,
	{"to", CONTROL_ADDR, .required = true, .help = "The listening peer"},
	{"op", CONTROL_CHOICE, .required = true, .choices = ops, .help = "The operation"},
	{"type", CONTROL_CHOICE, .choices = types, .help = "The QPs' transport"},
	{"size", CONTROL_NUMBERS, .max = FLOW_MAX_SIZE, .default_number = 64,
	 .help = "Bytes in a message"},
	{"count", .min = 1, .max = UINT64_MAX, .help = "Messages over all its QPs"},
	{"seconds", CONTROL_SECONDS, .min = 1000, .max = CONTROL_MAX_SECONDS,
	 .help = "How long it runs, in place of count"},
	{"warmup", CONTROL_SECONDS, .max = CONTROL_MAX_SECONDS,
	 .help = "How long it runs before it begins to count"},
	{"both", CONTROL_FLAG, .help = "The peer sends the same back"},
	{"qps", .min = 1, .max = FLOW_MAX_QPS, .default_number = 1, .help = "QPs, spread over the lcores"},
	{"depth", .min = 1, .max = FLOW_MAX_DEPTH, .help = "Messages in flight on each QP"},
	{"lcore", .max = RTE_MAX_LCORE - 1, .help = "Where the first QP runs"},
	{"peer_lcore", .max = FLOW_MAX_PEER_LCORE, .help = "Where its other end runs"},
	{"rate", .min = 1, .max = FLOW_MAX_RATE, .help = "Messages a second"},
	{"pace", .min = 1, .max = UINT32_MAX / 1000, .help = "The most that each QP sends, in Mb/s"},
	{"timeout", .max = 31, .default_number = 16, .help = "Wait 4.096 us << this for an ACK; 0: for ever"},
	{"retry", .max = 7, .default_number = 7, .help = "Retries after a timeout"},
	{"rnr_retry", .max = 7, .default_number = 7, .help = "Retries after an RNR NAK; 7: for ever"},
	{"dscp", .max = 63, .help = "The packets' DSCP"},
	{"sport", .min = ROCE_MIN_SOURCE_PORT, .max = UINT16_MAX, .help = "The packets' UDP source port"},
	{"fault", CONTROL_CHOICE, .choices = faults, .help = "An error to cause on purpose"},
	{"mtu", .min = 256, .max = 4096, .help = "The RoCE MTU, a power of two"},
	{"buffer", .min = 1, .max = FLOW_MAX_BUFFER, .help = "Bytes of memory at each end"},
	{"verify", CONTROL_FLAG, .help = "Check every message where it lands"},
	{"odp", CONTROL_FLAG, .help = "Map both buffers' pages on demand"},
	{"prefetch", CONTROL_FLAG, .help = "The same, but prefetch them before the start"},
	{0},
};
/* clang-format on */

static const struct control_param id_params[] = {
	{"id", CONTROL_ID, .required = true, .default_number = CONTROL_ALL, .help = "The flow"},
	{0},
};

static int lcore_of(const struct control_call *call, const char *key)
{
	return control_given(call, key) ? (int)control_number(call, key) : FLOW_ANY_LCORE;
}

static struct flow_sizes sizes_of(const struct control_call *call)
{
	struct control_numbers list = {0};
	struct flow_sizes sizes = {0};

	if (control_given(call, "size"))
		control_split_numbers(control_arg(call, "size")->text, &list);
	if (list.count < 2)
		return sizes;
	sizes.is_range = list.is_range;
	for (; sizes.count < list.count; sizes.count++)
		sizes.bytes[sizes.count] = list.numbers[sizes.count];
	return sizes;
}

static json_t *add_flow(struct control_call *call)
{
	const struct flow_params params = {
		.device = call->device,
		.to = control_arg(call, "to")->addr,
		.op = control_number(call, "op"),
		.type = UROCE_QP_RC + control_number(call, "type"),
		.pace_kbps = control_number(call, "pace") * 1000,
		.size = control_number(call, "size"),
		.sizes = sizes_of(call),
		.count = control_number(call, "count"),
		.duration_ns = control_number(call, "seconds"),
		.warmup_ns = control_number(call, "warmup"),
		.both = control_number(call, "both"),
		.qps = control_number(call, "qps"),
		.depth = control_number(call, "depth"),
		.lcore = lcore_of(call, "lcore"),
		.peer_lcore = lcore_of(call, "peer_lcore"),
		.rate = control_number(call, "rate"),
		.timeout = control_number(call, "timeout"),
		.retry = control_number(call, "retry"),
		.rnr_retry = control_number(call, "rnr_retry"),
		.dscp = control_number(call, "dscp"),
		.source_port = control_number(call, "sport"),
		.fault = control_number(call, "fault"),
		.mtu = control_number(call, "mtu"),
		.buffer = control_number(call, "buffer"),
		.verify = control_number(call, "verify"),
		.odp = control_number(call, "odp"),
		.prefetch = control_number(call, "prefetch"),
	};
	char error[FLOW_ERROR_LENGTH];
	uint64_t id;

	if (params.count != 0 && params.duration_ns != 0)
		return control_fail(call, "count and seconds exclude each other: give one");
	if ((params.mtu & (params.mtu - 1)) != 0)
		return control_fail(call, "mtu '%u' is not valid: use 256, 512, 1024, 2048 or 4096",
				    params.mtu);
	if (flow_add(&params, &id, error) < 0)
		return control_fail(call, "%s", error);
	return control_number_reply("id", id);
}

static json_t *act_on_flows(struct control_call *call, int (*act)(uint64_t id))
{
	uint64_t id = control_number(call, "id");
	int count = act(id == CONTROL_ALL ? FLOW_ALL : id);

	if (count < 0)
		return control_fail(call, "no flow has id %" PRIu64, id);
	return control_number_reply("flows", count);
}

static json_t *start_flows(struct control_call *call)
{
	return act_on_flows(call, flow_start);
}

static json_t *stop_flows(struct control_call *call)
{
	return act_on_flows(call, flow_stop);
}

static json_t *delete_flows(struct control_call *call)
{
	return act_on_flows(call, flow_delete);
}

static json_t *evict_flows(struct control_call *call)
{
	json_t *reply = act_on_flows(call, flow_evict);

	if (reply == NULL || control_get_number(reply, "flows") != 0 ||
	    control_number(call, "id") == CONTROL_ALL)
		return reply;
	json_decref(reply);
	return control_fail(call, "that flow's buffers are not on demand: add it with odp=1");
}

/* As `size` takes them. */
static const char *format_sizes(const struct flow_params *params, char text[SIZES_LENGTH])
{
	const struct flow_sizes *sizes = &params->sizes;
	char number[CONTROL_NUMBER_LENGTH];

	control_format_size(sizes->count != 0 ? sizes->bytes[0] : params->size, text);
	for (uint32_t i = 1; i < sizes->count; i++)
		control_append(text, SIZES_LENGTH, "%c%s", sizes->is_range ? '-' : ',',
			       control_format_size(sizes->bytes[i], number));
	return text;
}

static void add_settings(json_t *item, const struct flow_params *params)
{
	char sizes[SIZES_LENGTH];
	char to[UROCE_ADDR_STRLEN];

	control_set_string(item, "device", control_device_name(params->device));
	control_set_string(item, "to", uroce_addr_format(&params->to, to));
	control_set_string(item, "op", ops[params->op]);
	control_set_string(item, "type", types[params->type - UROCE_QP_RC]);
	control_set_number(item, "size", params->size);
	control_set_string(item, "sizes", format_sizes(params, sizes));
	control_set_number(item, "count", params->count);
	control_set_number(item, "duration_ns", params->duration_ns);
	control_set_number(item, "warmup_ns", params->warmup_ns);
	control_set_number(item, "both", params->both);
	control_set_number(item, "qps", params->qps);
	control_set_number(item, "depth", params->depth);
	control_set_number(item, "sport", params->source_port);
	control_set_number(item, "mtu", params->mtu);
	control_set_number(item, "buffer", params->buffer);
	control_set_number(item, "verify", params->verify);
	control_set_number(item, "odp", params->odp || params->prefetch);
}

static json_t *describe_flow(const struct flow_report *report)
{
	json_t *item = json_object();

	control_set_string(item, "state", states[report->state]);
	control_set_string(item, "reason", report->reason);
	control_set_number(item, "active", report->active);
	control_set_number(item, "runs", report->runs);
	control_set_number(item, "messages", report->totals.messages);
	control_set_number(item, "bytes", report->totals.bytes);
	control_set_number(item, "received", report->totals.received);
	control_set_number(item, "lost", report->totals.lost);
	control_set_number(item, "reverse_messages", report->reverse.messages);
	control_set_number(item, "reverse_bytes", report->reverse.bytes);
	control_set_number(item, "errors", report->totals.errors);
	control_set_number(item, "verify_errors", report->totals.verify_errors);
	control_set_number(item, "elapsed_ns", report->totals.elapsed_ns);
	control_set_number(item, "lat_p50_ns", report->lat_p50_ns);
	control_set_number(item, "lat_p90_ns", report->lat_p90_ns);
	control_set_number(item, "lat_p99_ns", report->lat_p99_ns);
	control_set_number(item, "lat_p999_ns", report->lat_p999_ns);
	control_set_number(item, "lat_max_ns", report->lat_max_ns);
	add_settings(item, &report->params);
	return item;
}

static json_t *show_flow(struct control_call *call)
{
	uint64_t id = control_number(call, "id");
	struct flow_report report;

	if (flow_list(id, &report, 1) == 0 || report.id != id)
		return control_fail(call, "no flow has id %" PRIu64, id);
	return describe_flow(&report);
}

static json_t *list_flows(struct control_call *call)
{
	uint64_t from = control_number(call, "from");
	struct flow_report reports[FLOWS_AT_ONCE];
	struct control_page page = {0};
	unsigned int count = FLOWS_AT_ONCE;

	while (count == FLOWS_AT_ONCE && !page.full) {
		count = flow_list(from, reports, FLOWS_AT_ONCE);
		for (unsigned int i = 0; i < count && !page.full; i++) {
			control_page_add(&page, reports[i].id, NULL, describe_flow(&reports[i]));
			from = reports[i].id + 1;
		}
	}
	return control_page_list(&page);
}

json_t *flow_commands_list(const struct control *control)
{
	struct control_call call;

	control_parse_params(&call, control, control_find(control, "/rdma/flow/list"),
			     (char[]){""});
	return control_run_all(&call);
}

const struct control_command flow_commands[] = {
	{
		.path = "/rdma/flow/add",
		.syntax = "flow add DEVICE",
		.help = "Connect a flow to a listening uroce",
		.params = add_params,
		.handler = add_flow,
	},
	{
		.path = "/rdma/flow/start",
		.syntax = "start [ID]",
		.help = "Start a flow, or all",
		.params = id_params,
		.handler = start_flows,
	},
	{
		.path = "/rdma/flow/stop",
		.syntax = "stop [ID]",
		.help = "Stop a flow, or all",
		.params = id_params,
		.handler = stop_flows,
	},
	{
		.path = "/rdma/flow/del",
		.syntax = "flow del ID",
		.help = "Delete a flow, or all, at both ends",
		.params = id_params,
		.handler = delete_flows,
	},
	{
		.path = "/rdma/flow/evict",
		.syntax = "flow evict ID",
		.help = "Take away the pages of an on-demand flow, or of all, to see them fault "
			"again",
		.params = id_params,
		.handler = evict_flows,
	},
	{
		.path = "/rdma/flow/list",
		.syntax = "show flows",
		.help = "List the flows and their results",
		.params = CONTROL_PARAMS(CONTROL_FROM_PARAM),
		.handler = list_flows,
	},
	{
		.path = "/rdma/flow/info",
		.syntax = "show flow ID",
		.help = "Describe a flow, with all its results",
		.params = CONTROL_PARAMS(
			{"id", .required = true, .max = UINT64_MAX, .help = "The flow"}),
		.handler = show_flow,
	},
	{0},
};
