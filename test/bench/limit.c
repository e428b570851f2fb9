/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The limit for a two-copy packet path between two cores: the sender copies and
 * checksums into a shared ring, the receiver checksums and copies out. No protocol.
 * Usage: limit bw|lat PAYLOAD_BYTES SLOTS BUFFER_BYTES PACKETS
 * SLOTS and BUFFER_BYTES are powers of two.
 * BUFFER_BYTES is the user memory that each side cycles through.
 * Prints the seconds for a packet, or for half a round trip.
 */
#include <isa-l/crc.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	HEADER = 56,
	BURST = 32,
	MAX_SLOTS = 1024,
	MAX_FRAME = 4224,
	MAX_BUFFER = 1 << 23
};

/* One side releases `head` or `tail` after its frames, and the other side acquires that index. */
struct ring {
	_Alignas(128) _Atomic unsigned long head;
	_Alignas(128) _Atomic unsigned long tail;
	_Alignas(128) unsigned char data[MAX_SLOTS * MAX_FRAME];
};

static size_t payload, stride, slots, span;
static unsigned char buffer[MAX_BUFFER + MAX_FRAME];

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void write_frame(struct ring *ring, unsigned long n)
{
	unsigned char *frame = ring->data + (n & (slots - 1)) * stride;
	memset(frame, (int)n, HEADER);
	memcpy(frame + HEADER, buffer + (n * payload & (span - 1)), payload);
	unsigned crc = crc32_gzip_refl(0, frame, HEADER + payload);
	memcpy(frame + HEADER + payload, &crc, 4);
}

static void read_frame(struct ring *ring, unsigned long n)
{
	unsigned char *frame = ring->data + (n & (slots - 1)) * stride;
	unsigned crc = crc32_gzip_refl(0, frame, HEADER + payload);
	if (memcmp(frame + HEADER + payload, &crc, 4) != 0)
		abort();
	memcpy(buffer + (n * payload & (span - 1)), frame + HEADER, payload);
}

static void send_burst(struct ring *ring, unsigned long n, unsigned count)
{
	static unsigned long tail;
	while (n + count - tail > slots)
		tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	for (unsigned i = 0; i < count; i++)
		write_frame(ring, n + i);
	atomic_store_explicit(&ring->head, n + count, memory_order_release);
}

static void receive_burst(struct ring *ring, unsigned long n, unsigned count)
{
	while (atomic_load_explicit(&ring->head, memory_order_acquire) < n + count)
		;
	for (unsigned i = 0; i < count; i++)
		read_frame(ring, n + i);
	atomic_store_explicit(&ring->tail, n + count, memory_order_release);
}

/* Pins to the nth of the CPUs that this process may use, as the other contenders do. */
static void pin_to_allowed_cpu(int nth)
{
	cpu_set_t cpus;
	sched_getaffinity(0, sizeof cpus, &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && nth-- != 0)
			CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof cpus, &cpus);
}

static void exchange(struct ring *ring, int sender, int is_latency, unsigned long from,
		     unsigned long to)
{
	unsigned step = is_latency ? 1 : BURST;
	for (unsigned long n = from; n < to; n += step) {
		(sender ? send_burst : receive_burst)(ring, n, step);
		if (is_latency)
			(sender ? receive_burst : send_burst)(ring + 1, n, step);
	}
	while (atomic_load_explicit(&ring->tail, memory_order_acquire) < to)
		;
}

int main(int argc, char **argv)
{
	if (argc != 6)
		return 2;
	int is_latency = !strcmp(argv[1], "lat");
	payload = strtoul(argv[2], NULL, 0);
	slots = strtoul(argv[3], NULL, 0);
	span = strtoul(argv[4], NULL, 0);
	unsigned long total = strtoul(argv[5], NULL, 0) / BURST * BURST;
	if (!total || !span || span > MAX_BUFFER || span & (span - 1))
		return 2;
	stride = (HEADER + payload + 4 + 63) & ~63UL;
	if (stride > MAX_FRAME || slots > MAX_SLOTS || slots < BURST || slots & (slots - 1))
		return 2;
	struct ring *ring = mmap(NULL, 2 * sizeof *ring, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int sender = fork() != 0, status;
	pin_to_allowed_cpu(sender);
	memset(buffer, 7, span + MAX_FRAME);
	alarm(30);

	/* Untimed laps bring in the ring's pages, and both sides to the start. */
	unsigned long warm = 2 * slots;
	exchange(ring, sender, is_latency, 0, warm);
	double start = now();
	exchange(ring, sender, is_latency, warm, warm + total);
	double seconds = now() - start;
	if (!sender)
		return 0;
	wait(&status);
	printf("%g\n", seconds / (double)total / (is_latency ? 2 : 1));
	return status != 0;
}
