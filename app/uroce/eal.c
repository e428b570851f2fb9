/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>

#include "control_sockets.h"
#include "eal.h"
#include "log.h"

#define DEFAULT_LCORES 2

/* Enough for --pair, with no root, hugepages or NIC. Memory is only touched as it is used. */
static char default_lcores[64] = "--lcores=";
static char *default_args[] = {
	default_lcores,
	"--no-pci",
	"--no-huge",
	"-m1024",
	"--no-shconf",
	"--log-level=warning",
	"--log-level=lib.telemetry:error",
};

static void choose_default_lcores(const cpu_set_t *allowed)
{
	for (int cpu = 0, lcore = 0; cpu < CPU_SETSIZE && lcore < DEFAULT_LCORES; cpu++) {
		if (!CPU_ISSET(cpu, allowed))
			continue;
		control_append(default_lcores, sizeof(default_lcores), "%s%d@%d",
			       lcore > 0 ? "," : "", lcore, cpu);
		lcore++;
	}
}

/* After one line on what is wrong with an option, EAL buries it under its usage, on stdout. */
static int init_without_stdout(int argc, char **argv)
{
	int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int result;

	dup2(null, STDOUT_FILENO);
	result = rte_eal_init(argc, argv);
	fflush(stdout);
	dup2(saved, STDOUT_FILENO);
	close(saved);
	close(null);
	return result;
}

static char file_prefix[NAME_MAX + 1];

static void remove_runtime_directory(void)
{
	control_remove_eal_prefix(file_prefix);
}

static int init(char *program, char **args, int count)
{
	/* EAL reorders this array, and reads it no more once it has started. */
	char *argv[count + 3];
	char error[CONTROL_PATH_ERROR_LENGTH];
	int parsed;

	argv[0] = program;
	memcpy(&argv[1], args, count * sizeof(*args));
	parsed = control_prepare_eal(&argv[1], count, error);
	/* Where there is no directory to be had, the console still works. */
	if (control_is_unavailable(parsed)) {
		argv[++count] = "--no-telemetry";
		parsed = control_prepare_eal(&argv[1], count, error);
		if (parsed == 0)
			log_line("no telemetry: %s", error);
	}
	if (parsed < 0)
		return log_failure("%s", error);
	if (parsed == CONTROL_EAL_USES_FALLBACK)
		log_line("DPDK's runtime directory is not available to this user. For "
			 "dpdk-telemetry.py, set RUNTIME_DIRECTORY=%s",
			 getenv("RUNTIME_DIRECTORY"));
	/* Before EAL starts, so that this runs after its handler has removed the socket. */
	snprintf(file_prefix, sizeof(file_prefix), "%s", control_eal_prefix(&argv[1], count));
	atexit(remove_runtime_directory);
	/* Whoever can open the telemetry socket can give every command. */
	umask(S_IRWXG | S_IRWXO);
	argv[count + 1] = NULL;
	control_guard_eal(error);
	parsed = init_without_stdout(count + 1, argv);
	control_unguard_eal();
	control_finish_eal();
	if (parsed < 0 && rte_errno == EACCES)
		return log_failure("EAL found no hugepages to use: reserve some, or add --no-huge");
	if (parsed < 0 && rte_errno == ENOMEM)
		return log_failure(
			"EAL found too little memory: check its -m, ulimit -v and ulimit -f");
	if (parsed < 0)
		return log_failure("EAL did not start: %s (see --eal-help)",
				   rte_strerror(rte_errno));
	if (parsed < count)
		return log_failure("unexpected argument '%s' among EAL's", argv[parsed + 1]);
	return 0;
}

/* Those that no lcore has, if there are any. */
static void keep_spare_cpus(cpu_set_t *cpus)
{
	cpu_set_t spare = *cpus;
	unsigned int lcore;

	RTE_LCORE_FOREACH (lcore) {
		cpu_set_t taken = rte_lcore_cpuset(lcore);

		CPU_AND(&taken, &taken, &spare);
		CPU_XOR(&spare, &spare, &taken);
	}
	if (CPU_COUNT(&spare) > 0)
		*cpus = spare;
}

int eal_start(char *program, const struct options *options, cpu_set_t *control_cpus)
{
	int result;

	/* EAL pins this thread, so ask first. */
	sched_getaffinity(0, sizeof(*control_cpus), control_cpus);
	if (options->eal_count > 0 || options_port_count(options) > 0) {
		result = init(program, options->eal_args, options->eal_count);
	} else {
		choose_default_lcores(control_cpus);
		result = init(program, default_args, RTE_DIM(default_args));
	}
	if (result == 0)
		keep_spare_cpus(control_cpus);
	return result;
}

/*
 * Cleaning up unmaps memory that DPDK's own telemetry commands may be reading, and its threads
 * can't be stopped. So it is done only for hugepages, which would otherwise outlive the process.
 */
void eal_finish(void)
{
	if (rte_eal_has_hugepages())
		rte_eal_cleanup();
}
