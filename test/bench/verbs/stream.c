/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes on one QP, with many regions, many SGEs, unaligned buffers, or idle QPs beside it. */
#include <stdio.h>

#include "bench.h"

#define DEPTH 128
#define LIST 16
/* Regions take turns in this stride, a prime, so that neighbours in time are apart in memory. */
#define STRIDE 7919

struct stream {
	struct device device;
	struct ibv_qp *qp;
	size_t regions, region;
	uint32_t *lkeys, *rkeys;
	struct ibv_send_wr requests[LIST];
	struct ibv_sge pieces[LIST][MAX_SGES];
};

/* All regions cover the one buffer, so that only their number differs between cases. */
static void register_regions(struct stream *stream, const struct side *side, char *buffer,
			     size_t size)
{
	stream->lkeys = allocate(stream->regions * sizeof(uint32_t));
	stream->rkeys = allocate(stream->regions * sizeof(uint32_t));
	for (size_t i = 0; i < stream->regions; i++) {
		struct ibv_mr *mr = ibv_reg_mr(stream->device.pd, buffer, size, ACCESS);

		MUST(mr != NULL);
		stream->lkeys[i] = mr->lkey;
		stream->rkeys[i] = mr->rkey;
	}
	exchange_bytes(side, stream->rkeys, stream->regions * sizeof(uint32_t));
}

/* Connects `count` QPs to those of the other side, and returns the first. */
static struct ibv_qp *connect_qps(const struct device *device, const struct side *side,
				  size_t count, size_t sges)
{
	struct ibv_qp **qps = allocate(count * sizeof(void *));
	uint32_t *numbers = allocate(count * sizeof(uint32_t));
	union ibv_gid gid = device->gid;

	for (size_t i = 0; i < count; i++) {
		qps[i] = qp_create(device, DEPTH, sges);
		numbers[i] = qps[i]->qp_num;
	}
	exchange_bytes(side, numbers, count * sizeof(uint32_t));
	exchange_bytes(side, &gid, sizeof(gid));
	for (size_t i = 0; i < count; i++)
		qp_connect(qps[i], gid, numbers[i], 0);
	return qps[0];
}

/* The pieces go from the last to the first, so that no two can be merged. */
static void prepare_list(struct stream *stream, uintptr_t from, uintptr_t to, size_t size,
			 size_t sges)
{
	for (size_t i = 0; i < LIST; i++) {
		bool is_last = i == LIST - 1;

		stream->requests[i] = (struct ibv_send_wr){
			.next = is_last ? NULL : &stream->requests[i + 1],
			.sg_list = stream->pieces[i],
			.num_sge = sges,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = is_last ? IBV_SEND_SIGNALED : 0,
			.wr.rdma.remote_addr = to,
		};
		for (size_t n = 0; n < sges; n++)
			stream->pieces[i][sges - 1 - n] = (struct ibv_sge){
				.addr = from + n * (size / sges),
				.length = size / sges,
			};
	}
}

static void post_list(struct stream *stream)
{
	size_t stride = STRIDE % stream->regions;
	struct ibv_send_wr *refused;

	for (struct ibv_send_wr *wr = stream->requests; wr != NULL; wr = wr->next) {
		stream->region += stride;
		if (stream->region >= stream->regions)
			stream->region -= stream->regions;
		wr->wr.rdma.rkey = stream->rkeys[stream->region];
		for (int n = 0; n < wr->num_sge; n++)
			wr->sg_list[n].lkey = stream->lkeys[stream->region];
	}
	MUST(ibv_post_send(stream->qp, stream->requests, &refused) == 0);
}

static size_t reap_lists(struct stream *stream)
{
	struct ibv_wc completions[DEPTH / LIST];
	int count = ibv_poll_cq(stream->device.cq, DEPTH / LIST, completions);

	MUST(count >= 0);
	for (int i = 0; i < count; i++)
		if (completions[i].status != IBV_WC_SUCCESS)
			errx(1, "a write failed: %s", ibv_wc_status_str(completions[i].status));
	return count;
}

static double run(struct stream *stream, double seconds)
{
	size_t posted = 0, done = 0;
	double began = now();

	while (now() - began < seconds) {
		for (; posted - done < DEPTH / LIST; posted++)
			post_list(stream);
		while (posted - done == DEPTH / LIST)
			done += reap_lists(stream);
	}
	while (done < posted)
		done += reap_lists(stream);
	return (now() - began) / (double)(done * LIST);
}

/* Runs once for each byte of its input, and prints the seconds for a message. */
void stream_writes(void)
{
	static struct stream stream;
	size_t size = parameter("size"), sges = parameter("sges"), offset = parameter("offset");
	struct side side = fork_far_side();
	char *buffer = (char *)allocate(offset + size) + offset;
	uintptr_t target = (uintptr_t)buffer;

	stream.regions = parameter("regions");
	if (stream.regions == 0 || sges == 0 || sges > MAX_SGES || size % sges != 0)
		errx(2, "a region is needed, and 1 to %d SGEs that divide the size", MAX_SGES);
	stream.device = device_open();
	register_regions(&stream, &side, buffer, size);
	stream.qp = connect_qps(&stream.device, &side, 1 + parameter("idle_qps"), sges);
	exchange_bytes(&side, &target, sizeof(target));
	if (!side.is_near) {
		await_exit(&side);
		return;
	}
	prepare_list(&stream, (uintptr_t)buffer, target, size, sges);
	while (getchar() != EOF)
		report(run(&stream, (double)parameter("ms") / 1e3));
}
