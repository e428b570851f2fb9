/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/contention.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/procfs.h"
#include "base/raw_syscall.h"
#include "uroce_times.h"

/* A sample costs a thousandth of this. */
#define SAMPLE_INTERVAL_NS (5 * NS_PER_MS)
/* Threads that give way to each other hide their contention, so an answer of true lasts a while. */
#define CONTENTION_MEMORY_NS (50 * NS_PER_MS)
/* A thread is contended if it waits for one part in this many of the time. */
#define CONTENDED_RATIO 5

/* The second and third fields of schedstat. */
struct run_queue_stats {
	uint64_t waited_ns;
	uint64_t runs;
};

static _Thread_local struct {
	uint64_t sampled_at;
	struct run_queue_stats stats; /* at that time */
	uint64_t delay_ns;
	uint64_t contended_until;
} self __attribute__((tls_model("initial-exec")));

static bool read_stats(struct run_queue_stats *stats)
{
	int file = procfs_open("thread-self/schedstat");
	char text[64] = "";
	char *field;

	if (file < 0)
		return false;
	raw_syscall(SYS_read, file, (long)text, sizeof(text) - 1);
	raw_syscall(SYS_close, file);
	field = strchr(text, ' ');
	if (field == NULL)
		return false;
	stats->waited_ns = strtoull(field, &field, 10);
	stats->runs = strtoull(field, NULL, 10);
	return true;
}

bool cpu_was_contended(void)
{
	return self.sampled_at < self.contended_until;
}

bool cpu_is_contended(uint64_t now)
{
	uint64_t elapsed = now - self.sampled_at;
	struct run_queue_stats before = self.stats;

	if (elapsed < SAMPLE_INTERVAL_NS)
		return cpu_was_contended();
	if (!read_stats(&self.stats) ||
	    self.stats.waited_ns - before.waited_ns > elapsed / CONTENDED_RATIO)
		self.contended_until = now + CONTENTION_MEMORY_NS;
	self.delay_ns =
		(self.stats.waited_ns - before.waited_ns) / (self.stats.runs - before.runs ?: 1);
	self.sampled_at = now;
	return cpu_was_contended();
}

uint64_t cpu_delay_ns(void)
{
	return self.delay_ns;
}
