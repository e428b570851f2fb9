/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that merges the engines' rings into the file. It writes the two headers of the pcap
 * format itself, because libpcap would bring D-Bus, systemd and their libraries into every program.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <time.h>
#include <unistd.h>

#include <pcap.h>

#include "base/cancel.h"
#include "base/thread.h"
#include "capture_private.h"
#include "uroce_times.h"

#define PCAP_MAGIC_NANOSECONDS 0xa1b23c4d
/* A failed write loses one batch at most. */
#define BATCH_BYTES (UINT64_C(256) << 10)
#define FLUSH_POLLS (CAPTURE_FLUSH_TIMEOUT_NS / CAPTURE_POLL_NS)

/* In the host's byte order, which a reader learns from the file header's magic number. */
struct pcap_record_header {
	uint32_t seconds;
	uint32_t nanoseconds;
	uint32_t kept;
	uint32_t length;
};

struct totals {
	uint64_t frames;
	uint64_t bytes;
};

struct capture_writer {
	struct uroce_capture *capture;
	struct thread thread;
	atomic_bool finishing;
	FILE *file;
	uint64_t max;
	void (*begun)(void); /* NULL once it has been called */
	uint64_t epoch;	     /* the Unix time of the records' time 0, in nanoseconds */
	struct totals written;
	struct totals batch; /* given to stdio, but not known to be in the file */
	char buffer[2 * BATCH_BYTES];
};

/* The ring with the earliest record, or NULL if no record is as early as `until`. */
static struct record_ring *earliest_ring(struct uroce_capture *capture, uint64_t until)
{
	struct record_ring *found = NULL;

	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++) {
		struct record_ring *ring = &capture_queue_at(capture, i)->ring;
		const struct record *record = record_peek(ring);

		if (record != NULL && record->time <= until) {
			until = record->time;
			found = ring;
		}
	}
	return found;
}

static void dump_record(struct capture_writer *writer, const struct record *record)
{
	uint64_t time = writer->epoch + record->time;
	struct pcap_record_header header = {
		.seconds = time / NS_PER_SECOND,
		.nanoseconds = time % NS_PER_SECOND,
		.kept = record->kept,
		.length = record->length,
	};

	fwrite(&header, sizeof(header), 1, writer->file);
	fwrite(record->data, record->kept, 1, writer->file);
	writer->batch.frames++;
	writer->batch.bytes += sizeof(header) + record->kept;
}

/* Returns false if the next frame would take the file past its limit. */
static bool fill_batch(struct capture_writer *writer, uint64_t until)
{
	while (writer->batch.bytes < BATCH_BYTES) {
		struct record_ring *ring = earliest_ring(writer->capture, until);
		const struct record *record;

		if (ring == NULL)
			break;
		record = record_peek(ring);
		if (writer->written.bytes + writer->batch.bytes +
			    sizeof(struct pcap_record_header) + record->kept >
		    writer->max)
			return false;
		dump_record(writer, record);
		record_skip(ring, record_size(record->kept));
	}
	return true;
}

static int write_batch(struct capture_writer *writer)
{
	struct uroce_capture *capture = writer->capture;

	if (fflush(writer->file) != 0)
		return -errno;
	writer->written.frames += writer->batch.frames;
	writer->written.bytes += writer->batch.bytes;
	writer->batch = (struct totals){0};
	pthread_mutex_lock(&capture->status_lock);
	capture->status.frames = writer->written.frames;
	capture->status.bytes = writer->written.bytes;
	pthread_mutex_unlock(&capture->status_lock);
	if (writer->begun != NULL && writer->written.frames != 0) {
		writer->begun();
		writer->begun = NULL;
	}
	return 0;
}

/* Cuts the file back to the batches that were written whole. */
static int truncate_file(struct capture_writer *writer)
{
	__fpurge(writer->file);
	return ftruncate(fileno(writer->file), (off_t)writer->written.bytes);
}

/* Empties the rings, and returns the number of frames that they held. */
static uint64_t discard_records(struct uroce_capture *capture)
{
	for (uint64_t count = 0;; count++) {
		struct record_ring *ring = earliest_ring(capture, UINT64_MAX);

		if (ring == NULL)
			return count;
		record_skip(ring, record_size(record_peek(ring)->kept));
	}
}

static void end_capture(struct capture_writer *writer, enum uroce_capture_state state, int error)
{
	struct uroce_capture *capture = writer->capture;
	FILE *file = writer->file;
	uint64_t lost = 0;

	capture_stop_engines(capture);
	if (error != 0) {
		state = UROCE_CAPTURE_FAILED;
		/* If truncating fails too, `error` is still the failure to report. */
		truncate_file(writer);
		lost = writer->batch.frames + discard_records(capture);
	}
	writer->file = NULL;
	fclose(file);
	pthread_mutex_lock(&capture->status_lock);
	capture->status.state = state;
	capture->status.error = error;
	capture->status.missed = lost;
	pthread_mutex_unlock(&capture->status_lock);
}

static void poll_sleep(void)
{
	nanosleep(&(struct timespec){.tv_nsec = CAPTURE_POLL_NS}, NULL);
}

static void *writer_main(void *argument)
{
	struct capture_writer *writer = argument;
	struct uroce_capture *capture = writer->capture;

	for (;;) {
		bool finishing = atomic_load(&writer->finishing);
		uint64_t requested = capture->flushes_requested;
		uint64_t until = host_monotonic_ns() - CAPTURE_POLL_NS;
		bool has_room;
		bool caught_up;
		int error;

		if (finishing || requested != capture->flushes_done)
			until = UINT64_MAX;
		has_room = fill_batch(writer, until);
		caught_up = writer->batch.bytes < BATCH_BYTES;
		error = write_batch(writer);
		if (error != 0 || !has_room || (caught_up && finishing)) {
			end_capture(writer, has_room ? UROCE_CAPTURE_OFF : UROCE_CAPTURE_FULL,
				    error);
			return NULL;
		}
		if (caught_up) {
			capture->flushes_done = requested;
			poll_sleep();
		}
	}
}

/* Takes `descriptor` over, also on failure. */
static int attach_file(struct capture_writer *writer, int descriptor)
{
	const struct pcap_file_header header = {
		.magic = PCAP_MAGIC_NANOSECONDS,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.snaplen = writer->capture->snaplen,
		.linktype = DLT_EN10MB,
	};

	writer->file = fdopen(descriptor, "w");
	if (writer->file == NULL) {
		close(descriptor);
		return -ENOMEM;
	}
	setvbuf(writer->file, writer->buffer, _IOFBF, sizeof(writer->buffer));
	writer->written.bytes = lseek(descriptor, 0, SEEK_END);
	/* A file that is appended to has its header already. */
	if (writer->written.bytes == 0) {
		fwrite(&header, sizeof(header), 1, writer->file);
		writer->batch.bytes = sizeof(header);
	}
	return write_batch(writer);
}

static int open_and_start(struct capture_writer *writer, const char *path, bool append)
{
	int flags = append ? O_NOFOLLOW : O_CREAT | O_EXCL;
	int descriptor = open(path, O_WRONLY | O_CLOEXEC | flags, 0600);
	int error;

	if (descriptor < 0)
		return -errno;
	error = attach_file(writer, descriptor);
	if (error == 0)
		error = thread_start(&writer->thread, "uroce-capture", writer_main, writer);
	if (error == 0)
		return 0;
	if (writer->file != NULL)
		fclose(writer->file);
	if (!append)
		unlink(path);
	return error;
}

int capture_writer_start(struct uroce_capture *capture,
			 const struct uroce_capture_settings *settings, bool append)
{
	struct capture_writer *writer = host_alloc(&capture->wrapper.allocator, sizeof(*writer));
	int error;

	if (writer == NULL)
		return -ENOMEM;
	writer->capture = capture;
	writer->max = settings->max != 0 ? settings->max : UROCE_CAPTURE_DEFAULT_MAX;
	writer->begun = settings->begun;
	writer->epoch = host_unix_ns() - host_monotonic_ns();
	error = open_and_start(writer, settings->path, append);
	if (error != 0) {
		host_free(&capture->wrapper.allocator, writer);
		return error;
	}
	capture->writer = writer;
	return 0;
}

void capture_writer_finish(struct uroce_capture *capture)
{
	capture_stop_engines(capture);
	atomic_store(&capture->writer->finishing, true);
	thread_join(&capture->writer->thread);
	host_free(&capture->wrapper.allocator, capture->writer);
	capture->writer = NULL;
}

void uroce_capture_flush(struct uroce_capture *capture)
{
	UNCANCELLABLE;
	uint64_t requested = ++capture->flushes_requested;

	for (unsigned int i = 0;
	     i < FLUSH_POLLS && capture->on && capture->flushes_done < requested; i++)
		poll_sleep();
}

void uroce_capture_atfork_child(struct uroce_capture *capture)
{
	if (capture->writer == NULL || capture->writer->file == NULL)
		return;
	/* Otherwise the child's exit would write the parent's buffered frames a second time. */
	__fpurge(capture->writer->file);
	fclose(capture->writer->file);
}
