/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a call site into a function, a file and a line, with GCC's libbacktrace. */
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rte_common.h>
#include BACKTRACE_HEADER

#include "verbs/strict/call_site.h"

struct place {
	const char *function;
	const char *file;
	int line;
	bool is_wrapper;
};

/* Whether the function is one of the inline calls of rdma-core's headers. */
static bool is_wrapper(const char *function, const char *file)
{
	static const char *const functions[] = {"ibv_*", "_*_ibv_*", "rdma_post_*", "rdma_reg_*"};
	static const char *const files[] = {"*/infiniband/verbs.h", "*/rdma/rdma_verbs.h"};

	for (size_t i = 0; file != NULL && i < RTE_DIM(files); i++)
		if (fnmatch(files[i], file, 0) == 0)
			return true;
	for (size_t i = 0; file == NULL && function != NULL && i < RTE_DIM(functions); i++)
		if (fnmatch(functions[i], function, 0) == 0)
			return true;
	return false;
}

/* Is called for each inlined function at the address, the innermost first, until it returns 1. */
static int on_line(void *argument, uintptr_t address, const char *file, int line,
		   const char *function)
{
	struct place *place = argument;

	*place = (struct place){function, file, line, is_wrapper(function, file)};
	return !place->is_wrapper;
}

static void on_symbol(void *argument, uintptr_t address, const char *name, uintptr_t value,
		      uintptr_t size)
{
	*(struct place *)argument = (struct place){name, .is_wrapper = is_wrapper(name, NULL)};
}

/* Without debugging information, the site is given by its offset. */
static void ignore_error(void *argument, const char *message, int error)
{
}

static struct place find_place(uintptr_t address)
{
	static struct backtrace_state *state;
	struct place place = {0};

	if (state == NULL)
		state = backtrace_create_state(NULL, false, ignore_error, NULL);
	if (state == NULL)
		return place;
	backtrace_pcinfo(state, address, on_line, ignore_error, &place);
	if (place.file == NULL)
		backtrace_syminfo(state, address, on_symbol, ignore_error, &place);
	return place;
}

struct object_offset {
	const char *name;
	uintptr_t address; /* in the process, and then in the object */
};

/* dladdr would wait for a dlopen whose constructor has made the call. */
static int find_object(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct object_offset *found = argument;
	uintptr_t offset = found->address - info->dlpi_addr;

	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		if (part->p_type != PT_LOAD || offset - part->p_vaddr >= part->p_memsz)
			continue;
		found->name =
			info->dlpi_name[0] != '\0' ? info->dlpi_name : program_invocation_name;
		found->address = offset;
		return 1;
	}
	return 0;
}

void call_site_describe(const struct call_site *site, char *text, size_t size)
{
	struct object_offset object = {.name = "?"};
	struct place place = {.is_wrapper = true};

	/* One byte before its return address lies the call itself. */
	for (unsigned int i = 0; i < site->depth && place.is_wrapper; i++) {
		uintptr_t address = site->frames[i] - 1;

		place = find_place(address);
		object = (struct object_offset){"?", address};
		dl_iterate_phdr(find_object, &object);
		place.is_wrapper |= fnmatch("librdmacm[-.]*", basename(object.name), 0) == 0;
	}
	if (place.file != NULL)
		snprintf(text, size, "%s (%s:%d)", place.function ?: "?", basename(place.file),
			 place.line);
	else if (place.function != NULL)
		snprintf(text, size, "%s (%s+%#jx)", place.function, basename(object.name),
			 (uintmax_t)object.address);
	else
		snprintf(text, size, "%s+%#jx", basename(object.name), (uintmax_t)object.address);
}
