/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends a batch of numbered messages, and checks those that arrive. */
#include <endian.h>
#include <string.h>

#include "batch.h"
#include "message.h"

#define GRH_LENGTH 40
#define GRH_IPV4_ADDRS 32
#define GRH_IPV6_ADDRS 8
/* The immediate of an empty send that shows a lossy batch to be over, and how often it is tried. */
#define END_MARK 0xffffffff
#define END_TRIES 8

struct tally {
	uint32_t next; /* the lowest number that may still come */
	uint32_t delivered;
	bool ended;
};

static uint32_t size_of(const struct batch *batch, uint32_t number)
{
	return batch->sizes[number % batch->size_count];
}

static bool has_immediate(uint32_t number)
{
	return number % 2 == 1;
}

static uint32_t slot_size(const struct batch *batch)
{
	return GRH_LENGTH + batch->sizes[batch->size_count - 1] + MESSAGE_MARGIN;
}

static uint8_t *slot(const struct batch *batch, uint32_t index)
{
	return batch->side->memory + (size_t)index * slot_size(batch);
}

static void generate(const struct batch *batch, uint32_t number, uint8_t *bytes)
{
	uint32_t state = number * 0x9e3779b9 + batch->side->traffic_class;

	message_generate(&state, bytes, size_of(batch, number));
}

static const uint8_t *content_of(const struct batch *batch, uint32_t number)
{
	static uint8_t bytes[MEMORY_SIZE];

	generate(batch, number, bytes);
	return bytes;
}

static void send_all(const struct batch *batch)
{
	static const enum ibv_wr_opcode opcodes[2][2] = {
		{IBV_WR_SEND, IBV_WR_SEND_WITH_IMM},
		{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM},
	};
	const struct session *side = batch->side;

	for (uint32_t i = 0; i < batch->count; i++) {
		struct ibv_sge piece = {(uintptr_t)slot(batch, i), size_of(batch, i),
					side->ours.key};
		struct ibv_send_wr wr = {
			.wr_id = i,
			.opcode = opcodes[batch->writes][has_immediate(i)],
			.sg_list = &piece,
			.num_sge = piece.length != 0,
			.imm_data = htobe32(i),
			.wr.rdma = {side->theirs.addr + piece.addr - side->ours.addr,
				    side->theirs.key},
		};

		generate(batch, i, slot(batch, i));
		backend_post_send(side->qp, &wr);
	}
	for (uint32_t i = 0; i < batch->count; i++)
		expect_equal("the request's wr_id",
			     await_completion(side, SEND_QUEUE, IBV_WC_SUCCESS).wr_id, i);
}

/* Only an END_MARK can take a receive past the last message's, so those share a slot. */
static void post_receives(const struct batch *batch)
{
	memset(slot(batch, 0), MESSAGE_BACKGROUND, slot(batch, batch->count) - slot(batch, 0));
	for (uint32_t i = 0; i < batch->count + END_TRIES; i++) {
		struct ibv_sge piece = {(uintptr_t)slot(batch, i < batch->count ? i : batch->count),
					slot_size(batch), batch->side->ours.key};
		struct ibv_recv_wr wr = {.wr_id = i, .sg_list = &piece, .num_sge = !batch->writes};

		backend_post_recv(batch->side->qp, &wr);
	}
}

static void check_grh(const struct batch *batch, const struct ibv_wc *wc)
{
	const char *peer = batch->side->options->peer;
	const union ibv_gid gids[] = {gid_of(peer), gid_of(batch->addressee)};
	const uint8_t *addrs =
		slot(batch, wc->wr_id) + (is_ipv6(peer) ? GRH_IPV6_ADDRS : GRH_IPV4_ADDRS);
	size_t length = is_ipv6(peer) ? 16 : 4;

	expect_equal("the GRH's flag", wc->wc_flags & IBV_WC_GRH, IBV_WC_GRH);
	expect_equal("the source QP", wc->src_qp, batch->source_qpn);
	for (size_t i = 0; i < COUNT(gids); i++)
		if (memcmp(addrs + i * length, gids[i].raw + sizeof(gids[i]) - length, length) != 0)
			fail("the GRH has a wrong address");
}

static bool is_message(const struct batch *batch, const struct ibv_wc *wc, uint32_t number)
{
	uint32_t header = batch->addressee != NULL ? GRH_LENGTH : 0;
	const uint8_t *bytes = slot(batch, batch->writes ? number : wc->wr_id) + header;

	return !!(wc->wc_flags & IBV_WC_WITH_IMM) == has_immediate(number) &&
	       (!has_immediate(number) || be32toh(wc->imm_data) == number) &&
	       wc->byte_len == header + size_of(batch, number) &&
	       memcmp(bytes, content_of(batch, number), size_of(batch, number)) == 0;
}

static void check_receive(const struct batch *batch, const struct ibv_wc *wc, struct tally *tally)
{
	expect_equal("the receive's status", wc->status, IBV_WC_SUCCESS);
	if (wc->wc_flags & IBV_WC_WITH_IMM && wc->imm_data == END_MARK) {
		tally->ended = true;
		return;
	}
	expect_equal("the receive's wr_id", wc->wr_id, tally->delivered++);
	expect_equal("the receive's opcode", wc->opcode,
		     batch->writes ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	if (batch->addressee != NULL)
		check_grh(batch, wc);
	while (tally->next < batch->count)
		if (is_message(batch, wc, tally->next++))
			return;
	fail("receive %u, of %u bytes, is no intact message in order", tally->delivered - 1,
	     wc->byte_len);
}

static void check_all_receives(const struct batch *batch, struct tally *tally)
{
	struct ibv_wc wc;

	while (backend_poll(batch->side->qp, RECV_QUEUE, &wc))
		check_receive(batch, &wc, tally);
}

/* A write that lost a packet may have landed in part, but no byte may be wrong or astray. */
static void check_written(const struct batch *batch, uint32_t number)
{
	const uint8_t *content = content_of(batch, number), *bytes = slot(batch, number);
	uint32_t size = size_of(batch, number), span = slot_size(batch), i = 0;

	while (i < size && bytes[i] == content[i])
		i++;
	if (!batch->side->options->lossy)
		expect_equal("the length written", i, size);
	for (; i < span; i++)
		if (bytes[i] != MESSAGE_BACKGROUND)
			fail("byte %u of write %u is %#x", i, number, bytes[i]);
}

static void agree_on_batch_end(const struct session *session, const struct batch *batch,
			       struct tally *tally)
{
	struct ibv_send_wr end = {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = END_MARK};

	for (int i = 0; i < END_TRIES && !tally->ended; i++) {
		if (session->options->requester) {
			backend_post_send(batch->side->qp, &end);
			await_completion(batch->side, SEND_QUEUE, IBV_WC_SUCCESS);
		}
		barrier(session);
		check_all_receives(batch, tally);
		tally->ended |= exchange_word(session, tally->ended);
	}
}

uint32_t run_batch(const struct session *session, const struct batch *batch)
{
	bool receives = !session->options->requester;
	struct tally tally = {0};

	set_activity("a batch of %u messages", batch->count);
	if (receives)
		post_receives(batch);
	barrier(session);
	if (!receives)
		send_all(batch);
	if (session->options->lossy)
		agree_on_batch_end(session, batch, &tally);
	else
		while (receives && tally.delivered < batch->count / (batch->writes ? 2 : 1)) {
			struct ibv_wc wc =
				await_completion(batch->side, RECV_QUEUE, IBV_WC_SUCCESS);

			check_receive(batch, &wc, &tally);
		}
	for (uint32_t i = 0; receives && batch->writes && i < batch->count; i++)
		check_written(batch, i);
	return tally.delivered;
}
