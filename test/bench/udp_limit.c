/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The limit for RoCE packets over UDP sockets on loopback, between two cores. Each end checksums
 * and copies, with GSO and GRO. There is no protocol, but for a credit after every few batches.
 *
 * Usage: udp-limit bw|lat PAYLOAD_BYTES ROUNDS. Prints the seconds that one packet takes.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/udp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <isa-l/crc.h>

#define HEADER 12
#define MAX_PAYLOAD 4096
#define MAX_SEGMENTS 64
#define MAX_DATAGRAM 65000
#define SPAN 65536
#define BATCHES_PER_CREDIT 4
#define TIMEOUT_SECONDS 30

struct end {
	int socket;
	struct sockaddr_in address;
};

static size_t payload, stride, offset;
static uint8_t buffer[SPAN + MAX_PAYLOAD], batch[SPAN];

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void set_option(int socket, int level, int name, int value)
{
	if (setsockopt(socket, level, name, &value, sizeof(value)) != 0)
		err(EXIT_FAILURE, "setsockopt");
}

static struct end open_end(void)
{
	struct end end = {socket(AF_INET, SOCK_DGRAM, 0),
			  {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
	socklen_t length = sizeof(end.address);

	set_option(end.socket, SOL_UDP, UDP_GRO, 1);
	set_option(end.socket, SOL_UDP, UDP_SEGMENT, (int)stride);
	set_option(end.socket, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
	set_option(end.socket, SOL_SOCKET, SO_RCVBUF, 1 << 20);
	if (bind(end.socket, (struct sockaddr *)&end.address, length) != 0 ||
	    getsockname(end.socket, (struct sockaddr *)&end.address, &length) != 0)
		err(EXIT_FAILURE, "bind");
	return end;
}

static uint8_t *next_data(void)
{
	offset = (offset + payload) % SPAN;
	return buffer + offset;
}

static void send_batch(const struct end *from, const struct end *to, size_t count)
{
	for (uint8_t *packet = batch; packet < batch + count * stride; packet += stride) {
		uint32_t crc;

		memset(packet, 1, HEADER);
		memcpy(packet + HEADER, next_data(), payload);
		crc = crc32_gzip_refl(0, packet, HEADER + payload);
		memcpy(packet + HEADER + payload, &crc, sizeof(crc));
	}
	if (sendto(from->socket, batch, count * stride, 0, (const struct sockaddr *)&to->address,
		   sizeof(to->address)) < 0)
		err(EXIT_FAILURE, "sendto");
}

static void receive_batch(const struct end *at)
{
	ssize_t length;

	while ((length = recv(at->socket, batch, sizeof(batch), MSG_DONTWAIT)) < 0)
		;
	for (uint8_t *packet = batch; packet < batch + length; packet += stride) {
		uint32_t crc = crc32_gzip_refl(0, packet, HEADER + payload);

		if (memcmp(packet + HEADER + payload, &crc, sizeof(crc)) != 0)
			errx(EXIT_FAILURE, "a packet is damaged");
		memcpy(next_data(), packet + HEADER, payload);
	}
}

/* Keeps the `nth` of the CPUs that the process may use. */
static void pin(int nth)
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && nth-- != 0)
			CPU_CLR(cpu, &allowed);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	alarm(TIMEOUT_SECONDS);
}

int main(int argc, char **argv)
{
	size_t count, rounds, credit;
	struct end near, far;
	bool is_latency;
	double began;

	if (argc != 4 || (payload = strtoul(argv[2], NULL, 10)) - 1 >= MAX_PAYLOAD)
		errx(EXIT_FAILURE, "usage: udp-limit bw|lat PAYLOAD_BYTES ROUNDS");
	is_latency = strcmp(argv[1], "lat") == 0;
	stride = HEADER + payload + sizeof(uint32_t);
	count = is_latency ? 1 : MIN(MAX_DATAGRAM / stride, MAX_SEGMENTS);
	credit = is_latency ? 1 : BATCHES_PER_CREDIT;
	rounds = strtoul(argv[3], NULL, 10);
	near = open_end();
	far = open_end();
	if (fork() == 0) {
		pin(1);
		for (size_t round = 1; round <= rounds; round++) {
			receive_batch(&far);
			if (round % credit == 0)
				send_batch(&far, &near, 1);
		}
		return 0;
	}
	pin(0);
	began = now();
	for (size_t round = 1; round <= rounds; round++) {
		send_batch(&near, &far, count);
		/* A stream keeps two credits' worth in flight. */
		if (round % credit == 0 && (is_latency || round > credit))
			receive_batch(&near);
	}
	wait(NULL);
	printf("%g\n", (now() - began) / (double)(rounds * (is_latency ? 2 : count)));
	return 0;
}
