/* SPDX-License-Identifier: BSD-3-Clause */
/* Replays a capture against one device, and lists the fields in which it may differ from rxe. */
#include "replay.h"

#include <limits.h>

#include "capture.h"
#include "sim_cm.h"

#define RXE_COUNTERS 15

/* Offsets from the UDP header. */
enum {
	BTH = 8,
	BTH_DEST_QPN = BTH + 5,
	BTH_ACK_REQUEST = BTH + 8,
	BTH_PSN = BTH + 9,
	EXTENSION = BTH + 12,
	RETH_KEY = EXTENSION + 8, /* an atomic's too */
	DETH_SOURCE_QPN = EXTENSION + 5,
	MAD = EXTENSION + 8,
};

/* The fields of messages that each sender chooses for itself. */
static const struct {
	uint16_t message;
	unsigned int offset, size;
	const char *what;
} sender_fields[] = {
	{REQ, 40, 8, "the GUID, which comes from the MAC"},
	{REQ, 67, 1, "how long the peer may take to answer: 268 ms, for rxe's 4.3 s"},
	{REQ, 68, 4, "the starting PSN, which is random, and how long we may take"},
	{REQ, 112, 4, "the flow label, which is random, and the packet rate, which RoCE ignores"},
	{REQ, 166, 2, "the source port"},
	{REP, 44, 3, "the starting PSN"},
	{REP, 50, 1, "the longest delay of an ACK, and that we have no path migration"},
	{REP, 52, 8, "the GUID"},
	{SIDR_REQ, 42, 2, "the source port"},
};

static FILE *open_counters_file(const struct replay *replay)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s.counters.txt", CAPTURES, replay->name);
	file = fopen(path, "r");
	assert_non_null(file);
	return file;
}

/* The number that follows `word` in the line, or 0. */
static uint64_t number_after(const char *line, const char *word)
{
	const char *at = strstr(line, word);

	return at != NULL ? strtoull(at + strlen(word), NULL, 0) : 0;
}

static void read_info(struct replay *replay)
{
	FILE *file = open_counters_file(replay);
	char line[128];

	while (fgets(line, sizeof(line), file) != NULL && line[0] == '#') {
		struct replay_info *info = &replay->info[number_after(line, "192.0.2.") == 2];

		if (strstr(line, " ran: ") != NULL)
			snprintf(info->command, sizeof(info->command), "%s", strchr(line, ':') + 2);
		info->lost = info->lost ?: number_after(line, ": packet ");
		info->qpn = info->qpn ?: number_after(line, " qpn ");
		info->key = info->key ?: number_after(line, " rkey ");
		info->va = info->va ?: number_after(line, " va ");
	}
	fclose(file);
}

/* Asserts that each of rxe's counters rose by what the capture's file records. */
static void compare_counters(const struct replay *replay)
{
	FILE *file = open_counters_file(replay);
	unsigned int compared = 0;
	char line[128];

	while (fgets(line, sizeof(line), file) != NULL) {
		char *rest = line;
		const char *name = strsep(&rest, " ");
		uint64_t recorded = strtoull(rest, &rest, 10);

		if (name[0] == '#' || strcmp(name, "increase") == 0 ||
		    strcmp(name, "lifespan") == 0)
			continue;
		if (replay->side == REPLAY_SERVER)
			recorded = strtoull(rest, NULL, 10);
		runner_case("%s, side %d, %s", replay->name, replay->side, name);
		assert_int_equal(sim_counter(replay->node, name), recorded);
		compared++;
	}
	fclose(file);
	assert_int_equal(compared, RXE_COUNTERS);
}

void replay_open(void **state, struct replay *replay)
{
	struct sim_config config = {.ipv6 = strncmp(replay->name, "ipv6", 4) == 0};

	replay->sim = sim_restart(state, &config);
	replay->node = &replay->sim->nodes[replay->side];
	runner_case("%s, side %d", replay->name, replay->side);
	read_info(replay);
	sim_impersonate(replay->node->peer);
	sim_endpoints_destroy(replay->node);
}

void replay_move_buffer(struct replay *replay, uint64_t iova)
{
	struct sim_node *node = replay->node;

	uroce_mr_deregister(node->mr);
	assert_ok(uroce_mr_register(node->pd, node->buffer, SIM_BUFFER, iova, SIM_ALL_ACCESS,
				    &node->mr));
	node->iova = iova;
	node->key = uroce_mr_key(node->mr);
}

struct sim_packet replay_packet(const struct replay *replay, unsigned int index)
{
	struct captured *frames;
	struct sim_packet packet;

	assert_true(index < capture_read(replay->name, &frames));
	frame_decode(frames[index].data, frames[index].length, &packet);
	return packet;
}

static void translate_field(uint8_t *field, unsigned int size, uint64_t recorded, uint64_t ours)
{
	if (recorded != 0 && get_be(field, size) == recorded)
		put_be(field, size, ours);
}

/* The communication id and the transaction id are random numbers of whoever begins. */
static void translate_mad(const struct replay *replay, uint8_t *mad)
{
	translate_field(mad + MAD_LOCAL_ID, 4, replay->id.recorded, replay->id.ours);
	translate_field(mad + MAD_REMOTE_ID, 4, replay->id.recorded, replay->id.ours);
	translate_field(mad + MAD_TRANSACTION, 8, replay->transaction.recorded,
			replay->transaction.ours);
}

static void allow_in_mad(struct replay *replay, uint8_t *recorded, const uint8_t *sent)
{
	uint16_t message = get_be(recorded + MAD_ATTRIBUTE, 2);

	if (message == REQ || message == SIDR_REQ) {
		replay->transaction.recorded = get_be(recorded + MAD_TRANSACTION, 8);
		replay->transaction.ours = get_be(sent + MAD_TRANSACTION, 8);
	}
	if (message == REQ || message == SIDR_REQ || message == REP) {
		replay->id.recorded = get_be(recorded + MAD_LOCAL_ID, 4);
		replay->id.ours = get_be(sent + MAD_LOCAL_ID, 4);
	}
	translate_mad(replay, recorded);
	FOR_EACH (field, sender_fields)
		if (field->message == message)
			memcpy(recorded + field->offset, sent + field->offset, field->size);
}

static void allow_in_ip(struct sim_bytes *recorded, const uint8_t *sent, bool has_flow_label)
{
	uint8_t *ip = recorded->data + AT_IP;

	/* Our packets are ECN-capable, for congestion control, but for those of QP 1. */
	if (get_be(sent + frame_l4_offset(sent) + BTH_DEST_QPN, 3) != 1)
		ip[1] |= SIM_ECN_CAPABLE << (frame_is_ipv6(sent) ? 4 : 0);
	/* The id of a packet that may not be fragmented means nothing (RFC 6864). */
	if (!frame_is_ipv6(sent))
		put_be(ip + 4, 2, 0);
	/* The connection manager agreed on a flow label, which rxe leaves out of its packets. */
	else if (has_flow_label)
		put_be(ip + 1, 3, get_be(ip + 1, 3) | (get_be(sent + AT_IP + 1, 3) & 0xfffff));
}

static bool is_middle_of_a_request(uint8_t opcode)
{
	return opcode == SEND_FIRST || opcode == SEND_MIDDLE || opcode == WRITE_FIRST ||
	       opcode == WRITE_MIDDLE;
}

/* A duplicate READ gets a new response, which rxe begins with a Middle packet by mistake. */
static void begin_with_first(struct sim_bytes *recorded, uint8_t *udp)
{
	memmove(udp + EXTENSION + 4, udp + EXTENSION,
		recorded->data + recorded->length - udp - EXTENSION);
	udp[BTH] = READ_FIRST;
	put_be(udp + EXTENSION, 4, ACK << 24 | 1);
	recorded->length += 4;
}

static void allow_differences(struct replay *replay, struct sim_bytes *recorded,
			      const struct sim_record *record)
{
	uint8_t *udp = recorded->data + frame_l4_offset(recorded->data);
	const uint8_t *sent = record->data + frame_l4_offset(record->data);
	bool is_mad = get_be(udp + BTH_DEST_QPN, 3) == 1;
	bool is_datagram = udp[BTH] >= UD_SEND_ONLY;
	bool uses_cm = replay->id.recorded != 0 && !is_datagram;

	allow_in_ip(recorded, record->data, uses_cm);
	/* The source port comes from our own QPN, or from the flow label that the client drew. */
	if (!is_mad && !(uses_cm && replay->side == REPLAY_SERVER))
		memcpy(udp, sent, 2);
	/* A requester may ask for an ACK in mid-message where it likes. */
	if (is_middle_of_a_request(udp[BTH]))
		udp[BTH_ACK_REQUEST] = sent[BTH_ACK_REQUEST];
	if (udp[BTH] == READ_MIDDLE && sent[BTH] == READ_FIRST &&
	    sim_counter(replay->node, "duplicate_request") != 0)
		begin_with_first(recorded, udp);
	if (is_mad) {
		/* Nobody acknowledges a datagram, or reads its PSN. rxe had used QP 1 before. */
		udp[BTH_ACK_REQUEST] = 0;
		memcpy(udp + BTH_PSN, sent + BTH_PSN, 3);
		allow_in_mad(replay, udp + MAD, sent + MAD);
	} else if (is_datagram) {
		put_be(udp + DETH_SOURCE_QPN, 3, replay->node->ep->qpn);
	}
	frame_resize(recorded, recorded->length);
}

static void await_frame(struct replay *replay, struct sim_bytes *recorded,
			const struct sim_packet *packet)
{
	const struct sim_lane *lane = &replay->node->port.out;
	uint64_t deadline = replay->sim->now + 2 * SIM_TIMEOUT;

	if (lane->count == replay->matched) {
		replay->before_send(replay, packet);
		sim_settle(replay->sim);
	}
	while (lane->count == replay->matched) {
		assert_true(replay->sim->now < deadline);
		sim_tick(replay->sim, deadline);
	}

	const struct sim_record *record = lane->log[replay->matched++];

	allow_differences(replay, recorded, record);
	assert_int_equal(record->length, recorded->length);
	assert_memory_equal(record->data, recorded->data, recorded->length);
}

/* QPNs and keys are the device's own. A key that was wrong stays wrong. */
static void deliver_frame(struct replay *replay, struct sim_bytes *frame,
			  const struct sim_packet *packet)
{
	uint8_t *udp = frame->data + frame_l4_offset(frame->data);
	uint32_t right_key = replay->info[replay->side].key ?: packet->key;

	replay->before_arrival(replay, packet);
	if (packet->dest_qpn == 1)
		translate_mad(replay, udp + MAD);
	else
		put_be(udp + BTH_DEST_QPN, 3, replay->node->ep->qpn);
	if (packet->key != 0)
		put_be(udp + RETH_KEY, 4, packet->key ^ right_key ^ replay->node->key);
	frame_mend(frame);
	sim_inject_frame(replay->node, frame);
}

void replay_run(struct replay *replay)
{
	struct captured *frames;
	unsigned int count = capture_read(replay->name, &frames), incoming = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct sim_bytes frame = {frames[i].length, {0}};
		/* A recorded MAC ends like its address. */
		const struct sim_node *from = &replay->sim->nodes[frames[i].data[11] - 1];
		struct sim_packet packet;

		runner_case("%s, side %d, frame %u", replay->name, replay->side, i + 1);
		frame_decode(frames[i].data, frames[i].length, &packet);
		memcpy(frame.data, frames[i].data, frame.length);
		memcpy(frame.data, from->peer->host.mac, 6);
		memcpy(frame.data + 6, from->host.mac, 6);
		if (from == replay->node)
			await_frame(replay, &frame, &packet);
		else if (++incoming != replay->info[replay->side].lost)
			deliver_frame(replay, &frame, &packet);
	}
	sim_advance(replay->sim, 20 * SIM_TIMEOUT);
	assert_int_equal(replay->node->port.out.count, replay->matched);
	compare_counters(replay);
}
