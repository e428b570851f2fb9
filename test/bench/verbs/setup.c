/* SPDX-License-Identifier: BSD-3-Clause */
/* The mean cost of making `count` regions or QPs, which all stay. */
#include "../resident.h"
#include "bench.h"

#define USUAL_DEPTH 128

void time_registering(void)
{
	size_t size = parameter("size"), count = parameter("count");
	struct device device = device_open();
	void *memory = allocate(size);
	double began = now();

	for (size_t i = 0; i < count; i++)
		MUST(ibv_reg_mr(device.pd, memory, size, ACCESS) != NULL);
	report((now() - began) / (double)count);
}

struct batch {
	struct device device;
	size_t count;
	struct ibv_qp **qps;
};

static struct batch batch_prepare(void)
{
	size_t count = parameter("count");

	return (struct batch){device_open(), count, allocate(count * sizeof(void *))};
}

static void batch_create(struct batch *batch, uint32_t depth)
{
	for (size_t i = 0; i < batch->count; i++)
		batch->qps[i] = qp_create(&batch->device, depth, 1);
}

/* Connects the first QP to the last, the second to the last but one, and so on. */
static void batch_connect(struct batch *batch, uint8_t reads)
{
	for (size_t i = 0; i < batch->count; i++)
		qp_connect(batch->qps[i], batch->device.gid,
			   batch->qps[batch->count - 1 - i]->qp_num, reads);
}

void time_creating(void)
{
	struct batch batch = batch_prepare();
	double began = now();

	batch_create(&batch, USUAL_DEPTH);
	report((now() - began) / (double)batch.count);
}

void time_connecting(void)
{
	struct batch batch = batch_prepare();
	double began;

	batch_create(&batch, USUAL_DEPTH);
	began = now();
	batch_connect(&batch, 0);
	report((now() - began) / (double)batch.count);
}

/* The resident bytes that each connected QP adds, with `depth` entries in each of its queues. */
void weigh_qps(void)
{
	struct batch batch = batch_prepare();
	uint32_t depth = parameter("depth");
	struct ibv_qp *first = qp_create(&batch.device, depth, 1);
	double before;

	/* The first QP pays for the memory that all QPs share. */
	qp_connect(first, batch.device.gid, first->qp_num, depth);
	before = resident_bytes();
	batch_create(&batch, depth);
	batch_connect(&batch, depth);
	report((resident_bytes() - before) / (double)batch.count);
}
