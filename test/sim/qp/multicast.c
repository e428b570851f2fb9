/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams to a group: each member gets a copy, and the port counts one frame. */
#include "sim.h"

#define GRH UROCE_GRH_LENGTH

static struct uroce_addr group;

static struct sim *restart(void **state, bool ipv6)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 3, .ipv6 = ipv6});

	group = sim_parse(ipv6 ? "ff0e::1:2:3" : "239.129.2.3");
	sim_reconnect_as(sim, UROCE_QP_UD);
	sim_set_ud_peer(sim->a->ep, group, UROCE_MULTICAST_QPN);
	return sim;
}

/* Attaches a new QP to the group, with one receive at `offset`. */
static struct sim_endpoint *add_member(struct sim_node *node, unsigned int engine, uint32_t offset)
{
	struct sim_endpoint *ep = sim_endpoint_create(node, engine);
	struct uroce_sge sge = sim_sge(node, offset, 100);

	assert_ok(uroce_qp_connect(ep->qp, &node->sim->attr));
	assert_ok(uroce_qp_attach(ep->qp, &group));
	assert_ok(uroce_post_recv(ep->qp, &(struct uroce_recv_wr){offset, &sge, 1}));
	return ep;
}

static void send_to_group(struct sim *sim)
{
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 60);
	sim_settle(sim);
}

static void assert_has_copy(struct sim_endpoint *ep, uint32_t offset)
{
	struct sim_node *sender = ep->node->sim->a;
	struct uroce_wc wc = assert_succeeds(ep->recv_cq, offset);

	assert_int_equal(wc.byte_len, GRH + 60);
	assert_int_equal(wc.source_qpn, sender->ep->qpn);
	assert_memory_equal(ep->node->buffer + offset + GRH, sender->original, 60);
	assert_int_equal(sim_qp_counter(ep, "rcvd_pkts"), 1);
}

static void members_on_every_engine_get_a_copy_of_one_frame(void **state)
{
	for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
		struct sim *sim = restart(state, ipv6);
		struct sim_host host = host_of_group(group.bytes);
		struct sim_endpoint *members[4];

		for (unsigned int i = 0; i < COUNT_OF(members); i++)
			members[i] = add_member(sim->b, i % 3, 1000 * i);
		/* A second attachment changes nothing. */
		assert_ok(uroce_qp_attach(members[0]->qp, &group));
		sim->b->port.queue = 2;
		send_to_group(sim);
		assert_memory_equal(sim->a_to_b->log[0]->data, host.mac, 6);
		assert_int_equal(sim->a_to_b->log[0]->packet.dest_qpn, SIM_GROUP_QPN);
		for (unsigned int i = 0; i < COUNT_OF(members); i++)
			assert_has_copy(members[i], 1000 * i);
		assert_counters(sim->a, "sent_pkts=1 rcvd_pkts=0 rdma_sends=1");
		assert_counters(sim->b, "rcvd_pkts=1 rdma_recvs=4");
		assert_group(sim->a, "counters",
			     "port_xmit_packets=1 multicast_xmit_packets=1 port_xmit_data=%d",
			     ipv6 ? 33 : 28);
		assert_group(sim->b, "counters",
			     "port_rcv_packets=1 multicast_rcv_packets=1 port_rcv_data=%d",
			     ipv6 ? 33 : 28);
	}
}

static void members_on_the_senders_device_get_it_too(void **state)
{
	struct sim *sim = restart(state, false);
	struct sim_endpoint *near = add_member(sim->a, 1, 1000), *far = add_member(sim->b, 0, 0);

	assert_ok(uroce_qp_attach(sim->a->ep->qp, &group));
	sim_post_recv(sim->a->ep, 2000, 100);
	send_to_group(sim);
	assert_has_copy(near, 1000);
	assert_has_copy(far, 0);
	assert_succeeds(sim->a->ep->recv_cq, 1);
	assert_counters(sim->a, "sent_pkts=1 rcvd_pkts=1 rdma_sends=1 rdma_recvs=2");
}

static void frame_that_no_member_takes_is_one_drop(void **state)
{
	struct sim *sim = restart(state, false);
	struct uroce_addr other = sim_parse("239.1.2.3");

	assert_ok(uroce_qp_attach(sim->b->ep->qp, &other));
	send_to_group(sim);
	assert_counters(sim->b, "rcvd_pkts=0 drop_not_ours=1");
	sim->attr.qkey++;
	add_member(sim->b, 0, 0);
	add_member(sim->b, 2, 1000);
	send_to_group(sim);
	assert_counters(sim->b, "rcvd_pkts=0 drop_not_ours=1 drop_bad_qkey=1");
	sim->attr.qkey--;
	add_member(sim->b, 1, 2000);
	send_to_group(sim);
	assert_counters(sim->b, "rcvd_pkts=1 rdma_recvs=1 drop_not_ours=1 drop_bad_qkey=1");
}

static void member_that_leaves_or_ends_gets_no_more(void **state)
{
	struct sim *sim = restart(state, false);
	struct sim_endpoint *leaves = add_member(sim->b, 0, 0),
			    *destroyed = add_member(sim->b, 1, 1000);
	struct sim_endpoint *stays = add_member(sim->b, 1, 2000);

	assert_ok(uroce_qp_detach(leaves->qp, &group));
	assert_int_equal(uroce_qp_detach(leaves->qp, &group), -EINVAL);
	uroce_qp_destroy(destroyed->qp);
	destroyed->qp = NULL;
	send_to_group(sim);
	assert_empty(leaves->recv_cq);
	assert_has_copy(stays, 2000);
	assert_ok(uroce_qp_detach(stays->qp, &group));
	send_to_group(sim);
	assert_counters(sim->b, "rcvd_pkts=1 rdma_recvs=1 drop_not_ours=1");
}

static void engine_that_is_behind_misses_frames_and_holds_nobody_up(void **state)
{
	/* An engine's inbox holds 511 frames. */
	const unsigned int frames = 520, missed = frames - 511;
	struct sim *sim = restart(state, false);
	struct sim_endpoint *slow = add_member(sim->b, 1, 0), *quick = add_member(sim->b, 2, 1000);

	sim->b->paused = 1 << 1;
	for (unsigned int i = 0; i < frames; i++) {
		send_to_group(sim);
		assert_succeeds(sim->a->ep->send_cq, i + 1);
	}
	assert_int_equal(sim_qp_counter(quick, "rcvd_pkts"), missed);
	sim->b->paused = 0;
	sim_settle(sim);
	assert_int_equal(sim_qp_counter(slow, "rcvd_pkts"), frames - missed);
	assert_int_equal(sim_qp_counter(quick, "rcvd_pkts"), frames);
	assert_counters(sim->b, "rcvd_pkts=%u multicast_overruns=%u rdma_recvs=2 out_of_buffer=%u",
			frames, missed, 2 * frames - missed - 2);
}

static void bottleneck_queues_and_counts_a_groups_frame_once(void **state)
{
	/* With Ethernet's framing, IPv4, UDP, BTH, DETH and ICRC. A byte takes 1 us at 8 Mb/s. */
	const uint32_t wire_bytes = 60 + 24 + 14 + 20 + 8 + 12 + 8 + 4;
	struct sim *sim = restart(state, false);
	struct sim_endpoint *members[3];
	long blocks;

	for (unsigned int i = 0; i < COUNT_OF(members); i++)
		members[i] = add_member(sim->b, i, 1000 * i);
	sim_set_bottleneck(sim->b,
			   (struct bottleneck_settings){8, wire_bytes, wire_bytes, wire_bytes});
	blocks = sim->b->heap.blocks;
	sim->b->port.queue = 2;
	send_to_group(sim);
	send_to_group(sim);
	assert_counters(sim->b, "rcvd_pkts=0 drop_bottleneck=1 bottleneck_queue_bytes=%u",
			wire_bytes);
	sim_advance(sim, wire_bytes * US);
	for (unsigned int i = 0; i < COUNT_OF(members); i++)
		assert_has_copy(members[i], 1000 * i);
	assert_counters(sim->b,
			"rcvd_pkts=1 rdma_recvs=3 drop_bottleneck=1 bottleneck_queue_bytes=0");
	assert_int_equal(sim->b->heap.blocks, blocks);
}

static void only_ud_joins_and_only_groups(void **state)
{
	struct sim *sim = restart(state, false);
	struct uroce_addr host = sim_host_addr(&sim->a->host);

	assert_int_equal(uroce_qp_attach(sim->b->ep->qp, &host), -EINVAL);
	assert_survives_no_memory(sim->b, uroce_qp_attach(sim->b->ep->qp, &group));
	sim_reconnect_as(sim, UROCE_QP_UC);
	assert_int_equal(uroce_qp_attach(sim->b->ep->qp, &group), -EINVAL);
}

TOPIC("multicast", sim_test(members_on_every_engine_get_a_copy_of_one_frame),
      sim_test(members_on_the_senders_device_get_it_too),
      sim_test(frame_that_no_member_takes_is_one_drop),
      sim_test(member_that_leaves_or_ends_gets_no_more),
      sim_test(engine_that_is_behind_misses_frames_and_holds_nobody_up),
      sim_test(bottleneck_queues_and_counts_a_groups_frame_once),
      sim_test(only_ud_joins_and_only_groups))
