/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's mappings, as the kernel lists them. Nothing here allocates, locks or sets errno. */
#pragma once

#include "memory/pages.h"

struct vma {
	struct pages pages;
	bool is_readable;
	bool is_writable;
	bool is_shared;
	/* These four describe the mapped file. `inode` is 0 if there is none. */
	uint64_t offset;
	uint64_t inode;
	uint32_t major;
	uint32_t minor;
};

struct vma_reader {
	int descriptor;
	bool reads_text; /* before Linux 6.11, the list can't be queried */
	unsigned int position;
	unsigned int length;
	char text[512];
};

/* Call this between procfs_get and procfs_put. Returns 0 or a negative errno. */
int vma_open(struct vma_reader *reader);
void vma_close(struct vma_reader *reader);
/*
 * Gives the first mapping that ends after `page`, or returns false. A reader only moves forwards,
 * so `page` must lie beyond the mapping that it gave last.
 */
bool vma_next(struct vma_reader *reader, uint64_t page, struct vma *vma);
/* Gives the mapping that contains `page`. -ENXIO: there is none. */
int vma_find(uint64_t page, struct vma *vma);
