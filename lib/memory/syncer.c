/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/syncer.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "base/thread.h"
#include "memory/unmap/vma.h"

struct sync_thread {
	struct syncer *syncer;
	struct thread thread;
	struct sync *sync; /* the one in hand; NULL again if its owner cancels it */
};

/* Nobody holds the lock during a system call on the files, so engines may take it. */
struct syncer {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, sync) queue;
	unsigned int unfinished; /* in the queue or in hand */
	bool stopping;
	unsigned int thread_count;
	struct sync_thread threads[SYNC_THREADS];
};

int sync_check_mappings(uintptr_t start, uint64_t length)
{
	struct pages left = pages_of(start, length);
	struct vma_reader reader;
	struct vma vma;
	int error = vma_open(&reader);

	if (error != 0)
		return error;
	while (!pages_are_empty(left) && vma_next(&reader, left.first, &vma) &&
	       vma.pages.first <= left.first && vma.is_shared && vma.inode != 0)
		left.first = vma.pages.end;
	vma_close(&reader);
	return pages_are_empty(left) ? 0 : -EINVAL;
}

static int write_to_files(struct sync_range range)
{
	uintptr_t start = RTE_ALIGN_FLOOR(range.start, (uintptr_t)getpagesize());
	int error = range.is_on_demand ? sync_check_mappings(range.start, range.length) : 0;

	if (error == 0 && msync((void *)start, range.start - start + range.length, MS_SYNC) != 0)
		return -errno;
	return error;
}

static void finish(struct sync_thread *self, int error)
{
	if (self->sync == NULL)
		return;
	self->sync->error = error;
	/* Pairs with the acquire in sync_is_done. */
	atomic_store_explicit(&self->sync->is_done, true, memory_order_release);
	self->sync = NULL;
	self->syncer->unfinished--;
}

static void *syncer_main(void *argument)
{
	struct sync_thread *self = argument;
	struct syncer *syncer = self->syncer;

	pthread_mutex_lock(&syncer->lock);
	while (!syncer->stopping) {
		struct sync_range range;
		int error;

		self->sync = TAILQ_FIRST(&syncer->queue);
		if (self->sync == NULL) {
			pthread_cond_wait(&syncer->changed, &syncer->lock);
			continue;
		}
		TAILQ_REMOVE(&syncer->queue, self->sync, link);
		range = self->sync->range;
		pthread_mutex_unlock(&syncer->lock);
		error = write_to_files(range);
		pthread_mutex_lock(&syncer->lock);
		finish(self, error);
	}
	pthread_mutex_unlock(&syncer->lock);
	return NULL;
}

static void destroy_syncer(struct syncer *syncer, const struct uroce_allocator *allocator)
{
	pthread_mutex_lock(&syncer->lock);
	syncer->stopping = true;
	pthread_cond_broadcast(&syncer->changed);
	pthread_mutex_unlock(&syncer->lock);
	for (unsigned int i = 0; i < syncer->thread_count; i++)
		thread_join(&syncer->threads[i].thread);
	pthread_cond_destroy(&syncer->changed);
	pthread_mutex_destroy(&syncer->lock);
	host_free(allocator, syncer);
}

static int create_syncer(struct memory *memory)
{
	struct syncer *syncer = host_alloc(memory->allocator, sizeof(*syncer));

	if (syncer == NULL)
		return -ENOMEM;
	pthread_mutex_init(&syncer->lock, NULL);
	pthread_cond_init(&syncer->changed, NULL);
	TAILQ_INIT(&syncer->queue);
	for (; syncer->thread_count < SYNC_THREADS; syncer->thread_count++) {
		struct sync_thread *next = &syncer->threads[syncer->thread_count];
		int error;

		next->syncer = syncer;
		error = thread_start(&next->thread, "uroce-sync", syncer_main, next);
		if (error != 0) {
			destroy_syncer(syncer, memory->allocator);
			return error;
		}
	}
	memory->syncer = syncer;
	return 0;
}

int syncer_start(struct memory *memory)
{
	int error = 0;

	pthread_mutex_lock(&memory->lock);
	if (memory->syncer == NULL)
		error = create_syncer(memory);
	pthread_mutex_unlock(&memory->lock);
	return error;
}

void syncer_stop(struct memory *memory)
{
	if (memory->syncer != NULL)
		destroy_syncer(memory->syncer, memory->allocator);
}

bool syncer_is_idle(const struct memory *memory)
{
	struct syncer *syncer = memory->syncer;
	bool is_idle;

	if (syncer == NULL)
		return true;
	pthread_mutex_lock(&syncer->lock);
	is_idle = syncer->unfinished == 0;
	pthread_mutex_unlock(&syncer->lock);
	return is_idle;
}

void sync_submit(struct memory *memory, struct sync *sync, struct sync_range range)
{
	struct syncer *syncer = memory->syncer;

	pthread_mutex_lock(&syncer->lock);
	*sync = (struct sync){.range = range};
	TAILQ_INSERT_TAIL(&syncer->queue, sync, link);
	syncer->unfinished++;
	pthread_mutex_unlock(&syncer->lock);
	pthread_cond_signal(&syncer->changed);
}

static struct sync_thread *thread_with(struct syncer *syncer, const struct sync *sync)
{
	for (unsigned int i = 0; i < syncer->thread_count; i++)
		if (syncer->threads[i].sync == sync)
			return &syncer->threads[i];
	return NULL;
}

void sync_cancel(struct memory *memory, struct sync *sync)
{
	struct syncer *syncer = memory->syncer;

	pthread_mutex_lock(&syncer->lock);
	if (!sync_is_done(sync)) {
		struct sync_thread *thread = thread_with(syncer, sync);

		if (thread != NULL)
			thread->sync = NULL;
		else
			TAILQ_REMOVE(&syncer->queue, sync, link);
		syncer->unfinished--;
	}
	pthread_mutex_unlock(&syncer->lock);
}
