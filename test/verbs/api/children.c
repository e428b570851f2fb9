/* SPDX-License-Identifier: BSD-3-Clause */
/* Child processes, and connecting QPs between two processes. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "fixture.h"

struct process child_start(void (*function)(struct process parent, void *argument), void *argument)
{
	int sockets[2];
	pid_t pid;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	pid = fork();
	assert_true(pid >= 0);
	close(sockets[pid != 0]);
	if (pid != 0)
		return (struct process){pid, sockets[0]};
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("CMOCKA_TEST_ABORT", "1", true);
	function((struct process){getppid(), sockets[1]}, argument);
	exit(EXIT_SUCCESS);
}

int child_wait(struct process child)
{
	int status;

	assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
	close(child.socket);
	return status;
}

void child_await_stop(struct process child)
{
	int status;

	assert_int_equal(waitpid(child.pid, &status, WUNTRACED), child.pid);
	assert_true(WIFSTOPPED(status));
}

void child_stop(struct process child)
{
	kill(child.pid, SIGSTOP);
	child_await_stop(child);
}

void child_kill(struct process child)
{
	kill(child.pid, SIGKILL);
	assert_int_equal(child_wait(child), SIGKILL);
}

void child_continue(struct process child)
{
	kill(child.pid, SIGCONT);
}

void child_end(struct process child)
{
	child_continue(child);
	notify(child);
	assert_ok(child_wait(child));
}

void forbid_direct_access(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};

	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	assert_ok(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			  &(struct sock_fprog){COUNT_OF(filter), filter}));
}

void notify(struct process other)
{
	assert_int_equal(send(other.socket, "", 1, MSG_NOSIGNAL), 1);
}

void await_notify(struct process other)
{
	assert_int_equal(read(other.socket, &(char){0}, 1), 1);
}

void connect_to_process(struct process other, struct endpoint *ep)
{
	struct endpoint_info info = endpoint_info(ep);

	assert_int_equal(write(other.socket, &info, sizeof(info)), sizeof(info));
	assert_int_equal(read(other.socket, &info, sizeof(info)), sizeof(info));
	endpoint_connect(ep, info);
	notify(other);
	await_notify(other);
}

void open_and_connect(struct process other, struct endpoint *ep, enum ibv_qp_type type,
		      uint8_t seed)
{
	endpoint_open(ep, type, seed);
	connect_to_process(other, ep);
}

void be_passive(struct process parent, void *argument)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, *(enum ibv_qp_type *)argument, PASSIVE_SEED);
	await_notify(parent);
	endpoint_close(&ep);
}

struct process start_passive(struct endpoint *ep, enum ibv_qp_type type)
{
	struct process child = child_start(be_passive, &type);

	endpoint_renew(ep, type);
	connect_to_process(child, ep);
	return child;
}
