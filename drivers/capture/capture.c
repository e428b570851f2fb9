/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the capturing link, and starts and stops captures. */
#include "capture_private.h"

#include <errno.h>

#define MAX_SNAPLEN 65535U

static void free_rings(struct uroce_capture *capture)
{
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++) {
		struct record_ring *ring = &capture_queue_at(capture, i)->ring;

		host_free(&capture->wrapper.allocator, ring->memory);
		*ring = (struct record_ring){0};
	}
}

static int create_rings(struct uroce_capture *capture)
{
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++) {
		struct record_ring *ring = &capture_queue_at(capture, i)->ring;

		ring->memory = host_alloc(&capture->wrapper.allocator, UROCE_CAPTURE_RING);
		if (ring->memory == NULL)
			return -ENOMEM;
	}
	return 0;
}

static void finish_capture(struct uroce_capture *capture)
{
	if (capture->writer != NULL)
		capture_writer_finish(capture);
	free_rings(capture);
}

/* The writer has no frame yet, so it can't have set a final status that this would overwrite. */
static void start_engines(struct uroce_capture *capture)
{
	pthread_mutex_lock(&capture->status_lock);
	capture->status = (struct uroce_capture_status){.state = UROCE_CAPTURE_ON,
							.bytes = UROCE_CAPTURE_MIN_MAX};
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		capture_queue_at(capture, i)->missed = 0;
	pthread_mutex_unlock(&capture->status_lock);
	wrapper_set_observer(&capture->wrapper, true);
	atomic_store(&capture->on, true);
	wrapper_notify(&capture->wrapper);
}

static int start_locked(struct uroce_capture *capture,
			const struct uroce_capture_settings *settings, bool append)
{
	int error;

	if (atomic_load(&capture->on))
		return -EBUSY;
	/* A capture that has ended by itself still has its thread and its rings. */
	finish_capture(capture);
	capture->snaplen = settings->snaplen;
	if (capture->snaplen == 0 || capture->snaplen > MAX_SNAPLEN)
		capture->snaplen = MAX_SNAPLEN;
	error = create_rings(capture);
	if (error == 0)
		error = capture_writer_start(capture, settings, append);
	if (error == 0)
		start_engines(capture);
	else
		free_rings(capture);
	return error;
}

static int start_capture(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings, bool append)
{
	int error;

	if (settings->path == NULL || (settings->max != 0 && settings->max < UROCE_CAPTURE_MIN_MAX))
		return -EINVAL;
	pthread_mutex_lock(&capture->control_lock);
	error = start_locked(capture, settings, append);
	pthread_mutex_unlock(&capture->control_lock);
	return error;
}

int uroce_capture_start(struct uroce_capture *capture,
			const struct uroce_capture_settings *settings)
{
	return start_capture(capture, settings, false);
}

int uroce_capture_resume(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings)
{
	return start_capture(capture, settings, true);
}

void uroce_capture_stop(struct uroce_capture *capture)
{
	pthread_mutex_lock(&capture->control_lock);
	finish_capture(capture);
	pthread_mutex_unlock(&capture->control_lock);
}

void uroce_capture_query(struct uroce_capture *capture, struct uroce_capture_status *status)
{
	pthread_mutex_lock(&capture->status_lock);
	*status = capture->status;
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		status->missed += capture_queue_at(capture, i)->missed;
	pthread_mutex_unlock(&capture->status_lock);
}

static void capture_close(struct uroce_link *link)
{
	struct uroce_capture *capture = container_of(link, struct uroce_capture, wrapper.link);

	uroce_capture_stop(capture);
	pthread_mutex_destroy(&capture->control_lock);
	pthread_mutex_destroy(&capture->status_lock);
	wrapper_close(&capture->wrapper);
}

static const struct wrapper_type wrapper_type = {
	.link_ops = {wrapper_status, wrapper_losses, capture_close},
	.queue_ops = &capture_queue_ops,
	.size = sizeof(struct uroce_capture),
	.queue_size = sizeof(struct capture_queue),
};

int uroce_capture_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		       struct uroce_capture **result)
{
	struct wrapper *wrapper = wrapper_create(&wrapper_type, inner, allocator);

	if (wrapper == NULL)
		return -ENOMEM;
	*result = container_of(wrapper, struct uroce_capture, wrapper);
	pthread_mutex_init(&(*result)->control_lock, NULL);
	pthread_mutex_init(&(*result)->status_lock, NULL);
	return 0;
}

struct uroce_capture *uroce_capture_find(struct uroce_link *link)
{
	struct wrapper *wrapper = wrapper_find(&wrapper_type, link);

	return wrapper != NULL ? container_of(wrapper, struct uroce_capture, wrapper) : NULL;
}

struct uroce_link *uroce_capture_link(struct uroce_capture *capture)
{
	return &capture->wrapper.link;
}
