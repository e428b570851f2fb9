/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `threads` each write `size` bytes through their own pair of QPs, within one process. With
 * `share`, they share a CQ, and the cost is the fastest thread's rate over the slowest's.
 */
#include <pthread.h>
#include <unistd.h>

#include "bench.h"

#define MAX_THREADS 16
#define DEPTH 16

struct writer {
	struct ibv_qp *qp;
	struct ibv_sge sge;
	struct target target;
};

static struct writer writers[MAX_THREADS];
static struct tally tallies[MAX_THREADS];

static void *keep_writing(void *argument)
{
	const struct writer *self = argument;
	size_t index = self - writers;
	struct ibv_wc wcs[DEPTH];
	size_t posted = 0;

	for (;;) {
		int count;

		for (; posted - tallies[index].done < DEPTH; posted++)
			post_request(self->qp, IBV_WR_RDMA_WRITE, self->sge, &self->target,
				     IBV_SEND_SIGNALED, index);
		count = ibv_poll_cq(self->qp->send_cq, DEPTH, wcs);
		for (int i = 0; i < count; i++) {
			MUST(wcs[i].status == IBV_WC_SUCCESS);
			tallies[wcs[i].wr_id].done++;
		}
	}
	return NULL;
}

static void connect_writer(struct writer *writer, const struct device *device, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(device->pd, allocate(2 * size), 2 * size, ACCESS);
	struct ibv_qp *peer = qp_create(device, DEPTH, 1);

	MUST(mr != NULL);
	writer->qp = qp_create(device, DEPTH, 1);
	writer->sge = (struct ibv_sge){(uintptr_t)mr->addr, size, mr->lkey};
	writer->target = (struct target){writer->sge.addr + size, mr->rkey, peer->qp_num};
	qp_connect(writer->qp, device->gid, peer->qp_num, 0);
	qp_connect(peer, device->gid, writer->qp->qp_num, 0);
}

void time_threads(void)
{
	size_t count = parameter("threads");
	bool shares = parameter("share") != 0;
	struct device device = device_open();
	struct rates rates;

	MUST(count <= MAX_THREADS);
	for (size_t i = 0; i < count; i++) {
		if (!shares)
			device = device_on(device.pd->context);
		connect_writer(&writers[i], &device, parameter("size"));
	}
	for (size_t i = 0; i < count; i++)
		MUST(pthread_create(&(pthread_t){0}, NULL, keep_writing, &writers[i]) == 0);
	rates = sample_rates(tallies, count);
	report(shares ? rates.most / rates.least : 1 / rates.total);
	_exit(0);
}
