/* SPDX-License-Identifier: BSD-3-Clause */
/* The link, and its switch. */
#include "capture_private.h"

#include <errno.h>

#define LONGEST_SNAPLEN 65535U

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

static void finish(struct uroce_capture *capture)
{
	if (capture->writer != NULL)
		writer_finish(capture);
	free_rings(capture);
}

/* The writer has no frame yet, so it can't have ended. */
static void switch_on(struct uroce_capture *capture)
{
	pthread_mutex_lock(&capture->status_lock);
	capture->status = (struct uroce_capture_status){.state = UROCE_CAPTURE_ON,
							.bytes = UROCE_CAPTURE_MIN_MAX};
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		capture_queue_at(capture, i)->missed = 0;
	pthread_mutex_unlock(&capture->status_lock);
	atomic_store(&capture->on, true);
	wrapper_notify(&capture->wrapper);
}

static int begin(struct uroce_capture *capture, const struct uroce_capture_settings *settings,
		 bool appends)
{
	int error;

	finish(capture);
	capture->snaplen = RTE_MIN(settings->snaplen ?: LONGEST_SNAPLEN, LONGEST_SNAPLEN);
	error = create_rings(capture);
	if (error == 0)
		error = writer_start(capture, settings, appends);
	if (error == 0)
		switch_on(capture);
	else
		free_rings(capture);
	return error;
}

static int start(struct uroce_capture *capture, const struct uroce_capture_settings *settings,
		 bool appends)
{
	int error;

	if (settings->path == NULL || (settings->max != 0 && settings->max < UROCE_CAPTURE_MIN_MAX))
		return -EINVAL;
	pthread_mutex_lock(&capture->switching);
	error = atomic_load(&capture->on) ? -EBUSY : begin(capture, settings, appends);
	pthread_mutex_unlock(&capture->switching);
	return error;
}

int uroce_capture_start(struct uroce_capture *capture,
			const struct uroce_capture_settings *settings)
{
	return start(capture, settings, false);
}

int uroce_capture_resume(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings)
{
	return start(capture, settings, true);
}

void uroce_capture_stop(struct uroce_capture *capture)
{
	pthread_mutex_lock(&capture->switching);
	finish(capture);
	pthread_mutex_unlock(&capture->switching);
}

void uroce_capture_query(struct uroce_capture *capture, struct uroce_capture_status *status)
{
	pthread_mutex_lock(&capture->status_lock);
	*status = capture->status;
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		status->missed += capture_queue_at(capture, i)->missed;
	pthread_mutex_unlock(&capture->status_lock);
}

static void close_link(struct uroce_link *link)
{
	struct uroce_capture *capture = container_of(link, struct uroce_capture, wrapper.link);

	uroce_capture_stop(capture);
	pthread_mutex_destroy(&capture->switching);
	pthread_mutex_destroy(&capture->status_lock);
	wrapper_close(&capture->wrapper);
}

int uroce_capture_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		       struct uroce_capture **result)
{
	static const struct wrapper_type type = {
		.link_ops = {wrapper_status, wrapper_losses, close_link},
		.queue_ops = &tap_ops,
		.size = sizeof(struct uroce_capture),
		.queue_size = sizeof(struct capture_queue),
	};
	struct wrapper *wrapper = wrapper_create(&type, inner, allocator);

	if (wrapper == NULL)
		return -ENOMEM;
	*result = container_of(wrapper, struct uroce_capture, wrapper);
	pthread_mutex_init(&(*result)->switching, NULL);
	pthread_mutex_init(&(*result)->status_lock, NULL);
	return 0;
}

struct uroce_link *uroce_capture_link(struct uroce_capture *capture)
{
	return &capture->wrapper.link;
}
