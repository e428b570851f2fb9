/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams: the GRH, Q_Keys and address handles. */
#include "events.h"

#define GRH UROCE_GRH_LENGTH

static struct sim *restart_ud_with(void **state, struct sim_config config)
{
	sim_reconnect_as(sim_restart(state, &config), UROCE_QP_UD);
	return *state;
}

static struct sim *restart_ud(void **state)
{
	return restart_ud_with(state, (struct sim_config){0});
}

static void datagram_lands_behind_its_ip_header(void **state)
{
	for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
		struct sim *sim = restart_ud_with(state, (struct sim_config){.ipv6 = ipv6});
		uint32_t ip_length = ipv6 ? 40 : 20;
		const struct sim_record *sent;
		struct uroce_wc wc;

		sim_post_recv(sim->b->ep, 0, GRH + 4096);
		sim_post(sim->a->ep, UROCE_WR_SEND_WITH_IMM, GRH, 4096);
		sim_advance(sim, 10 * SIM_TIMEOUT);
		assert_wire(sim, sim->a_to_b, "ud_send_imm:0");
		sent = sim->a_to_b->log[0];
		assert_int_equal(sent->packet.qkey, SIM_QKEY);
		assert_int_equal(sent->packet.source_qpn, sim->a->ep->qpn);
		assert_int_equal(sent->packet.traffic_class, SIM_ECN_CAPABLE);
		assert_succeeds(sim->a->ep->send_cq, 2);
		wc = assert_succeeds(sim->b->ep->recv_cq, 1);
		assert_int_equal(wc.byte_len, GRH + 4096);
		assert_int_equal(wc.flags, UROCE_WC_GRH | UROCE_WC_WITH_IMM);
		assert_int_equal(wc.ip_version, ipv6 ? 6 : 4);
		assert_int_equal(wc.imm, SIM_IMM);
		assert_int_equal(wc.source_qpn, sim->a->ep->qpn);
		assert_memory_equal(sim->b->buffer + GRH - ip_length, sent->data + AT_IP,
				    ip_length);
		memcpy(sim->b->buffer, sim->b->original, GRH);
		assert_landed(sim->b, GRH, 4096);
		assert_counters(sim->a, "sent_pkts=1 rdma_sends=1");
		assert_counters(sim->b, "sent_pkts=0 rcvd_pkts=1 rdma_recvs=1");
	}
}

static void grh_may_have_a_buffer_of_its_own_and_a_datagram_may_be_empty(void **state)
{
	struct sim *sim = restart_ud(state);
	struct uroce_sge sges[] = {sim_sge(sim->b, 9000, GRH), sim_sge(sim->b, 0, 64)};

	for (uint32_t length = 0; length <= 64; length += 64) {
		assert_ok(uroce_post_recv(sim->b->ep->qp, &(struct uroce_recv_wr){77, sges, 2}));
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, length);
		sim_settle(sim);
		assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 77).byte_len, GRH + length);
		memcpy(sim->b->buffer + 9000, sim->b->original + 9000, GRH);
		assert_landed(sim->b, 0, length);
	}
}

static void grh_gives_the_way_back(void **state)
{
	static const char *const asked[] = {"192.0.2.22", "2001:db8::22"};

	for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
		struct sim *sim = restart_ud_with(
			state,
			(struct sim_config){.ipv6 = ipv6,
					    .more_addrs[1] = {"192.0.2.22/24", "2001:db8::22/64"}});
		struct sim_endpoint *a = sim->a->ep, *b = sim->b->ep;
		struct uroce_ah_attr out = {sim_parse(asked[ipv6]), .traffic_class = 26 << 2}, back;

		uroce_ah_destroy(a->ah);
		assert_ok(uroce_ah_create(sim->a->device, sim->a->pd, &out, &a->ah));
		sim_post_recv(b, 0, 100);
		sim_post(a, UROCE_WR_SEND, 0, 8);
		sim_run(sim);
		b->peer_qpn = assert_succeeds(b->recv_cq, 1).source_qpn;
		assert_ok(uroce_ah_attr_from_grh(sim->b->buffer, &back));
		assert_int_equal(back.traffic_class, 26 << 2);
		uroce_ah_destroy(b->ah);
		assert_ok(uroce_ah_create(sim->b->device, sim->b->pd, &back, &b->ah));

		sim_post_recv(a, 0, 100);
		sim_post(b, UROCE_WR_SEND, 0, 8);
		sim_run(sim);
		assert_int_equal(assert_succeeds(a->recv_cq, 3).source_qpn, b->qpn);
		/* The answer comes from the address that was asked. */
		assert_ok(uroce_ah_attr_from_grh(sim->a->buffer, &back));
		assert_true(uroce_addr_equal(&back.peer, &out.peer));
		assert_int_equal(uroce_ah_attr_from_grh((uint8_t[GRH]){0}, &back), -EINVAL);
	}
}

static void wrong_qkey_is_dropped_and_a_controlled_one_is_the_qps_own(void **state)
{
	struct sim *sim = restart_ud(state);
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);

	sim_post_recv(sim->b->ep, 0, 100);
	sim_post_with(sim->a->ep, UROCE_WR_SEND, sge, SIM_QKEY + 1, 0);
	sim_settle(sim);
	assert_counters(sim->b, "rcvd_pkts=0 drop_bad_qkey=1");
	assert_event(sim->b, sim->b->ep->qpn, "wrong_qkey", "192.0.2.1");
	sim->attr.qkey = 0x80000123;
	FOR_EACH (node, sim->nodes)
		assert_ok(uroce_qp_modify(node->ep->qp, &sim->attr, UROCE_QP_ATTR_QKEY));
	sim_post_with(sim->a->ep, UROCE_WR_SEND, sge, 0x80000000, 0);
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->log[1]->packet.qkey, 0x80000123);
	assert_succeeds(sim->b->ep->recv_cq, 1);
	assert_counters(sim->b, "rcvd_pkts=1 drop_bad_qkey=1 rdma_recvs=1");
}

static void one_qp_reaches_several_and_its_own_device(void **state)
{
	struct sim *sim = restart_ud_with(state, (struct sim_config){.engines = 2});
	struct sim_endpoint *endpoints[] = {sim->b->ep, sim_endpoint_create(sim->b, 1),
					    sim_endpoint_create(sim->a, 1)};

	sim_connect(endpoints[1], endpoints[2]);
	FOR_EACH (ep, endpoints) {
		uint64_t id = sim_post_recv(*ep, 0, 100);

		sim_set_ud_peer(sim->a->ep, sim_host_addr(&(*ep)->node->host), (*ep)->qpn);
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
		sim_run(sim);
		assert_int_equal(assert_succeeds((*ep)->recv_cq, id).source_qpn, sim->a->ep->qpn);
	}
	assert_wire(sim, sim->a_to_b, "ud_send:0 ud_send:1 ud_send:2");
}

static void datagram_longer_than_the_mtu_stops_the_send_queue(void **state)
{
	struct sim *sim = restart_ud_with(state, (struct sim_config){.link_mtu = 1500});
	struct sim_endpoint *ep = sim->a->ep;

	sim_post(ep, UROCE_WR_SEND, 0, 1024);
	sim_post(ep, UROCE_WR_SEND, 0, 1025);
	sim_post(ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_succeeds(ep->send_cq, 1);
	assert_completes(ep->send_cq, 2, UROCE_WC_LOC_LEN_ERR);
	assert_completes(ep->send_cq, 3, UROCE_WC_WR_FLUSH_ERR);
	assert_state(ep, UROCE_QP_SQE);
	assert_event(sim->a, ep->qpn, "datagram_too_long", "1025", "1024");
	sim_set_state(ep, UROCE_QP_RTS);
	sim_post(ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_succeeds(ep->send_cq, 4);
	assert_counters(sim->a, "sent_pkts=2 rdma_sends=2 req_cqe_error=2 req_cqe_flush_error=1");
}

static void datagram_longer_than_its_receive_fails_only_that_receive(void **state)
{
	struct sim *sim = restart_ud(state);

	sim_post_recv(sim->b->ep, 0, GRH + 7);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_completes(sim->b->ep->recv_cq, 1, UROCE_WC_LOC_LEN_ERR);
	assert_untouched(sim->b);
	assert_event(sim->b, sim->b->ep->qpn, "receive_too_small", "192.0.2.1", "47 bytes", "GRH");
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	sim_post_recv(sim->b->ep, 0, GRH + 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_succeeds(sim->b->ep->recv_cq, 4);
	assert_counters(sim->b, "sent_pkts=0 rdma_recvs=1 out_of_buffer=1 "
				"resp_local_length_error=1 resp_cqe_error=1");
}

static void host_that_never_answers_delays_the_others_only_once(void **state)
{
	struct sim *sim = restart_ud(state);
	struct sim_endpoint *ep = sim->a->ep, to_nobody = *ep;
	uint64_t start = sim->now;

	to_nobody.ah = NULL;
	sim_set_ud_peer(&to_nobody, sim_parse("192.0.2.9"), 17);
	for (unsigned int i = 0; i < 3; i++) {
		sim_post(&to_nobody, UROCE_WR_SEND, 0, 8);
		sim_post(ep, UROCE_WR_SEND, 0, 8);
	}
	sim_run(sim);
	assert_in_range(sim->now - start, SECONDS, SECONDS + 10 * MS);
	for (uint64_t id = 1; id <= 6; id++)
		assert_succeeds(ep->send_cq, id);
	assert_counters(sim->a, "sent_pkts=3 send_err=3 rdma_sends=6");
	assert_state(ep, UROCE_QP_RTS);
	uroce_ah_destroy(to_nobody.ah);
}

static void host_that_answers_late_gets_the_next_datagram(void **state)
{
	struct sim *sim =
		restart_ud_with(state, (struct sim_config){.more_addrs[1] = {"192.0.2.9/24"}});

	sim->a_to_b->cut = true;
	sim_set_ud_peer(sim->a->ep, sim_parse("192.0.2.9"), sim->b->ep->qpn);
	sim_post_recv(sim->b->ep, 0, 100);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 1);
	sim_advance(sim, 5 * SECONDS);
	sim->a_to_b->cut = false;
	/* This datagram is lost too, but it causes a new ARP request. */
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 2);
	sim_settle(sim);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 3);
	sim_settle(sim);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 1).byte_len, GRH + 3);
	assert_counters(sim->a, "sent_pkts=1 send_err=2 rdma_sends=3");
}

static void bad_handles_and_requests_are_refused(void **state)
{
	struct sim *sim = restart_ud(state);
	struct sim_node *a = sim->a;
	struct uroce_ah_attr attr = {.peer = sim_parse("198.51.100.1")};
	struct uroce_sge sge = sim_sge(a, 0, 8);
	struct uroce_send_wr wr = sim_wr(a, UROCE_WR_SEND, &sge, 0);
	struct uroce_pd *pd;
	struct uroce_ah *ah;

	assert_ok(uroce_pd_create(a->device, &pd));
	assert_int_equal(uroce_ah_create(a->device, pd, &attr, &ah), -ENETUNREACH);
	attr.peer = attr.source = sim_parse("192.0.2.7");
	assert_int_equal(uroce_ah_create(a->device, pd, &attr, &ah), -EADDRNOTAVAIL);
	attr = (struct uroce_ah_attr){.peer = sim_parse("192.0.2.8")};
	assert_survives_no_memory(a, uroce_ah_create(a->device, pd, &attr, &ah));

	assert_int_equal(uroce_post_send(a->ep->qp, &wr), -EINVAL);
	wr.ah = ah;
	assert_int_equal(uroce_post_send(a->ep->qp, &wr), -EINVAL);
	wr.ah = a->ep->ah;
	wr.remote_qpn = 1 << 24;
	assert_int_equal(uroce_post_send(a->ep->qp, &wr), -EINVAL);
	wr.remote_qpn = 17;
	wr.opcode = UROCE_WR_WRITE;
	assert_int_equal(uroce_post_send(a->ep->qp, &wr), -EINVAL);
	assert_int_equal(uroce_pd_destroy(pd), -EBUSY);
	uroce_ah_destroy(ah);
	assert_ok(uroce_pd_destroy(pd));
}

TOPIC("ud", sim_test(datagram_lands_behind_its_ip_header),
      sim_test(grh_may_have_a_buffer_of_its_own_and_a_datagram_may_be_empty),
      sim_test(grh_gives_the_way_back),
      sim_test(wrong_qkey_is_dropped_and_a_controlled_one_is_the_qps_own),
      sim_test(one_qp_reaches_several_and_its_own_device),
      sim_test(datagram_longer_than_the_mtu_stops_the_send_queue),
      sim_test(datagram_longer_than_its_receive_fails_only_that_receive),
      sim_test(host_that_never_answers_delays_the_others_only_once),
      sim_test(host_that_answers_late_gets_the_next_datagram),
      sim_test(bad_handles_and_requests_are_refused))
