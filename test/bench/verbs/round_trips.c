/* SPDX-License-Identifier: BSD-3-Clause */
/* `pairs` of processes play ping-pong with `size` bytes, and wait for each other in one `way`. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

#define DEPTH 64
#define RECEIVES 8
#define SIGNAL_EVERY 16

/* waiting.py has the same numbers. */
enum way {
	POLL_CQ,
	SLEEP_ON_EVENTS,
	POLL_MEMORY,
	READ_SPINNER, /* one end reads from another that only spins */
	TCP,
};

struct player {
	enum way way;
	size_t size;
	int socket;
	uint8_t *buffer; /* what comes in, and behind it what goes out */
	struct ibv_comp_channel *channel;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct target peer;
};

static struct ibv_sge sge_at(const struct player *self, size_t offset)
{
	return (struct ibv_sge){(uintptr_t)self->buffer + offset, self->size, self->mr->lkey};
}

static void post_receive(const struct player *self)
{
	struct ibv_sge sge = sge_at(self, 0);
	struct ibv_recv_wr *bad;

	MUST(ibv_post_recv(self->qp, &(struct ibv_recv_wr){.sg_list = &sge, .num_sge = 1}, &bad) ==
	     0);
}

static void connect_player(struct player *self)
{
	struct device device = device_open();
	struct ibv_qp_init_attr init = qp_init_for(&device, DEPTH, 1);
	const struct side side = {.socket = self->socket};

	if (self->way == SLEEP_ON_EVENTS)
		MUST((self->channel = ibv_create_comp_channel(device.pd->context)) != NULL);
	self->recv_cq = ibv_create_cq(device.pd->context, DEPTH, NULL, self->channel, 0);
	init.recv_cq = self->recv_cq;
	MUST((self->qp = ibv_create_qp(device.pd, &init)) != NULL);
	MUST((self->mr = ibv_reg_mr(device.pd, self->buffer, 2 * self->size, ACCESS)) != NULL);
	self->peer = (struct target){(uintptr_t)self->buffer, self->mr->rkey, self->qp->qp_num};
	exchange_bytes(&side, &self->peer, sizeof(self->peer));
	qp_connect(self->qp, device.gid, self->peer.qpn, 1);
	for (int i = 0; i < RECEIVES; i++)
		post_receive(self);
	exchange_bytes(&side, &(char){0}, 1);
}

static bool poll_one(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	MUST(count == 0 || (count == 1 && wc.status == IBV_WC_SUCCESS));
	return count == 1;
}

static void send_turn(const struct player *self, size_t turn)
{
	if (self->way == TCP) {
		MUST(send(self->socket, self->buffer + self->size, self->size, 0) ==
		     (ssize_t)self->size);
		return;
	}
	self->buffer[2 * self->size - 1] = turn;
	post_request(self->qp, self->way == POLL_MEMORY ? IBV_WR_RDMA_WRITE : IBV_WR_SEND,
		     sge_at(self, self->size), &self->peer,
		     turn % SIGNAL_EVERY == 0 ? IBV_SEND_SIGNALED : 0, 0);
	/* By now the signalled request is long complete. */
	if (turn % SIGNAL_EVERY == SIGNAL_EVERY / 2 && turn > SIGNAL_EVERY)
		while (!poll_one(self->qp->send_cq))
			;
}

static void sleep_until_received(const struct player *self)
{
	struct ibv_cq *cq;
	void *context;

	while (!poll_one(self->recv_cq)) {
		MUST(ibv_req_notify_cq(self->recv_cq, 0) == 0);
		if (poll_one(self->recv_cq))
			return;
		MUST(poll(&(struct pollfd){self->channel->fd, POLLIN, 0}, 1, -1) == 1);
		MUST(ibv_get_cq_event(self->channel, &cq, &context) == 0);
		ibv_ack_cq_events(cq, 1);
	}
}

static void await_turn(const struct player *self, size_t turn)
{
	const volatile uint8_t *last = &self->buffer[self->size - 1];

	if (self->way == TCP) {
		/* The other end is killed at the same time as this one. */
		if (recv(self->socket, self->buffer, self->size, MSG_WAITALL) !=
		    (ssize_t)self->size)
			_exit(0);
	} else if (self->way == POLL_MEMORY || self->way == READ_SPINNER) {
		while (*last != (uint8_t)turn)
			;
	} else {
		if (self->way == SLEEP_ON_EVENTS)
			sleep_until_received(self);
		else
			while (!poll_one(self->recv_cq))
				;
		post_receive(self);
	}
}

static void make_round_trip(const struct player *self, size_t turn)
{
	if (self->way != READ_SPINNER) {
		send_turn(self, turn);
		await_turn(self, turn);
		return;
	}
	post_request(self->qp, IBV_WR_RDMA_READ, sge_at(self, 0), &self->peer, IBV_SEND_SIGNALED,
		     0);
	while (!poll_one(self->qp->send_cq))
		;
}

/* Only the end that begins has a tally. */
static _Noreturn void play(int socket, struct tally *tally, atomic_size_t *ready, size_t players)
{
	struct player self = {.way = parameter("way"), .size = parameter("size"), .socket = socket};

	self.buffer = allocate(2 * self.size);
	if (self.way != TCP)
		connect_player(&self);
	(*ready)++;
	await_count(ready, players);
	for (size_t turn = 1;; turn++) {
		if (tally != NULL) {
			make_round_trip(&self, turn);
			atomic_store_explicit(&tally->done, turn, memory_order_relaxed);
		} else {
			await_turn(&self, turn);
			send_turn(&self, turn);
		}
	}
}

void time_round_trips(void)
{
	size_t pairs = parameter("pairs");
	struct tally *tallies = allocate_shared(pairs * sizeof(*tallies));
	atomic_size_t *ready = allocate_shared(sizeof(*ready));

	for (size_t pair = 0; pair < pairs; pair++) {
		int sockets[2];

		tcp_pair(sockets);
		for (int end = 0; end < 2; end++)
			if (fork_worker())
				play(sockets[end], end == 0 ? &tallies[pair] : NULL, ready,
				     2 * pairs);
	}
	await_count(ready, 2 * pairs);
	report(1 / sample_rates(tallies, pairs).total);
}
