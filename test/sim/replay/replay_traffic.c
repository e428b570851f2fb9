/* SPDX-License-Identifier: BSD-3-Clause */
/* The captures of QPs that were connected by hand, with each side of the program that made them. */
#include "replay.h"

#define WORD UINT64_C(0x0102030405060708)
#define QKEY 0x11111111

static const char *const captures[] = {
	"ipv6-rc-send",
	"rc-cmp-swap",
	"rc-fetch-add",
	"rc-loss-ack",
	"rc-loss-atomic-ack",
	"rc-loss-last",
	"rc-loss-middle",
	"rc-loss-read",
	"rc-read-multi",
	"rc-read-single",
	"rc-rnr-nak",
	"rc-send-empty",
	"rc-send-imm",
	"rc-send-multi",
	"rc-send-single",
	"rc-write-badkey",
	"rc-write-imm",
	"rc-write-long",
	"rc-write-multi",
	"rc-write-single",
	"uc-send",
	"uc-write-imm",
	"ud-send",
};

static const struct operation {
	const char *name;
	enum uroce_wr_opcode opcode;
	bool takes_receive;
	unsigned int rnr_naks; /* before the receive is posted */
	uint32_t key_error;
} operations[] = {
	{"send", UROCE_WR_SEND, .takes_receive = true},
	{"send-imm", UROCE_WR_SEND_WITH_IMM, .takes_receive = true},
	{"send-late", UROCE_WR_SEND, .takes_receive = true, .rnr_naks = 4},
	{"write", .opcode = UROCE_WR_WRITE},
	{"write-imm", UROCE_WR_WRITE_WITH_IMM, .takes_receive = true},
	{"write-badkey", UROCE_WR_WRITE, .key_error = 1},
	{"read", .opcode = UROCE_WR_READ},
	{"fetch-add", .opcode = UROCE_WR_FETCH_ADD},
	{"cmp-swap", .opcode = UROCE_WR_CMP_SWAP},
};

static struct program {
	const struct operation *operation;
	uint32_t size, count, grh;
	unsigned int posted, completed;
} program;

static bool has_opcode(enum uroce_wr_opcode opcode)
{
	return program.operation->opcode == opcode;
}

static bool is_atomic(void)
{
	return has_opcode(UROCE_WR_FETCH_ADD) || has_opcode(UROCE_WR_CMP_SWAP);
}

static uint64_t word_after(unsigned int atomics)
{
	return WORD + (has_opcode(UROCE_WR_FETCH_ADD) ? 0x10 * atomics : atomics != 0);
}

static enum uroce_qp_type parse_qp_type(const char *word)
{
	if (strcmp(word, "rc") == 0)
		return UROCE_QP_RC;
	return strcmp(word, "uc") == 0 ? UROCE_QP_UC : UROCE_QP_UD;
}

/* Parses the recorded command line: traffic rc|uc|ud OP SIZE COUNT MTU PSN */
static void read_command(struct sim *sim, char *command)
{
	char *words[7];

	FOR_EACH (word, words)
		*word = strsep(&command, " ");
	program = (struct program){.size = strtoul(words[3], NULL, 0),
				   .count = strtoul(words[4], NULL, 0)};
	FOR_EACH (operation, operations)
		if (strcmp(operation->name, words[2]) == 0)
			program.operation = operation;
	assert_non_null(program.operation);
	sim->init.type = parse_qp_type(words[1]);
	program.grh = sim->init.type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0;
	sim->attr.mtu = strtoul(words[5], NULL, 0);
	sim->attr.sq_psn = strtoul(words[6], NULL, 0);
	sim->attr.qkey = QKEY;
}

static bool is_source(const struct replay *replay)
{
	return has_opcode(UROCE_WR_READ) == (replay->side == REPLAY_SERVER);
}

static void start_program(struct replay *replay)
{
	struct sim_node *node = replay->node;
	struct uroce_qp_attr attr;

	read_command(replay->sim, replay->info[replay->side].command);
	replay_move_buffer(replay, replay->info[replay->side].va);
	for (uint32_t i = 0; i < program.grh + program.size; i++)
		node->buffer[i] = is_source(replay) ? i % 251 : 0;
	if (is_atomic())
		*sim_word(node, 0) = replay->side == REPLAY_SERVER ? WORD : 0;
	node->ep = sim_endpoint_create(node, 0);
	attr = sim_attr_to(node->peer->ep);
	attr.peer_qpn = replay->info[!replay->side].qpn;
	assert_ok(uroce_qp_connect(node->ep->qp, &attr));
	if (program.grh != 0)
		sim_set_ud_peer(node->ep, attr.peer, attr.peer_qpn);
}

static void poll_completions(struct replay *replay)
{
	struct uroce_wc wc;

	for (; uroce_cq_poll(replay->node->ep->send_cq, &wc, 1) == 1; program.completed++) {
		assert_int_equal(wc.status, program.operation->key_error != 0
						    ? UROCE_WC_REM_ACCESS_ERR
						    : UROCE_WC_SUCCESS);
		if (is_atomic())
			assert_int_equal(*sim_word(replay->node, 0), word_after(program.completed));
	}
}

/* Messages go one at a time. */
static void post_request(struct replay *replay, const struct sim_packet *awaited)
{
	const struct replay_info *peer = &replay->info[REPLAY_SERVER];
	struct sim_endpoint *ep = replay->node->ep;
	struct uroce_sge sge = sim_sge(replay->node, 0, program.size);
	struct uroce_send_wr wr = sim_wr(replay->node, program.operation->opcode, &sge, 0);

	poll_completions(replay);
	if (replay->side == REPLAY_SERVER || program.posted != program.completed)
		return;
	wr.remote_addr = peer->va;
	wr.remote_key = ep->ah != NULL ? QKEY : peer->key ^ program.operation->key_error;
	wr.remote_qpn = peer->qpn;
	wr.ah = ep->ah;
	wr.compare_add = has_opcode(UROCE_WR_FETCH_ADD) ? 0x10 : WORD;
	wr.swap = WORD + ++program.posted;
	assert_ok(uroce_post_send(ep->qp, &wr));
}

static void post_receives(struct replay *replay, const struct sim_packet *coming)
{
	if (replay->side == REPLAY_CLIENT || !program.operation->takes_receive ||
	    replay->matched < program.operation->rnr_naks)
		return;
	for (; program.posted < program.count; program.posted++)
		sim_post_recv(replay->node->ep, 0, program.grh + program.size);
}

static void check_receives(const struct replay *replay)
{
	bool has_imm = has_opcode(UROCE_WR_SEND_WITH_IMM) || has_opcode(UROCE_WR_WRITE_WITH_IMM);

	for (unsigned int i = 0; i < program.posted; i++) {
		struct uroce_wc wc = assert_succeeds(replay->node->ep->recv_cq, i + 1);

		assert_int_equal(wc.byte_len, program.grh + program.size);
		assert_int_equal(wc.flags & UROCE_WC_WITH_IMM ? wc.imm : 0, has_imm ? SIM_IMM : 0);
		if (program.grh != 0)
			assert_int_equal(wc.source_qpn, replay->info[REPLAY_CLIENT].qpn);
	}
}

static void check_results(struct replay *replay)
{
	const uint8_t *data = replay->node->buffer + program.grh;

	runner_case("%s, side %d, results", replay->name, replay->side);
	poll_completions(replay);
	if (replay->side == REPLAY_CLIENT)
		assert_int_equal(program.completed, program.count);
	else
		check_receives(replay);
	if (is_atomic() && replay->side == REPLAY_SERVER)
		assert_int_equal(*sim_word(replay->node, 0), word_after(program.count));
	for (uint32_t i = 0; i < program.size && !is_atomic() && !is_source(replay); i++)
		assert_int_equal(data[i], program.operation->key_error != 0 ? 0 : i % 251);
}

static void replay_all(void **state, enum replay_side side)
{
	FOR_EACH (name, captures) {
		struct replay replay = {*name, side, .before_send = post_request,
					.before_arrival = post_receives};

		replay_open(state, &replay);
		start_program(&replay);
		replay_run(&replay);
		check_results(&replay);
	}
}

static void responder_answers_and_counts_as_rxe_did(void **state)
{
	replay_all(state, REPLAY_SERVER);
}

static void requester_asks_and_counts_as_rxe_did(void **state)
{
	replay_all(state, REPLAY_CLIENT);
}

TOPIC("replay_traffic", sim_test(responder_answers_and_counts_as_rxe_did),
      sim_test(requester_asks_and_counts_as_rxe_did))
