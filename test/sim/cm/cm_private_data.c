/* SPDX-License-Identifier: BSD-3-Clause */
/* Private data of every length, in each message that carries it. */
#include "sim_cm.h"

static struct sim_cm_user client, server;
static struct sim *sim;

/* Private data in which no byte is zero, so that one too many or too few shows. */
static struct uroce_cm_params data_of_length(uint32_t length)
{
	static uint8_t bytes[512];

	for (unsigned int i = 0; i < sizeof(bytes); i++)
		bytes[i] = i % 255 + 1;
	return (struct uroce_cm_params){.qpn = 9, .data = bytes + length, .data_length = length};
}

static int send_request(enum uroce_qp_type type, struct uroce_cm_params params)
{
	struct uroce_cm_path path = {sim_host_addr(&sim->b->host), SIM_PORT, .type = type};
	int error = uroce_cm_connect(sim_cm(sim->a), &path, &params, sim_record_event, &client,
				     &client.id);

	sim_settle(sim);
	return error;
}

static int send_req(struct uroce_cm_params params)
{
	return send_request(UROCE_QP_RC, params);
}

static int send_rep(struct uroce_cm_params params)
{
	int error = send_req(data_of_length(56)) ?: uroce_cm_accept(server.id, &params);

	sim_settle(sim);
	return error;
}

static int reject_req(struct uroce_cm_params params)
{
	assert_ok(send_req(data_of_length(56)));
	return uroce_cm_reject(server.id, params.data, params.data_length);
}

static int reject_rep(struct uroce_cm_params params)
{
	assert_ok(send_rep(data_of_length(196)));
	return uroce_cm_reject(client.id, params.data, params.data_length);
}

static int set_data(const struct sim_cm_user *user, struct uroce_cm_params params)
{
	return uroce_cm_set_data(user->id, params.data, params.data_length);
}

static int send_rtu(struct uroce_cm_params params)
{
	assert_ok(send_rep(data_of_length(196)));
	return set_data(&client, params) ?: uroce_cm_establish(client.id);
}

static int send_dreq(struct uroce_cm_params params)
{
	assert_ok(send_rtu(data_of_length(224)));
	return set_data(&client, params) ?: uroce_cm_disconnect(client.id);
}

static int send_drep(struct uroce_cm_params params)
{
	assert_ok(send_rtu(data_of_length(224)));
	return set_data(&server, params) ?: uroce_cm_disconnect(client.id);
}

static int send_sidr_req(struct uroce_cm_params params)
{
	return send_request(UROCE_QP_UD, params);
}

static int accept_sidr(struct uroce_cm_params params)
{
	assert_ok(send_sidr_req(data_of_length(180)));
	return uroce_cm_accept(server.id, &params);
}

static int reject_sidr(struct uroce_cm_params params)
{
	assert_ok(send_sidr_req(data_of_length(180)));
	return uroce_cm_reject(server.id, params.data, params.data_length);
}

static const struct message {
	const char *name;
	int (*send)(struct uroce_cm_params params);
	uint32_t room; /* for private data, which ends every MAD */
	const struct sim_cm_user *receiver;
} messages[] = {
	{"REQ", send_req, 56, &server},
	{"REP", send_rep, 196, &client},
	{"REJ of a REQ", reject_req, 148, &client},
	{"REJ of a REP", reject_rep, 148, &server},
	{"RTU", send_rtu, 224, &server},
	{"DREQ", send_dreq, 220, &server},
	{"DREP", send_drep, 224, &client},
	{"SIDR_REQ", send_sidr_req, 180, &server},
	{"SIDR_REP", accept_sidr, 136, &client},
	{"SIDR_REP that rejects", reject_sidr, 136, &client},
};

static void listen_for_both(void **state)
{
	struct uroce_cm_listener *listener;

	sim = *state;
	client = server = (struct sim_cm_user){0};
	sim_listen(sim, &server);
	assert_ok(
		uroce_cm_listen_ud(sim_cm(sim->b), SIM_PORT, sim_record_event, &server, &listener));
}

static void destroy_both_ids(void)
{
	if (client.id != NULL)
		uroce_cm_destroy(client.id);
	sim_settle(sim);
	if (server.id != NULL)
		uroce_cm_destroy(server.id);
	sim_settle(sim);
	sim_lane_clear(sim->a_to_b);
	sim_lane_clear(sim->b_to_a);
	client = server = (struct sim_cm_user){0};
}

static void assert_carried(const struct sim_cm_user *receiver, uint32_t length, uint32_t room)
{
	const struct sim_lane *lane = receiver == &server ? sim->a_to_b : sim->b_to_a;
	struct sim_mad mad = sim_logged_mad(lane, lane->count - 1);
	uint8_t expected[256] = {0};

	memcpy(expected, data_of_length(length).data, length);
	assert_int_equal(receiver->data_length, room);
	assert_memory_equal(receiver->data, expected, room);
	assert_memory_equal(mad.bytes + sizeof(mad) - room, expected, room);
}

static void every_legal_length_arrives_padded_with_zeros(void **state)
{
	listen_for_both(state);
	FOR_EACH (message, messages)
		for (uint32_t length = 0; length <= message->room; length++) {
			runner_case("%u bytes in %s", length, message->name);
			assert_ok(message->send(data_of_length(length)));
			sim_settle(sim);
			assert_carried(message->receiver, length, message->room);
			destroy_both_ids();
		}
}

static void one_byte_more_is_refused(void **state)
{
	listen_for_both(state);
	FOR_EACH (message, messages) {
		runner_case("%s", message->name);
		assert_int_equal(message->send(data_of_length(message->room + 1)), -EINVAL);
		sim_settle(sim);
		destroy_both_ids();
	}
}

static void data_of_the_rtu_is_not_sent_with_the_dreq(void **state)
{
	listen_for_both(state);
	assert_ok(send_rtu(data_of_length(100)));
	assert_ok(uroce_cm_disconnect(client.id));
	sim_settle(sim);
	assert_carried(&server, 0, 220);
}

static void repeated_rtu_keeps_its_data(void **state)
{
	listen_for_both(state);
	sim_drop_nth(sim->a_to_b, 2);
	assert_ok(send_rtu(data_of_length(100)));
	assert_ok(set_data(&client, data_of_length(7)));
	sim_advance(sim, 2 * SIM_CM_TIMEOUT);
	assert_string_equal(sim_mads(sim->a_to_b), "req rtu rtu");
	assert_carried(&server, 100, 224);
}

TOPIC("cm_private_data", sim_test(every_legal_length_arrives_padded_with_zeros),
      sim_test(one_byte_more_is_refused), sim_test(data_of_the_rtu_is_not_sent_with_the_dreq),
      sim_test(repeated_rtu_keeps_its_data))
