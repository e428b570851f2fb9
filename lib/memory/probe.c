/* SPDX-License-Identifier: BSD-3-Clause */
/* Probes a short range page by page, and a long range mapping by mapping. */
#include "memory/probe.h"

#include "memory/guard.h"
#include "memory/unmap/vma.h"

/* Up to this many pages, probing each is quicker than asking the kernel for the mappings. */
#define FEW_PAGES 16

/* Probes the first byte of `page` that is not below `start`. */
static bool probe_page(uint64_t page, uintptr_t start, bool write)
{
	uintptr_t addr = page << PAGE_BITS;

	return guard_probe((uint8_t *)(addr > start ? addr : start), write) == NULL;
}

static bool probe_each_page(struct pages pages, uintptr_t start, bool write)
{
	for (uint64_t page = pages.first; page < pages.end; page++)
		if (!probe_page(page, start, write))
			return false;
	return true;
}

static bool check_mappings(struct vma_reader *reader, struct pages pages, bool write)
{
	struct vma vma;

	for (; pages.first < pages.end; pages.first = vma.pages.end) {
		if (!vma_next(reader, pages.first, &vma) || vma.pages.first > pages.first)
			return false;
		/* A writable mapping can be read too. */
		if (!vma.is_writable && (write || !vma.is_readable))
			return false;
		/* The last page is the first to lie past the end of a file. */
		if (!probe_page(pages_intersect(pages, vma.pages).end - 1, 0, write))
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
		return probe_each_page(pages, (uintptr_t)start, write);
	/* Probing the first page also grows a stack's mapping down to that page. */
	is_usable = probe_page(pages.first, (uintptr_t)start, write) &&
		    check_mappings(&reader, pages, write);
	vma_close(&reader);
	return is_usable;
}
