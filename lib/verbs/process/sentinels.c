/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/process/sentinels.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/checkers.h"
#include "verbs/event/marked_eventfd.h"

/* More than the device has, with its telemetry clients. */
#define ROOM 56

static atomic_int sentinels[2] = {-1, -1};
/* The device opened none from here on, when it started. */
static atomic_uint first_free;

void sentinels_open_low(void)
{
	sentinels[0] = marked_eventfd_open();
}

void sentinels_open_high(void)
{
	int probe = fcntl(sentinels[0], F_DUPFD_CLOEXEC, sentinels[0]);

	first_free = probe;
	close(probe);
	sentinels[1] = fcntl(sentinels[0], F_DUPFD_CLOEXEC, sentinels[0] + ROOM);
}

void sentinels_close(void)
{
	for (unsigned int i = 0; i < 2; i++) {
		int descriptor = atomic_exchange(&sentinels[i], -1);

		if (descriptor >= 0 && marked_eventfd_is_open(descriptor))
			close(descriptor);
	}
}

UNSANITIZED static bool lies_in(const atomic_int *sentinel, unsigned int first, unsigned int last)
{
	int descriptor = atomic_load_explicit(sentinel, memory_order_relaxed);

	return descriptor >= 0 && first <= (unsigned int)descriptor &&
	       (unsigned int)descriptor <= last && marked_eventfd_is_open(descriptor);
}

UNSANITIZED bool sentinels_are_swept(unsigned int first, unsigned int last)
{
	/* A sweep upwards from beyond the device closes only what the program has opened since. */
	bool spares_device = first >= first_free && first != last;

	return lies_in(&sentinels[0], first, last) ||
	       (!spares_device && lies_in(&sentinels[1], first, last));
}
