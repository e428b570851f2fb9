/* SPDX-License-Identifier: BSD-3-Clause */
/* Further processes, and what a process can see of itself. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fixture.h"

struct other child_start(void (*function)(struct other parent, void *argument), void *argument)
{
	int sockets[2];
	pid_t pid;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	pid = fork();
	assert_true(pid >= 0);
	close(sockets[pid != 0]);
	if (pid != 0)
		return (struct other){pid, sockets[0]};
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("CMOCKA_TEST_ABORT", "1", true);
	function((struct other){getppid(), sockets[1]}, argument);
	exit(EXIT_SUCCESS);
}

int child_wait(struct other child)
{
	int status;

	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	close(child.socket);
	return status;
}

void child_await_stop(struct other child)
{
	int status;

	assert_int_equal(waitpid(child.pid, &status, WUNTRACED), child.pid);
	assert_true(WIFSTOPPED(status));
}

void child_stop(struct other child)
{
	kill(child.pid, SIGSTOP);
	child_await_stop(child);
}

void child_kill(struct other child)
{
	kill(child.pid, SIGKILL);
	assert_int_equal(child_wait(child), SIGKILL);
}

void tell(struct other other)
{
	assert_int_equal(send(other.socket, "", 1, MSG_NOSIGNAL), 1);
}

void hear(struct other other)
{
	assert_int_equal(read(other.socket, &(char){0}, 1), 1);
}

void join(struct other other, struct end *end)
{
	struct card card = end_card(end);

	assert_int_equal(write(other.socket, &card, sizeof(card)), sizeof(card));
	assert_int_equal(read(other.socket, &card, sizeof(card)), sizeof(card));
	end_connect(end, card);
	tell(other);
	hear(other);
}

void meet(struct other other, struct end *end, enum ibv_qp_type type, uint8_t seed)
{
	end_open(end, type, seed);
	join(other, end);
}

void be_passive(struct other parent, void *argument)
{
	struct end end;

	meet(parent, &end, *(enum ibv_qp_type *)argument, PASSIVE_SEED);
	hear(parent);
	end_close(&end);
}

struct other start_passive(struct end *end, enum ibv_qp_type type)
{
	struct other child = child_start(be_passive, &type);

	end_renew(end, type);
	join(child, end);
	return child;
}

unsigned int count_mappings(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned int count = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, name) != NULL;
	fclose(maps);
	return count;
}
