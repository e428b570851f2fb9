/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the program: by exec, or for --require-traffic and --strict as a child that is judged. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"
#include "verbs/strict/options.h"

/* A file of one byte, which any of the program's processes can set. */
struct flag {
	const char *option;
	const char *variable; /* that gives the processes its path */
	const char *outer;    /* the same flag of a uroce-run around this one, or NULL */
	char path[PATH_MAX];
	int descriptor;
};

void program_exec(char **program)
{
	int status;

	execvp(program[0], program);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	say("can't run '%s': %m", program[0]);
	_exit(status);
}

/* The runtime directory is the one place that a program's containers are sure to share. */
static int flag_create(struct flag *flag)
{
	const char *places[] = {getenv("UROCE_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};

	for (size_t i = 0; i < sizeof(places) / sizeof(places[0]) && flag->descriptor < 0; i++) {
		if (places[i] == NULL || realpath(places[i], flag->path) == NULL)
			continue;
		control_append(flag->path, PATH_MAX, "/uroce-run.XXXXXX");
		flag->descriptor = mkostemp(flag->path, O_CLOEXEC);
	}
	if (flag->descriptor < 0)
		return refuse("%s: can't create a file in /tmp: %m", flag->option);
	flag->outer = getenv(flag->variable);
	if (write(flag->descriptor, "", 1) != 1 || setenv(flag->variable, flag->path, 1) != 0)
		return refuse("%s: can't write '%s': %m", flag->option, flag->path);
	return 0;
}

static void set_outer_flag(const struct flag *flag)
{
	int descriptor = open(flag->outer, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

	if (descriptor < 0)
		return;
	if (write(descriptor, "\1", 1) != 1)
		say("%s: can't write '%s': %m", flag->option, flag->outer);
	close(descriptor);
}

/* Removes the file, if there is one, and returns whether the flag was set. */
static bool flag_finish(const struct flag *flag)
{
	char is_set = 0;

	if (flag->descriptor < 0)
		return false;
	if (pread(flag->descriptor, &is_set, 1, 0) != 1)
		is_set = 0;
	unlink(flag->path);
	if (is_set && flag->outer != NULL)
		set_outer_flag(flag);
	return is_set;
}

/* Blocks the signals to forward to the child. Job control stops both processes by itself. */
static pid_t start_child(char **program, sigset_t *forwarded)
{
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid();
	sigset_t original;
	pid_t child;

	sigfillset(forwarded);
	sigdelset(forwarded, SIGTSTP);
	sigdelset(forwarded, SIGTTIN);
	sigdelset(forwarded, SIGTTOU);
	sigprocmask(SIG_BLOCK, forwarded, &original);
	child = fork();
	if (child < 0)
		return refuse("can't start a process: %m");
	if (child > 0)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_REFUSED);
	signal(SIGCHLD, on_child);
	sigprocmask(SIG_SETMASK, &original, NULL);
	program_exec(program);
}

static bool is_for_program(const siginfo_t *info, pid_t child)
{
	/* A terminal sends these three to the program as well. */
	if (info->si_code == SI_KERNEL)
		return info->si_signo != SIGINT && info->si_signo != SIGQUIT &&
		       info->si_signo != SIGWINCH;
	return info->si_signo != SIGCHLD && info->si_pid != child;
}

static int wait_for_child(pid_t child, const sigset_t *forwarded)
{
	siginfo_t info;
	int status;

	while (waitpid(child, &status, WNOHANG) != child)
		if (sigwaitinfo(forwarded, &info) > 0 && is_for_program(&info, child))
			kill(child, info.si_signo);
	return status;
}

/* Returns only in the first process of a container, which its own signals don't kill. */
static int die_of_signal(int number)
{
	sigset_t only;

	/* The core that matters is the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return 128 + number;
}

static int run_child(char **program)
{
	sigset_t forwarded;
	pid_t child = start_child(program, &forwarded);

	return child > 0 ? wait_for_child(child, &forwarded) : W_EXITCODE(EXIT_REFUSED, 0);
}

static void say_seed(const char *program)
{
	char error[CONTROL_STRING_LENGTH];
	struct strict_options strict;

	strict_options_parse(getenv(ENV_STRICT), &strict, error);
	say("--strict found mistakes in '%s', with seed=%ju", program, (uintmax_t)strict.seed);
}

int program_supervise(const struct options *options)
{
	struct flag traffic = {"--require-traffic", ENV_TRAFFIC_FLAG, .descriptor = -1};
	struct flag finding = {"--strict", ENV_FINDING_FLAG, .descriptor = -1};
	const char *program = options->program[0];
	int status = W_EXITCODE(EXIT_REFUSED, 0);
	bool has_findings;
	bool has_sent;

	if ((!options->require_traffic || flag_create(&traffic) == 0) &&
	    (!options->is_strict || flag_create(&finding) == 0))
		status = run_child(options->program);
	has_sent = flag_finish(&traffic);
	has_findings = flag_finish(&finding);
	if (has_findings)
		say_seed(program);
	if (WIFSIGNALED(status))
		return die_of_signal(WTERMSIG(status));
	if (WEXITSTATUS(status) != 0)
		return WEXITSTATUS(status);
	if (options->require_traffic && !has_sent) {
		say("'%s' sent no packet on " DEVICE_NAME ", and --require-traffic is given",
		    program);
		return EXIT_FAILURE;
	}
	return has_findings ? EXIT_FAILURE : EXIT_SUCCESS;
}
