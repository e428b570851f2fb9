/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager's messages carry, against those that rxe sent. */
#include "sim_cm.h"

enum {
	REQ_SERVICE = 32,
	REQ_GUID = 40,
	REQ_QPN = 56,
	REQ_TRANSPORT = 67,
	REQ_PSN = 68,
	REQ_MTU = 74,
	REQ_EXTENDED_TRANSPORT = 75,
	REQ_LOCAL_GID = 80,
	REQ_REMOTE_GID = 96,
	REQ_FLOW_LABEL = 112,
	REQ_IP_HEADER = 164,
	REP_QPN = 36,
	REP_TARGET_QPN = 40,
	REP_PSN = 44,
	REP_RESOURCES = 48,
	REJ_REASON = 34,
	/* Frames of cm-rping. */
	RXE_REQ = 0,
	RXE_REP = 1,
	RXE_RTU = 2,
	RXE_DREQ = 27,
};

static struct sim_cm_user client, server;

static struct uroce_qp_attr attr_of(const struct sim_cm_user *user)
{
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(user->id, &attr);
	return attr;
}

static void listen_to_scripted_client(struct sim *sim, bool auto_answer)
{
	server = (struct sim_cm_user){.auto_answer = auto_answer};
	sim_impersonate(sim->a);
	sim_listen(sim, &server);
}

static struct sim_mad rxe_mad_for(unsigned int frame, const struct sim_mad *ours)
{
	struct sim_mad mad = sim_rxe_mad("cm-rping", frame);

	memcpy(mad.bytes + MAD_REMOTE_ID, ours->bytes + MAD_LOCAL_ID, 4);
	return mad;
}

static void rxe_connects_and_disconnects(void **state)
{
	struct sim *sim = *state;
	struct sim_mad req = sim_rxe_mad("cm-rping", RXE_REQ);

	listen_to_scripted_client(sim, true);
	sim_inject_mad(sim->b, &req);

	struct uroce_qp_attr attr = attr_of(&server);
	struct sim_mad rep = sim_logged_mad(sim->b_to_a, 0);
	struct sim_mad rtu = rxe_mad_for(RXE_RTU, &rep), dreq = rxe_mad_for(RXE_DREQ, &rep);

	assert_int_equal(attr.peer_qpn, 0x27);
	assert_int_equal(attr.sq_psn, 0xf353ae);
	assert_int_equal(attr.rq_psn, get_be(rep.bytes + REP_PSN, 3));
	assert_int_equal(attr.mtu, 4096);
	assert_int_equal(attr.timeout, 19);
	assert_int_equal(attr.retry, 7);
	assert_int_equal(attr.rnr_retry, 7);
	assert_int_equal(attr.max_rd_atomic, 1);
	assert_int_equal(attr.max_dest_rd_atomic, 1);
	assert_int_equal(get_be(rep.bytes + MAD_TRANSACTION, 8), 0x2f1173a63);
	assert_int_equal(get_be(rep.bytes + MAD_REMOTE_ID, 4), 0x633a17f1);
	assert_int_equal(get_be(rep.bytes + REP_QPN, 3), 0x3d);

	sim_inject_mad(sim->b, &rtu);
	sim_inject_mad(sim->b, &dreq);
	assert_string_equal(server.events, "request established disconnected");
	assert_string_equal(sim_mads(sim->b_to_a), "rep drep");

	struct sim_mad drep = sim_answer(&dreq, DREP, get_be(rep.bytes + MAD_LOCAL_ID, 4));

	assert_memory_equal(sim_logged_mad(sim->b_to_a, 1).bytes, drep.bytes, sizeof(drep));
}

static void rejection_is_the_one_that_rxe_sends(void **state)
{
	struct sim *sim = *state;
	struct sim_mad req = sim_rxe_mad("cm-reject", 0), rej = sim_rxe_mad("cm-reject", 1);

	sim_inject_mad(sim->b, &req);
	assert_memory_equal(sim_logged_mad(sim->b_to_a, 0).bytes, rej.bytes, sizeof(rej));
}

static void request_is_the_one_that_rxe_sends(void **state)
{
	/* What is random, or ours to choose: ids, GUID, timeouts, PSN, flow label, source port. */
	static const struct {
		unsigned int offset, size;
	} own[] = {{MAD_TRANSACTION, 8}, {MAD_LOCAL_ID, 4},   {REQ_GUID, 8},
		   {REQ_TRANSPORT, 5},	 {REQ_FLOW_LABEL, 4}, {REQ_IP_HEADER + 2, 2}};
	struct sim *sim = *state;
	struct uroce_cm_path path = {sim_addr(sim->b->host.ip), SIM_PORT, .timeout = 19,
				     .retry = 7};
	struct uroce_cm_params params = {0x27, 1, 1, .rnr_retry = 7};

	client = (struct sim_cm_user){.auto_answer = true};
	sim_impersonate(sim->b);
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				   &client.id));
	sim_settle(sim);

	struct sim_mad req = sim_logged_mad(sim->a_to_b, 0), rep = rxe_mad_for(RXE_REP, &req);
	struct sim_mad expected = sim_rxe_mad("cm-rping", RXE_REQ);

	FOR_EACH (field, own)
		memcpy(expected.bytes + field->offset, req.bytes + field->offset, field->size);
	assert_memory_equal(req.bytes, expected.bytes, sizeof(req));
	assert_int_equal(req.bytes[REQ_TRANSPORT], 16 << 3);
	assert_int_equal(req.bytes[REQ_PSN + 3], 16 << 3 | 7);

	memcpy(rep.bytes + MAD_TRANSACTION, req.bytes + MAD_TRANSACTION, 8);
	sim_inject_mad(sim->a, &rep);
	assert_int_equal(attr_of(&client).peer_qpn, 0x3d);
	assert_int_equal(attr_of(&client).sq_psn, 0xacb7a5);
	assert_int_equal(attr_of(&client).rq_psn, get_be(req.bytes + REQ_PSN, 3));
	expected = sim_answer(&rep, RTU, get_be(req.bytes + MAD_LOCAL_ID, 4));
	assert_memory_equal(sim_logged_mad(sim->a_to_b, 1).bytes, expected.bytes, sizeof(expected));
}

static void connect_qp(const struct sim_cm_user *user, struct sim_endpoint *ep)
{
	struct uroce_qp_attr attr = attr_of(user);

	assert_int_equal(attr.mtu, 512);
	assert_int_equal(attr.timeout, 14);
	assert_int_equal(attr.retry, 5);
	assert_int_equal(attr.traffic_class, 0x68);
	assert_ok(uroce_qp_connect(ep->qp, &attr));
}

static void parameters_cross_over_and_the_qps_work(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.engines = 2, .cold_start = true});
	struct sim_endpoint *a = sim_endpoint_create(sim->a, 1),
			    *b = sim_endpoint_create(sim->b, 1);
	struct uroce_cm_path path = {sim_addr(sim->b->host.ip), SIM_PORT, 512, 0x68, 14, 5,
				     .type = UROCE_QP_RC};
	struct uroce_cm_params request = {a->qpn,   2, 3, 4, sim->a->buffer, UROCE_CM_REQUEST_DATA,
					  .qkey = 0};
	struct uroce_cm_params reply = {b->qpn,	  3, 2, 6, sim->b->buffer, UROCE_CM_REPLY_DATA,
					.qkey = 0};

	client = server = (struct sim_cm_user){0};
	sim->a->port.queue = sim->b->port.queue = 1;
	sim_listen(sim, &server);
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &request, sim_record_event, &client,
				   &client.id));
	sim_advance(sim, MS);
	assert_int_equal(server.data_length, UROCE_CM_REQUEST_DATA);
	assert_memory_equal(server.data, sim->a->buffer, UROCE_CM_REQUEST_DATA);
	assert_int_equal(attr_of(&server).max_rd_atomic, 2);
	assert_int_equal(attr_of(&server).max_dest_rd_atomic, 3);
	assert_int_equal(attr_of(&server).rnr_retry, 4);
	connect_qp(&server, b);
	assert_ok(uroce_cm_accept(server.id, &reply));
	sim_settle(sim);
	assert_int_equal(client.data_length, UROCE_CM_REPLY_DATA);
	assert_memory_equal(client.data, sim->b->buffer, UROCE_CM_REPLY_DATA);
	assert_int_equal(attr_of(&client).max_rd_atomic, 3);
	assert_int_equal(attr_of(&client).max_dest_rd_atomic, 2);
	assert_int_equal(attr_of(&client).rnr_retry, 6);
	connect_qp(&client, a);
	assert_ok(uroce_cm_establish(client.id));

	sim_post(a, UROCE_WR_WRITE, 0, 2000);
	assert_int_equal(sim_status(b).attr.access, SIM_ALL_REMOTE | SIM_FLUSHES);
	sim_post(b, UROCE_WR_READ, 2000, 2000);
	sim_settle(sim);
	assert_succeeds(a->send_cq, 1);
	assert_succeeds(b->send_cq, 2);
	assert_landed(sim->b, 0, 4000);
}

static void request_that_can_not_work_is_rejected_with_its_reason(void **state)
{
	static const struct {
		unsigned int offset;
		uint8_t value;
		uint16_t reason;
	} cases[] = {
		{REQ_SERVICE + 7, 0x07, UROCE_CM_REJECT_NO_LISTENER},
		{REQ_SERVICE + 5, 0x11, UROCE_CM_REJECT_NO_LISTENER},
		{REQ_TRANSPORT, 0xa4, UROCE_CM_REJECT_INVALID_TRANSPORT},
		{REQ_TRANSPORT, 0xa6, UROCE_CM_REJECT_INVALID_TRANSPORT},
		{REQ_LOCAL_GID + 15, 9, UROCE_CM_REJECT_INVALID_GID},
		{REQ_REMOTE_GID + 15, 9, UROCE_CM_REJECT_INVALID_GID},
		{REQ_MTU, 0x07, UROCE_CM_REJECT_INVALID_MTU},
		{REQ_MTU, 0x47, UROCE_CM_REJECT_INVALID_MTU},
		{REQ_MTU, 0xf7, UROCE_CM_REJECT_INVALID_MTU},
	};
	struct sim *sim = sim_restart(state, &(struct sim_config){.link_mtu = 1500});

	listen_to_scripted_client(sim, true);
	FOR_EACH (bad, cases) {
		struct sim_mad req = sim_rxe_mad("cm-rping", RXE_REQ);

		runner_case("%#x at %u", bad->value, bad->offset);
		req.bytes[REQ_MTU] = 0x37;
		req.bytes[bad->offset] = bad->value;
		sim_clear(sim);
		sim_inject_mad(sim->b, &req);
		assert_string_equal(sim_mads(sim->b_to_a), "rej");
		assert_int_equal(get_be(sim_logged_mad(sim->b_to_a, 0).bytes + REJ_REASON, 2),
				 bad->reason);
	}
	assert_string_equal(server.events, "");
}

/* The expected bytes are those that Linux's cm_format_req and cm_format_rep give for XRC. */
static void xrc_has_its_own_fields(void **state)
{
	struct sim *sim = *state;
	struct uroce_cm_path path = {.peer = sim_parse("192.0.2.2"), .port = SIM_PORT, .retry = 5};
	struct uroce_cm_params params = {.qpn = 9,
					 .responder_resources = 2,
					 .initiator_depth = 3,
					 .rnr_retry = 6,
					 .srq = true};
	struct uroce_cm_listener *listener;
	struct sim_mad req, rep;

	client = (struct sim_cm_user){0};
	server = (struct sim_cm_user){0};
	path.space = 0x13f;
	assert_ok(uroce_cm_listen_service(sim_cm(sim->b), uroce_cm_service(path.space, SIM_PORT),
					  false, sim_record_event, &server, &listener));
	path.type = UROCE_QP_XRC_RECV;
	assert_int_equal(uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
					  &client.id),
			 -EINVAL);
	path.type = UROCE_QP_XRC_SEND;
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				   &client.id));
	sim_advance(sim, MS);
	req = sim_logged_mad(sim->a_to_b, 0);
	assert_int_equal(get_be(req.bytes + REQ_QPN, 8), 0x0000090000000003);
	assert_int_equal(req.bytes[REQ_TRANSPORT] & 7, 6);
	assert_int_equal(req.bytes[REQ_PSN + 3] & 7, 0);
	assert_int_equal(req.bytes[REQ_MTU] & 7, 0);
	assert_int_equal(req.bytes[REQ_EXTENDED_TRANSPORT] & 0xf, 1);
	assert_int_equal(attr_of(&server).max_dest_rd_atomic, 3);

	assert_ok(uroce_cm_accept(server.id, &(struct uroce_cm_params){77, 3, 4, .rnr_retry = 2}));
	sim_advance(sim, MS);
	rep = sim_logged_mad(sim->b_to_a, 0);
	assert_int_equal(get_be(rep.bytes + REP_QPN, 3), 0);
	assert_int_equal(get_be(rep.bytes + REP_TARGET_QPN, 3), 77);
	assert_int_equal(get_be(rep.bytes + REP_RESOURCES, 2), 0x0300);
	assert_int_equal(rep.bytes[REP_RESOURCES + 3], 2 << 5 | 0x10);
	assert_true(attr_of(&client).peer_qpn == 77 && attr_of(&client).max_rd_atomic == 3);
	assert_true(attr_of(&client).retry == 5 && attr_of(&client).rnr_retry == 2);

	sim_listen(sim, &server);
	path.space = 0;
	params.qpn++;
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				   &client.id));
	sim_advance(sim, MS);
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_INVALID_TRANSPORT);
}

static void message_for_another_connection_ends_nothing(void **state)
{
	static const unsigned int must_match[] = {
		MAD_LOCAL_ID, MAD_REMOTE_ID, MAD_BODY, 0, 1, 2, 3};
	struct sim *sim = *state;
	struct sim_mad req = sim_rxe_mad("cm-rping", RXE_REQ);

	listen_to_scripted_client(sim, true);
	sim_inject_mad(sim->b, &req);

	struct sim_mad rep = sim_logged_mad(sim->b_to_a, 0), dreq = rxe_mad_for(RXE_DREQ, &rep);

	FOR_EACH (offset, must_match) {
		struct sim_mad other = dreq;

		other.bytes[*offset] ^= 0x40;
		sim_inject_mad(sim->b, &other);
	}
	sim->a->host.ip += 8;
	sim_inject_mad(sim->b, &dreq);
	assert_string_equal(server.events, "request");
}

static void mad_that_we_do_not_know_is_counted_and_not_answered(void **state)
{
	static const struct {
		const char *what;
		unsigned int offset;
		uint8_t value;
	} cases[] = {
		{"base version", 0, 2},
		{"class", 1, 4},
		{"class version", 2, 1},
		{"method", 3, 1},
		{"attribute below REQ", MAD_ATTRIBUTE + 1, REQ - 1},
		{"attribute above SIDR_REP", MAD_ATTRIBUTE + 1, SIDR_REP + 1},
		{"attribute's high byte", MAD_ATTRIBUTE, 1},
	};
	struct sim *sim = *state;

	listen_to_scripted_client(sim, true);
	FOR_EACH (bad, cases) {
		struct sim_mad mad = sim_rxe_mad("cm-rping", RXE_REQ);

		runner_case("%s", bad->what);
		mad.bytes[bad->offset] = bad->value;
		sim_clear(sim);
		sim_inject_mad(sim->b, &mad);
		assert_counters(sim->b, "unsupported_mads=1 rcvd_pkts=1 rdma_recvs=1 sent_pkts=0");
	}
	assert_string_equal(server.events, "");
}

static void mra_stretches_the_wait(void **state)
{
	struct sim *sim = *state;

	client = (struct sim_cm_user){0};
	sim_impersonate(sim->b);
	assert_ok(sim_try_connect(sim, &client));
	sim_settle(sim);

	struct sim_mad req = sim_logged_mad(sim->a_to_b, 0), mra = sim_answer(&req, MRA, 0x1234);

	mra.bytes[MAD_BODY + 1] = 21 << 3;
	sim_inject_mad(sim->a, &mra);
	sim_advance(sim, UINT64_C(4096) << 21);
	assert_string_equal(sim_mads(sim->a_to_b), "req");
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, "unreachable");
}

static int try_path(struct sim *sim, struct uroce_cm_path path, uint32_t data_length)
{
	struct uroce_cm_params params = {9, .data = sim->a->buffer, .data_length = data_length};

	return uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				&client.id);
}

static void impossible_connection_is_refused_at_once(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.link_mtu = 1500});
	struct uroce_addr b = sim_addr(sim->b->host.ip);

	assert_int_equal(try_path(sim, (struct uroce_cm_path){b, .mtu = 2048}, 0), -EINVAL);
	assert_int_equal(try_path(sim, (struct uroce_cm_path){b, .retry = 8}, 0), -EINVAL);
	assert_int_equal(
		try_path(sim, (struct uroce_cm_path){.peer = b}, UROCE_CM_REQUEST_DATA + 1),
		-EINVAL);
	assert_int_equal(try_path(sim, (struct uroce_cm_path){.peer = sim_addr(0xc6336402)}, 0),
			 -ENETUNREACH);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->a)), 0);
}

TOPIC("cm_messages", sim_test(rxe_connects_and_disconnects),
      sim_test(rejection_is_the_one_that_rxe_sends), sim_test(request_is_the_one_that_rxe_sends),
      sim_test(parameters_cross_over_and_the_qps_work),
      sim_test(request_that_can_not_work_is_rejected_with_its_reason),
      sim_test(xrc_has_its_own_fields), sim_test(message_for_another_connection_ends_nothing),
      sim_test(mad_that_we_do_not_know_is_counted_and_not_answered),
      sim_test(mra_stretches_the_wait), sim_test(impossible_connection_is_refused_at_once))
