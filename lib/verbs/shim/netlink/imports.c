/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/imports.h"

#include "verbs/shim/loader/elf_object.h"

/* The main program comes first. */
static int read_first_object(struct dl_phdr_info *info, size_t size, void *program)
{
	return elf_object_read(program, info) ? 1 : -1;
}

void imports_redirect(const char *name, void *function)
{
	struct elf_object program;

	if (dl_iterate_phdr(read_first_object, &program) > 0)
		elf_object_redirect_import(&program, name, (uintptr_t)function);
}
