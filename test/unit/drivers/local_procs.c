/* SPDX-License-Identifier: BSD-3-Clause */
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
struct uroce_local_rundir *home;
struct tenant a, b, c;

/*
 * Stands in for the C library's, and gives each test abstract names of its own. So the host's
 * other devices take no seat from a test, which can tell which one comes next.
 */
int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length)
{
	struct sockaddr_un own = {0};

	memcpy(&own, address.__sockaddr_un__, length);
	snprintf(own.sun_path + sizeof(own.sun_path) / 2, sizeof(own.sun_path) / 2, "%s",
		 directory);
	return (int)syscall(SYS_bind, socket, &own, sizeof(own));
}

static void note_peer_exit(void *context, unsigned int proc_slot, uint32_t generation)
{
	struct tenant *tenant = context;

	tenant->peer_exits++;
	tenant->departed = proc_slot;
}

void arrive(struct tenant *tenant)
{
	*tenant = (struct tenant){0};
	assert_ok(uroce_local_open(home, &tenant->link));
	tenant->queue = tenant->link->queues[0];
	tenant->queue->slab = tenant->slab;
	tenant->proc_slot = tenant->link->procs->proc_slot;
	tenant->link->procs->on_peer_exit = note_peer_exit;
	tenant->link->procs->context = tenant;
}

void leave(struct tenant *tenant)
{
	if (tenant->link != NULL)
		tenant->link->ops->close(tenant->link);
	tenant->link = NULL;
}

void die(struct tenant *tenant)
{
	uroce_local_atfork_child(tenant->link);
	tenant->link = NULL;
}

int seated_setup(void **state)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];

	memcpy(directory, TEMPLATE, sizeof(TEMPLATE));
	assert_non_null(mkdtemp(directory));
	setenv("UROCE_RUNTIME_DIR", directory, true);
	assert_ok(uroce_local_rundir_open(true, &home, error));
	home->table->last_taken = UROCE_MAX_PROC_SLOT;
	arrive(&a);
	arrive(&b);
	arrive(&c);
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int seated_teardown(void **state)
{
	leave(&a);
	leave(&b);
	leave(&c);
	uroce_local_rundir_close(home);
	return nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

struct uroce_qpn_pair towards(unsigned int proc_slot, bool reliable)
{
	return (struct uroce_qpn_pair){.dest_qpn = proc_slot << QPN_SLOT_BITS | FIRST_QP_SLOT,
				       .reliable = reliable};
}

static uint8_t *make(uint8_t *frame, uint32_t number, uint32_t length)
{
	memset(frame, (uint8_t)number, length);
	memcpy(frame + length - sizeof(number), &number, sizeof(number));
	return frame;
}

bool put(struct tenant *from, struct uroce_qpn_pair ends, uint32_t number, uint32_t length)
{
	uint8_t *frame = from->queue->ops->reserve(from->queue, ends, length);

	if (frame != NULL)
		make(frame, number, length);
	return frame != NULL;
}

uint32_t flush(struct tenant *tenant)
{
	return tenant->queue->ops->flush(tenant->queue).refused;
}

void send_to(struct tenant *from, unsigned int proc_slot, uint32_t number)
{
	assert_true(put(from, towards(proc_slot, true), number, SHORT_FRAME));
	assert_int_equal(flush(from), 0);
}

uint32_t fill(struct tenant *from, unsigned int proc_slot)
{
	uint32_t count = 0;

	while (put(from, towards(proc_slot, true), count, LONGEST_FRAME))
		assert_true(++count <= STREAM_BYTES / LONGEST_FRAME);
	assert_int_equal(flush(from), 0);
	return count;
}

void assert_frame(const struct uroce_frame *frame, uint32_t number, uint32_t length)
{
	uint8_t expected[LONGEST_FRAME];

	assert_int_equal(frame->length, length);
	assert_true(memcmp(frame->data, make(expected, number, length), length) == 0);
}

void assert_receives(struct tenant *tenant, uint32_t number, uint32_t length)
{
	struct uroce_frame frame;

	assert_int_equal(tenant->queue->ops->receive(tenant->queue, &frame, 1), 1);
	assert_frame(&frame, number, length);
	tenant->queue->ops->release(tenant->queue, &frame, 1);
}

void assert_quiet(struct tenant *tenant)
{
	tenant->link->ops->status(tenant->link);
	for (unsigned int step = 0; step < 2; step++)
		assert_int_equal(
			tenant->queue->ops->receive(tenant->queue, &(struct uroce_frame){0}, 1), 0);
}
