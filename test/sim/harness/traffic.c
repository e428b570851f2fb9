/* SPDX-License-Identifier: BSD-3-Clause */
#include "traffic.h"

#define MAX_FLOWS 8
#define MESSAGES 40
#define DEPTH 6
#define SLOT 5120
/* A flow has the same area in both buffers: a word for its atomics, and a slot for each request. */
#define AREA (SIM_BUFFER / MAX_FLOWS)

struct message {
	enum uroce_wr_opcode opcode;
	uint32_t length;
	uint64_t word_before; /* what an atomic must find */
};

/* A value, and how far the log and the flow's counters were when it last changed. */
struct mark {
	uint64_t value;
	unsigned int logged;
	uint64_t probes, retries;
};

/* The requests of one end. */
struct flow {
	struct sim_end *from, *to;
	uint32_t area;
	bool failed;
	struct message messages[MESSAGES];
	unsigned int posted, completed;
	unsigned int receives_posted, receives_seen; /* as indexes of messages */
	uint64_t word;
	uint32_t set;
	/* Its own window is bound and invalidated by turns, so doing either twice would fail. */
	struct uroce_mw_binding binding;
	bool bound;
	uint32_t peers_window;
	/* Progress renews the retries, and so does an RNR NAK unless it is stale. */
	struct mark progress, rnr_naks;
	struct traffic_totals *totals;
};

static uint32_t slot_of(const struct flow *flow, unsigned int index)
{
	return flow->area + 8 + index % DEPTH * SLOT;
}

/* Bytes that no other message has. */
static const uint8_t *content(const struct flow *flow, unsigned int index)
{
	return flow->from->node->original + flow->area + 509UL * index;
}

static bool is_atomic(const struct message *message)
{
	return message->opcode == UROCE_WR_FETCH_ADD || message->opcode == UROCE_WR_CMP_SWAP ||
	       message->opcode == UROCE_WR_ATOMIC_WRITE;
}

static bool is_local(const struct message *message)
{
	return message->opcode == UROCE_WR_BIND_MW || message->opcode == UROCE_WR_LOCAL_INV;
}

static bool is_send(const struct message *message)
{
	return message->opcode == UROCE_WR_SEND || message->opcode == UROCE_WR_SEND_WITH_IMM ||
	       message->opcode == UROCE_WR_SEND_WITH_INV;
}

static bool takes_receive(const struct message *message)
{
	return is_send(message) || message->opcode == UROCE_WR_WRITE_WITH_IMM;
}

static enum uroce_wr_opcode choose_opcode(const struct flow *flow, uint64_t *seed)
{
	enum uroce_wr_opcode opcode = random_below(seed, UROCE_WR_SEND_WITH_INV + 2);

	if (opcode == UROCE_WR_BIND_MW || opcode == UROCE_WR_LOCAL_INV)
		return flow->bound ? UROCE_WR_LOCAL_INV : UROCE_WR_BIND_MW;
	return opcode > UROCE_WR_SEND_WITH_INV ? UROCE_WR_ATOMIC_WRITE : opcode;
}

static void give_operands(struct flow *flow, const struct message *message,
			  struct uroce_send_wr *wr)
{
	wr->swap = message->word_before + 1;
	if (message->opcode == UROCE_WR_CMP_SWAP)
		wr->compare_add = message->word_before;
	if (message->opcode == UROCE_WR_SEND_WITH_INV)
		wr->imm = flow->peers_window;
	if (is_local(message)) {
		flow->bound = !flow->bound;
		flow->binding.key ^= flow->bound;
		wr->binding = &flow->binding;
		wr->imm = flow->binding.key;
	}
}

static void post_request(struct flow *flow, uint64_t *seed)
{
	unsigned int index = flow->posted++;
	struct message *message = &flow->messages[index];
	struct sim_node *from = flow->from->node;
	uint32_t slot = slot_of(flow, index);

	message->opcode = choose_opcode(flow, seed);
	message->length = random_below(seed, random_below(seed, 2) ? SLOT + 1 : 64);
	if (is_atomic(message)) {
		message->length = 8;
		message->word_before = flow->word++;
	}

	bool fetches = is_atomic(message) || message->opcode == UROCE_WR_READ;
	uint32_t cut = is_atomic(message) ? 8 : random_below(seed, message->length + 1);
	struct uroce_sge sges[] = {sim_sge(from, slot, cut),
				   sim_sge(from, slot + cut, message->length - cut)};
	struct uroce_send_wr wr =
		sim_wr(from, message->opcode, sges, is_atomic(message) ? flow->area : slot);

	memcpy((fetches ? from->peer : from)->buffer + slot, content(flow, index), message->length);
	memset((fetches ? from : from->peer)->buffer + slot, 0xcc, SLOT);
	wr.wr_id = wr.imm = index;
	wr.sge_count = is_atomic(message) ? 1 : 2;
	wr.flags |= random_below(seed, 8) == 0 ? UROCE_SEND_FENCE : 0;
	give_operands(flow, message, &wr);
	assert_ok(uroce_post_send(flow->from->qp, &wr));
}

static void post_receives(struct flow *flow)
{
	for (unsigned int i; (i = flow->receives_posted) < flow->posted; flow->receives_posted++) {
		struct uroce_sge sge = sim_sge(flow->to->node, slot_of(flow, i), SLOT);

		if (takes_receive(&flow->messages[i]))
			assert_ok(
				uroce_post_recv(flow->to->qp, &(struct uroce_recv_wr){i, &sge, 1}));
	}
}

static void assert_slot(const struct flow *flow, unsigned int index, const struct sim_end *end)
{
	const uint8_t *slot = end->node->buffer + slot_of(flow, index);
	uint32_t length = flow->messages[index].length;

	assert_true(memcmp(slot, content(flow, index), length) == 0);
	assert_true(length == SLOT || slot[length] == 0xcc);
}

static void take_receive(struct flow *flow, const struct uroce_wc *wc)
{
	while (!takes_receive(&flow->messages[flow->receives_seen]))
		flow->receives_seen++;

	unsigned int index = flow->receives_seen++;
	const struct message *message = &flow->messages[index];

	assert_int_equal(wc->wr_id, index);
	if (wc->status == UROCE_WC_WR_FLUSH_ERR) {
		assert_state(flow->to, UROCE_QP_ERROR);
		return;
	}
	assert_int_equal(wc->status, UROCE_WC_SUCCESS);
	assert_int_equal(wc->byte_len, message->length);
	if (message->opcode != UROCE_WR_SEND)
		assert_int_equal(wc->imm, message->opcode == UROCE_WR_SEND_WITH_INV
						  ? flow->peers_window
						  : index);
	assert_slot(flow, index, flow->to);
	flow->totals->received++;
}

static void take_error(struct flow *flow, const struct uroce_wc *wc)
{
	assert_int_equal(wc->status, flow->failed ? UROCE_WC_WR_FLUSH_ERR : UROCE_WC_RETRY_EXC_ERR);
	flow->totals->failed_flows += !flow->failed;
	flow->totals->errors++;
	flow->failed = true;
}

static void take_completion(struct flow *flow, const struct uroce_wc *wc)
{
	unsigned int index = flow->completed++;
	const struct message *message = &flow->messages[index];

	assert_int_equal(wc->wr_id, index);
	if (wc->status != UROCE_WC_SUCCESS || flow->failed) {
		take_error(flow, wc);
	} else if (is_local(message)) {
		assert_int_equal(wc->opcode, message->opcode == UROCE_WR_BIND_MW
						     ? UROCE_WC_BIND_MW
						     : UROCE_WC_LOCAL_INV);
	} else if (message->opcode == UROCE_WR_ATOMIC_WRITE) {
		assert_true(*sim_word(flow->to->node, flow->area) > message->word_before);
	} else if (is_atomic(message)) {
		assert_int_equal(*sim_word(flow->from->node, slot_of(flow, index)),
				 message->word_before);
	} else if (message->opcode == UROCE_WR_READ) {
		assert_slot(flow, index, flow->from);
		flow->totals->reads++;
	} else {
		assert_slot(flow, index, flow->to);
		assert_true(!takes_receive(message) || flow->receives_seen > index);
		flow->totals->sends += is_send(message);
		flow->totals->writes += !is_send(message);
	}
}

/* Returns whether the flow has more to do. */
static bool drive(struct flow *flow, uint64_t *seed)
{
	struct uroce_wc wc;

	while (uroce_cq_poll(flow->to->recv_cq, &wc, 1) == 1)
		take_receive(flow, &wc);
	while (uroce_cq_poll(flow->from->send_cq, &wc, 1) == 1)
		take_completion(flow, &wc);
	while (!flow->failed && flow->posted < MESSAGES && flow->posted < flow->completed + DEPTH &&
	       random_below(seed, 4) != 0)
		post_request(flow, seed);
	/* Receives that come late draw RNR NAKs. */
	if (random_below(seed, 3) != 0)
		post_receives(flow);
	return flow->completed < (flow->failed ? flow->posted : MESSAGES);
}

static struct mark mark_now(const struct flow *flow, uint64_t value)
{
	const struct sim_node *node = flow->from->node;

	return (struct mark){value, node->port.out.count,
			     sim_set_counter(node, flow->set, "loss_probes"),
			     sim_set_counter(node, flow->set, "completer_retry_err")};
}

static void watch(const struct flow *flow, struct mark *mark, uint64_t value)
{
	if (value != mark->value)
		*mark = mark_now(flow, value);
}

/* An engine's hook, so that it runs after what was received and before what is sent. */
static bool watch_progress(void *flows)
{
	for (struct flow *flow = flows; flow->from != NULL; flow++) {
		watch(flow, &flow->progress, sim_status(flow->from).unacked_psn);
		watch(flow, &flow->rnr_naks, sim_qp_counter(flow->from, "rcvd_rnr_err"));
	}
	return false;
}

static void set_hooks(struct sim *sim, bool (*hook)(void *), struct flow *flows)
{
	FOR_EACH (node, sim->nodes)
		for (unsigned int i = 0; i < node->port.link.queue_count; i++)
			uroce_engine_set_hook(uroce_device_engine(node->device, i), hook, flows);
}

/*
 * A failed flow's oldest packet must have had every try and no more: `retry` since the last
 * progress, and a first one that left before that or after. Probes come on top of those.
 */
static void audit_failure(const struct flow *flow, unsigned int tries, unsigned int since_progress,
			  unsigned int since_renewal)
{
	const struct mark *renewal =
		flow->rnr_naks.logged > flow->progress.logged ? &flow->rnr_naks : &flow->progress;
	unsigned int retry = flow->from->node->sim->attr.retry;
	struct mark end = mark_now(flow, 0);

	assert_true(tries > retry);
	assert_true(since_progress >= retry);
	assert_true(since_renewal <= retry + 1 + end.probes - renewal->probes);
	assert_true(end.retries - renewal->retries <= retry);
	/* A NAK can bring progress and take a retry before the hook sees either. */
	assert_true(end.retries - flow->progress.retries + 1 >= retry);
}

/* Counts the flow's repeats, and the tries of its oldest packet. */
static void audit_log(const struct flow *flow)
{
	const struct sim *sim = flow->from->node->sim;
	const struct sim_lane *lane = &flow->from->node->port.out;
	uint32_t stuck = sim_status(flow->from).unacked_psn, end = 0;
	unsigned int tries = 0, since_progress = 0, since_renewal = 0;

	for (unsigned int i = 0; i < lane->count; i++) {
		const struct sim_packet *packet = &lane->log[i]->packet;
		uint32_t psn = (packet->psn - sim->attr.sq_psn) & SIM_PSN_MASK, span = 1;

		if (packet->dest_qpn != flow->to->qpn ||
		    (packet->opcode >= READ_FIRST && packet->opcode <= ATOMIC_ACK))
			continue;
		if (packet->opcode == READ_REQUEST && packet->dma_length > 0)
			span = (packet->dma_length - 1) / sim->attr.mtu + 1;
		if (((stuck - packet->psn) & SIM_PSN_MASK) < span) {
			tries++;
			since_progress += i >= flow->progress.logged;
			since_renewal += i >= flow->progress.logged && i >= flow->rnr_naks.logged;
		}
		flow->totals->repeats += psn < end;
		end = psn + span > end ? psn + span : end;
	}
	if (flow->failed)
		audit_failure(flow, tries, since_progress, since_renewal);
}

static void equip(struct flow *flow)
{
	struct sim_node *node = flow->from->node;

	assert_ok(sim_bind(node, flow->from->qpn, &flow->set));
	flow->binding = sim_binding(node, sim_window(node, UROCE_MW_TYPE_2), flow->area, 8);
	flow->peers_window = uroce_mw_key(sim_window(node->peer, UROCE_MW_TYPE_2));
	*sim_word(node->peer, flow->area) = 0;
}

static unsigned int open_flows(struct sim *sim, struct flow *flows, uint64_t *seed,
			       struct traffic_totals totals[2])
{
	unsigned int count = 2 + 2 * random_below(seed, MAX_FLOWS / 2);
	unsigned int engines = sim->a->port.link.queue_count;

	for (unsigned int i = 0; i < count; i += 2) {
		struct sim_end *a = sim_end_create(sim->a, random_below(seed, engines));
		struct sim_end *b = sim_end_create(sim->b, random_below(seed, engines));

		sim_connect(a, b);
		flows[i] = (struct flow){a, b, i * AREA, .totals = &totals[0]};
		flows[i + 1] = (struct flow){b, a, (i + 1) * AREA, .totals = &totals[1]};
		equip(&flows[i]);
		equip(&flows[i + 1]);
	}
	return count;
}

/* A few steps, of engines that are sometimes short of room; time passes when they are idle. */
static void stir(struct sim *sim, uint64_t *seed)
{
	bool busy = false;

	FOR_EACH (node, sim->nodes) {
		node->port.room = random_below(seed, 8) ? SIM_UNLIMITED : random_below(seed, 3);
		busy |= sim_step(node);
		node->port.room = SIM_UNLIMITED;
	}
	if (!busy) {
		sim_settle(sim);
		sim_tick(sim, sim->now + 50 * MS);
	}
}

unsigned int traffic_run(struct sim *sim, uint64_t seed, struct traffic_totals totals[2])
{
	static struct flow flows[MAX_FLOWS + 1]; /* the hooks outlive a failure */

	memset(flows, 0, sizeof(flows));

	unsigned int count = open_flows(sim, flows, &seed, totals);
	uint64_t deadline = sim->now + 600 * SECONDS;

	set_hooks(sim, watch_progress, flows);
	for (bool more = true; more; stir(sim, &seed)) {
		more = false;
		for (unsigned int i = 0; i < count; i++)
			more |= drive(&flows[i], &seed);
		assert_true(sim->now < deadline);
	}
	sim_settle(sim);
	set_hooks(sim, NULL, NULL);
	for (struct flow *flow = flows; flow < flows + count; flow++) {
		uint64_t word = *sim_word(flow->to->node, flow->area);

		assert_false(drive(flow, &seed));
		assert_in_range(word, flow->failed ? 0 : flow->word, flow->word);
		flow->totals->atomics_executed += word;
		audit_log(flow);
	}
	return count;
}
