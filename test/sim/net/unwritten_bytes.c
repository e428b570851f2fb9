/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame leaks no memory to the peer: the device writes every byte of every frame. */
#include <alloca.h>

#include "sim_cm.h"

#define MOST_FRAMES 128

static struct sim_cm_user client, server;
/* For each byte of each frame: the number of runs in which it held that run's poison. */
static uint8_t poisoned[2][MOST_FRAMES][SIM_MTU + 200];

static __attribute__((noinline)) void poison_stack(uint8_t poison)
{
	const size_t depth = 32768;
	void *stack = memset(alloca(depth), poison, depth);

	__asm__ volatile("" : : "r"(stack) : "memory");
}

static void settle_on_poisoned_stack(struct sim *sim)
{
	for (bool busy = true; busy;) {
		busy = false;
		FOR_EACH (node, sim->nodes) {
			poison_stack(node->port.poison);
			busy |= sim_step(node);
		}
	}
	poison_stack(sim->a->port.poison);
	sim_advance(sim, MS);
}

/* Sends messages of lengths that need each amount of padding. */
static void send_messages(struct sim *sim, enum uroce_qp_type type, enum uroce_wr_opcode opcode)
{
	struct sim_endpoint *a, *b;

	sim->init.type = type;
	a = sim_endpoint_create(sim->a, 0);
	b = sim_endpoint_create(sim->b, 0);
	sim_connect(a, b);
	for (uint32_t length = 1; length < 4; length++) {
		bool is_atomic = opcode == UROCE_WR_FETCH_ADD || opcode == UROCE_WR_CMP_SWAP;

		sim_post_recv(b, 0, 2 * SIM_MTU);
		sim_post(a, opcode, 0, is_atomic ? 8 : length + (type != UROCE_QP_UD) * SIM_MTU);
		settle_on_poisoned_stack(sim);
	}
}

/* Connects with one byte of private data, and then rejects or disconnects. */
static void run_cm_exchange(struct sim *sim, enum uroce_qp_type type, bool accepts)
{
	struct uroce_cm_path path = {sim_host_addr(&sim->b->host), SIM_PORT, .timeout = 16,
				     .type = type};
	struct uroce_cm_params params = {.qpn = 0x27, .data = "x", .data_length = 1};
	struct uroce_cm_listener *listener;

	client = (struct sim_cm_user){.auto_answer = type != UROCE_QP_UD};
	server = (struct sim_cm_user){.auto_answer = accepts};
	assert_ok((type == UROCE_QP_UD ? uroce_cm_listen_ud : uroce_cm_listen)(
		sim_cm(sim->b), SIM_PORT, sim_record_event, &server, &listener));
	poison_stack(sim->a->port.poison);
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				   &client.id));
	settle_on_poisoned_stack(sim);
	poison_stack(sim->a->port.poison);
	if (!accepts)
		assert_ok(uroce_cm_reject(server.id, "x", 1));
	else if (type != UROCE_QP_UD)
		assert_ok(uroce_cm_disconnect(client.id));
	settle_on_poisoned_stack(sim);
	uroce_cm_destroy(client.id);
	uroce_cm_destroy(server.id);
	uroce_cm_unlisten(listener);
}

static void send_every_kind_of_frame(struct sim *sim)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_SEND_WITH_IMM,
						       UROCE_WR_WRITE_WITH_IMM, UROCE_WR_READ,
						       UROCE_WR_FETCH_ADD, UROCE_WR_CMP_SWAP};

	for (unsigned int i = 0; i < 4; i++)
		run_cm_exchange(sim, i < 2 ? UROCE_QP_RC : UROCE_QP_UD, i % 2);
	FOR_EACH (opcode, opcodes)
		send_messages(sim, UROCE_QP_RC, *opcode);
	send_messages(sim, UROCE_QP_UC, UROCE_WR_SEND);
	send_messages(sim, UROCE_QP_UD, UROCE_WR_SEND_WITH_IMM);
	sim->b->port.marking = true;
	send_messages(sim, UROCE_QP_RC, UROCE_WR_WRITE);
}

static void count_poisoned_bytes(const struct sim_node *node, unsigned int runs)
{
	const struct sim_lane *lane = &node->port.out;

	assert_in_range(lane->other_count, 1, MOST_FRAMES);
	assert_in_range(lane->count, 25, MOST_FRAMES - lane->other_count);
	for (unsigned int i = 0; i < lane->count + lane->other_count; i++) {
		const struct sim_record *frame =
			i < lane->count ? lane->log[i] : lane->others[i - lane->count];

		for (uint32_t at = 0; at < frame->length; at++)
			if (frame->data[at] == node->port.poison &&
			    ++poisoned[node - node->sim->nodes][i][at] == runs)
				fail_msg("byte %u of frame %u, %s, was never written", at, i,
					 frame->is_roce ? packet_name(&frame->packet) : "not RoCE");
	}
}

/* A byte that equals the poison in every run came from the link's buffer or from the stack. */
static void every_byte_of_every_frame_is_written(void **state)
{
	static const uint8_t poisons[] = {0x3c, 0x97, 0xa5, 0xd2, 0xe9};

	for (unsigned int ipv6 = 0; ipv6 < 2; ipv6++) {
		memset(poisoned, 0, sizeof(poisoned));
		FOR_EACH (poison, poisons) {
			struct sim *sim = sim_restart(
				state, &(struct sim_config){.ipv6 = ipv6, .cold_start = true});

			sim->a->port.poison = sim->b->port.poison = *poison;
			send_every_kind_of_frame(sim);
			FOR_EACH (node, sim->nodes)
				count_poisoned_bytes(node, COUNT_OF(poisons));
		}
	}
}

TOPIC("unwritten_bytes", sim_test(every_byte_of_every_frame_is_written))
