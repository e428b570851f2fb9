/* SPDX-License-Identifier: BSD-3-Clause */
/* Flushes of both levels behind a write, and then one that the responder must refuse. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "message.h"
#include "scenarios.h"

#define REGION_IOVA 0x10000000
/* A device of persistent memory is mapped in such units. */
#define REGION_SIZE (2 << 20)
#define WRITTEN 9000
/* More than PEER_RD_ATOMIC, which rxe does not apply to its flushes. */
#define BURST 12

static void write_and_flush(const struct session *side, const struct region *target, uint8_t type)
{
	const struct flush flushes[] = {
		{0, WRITTEN, type, PEER_FLUSH_RANGE},
		{1, REGION_SIZE - 1, type | PEER_FLUSH_GLOBAL, PEER_FLUSH_RANGE},
		{REGION_SIZE, 0, type, PEER_FLUSH_RANGE},
		{REGION_SIZE, REGION_SIZE, type, PEER_FLUSH_MR},
	};
	struct ibv_sge source = {side->ours.addr, WRITTEN, side->ours.key};
	struct ibv_send_wr write = {
		.opcode = IBV_WR_RDMA_WRITE,
		.sg_list = &source,
		.num_sge = 1,
		.wr.rdma = {target->addr, target->key},
	};

	backend_post_send(side->qp, &write);
	for (size_t i = 0; i < BURST; i++)
		backend_post_flush(side->qp, target, &flushes[i % COUNT(flushes)]);
	await_completion(side, SEND_QUEUE, IBV_WC_SUCCESS);
	for (size_t i = 0; i < BURST; i++)
		expect_equal("the flush's opcode",
			     await_completion(side, SEND_QUEUE, IBV_WC_SUCCESS).opcode,
			     PEER_WC_FLUSH);
}

/* `memory` is NULL at the requester. The region allows global flushes and those of `type`. */
static void run_flushes(struct session *session, uint8_t *memory, uint8_t type,
			const struct flush *refused)
{
	struct session side =
		session_open_side(session, (struct qp_plan){.type = IBV_QPT_RC, .flush = true});
	unsigned int access = PEER_ACCESS | PEER_FLUSH_ACCESS(type | PEER_FLUSH_GLOBAL);
	uint32_t seed = ++session->seed;

	set_activity("flushes of type %u", type);
	message_generate(&seed, session->memory, WRITTEN);
	if (memory == NULL) {
		struct region target = {REGION_IOVA, exchange_word(session, 0)};

		write_and_flush(&side, &target, type);
		backend_post_flush(side.qp, &target, refused);
		await_completion(&side, SEND_QUEUE, IBV_WC_REM_ACCESS_ERR);
		barrier(session);
	} else {
		uint32_t key = backend_register(memory, REGION_SIZE, REGION_IOVA, access);

		if (key == 0)
			fail("the device refuses to register the memory");
		exchange_word(session, key);
		barrier(session);
		expect_equal("the difference from what was written",
			     memcmp(memory, session->memory, WRITTEN), 0);
		backend_deregister();
	}
	session_close_side(session, &side);
}

void global_flushes(struct session *session)
{
	static _Alignas(4096) uint8_t memory[REGION_SIZE];
	const struct flush without_right = {0, 8, PEER_FLUSH_PERSISTENT, PEER_FLUSH_RANGE};

	expect_equal("the key of anonymous memory for persistent flushes",
		     backend_register(memory, REGION_SIZE, REGION_IOVA,
				      PEER_FLUSH_ACCESS(PEER_FLUSH_PERSISTENT)),
		     0);
	run_flushes(session, session->options->requester ? NULL : memory, PEER_FLUSH_GLOBAL,
		    &without_right);
}

/* The responder maps the file or device that PERSISTENT_MEMORY names. */
void persistent_flushes(struct session *session)
{
	const struct flush too_long = {1, REGION_SIZE, PEER_FLUSH_PERSISTENT, PEER_FLUSH_RANGE};
	const char *path = getenv("PERSISTENT_MEMORY");
	uint8_t *memory = NULL;

	if (!session->options->requester) {
		int file = open(path != NULL ? path : "", O_RDWR);

		memory = mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
		if (memory == MAP_FAILED)
			fail("can't map the file that PERSISTENT_MEMORY names");
		close(file);
		memset(memory, 0, WRITTEN);
	}
	run_flushes(session, memory, PEER_FLUSH_PERSISTENT, &too_long);
	if (memory != NULL)
		munmap(memory, REGION_SIZE);
}
