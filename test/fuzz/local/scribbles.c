/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes plausible junk into the streams, the pool, the process and XRC tables, and the statistics.
 */
#include "scribbles.h"

#include <sys/stat.h>

#include "device/engine.h"
#include "local/local.h"
#include "stats/event_log.h"
#include "transport/xrc/xrc.h"

struct span {
	void *start;
	size_t length;
};

#define SPAN(object) ((struct span){(void *)&(object), sizeof(object)})

/* Words of zero are mostly unused, so this prefers a nearby word that is not zero. */
static uint64_t *take_word(struct span span)
{
	uint64_t *words = span.start;
	size_t count = span.length / sizeof(*words), at = take(2) % count;

	if (take_chance(4))
		return &words[at];
	for (size_t i = 0; i < 512 && words[at] == 0; i++)
		at = (at + 1) % count;
	return &words[at];
}

/* `model` has other words of the same kind, which make the most plausible junk. */
static void scribble(struct span span, struct span model)
{
	uint64_t *word = take_word(span);
	size_t room = (char *)span.start + span.length - (char *)word;
	size_t length = 8 * (1 + take(1));

	switch (take_below(8)) {
	case 0:
		*word += (int8_t)take(1) * (uint64_t)(take_chance(2) ? 64 : 1);
		break;
	case 1:
		*word ^= UINT64_C(1) << take_below(64);
		break;
	case 2:
		*word = take(8);
		break;
	case 3:
		((uint32_t *)word)[take_below(2)] = 1 - take_below(4);
		break;
	case 4:
		memset(word, take_chance(2) ? 0xff : take(1), length < room ? length : room);
		break;
	case 5:
		take_edits((uint8_t *)word, sizeof(*word), 2);
		break;
	default:
		*word = *take_word(model);
	}
}

void scribble_on_stream(void)
{
	struct local *local = local_of(sim->a->device->link);
	struct pool_file *file = local->pool.file;
	unsigned int slots[] = {local->procs.proc_slot, sim->b->device->link->procs->proc_slot};
	unsigned int from = take_of(slots);
	unsigned int to = take_of(slots);
	struct stream_head *head = &file->positions[from].heads[to];
	_Atomic uint64_t *tail = &file->positions[to].tails[from];
	uint32_t unread = (take_chance(4) ? head->restart : *tail) & POSITION_OFFSET;
	uint8_t *bytes = &file->blocks[unread % (local->pool.accessible - 4096)];
	struct span spans[] = {SPAN(*head), SPAN(*tail), {bytes, 8}, {bytes, 4096}};

	scribble(take_of(spans), take_of(spans));
}

void scribble_on_owners(void)
{
	struct span owners = {local_of(sim->a->device->link)->pool.file->owners, 16};

	scribble(owners, owners);
}

void scribble_on_proc_slots(void)
{
	struct proc_table *table = local_of(sim->a->device->link)->rundir->table;
	struct proc_slot *proc_slot = &table->slots[take_node()->device->link->procs->proc_slot];
	struct span spans[] = {SPAN(*proc_slot),
			       SPAN(proc_slot[1]),
			       {&table->version, 16},
			       SPAN(table->members),
			       {&table->receives[proc_slot - table->slots], 8}};
	uint32_t version = table->version;

	if (take_chance(8))
		memset(table->members, take(1), sizeof(table->members));
	else
		scribble(take_of(spans), take_of(spans));
	/* With another version, the next process would rightly refuse the directory. */
	table->version = version;
}

/*
 * This spares the record of a write in progress. Junk there can move the rest of that write within
 * its region, as the faulty process could by a write of its own.
 */
void scribble_on_published(void)
{
	struct sim_node *node = take_node();
	struct published *published = node->device->engines[0]->transport.local.own;
	struct published_qp *qp = &published->qps[node->ep->qpn % PUBLISHED_QPS];
	unsigned int peer_slot = node->peer->device->link->procs->proc_slot;
	struct span spans[] = {
		{qp, RTE_ALIGN_FLOOR(offsetof(struct published_qp, write), 8)},
		SPAN(qp->attrs),
		{&published->has_first_contact, 16},
		SPAN(published->grant.address),
		{&published->grant.key_version, 16},
		SPAN(published->grant.accesses[peer_slot]),
		{published->cqs, 64},
	};

	scribble(take_of(spans), take_of(spans));
}

void scribble_on_xrc_entry(struct uroce_qp *target)
{
	struct xrc_entry *entry = xrc_target_of(target)->entry;
	struct span spans[] = {SPAN(entry->progress), SPAN(entry->state.versions), SPAN(*entry)};
	struct xrc_state state;
	uint32_t version;

	if (take_chance(2)) {
		scribble(take_of(spans), take_of(spans));
		return;
	}
	/* Replicas look at the state only when it has a new version. */
	version = stored_setting_read(&entry->state, &state, sizeof(state)).version;
	if (take_chance(3))
		state.attr.state = take_below(8);
	else
		scribble(SPAN(state), SPAN(state));
	stored_setting_write(&entry->state, version, &state, sizeof(state));
}

static struct span chunks_of(const struct stats_store *stats_store)
{
	size_t start = (stats_store->arena.size / 4096 + 1) * 4096;
	struct stat status;

	assert_ok(fstat(stats_store->arena.descriptor, &status));
	assert_true((size_t)status.st_size > start);
	return (struct span){(char *)stats_store->arena.head + start, status.st_size - start};
}

void scribble_on_stats_store(void)
{
	const struct stats_store *stats_store = &sim->a->device->stats_store;
	unsigned int index = take_below(2);
	struct stats_writer *writer = &stats_store->writers[index];
	struct stats_bank *bank = arena_at(&stats_store->arena, writer->current_bank);
	struct span chunks = chunks_of(stats_store);
	struct span chunk = {(char *)chunks.start + take(1) % (chunks.length / 4096) * 4096, 4096};
	struct span spans[] = {
		chunk,
		{chunk.start, 1024},
		{chunk.start, 1024},
		{(uint64_t *)stats_store->arena.head + 1, 16}, /* behind the version */
		/* A high count of writers makes everything slow, so seldom touch it. */
		take_chance(16) ? (struct span){stats_store->head, 8}
				: (struct span){(uint64_t *)stats_store->head + 1,
						sizeof(*stats_store->head) - 8},
		{stats_store->priv, STATS_STORE_PRIV_SIZE},
		{writer, offsetof(struct stats_writer, priv)},
		{&writer->newest_bank, 2 * sizeof(arena_ref)},
		{bank, offsetof(struct stats_bank, labels.of_slot)},
		{bank, offsetof(struct stats_bank, slab)},
		SPAN(writer->priv),
		{bank->slab, CNT_SLOTS * sizeof(stats_slot)},
		{stats_store->event_log, 2 * sizeof(struct event_log_slot)},
	};

	scribble(take_of(spans), take_of(spans));
}
