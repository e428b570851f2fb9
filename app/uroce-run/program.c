/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the program: by exec, or for --require-traffic as a child whose traffic is checked. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

void program_exec(char **program)
{
	int status;

	execvp(program[0], program);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	say("can't run '%s': %m", program[0]);
	_exit(status);
}

/* The runtime directory is the one place that a program's containers are sure to share. */
static int create_flag_file(char path[PATH_MAX])
{
	const char *places[] = {getenv("UROCE_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
	int descriptor = -1;

	for (size_t i = 0; i < sizeof(places) / sizeof(places[0]) && descriptor < 0; i++) {
		if (places[i] == NULL || realpath(places[i], path) == NULL)
			continue;
		control_append(path, PATH_MAX, "/uroce-run.XXXXXX");
		descriptor = mkostemp(path, O_CLOEXEC);
	}
	if (descriptor < 0)
		return refuse("--require-traffic: can't create a file in /tmp: %m");
	if (write(descriptor, "", 1) == 1)
		return descriptor;
	say("--require-traffic: can't write '%s': %m", path);
	unlink(path);
	close(descriptor);
	return -1;
}

static void set_flag(const char *path)
{
	int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

	if (descriptor < 0)
		return;
	if (write(descriptor, "\1", 1) != 1)
		say("--require-traffic: can't write '%s': %m", path);
	close(descriptor);
}

/* Blocks the signals to forward to the child. Job control stops both processes by itself. */
static pid_t start_child(char **program, const char *flag, sigset_t *forwarded)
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
	if (getppid() != parent || setenv(ENV_TRAFFIC_FLAG, flag, 1) != 0)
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

int program_require_traffic(char **program)
{
	const char *outer = getenv(ENV_TRAFFIC_FLAG);
	char path[PATH_MAX];
	int flag = create_flag_file(path);
	sigset_t forwarded;
	char sent = 0;
	pid_t child;
	int status;

	if (flag < 0)
		return EXIT_REFUSED;
	child = start_child(program, path, &forwarded);
	status = child > 0 ? wait_for_child(child, &forwarded) : W_EXITCODE(EXIT_REFUSED, 0);
	if (pread(flag, &sent, 1, 0) != 1)
		sent = 0;
	unlink(path);
	if (sent && outer != NULL)
		set_flag(outer);
	if (WIFSIGNALED(status))
		return die_of_signal(WTERMSIG(status));
	if (sent || WEXITSTATUS(status) != 0)
		return WEXITSTATUS(status);
	say("'%s' sent no packet on " DEVICE_NAME ", and --require-traffic is given", program[0]);
	return EXIT_FAILURE;
}
