/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The name table is a list of chunks. A process fills a chunk in private, and then links it to the
 * end of the list with one compare-and-swap. So no name is ever seen half written, or twice.
 */
#include "stats/names.h"

#include <string.h>

#define NAMES_PER_CHUNK 62
/* This limit also ends the walk along a list in which junk has made a cycle. */
#define MAX_NAME_CHUNKS 256

struct name_chunk {
	_Atomic arena_ref next;
	struct stats_name names[NAMES_PER_CHUNK]; /* the unused ones are empty */
};

_Static_assert(sizeof(struct name_chunk) <= ARENA_CHUNK_SIZE, "the names fit in a chunk");
_Static_assert((1 << STATS_NAME_ID_BITS) > MAX_NAME_CHUNKS * NAMES_PER_CHUNK, "every id fits");

/* The first slot from `slot` on whose name is not yet found, or the schema's slot_count. */
static unsigned int next_unresolved(const struct stats_schema *schema,
				    const struct stats_name_ref *refs, unsigned int slot)
{
	while (slot < schema->slot_count &&
	       (schema->counters[slot].name == NULL || refs[slot].id != 0))
		slot++;
	return slot;
}

static void resolve_in_chunk(struct name_chunk *chunk, unsigned int first_id,
			     const struct stats_schema *schema, struct stats_name_ref *refs)
{
	for (unsigned int i = 0; i < NAMES_PER_CHUNK && chunk->names[i].text[0] != '\0'; i++) {
		struct stats_name *name = &chunk->names[i];
		unsigned int slot = next_unresolved(schema, refs, 0);

		while (slot < schema->slot_count &&
		       strncmp(schema->counters[slot].name, name->text, STATS_NAME_SIZE) != 0)
			slot = next_unresolved(schema, refs, slot + 1);
		if (slot < schema->slot_count)
			refs[slot] = (struct stats_name_ref){name, first_id + i};
	}
}

static void fill_with_unresolved(struct name_chunk *chunk, const struct stats_schema *schema,
				 const uint64_t *enabled, const struct stats_name_ref *refs)
{
	unsigned int slot = next_unresolved(schema, refs, 0);

	memset(chunk, 0, sizeof(*chunk));
	for (unsigned int i = 0; i < NAMES_PER_CHUNK && slot < schema->slot_count; i++) {
		strncpy(chunk->names[i].text, schema->counters[slot].name, STATS_NAME_SIZE - 1);
		if (enabled != NULL)
			chunk->names[i].enabled = (enabled[slot / 64] >> (slot % 64)) & 1;
		slot = next_unresolved(schema, refs, slot + 1);
	}
}

int stats_names_resolve(const struct arena *arena, _Atomic arena_ref *table,
			const struct stats_schema *schema, const uint64_t *enabled,
			struct stats_name_ref *refs)
{
	_Atomic arena_ref *link = table;
	void *unlinked = NULL; /* kept for the next try, if another process links its chunk first */

	for (unsigned int index = 0; index < MAX_NAME_CHUNKS; index++) {
		struct name_chunk *chunk;
		arena_ref ref;

		if (next_unresolved(schema, refs, 0) == schema->slot_count)
			break;
		if (atomic_load(link) == 0) {
			int error = unlinked == NULL ? arena_grow(arena, &unlinked) : 0;
			arena_ref none = 0;

			if (error != 0)
				return error;
			fill_with_unresolved(unlinked, schema, enabled, refs);
			if (atomic_compare_exchange_strong(link, &none,
							   arena_ref_of(arena, unlinked)))
				unlinked = NULL;
		}
		ref = atomic_load(link);
		chunk = arena_at(arena, ref);
		/* Junk has cut the list. Chunks linked beyond the cut would be lost to the file. */
		if (arena_ref_of(arena, chunk) != ref)
			break;
		resolve_in_chunk(chunk, 1 + index * NAMES_PER_CHUNK, schema, refs);
		link = &chunk->next;
	}
	return 0;
}
