/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder binds a window to the start of its memory, and the requester uses that. */
#include "operations.h"
#include "scenarios.h"

#define WINDOW_LENGTH (128 << 10)
#define WINDOW_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

static const struct atomic addition = {IBV_WR_ATOMIC_FETCH_AND_ADD, 40, .compare_add = 2,
				       .after = 42};

static struct session open_window(const struct session *session, enum ibv_mw_type type)
{
	if (!session->options->requester)
		backend_create_window(type);
	return session_open_side(session, (struct qp_plan){.type = IBV_QPT_RC});
}

static void await_local(const struct session *side, enum ibv_wc_opcode opcode)
{
	expect_equal("the request's opcode",
		     await_completion(side, SEND_QUEUE, IBV_WC_SUCCESS).opcode, opcode);
}

/* Both sides learn the new key. */
static void bind_window(struct session *side, unsigned int access)
{
	set_activity("binding a window");
	if (side->options->requester) {
		side->window_key = exchange_word(side, 0);
		side->theirs.key = side->window_key;
		return;
	}
	side->window_key = backend_bind_window(side->qp, side->ours.addr, WINDOW_LENGTH, access);
	await_local(side, IBV_WC_BIND_MW);
	exchange_word(side, side->window_key);
}

static void invalidate_locally(const struct session *side)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = side->window_key};

	set_activity("local invalidate");
	if (side->options->requester)
		return;
	backend_post_send(side->qp, &wr);
	await_local(side, IBV_WC_LOCAL_INV);
}

static void use_window(struct session *side)
{
	run_transfer(side, IBV_WR_RDMA_WRITE, 12 * side->mtu + 1, PEER_PIECES, PLAIN);
	run_transfer(side, IBV_WR_RDMA_READ, 12 * side->mtu + 1, PEER_PIECES, PLAIN);
	run_atomic(side, &addition, PLAIN);
}

/* A NAK for a key is sent only once, so the stale key is tried only on a clean link. */
static void close_with_stale_key(const struct session *session, struct session *side, uint32_t key)
{
	side->theirs.key = key;
	if (!session->options->lossy)
		run_transfer(side, IBV_WR_RDMA_WRITE, 64, 1, BAD_KEY);
	barrier(session);
	if (!session->options->requester)
		backend_destroy_window();
	session_close_side(session, side);
}

void window_type_1(struct session *session)
{
	struct session side = open_window(session, IBV_MW_TYPE_1);
	uint32_t first_key;

	bind_window(&side, WINDOW_ACCESS);
	first_key = side.window_key;
	use_window(&side);
	bind_window(&side, WINDOW_ACCESS);
	use_window(&side);
	close_with_stale_key(session, &side, first_key);
}

/* A window of type 2 can be bound only while invalid, so each bind proves the step before it. */
void window_type_2(struct session *session)
{
	struct session side = open_window(session, IBV_MW_TYPE_2);

	bind_window(&side, WINDOW_ACCESS);
	use_window(&side);
	run_transfer(&side, IBV_WR_SEND_WITH_INV, 61, 1, PLAIN);

	bind_window(&side, WINDOW_ACCESS | IBV_ACCESS_ZERO_BASED);
	side.theirs.addr = 0;
	run_transfer(&side, IBV_WR_RDMA_WRITE, 2 * side.mtu, 1, PLAIN);
	side.theirs.addr = session->theirs.addr;
	invalidate_locally(&side);

	bind_window(&side, WINDOW_ACCESS);
	use_window(&side);
	run_transfer(&side, IBV_WR_SEND_WITH_INV, 2 * side.mtu + 1, PEER_PIECES, PLAIN);
	close_with_stale_key(session, &side, side.window_key);
}
