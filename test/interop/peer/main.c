/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints "ready" once the other end may connect, and "done" when the scenario has passed. The
 * device then answers stragglers until standard input ends.
 */
#include <getopt.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "peer.h"

#define PATIENCE_SECONDS 60

static char activity[128];
static time_t deadline;

static time_t seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

void doing(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(activity, sizeof(activity), format, args);
	va_end(args);
	deadline = seconds() + PATIENCE_SECONDS;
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
		fail("nothing happened for %d seconds", PATIENCE_SECONDS);
	/* The emulator needs the CPU more than a spinning wait does. */
	if (!backend_progress())
		usleep(200);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"addr", required_argument, NULL, 'a'},
		{"connect", required_argument, NULL, 'c'},
		{"link-mtu", required_argument, NULL, 'm'},
		{"requester", no_argument, NULL, 'r'},
		{"disconnect", no_argument, NULL, 'd'},
		{0},
	};
	struct options options = {0};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1 && option != '?') {
		if (option == 'a')
			options.addr = optarg;
		if (option == 'c')
			options.connect = optarg;
		if (option == 'm')
			options.link_mtu = strtoul(optarg, NULL, 10);
		options.requester |= option == 'r';
		options.disconnects |= option == 'd';
	}
	if (option == '?' || options.addr == NULL || optind != argc - 1)
		fail("expected --addr ADDR [--connect ADDR] [--link-mtu BYTES] [--requester] "
		     "[--disconnect] SCENARIO");
	options.scenario = argv[optind];
	return options;
}

int main(int argc, char **argv)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

	setvbuf(stdout, NULL, _IOLBF, 0);
	doing("starting");
	int taken = backend_init(argc, argv);
	struct options options = parse_options(argc - taken, argv + taken);

	backend_open(&options);
	run_scenario(&options);
	puts("done");

	doing("waiting for the end of input");
	while (poll(&input, 1, 0) == 0)
		wait_a_little();
	backend_close();
	return EXIT_SUCCESS;
}
