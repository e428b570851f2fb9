/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens telemetry, runs the console and --stats-period, and shuts down in order. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console/console.h"
#include "lcores.h"
#include "log.h"
#include "rates.h"
#include "stop.h"
#include "supervisor.h"
#include "uroce_times.h"

static void *run_console(void *context)
{
	struct supervisor *supervisor = context;
	const struct options *options = supervisor->options;
	bool succeeded = console_run(supervisor->control, supervisor->command_file,
				     options->interactive, options->json);
	unsigned int active;
	unsigned int failures;

	flows_count(&active, &failures);
	if (!options->interactive && (!succeeded || failures > 0))
		supervisor->failed = true;
	stop_request();
	return NULL;
}

static void *run_rates(void *context)
{
	const struct supervisor *supervisor = context;
	const struct options *options = supervisor->options;

	rates_run(supervisor->control, options->stats_period_ns, options->json);
	return NULL;
}

/* The thread inherits the supervisor's CPUs. */
static bool start_thread(struct supervisor *supervisor, pthread_t *thread, const char *name,
			 void *(*run)(void *))
{
	int error = pthread_create(thread, NULL, run, supervisor);

	if (error == 0) {
		pthread_setname_np(*thread, name);
		return true;
	}
	log_line("can't start a thread: %s", strerror(error));
	stop_request();
	return false;
}

static void ignore_signal(int number)
{
}

/*
 * The thread may be stuck in a write that nobody reads. So after each timeout stdout, and then
 * stderr, becomes /dev/null, and a signal restarts the write there.
 */
static void join_thread(pthread_t thread)
{
	for (int output = STDOUT_FILENO; output <= STDERR_FILENO; output++) {
		struct timespec deadline;
		int null;

		clock_gettime(CLOCK_REALTIME, &deadline);
		deadline.tv_sec += EXIT_OUTPUT_TIMEOUT_SECONDS;
		if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
			return;
		null = open("/dev/null", O_WRONLY | O_CLOEXEC);
		dup2(null, output);
		close(null);
		signal(SIGURG, ignore_signal);
		pthread_kill(thread, SIGURG);
	}
	pthread_join(thread, NULL);
}

/* Returns false if a thread could not be started. */
static bool run_until_stop(struct supervisor *supervisor)
{
	bool wants_console = supervisor->options->interactive || supervisor->command_file != NULL;
	bool wants_rates = supervisor->options->stats_period_ns != 0;
	pthread_t console;
	pthread_t rates;
	bool has_console;
	bool has_rates;

	ports_set_ready(supervisor->ports);
	log_line("ready");
	has_rates = wants_rates && start_thread(supervisor, &rates, "uroce-rates", run_rates);
	has_console =
		wants_console && start_thread(supervisor, &console, "uroce-console", run_console);
	stop_wait(-1, STOP_NEVER);
	if (has_rates)
		join_thread(rates);
	if (has_console)
		join_thread(console);
	return has_console == wants_console && has_rates == wants_rates;
}

static void *supervise(void *context)
{
	struct supervisor *supervisor = context;
	int result;

	pthread_setname_np(pthread_self(), "uroce-control");
	/* Commands call into the engines, so wait until all are running. */
	for (unsigned int i = 0; i < supervisor->control->device_count; i++)
		control_wait_for_next_step(supervisor->control->devices[i]);
	result = control_telemetry_open(supervisor->control);
	if (result < 0)
		log_line("can't register the telemetry commands: %s", strerror(-result));
	if (result < 0 || !run_until_stop(supervisor))
		supervisor->failed = true;
	control_telemetry_close();
	flows_shutdown();
	lcores_stop();
	return NULL;
}

int supervisor_start(struct supervisor *supervisor, const cpu_set_t *cpus)
{
	pthread_attr_t attributes;
	int error;

	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);
	error = pthread_create(&supervisor->thread, &attributes, supervise, supervisor);
	pthread_attr_destroy(&attributes);
	return error == 0 ? 0 : log_failure("can't start a thread: %s", strerror(error));
}

int supervisor_join(struct supervisor *supervisor)
{
	pthread_join(supervisor->thread, NULL);
	return supervisor->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
