/* SPDX-License-Identifier: BSD-3-Clause */
#include "sentinels.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/checkers.h"
#include "marked_eventfd.h"

/* More than the device has, with its telemetry clients. */
#define ROOM 56

static atomic_int sentinels[2] = {-1, -1};

void sentinels_open_low(void)
{
	sentinels[0] = marked_eventfd_open();
}

void sentinels_open_high(void)
{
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

UNSANITIZED bool sentinels_lie_in(unsigned int first, unsigned int last)
{
	for (unsigned int i = 0; i < 2; i++) {
		int descriptor = atomic_load_explicit(&sentinels[i], memory_order_relaxed);

		if (descriptor >= 0 && first <= (unsigned int)descriptor &&
		    (unsigned int)descriptor <= last && marked_eventfd_is_open(descriptor))
			return true;
	}
	return false;
}
