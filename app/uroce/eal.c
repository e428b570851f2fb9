/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts EAL with the user's options or with defaults, and explains its failures. */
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
#include <rte_log.h>
#include <rte_pdump.h>
#include <rte_trace.h>
#include <rte_version.h>

#include "control_sockets.h"
#include "eal.h"
#include "log.h"

#define DEFAULT_LCORES 2

/*
 * The defaults suffice for --pair, with no root, hugepages or NIC. Unused memory stays untouched.
 */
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

/* For a bad option, EAL logs one line and then buries it under its usage, on stdout. */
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

static bool has_pdump;
static char file_prefix[NAME_MAX + 1];

static void remove_runtime_directory(void)
{
	control_remove_eal_prefix(file_prefix);
}

/* Prepares EAL's runtime directory. `args` has room for one more option, which `count` counts. */
static int prepare_directory(char **args, int *count)
{
	char error[CONTROL_PATH_ERROR_LENGTH];
	int result = control_prepare_eal(args, *count, error);

	/* If only telemetry needs the directory, the console works without both. */
	if (control_is_unavailable(result) && !control_eal_has_shconf(args, *count)) {
		args[(*count)++] = "--no-telemetry";
		log_line("no telemetry: %s", error);
	} else if (result < 0) {
		return log_failure("%s", error);
	} else if (result == CONTROL_EAL_USES_FALLBACK) {
		log_line("DPDK's runtime directory is not available to this user. For "
			 "dpdk-telemetry.py, set RUNTIME_DIRECTORY=%s",
			 getenv("RUNTIME_DIRECTORY"));
	}
	/* Registered before EAL's exit handler, so it runs after that has removed the socket. */
	snprintf(file_prefix, sizeof(file_prefix), "%s", control_eal_prefix(args, *count));
	atexit(remove_runtime_directory);
	return 0;
}

/* Before 24.11, EAL also writes each line to syslog, which may keep an lcore waiting. */
static void avoid_syslog(char *const *args, int count)
{
	for (int i = 0; i < count; i++)
		if (strncmp(args[i], "--syslog", strlen("--syslog")) == 0)
			return;
	if (RTE_VERSION < RTE_VERSION_NUM(24, 11, 0, 0))
		rte_openlog_stream(stderr);
}

static int init_eal(char *program, char **args, int count)
{
	/* A copy, which EAL reorders: the program, `args`, perhaps --no-telemetry, and NULL. */
	char *argv[count + 3];
	char error[CONTROL_PATH_ERROR_LENGTH];
	int parsed;

	argv[0] = program;
	memcpy(&argv[1], args, count * sizeof(*args));
	if (prepare_directory(&argv[1], &count) < 0)
		return -1;
	argv[count + 1] = NULL;
	/* Whoever can open the telemetry socket can give every command. */
	umask(S_IRWXG | S_IRWXO);
	control_guard_eal(error);
	parsed = init_without_stdout(count + 1, argv);
	control_unguard_eal();
	control_finish_eal();
	if (parsed < 0 && rte_errno == EACCES)
		return log_failure("EAL found no hugepages to use: reserve some, or add --no-huge");
	if (parsed < 0 && rte_errno == ENOMEM)
		return log_failure(
			"EAL found too little memory: check its -m, ulimit -v and ulimit -f");
	if (parsed < 0 && rte_errno == 0)
		return log_failure("EAL did not start. If another process has the prefix '%s', "
				   "choose a new --file-prefix",
				   CONTROL_QUOTE(file_prefix));
	if (parsed < 0)
		return log_failure("EAL did not start: %s (see --eal-help)",
				   rte_strerror(rte_errno));
	if (parsed < count)
		return log_failure("unexpected argument '%s' among EAL's", argv[parsed + 1]);
	avoid_syslog(&argv[1], count);
	/* dpdk-dumpcap is a secondary process, which needs hugepages and EAL's shared files. */
	if (rte_eal_has_hugepages() && control_eal_has_shconf(&argv[1], count))
		has_pdump = rte_pdump_init() == 0;
	return 0;
}

/* Narrows `cpus` to those that no lcore runs on, if there are any. */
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

	/* EAL pins this thread, so read its affinity first. */
	sched_getaffinity(0, sizeof(*control_cpus), control_cpus);
	if (options->eal_count > 0 || options_port_count(options) > 0) {
		result = init_eal(program, options->eal_args, options->eal_count);
	} else {
		choose_default_lcores(control_cpus);
		result = init_eal(program, default_args, RTE_DIM(default_args));
	}
	if (result == 0)
		keep_spare_cpus(control_cpus);
	return result;
}

/*
 * rte_eal_cleanup unmaps memory that DPDK's own telemetry commands may be reading, and their
 * threads can't be stopped. So it runs only for hugepages, which would otherwise outlive the
 * process.
 */
void eal_finish(void)
{
	if (has_pdump)
		rte_pdump_uninit();
	if (rte_eal_has_hugepages())
		rte_eal_cleanup();
	else if (rte_trace_is_enabled())
		rte_trace_save();
}
