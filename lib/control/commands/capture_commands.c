/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that starts and stops a capture. */
#include <errno.h>
#include <string.h>

#include "call.h"

static json_t *describe_capture(struct uroce_capture *capture)
{
	static const char *const states[] = {
		[UROCE_CAPTURE_OFF] = "off",
		[UROCE_CAPTURE_ON] = "on",
		[UROCE_CAPTURE_FULL] = "full",
		[UROCE_CAPTURE_FAILED] = "failed",
	};
	struct uroce_capture_status status;
	json_t *reply = json_object();

	uroce_capture_query(capture, &status);
	control_set_string(reply, "state", states[status.state]);
	control_set_number(reply, "frames", status.frames);
	control_set_number(reply, "missed", status.missed);
	control_set_number(reply, "bytes", status.bytes);
	if (status.error != 0)
		control_set_string(reply, "reason", strerror(-status.error));
	return reply;
}

static json_t *start_capture(struct control_call *call, struct uroce_capture *capture)
{
	const struct uroce_capture_settings settings = {
		.path = control_arg(call, "file")->text,
		.snaplen = control_number(call, "snaplen"),
		.max = control_number(call, "max"),
	};
	int error = uroce_device_count_error(call->device, uroce_capture_start(capture, &settings));
	char path[64];

	if (error == -EBUSY)
		return control_fail(call, "%s is being captured already: turn that off first",
				    control_device_name(call->device));
	if (error != 0)
		return control_fail(call, "can't create '%s': %s",
				    control_escape(settings.path, path, sizeof(path)),
				    error == -EEXIST ? "it exists, and a capture overwrites nothing"
						     : strerror(-error));
	control_wait_for_next_step(call->device);
	return describe_capture(capture);
}

static json_t *capture_device(struct control_call *call)
{
	struct uroce_capture *capture = call_wrappers(call).capture;
	bool has_file = control_given(call, "file");

	if (capture == NULL)
		return control_fail(call, "%s can't be captured",
				    control_device_name(call->device));
	if (has_file && control_number(call, "off"))
		return control_fail(call, "give either off or a file");
	if (has_file)
		return start_capture(call, capture);
	if (control_given(call, "snaplen") || control_given(call, "max"))
		return control_fail(call, "missing parameter 'file': snaplen and max go with one");
	if (control_number(call, "off"))
		uroce_capture_stop(capture);
	return describe_capture(capture);
}

const struct control_command control_capture_commands[] = {
	{
		.path = "/rdma/capture",
		.syntax = "capture DEVICE [FILE]",
		.help = "Write a device's frames to a pcap file",
		.params = CONTROL_PARAMS(
			CONTROL_DEVICE_PARAM, {"off", CONTROL_SWITCH, .help = "Complete the file"},
			{"file", CONTROL_PATH, .help = "A file that does not exist yet"},
			{"snaplen", .max = UINT32_MAX,
			 .help = "Bytes to keep of each frame; 0 is all"},
			{"max", .min = UROCE_CAPTURE_MIN_MAX, .max = UINT64_MAX,
			 .default_number = UROCE_CAPTURE_DEFAULT_MAX,
			 .help = "Bytes at which to stop"}),
		.handler = capture_device,
		.runs_on = CONTROL_ON_ONLY_PROCESS,
	},
	{0},
};
