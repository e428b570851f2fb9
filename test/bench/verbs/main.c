/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the job, parses its parameters, and forks its far side. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

static const struct job {
	const char *name;
	void (*run)(void);
} jobs[] = {
	{"write", stream_writes},
	{"register", time_registering},
	{"create", time_creating},
	{"connect", time_connecting},
	{"weigh", weigh_qps},
	{"cm", time_connections},
	{"malloc", time_allocating},
	{"round-trip", time_round_trips},
	{"all-to-all", time_all_to_all},
	{"threads", time_threads},
};

static char **arguments;

size_t parameter(const char *name)
{
	size_t length = strlen(name);

	for (char **word = arguments; *word != NULL; word++)
		if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
			return strtoul(*word + length + 1, NULL, 0);
	errx(2, "%s=NUMBER is missing", name);
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void report(double cost)
{
	printf("%g\n", cost);
	fflush(stdout);
}

void *allocate(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

void pin_to(size_t cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

struct side fork_far_side(void)
{
	int sockets[2];
	pid_t child;
	bool is_near;

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
	child = fork();
	MUST(child >= 0);
	is_near = child != 0;
	close(sockets[!is_near]);
	pin_to(parameter(is_near ? "near_cpu" : "far_cpu"));
	return (struct side){is_near, sockets[is_near]};
}

/* In pieces, so that both sides can send first. */
void exchange_bytes(const struct side *side, void *bytes, size_t length)
{
	enum {
		PIECE = 4096
	};

	for (size_t done = 0; done < length; done += PIECE) {
		ssize_t piece = length - done < PIECE ? length - done : PIECE;

		MUST(send(side->socket, (char *)bytes + done, piece, 0) == piece);
		MUST(recv(side->socket, (char *)bytes + done, piece, MSG_WAITALL) == piece);
	}
}

void await_exit(const struct side *side)
{
	char byte;

	MUST(read(side->socket, &byte, 1) == 0);
}

int main(int argc, char **argv)
{
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(jobs) / sizeof(*jobs); i++) {
		if (strcmp(argv[1], jobs[i].name) == 0) {
			jobs[i].run();
			return 0;
		}
	}
	errx(2, "usage: verbs-bench JOB NAME=NUMBER...");
}
