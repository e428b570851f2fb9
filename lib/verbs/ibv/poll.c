/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling a CQ: ibv_poll_cq, and the extended calls that begin with ibv_start_poll. */

#include "base/host.h"
#include "verbs/ibv/objects.h"

#define POLL_BURST 32
#define MAX_POLLS_WITHOUT_STEP 4
/* Both clocks run at one rate, so if their offset moves by more, the wall clock has been set. */
#define CLOCK_STEP_NS ((int64_t)NS_PER_MS)
#define CLOCK_READINGS 3
#define SL_ROCE_V2_IPV6 1
#define SL_ROCE_V2_IPV4 2

/*
 * A wait can last milliseconds, and the answer "empty" must not be that old. libfabric would go on
 * to read a disconnection, and destroy the QP with the completions that came before it.
 */
static __rte_noinline int wait_and_poll(struct cq *cq, const struct progress_wait *wait,
					struct uroce_wc *wcs, unsigned int max)
{
	struct verbs_device *dev = cq->object.dev;
	int count;

	progress_wait(wait);
	if (object_is_disassociated(&cq->object))
		return -EIO;
	engine_lock(&dev->lock);
	progress_poll(&dev->progress);
	count = uroce_cq_poll(cq->core, wcs, max);
	cq->last_poll = count == 0 ? CQ_POLLED_EMPTY : CQ_POLLED_ENTRIES;
	engine_unlock(&dev->lock);
	return count;
}

/*
 * Returns -EAGAIN with the engine lock, if the engine must do the poll. An executor completes each
 * request within its post, so a program that keeps finding the CQ empty waits for something else.
 */
static __rte_noinline int poll_in_executor(struct cq *cq, struct executor *executor,
					   struct uroce_wc *wcs, unsigned int max)
{
	int count = executor_poll(cq->core, wcs, max);

	if (count == -EAGAIN || (count == 0 && cq->empty_polls++ >= MAX_POLLS_WITHOUT_STEP)) {
		executor_yield_to_engine(executor, &cq->object.dev->lock, &cq->executor);
		return -EAGAIN;
	}
	cq->last_poll = count == 0 ? CQ_POLLED_EMPTY : CQ_POLLED_ENTRIES;
	engine_unlock(&executor->lock);
	return count;
}

/* Only an empty CQ steps the engine, so a program that falls behind slows its peers down. */
static __rte_always_inline int poll_entries(struct cq *cq, struct uroce_wc *wcs, unsigned int max,
					    bool may_step)
{
	struct verbs_device *dev = cq->object.dev;
	struct progress_wait wait;
	struct executor *executor;
	bool should_wait = false;
	int count;

	if (object_is_disassociated(&cq->object))
		return -EIO;
	executor = executor_lock(&dev->lock, &cq->executor);
	if (unlikely(executor != NULL)) {
		count = poll_in_executor(cq, executor, wcs, max);
		if (count != -EAGAIN)
			return count;
	} else {
		engine_lock(&dev->lock);
	}
	count = uroce_cq_poll(cq->core, wcs, max);
	if (count == 0 && may_step) {
		progress_poll(&dev->progress);
		count = uroce_cq_poll(cq->core, wcs, max);
		should_wait = count == 0 && progress_should_wait(&dev->progress, &cq->round, &wait);
	} else {
		progress_count_poll(&dev->progress);
	}
	cq->last_poll = count == 0 ? CQ_POLLED_EMPTY : CQ_POLLED_ENTRIES;
	engine_unlock(&dev->lock);
	if (unlikely(should_wait))
		return wait_and_poll(cq, &wait, wcs, max);
	return count;
}

static inline __be32 imm_of(const struct uroce_wc *wc)
{
	return wc->flags & UROCE_WC_WITH_INV ? wc->imm : htobe32(wc->imm);
}

static inline unsigned int flags_of(const struct uroce_wc *wc)
{
	return wc->flags & ~UROCE_WC_SOLICITED;
}

/* ConnectX adapters put a datagram's IP version in `sl`. Without it, UCX drops IPv4 datagrams. */
static inline uint8_t sl_of(const struct uroce_wc *wc)
{
	if (wc->ip_version == 4)
		return SL_ROCE_V2_IPV4;
	return wc->ip_version == 6 ? SL_ROCE_V2_IPV6 : 0;
}

static int poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *result)
{
	struct uroce_wc wcs[POLL_BURST];
	int count = POLL_BURST;
	int total = 0;

	for (; count == POLL_BURST && total < max; total += count) {
		count = poll_entries(cq_of(cq), wcs, RTE_MIN(max - total, POLL_BURST), total == 0);
		if (unlikely(count < 0))
			return total != 0 ? total : -fail_with_errno(count);
		for (int i = 0; i < count; i++)
			result[total + i] = (struct ibv_wc){
				.wr_id = wcs[i].wr_id,
				.status = wcs[i].status,
				.opcode = wcs[i].opcode,
				.byte_len = wcs[i].byte_len,
				.imm_data = imm_of(&wcs[i]),
				.qp_num = wcs[i].qpn,
				.src_qp = wcs[i].source_qpn,
				.wc_flags = flags_of(&wcs[i]),
				.sl = sl_of(&wcs[i]),
			};
	}
	return total;
}

static int poll_cq_strictly(struct ibv_cq *cq, int max, struct ibv_wc *result)
{
	struct verbs_device *dev = cq_of(cq)->object.dev;
	int count;

	strict_count_poll(dev);
	count = poll_cq(cq, max, result);
	strict_print(dev);
	return count;
}

void poll_add_ops(struct verbs_context *verbs)
{
	bool is_strict = device_of(&verbs->context)->strict.options.is_on;

	verbs->context.ops.poll_cq = is_strict ? poll_cq_strictly : poll_cq;
}

static inline struct cq *cq_of_ex(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct cq, ex);
}

static inline struct uroce_wc *current(struct ibv_cq_ex *cq)
{
	return &cq_of_ex(cq)->current;
}

static inline int poll_next_entry(struct ibv_cq_ex *cq, bool may_step)
{
	int count = poll_entries(cq_of_ex(cq), current(cq), 1, may_step);

	if (count <= 0)
		return count == 0 ? ENOENT : -count;
	cq_of_ex(cq)->current_unix_ns = 0;
	cq->wr_id = current(cq)->wr_id;
	cq->status = current(cq)->status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	if (cq_of_ex(cq)->needs_poll_mutex)
		pthread_mutex_unlock(&cq->mutex);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int error;

	if (attr != NULL && attr->comp_mask != 0)
		return EINVAL;
	if (cq_of_ex(cq)->needs_poll_mutex)
		pthread_mutex_lock(&cq->mutex);
	error = poll_next_entry(cq, true);
	if (error != 0)
		end_poll(cq);
	return error;
}

static int start_poll_strictly(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	struct verbs_device *dev = cq_of_ex(cq)->object.dev;
	int error;

	strict_count_poll(dev);
	error = start_poll(cq, attr);
	strict_print(dev);
	return error;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	return poll_next_entry(cq, false);
}

/* The wall clock less the monotonic clock lies between these two values. */
struct offset_range {
	int64_t least;
	int64_t most;
};

static struct offset_range measure_offset(void)
{
	uint64_t before = host_monotonic_ns();
	uint64_t unix_ns = host_unix_ns();

	return (struct offset_range){(int64_t)(unix_ns - host_monotonic_ns()),
				     (int64_t)(unix_ns - before)};
}

/* One offset serves all completions until the wall clock is set, so that both clocks agree. */
static int64_t wall_clock_offset(void)
{
	static _Atomic int64_t shared_offset;
	int64_t offset = atomic_load(&shared_offset);
	struct offset_range best = measure_offset();

	if (offset >= best.least - CLOCK_STEP_NS && offset <= best.most + CLOCK_STEP_NS)
		return offset;
	/* The thread may have lost its CPU within a reading. */
	for (unsigned int i = 0; i < CLOCK_READINGS; i++) {
		struct offset_range range = measure_offset();

		if (range.most - range.least < best.most - best.least)
			best = range;
	}
	if (atomic_compare_exchange_strong(&shared_offset, &offset, best.most))
		return best.most;
	return offset;
}

static uint64_t read_wall_clock(struct ibv_cq_ex *ex)
{
	struct cq *cq = cq_of_ex(ex);

	if (cq->current_unix_ns == 0)
		cq->current_unix_ns = cq->current.time_ns + wall_clock_offset();
	return cq->current_unix_ns;
}

#define READER(type, name, value)                                                                  \
	static type read_##name(struct ibv_cq_ex *cq)                                              \
	{                                                                                          \
		return value;                                                                      \
	}

READER(enum ibv_wc_opcode, opcode, current(cq)->opcode)
READER(uint32_t, byte_len, current(cq)->byte_len)
READER(__be32, imm_data, imm_of(current(cq)))
READER(uint32_t, qp_num, current(cq)->qpn)
READER(uint32_t, src_qp, current(cq)->source_qpn)
READER(unsigned int, wc_flags, flags_of(current(cq)))
READER(uint64_t, timestamp, current(cq)->time_ns)
READER(uint8_t, sl, sl_of(current(cq)))
READER(uint32_t, no_word, 0)
READER(uint8_t, no_byte, 0)

void poll_add_extended_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll =
		device_of(cq->context)->strict.options.is_on ? start_poll_strictly : start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_completion_ts = read_timestamp;
	cq->read_completion_wallclock_ns = read_wall_clock;
	cq->read_vendor_err = cq->read_slid = read_no_word;
	cq->read_sl = read_sl;
	cq->read_dlid_path_bits = read_no_byte;
}
