/* SPDX-License-Identifier: BSD-3-Clause */
#include "disk.h"

#include <sys/syscall.h>

#include "device/device.h"
#include "memory/syncer.h"
#include "paged.h"

struct disk disk;

int msync(void *start, size_t length, int flags)
{
	static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
	int error;

	if (disk.is_stalled) {
		disk.waiting++;
		while (disk.is_stalled)
			usleep(200);
		disk.waiting--;
	}
	error = syscall(SYS_msync, start, length, flags) != 0 ? errno : disk.error;
	if (flags == MS_SYNC) {
		pthread_mutex_lock(&log_lock);
		disk.log[disk.ended % DISK_LOG] = (struct disk_call){start, length};
		disk.ended++;
		pthread_mutex_unlock(&log_lock);
	}
	errno = error;
	return error != 0 ? -1 : 0;
}

void disk_catch_up(const struct sim *sim)
{
	await(disk.is_stalled || disk.waiting == 0);
	FOR_EACH (node, sim->nodes)
		await(syncer_is_idle(&node->device->memory) ||
		      (disk.is_stalled && disk.waiting != 0));
}

bool disk_has_written(unsigned int first, const uint8_t *start, size_t length)
{
	for (unsigned int i = first; i != disk.ended; i++) {
		const struct disk_call *call = &disk.log[i % DISK_LOG];

		if (call->start <= start && start + length <= call->start + call->length)
			return true;
	}
	return false;
}
