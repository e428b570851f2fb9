/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts, ends and drives the links that stand for processes in the local link's tests. */
#include "local_procs.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "uroce_limits.h"

#define TEMPLATE "/tmp/uroce-local-XXXXXX"

char directory[sizeof(TEMPLATE)];
struct uroce_local_rundir *rundir;
struct proc a, b, c;

/*
 * Replaces the C library's bind, and gives each test abstract socket names of its own. So the
 * host's other devices take no slot from a test, and the test knows which slot comes next.
 */
int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	struct sockaddr_un own = {0};

	memcpy(&own, address.__sockaddr_un__, length);
	snprintf(own.sun_path + sizeof(own.sun_path) / 2, sizeof(own.sun_path) / 2, "%s",
		 directory);
	return (int)syscall(SYS_bind, socket, &own, sizeof(own));
}

static void record_peer_exit(void *context, unsigned int slot, uint32_t generation)
{
	struct proc *proc = context;

	proc->peer_exits++;
	proc->exited_slot = slot;
}

void proc_start(struct proc *proc)
{
	char error[UROCE_LINK_ERROR_LENGTH];

	*proc = (struct proc){0};
	assert_ok(uroce_local_open(rundir, &proc->link, error));
	proc->queue = proc->link->queues[0];
	proc->queue->slab = proc->slab;
	proc->slot = proc->link->procs->proc_slot;
	proc->link->procs->on_peer_exit = record_peer_exit;
	proc->link->procs->context = proc;
}

void proc_exit(struct proc *proc)
{
	if (proc->link != NULL)
		proc->link->ops->close(proc->link);
	proc->link = NULL;
}

void proc_kill(struct proc *proc)
{
	uroce_local_atfork_child(proc->link);
	proc->link = NULL;
}

int procs_setup(void **state)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];

	memcpy(directory, TEMPLATE, sizeof(TEMPLATE));
	assert_non_null(mkdtemp(directory));
	setenv("UROCE_RUNTIME_DIR", directory, true);
	assert_ok(uroce_local_rundir_open(true, &rundir, error));
	rundir->table->last_acquired = UROCE_MAX_PROC_SLOT;
	proc_start(&a);
	proc_start(&b);
	proc_start(&c);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int procs_teardown(void **state)
{
	proc_exit(&a);
	proc_exit(&b);
	proc_exit(&c);
	uroce_local_rundir_close(rundir);
	return nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

struct uroce_qpn_pair qpns_to(unsigned int slot, bool reliable)
{
	return (struct uroce_qpn_pair){.dest_qpn = slot << QPN_INDEX_BITS | FIRST_QP_INDEX,
				       .reliable = reliable};
}

static uint8_t *write_numbered(uint8_t *frame, uint32_t number, uint32_t length)
{
	memset(frame, (uint8_t)number, length);
	memcpy(frame + length - sizeof(number), &number, sizeof(number));
	return frame;
}

bool put_numbered(struct proc *from, struct uroce_qpn_pair qpns, uint32_t number, uint32_t length)
{
	uint8_t *frame = from->queue->ops->reserve(from->queue, qpns, length);

	if (frame != NULL)
		write_numbered(frame, number, length);
	return frame != NULL;
}

uint32_t flush(struct proc *proc)
{
	return proc->queue->ops->flush(proc->queue).refused;
}

void send_to(struct proc *from, unsigned int slot, uint32_t number)
{
	assert_true(put_numbered(from, qpns_to(slot, true), number, SHORT_FRAME));
	assert_int_equal(flush(from), 0);
}

uint32_t fill_stream(struct proc *from, unsigned int slot)
{
	uint32_t count = 0;

	while (put_numbered(from, qpns_to(slot, true), count, MAX_FRAME_LENGTH))
		assert_true(++count <= STREAM_BYTES / MAX_FRAME_LENGTH);
	assert_int_equal(flush(from), 0);
	return count;
}

void assert_frame(const struct uroce_frame *frame, uint32_t number, uint32_t length)
{
	uint8_t expected[MAX_FRAME_LENGTH];

	assert_int_equal(frame->length, length);
	assert_true(memcmp(frame->data, write_numbered(expected, number, length), length) == 0);
}

void assert_receives(struct proc *proc, uint32_t number, uint32_t length)
{
	struct uroce_frame frame;

	assert_int_equal(proc->queue->ops->receive(proc->queue, &frame, 1), 1);
	assert_frame(&frame, number, length);
	proc->queue->ops->release(proc->queue, &frame, 1);
}

void assert_quiet(struct proc *proc)
{
	proc->link->ops->status(proc->link);
	for (unsigned int step = 0; step < 2; step++)
		assert_int_equal(
			proc->queue->ops->receive(proc->queue, &(struct uroce_frame){0}, 1), 0);
}
