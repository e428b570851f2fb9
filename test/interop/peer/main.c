/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The peer program. It prints "ready" once the other side may connect, and "done" when the
 * scenarios have passed. The device then answers late packets until standard input ends. With
 * --lacks, it only says which scenarios its device can't run.
 */
#include <arpa/inet.h>
#include <getopt.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "peer.h"

#define TIMEOUT_SECONDS 60
/* 8.6 s, so that a starved emulator draws no retransmission. */
#define CLEAN_ACK_TIMEOUT 21
/* 268 ms, which each lost tail costs. */
#define LOSSY_ACK_TIMEOUT 16

static char activity[128];
static time_t deadline;

static time_t seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

void set_activity(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(activity, sizeof(activity), format, args);
	va_end(args);
	deadline = seconds() + TIMEOUT_SECONDS;
}

void fail(const char *format, ...)
{
	va_list args;

	fprintf(stderr, "%s: ", activity);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(EXIT_FAILURE);
}

void must(int result, const char *call)
{
	if (result != 0)
		fail("%s: %s", call, strerror(abs(result)));
}

void wait_a_little(void)
{
	if (seconds() > deadline)
		fail("nothing happened for %d seconds", TIMEOUT_SECONDS);
	/* The emulator needs the CPU more than a spinning wait does. */
	if (!backend_progress())
		usleep(200);
}

bool is_ipv6(const char *addr)
{
	return strchr(addr, ':') != NULL;
}

union ibv_gid gid_of(const char *addr)
{
	union ibv_gid gid = {.raw = {[10] = 0xff, 0xff}};

	if (inet_pton(AF_INET6, addr, gid.raw) != 1 && inet_pton(AF_INET, addr, gid.raw + 12) != 1)
		fail("%s is not an address", addr);
	return gid;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"addr", required_argument, NULL, 'a'},	    {"peer", required_argument, NULL, 'p'},
		{"link-mtu", required_argument, NULL, 'm'}, {"connect", no_argument, NULL, 'c'},
		{"requester", no_argument, NULL, 'r'},	    {"disconnect", no_argument, NULL, 'd'},
		{"lossy", no_argument, NULL, 'l'},	    {0},
	};
	struct options options = {0};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1 && option != '?') {
		if (option == 'a')
			options.addr = optarg;
		if (option == 'p')
			options.peer = optarg;
		if (option == 'm')
			options.link_mtu = strtoul(optarg, NULL, 10);
		options.connects |= option == 'c';
		options.requester |= option == 'r';
		options.disconnects |= option == 'd';
		options.lossy |= option == 'l';
	}
	if (option == '?' || options.addr == NULL || options.peer == NULL || optind == argc)
		fail("expected --addr ADDR --peer ADDR [--link-mtu BYTES] [--connect] "
		     "[--requester] "
		     "[--disconnect] [--lossy] SCENARIO...");
	options.ack_timeout = options.lossy ? LOSSY_ACK_TIMEOUT : CLEAN_ACK_TIMEOUT;
	options.scenarios = argv + optind;
	return options;
}

int main(int argc, char **argv)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

	setvbuf(stdout, NULL, _IOLBF, 0);
	set_activity("starting");
	if (argc == 2 && strcmp(argv[1], "--lacks") == 0) {
		backend_print_lacks();
		return EXIT_SUCCESS;
	}
	int consumed = backend_init(argc, argv);
	struct options options = parse_options(argc - consumed, argv + consumed);

	backend_open(&options);
	run_scenarios(&options);
	puts("done");

	set_activity("waiting for the end of input");
	while (poll(&input, 1, 0) == 0)
		wait_a_little();
	backend_close();
	return EXIT_SUCCESS;
}
