/* SPDX-License-Identifier: BSD-3-Clause */
/* `processes` stream messages of `size` bytes to each other, as RDMA writes or over `tcp`. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "bench.h"

#define MAX_PROCESSES 64
#define DEPTH 4
#define POLL_BURST 32

struct mesh {
	size_t count;
	size_t size;
	atomic_size_t created;
	atomic_size_t ready;
	struct tally tallies[MAX_PROCESSES]; /* of bytes */
	/* By the process that has the QP or socket, and then by its peer. */
	struct target targets[MAX_PROCESSES][MAX_PROCESSES];
	int sockets[MAX_PROCESSES][MAX_PROCESSES];
};

static _Noreturn void write_to_all(struct mesh *mesh, size_t self)
{
	struct device device = device_open();
	struct ibv_mr *mr = ibv_reg_mr(device.pd, allocate(mesh->size), mesh->size, ACCESS);
	struct ibv_qp *qps[MAX_PROCESSES];
	struct ibv_wc wcs[POLL_BURST];
	struct ibv_sge sge;

	MUST(mr != NULL);
	sge = (struct ibv_sge){(uintptr_t)mr->addr, mesh->size, mr->lkey};
	for (size_t peer = 0; peer < mesh->count; peer++) {
		qps[peer] = qp_create(&device, DEPTH, 1);
		mesh->targets[self][peer] = (struct target){sge.addr, mr->rkey, qps[peer]->qp_num};
	}
	mesh->created++;
	await_count(&mesh->created, mesh->count);
	for (size_t peer = 0; peer < mesh->count; peer++)
		qp_connect(qps[peer], device.gid, mesh->targets[peer][self].qpn, 0);
	mesh->ready++;
	await_count(&mesh->ready, mesh->count);

	for (size_t peer = 0; peer < mesh->count; peer++)
		for (int i = 0; i < DEPTH && peer != self; i++)
			post_request(qps[peer], IBV_WR_RDMA_WRITE, sge, &mesh->targets[peer][self],
				     IBV_SEND_SIGNALED, peer);
	for (;;) {
		int count = ibv_poll_cq(device.cq, POLL_BURST, wcs);

		for (int i = 0; i < count; i++) {
			size_t peer = wcs[i].wr_id;

			MUST(wcs[i].status == IBV_WC_SUCCESS);
			mesh->tallies[self].done += mesh->size;
			post_request(qps[peer], IBV_WR_RDMA_WRITE, sge, &mesh->targets[peer][self],
				     IBV_SEND_SIGNALED, peer);
		}
	}
}

/* Each connection keeps as many bytes in flight as a QP does. */
static _Noreturn void stream_to_all(struct mesh *mesh, size_t self)
{
	void *buffer = allocate(mesh->size);
	struct pollfd peers[MAX_PROCESSES];
	ssize_t lead[MAX_PROCESSES] = {0}; /* bytes sent less bytes received */

	for (size_t i = 0; i < mesh->count; i++)
		peers[i].fd = i != self ? mesh->sockets[self][i] : -1;
	mesh->ready++;
	await_count(&mesh->ready, mesh->count);
	for (;;) {
		for (size_t i = 0; i < mesh->count; i++)
			peers[i].events =
				lead[i] < DEPTH * (ssize_t)mesh->size ? POLLIN | POLLOUT : POLLIN;
		MUST(poll(peers, mesh->count, -1) > 0);
		for (size_t i = 0; i < mesh->count; i++) {
			ssize_t sent = 0;
			ssize_t received = 0;

			if (peers[i].revents & POLLOUT)
				sent = send(peers[i].fd, buffer, mesh->size,
					    MSG_DONTWAIT | MSG_NOSIGNAL);
			if (peers[i].revents & POLLIN)
				received = recv(peers[i].fd, buffer, mesh->size, MSG_DONTWAIT);
			if (sent > 0)
				lead[i] += sent;
			if (received > 0) {
				lead[i] -= received;
				mesh->tallies[self].done += received;
			}
		}
	}
}

static void connect_sockets(struct mesh *mesh)
{
	struct rlimit limit;

	MUST(getrlimit(RLIMIT_NOFILE, &limit) == 0);
	limit.rlim_cur = limit.rlim_max;
	MUST(setrlimit(RLIMIT_NOFILE, &limit) == 0);
	for (size_t one = 0; one < mesh->count; one++) {
		for (size_t other = 0; other < one; other++) {
			int sockets[2];

			tcp_pair(sockets);
			mesh->sockets[one][other] = sockets[0];
			mesh->sockets[other][one] = sockets[1];
		}
	}
}

void time_all_to_all(void)
{
	struct mesh *mesh = allocate_shared(sizeof(*mesh));
	bool uses_tcp = parameter("tcp") != 0;

	mesh->count = parameter("processes");
	mesh->size = parameter("size");
	MUST(mesh->count <= MAX_PROCESSES);
	if (uses_tcp)
		connect_sockets(mesh);
	for (size_t self = 0; self < mesh->count; self++) {
		if (!fork_worker())
			continue;
		if (uses_tcp)
			stream_to_all(mesh, self);
		write_to_all(mesh, self);
	}
	await_count(&mesh->ready, mesh->count);
	report((double)mesh->size / sample_rates(mesh->tallies, mesh->count).total);
}
