/* SPDX-License-Identifier: BSD-3-Clause */
/* The process's mappings, as the kernel lists them. Nothing here allocates, locks or sets errno. */
#pragma once

#include "memory/pages.h"

struct vma {
	struct pages pages;
	bool is_readable;
	bool is_writable;
	bool is_shared;
	/* Of its file. The inode is 0 if it has none. */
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

/* Between proc_hold and proc_release. */
int vma_open(struct vma_reader *reader);
void vma_close(struct vma_reader *reader);
/* The first mapping that ends after `page`, which must lie beyond the last one given. */
bool vma_next(struct vma_reader *reader, uint64_t page, struct vma *vma);
/* The mapping that holds `page`. -ENXIO: none does. */
int vma_find(uint64_t page, struct vma *vma);
