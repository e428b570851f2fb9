/* SPDX-License-Identifier: BSD-3-Clause */
/* ibv_modify_qp accepts what Linux accepts: each type, pair of states, mask bit and range. */
#include <linux/capability.h>
#include <sys/syscall.h>

#include "fixture.h"

#define A(name) IBV_QP_##name
#define CONNECTION (A(AV) | A(PATH_MTU) | A(DEST_QPN) | A(RQ_PSN))
#define RETRIES (A(TIMEOUT) | A(RETRY_CNT) | A(RNR_RETRY) | A(MAX_QP_RD_ATOMIC))
#define PORT_AND_PKEY (A(PKEY_INDEX) | A(PORT))
#define RUNNING_UC (A(CUR_STATE) | A(ACCESS_FLAGS) | A(PATH_MIG_STATE))
#define RUNNING_RC (RUNNING_UC | A(MIN_RNR_TIMER))
#define RUNNING_UD (A(CUR_STATE) | A(QKEY))
#define DRAINED_UC (A(ACCESS_FLAGS) | A(PKEY_INDEX) | A(PATH_MIG_STATE))
#define DRAINED_RC                                                                                 \
	(DRAINED_UC | A(PORT) | A(AV) | RETRIES | A(MAX_DEST_RD_ATOMIC) | A(MIN_RNR_TIMER))

static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};

/*
 * Linux's qp_state_table, with a column for each of `types`, but for the moves to RESET and ERR.
 * ib_core refuses ALT_PATH on RoCE. uverbs refuses a new AV for UC, by adding PORT to the mask.
 * RATE_LIMIT is for the types in the device's packet_pacing_caps.
 */
static const struct rule {
	enum ibv_qp_state from, to;
	int required[3], optional[3];
} rules[] = {
	{IBV_QPS_RESET, IBV_QPS_INIT,
	 .required = {PORT_AND_PKEY | A(ACCESS_FLAGS), PORT_AND_PKEY | A(ACCESS_FLAGS),
		      PORT_AND_PKEY | A(QKEY)}},
	{IBV_QPS_INIT, IBV_QPS_INIT,
	 .optional = {PORT_AND_PKEY | A(ACCESS_FLAGS), PORT_AND_PKEY | A(ACCESS_FLAGS),
		      PORT_AND_PKEY | A(QKEY)}},
	{IBV_QPS_INIT,
	 IBV_QPS_RTR,
	 {CONNECTION | A(MAX_DEST_RD_ATOMIC) | A(MIN_RNR_TIMER), CONNECTION, 0},
	 {A(PKEY_INDEX) | A(ACCESS_FLAGS), A(PKEY_INDEX) | A(ACCESS_FLAGS),
	  A(PKEY_INDEX) | A(QKEY)}},
	{IBV_QPS_RTR,
	 IBV_QPS_RTS,
	 {A(SQ_PSN) | RETRIES, A(SQ_PSN), A(SQ_PSN)},
	 {RUNNING_RC | A(RATE_LIMIT), RUNNING_UC | A(RATE_LIMIT), RUNNING_UD | A(RATE_LIMIT)}},
	{IBV_QPS_RTS, IBV_QPS_RTS,
	 .optional = {RUNNING_RC | A(RATE_LIMIT), RUNNING_UC | A(RATE_LIMIT),
		      RUNNING_UD | A(RATE_LIMIT)}},
	{IBV_QPS_RTS, IBV_QPS_SQD,
	 .optional = {A(EN_SQD_ASYNC_NOTIFY), A(EN_SQD_ASYNC_NOTIFY), A(EN_SQD_ASYNC_NOTIFY)}},
	{IBV_QPS_SQD, IBV_QPS_RTS, .optional = {RUNNING_RC, RUNNING_UC, RUNNING_UD}},
	{IBV_QPS_SQD, IBV_QPS_SQD, .optional = {DRAINED_RC, DRAINED_UC, A(PKEY_INDEX) | A(QKEY)}},
	{IBV_QPS_SQE, IBV_QPS_RTS, .optional = {0, A(CUR_STATE) | A(ACCESS_FLAGS), RUNNING_UD}},
};

/* The rule for a transition, or NULL if it is never allowed. */
static const struct rule *rule_for(enum ibv_qp_state from, enum ibv_qp_state to)
{
	static const struct rule plain;

	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return &plain;
	FOR_EACH (rule, rules)
		if (rule->from == from && rule->to == to)
			return rule;
	return NULL;
}

static unsigned int column_of(const struct endpoint *ep)
{
	return ep->qp->qp_type - IBV_QPT_RC;
}

static int needed_for(const struct endpoint *ep, enum ibv_qp_state from, enum ibv_qp_state to)
{
	const struct rule *rule = rule_for(from, to);

	return A(STATE) | (rule != NULL ? rule->required[column_of(ep)] : 0);
}

static struct ibv_qp_attr good_values(const struct endpoint *ep, enum ibv_qp_state from,
				      enum ibv_qp_state to)
{
	struct ibv_ah_attr path = local_path(ep->context);

	return (struct ibv_qp_attr){
		.qp_state = to,
		.cur_qp_state = from,
		.path_mtu = IBV_MTU_1024,
		.qkey = QKEY,
		.dest_qp_num = ep->qp->qp_num,
		.cap = {1, 1, 1, 1, 0},
		.ah_attr = path,
		.alt_ah_attr = path,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.port_num = 1,
		.alt_port_num = 1,
		.timeout = 14,
	};
}

static void bring_to(struct endpoint *ep, enum ibv_qp_state state)
{
	enum ibv_qp_state last = state > IBV_QPS_RTS ? IBV_QPS_RTS : state;

	set_state(ep->qp, IBV_QPS_RESET);
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= last; to++) {
		struct ibv_qp_attr attr = good_values(ep, to - 1, to);

		assert_ok(ibv_modify_qp(ep->qp, &attr, needed_for(ep, to - 1, to)));
	}
	if (state == IBV_QPS_SQE) {
		struct ibv_sge sge = {(uintptr_t)ep->buffer, 8, ~ep->mr->lkey};
		struct ibv_send_wr wr = wr_of(ep, IBV_WR_SEND, &sge);

		assert_ok(post_wr(ep->qp, &wr));
		assert_completes(ep->send_cq, IBV_WC_LOC_PROT_ERR);
	} else if (state != last) {
		set_state(ep->qp, state);
	}
}

static void check_mask(struct endpoint *ep, enum ibv_qp_state from, enum ibv_qp_state to, int mask)
{
	enum ibv_qp_state next = mask & A(STATE) ? to : from;
	const struct rule *rule = rule_for(from, next);
	struct ibv_qp_attr attr = good_values(ep, from, to);
	bool is_legal = rule != NULL && ((mask | A(STATE)) & ~rule->optional[column_of(ep)]) ==
						needed_for(ep, from, next);
	int error;

	runner_case("type %d from %d to %d with %#x", ep->qp->qp_type, from, to, mask);
	if (state_of(ep->qp) != from)
		bring_to(ep, from);
	error = ibv_modify_qp(ep->qp, &attr, mask);
	assert_int_equal(error == 0, is_legal);
	assert_true(error == 0 || error == EINVAL || error == EOPNOTSUPP);
	assert_int_equal(state_of(ep->qp), is_legal ? next : from);
}

static void check_move(struct endpoint *ep, enum ibv_qp_state from, enum ibv_qp_state to)
{
	const struct rule *rule = rule_for(from, to);
	int least = needed_for(ep, from, to);
	int most = least | (rule != NULL ? rule->optional[column_of(ep)] : 0);
	const int masks[] = {least, most, least & ~A(STATE)};

	FOR_EACH (mask, masks) {
		check_mask(ep, from, to, *mask);
		for (unsigned int bit = 1; bit != 0; bit <<= 1)
			check_mask(ep, from, to, (int)(*mask ^ bit));
	}
}

static void masks_are_those_of_linux(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;

	FOR_EACH (type, types) {
		endpoint_renew(ep, *type);
		for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
			if (from == IBV_QPS_SQE && *type == IBV_QPT_RC)
				continue;
			for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; to++)
				check_move(ep, from, to);
		}
	}
}

static struct ibv_qp_attr query(const struct endpoint *ep)
{
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(ep->qp, &attr, A(STATE) | A(AV), &(struct ibv_qp_init_attr){0}));
	return attr;
}

/* Makes the move to `to`, with all that it takes, and with one field changed. */
static int move_with(struct endpoint *ep, enum ibv_qp_state to, size_t offset, size_t size,
		     uint32_t value)
{
	struct ibv_qp_attr attr = good_values(ep, to - 1, to);

	bring_to(ep, to - 1);
	memcpy((char *)&attr + offset, &value, size);
	return ibv_modify_qp(ep->qp, &attr,
			     needed_for(ep, to - 1, to) |
				     rule_for(to - 1, to)->optional[column_of(ep)]);
}

#define FIELD(name) #name, offsetof(struct ibv_qp_attr, name), sizeof((struct ibv_qp_attr){0}.name)
#define REFUSED UINT32_MAX

static void values_are_refused_or_kept_as_on_an_adapter(void **state)
{
	static const struct {
		enum ibv_qp_state to;
		const char *name;
		size_t offset, size;
		uint32_t value, kept;
	} cases[] = {
		{IBV_QPS_INIT, FIELD(port_num), 0, REFUSED},
		{IBV_QPS_INIT, FIELD(port_num), 2, REFUSED},
		{IBV_QPS_INIT, FIELD(pkey_index), 1, REFUSED},
		{IBV_QPS_RTR, FIELD(path_mtu), 0, REFUSED},
		{IBV_QPS_RTR, FIELD(path_mtu), IBV_MTU_256, IBV_MTU_256},
		{IBV_QPS_RTR, FIELD(path_mtu), IBV_MTU_4096, IBV_MTU_4096},
		{IBV_QPS_RTR, FIELD(path_mtu), IBV_MTU_4096 + 1, REFUSED},
		{IBV_QPS_RTR, FIELD(ah_attr.port_num), 0, REFUSED},
		{IBV_QPS_RTR, FIELD(ah_attr.is_global), 0, REFUSED},
		{IBV_QPS_RTR, FIELD(ah_attr.grh.sgid_index), UINT8_MAX, REFUSED},
		{IBV_QPS_RTR, FIELD(ah_attr.grh.flow_label), 0x123456, 0x23456},
		{IBV_QPS_RTR, FIELD(rq_psn), 0x12345678, 0x345678},
		{IBV_QPS_RTR, FIELD(dest_qp_num), 0x12345678, 0x345678},
		{IBV_QPS_RTR, FIELD(min_rnr_timer), 31, 31},
		{IBV_QPS_RTR, FIELD(min_rnr_timer), 33, 1},
		{IBV_QPS_RTR, FIELD(max_dest_rd_atomic), 0, 0},
		{IBV_QPS_RTR, FIELD(max_dest_rd_atomic), 128, 128},
		{IBV_QPS_RTR, FIELD(max_dest_rd_atomic), 129, REFUSED},
		{IBV_QPS_RTS, FIELD(sq_psn), 0x12345678, 0x345678},
		{IBV_QPS_RTS, FIELD(timeout), 31, 31},
		{IBV_QPS_RTS, FIELD(timeout), 32, REFUSED},
		{IBV_QPS_RTS, FIELD(retry_cnt), 10, 2},
		{IBV_QPS_RTS, FIELD(rnr_retry), UINT8_MAX, 7},
		{IBV_QPS_RTS, FIELD(max_rd_atomic), 128, 128},
		{IBV_QPS_RTS, FIELD(max_rd_atomic), 129, REFUSED},
		{IBV_QPS_RTS, FIELD(cur_qp_state), IBV_QPS_INIT, REFUSED},
		{IBV_QPS_RTS, FIELD(cur_qp_state), IBV_QPS_UNKNOWN, REFUSED},
		{IBV_QPS_RTS, FIELD(path_mig_state), IBV_MIG_REARM, IBV_MIG_REARM},
		{IBV_QPS_RTS, FIELD(path_mig_state), IBV_MIG_ARMED + 1, REFUSED},
		{IBV_QPS_RTS, FIELD(rate_limit), 1000, 1000},
	};
	struct endpoint *ep = &((struct pair *)*state)->a;

	FOR_EACH (each, cases) {
		int error = move_with(ep, each->to, each->offset, each->size, each->value);
		struct ibv_qp_attr attr = query(ep);

		runner_case("%s = %#x", each->name, each->value);
		assert_int_equal(error, each->kept == REFUSED ? EINVAL : 0);
		assert_int_equal(attr.qp_state, error == 0 ? each->to : each->to - 1);
		if (error == 0)
			assert_memory_equal((char *)&attr + each->offset, &each->kept, each->size);
	}
}

static void controlled_qkey_needs_cap_net_raw(void **state)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct endpoint *ep = &((struct pair *)*state)->a;
	const size_t offset = offsetof(struct ibv_qp_attr, qkey);

	endpoint_renew(ep, IBV_QPT_UD);
	assert_ok(syscall(SYS_capget, &header, sets));
	if (sets[0].effective & CAP_TO_MASK(CAP_NET_RAW)) {
		assert_ok(move_with(ep, IBV_QPS_INIT, offset, 4, 0x80000000));
		print_message("accepted with CAP_NET_RAW\n");
	}
	sets[0].effective &= ~CAP_TO_MASK(CAP_NET_RAW);
	assert_ok(syscall(SYS_capset, &header, sets));
	assert_int_equal(move_with(ep, IBV_QPS_INIT, offset, 4, 0x80000000), EPERM);
	assert_ok(move_with(ep, IBV_QPS_INIT, offset, 4, 0x7fffffff));
}

/* The exchanges work only if both QPs have really moved to the new GID. */
static void connection_moves_to_another_gid_in_sqd(void **state)
{
	struct pair *pair = *state;
	struct endpoint *const endpoints[] = {&pair->a, &pair->b};
	struct ibv_qp_attr attr = {.ah_attr = local_path(pair->a.context),
				   .max_dest_rd_atomic = 32};

	exchange(&pair->a, &pair->b);
	attr.ah_attr.grh.sgid_index = 0;
	assert_ok(ibv_query_gid(pair->a.context, 1, 0, &attr.ah_attr.grh.dgid));
	FOR_EACH (ep, endpoints) {
		struct ibv_qp_attr kept;

		set_state((*ep)->qp, IBV_QPS_SQD);
		assert_ok(ibv_modify_qp((*ep)->qp, &attr, A(AV) | A(MAX_DEST_RD_ATOMIC)));
		set_state((*ep)->qp, IBV_QPS_RTS);
		kept = query(*ep);
		assert_int_equal(kept.max_dest_rd_atomic, 32);
		assert_int_equal(kept.ah_attr.grh.sgid_index, 0);
		assert_memory_equal(&kept.ah_attr.grh.dgid, &attr.ah_attr.grh.dgid, 16);
	}
	exchange(&pair->a, &pair->b);
	exchange(&pair->b, &pair->a);
}

TOPIC("transitions", pair_test(masks_are_those_of_linux),
      pair_test(values_are_refused_or_kept_as_on_an_adapter),
      pair_test(controlled_qkey_needs_cap_net_raw),
      pair_test(connection_moves_to_another_gid_in_sqd))
