/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that merges the engines' rings into the file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <time.h>
#include <unistd.h>

#include <pcap.h>

#include "base/cancel.h"
#include "base/thread.h"
#include "capture_private.h"

#define RECORD_HEADER 16
/* A failed write loses one batch at most. */
#define BATCH_BYTES (UINT64_C(256) << 10)
/* Engines never wake it. It also lets frames age this long, for other engines' earlier ones. */
#define REST_NS NS_PER_MS
#define FLUSH_RESTS 2000

struct tally {
	uint64_t frames;
	uint64_t bytes;
};

struct writer {
	struct uroce_capture *capture;
	struct thread thread;
	atomic_bool finishing;
	pcap_dumper_t *dumper;
	uint64_t max;
	void (*begun)(void); /* until it has been called */
	uint64_t epoch;	     /* the Unix time of the records' time 0, in nanoseconds */
	struct tally written;
	struct tally batch; /* given to libpcap, but not known to be in the file */
	char buffer[2 * BATCH_BYTES];
};

/* The ring with the earliest record, if that is no later than `until`. */
static struct record_ring *earliest(struct uroce_capture *capture, uint64_t until)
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

static void dump(struct writer *writer, const struct record *record)
{
	uint64_t time = writer->epoch + record->time;
	struct pcap_pkthdr header = {
		.ts = {(time_t)(time / NS_PER_SECOND), (suseconds_t)(time % NS_PER_SECOND)},
		.caplen = record->kept,
		.len = record->length,
	};

	pcap_dump((u_char *)writer->dumper, &header, record->data);
	writer->batch.frames++;
	writer->batch.bytes += RECORD_HEADER + record->kept;
}

/* False if a frame would take the file past its limit. */
static bool fill_batch(struct writer *writer, uint64_t until)
{
	struct record_ring *ring;

	while (writer->batch.bytes < BATCH_BYTES &&
	       (ring = earliest(writer->capture, until)) != NULL) {
		const struct record *record = record_peek(ring);

		if (writer->written.bytes + writer->batch.bytes + RECORD_HEADER + record->kept >
		    writer->max)
			return false;
		dump(writer, record);
		record_skip(ring, record_size(record->kept));
	}
	return true;
}

static int write_batch(struct writer *writer)
{
	struct uroce_capture *capture = writer->capture;

	if (pcap_dump_flush(writer->dumper) != 0)
		return -errno;
	writer->written.frames += writer->batch.frames;
	writer->written.bytes += writer->batch.bytes;
	writer->batch = (struct tally){0};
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

/* Cuts the file back to whole frames. Returns how many frames the failure cost. */
static uint64_t abandon(struct writer *writer)
{
	FILE *file = pcap_dump_file(writer->dumper);
	uint64_t lost = writer->batch.frames;
	struct record_ring *ring;

	__fpurge(file);
	/* If this fails too, the first failure is still the one to report. */
	(void)!ftruncate(fileno(file), (off_t)writer->written.bytes);
	for (; (ring = earliest(writer->capture, UINT64_MAX)) != NULL; lost++)
		record_skip(ring, record_size(record_peek(ring)->kept));
	return lost;
}

static void end(struct writer *writer, enum uroce_capture_state state, int error)
{
	struct uroce_capture *capture = writer->capture;
	pcap_dumper_t *dumper = writer->dumper;
	uint64_t lost;

	tap_shut(capture);
	lost = error != 0 ? abandon(writer) : 0;
	writer->dumper = NULL;
	pcap_dump_close(dumper);
	pthread_mutex_lock(&capture->status_lock);
	capture->status.state = error != 0 ? UROCE_CAPTURE_FAILED : state;
	capture->status.error = error;
	capture->status.missed = lost;
	pthread_mutex_unlock(&capture->status_lock);
}

static void rest(void)
{
	nanosleep(&(struct timespec){.tv_nsec = REST_NS}, NULL);
}

static void *run(void *argument)
{
	struct writer *writer = argument;

	for (;;) {
		bool finishing = atomic_load(&writer->finishing);
		uint64_t asked = writer->capture->flushes_asked;
		bool hurries = finishing || asked != writer->capture->flushes_done;
		bool has_room =
			fill_batch(writer, hurries ? UINT64_MAX : host_monotonic_ns() - REST_NS);
		bool caught_up = writer->batch.bytes < BATCH_BYTES;
		int error = write_batch(writer);

		if (error != 0 || !has_room || (caught_up && finishing)) {
			end(writer, has_room ? UROCE_CAPTURE_OFF : UROCE_CAPTURE_FULL, error);
			return NULL;
		}
		if (caught_up) {
			writer->capture->flushes_done = asked;
			rest();
		}
	}
}

/* Takes the descriptor, also on failure. */
static int begin_file(struct writer *writer, int descriptor)
{
	pcap_t *format = pcap_open_dead_with_tstamp_precision(
		DLT_EN10MB, (int)writer->capture->snaplen, PCAP_TSTAMP_PRECISION_NANO);
	FILE *file = format != NULL ? fdopen(descriptor, "w") : NULL;

	if (file != NULL) {
		setvbuf(file, writer->buffer, _IOFBF, sizeof(writer->buffer));
		writer->dumper = pcap_dump_fopen(format, file);
	} else {
		close(descriptor);
	}
	if (format != NULL)
		pcap_close(format);
	if (writer->dumper == NULL)
		return -ENOMEM;
	/* libpcap has put a file's header in the buffer. */
	writer->written.bytes = lseek(descriptor, 0, SEEK_END);
	if (writer->written.bytes != 0)
		__fpurge(file);
	else
		writer->batch.bytes = sizeof(struct pcap_file_header);
	return write_batch(writer);
}

static int launch(struct writer *writer, const char *path, bool appends)
{
	int descriptor =
		open(path, O_WRONLY | O_CLOEXEC | (appends ? O_NOFOLLOW : O_CREAT | O_EXCL), 0600);
	int error;

	if (descriptor < 0)
		return -errno;
	error = begin_file(writer, descriptor);
	if (error == 0)
		error = thread_start(&writer->thread, "uroce-capture", run, writer);
	if (error == 0)
		return 0;
	if (writer->dumper != NULL)
		pcap_dump_close(writer->dumper);
	if (!appends)
		unlink(path);
	return error;
}

int writer_start(struct uroce_capture *capture, const struct uroce_capture_settings *settings,
		 bool appends)
{
	struct writer *writer = host_alloc(&capture->wrapper.allocator, sizeof(*writer));
	int error;

	if (writer == NULL)
		return -ENOMEM;
	writer->capture = capture;
	writer->max = settings->max ?: UROCE_CAPTURE_DEFAULT_MAX;
	writer->begun = settings->begun;
	writer->epoch = host_unix_ns() - host_monotonic_ns();
	error = launch(writer, settings->path, appends);
	if (error != 0) {
		host_free(&capture->wrapper.allocator, writer);
		return error;
	}
	capture->writer = writer;
	return 0;
}

void writer_finish(struct uroce_capture *capture)
{
	tap_shut(capture);
	atomic_store(&capture->writer->finishing, true);
	thread_join(&capture->writer->thread);
	host_free(&capture->wrapper.allocator, capture->writer);
	capture->writer = NULL;
}

void uroce_capture_flush(struct uroce_capture *capture)
{
	UNCANCELLABLE;
	uint64_t asked = ++capture->flushes_asked;

	for (unsigned int i = 0; i < FLUSH_RESTS && capture->on && capture->flushes_done < asked;
	     i++)
		rest();
}

void uroce_capture_atfork_child(struct uroce_capture *capture)
{
	FILE *file;

	if (capture->writer == NULL || capture->writer->dumper == NULL)
		return;
	/* The child's exit would write what the parent had buffered a second time. */
	file = pcap_dump_file(capture->writer->dumper);
	__fpurge(file);
	fclose(file);
}
