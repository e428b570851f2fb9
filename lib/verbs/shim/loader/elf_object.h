/* SPDX-License-Identifier: BSD-3-Clause */
/* The dynamic symbols and relocations of an ELF object that the loader has mapped and relocated. */
#pragma once

#include <link.h>
#include <stdbool.h>

enum {
	DATA_TABLE,
	PLT_TABLE,
	RELOCATION_TABLES
};

struct relocations {
	const ElfW(Rela) * entries;
	size_t count;
};

struct elf_object {
	uintptr_t base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
	const char *name; /* its soname, or else its file's */
	const char *strings;
	ElfW(Sym) * symbols;
	const uint32_t *hash, *gnu_hash;
	const ElfW(Versym) * symbol_versions;
	const ElfW(Verdef) * versions;
	struct relocations relocations[RELOCATION_TABLES];
};

/* False if the object has no dynamic symbols. */
bool elf_object_read(struct elf_object *object, const struct dl_phdr_info *info);
bool elf_object_contains(const struct elf_object *object, uintptr_t address);
size_t elf_object_symbol_count(const struct elf_object *object);
/* The address of a function that the object exports, or 0 for any other symbol. */
uintptr_t elf_object_function(const struct elf_object *object, size_t symbol);
const char *elf_object_name(const struct elf_object *object, size_t symbol);
/* The version of a symbol that the object defines. "" if it has none. */
const char *elf_object_version(const struct elf_object *object, size_t symbol);

/* Lets us write a range within one segment, or gives it back the rights that the loader gave. */
bool elf_object_set_writable(const struct elf_object *object, void *start, size_t length,
			     bool is_writable);
/* Makes the object's own calls of a function go to `function` instead. */
void elf_object_redirect_import(const struct elf_object *object, const char *name,
				uintptr_t function);
