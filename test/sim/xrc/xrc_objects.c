/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC's domains, SRQs and two types of QP: what their calls take, and what they refuse. */
#include <fcntl.h>
#include <sys/mman.h>

#include "sim.h"

#define ATTR(name) UROCE_QP_ATTR_##name

static int setup(void **state)
{
	sim_setup(state);
	sim_reconnect_xrc(*state);
	return 0;
}

static int teardown(void **state)
{
	return sim_teardown(state);
}

static void domain_belongs_to_a_file_and_is_opened_as_one(void **state)
{
	struct uroce_device *device = ((struct sim *)*state)->a->device;
	unsigned int descriptors = runner_descriptors();
	int file = memfd_create("domain", 0), same = dup(file), other = memfd_create("other", 0);
	struct uroce_xrcd *first, *xrcd;

	assert_int_equal(uroce_xrcd_open(device, file, 0, &xrcd), -ENOENT);
	assert_ok(uroce_xrcd_open(device, file, O_CREAT | O_EXCL, &first));
	assert_int_equal(uroce_xrcd_open(device, same, O_CREAT | O_EXCL, &xrcd), -EEXIST);
	assert_int_equal(uroce_xrcd_open(device, other, 0, &xrcd), -ENOENT);
	close(other);
	assert_int_equal(uroce_xrcd_open(device, other, O_CREAT, &xrcd), -EBADF);
	assert_ok(uroce_xrcd_open(device, same, O_CREAT, &xrcd));
	assert_ptr_equal(xrcd, first);
	assert_ok(uroce_xrcd_close(xrcd));
	assert_ok(uroce_xrcd_open(device, same, 0, &xrcd));
	assert_ptr_equal(xrcd, first);
	assert_ok(uroce_xrcd_close(xrcd));
	assert_ok(uroce_xrcd_close(first));
	assert_int_equal(uroce_xrcd_open(device, file, 0, &xrcd), -ENOENT);
	close(file);
	close(same);
	assert_int_equal(runner_descriptors(), descriptors);
}

static void domain_is_busy_while_it_has_an_srq_or_a_target(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim_xrc_srq_create(sim->a, 0, sim->a->pd);

	assert_int_equal(uroce_xrcd_close(sim->a->xrcd), -EBUSY);
	sim_xrc_srq_destroy(srq);
	sim->init.type = UROCE_QP_XRC_RECV;
	sim_endpoint_create(sim->a, 0);
	assert_int_equal(uroce_xrcd_close(sim->a->xrcd), -EBUSY);
}

static void objects_of_the_wrong_kind_or_device_are_refused(void **state)
{
	struct sim *sim = *state;
	struct sim_node *a = sim->a, *b = sim->b;
	struct uroce_engine *engine = uroce_device_engine(a->device, 0);
	struct uroce_qp_init init = {b->ep->send_cq, b->ep->recv_cq, .type = UROCE_QP_XRC_RECV};
	struct uroce_srq_attr attr = {.max_wr = 1, .max_sge = 1};
	struct uroce_srq *srq;
	struct uroce_qp *qp;

	assert_int_equal(uroce_qp_create(b->pd, &init, &qp), -EINVAL);
	init.type = UROCE_QP_RC;
	init.srq = b->xrc_srqs->srq;
	assert_int_equal(uroce_qp_create(b->pd, &init, &qp), -EINVAL);
	assert_int_equal(uroce_xrc_qp_create(engine, b->xrcd, NULL, &qp), -EINVAL);
	assert_int_equal(uroce_xrc_qp_open(engine, b->xrcd, b->ep->qpn, NULL, &qp), -ENOENT);
	assert_int_equal(uroce_xrc_srq_create(b->xrcd, a->pd, a->ep->recv_cq, &attr, NULL, &srq),
			 -EINVAL);
	assert_int_equal(uroce_xrc_srq_create(b->xrcd, a->pd, b->ep->recv_cq, &attr, NULL, &srq),
			 -EINVAL);
	assert_ok(uroce_srq_create(engine, a->pd, &attr, NULL, &a->srq));
	assert_int_equal(uroce_srq_number(a->srq), 0);
}

static void only_an_initiator_sends_and_neither_type_takes_receives(void **state)
{
	struct sim *sim = *state;
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_WRITE, &sge, 0);

	FOR_EACH (node, sim->nodes)
		assert_int_equal(uroce_post_recv(node->ep->qp, &(struct uroce_recv_wr){0}),
				 -EINVAL);
	wr.remote_srqn = 1 << 24;
	assert_int_equal(uroce_post_send(sim->a->ep->qp, &wr), -EINVAL);
	wr.remote_srqn = 0;
	wr.sge_count = 0;
	assert_int_equal(uroce_post_send(sim->b->ep->qp, &wr), -EINVAL);
	sim_set_state(sim->b->ep, UROCE_QP_ERROR);
	assert_int_equal(uroce_post_send(sim->b->ep->qp, &wr), -EINVAL);
	assert_async(sim->b, "");
}

/* Each step fails without any one of its attributes, and with any that only the other type has. */
static void each_type_has_its_half_of_rcs_attributes(void **state)
{
	enum {
		PATH = ATTR(PATH) | ATTR(MTU) | ATTR(PEER_QPN) | ATTR(RQ_PSN)
	};
	static const struct {
		enum uroce_qp_state state;
		unsigned int masks[2]; /* of the initiator and of the target */
	} steps[] = {
		{UROCE_QP_INIT, {ATTR(ACCESS), ATTR(ACCESS)}},
		{UROCE_QP_RTR, {PATH, PATH | ATTR(MAX_DEST_RD_ATOMIC) | ATTR(MIN_RNR_TIMER)}},
		{UROCE_QP_RTS,
		 {ATTR(SQ_PSN) | ATTR(TIMEOUT) | ATTR(RETRY) | ATTR(RNR_RETRY) |
			  ATTR(MAX_RD_ATOMIC),
		  ATTR(SQ_PSN) | ATTR(TIMEOUT)}},
		{UROCE_QP_SQD, {0, 0}},
		{UROCE_QP_RTS, {0, 0}},
	};
	struct sim *sim = *state;

	for (unsigned int i = 0; i < 2; i++) {
		struct sim_endpoint *ep = sim->nodes[i].ep;
		struct uroce_qp_attr attr = sim_attr_to(sim->nodes[!i].ep);

		sim_set_state(ep, UROCE_QP_RESET);
		FOR_EACH (step, steps) {
			unsigned int mask = ATTR(STATE) | step->masks[i];

			attr.state = step->state;
			for (unsigned int bit = 1; bit != 0; bit <<= 1)
				if (bit & (step->masks[0] | step->masks[1]))
					assert_int_equal(uroce_qp_modify(ep->qp, &attr, mask ^ bit),
							 -EINVAL);
			assert_ok(uroce_qp_modify(ep->qp, &attr, mask));
			sim_settle(sim);
			assert_state(ep, step->state);
		}
		assert_async(ep->node, "sq_drained");
	}
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_landed(sim->b, 0, 8);
}

static void srq_has_slots_and_a_limit_and_can_be_resized(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim->b->xrc_srqs;
	uint64_t first;

	assert_ok(uroce_srq_resize(srq->srq, 2));
	first = sim_xrc_post_recv(srq, 0, 8);
	sim_xrc_post_recv(srq, 8, 8);
	assert_ok(uroce_srq_arm(srq->srq, 2));
	sim_xrc_post(srq, UROCE_WR_SEND, 0, 8);
	sim_xrc_post(srq + 1, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_async(sim->b, "srq_limit");
	assert_int_equal(uroce_post_srq_recv(srq->srq, &(struct uroce_recv_wr){0}), -ENOMEM);
	assert_succeeds(srq->cq, first);
	sim_xrc_post_recv(srq, 16, 8);
	assert_int_equal(uroce_post_srq_recv(srq->srq, &(struct uroce_recv_wr){0}), -ENOMEM);
	assert_ok(uroce_srq_resize(srq->srq, 3));
	sim_xrc_post_recv(srq, 24, 8);
	for (uint32_t offset = 8; offset < 32; offset += 8)
		sim_xrc_post(srq, UROCE_WR_SEND, offset, 8);
	sim_settle(sim);
	assert_landed(sim->b, 0, 32);
	assert_async(sim->b, "");
}

static void reset_frees_the_slot_of_the_receive_that_it_discards(void **state)
{
	struct sim *sim = *state;
	struct sim_xrc_srq *srq = sim->b->xrc_srqs;

	assert_ok(uroce_srq_resize(srq->srq, 1));
	sim_xrc_post_recv(srq, 0, 4000);
	sim_inject(sim->b, XRC + SEND_FIRST, .srqn = srq->number, .length = SIM_MTU);
	sim_set_state(sim->b->ep, UROCE_QP_RESET);
	assert_empty(srq->cq);
	sim_xrc_post_recv(srq, 0, 4000);
	assert_int_equal(uroce_post_srq_recv(srq->srq, &(struct uroce_recv_wr){0}), -ENOMEM);
}

static void failed_allocations_leave_nothing_behind(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct sim_node *b = sim->b;
	struct uroce_qp *created, *opened;

	assert_survives_no_memory(b, uroce_xrcd_open(b->device, -1, 0, &b->xrcd));
	assert_survives_no_memory(
		b, uroce_xrc_srq_create(b->xrcd, b->pd, b->ep->recv_cq,
					&(struct uroce_srq_attr){.max_wr = 4, .max_sge = 1}, NULL,
					&b->srq));
	assert_ok(uroce_srq_destroy(b->srq));
	b->srq = NULL;
	assert_survives_no_memory(
		b, uroce_xrc_qp_create(uroce_device_engine(b->device, 0), b->xrcd, NULL, &created));
	assert_survives_no_memory(b, uroce_xrc_qp_open(uroce_device_engine(b->device, 1), b->xrcd,
						       uroce_qp_number(created), NULL, &opened));
	uroce_qp_destroy(created);
	uroce_qp_destroy(opened);
}

static void sets_by_type_keep_initiators_and_targets_apart(void **state)
{
	static const enum uroce_qp_type types[] = {UROCE_QP_RC, UROCE_QP_XRC_SEND,
						   UROCE_QP_XRC_RECV};
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct uroce_set_info sets[4];
	struct sim_xrc_srq *srqs;

	sim_endpoints_destroy(sim->b);
	assert_ok(sim_set_auto_mode(sim->b, UROCE_AUTO_TYPE));
	srqs = sim_reconnect_xrc(sim);
	sim->init.type = UROCE_QP_RC;
	sim_endpoint_create(sim->b, 0);
	sim_xrc_post(&srqs[0], UROCE_WR_WRITE, 0, 8);
	sim_xrc_post(&srqs[1], UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	assert_int_equal(uroce_sets_list(sim->b->device, 0, sets, COUNT_OF(sets)), 3);
	for (unsigned int i = 0; i < 3; i++)
		assert_int_equal(sets[i].type, types[(i + 1) % 3]);
	assert_set(sim->b, sets[0].number, "rcvd_pkts=0");
	assert_set(sim->b, sets[1].number, "rcvd_pkts=2 rx_write_requests=1 rx_read_requests=1");
}

/* The longest packet has IPv6, UDP, a BTH, an XRCETH, a RETH, an immediate and an ICRC. */
#define LONGEST_IPV6 (40 + 8 + 12 + 4 + 16 + 4 + SIM_MTU + 4)

static void initiators_mtu_leaves_room_for_the_xrceth(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.ipv6 = true, .link_mtu = LONGEST_IPV6});
	struct sim_xrc_srq *srq = sim_reconnect_xrc(sim);
	struct uroce_qp_attr attr;

	sim_xrc_post_recv(srq, 0, 0);
	sim_xrc_post(srq, UROCE_WR_WRITE_WITH_IMM, 0, SIM_MTU);
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->log[0]->length, AT_IP + LONGEST_IPV6);
	assert_landed(sim->b, 0, SIM_MTU);

	/* With a byte less there is room for RC, and for XRC over IPv4. */
	sim = sim_restart(state, &(struct sim_config){.link_mtu = LONGEST_IPV6 - 1,
						      .more_addrs = {{"2001:db8::1/64"}}});
	sim_reconnect_xrc(sim);
	attr = sim_attr_to(sim->b->ep);
	attr.peer = sim_parse("2001:db8::2");
	sim_set_state(sim->a->ep, UROCE_QP_SQD);
	assert_int_equal(uroce_qp_modify(sim->a->ep->qp, &attr, ATTR(PATH)), -EINVAL);
	assert_int_equal(uroce_qp_connect(sim_endpoint_create(sim->a, 0)->qp, &attr), -EINVAL);
	sim->init.type = UROCE_QP_RC;
	assert_ok(uroce_qp_connect(sim_endpoint_create(sim->a, 0)->qp, &attr));
}

TOPIC("xrc_objects", fixture_test(domain_belongs_to_a_file_and_is_opened_as_one),
      fixture_test(domain_is_busy_while_it_has_an_srq_or_a_target),
      fixture_test(objects_of_the_wrong_kind_or_device_are_refused),
      fixture_test(only_an_initiator_sends_and_neither_type_takes_receives),
      fixture_test(each_type_has_its_half_of_rcs_attributes),
      fixture_test(srq_has_slots_and_a_limit_and_can_be_resized),
      fixture_test(reset_frees_the_slot_of_the_receive_that_it_discards),
      fixture_test(failed_allocations_leave_nothing_behind),
      fixture_test(sets_by_type_keep_initiators_and_targets_apart),
      fixture_test(initiators_mtu_leaves_room_for_the_xrceth))
