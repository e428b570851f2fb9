/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs a command without userfaultfd, MADV_POPULATE_* and PROCMAP_QUERY, as under gVisor, and
 * without writable code, as under systemd's MemoryDenyWriteExecute.
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROCMAP_QUERY_REQUEST 0xc0686611

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(value, skipped) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skipped)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE(call, argument, value, error)                                                       \
	LOAD(nr), UNLESS(call, 3), LOAD(args[argument]), UNLESS(value, 1), FAIL(error)

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		LOAD(nr),
		UNLESS(SYS_userfaultfd, 1),
		FAIL(EPERM),
		REFUSE(SYS_madvise, 2, MADV_POPULATE_READ, EINVAL),
		REFUSE(SYS_madvise, 2, MADV_POPULATE_WRITE, EINVAL),
		REFUSE(SYS_ioctl, 1, PROCMAP_QUERY_REQUEST, ENOTTY),
		REFUSE(SYS_mprotect, 2, PROT_READ | PROT_WRITE | PROT_EXEC, EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};

	if (argc < 2)
		errx(1, "usage: sandbox COMMAND [ARGUMENT]...");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
		err(1, "can't install a seccomp filter");
	execvp(argv[1], &argv[1]);
	err(1, "can't run %s", argv[1]);
}
