/* SPDX-License-Identifier: BSD-3-Clause */
/* Users of the connection manager, and MADs that are built and parsed without lib/wire. */
#include "sim_cm.h"

#include "capture.h"

static void add_word(char *text, size_t size, const char *word)
{
	size_t used = strlen(text);

	snprintf(text + used, size - used, "%s%s", used > 0 ? " " : "", word);
}

void sim_record_event(const struct uroce_cm_event *event)
{
	static const char *const names[] = {
		[UROCE_CM_REQUEST] = "request",
		[UROCE_CM_REPLY] = "reply",
		[UROCE_CM_ESTABLISHED] = "established",
		[UROCE_CM_REJECTED] = "rejected",
		[UROCE_CM_UNREACHABLE] = "unreachable",
		[UROCE_CM_DISCONNECTED] = "disconnected",
		[UROCE_CM_TIME_WAIT_EXIT] = "time_wait_exit",
	};
	struct sim_cm_user *user = event->context;

	add_word(user->events, sizeof(user->events), names[event->type]);
	if (event->type == UROCE_CM_REQUEST)
		user->id = event->id;
	assert_ptr_equal(event->id, user->id);
	if (event->data_length > 0) {
		user->data_length = event->data_length;
		memcpy(user->data, event->data, event->data_length);
	}
	user->reject_reason = event->reject_reason;
	snprintf(user->detail, sizeof(user->detail), "%s", event->detail ?: "");
	if (user->auto_answer && event->type == UROCE_CM_REQUEST)
		sim_accept(user);
	if (user->auto_answer && event->type == UROCE_CM_REPLY)
		assert_ok(uroce_cm_establish(user->id));
}

struct uroce_cm *sim_cm(const struct sim_node *node)
{
	return uroce_device_cm(node->device);
}

struct uroce_cm_listener *sim_listen(struct sim *sim, struct sim_cm_user *server)
{
	struct uroce_cm_listener *listener;

	assert_ok(uroce_cm_listen(sim_cm(sim->b), SIM_PORT, sim_record_event, server, &listener));
	return listener;
}

int sim_try_connect(struct sim *sim, struct sim_cm_user *client)
{
	struct uroce_cm_path path = {sim_host_addr(&sim->b->host), SIM_PORT, .timeout = 16,
				     .retry = 7};
	struct uroce_cm_params params = {.qpn = 0x27};

	return uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, client,
				&client->id);
}

void sim_accept(struct sim_cm_user *server)
{
	assert_ok(uroce_cm_accept(server->id, &(struct uroce_cm_params){.qpn = 0x3d}));
}

struct sim_mad sim_rxe_mad(const char *capture, unsigned int index)
{
	struct captured *frames;
	struct sim_mad mad;

	assert_true(index < capture_read(capture, &frames));
	memcpy(&mad, frames[index].data + frame_l4_offset(frames[index].data) + 28, sizeof(mad));
	return mad;
}

struct sim_mad sim_logged_mad(const struct sim_lane *lane, unsigned int index)
{
	struct sim_mad mad;

	assert_true(index < lane->count);

	const struct sim_packet *packet = &lane->log[index]->packet;

	assert_int_equal(packet->opcode, UD_SEND_ONLY);
	assert_int_equal(packet->dest_qpn, 1);
	assert_int_equal(packet->source_qpn, 1);
	assert_int_equal(packet->qkey, 0x80010000);
	assert_int_equal(packet->length, sizeof(mad));
	assert_int_equal(get_be(packet->payload, 8), 0x0107020300000000);
	memcpy(&mad, packet->payload, sizeof(mad));
	return mad;
}

struct sim_mad sim_answer(const struct sim_mad *question, uint16_t attribute, uint32_t local_id)
{
	struct sim_mad mad = {0};

	memcpy(mad.bytes, question->bytes, MAD_ATTRIBUTE);
	put_be(mad.bytes + MAD_ATTRIBUTE, 2, attribute);
	put_be(mad.bytes + MAD_LOCAL_ID, 4, local_id);
	memcpy(mad.bytes + MAD_REMOTE_ID, question->bytes + MAD_LOCAL_ID, 4);
	return mad;
}

void sim_make_mad(struct sim_bytes *frame, const struct sim_node *to, const struct sim_mad *mad)
{
	sim_make(frame, to,
		 (struct sim_packet){UD_SEND_ONLY, .ack_request = true, .dest_qpn = 1,
				     .source_qpn = 1, .qkey = 0x80010000, .payload = mad->bytes,
				     .length = sizeof(*mad)});
}

void sim_inject_mad(struct sim_node *to, const struct sim_mad *mad)
{
	struct sim_bytes frame;

	sim_make_mad(&frame, to, mad);
	sim_inject_frame(to, &frame);
}

const char *sim_mads(const struct sim_lane *lane)
{
	static const char *const names[] = {"req",  "mra",  "rej",	"rep",	   "rtu",
					    "dreq", "drep", "sidr_req", "sidr_rep"};
	static char text[256];

	text[0] = '\0';
	for (unsigned int i = 0; i < lane->count; i++) {
		unsigned int attribute = get_be(sim_logged_mad(lane, i).bytes + MAD_ATTRIBUTE, 2);

		assert_in_range(attribute, REQ, SIDR_REP);
		add_word(text, sizeof(text), names[attribute - REQ]);
	}
	return text;
}
