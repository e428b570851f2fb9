/* SPDX-License-Identifier: BSD-3-Clause */
/* The numbers by which librdmacm names channels, ids and memberships. A fork's child keeps them. */
#include <pthread.h>
#include <stdlib.h>

#include "verbs/cm/cma.h"

#define MIN_TABLE_SIZE 64

struct table {
	void **entries;
	uint32_t size;
	uint32_t count; /* of handles in use */
	uint32_t next;	/* where the search for a free handle starts */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct table ids[CMA_HANDLE_KINDS];
static struct table channels;

void ucma_lock_handles(void)
{
	pthread_mutex_lock(&mutex);
}

void ucma_unlock_handles(void)
{
	pthread_mutex_unlock(&mutex);
}

static int make_room(struct table *table, uint32_t wanted)
{
	uint32_t size = rte_align32pow2(RTE_MAX(wanted, (uint32_t)MIN_TABLE_SIZE));
	void **entries;

	if (wanted <= table->size)
		return 0;
	entries = (void **)realloc((void *)table->entries, size * sizeof(*entries));
	if (entries == NULL)
		return -ENOMEM;
	while (table->size < size)
		entries[table->size++] = NULL;
	table->entries = entries;
	return 0;
}

static void *entry_at(const struct table *table, uint32_t index)
{
	return index < table->size ? table->entries[index] : NULL;
}

int cma_handle_add(enum cma_handle_kind kind, struct cma_id *id, uint32_t *handle)
{
	struct table *table = &ids[kind];
	int error;

	ucma_lock_handles();
	/* With half of the table free, the search is short. */
	error = make_room(table, 2 * (table->count + 1));
	if (error == 0) {
		while (table->entries[table->next] != NULL)
			table->next = (table->next + 1) % table->size;
		*handle = table->next;
		table->entries[table->next] = id;
		table->count++;
	}
	ucma_unlock_handles();
	return error != 0 ? device_count_error(id->dev, error) : 0;
}

void cma_handle_remove(enum cma_handle_kind kind, uint32_t handle)
{
	if (handle == CMA_NO_HANDLE)
		return;
	ucma_lock_handles();
	ids[kind].entries[handle] = NULL;
	ids[kind].count--;
	ucma_unlock_handles();
}

struct cma_id *cma_handle_get(enum cma_handle_kind kind, uint32_t handle)
{
	struct cma_id *id;

	ucma_lock_handles();
	id = entry_at(&ids[kind], handle);
	if (id != NULL)
		id->refs++;
	ucma_unlock_handles();
	return id;
}

struct cma_id *cma_handle_get_next(const struct cma_channel *channel, uint32_t *handle)
{
	const struct table *table = &ids[CMA_ID_HANDLE];
	struct cma_id *found = NULL;

	ucma_lock_handles();
	while (found == NULL && *handle < table->size) {
		struct cma_id *id = table->entries[(*handle)++];

		if (id != NULL && id->channel == channel) {
			id->refs++;
			found = id;
		}
	}
	ucma_unlock_handles();
	return found;
}

/* If an older channel has the same number, the program has closed that channel's descriptor. */
int cma_descriptor_add(int descriptor, struct cma_channel *channel)
{
	int error;

	ucma_lock_handles();
	error = make_room(&channels, descriptor + 1);
	if (error == 0)
		channels.entries[descriptor] = channel;
	ucma_unlock_handles();
	return error;
}

struct cma_channel *cma_descriptor_get(int descriptor)
{
	struct cma_channel *channel;

	ucma_lock_handles();
	channel = entry_at(&channels, descriptor);
	if (channel != NULL)
		channel->refs++;
	ucma_unlock_handles();
	return channel;
}

struct cma_channel *cma_descriptor_remove(int descriptor)
{
	struct cma_channel *channel;

	ucma_lock_handles();
	channel = entry_at(&channels, descriptor);
	if (channel != NULL)
		channels.entries[descriptor] = NULL;
	ucma_unlock_handles();
	return channel;
}
