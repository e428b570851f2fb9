/* SPDX-License-Identifier: BSD-3-Clause */
/* Revokes the direct accesses that peers have announced, and waits until they are harmless. */
#include "memory/direct/grant.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/procfs.h"
#include "base/raw_syscall.h"
#include "memory/unmap/tracker_private.h"

enum thread_state {
	THREAD_RUNNABLE, /* or it waits in the kernel, or /proc does not show it */
	THREAD_HALTED,	 /* stopped or asleep, and so outside the system call */
	THREAD_GONE,
};

/* These two write before `end`, and return where their text begins. */
static char *prepend_number(char *end, uint32_t number)
{
	do
		*--end = (char)('0' + number % 10);
	while ((number /= 10) != 0);
	return end;
}

static char *prepend_text(char *end, const char *text, unsigned int length)
{
	while (length != 0)
		*--end = text[--length];
	return end;
}

/* The letter of proc_pid_stat(5), or 0. */
static char read_state_letter(uint32_t pid, uint32_t tid)
{
	char text[64];
	char *path = prepend_text(text + sizeof(text), "/stat", sizeof("/stat"));
	long length;
	int file;

	path = prepend_text(prepend_number(path, tid), "/task/", sizeof("/task/") - 1);
	file = procfs_open(prepend_number(path, pid));
	if (file < 0)
		return 0;
	length = raw_syscall(SYS_read, file, (long)text, sizeof(text));
	raw_syscall(SYS_close, file);
	/* The thread's name, in parentheses, may hold any character. */
	for (long i = length - 3; i >= 0; i--)
		if (text[i] == ')')
			return text[i + 2];
	return 0;
}

static enum thread_state thread_state(uint32_t pid, uint32_t tid)
{
	long error = raw_syscall(SYS_tgkill, pid, tid, 0);

	/* Only a stray write names the thread that waits. */
	if (error == -ESRCH || error == -EINVAL || tid == raw_syscall(SYS_gettid, 0))
		return THREAD_GONE;
	switch (read_state_letter(pid, tid)) {
	case 0:
	case 'R':
	case 'D':
		return THREAD_RUNNABLE;
	case 'Z':
	case 'X':
		return THREAD_GONE;
	default:
		return THREAD_HALTED;
	}
}

/* Returns false if the peer has halted within the access. */
static bool revoke_access(struct direct_access *access, uint32_t sequence)
{
	__atomic_store_n(&access->remote[ACCESS_IOV_DATA].iov_len, 0, __ATOMIC_SEQ_CST);
	for (unsigned int tries = 0; access->sequence == sequence; tries++) {
		enum thread_state state = THREAD_RUNNABLE;

		if (tries >= TRACKER_SPINS_BEFORE_SLEEP)
			state = thread_state(access->pid, access->tid);
		if (state != THREAD_RUNNABLE)
			return state == THREAD_GONE || access->sequence != sequence;
		tracker_back_off(tries);
	}
	return true;
}

static struct pages pages_of_access(const struct direct_access *access)
{
	const struct iovec *data = &access->remote[ACCESS_IOV_DATA];
	/* Both acquires pair with the releases in remote_begin and write_last_word_last. */
	size_t length = __atomic_load_n(&data->iov_len, __ATOMIC_ACQUIRE);

	/* An access that another thread has revoked may still be under way, anywhere. */
	if (length == 0)
		return (struct pages){0, UINT64_MAX};
	return pages_of((uintptr_t)__atomic_load_n(&data->iov_base, __ATOMIC_ACQUIRE), length);
}

/* Revokes the accesses to `pages`, and those for QP `qpn`. */
static bool revoke_accesses(struct grant *grant, struct pages pages, uint32_t qpn)
{
	bool all_ended = true;

	for (unsigned int word = 0; word < GRANT_ACCESSES / 64; word++) {
		for (uint64_t bits = grant->peers[word]; bits != 0; bits &= bits - 1) {
			struct direct_access *access =
				&grant->accesses[word * 64 + __builtin_ctzll(bits)];
			uint32_t sequence = access->sequence;

			if (sequence % 2 == 0 ||
			    (access->qpn != qpn &&
			     pages_are_empty(pages_intersect(pages, pages_of_access(access)))))
				continue;
			if (!revoke_access(access, sequence))
				all_ended = false;
		}
	}
	return all_ended;
}

void grant_revoke_pages(struct grant *grant, struct pages pages)
{
	grant->key_version++;
	revoke_accesses(grant, pages, 0);
}

bool grant_revoke_qp(struct grant *grant, uint32_t qpn)
{
	return revoke_accesses(grant, (struct pages){0}, qpn);
}

static void forget_access(struct grant *grant, unsigned int index, uint32_t generation)
{
	struct direct_access *access = &grant->accesses[index];
	uint32_t sequence;

	if (!(grant->peers[index / 64] >> (index % 64) & 1))
		return;
	/* The slot's next process changes the generation first, and then the sequence. */
	sequence = access->sequence;
	if (sequence % 2 != 0 && access->generation <= generation)
		atomic_compare_exchange_strong(&access->sequence, &sequence, sequence + 1);
}

void grant_forget_peer(struct grant *grant, unsigned int proc_slot, uint32_t generation)
{
	for (unsigned int index = proc_slot; index < GRANT_ACCESSES; index += GRANT_SLOTS)
		forget_access(grant, index, generation);
}
