/* SPDX-License-Identifier: BSD-3-Clause */
/* Every opcode in both styles of posting, and lists that fail. */
#include "fixture.h"

#define IMM 0xa1b2c3d4
#define OFFSET 1000

static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	uint64_t addr = wr->wr.rdma.remote_addr;
	uint32_t key = wr->wr.rdma.rkey;

	switch (wr->opcode) {
	case IBV_WR_SEND:
		return ibv_wr_send(qp);
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(qp, wr->imm_data);
	case IBV_WR_SEND_WITH_INV:
		return ibv_wr_send_inv(qp, wr->invalidate_rkey);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(qp, key, addr);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(qp, key, addr, wr->imm_data);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(qp, key, addr);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, addr,
					     wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, addr,
					       wr->wr.atomic.compare_add);
	case IBV_WR_BIND_MW:
		return ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	default:
		return ibv_wr_local_inv(qp, wr->invalidate_rkey);
	}
}

static void build_request(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[4];

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	build_operation(qp, wr);
	if (qp->qp_base.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (wr->send_flags & IBV_SEND_INLINE) {
		for (int i = 0; i < wr->num_sge; i++)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			pieces[i] = (struct ibv_data_buf){(void *)wr->sg_list[i].addr,
							  wr->sg_list[i].length};
		ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
	} else if (wr->num_sge != 0) {
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	}
}

static int post_batch(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(extended);
	for (; wr != NULL; wr = wr->next)
		build_request(extended, wr);
	return ibv_wr_complete(extended);
}

typedef int post_style(struct ibv_qp *qp, struct ibv_send_wr *wr);
static post_style *const styles[] = {post_wr, post_batch};

static const struct operation {
	enum ibv_wr_opcode opcode;
	enum ibv_qp_type last_type;
	enum ibv_wc_opcode sent, received;
	bool has_imm;
} operations[] = {
	{IBV_WR_SEND, IBV_QPT_UD, IBV_WC_SEND, IBV_WC_RECV, false},
	{IBV_WR_SEND_WITH_IMM, IBV_QPT_UD, IBV_WC_SEND, IBV_WC_RECV, true},
	{IBV_WR_RDMA_WRITE, IBV_QPT_UC, IBV_WC_RDMA_WRITE, 0, false},
	{IBV_WR_RDMA_WRITE_WITH_IMM, IBV_QPT_UC, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM,
	 true},
	{IBV_WR_RDMA_READ, IBV_QPT_RC, IBV_WC_RDMA_READ, 0, false},
};

static void check_receive(struct pair *pair, const struct operation *operation, uint32_t length)
{
	struct ibv_wc wc = assert_succeeds(pair->b.recv_cq);
	bool is_datagram = pair->b.qp->qp_type == IBV_QPT_UD;

	assert_int_equal(wc.opcode, operation->received);
	assert_int_equal(wc.byte_len, length + (is_datagram ? GRH : 0));
	assert_int_equal(wc.qp_num, pair->b.qp->qp_num);
	assert_int_equal(wc.wc_flags, (operation->has_imm ? IBV_WC_WITH_IMM : 0) |
					      (is_datagram ? IBV_WC_GRH : 0));
	if (operation->has_imm)
		assert_int_equal(wc.imm_data, htobe32(IMM));
	if (is_datagram)
		assert_int_equal(wc.src_qp, pair->a.qp->qp_num);
}

static void transfer(struct pair *pair, post_style *post_with, const struct operation *operation,
		     uint32_t length)
{
	struct endpoint *a = &pair->a, *b = &pair->b;
	struct endpoint *from = operation->opcode == IBV_WR_RDMA_READ ? b : a,
			*to = from == a ? b : a;
	struct ibv_sge sges[] = {sge_of(a, OFFSET, length / 3),
				 sge_of(a, OFFSET + length / 3, length - length / 3)};
	struct ibv_send_wr wr = wr_of(a, operation->opcode, sges);
	uint32_t grh = a->qp->qp_type == IBV_QPT_UD ? GRH : 0;
	struct ibv_wc wc;

	fill_pattern(to->buffer, to->seed, OFFSET + length + 1);
	fill_pattern(from->buffer, from->seed, OFFSET + length + 1);
	wr.num_sge = length != 0 ? 2 : 0;
	wr.imm_data = htobe32(IMM);
	if (length == INLINE && from == a) {
		wr.send_flags |= IBV_SEND_INLINE;
		sges[0].lkey = sges[1].lkey = 0;
	}
	if (operation->received != 0)
		post_recv(b, OFFSET - grh, grh + length);
	assert_ok(post_with(a->qp, &wr));
	wc = assert_succeeds(a->send_cq);
	assert_int_equal(wc.wr_id, wr.wr_id);
	assert_int_equal(wc.opcode, operation->sent);
	if (operation->received != 0)
		check_receive(pair, operation, length);
	else
		exchange(a, b);
	assert_true(has_pattern(to->buffer + OFFSET, from->seed, OFFSET, length));
	assert_true(has_pattern(to->buffer + OFFSET + length, to->seed, OFFSET + length, 1));
}

static void data_arrives_with_every_opcode(void **state)
{
	static const uint32_t lengths[] = {0, 1, INLINE, 4096, 4097, 300001};

	FOR_EACH (type, types) {
		pair_reconnect(*state, *type);
		FOR_EACH (post_with, styles)
			FOR_EACH (operation, operations)
				FOR_EACH (length, lengths) {
					runner_case("type %d, style %td, opcode %d, %u bytes",
						    *type, post_with - styles, operation->opcode,
						    *length);
					if (*type <= operation->last_type &&
					    (*type != IBV_QPT_UD || *length <= 4096))
						transfer(*state, *post_with, operation, *length);
				}
	}
}

static void atomics_return_the_old_value(void **state)
{
	struct pair *pair = *state;
	uint64_t *old = (uint64_t *)pair->a.buffer, *word = (uint64_t *)pair->b.buffer;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr add = wr_of(&pair->a, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);
	struct ibv_send_wr swap = wr_of(&pair->a, IBV_WR_ATOMIC_CMP_AND_SWP, &sge);

	add.wr.atomic.compare_add = 0x100000002;
	swap.wr.atomic.compare_add = 0x100000007;
	swap.wr.atomic.swap = 0x0102030405060708;
	FOR_EACH (post_with, styles) {
		*word = 5;
		assert_ok((*post_with)(pair->a.qp, &swap));
		assert_int_equal(assert_succeeds(pair->a.send_cq).opcode, IBV_WC_COMP_SWAP);
		assert_ok((*post_with)(pair->a.qp, &add));
		assert_int_equal(assert_succeeds(pair->a.send_cq).opcode, IBV_WC_FETCH_ADD);
		assert_int_equal(*old, 5);
		assert_ok((*post_with)(pair->a.qp, &swap));
		assert_int_equal(assert_succeeds(pair->a.send_cq).byte_len, 8);
		assert_int_equal(*old, 0x100000007);
		assert_int_equal(*word, 0x0102030405060708);
	}
}

static void atomic_write_stores_its_eight_bytes(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair->a.qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp, pair->a.peer.key, pair->a.peer.addr + 8, "12345678");
	assert_ok(ibv_wr_complete(qp));
	assert_int_equal(assert_succeeds(pair->a.send_cq).opcode, IBV_WC_ATOMIC_WRITE);
	assert_memory_equal(pair->b.buffer + 8, "12345678", 8);
}

/* Binds b's window to its first page, and lets a write through it. */
static uint32_t bind_and_use_window(struct pair *pair, post_style *post_with, struct ibv_mw *window)
{
	struct ibv_send_wr bind = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = {window,
			    ibv_inc_rkey(window->rkey),
			    {pair->b.mr, (uintptr_t)pair->b.buffer, PAGE, IBV_ACCESS_REMOTE_WRITE}},
	};

	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(post_with(pair->b.qp, &bind));
	assert_int_equal(assert_succeeds(pair->b.send_cq).opcode, IBV_WC_BIND_MW);
	pair->a.peer.key = window->rkey = bind.bind_mw.rkey;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, PAGE);
	assert_succeeds(pair->a.send_cq);
	assert_true(has_pattern(pair->b.buffer, pair->a.seed, 0, PAGE));
	return window->rkey;
}

static void either_qp_invalidates_a_window(void **state)
{
	struct pair *pair = *state;
	struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, IBV_MW_TYPE_2);
	struct ibv_send_wr wr = {.send_flags = IBV_SEND_SIGNALED};
	struct ibv_wc wc;

	FOR_EACH (post_with, styles) {
		wr.opcode = IBV_WR_LOCAL_INV;
		wr.invalidate_rkey = bind_and_use_window(pair, *post_with, window);
		assert_ok((*post_with)(pair->b.qp, &wr));
		assert_int_equal(assert_succeeds(pair->b.send_cq).opcode, IBV_WC_LOCAL_INV);
		post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
		assert_completes(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);

		wr.opcode = IBV_WR_SEND_WITH_INV;
		wr.invalidate_rkey = bind_and_use_window(pair, *post_with, window);
		post_recv(&pair->b, 0, 8);
		assert_ok((*post_with)(pair->a.qp, &wr));
		assert_succeeds(pair->a.send_cq);
		wc = assert_succeeds(pair->b.recv_cq);
		assert_int_equal(wc.wc_flags, IBV_WC_WITH_INV);
		assert_int_equal(wc.invalidated_rkey, window->rkey);
		post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
		assert_completes(pair->a.send_cq, IBV_WC_REM_ACCESS_ERR);
	}
	assert_ok(ibv_dealloc_mw(window));
}

/* Asserts that a new request is the first to complete, and that the peer's page is untouched. */
static void assert_nothing_was_posted(struct pair *pair)
{
	post(&pair->a, IBV_WR_RDMA_WRITE, PAGE, 99);
	assert_int_equal(assert_succeeds(pair->a.send_cq).wr_id, 99);
	assert_true(has_pattern(pair->b.buffer, pair->b.seed, 0, PAGE));
}

static void batch_that_fails_or_aborts_posts_nothing(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair->a.qp);
	struct ibv_sge sges[5] = {sge_of(&pair->a, 0, INLINE + 1)};
	struct ibv_send_wr good = wr_of(&pair->a, IBV_WR_RDMA_WRITE, sges);
	struct ibv_send_wr bad[] = {good, good};

	bad[0].num_sge = COUNT_OF(sges);
	bad[1].send_flags |= IBV_SEND_INLINE;
	FOR_EACH (wr, bad) {
		good.next = wr;
		assert_int_not_equal(post_batch(pair->a.qp, &good), 0);
		assert_nothing_was_posted(pair);
	}
	ibv_wr_start(qp);
	for (unsigned int i = 0; i < 3 * DEPTH; i++)
		build_request(qp, &good);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);
	assert_nothing_was_posted(pair);

	ibv_wr_start(qp);
	build_request(qp, &good);
	ibv_wr_abort(qp);
	assert_ok(post_batch(pair->a.qp, NULL));
	assert_nothing_was_posted(pair);
}

static void classic_list_is_posted_up_to_its_bad_request(void **state)
{
	static const int bad_counts[] = {5, 257, 65537, -1};
	struct pair *pair = *state;
	struct ibv_sge sges[5] = {sge_of(&pair->a, 0, 8)};
	struct ibv_send_wr first = wr_of(&pair->a, IBV_WR_RDMA_WRITE, sges), second = first, *bad;
	struct ibv_recv_wr receive = {.sg_list = sges}, *bad_receive;

	first.next = &second;
	FOR_EACH (count, bad_counts) {
		runner_case("%d entries", *count);
		receive.num_sge = second.num_sge = *count;
		assert_int_equal(ibv_post_send(pair->a.qp, &first, &bad), EINVAL);
		assert_ptr_equal(bad, &second);
		assert_succeeds(pair->a.send_cq);
		assert_int_equal(ibv_post_recv(pair->a.qp, &receive, &bad_receive), EINVAL);
		assert_ptr_equal(bad_receive, &receive);
	}
	first = wr_of(&pair->a, IBV_WR_TSO, sges);
	assert_int_equal(post_wr(pair->a.qp, &first), EINVAL);
	first.opcode = 256;
	assert_int_equal(post_wr(pair->a.qp, &first), EINVAL);
	assert_empty(pair->a.send_cq);
}

static void inline_data_is_copied_when_it_is_posted(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, INLINE);
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_SEND, &sge);

	wr.send_flags |= IBV_SEND_INLINE;
	FOR_EACH (post_with, styles) {
		pair_reconnect(pair, IBV_QPT_RC);
		set_state(pair->a.qp, IBV_QPS_SQD);
		assert_ok((*post_with)(pair->a.qp, &wr));
		memset(pair->a.buffer, 0, INLINE);
		post_recv(&pair->b, 0, INLINE);
		set_state(pair->a.qp, IBV_QPS_RTS);
		assert_succeeds(pair->b.recv_cq);
		assert_succeeds(pair->a.send_cq);
		assert_true(has_pattern(pair->b.buffer, pair->a.seed, 0, INLINE));
	}
}

static void address_handle_may_go_right_after_posting(void **state)
{
	struct pair *pair = *state;
	struct ibv_ah_attr path = local_path(pair->a.context);
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);

	pair_reconnect(pair, IBV_QPT_UD);
	set_state(pair->a.qp, IBV_QPS_SQD);
	for (path.grh.traffic_class = 0; path.grh.traffic_class < 64; path.grh.traffic_class += 4) {
		struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_SEND, &sge);

		wr.wr.ud.ah = ibv_create_ah(pair->a.pd, &path);
		post_recv(&pair->b, 64 * path.grh.traffic_class, GRH + 8);
		assert_ok(styles[path.grh.traffic_class / 4 % 2](pair->a.qp, &wr));
		assert_ok(ibv_destroy_ah(wr.wr.ud.ah));
	}
	set_state(pair->a.qp, IBV_QPS_RTS);
	for (size_t class = 0; class < 64; class += 4) {
		struct ibv_wc wc = assert_succeeds(pair->b.recv_cq);

		assert_succeeds(pair->a.send_cq);
		assert_ok(ibv_init_ah_from_wc(pair->b.context, 1, &wc,
					      (struct ibv_grh *)(pair->b.buffer + 64 * class),
					      &path));
		assert_int_equal(path.grh.traffic_class, class);
		assert_int_equal(path.grh.sgid_index, GID_INDEX);
	}
}

static void datagram_needs_an_address_and_must_fit(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = sge_of(&pair->a, 0, 8);
	struct ibv_send_wr wr;

	pair_reconnect(pair, IBV_QPT_UD);
	FOR_EACH (post_with, styles) {
		wr = wr_of(&pair->a, IBV_WR_SEND, &sge);
		wr.wr.ud.ah = NULL;
		assert_int_equal((*post_with)(pair->a.qp, &wr), EINVAL);
	}
	wr = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);
	assert_int_equal(post_wr(pair->a.qp, &wr), EINVAL);
	post_recv(&pair->b, 0, GRH + 7);
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_succeeds(pair->a.send_cq);
	assert_completes(pair->b.recv_cq, IBV_WC_LOC_LEN_ERR);
}

TOPIC("posting", pair_test(datagram_needs_an_address_and_must_fit),
      pair_test(data_arrives_with_every_opcode), pair_test(atomics_return_the_old_value),
      pair_test(atomic_write_stores_its_eight_bytes), pair_test(either_qp_invalidates_a_window),
      pair_test(batch_that_fails_or_aborts_posts_nothing),
      pair_test(classic_list_is_posted_up_to_its_bad_request),
      pair_test(inline_data_is_copied_when_it_is_posted),
      pair_test(address_handle_may_go_right_after_posting))
