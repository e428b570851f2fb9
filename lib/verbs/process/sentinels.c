/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/process/sentinels.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/checkers.h"
#include "base/marked_fd.h"

/* The distance between the sentinels: more descriptors than a device and its clients use. */
#define SENTINEL_GAP 56

void sentinels_init(struct sentinels *sentinels)
{
	sentinels->low = -1;
	sentinels->high = -1;
}

void sentinels_open_low(struct sentinels *sentinels)
{
	sentinels->low = marked_eventfd_open();
}

void sentinels_open_high(struct sentinels *sentinels)
{
	int low = sentinels->low;
	int first_free = fcntl(low, F_DUPFD_CLOEXEC, low);

	sentinels->first_free = first_free;
	close(first_free);
	sentinels->high = fcntl(low, F_DUPFD_CLOEXEC, low + SENTINEL_GAP);
}

static void close_sentinel(atomic_int *sentinel)
{
	int descriptor = atomic_exchange(sentinel, -1);

	if (descriptor >= 0 && fd_is_marked(descriptor))
		close(descriptor);
}

void sentinels_close(struct sentinels *sentinels)
{
	close_sentinel(&sentinels->low);
	close_sentinel(&sentinels->high);
}

UNSANITIZED static bool is_in_range(const atomic_int *sentinel, unsigned int first,
				    unsigned int last)
{
	int descriptor = atomic_load_explicit(sentinel, memory_order_relaxed);

	return descriptor >= 0 && first <= (unsigned int)descriptor &&
	       (unsigned int)descriptor <= last && fd_is_marked(descriptor);
}

UNSANITIZED bool sentinels_detect_close_all(const struct sentinels *sentinels, unsigned int first,
					    unsigned int last)
{
	if (is_in_range(&sentinels->low, first, last))
		return true;
	/* A loop upwards from beyond the device closes only what the program has opened since. */
	if (first >= sentinels->first_free && first != last)
		return false;
	return is_in_range(&sentinels->high, first, last);
}
