/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/loader/elf_object.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VERSION_INDEX_MASK 0x7fff

/* The loader has added the base to some of the dynamic section's addresses, and not to others. */
static void *pointer_of(const struct elf_object *object, const ElfW(Dyn) * entry)
{
	uintptr_t address = entry->d_un.d_ptr;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (void *)(address < object->base ? object->base + address : address);
}

static void read_entry(struct elf_object *object, const ElfW(Dyn) * entry)
{
	switch (entry->d_tag) {
	case DT_STRTAB:
		object->strings = pointer_of(object, entry);
		break;
	case DT_SYMTAB:
		object->symbols = pointer_of(object, entry);
		break;
	case DT_HASH:
		object->hash = pointer_of(object, entry);
		break;
	case DT_GNU_HASH:
		object->gnu_hash = pointer_of(object, entry);
		break;
	case DT_VERSYM:
		object->symbol_versions = pointer_of(object, entry);
		break;
	case DT_VERDEF:
		object->versions = pointer_of(object, entry);
		break;
	case DT_RELA:
		object->relocations[DATA_TABLE].entries = pointer_of(object, entry);
		break;
	case DT_RELASZ:
		object->relocations[DATA_TABLE].count = entry->d_un.d_val / sizeof(ElfW(Rela));
		break;
	case DT_JMPREL:
		object->relocations[PLT_TABLE].entries = pointer_of(object, entry);
		break;
	case DT_PLTRELSZ:
		object->relocations[PLT_TABLE].count = entry->d_un.d_val / sizeof(ElfW(Rela));
		break;
	default:
		break;
	}
}

bool elf_object_read(struct elf_object *object, const struct dl_phdr_info *info)
{
	const ElfW(Dyn) *entry = NULL;
	const char *slash = strrchr(info->dlpi_name, '/');
	size_t soname = 0;

	*object = (struct elf_object){
		.base = info->dlpi_addr,
		.name = slash != NULL ? slash + 1 : info->dlpi_name,
		.segments = info->dlpi_phdr,
		.segment_count = info->dlpi_phnum,
	};
	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].p_type == PT_DYNAMIC)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			entry = (const void *)(object->base + object->segments[i].p_vaddr);
	for (; entry != NULL && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SONAME)
			soname = entry->d_un.d_val;
		read_entry(object, entry);
	}
	if (object->strings == NULL || object->symbols == NULL)
		return false;
	if (soname != 0)
		object->name = object->strings + soname;
	return true;
}

static const ElfW(Phdr) *
	segment_at(const struct elf_object *object, uint32_t type, uintptr_t address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];

		if (segment->p_type == type &&
		    address - object->base - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

bool elf_object_contains(const struct elf_object *object, uintptr_t address)
{
	return segment_at(object, PT_LOAD, address) != NULL;
}

/* A GNU hash table has no symbol count. The last symbol ends the chain that starts highest. */
static size_t count_in_gnu_hash(const uint32_t *table)
{
	uint32_t bucket_count = table[0], first = table[1], bloom_words = table[2];
	const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)&table[4] + bloom_words);
	const uint32_t *chains = buckets + bucket_count;
	uint32_t last = 0;

	for (uint32_t i = 0; i < bucket_count; i++)
		if (buckets[i] > last)
			last = buckets[i];
	if (last < first)
		return first;
	while (!(chains[last - first] & 1))
		last++;
	return last + 1;
}

size_t elf_object_symbol_count(const struct elf_object *object)
{
	if (object->gnu_hash != NULL)
		return count_in_gnu_hash(object->gnu_hash);
	return object->hash != NULL ? object->hash[1] : 0;
}

uintptr_t elf_object_function(const struct elf_object *object, size_t symbol)
{
	const ElfW(Sym) *entry = &object->symbols[symbol];

	if (entry->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(entry->st_info) != STT_FUNC)
		return 0;
	return object->base + entry->st_value;
}

const char *elf_object_name(const struct elf_object *object, size_t symbol)
{
	return object->strings + object->symbols[symbol].st_name;
}

const char *elf_object_version(const struct elf_object *object, size_t symbol)
{
	const ElfW(Verdef) *version = object->versions;
	const ElfW(Verdaux) * name;

	if (version == NULL || object->symbol_versions == NULL)
		return "";
	while (version->vd_ndx != (object->symbol_versions[symbol] & VERSION_INDEX_MASK)) {
		if (version->vd_next == 0)
			return "";
		version = (const void *)((const char *)version + version->vd_next);
	}
	name = (const void *)((const char *)version + version->vd_aux);
	return version->vd_flags & VER_FLG_BASE ? "" : object->strings + name->vda_name;
}

static int rights_at(const struct elf_object *object, uintptr_t address, uintptr_t page_mask)
{
	const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, address);
	int rights = PROT_READ;

	/* The loader protects only those pages of the RELRO segment that end within it. */
	if (segment == NULL || segment_at(object, PT_GNU_RELRO, address | page_mask) != NULL)
		return rights;
	if (segment->p_flags & PF_W)
		rights |= PROT_WRITE;
	if (segment->p_flags & PF_X)
		rights |= PROT_EXEC;
	return rights;
}

bool elf_object_set_writable(const struct elf_object *object, void *start, size_t length,
			     bool is_writable)
{
	uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
	uintptr_t offset = (uintptr_t)start & page_mask;
	int rights = rights_at(object, (uintptr_t)start, page_mask);

	if (rights & PROT_WRITE)
		return true;
	/* Another library's hook on mprotect may not have been initialised yet. */
	return syscall(SYS_mprotect, (char *)start - offset, offset + length,
		       is_writable ? rights | PROT_WRITE : rights) == 0;
}

void elf_object_redirect_import(const struct elf_object *object, const char *name,
				uintptr_t function)
{
	for (size_t table = 0; table < RELOCATION_TABLES; table++) {
		for (size_t i = 0; i < object->relocations[table].count; i++) {
			const ElfW(Rela) *relocation = &object->relocations[table].entries[i];
			size_t symbol = ELF64_R_SYM(relocation->r_info);
			/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			uintptr_t *slot = (uintptr_t *)(object->base + relocation->r_offset);

			if (symbol == 0 || strcmp(elf_object_name(object, symbol), name) != 0 ||
			    *slot == function ||
			    !elf_object_set_writable(object, slot, sizeof(*slot), true))
				continue;
			*slot = function;
			elf_object_set_writable(object, slot, sizeof(*slot), false);
		}
	}
}
