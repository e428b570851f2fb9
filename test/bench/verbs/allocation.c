/* SPDX-License-Identifier: BSD-3-Clause */
/* The cost of malloc and free beside `regions` regions. With none, no device is opened. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench.h"

#define PAGE ((size_t)getpagesize())
/* glibc's default, which it would raise once such a block was freed. */
#define MMAP_THRESHOLD (128 << 10)

static void register_regions(size_t count)
{
	struct device device = device_open();
	char *memory = allocate(count * PAGE);

	for (size_t i = 0; i < count; i++)
		MUST(ibv_reg_mr(device.pd, memory + i * PAGE, PAGE, ACCESS) != NULL);
}

/* One run for each line of input. A long block takes an mmap and a munmap each time. */
void time_allocating(void)
{
	size_t size = parameter("size");
	double seconds = (double)parameter("ms") / 1000;

	if (parameter("regions") != 0)
		register_regions(parameter("regions"));
	pin_to(parameter("near_cpu"));
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	while (getchar() != EOF) {
		double began = now();
		size_t count = 0;

		for (; count % 256 != 0 || now() - began < seconds; count++) {
			void *volatile block = malloc(size);

			free(block);
		}
		report((now() - began) / (double)count);
	}
}
