/* SPDX-License-Identifier: BSD-3-Clause */
/* The captures of rping and udaddy. The program's own bytes and requests are the recorded ones. */
#include "replay.h"
#include "sim_cm.h"

#define SEND_AT 0
#define RECEIVE_AT 256
#define RECEIVE_LENGTH 256
#define READ_AT 512
#define UDADDY_QKEY 0x01234567

/* The frame of a recording with the server's first read, in rping. */
#define FIRST_READ 5

static const struct capture {
	const char *name;
	enum uroce_qp_type type;
	uint32_t qpns[2];
	const char *events[2];
} captures[] = {
	{"cm-reject", UROCE_QP_RC, {0x28, 0}, {"rejected", ""}},
	{"cm-rping",
	 UROCE_QP_RC,
	 {0x27, 0x3d},
	 {"reply disconnected time_wait_exit", "request established disconnected time_wait_exit"}},
	{"ipv6-cm-rping",
	 UROCE_QP_RC,
	 {0x2b, 0x41},
	 {"reply disconnected time_wait_exit", "request established disconnected time_wait_exit"}},
	{"cm-udaddy", UROCE_QP_UD, {0x29, 0x3e}, {"reply", "request"}},
};

static const struct capture *capture;
static struct sim_cm_user user;
/* What the latest frame should leave in the buffer. */
static struct {
	const uint8_t *bytes;
	uint32_t offset, length;
} landing;

static struct uroce_cm_params params_of(const struct replay *replay)
{
	return (struct uroce_cm_params){capture->qpns[replay->side], 1, 1, .rnr_retry = 7,
					.qkey = UDADDY_QKEY};
}

static void send_request(struct replay *replay)
{
	struct uroce_cm_path path = {sim_host_addr(&replay->node->peer->host), SIM_PORT,
				     .timeout = 19, .retry = 7, .type = capture->type};
	struct uroce_cm_params params = params_of(replay);

	assert_ok(uroce_cm_connect(sim_cm(replay->node), &path, &params, sim_record_event, &user,
				   &user.id));
}

/* A server's address handle comes from the header of a datagram. */
static void set_ud_peer(struct replay *replay, const struct sim_packet *awaited)
{
	struct uroce_ah_attr back;
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(user.id, &attr);
	if (replay->side == REPLAY_SERVER) {
		assert_ok(uroce_ah_attr_from_grh(replay->node->buffer + RECEIVE_AT, &back));
		attr = (struct uroce_qp_attr){.peer = back.peer, .peer_qpn = awaited->dest_qpn};
	} else {
		assert_int_equal(attr.qkey, UDADDY_QKEY);
	}
	sim_set_ud_peer(replay->node->ep, attr.peer, attr.peer_qpn);
}

/* The recorded peer sends from the PSN that rxe had asked for, not from ours. */
static void connect_qp(struct replay *replay)
{
	struct sim_packet own = replay_packet(replay, replay->side);
	struct uroce_qp_attr attr = {.qkey = UDADDY_QKEY, .mtu = 4096};

	if (capture->type == UROCE_QP_RC) {
		uroce_cm_qp_attr(user.id, &attr);
		attr.rq_psn = get_be(own.payload + (replay->side == REPLAY_CLIENT ? 68 : 44), 3);
	}
	assert_ok(uroce_qp_connect(replay->node->ep->qp, &attr));
}

static void send_message(struct replay *replay, uint16_t message)
{
	struct uroce_cm_params params = params_of(replay);

	if (message == REQ || message == SIDR_REQ) {
		send_request(replay);
	} else if (message == DREQ) {
		assert_ok(uroce_cm_disconnect(user.id));
	} else {
		connect_qp(replay);
		assert_ok(message == RTU ? uroce_cm_establish(user.id)
					 : uroce_cm_accept(user.id, &params));
	}
}

static void post_request(struct replay *replay, const struct sim_packet *awaited)
{
	static const enum uroce_wr_opcode opcodes[] = {
		[SEND_ONLY] = UROCE_WR_SEND,
		[WRITE_ONLY] = UROCE_WR_WRITE,
		[READ_REQUEST] = UROCE_WR_READ,
		[UD_SEND_ONLY_IMM] = UROCE_WR_SEND_WITH_IMM,
	};
	struct sim_endpoint *ep = replay->node->ep;
	/* An rping server writes back what it has read. */
	struct uroce_sge sge = awaited->dma_length != 0
				       ? sim_sge(replay->node, READ_AT, awaited->dma_length)
				       : sim_sge(replay->node, SEND_AT, awaited->length);
	struct uroce_send_wr wr = sim_wr(replay->node, opcodes[awaited->opcode], &sge, 0);

	if (capture->type == UROCE_QP_UD) {
		if (sim_status(ep).attr.state == UROCE_QP_RESET)
			connect_qp(replay);
		set_ud_peer(replay, awaited);
	}
	memcpy(replay->node->buffer + SEND_AT, awaited->payload, awaited->length);
	wr.imm = awaited->imm;
	wr.remote_addr = awaited->va;
	wr.remote_key = awaited->key ?: UDADDY_QKEY;
	wr.remote_qpn = ep->peer_qpn;
	wr.ah = ep->ah;
	assert_ok(uroce_post_send(ep->qp, &wr));
}

static void before_send(struct replay *replay, const struct sim_packet *awaited)
{
	if (awaited->dest_qpn == 1)
		send_message(replay, get_be(awaited->payload + MAD_ATTRIBUTE, 2));
	else
		post_request(replay, awaited);
}

static void check_landing(const struct replay *replay)
{
	if (landing.length != 0)
		assert_memory_equal(replay->node->buffer + landing.offset, landing.bytes,
				    landing.length);
	landing.length = 0;
}

/* The text that a read will fetch is in the response, which is the next frame. */
static void prepare_read(struct replay *replay, const struct sim_packet *read)
{
	struct sim_packet response;
	unsigned int index = FIRST_READ;

	do
		response = replay_packet(replay, ++index);
	while (response.opcode != READ_ONLY || response.psn != read->psn);
	memcpy(replay->node->buffer + (read->va - replay->node->iova), response.payload,
	       response.length);
}

static void before_arrival(struct replay *replay, const struct sim_packet *coming)
{
	check_landing(replay);
	if (coming->dest_qpn == 1)
		return;
	if (coming->opcode == READ_REQUEST) {
		prepare_read(replay, coming);
	} else if (coming->opcode == WRITE_ONLY) {
		landing.offset = coming->va - replay->node->iova;
	} else if (coming->opcode == READ_ONLY) {
		landing.offset = READ_AT;
	} else if (coming->opcode != ACKNOWLEDGE) {
		memset(replay->node->buffer + RECEIVE_AT, 0xcc, RECEIVE_LENGTH);
		sim_post_recv(replay->node->ep, RECEIVE_AT, RECEIVE_LENGTH);
		landing.offset = RECEIVE_AT + (capture->type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0);
	}
	landing.bytes = coming->payload;
	landing.length = coming->length;
}

static void start_program(struct replay *replay)
{
	struct uroce_cm_listener *listener;

	user = (struct sim_cm_user){0};
	landing.length = 0;
	replay->sim->init.type = capture->type;
	if (capture->type == UROCE_QP_RC && capture->qpns[REPLAY_SERVER] != 0)
		replay_move_buffer(replay,
				   replay_packet(replay, FIRST_READ).va & -(uint64_t)SIM_BUFFER);
	replay->node->ep = sim_endpoint_create(replay->node, 0);
	if (capture->qpns[replay->side] != 0 && replay->side == REPLAY_SERVER)
		assert_ok((capture->type == UROCE_QP_UD ? uroce_cm_listen_ud : uroce_cm_listen)(
			sim_cm(replay->node), SIM_PORT, sim_record_event, &user, &listener));
}

static void replay_all(void **state, enum replay_side side)
{
	for (capture = captures; capture < captures + COUNT_OF(captures); capture++) {
		struct replay replay = {capture->name, side, .before_send = before_send,
					.before_arrival = before_arrival};
		struct uroce_wc wc;

		replay_open(state, &replay);
		start_program(&replay);
		replay_run(&replay);
		runner_case("%s, side %d, results", capture->name, side);
		check_landing(&replay);
		assert_string_equal(user.events, capture->events[side]);
		while (uroce_cq_poll(replay.node->ep->send_cq, &wc, 1) == 1)
			assert_int_equal(wc.status, UROCE_WC_SUCCESS);
		assert_int_equal(sim_status(replay.node->ep).sends_queued, 0);
	}
}

static void server_answers_and_counts_as_rxe_did(void **state)
{
	replay_all(state, REPLAY_SERVER);
}

static void client_asks_and_counts_as_rxe_did(void **state)
{
	replay_all(state, REPLAY_CLIENT);
}

TOPIC("replay_cm", sim_test(server_answers_and_counts_as_rxe_did),
      sim_test(client_asks_and_counts_as_rxe_did))
