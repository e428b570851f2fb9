/* SPDX-License-Identifier: BSD-3-Clause */
/* The users of users.h, each of which answers its CM events with a call that the input chooses. */
#include "users.h"

#include "sim_cm.h"

#define SAW(type) (1U << UROCE_CM_##type)
#define ENDINGS (SAW(REJECTED) | SAW(UNREACHABLE) | SAW(DISCONNECTED))
#define MOST_QPS 64

struct user {
	struct uroce_cm_id *id; /* NULL: this entry is free */
	struct sim_node *node;
	struct sim_endpoint *ep;
	unsigned int seen; /* a bit for each type of event */
	bool has_answered;
	uint32_t key;
};

static struct user users[8];
static bool listens[2];

static struct user *new_user(struct sim_node *node, enum uroce_qp_type type)
{
	unsigned int qps = 0;

	for (const struct sim_endpoint *ep = node->endpoints; ep != NULL; ep = ep->next)
		qps++;
	sim->init.type = type;
	FOR_EACH (user, users)
		if (user->id == NULL && qps < MOST_QPS) {
			*user = (struct user){.node = node, .ep = sim_endpoint_create(node, 0)};
			return user;
		}
	return NULL;
}

static struct uroce_cm_params take_params(const struct user *user)
{
	unsigned int flags = take(1);

	return (struct uroce_cm_params){
		.qpn = take_near(user->ep->qpn, 3),
		.responder_resources = take_near(4, 1),
		.initiator_depth = take_near(4, 1),
		.rnr_retry = flags % 8,
		.data = user->node->original,
		.data_length = flags & 8 ? take(1) : 4,
		.qkey = SIM_QKEY,
	};
}

/* The QP may refuse what the peer has asked for. */
static void connect_qp(const struct user *user)
{
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(user->id, &attr);
	uroce_qp_connect(user->ep->qp, &attr);
}

static void accept_or_establish(struct user *user)
{
	struct uroce_cm_params params = take_params(user);

	connect_qp(user);
	if (user->seen & SAW(REQUEST))
		user->has_answered |= uroce_cm_accept(user->id, &params) == 0;
	else
		uroce_cm_establish(user->id);
}

static void reject(struct user *user)
{
	if (uroce_cm_reject_for(user->id, take_near(UROCE_CM_REJECT_CONSUMER, 1),
				user->node->original, take(1)) == 0)
		user->seen |= SAW(REJECTED);
}

static void disconnect(struct user *user)
{
	uroce_cm_set_data(user->id, user->node->original, take(1));
	uroce_cm_disconnect(user->id);
}

static void assume_established(struct user *user)
{
	uroce_cm_notify_established(user->id);
}

static void destroy(struct user *user)
{
	struct uroce_cm_id *id = user->id;

	user->id = NULL;
	if (user->seen == SAW(REQUEST) && !user->has_answered && take_chance(2))
		uroce_cm_ignore(id);
	else
		uroce_cm_destroy(id);
}

static void do_nothing(struct user *user)
{
}

static void make_any_call(struct user *user)
{
	static void (*const actions[])(struct user *) = {accept_or_establish,
							 accept_or_establish,
							 accept_or_establish,
							 accept_or_establish,
							 do_nothing,
							 do_nothing,
							 assume_established,
							 reject,
							 destroy,
							 disconnect};

	take_of(actions)(user);
}

static void check_event(const struct user *user, const struct uroce_cm_event *event)
{
	uint8_t data[UROCE_CM_ESTABLISH_DATA];

	assert_ptr_equal(event->id, user->id);
	assert_false(user->seen & 1U << event->type);
	assert_int_equal(user->seen & ENDINGS,
			 event->type == UROCE_CM_TIME_WAIT_EXIT ? SAW(DISCONNECTED) : 0);
	assert_in_range(event->data_length, 0, sizeof(data));
	if (event->data_length != 0)
		assert_non_null(mempcpy(data, event->data, event->data_length));
	if (event->type == UROCE_CM_ESTABLISHED)
		assert_true(user->has_answered);
	if (event->type == UROCE_CM_REJECTED || event->type == UROCE_CM_UNREACHABLE)
		assert_in_range(strlen(event->detail), 1, UROCE_DETAIL_LENGTH - 1);
}

static void handle_event(const struct uroce_cm_event *event)
{
	struct user *user = event->context;

	if (event->type == UROCE_CM_REQUEST) {
		struct sim_node *node = event->context;

		user = listens[node - sim->nodes] ? new_user(node, event->qp_type) : NULL;
		if (user == NULL) {
			uroce_cm_destroy(event->id);
			return;
		}
		user->id = event->id;
		uroce_cm_set_context(user->id, user);
	}
	check_event(user, event);
	user->seen |= 1U << event->type;
	if (event->type == UROCE_CM_REPLY)
		user->key = get_be(event->data, 4);
	make_any_call(user);
}

void users_listen_at(struct sim_node *node, uint16_t port)
{
	struct uroce_cm_listener *listener;

	listens[node - sim->nodes] = true;
	assert_ok(uroce_cm_listen(sim_cm(node), port, handle_event, node, &listener));
}

void users_listen(struct sim_node *node)
{
	struct uroce_cm_listener *listener;

	users_listen_at(node, SIM_PORT);
	assert_ok(uroce_cm_listen_ud(sim_cm(node), SIM_PORT + 1, handle_event, node, &listener));
}

void users_connect(struct sim_node *node, uint16_t port, const void *data, uint32_t length)
{
	unsigned int flags = take(1);
	struct uroce_cm_path path = {
		.peer = sim_host_addr(&node->peer->host),
		.port = port,
		.mtu = flags & 1 ? 256 : 0,
		.timeout = take_near(14, 1),
		.retry = 7,
		.type = port == SIM_PORT + 1 ? UROCE_QP_UD : UROCE_QP_RC + ((flags & 6) == 6),
		.wait_for_listener = flags & 8,
	};
	struct user *user = new_user(node, path.type);
	struct uroce_cm_params params;

	if (user == NULL)
		return;
	params = take_params(user);
	params.data = data;
	params.data_length = length;
	uroce_cm_connect(sim_cm(node), &path, &params, handle_event, user, &user->id);
}

void users_leave(struct sim_node *node)
{
	listens[node - sim->nodes] = false;
	FOR_EACH (user, users)
		if (user->id != NULL && user->node == node)
			destroy(user);
}

void user_connects(void)
{
	struct sim_node *node = &take_of(sim->nodes);

	users_connect(node, take_near(SIM_PORT + take_chance(4), 2), node->original,
		      take_near(8, 1));
	sim_settle(sim);
}

void user_acts(void)
{
	struct user *user = &take_of(users);

	if (user->id != NULL)
		(user->seen & ENDINGS ? destroy : make_any_call)(user);
	sim_settle(sim);
}

void user_sends(void)
{
	static const uint32_t lengths[] = {64, 8, 0, 5000};
	struct user *user = &take_of(users);
	enum uroce_wr_opcode opcode = take_below(UROCE_WR_FETCH_ADD + 1);
	uint32_t length =
		opcode >= UROCE_WR_CMP_SWAP ? 8 : take_near(take_of(lengths), 2) % USERS_MEMORY;
	struct uroce_send_wr wr;
	struct uroce_sge sge;

	if (user->id == NULL)
		return;
	sge = sim_sge(user->node, 0, length);
	wr = sim_wr(user->node, opcode, &sge, 0);
	wr.remote_key = user->key;
	wr.remote_addr = take_near(0, 8);
	uroce_post_recv(user->ep->qp, &(struct uroce_recv_wr){.sges = &sge, .sge_count = 1});
	uroce_post_send(user->ep->qp, &wr);
	sim_settle(sim);
}
