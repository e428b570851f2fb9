/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/probe.h"

#include "memory/guard.h"
#include "memory/unmap/vma.h"

/* Up to here, touching each page is quicker than asking the kernel for the mappings. */
#define FEW_PAGES 16

static bool touch(uint64_t page, uintptr_t start, bool write)
{
	uintptr_t addr = page << PAGE_BITS;

	return guard_touch((uint8_t *)(addr > start ? addr : start), write) == NULL;
}

static bool touch_all(struct pages pages, uintptr_t start, bool write)
{
	for (uint64_t page = pages.first; page < pages.end; page++)
		if (!touch(page, start, write))
			return false;
	return true;
}

static bool check_mappings(struct vma_reader *reader, struct pages pages, bool write)
{
	struct vma vma;

	for (; pages.first < pages.end; pages.first = vma.pages.end) {
		if (!vma_next(reader, pages.first, &vma) || vma.pages.first > pages.first ||
		    !(write ? vma.is_writable : vma.is_readable || vma.is_writable))
			return false;
		/* The last page is the first to lie past the end of a file. */
		if (!touch(pages_in_both(pages, vma.pages).end - 1, 0, write))
			return false;
	}
	return true;
}

bool probe_range(void *start, size_t length, bool write)
{
	struct pages pages = pages_of((uintptr_t)start, length);
	struct vma_reader reader;
	bool is_usable;

	guard_prepare_thread();
	if (pages.end - pages.first <= FEW_PAGES || vma_open(&reader) != 0)
		return touch_all(pages, (uintptr_t)start, write);
	/* The first touch also grows a stack down to there. */
	is_usable = touch(pages.first, (uintptr_t)start, write) &&
		    check_mappings(&reader, pages, write);
	vma_close(&reader);
	return is_usable;
}
