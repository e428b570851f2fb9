/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts EAL inside a verbs program, disturbing the program as little as it can. */
#include "verbs/dpdk/plugin/eal.h"

#include <getopt.h>
#include <stdlib.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "control_sockets.h"

#define MAX_WORDS 128

static char first_error[CONTROL_STRING_LENGTH];
static bool shows_log;

static ssize_t write_log(void *cookie, const char *text, size_t length)
{
	if (shows_log)
		fwrite(text, 1, length, stderr);
	if (first_error[0] == '\0' && rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		snprintf(first_error, sizeof(first_error), "%.*s", (int)length, text);
	return (ssize_t)length;
}

const char *eal_first_error(void)
{
	return control_trim(first_error);
}

/* Unless told otherwise, EAL starts a thread for each further CPU that this thread may use. */
static void keep_one_cpu(void)
{
	cpu_set_t cpus;
	int first = 0;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
		return;
	while (!CPU_ISSET(first, &cpus))
		first++;
	CPU_ZERO(&cpus);
	CPU_SET(first, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* EAL restores only most of getopt's state, and none of it if it fails early. */
static int init_keeping_getopt(int count, char **words)
{
	int saved[] = {optind, opterr, optopt};
	char *argument = optarg;
	int parsed = rte_eal_init(count, words);

	optind = saved[0];
	opterr = saved[1];
	optopt = saved[2];
	optarg = argument;
	return parsed;
}

static int init_eal(const char *options, char *error)
{
	/* EAL keeps pointers into these two. The verbs library serves telemetry itself. */
	static char *words[MAX_WORDS + 1] = {"uroce", "--no-telemetry"};
	static char text[4096];
	int count = 2;
	char *rest;
	int parsed;

	if (snprintf(text, sizeof(text), "%s", options) >= (int)sizeof(text))
		return port_fail(error, -E2BIG, "the options are too long");
	for (char *word = strtok_r(text, " \t\n", &rest); word != NULL;
	     word = strtok_r(NULL, " \t\n", &rest)) {
		if (count == MAX_WORDS)
			return port_fail(error, -E2BIG, "there are too many options");
		words[count++] = word;
	}
	parsed = control_prepare_eal(words, count, error);
	if (parsed < 0)
		return parsed;
	control_guard_eal(error);
	parsed = init_keeping_getopt(count, words);
	control_unguard_eal();
	control_finish_eal();
	if (parsed < 0 && rte_errno == EACCES)
		return port_fail(error, -EACCES,
				 "EAL found no hugepages to use: reserve some, or add --no-huge");
	if (parsed < 0 && strstr(first_error, "command line") != NULL)
		return port_fail(error, -EINVAL, "EAL does not take '%s': see uroce --eal-help",
				 options);
	if (parsed < 0)
		return port_fail(error, -ENODEV, "EAL did not start: %s",
				 first_error[0] != '\0' ? eal_first_error()
							: rte_strerror(rte_errno));
	if (parsed + 1 < count)
		return port_fail(error, -EINVAL, "unexpected argument '%s'", words[parsed + 1]);
	return 0;
}

int eal_start(const char *options, uint16_t *port, char error[PORT_ERROR_LENGTH])
{
	unsigned int count;
	int result;

	shows_log = strstr(options, "--log-level") != NULL;
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log}));
	keep_one_cpu();
	result = init_eal(options, error);
	if (result < 0)
		return result;
	count = rte_eth_dev_count_avail();
	if (count == 0)
		return port_fail(error, -ENODEV, "EAL found no port: %s",
				 first_error[0] != '\0' ? eal_first_error()
							: "give it one with -a or --vdev");
	if (count > 1)
		return port_fail(error, -EINVAL,
				 "EAL found %u ports: pick one with -a, or --no-pci", count);
	*port = rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER);
	return 0;
}
