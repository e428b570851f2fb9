/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/loss/reorder.h"

/* The rest of the pool is for requests that wait for pages or receives. */
#define MAX_REORDERED_PER_ENGINE (MAX_QUEUED_PER_ENGINE * 3 / 4)

static void remove_run(struct reorder_buffer *buffer, struct reorder_run *run)
{
	buffer->run_count--;
	memmove(run, run + 1, (&buffer->runs[buffer->run_count] - run) * sizeof(*run));
}

/* A list that is not empty has no pointer to its head, so a run can be moved. */
static void insert_run(struct reorder_buffer *buffer, struct reorder_run *run, uint32_t psn)
{
	memmove(run + 1, run, (&buffer->runs[buffer->run_count] - run) * sizeof(*run));
	buffer->run_count++;
	run->psns = (struct psn_range){psn, psn};
	STAILQ_INIT(&run->packets);
}

bool reorder_add(struct reorder_buffer *buffer, struct transport *transport,
		 const struct packet *packet, struct psn_range psns)
{
	struct reorder_run *end = &buffer->runs[buffer->run_count];
	struct reorder_run *next = end;
	struct queued_packet *copy;
	struct reorder_run *run;
	bool extends;

	while (next != buffer->runs && psn_before(psns.first, next[-1].psns.end))
		next--;
	if (next != end && psn_before(next->psns.first, psns.end))
		return false;
	extends = next != buffer->runs && next[-1].psns.end == psns.first;
	if (!extends && buffer->run_count == MAX_REORDER_RUNS)
		return false;
	copy = packet_pool_copy(transport, packet, MAX_REORDERED_PER_ENGINE);
	if (copy == NULL)
		return false;
	copy->end_psn = psns.end;
	run = extends ? next - 1 : next;
	if (!extends)
		insert_run(buffer, run, psns.first);
	STAILQ_INSERT_TAIL(&run->packets, copy, link);
	run->psns.end = psns.end;
	if (run + 1 != &buffer->runs[buffer->run_count] && run[1].psns.first == psns.end) {
		STAILQ_CONCAT(&run->packets, &run[1].packets);
		run->psns.end = run[1].psns.end;
		remove_run(buffer, run + 1);
	}
	return true;
}

static struct queued_packet *take_first(struct reorder_buffer *buffer)
{
	struct reorder_run *run = buffer->runs;
	struct queued_packet *first = STAILQ_FIRST(&run->packets);

	STAILQ_REMOVE_HEAD(&run->packets, link);
	run->psns.first = first->end_psn;
	if (STAILQ_EMPTY(&run->packets))
		remove_run(buffer, run);
	return first;
}

struct queued_packet *reorder_take(struct reorder_buffer *buffer, struct transport *transport,
				   uint32_t psn)
{
	while (buffer->run_count != 0 && psn_before(buffer->runs->psns.first, psn))
		packet_pool_put(transport, take_first(buffer));
	return buffer->run_count != 0 && buffer->runs->psns.first == psn ? take_first(buffer)
									 : NULL;
}

bool reorder_find_gap(const struct reorder_buffer *buffer, struct psn_range range,
		      unsigned int *run, struct psn_range *gap)
{
	*gap = range;
	for (; *run < buffer->run_count; (*run)++) {
		const struct psn_range *held = &buffer->runs[*run].psns;

		if (psn_before(gap->first, held->first)) {
			gap->end = psn_min(held->first, range.end);
			break;
		}
		gap->first = psn_max(gap->first, held->end);
	}
	return psn_before(gap->first, gap->end);
}

void reorder_clear(struct reorder_buffer *buffer, struct transport *transport)
{
	while (buffer->run_count != 0)
		packet_pool_put(transport, take_first(buffer));
}
