/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/imports.h"

#include <string.h>

#include "verbs/shim/loader/elf_object.h"

/* The main program comes first. */
static int read_first_object(struct dl_phdr_info *info, size_t size, void *program)
{
	return elf_object_read(program, info) ? 1 : -1;
}

void imports_redirect(const char *name, void *function)
{
	struct elf_object program;

	if (dl_iterate_phdr(read_first_object, &program) < 0)
		return;
	for (size_t table = 0; table < RELOCATION_TABLES; table++) {
		for (size_t i = 0; i < program.relocations[table].count; i++) {
			const ElfW(Rela) *relocation = &program.relocations[table].entries[i];
			size_t symbol = ELF64_R_SYM(relocation->r_info);
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			void *slot = (void *)(program.base + relocation->r_offset);

			if (strcmp(elf_object_name(&program, symbol), name) != 0 ||
			    !elf_object_set_writable(&program, slot, sizeof(function), true))
				continue;
			memcpy(slot, (const void *)&function, sizeof(function));
			elf_object_set_writable(&program, slot, sizeof(function), false);
		}
	}
}
