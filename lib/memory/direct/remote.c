/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a grant, checks requests against copies of a peer's keys, and copies to and from the peer.
 */
#include "memory/direct/remote.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_bitops.h>

#include "base/barrier.h"
#include "base/checkers.h"
#include "base/host.h"
#include "base/mapping.h"
#include "base/procfs.h"
#include "base/raw_syscall.h"
#include "memory/copy.h"

#define CACHED_KEYS 512
#define LINE RTE_CACHE_LINE_MIN_SIZE
#define MAX_LINES (REMOTE_MAX_LENGTH / LINE)
/* A part of a line at either end of a write takes one piece for each bit of its length. */
#define END_PIECES 6
#define TIMED_WRITES 5
#define TIMED_BYTES 4096
/* About what a line in a long frame costs both ends together. */
#define FRAMES_NS_PER_LINE UINT64_C(20)

_Static_assert(MAX_LINES <= IOV_MAX &&
		       REMOTE_MAX_UNALIGNED_WRITE / LINE + 2 * END_PIECES <= IOV_MAX,
	       "one system call takes all the pieces");

/* Copies of what a peer's key names. Their pointers are the peer's, and are only compared. */
struct cached_key {
	uint64_t cookie; /* of the peer; 0: the entry is empty */
	uint64_t key_version;
	uint32_t key;
	struct uroce_mw window; /* only `entry`, unless that is a window's */
	struct uroce_mr region;
};

struct remote_buffers {
	/* Between writes, entry END_PIECES + N is line N of the staging buffer. */
	struct iovec pieces[END_PIECES + MAX_LINES + 1 + END_PIECES];
	/* The byte before the data goes to the cookie's page, or comes from there. */
	uint8_t staging[REMOTE_MAX_LENGTH + 3 * LINE];
	struct cached_key keys[CACHED_KEYS];
	uint64_t ordered_ns, whole_ns; /* to write TIMED_BYTES in lines, and in one piece */
};

static uint64_t inode_in_procfs(const char *path)
{
	int file = procfs_open(path);
	struct stat status = {0};

	if (file >= 0) {
		fstat(file, &status);
		raw_syscall(SYS_close, file);
	}
	return status.st_ino;
}

/* Returns 0 if /proc is missing, or numbers the processes of another namespace. */
static uint64_t own_pid_namespace(void)
{
	uint64_t inode = inode_in_procfs("self/ns/pid");
	char path[32];

	snprintf(path, sizeof(path), "%d/ns/pid", getpid());
	return inode_in_procfs(path) == inode ? inode : 0;
}

void grant_open(struct memory *memory, struct grant *grant)
{
	uint64_t *page;

	/* valgrind would take the bytes that a peer writes for undefined. */
	if (checkers_track_definedness())
		return;
	page = mapping_create_at_random(PAGE_BYTES);
	if (page == MAP_FAILED)
		return;
	do
		arc4random_buf(page, sizeof(*page));
	while (*page == 0);
	memory->cookie_page = page;
	grant->address = (struct grant_address){
		.pid_namespace = own_pid_namespace(),
		.cookie_page = (uintptr_t)page,
		.cookie = *page,
		.key_table = (uintptr_t)memory->key_table,
		.pid = getpid(),
	};
	memory->grant = grant;
	tracker_set_grant(&memory->fault_queues[0].hazard, grant);
}

void grant_close(struct memory *memory)
{
	if (memory->grant == NULL)
		return;
	tracker_set_grant(&memory->fault_queues[0].hazard, NULL);
	memory->grant = NULL;
	munmap(memory->cookie_page, PAGE_BYTES);
}

static uint8_t *first_line(struct remote_buffers *buffers)
{
	return RTE_PTR_ALIGN_CEIL(&buffers->staging[1], LINE);
}

static void reset_pieces(struct remote_buffers *buffers, const struct iovec *from,
			 const struct iovec *end)
{
	struct iovec *lines = &buffers->pieces[END_PIECES];

	for (ptrdiff_t i = RTE_MAX(from - lines, 0); i < end - lines && i <= MAX_LINES; i++)
		lines[i] = (struct iovec){first_line(buffers) + i * LINE, LINE};
}

struct remote_buffers *remote_buffers_create(const struct uroce_allocator *allocator)
{
	struct remote_buffers *buffers = host_alloc(allocator, sizeof(*buffers));

	if (buffers != NULL)
		reset_pieces(buffers, buffers->pieces, buffers->pieces + RTE_DIM(buffers->pieces));
	return buffers;
}

/* Returns whether all `length` bytes were moved. */
static bool transfer(struct remote_memory *remote, long number, const struct iovec *local,
		     unsigned int local_count, const struct iovec *theirs, unsigned int their_count,
		     size_t length)
{
	long result;

	/*
	 * The kernel's loads and stores must follow those of our earlier calls. This pairs with the
	 * barrier of a program that polls its memory, and with the fence in window_bind.
	 */
	atomic_thread_fence(memory_order_acq_rel);
	result = raw_syscall(number, remote->address.pid, (long)local, local_count, (long)theirs,
			     their_count, 0);
	/* The peer has changed its user or has ended, or a seccomp filter refuses the call. */
	if (result < 0 && result != -EFAULT && result != -ENOMEM && result != -EINTR)
		remote->is_refused = true;
	return result == (long)length;
}

static bool fetch(struct remote_memory *remote, void *to, const void *from, size_t length)
{
	return transfer(remote, SYS_process_vm_readv, &(struct iovec){to, length}, 1,
			&(struct iovec){(void *)from, length}, 1, length);
}

void remote_attach(struct remote_memory *remote, struct grant *grant, const struct grant *own,
		   const struct uroce_link_procs *procs, unsigned int accessor)
{
	unsigned int index = accessor * GRANT_SLOTS + procs->proc_slot;
	struct direct_access *access = &grant->accesses[index];
	uint64_t cookie = 0;

	*remote = (struct remote_memory){
		.grant = grant, .address = grant->address, .own_pid = own->address.pid};
	/* Our pids must mean the same to the peer, which looks our thread up when it revokes. */
	if (own->address.pid_namespace == 0 ||
	    own->address.pid_namespace != remote->address.pid_namespace)
		return;
	if (!fetch(remote, &cookie, (void *)(uintptr_t)remote->address.cookie_page,
		   sizeof(cookie)) ||
	    cookie != remote->address.cookie)
		return;
	if (madvise(RTE_PTR_ALIGN_FLOOR(access, PAGE_BYTES), PAGE_BYTES, MADV_POPULATE_WRITE) != 0)
		return;
	access->generation = procs->generation;
	remote->access = access;
	remote->sequence = access->sequence;
	remote_end(remote);
	atomic_fetch_or(&grant->peers[index / 64], UINT64_C(1) << index % 64);
}

/* A window changes under its lock. Two equal copies with the lock free can't be half changed. */
static bool fetch_window(struct remote_memory *remote, struct uroce_mw *window, const void *from)
{
	struct uroce_mw again;

	return fetch(remote, window, from, sizeof(*window)) &&
	       fetch(remote, &again, from, sizeof(again)) &&
	       memcmp((const char *)window, (const char *)&again, sizeof(again)) == 0 &&
	       !rte_spinlock_is_locked(&window->lock);
}

static bool fetch_key(struct remote_memory *remote, uint32_t key, struct cached_key *cached)
{
	uintptr_t in_table = remote->address.key_table + key_slot(key) * sizeof(void *);
	struct uroce_mw *window = &cached->window;
	const struct uroce_mr *entry = NULL;

	if (!fetch(remote, (void *)&entry, (const void *)in_table, sizeof(void *)) ||
	    entry == NULL || !fetch(remote, &window->entry, entry, sizeof(*entry)))
		return false;
	if (!window->entry.is_window) {
		cached->region = window->entry;
		return cached->region.key == key;
	}
	return fetch_window(remote, window, entry) && window->key == key &&
	       window->region != NULL &&
	       fetch(remote, &cached->region, window->region, sizeof(cached->region));
}

/* A copy that was made while the key changed has an old version, so remote_begin refuses it. */
static const struct cached_key *find_key(struct remote_memory *remote,
					 struct remote_buffers *buffers, uint32_t key)
{
	struct cached_key *cached = &buffers->keys[key_slot(key) % CACHED_KEYS];
	uint64_t version = remote->grant->key_version;

	if (cached->cookie == remote->address.cookie && cached->key == key &&
	    cached->key_version == version)
		return cached;
	cached->cookie = 0;
	if (!fetch_key(remote, key, cached))
		return NULL;
	cached->cookie = remote->address.cookie;
	cached->key = key;
	cached->key_version = version;
	return cached;
}

bool remote_resolve(struct remote_memory *remote, struct remote_buffers *buffers, uint64_t pd,
		    struct memory_request *request, struct remote_range *range)
{
	const struct uroce_pd *domain = (const struct uroce_pd *)(uintptr_t)pd;
	const struct cached_key *cached = find_key(remote, buffers, request->key);
	const char *why;

	if (cached == NULL || cached->region.paging != NULL || cached->region.range.is_marked)
		return false;
	if (cached->window.entry.is_window)
		why = window_check(&cached->window, domain, request);
	else
		why = mr_check(&cached->region, domain, request);
	*range = (struct remote_range){
		.host = (uintptr_t)mr_host_addr(&cached->region, request->addr),
		.length = request->length,
		.is_relaxed = cached->region.access & UROCE_ACCESS_RELAXED_ORDERING,
		.key_version = cached->key_version,
	};
	return why == NULL;
}

/* The kernel's copy loads whole cache lines only if both buffers have the same alignment. */
uint8_t *remote_staging(struct remote_buffers *buffers, const struct remote_range *range)
{
	return first_line(buffers) + range->host % LINE;
}

static uint32_t own_tid(uint32_t pid)
{
	/* The pid shows a fork, after which the thread has another id. */
	static _Thread_local struct {
		uint32_t pid, tid;
	} known __attribute__((tls_model("initial-exec")));

	if (known.pid != pid) {
		known.pid = pid;
		known.tid = raw_syscall(SYS_gettid, 0);
	}
	return known.tid;
}

bool remote_begin(struct remote_memory *remote, uint32_t qpn, const struct remote_range *range)
{
	struct direct_access *access = remote->access;
	struct iovec *data = &access->remote[ACCESS_IOV_DATA];

	atomic_store_explicit(&access->pid, remote->own_pid, memory_order_relaxed);
	atomic_store_explicit(&access->tid, own_tid(remote->own_pid), memory_order_relaxed);
	/*
	 * These releases pair with the loads in revoke_accesses. It may take their values for those
	 * of our previous access, and then does not wait for that.
	 */
	atomic_store_explicit(&access->qpn, qpn, memory_order_release);
	access->remote[ACCESS_IOV_COOKIE] = (struct iovec){
		(void *)(uintptr_t)(remote->address.cookie_page + sizeof(uint64_t)), 1};
	__atomic_store_n(&data->iov_base, (void *)(uintptr_t)range->host, __ATOMIC_RELEASE);
	__atomic_store_n(&data->iov_len, range->length, __ATOMIC_RELEASE);
	/* This store and the load below pair with the increment and the loads in grant.c. */
	access->sequence = ++remote->sequence;
	return range->length == 0 || remote->grant->key_version == range->key_version;
}

void remote_end(struct remote_memory *remote)
{
	remote->sequence += remote->sequence % 2;
	/* Pairs with the loads of `sequence` in grant.c. */
	atomic_store_explicit(&remote->access->sequence, remote->sequence, memory_order_release);
}

/* Gives the first piece the byte before it, which pairs with the iovec for the cookie's page. */
static bool transfer_pieces(struct remote_memory *remote, long number, struct iovec *pieces,
			    unsigned int count, uint32_t length)
{
	pieces->iov_base = (uint8_t *)pieces->iov_base - 1;
	pieces->iov_len++;
	*(uint8_t *)pieces->iov_base = 0;
	return transfer(remote, number, pieces, count, remote->access->remote, ACCESS_IOVS,
			1 + length);
}

/* Cuts bytes within one line into aligned pieces. Returns the end of those. */
static struct iovec *cut_into_pieces(struct iovec *pieces, uint8_t *at, uint32_t length)
{
	while (length != 0) {
		uint32_t size = 1U << __builtin_ctzl((uintptr_t)at | LINE);

		if (size > length)
			size = rte_align32prevpow2(length);
		*pieces++ = (struct iovec){at, size};
		at += size;
		length -= size;
	}
	return pieces;
}

/*
 * Where stores keep no order, the kernel's keep none either, however many pieces a call has. So the
 * last aligned word, which programs poll, takes a call of its own.
 */
static bool write_last_word_last(struct remote_memory *remote, uint8_t *at,
				 const struct remote_range *range)
{
	struct iovec *data = &remote->access->remote[ACCESS_IOV_DATA];
	uint32_t last = copy_last_word_size(range->host, range->length);
	uint32_t rest = range->length - last;
	size_t announced = range->length;

	if (rest != 0) {
		if (!transfer_pieces(remote, SYS_process_vm_writev, &(struct iovec){at, rest}, 1,
				     rest))
			return false;
		/* Both pair with pages_of_access. The exchange fails after a revocation. */
		__atomic_store_n(&data->iov_base, (void *)(uintptr_t)(range->host + rest),
				 __ATOMIC_RELEASE);
		if (!__atomic_compare_exchange_n(&data->iov_len, &announced, last, false,
						 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
			return false;
	}
	return transfer_pieces(remote, SYS_process_vm_writev, &(struct iovec){at + rest, last}, 1,
			       last);
}

/*
 * On x86 the kernel copies each piece with one `rep movsb`, whose stores other processors may see
 * in any order. A write must land in ascending order, so each piece is aligned, and a cache line at
 * most.
 */
bool remote_write(struct remote_memory *remote, struct remote_buffers *buffers,
		  const struct remote_range *range)
{
	uint8_t *at = remote_staging(buffers, range);
	uint32_t to_line_end = -range->host % LINE;
	struct iovec *first = &buffers->pieces[END_PIECES];
	struct iovec *tail = first;
	struct iovec *end;
	bool is_done;

	if (!STORES_KEEP_ORDER)
		return write_last_word_last(remote, at, range);
	if (range->is_relaxed && range->length > LINE) {
		struct iovec pieces[] = {{at, range->length - 1}, {at + range->length - 1, 1}};

		return transfer_pieces(remote, SYS_process_vm_writev, pieces, RTE_DIM(pieces),
				       range->length);
	}
	if (range->length == 0) {
		*first = (struct iovec){at, 0};
		end = first + 1;
	} else if (range->length <= to_line_end) {
		end = cut_into_pieces(first, at, range->length);
	} else {
		uint32_t lines = (range->length - to_line_end) / LINE;
		uint32_t tail_length = (range->length - to_line_end) % LINE;

		if (to_line_end != 0)
			tail++;
		first = tail - __builtin_popcount(to_line_end);
		cut_into_pieces(first, at, to_line_end);
		tail += lines;
		end = cut_into_pieces(tail, at + range->length - tail_length, tail_length);
	}
	is_done = transfer_pieces(remote, SYS_process_vm_writev, first, end - first, range->length);
	reset_pieces(buffers, first, &buffers->pieces[END_PIECES + 1]);
	reset_pieces(buffers, tail, end);
	return is_done;
}

/* The least time that a write of `pieces` into the second half of the staging buffer takes. */
static uint64_t time_write(struct remote_buffers *buffers, const struct iovec *pieces,
			   unsigned int count)
{
	const struct iovec to = {first_line(buffers) + REMOTE_MAX_LENGTH / 2, TIMED_BYTES};
	uint64_t least = UINT64_MAX;

	for (unsigned int i = 0; i < TIMED_WRITES; i++) {
		uint64_t began = host_monotonic_ns();

		raw_syscall(SYS_process_vm_writev, getpid(), (long)pieces, count, (long)&to, 1, 0);
		least = RTE_MIN(least, host_monotonic_ns() - began);
	}
	return least;
}

/* The kernel opens and closes user memory for each piece, which takes from 5 to 50 ns by CPU. */
bool remote_ordering_is_slow(struct remote_buffers *buffers)
{
	const unsigned int lines = TIMED_BYTES / LINE;

	if (!STORES_KEEP_ORDER)
		return false;
	if (buffers->ordered_ns == 0) {
		buffers->ordered_ns = time_write(buffers, &buffers->pieces[END_PIECES], lines);
		buffers->whole_ns =
			time_write(buffers, &(struct iovec){first_line(buffers), TIMED_BYTES}, 1);
	}
	return buffers->ordered_ns > buffers->whole_ns + lines * FRAMES_NS_PER_LINE;
}

bool remote_read(struct remote_memory *remote, struct remote_buffers *buffers,
		 const struct remote_range *range)
{
	uint8_t *at = remote_staging(buffers, range);
	uint32_t first = RTE_MIN((uint32_t)(-range->host % LINE), range->length);
	/* A copy that starts inside a line would load the following lines in two halves. */
	struct iovec pieces[] = {{at, first}, {at + first, range->length - first}};

	return transfer_pieces(remote, SYS_process_vm_readv, pieces, RTE_DIM(pieces),
			       range->length);
}
