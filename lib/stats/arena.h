/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An arena is the memory under a statistics store: an allocator's, or a file that several processes
 * map. It has a fixed part, and grows by chunks, which are freed only with the whole arena.
 * Every function is safe from any thread.
 */
#pragma once

#include <stdatomic.h>

#include "base/shortage.h"
#include "uroce_base.h"

#define ARENA_HEAD_SIZE 128
#define ARENA_CHUNK_SIZE 4032

/* A place in an arena, the same in every process: a file offset, or else an address. 0 is none. */
typedef uint64_t arena_ref;

struct arena_head {
	_Atomic uint64_t format;	    /* of a file; 0 in a new file */
	_Atomic uint64_t chunk_count;	    /* of a file */
	struct arena_chunk *_Atomic newest; /* of an allocator's chunks */
};

struct arena {
	uintptr_t base; /* what an arena_ref counts from */
	struct arena_head *head;
	void *fixed;
	size_t size;				 /* of the head and the fixed part */
	const struct uroce_allocator *allocator; /* NULL for a file */
	struct arena_file_state *file;		 /* NULL with an allocator */
	int descriptor;				 /* -1 with an allocator */
	struct shortages *shortages;		 /* told of a full disk; may be NULL */
};

int arena_allocate(struct arena *arena, const struct uroce_allocator *allocator, size_t fixed_size);
/* Maps the file `name`, and creates it if need be. Only the head is reserved. */
int arena_map(struct arena *arena, int directory, const char *name, size_t fixed_size);
/* Does nothing to an arena that is all zeros, or already closed. */
void arena_close(struct arena *arena);
/* Closes the file in the child of a fork, which must not keep its parent's file locks alive. */
void arena_atfork_child(struct arena *arena);

/* Gives a range of the fixed part room on the disk. Without room, an access raises SIGBUS. */
int arena_reserve(const struct arena *arena, const void *start, size_t size);
/* Adds a chunk: ARENA_CHUNK_SIZE bytes of zeros, aligned to a cache line. */
int arena_grow(const struct arena *arena, void **chunk);
/* Makes a file grow only at its end, even if damage has lowered the count of its chunks. */
void arena_repair_chunk_count(const struct arena *arena);

/*
 * The memory at `ref`, of which ARENA_CHUNK_SIZE bytes are safe to touch. Another process may have
 * left any number in a file, so a `ref` outside the chunks leads to private scratch memory.
 */
void *arena_at(const struct arena *arena, arena_ref ref);

static inline arena_ref arena_ref_of(const struct arena *arena, const void *memory)
{
	return (uintptr_t)memory - arena->base;
}
