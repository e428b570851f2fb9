/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps calls out of the real libibverbs and its providers, which would take our objects for
 * theirs. The real librdmacm does run, with the changes of shim/rdmacm.h.
 *
 * Preloading covers only the symbols and versions that we export, and only lookups in the global
 * scope. So when such a library is loaded, we change its symbol table to point to our functions,
 * and then the references that the loader has already bound to it.
 */
#include <string.h>

#include <rte_common.h>

#include "verbs/fail.h"
#include "verbs/shim/loader/elf_object.h"
#include "verbs/shim/loader/unknown_call.h"
#include "verbs/shim/rdmacm.h"

#define PRIVATE_VERSION "IBVERBS_PRIVATE_"

enum library_kind {
	LIBRARY_VERBS,
	LIBRARY_PROVIDER,
	LIBRARY_RDMACM,
};

struct library {
	struct elf_object object;
	size_t symbol_count;
	enum library_kind kind;
};

static int unsupported(void)
{
	return fail_with_errno(-EOPNOTSUPP);
}

static void *unsupported_pointer(void)
{
	return fail_with_null(-EOPNOTSUPP);
}

static int unsupported_descriptor(void)
{
	return fail_with_minus_one(-EOPNOTSUPP);
}

/* What replaces the functions that we don't export. A name may begin or end with a wildcard. */
static const struct rule {
	const char *name;
	const void *replacement; /* NULL: the real one runs, since it takes none of our objects */
} rules[] = {
	{"verbs_register_driver_*", NULL},
	{"__verbs_log", NULL},
	{"*_str", NULL},
	/* Providers' commands to the kernel. */
	{"ibv_cmd_*", unsupported},
	{"execute_ioctl", unsupported},
	/* Providers' own calls that don't check whose device they are given. */
	{"mlx4dv_create_qp", unsupported_pointer},
	{"mlx4dv_init_obj", unsupported},
	{"mlx4dv_query_device", unsupported},
	{"mlx4dv_set_context_attr", unsupported},
	{"mlx5dv_devx_obj_import", unsupported_pointer},
	{"mlx5dv_devx_umem_import", unsupported_pointer},
	{"mlx5dv_dr_domain_create", unsupported_pointer},
	{"mlx5dv_var_import", unsupported_pointer},
	{"mlx5dv_vfio_get_events_fd", unsupported_descriptor},
	{"mlx5dv_vfio_process_events", unsupported},
	{"manadv_init_obj", unsupported},
	{"manadv_set_context_attr", unsupported},
};

static struct library ours;

/* fnmatch would not do: it needs a locale and may allocate. */
static bool matches(const char *pattern, const char *name)
{
	size_t fixed = strlen(pattern) - 1;
	size_t length = strlen(name);

	if (pattern[0] == '*')
		return length >= fixed && strcmp(name + length - fixed, pattern + 1) == 0;
	if (pattern[fixed] == '*')
		return strncmp(name, pattern, fixed) == 0;
	return strcmp(name, pattern) == 0;
}

/* A Python wheel's copy has a hash in its name, as in libibverbs-1a2b3c4d.so.1. */
static bool is_library(const struct elf_object *object, const char *stem)
{
	const char *rest;

	if (strncmp(object->name, stem, strlen(stem)) != 0)
		return false;
	rest = object->name + strlen(stem);
	if (rest[0] == '-')
		rest += 1 + strspn(rest + 1, "0123456789abcdef");
	return matches(".so*", rest);
}

/* A new public version of a function has another signature. A new private one seldom has. */
static bool is_compatible(const char *our_version, const char *version)
{
	return strcmp(our_version, version) == 0 || version[0] == '\0' ||
	       (matches(PRIVATE_VERSION "*", our_version) && matches(PRIVATE_VERSION "*", version));
}

/* An empty version matches any. */
static uintptr_t function_of(const struct library *library, const char *name, const char *version)
{
	for (size_t i = 0; i < library->symbol_count; i++) {
		uintptr_t function = elf_object_function(&library->object, i);

		if (function != 0 && strcmp(elf_object_name(&library->object, i), name) == 0 &&
		    is_compatible(elf_object_version(&library->object, i), version))
			return function;
	}
	return 0;
}

/* The address to run in place of a function that the library exports, or the function's own. */
static uintptr_t replacement_of(const struct library *library, size_t symbol)
{
	const char *name = elf_object_name(&library->object, symbol);
	const char *version = elf_object_version(&library->object, symbol);
	uintptr_t real = elf_object_function(&library->object, symbol);
	uintptr_t own = library->kind == LIBRARY_VERBS ? function_of(&ours, name, version) : 0;

	if (library->kind == LIBRARY_RDMACM)
		return rdmacm_wrap(name, real);
	if (own != 0)
		return own;
	for (size_t i = 0; i < RTE_DIM(rules); i++)
		if (matches(rules[i].name, name))
			return rules[i].replacement != NULL ? (uintptr_t)rules[i].replacement
							    : real;
	return library->kind == LIBRARY_PROVIDER ? real : unknown_call_for(name, version);
}

static uintptr_t rebound(const struct library *library, const char *name, uintptr_t address)
{
	for (size_t i = 0; i < library->symbol_count; i++)
		if (elf_object_function(&library->object, i) == address &&
		    strcmp(elf_object_name(&library->object, i), name) == 0)
			return replacement_of(library, i);
	return address;
}

static void rebind_reference(const struct library *library, const struct elf_object *user,
			     const ElfW(Rela) * relocation)
{
	size_t symbol = ELF64_R_SYM(relocation->r_info);
	uintptr_t address = user->base + relocation->r_offset;
	uintptr_t *slot = (uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr) */
	uintptr_t target;

	if (symbol == 0 || address % sizeof(*slot) != 0 ||
	    !elf_object_contains(&library->object, *slot))
		return;
	target = rebound(library, elf_object_name(user, symbol), *slot);
	if (target == *slot || !elf_object_set_writable(user, slot, sizeof(*slot), true))
		return;
	*slot = target;
	elf_object_set_writable(user, slot, sizeof(*slot), false);
}

static int rebind_references(struct dl_phdr_info *info, size_t size, void *library)
{
	struct elf_object user;

	if (!elf_object_read(&user, info))
		return 0;
	for (size_t table = 0; table < RTE_DIM(user.relocations); table++)
		for (size_t i = 0; i < user.relocations[table].count; i++)
			rebind_reference(library, &user, &user.relocations[table].entries[i]);
	return 0;
}

/* The changed symbol table serves lazy binding, dlsym, and objects that are loaded later. */
static void redirect_symbols(const struct library *library)
{
	const struct elf_object *object = &library->object;
	size_t length = library->symbol_count * sizeof(*object->symbols);

	if (!elf_object_set_writable(object, object->symbols, length, true))
		return;
	for (size_t i = 0; i < library->symbol_count; i++)
		if (elf_object_function(object, i) != 0)
			object->symbols[i].st_value = replacement_of(library, i) - object->base;
	elf_object_set_writable(object, object->symbols, length, false);
}

static bool is_redirected(const struct library *library)
{
	for (size_t i = 0; i < library->symbol_count; i++) {
		uintptr_t function = elf_object_function(&library->object, i);

		if (function != 0 && !elf_object_contains(&library->object, function))
			return true;
	}
	return false;
}

/* False for an object that needs no change. */
static bool read_library(struct library *library, const struct dl_phdr_info *info)
{
	struct elf_object *object = &library->object;

	if (!elf_object_read(object, info))
		return false;
	if (is_library(object, "libibverbs"))
		library->kind = LIBRARY_VERBS;
	else if (is_library(object, "librdmacm"))
		library->kind = LIBRARY_RDMACM;
	else if (is_library(object, "libmlx4") || is_library(object, "libmlx5") ||
		 is_library(object, "libmana"))
		library->kind = LIBRARY_PROVIDER;
	else
		return false;
	library->symbol_count = elf_object_symbol_count(object);
	return true;
}

static int is_wrapped_rdmacm(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct library library;

	return read_library(&library, info) && library.kind == LIBRARY_RDMACM &&
	       is_redirected(&library);
}

static int redirect_library(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct library library;

	if (!read_library(&library, info) || is_redirected(&library))
		return 0;
	if (library.kind == LIBRARY_RDMACM) {
		rdmacm_redirect_imports(&library.object);
		/* The wrappers serve one copy. A further copy works without them. */
		if (dl_iterate_phdr(is_wrapped_rdmacm, NULL) != 0)
			return 0;
	}
	dl_iterate_phdr(rebind_references, &library);
	redirect_symbols(&library);
	return 0;
}

/* Looks for the library whose name starts with `stem`. */
struct search {
	const char *stem;
	struct library found;
};

static int find_library(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct search *search = argument;
	struct elf_object *object = &search->found.object;

	if (!elf_object_read(object, info) || !is_library(object, search->stem))
		return 0;
	search->found.symbol_count = elf_object_symbol_count(object);
	return 1;
}

/*
 * librspreload would turn the device's own sockets and epoll sets into rsockets, which need the
 * device. So our calls of the functions that it takes over go straight to the C library.
 */
static void bypass_rspreload(void)
{
	struct search preload = {.stem = "librspreload"};
	struct search libc = {.stem = "libc"};
	struct search port = {.stem = "liburoce-port"};
	bool has_port;

	if (dl_iterate_phdr(find_library, &preload) == 0 ||
	    dl_iterate_phdr(find_library, &libc) == 0)
		return;
	has_port = dl_iterate_phdr(find_library, &port) != 0;
	for (size_t i = 0; i < preload.found.symbol_count; i++) {
		const char *name = elf_object_name(&preload.found.object, i);
		uintptr_t function = 0;

		if (elf_object_function(&preload.found.object, i) != 0)
			function = function_of(&libc.found, name, "");
		if (function == 0)
			continue;
		elf_object_redirect_import(&ours.object, name, function);
		if (has_port)
			elf_object_redirect_import(&port.found.object, name, function);
	}
}

static int find_ours(struct dl_phdr_info *info, size_t size, void *unused)
{
	if (!elf_object_read(&ours.object, info) ||
	    !elf_object_contains(&ours.object, (uintptr_t)&ours))
		return 0;
	ours.symbol_count = elf_object_symbol_count(&ours.object);
	return 1;
}

static int read_load_count(struct dl_phdr_info *info, size_t size, void *count)
{
	*(unsigned long long *)count = info->dlpi_adds;
	return 1;
}

/*
 * The _init of every shared object calls __gmon_start__ if something defines it: after all objects
 * of that dlopen are relocated, before its own constructors, and under the loader's lock. Our
 * dlopen can't do this work, as it must end in a tail call. A program that was built with -pg has
 * its own __gmon_start__, so this is a constructor too.
 */
void redirect_real_libraries(void);
/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes) */
__attribute__((symver("__gmon_start__@@"), used, constructor)) void redirect_real_libraries(void)
{
	static unsigned long long loads_seen;
	unsigned long long loads = 0;

	dl_iterate_phdr(read_load_count, &loads);
	if (loads == loads_seen)
		return;
	loads_seen = loads;
	if (ours.symbol_count == 0)
		dl_iterate_phdr(find_ours, NULL);
	dl_iterate_phdr(redirect_library, NULL);
	bypass_rspreload();
}
