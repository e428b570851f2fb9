/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Redirects system calls to the hooks. free() reaches the kernel through no symbol that a library
 * could interpose, so the code itself is patched. An instruction at or before the system call
 * becomes a jump to a stub, which leads to syscall_hook_entry.
 *
 * UCX, libfabric and Open MPI overwrite the starts of the same functions, before us or after. They
 * then call syscall(), which is patched too, so neither side misses anything.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <valgrind/valgrind.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "base/message.h"
#include "base/raw_syscall.h"
#include "memory/unmap/hooks_private.h"
#include "memory/unmap/patch.h"

#define STUBS_SIZE PAGE_BYTES
#define STUBS_PROTECTION (PROT_READ | PROT_EXEC)
/* The places, on each side of the code, at which a page for stubs is sought. */
#define SEARCH_STEPS UINT64_C(512)

static pthread_mutex_t patch_lock = PTHREAD_MUTEX_INITIALIZER;

static int protect(void *start, size_t length, int protection)
{
	uintptr_t first = RTE_ALIGN_FLOOR((uintptr_t)start, PAGE_BYTES);

	return raw_syscall(SYS_mprotect, first, (uintptr_t)start + length - first, protection);
}

/* Maps a page that a jump from the text can reach, trying below and above it in turn. */
static uint8_t *map_stubs(const struct text *text)
{
	for (uint64_t step = 2; step < 2 * SEARCH_STEPS; step++) {
		uint64_t distance = step / 2 * (patch_jump_reach / SEARCH_STEPS);
		uintptr_t below = (uintptr_t)text->start - distance;
		uintptr_t above = (uintptr_t)text->end + distance;
		uintptr_t hint = RTE_ALIGN_FLOOR(step % 2 == 0 ? below : above, PAGE_BYTES);
		long page = raw_syscall(SYS_mmap, hint, STUBS_SIZE, STUBS_PROTECTION,
					MAP_PRIVATE | MAP_ANONYMOUS, -1);

		if (page < 0)
			return NULL;
		if (RTE_MAX(page + STUBS_SIZE, (uintptr_t)text->end) -
			    RTE_MIN((uintptr_t)page, (uintptr_t)text->start) <
		    patch_jump_reach)
			return (uint8_t *)page;
		raw_syscall(SYS_munmap, page, STUBS_SIZE);
	}
	return NULL;
}

/* Writes code as a debugger does. This works where no page may be both writable and executable. */
static int write_through_proc(uint8_t *site, const void *bytes, size_t length)
{
	long descriptor =
		raw_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC);
	long result;

	if (descriptor < 0)
		return descriptor;
	result = raw_syscall(SYS_pwrite64, descriptor, (long)bytes, length, (long)site);
	raw_syscall(SYS_close, descriptor);
	return result < 0 ? result : 0;
}

UNSANITIZED int patch_write_code(uint8_t *code, const void *bytes, size_t length, int protection)
{
	if (protect(code, length, protection | PROT_WRITE) != 0)
		return write_through_proc(code, bytes, length);
	if (length == sizeof(uint16_t))
		*(volatile uint16_t *)code = *(const unaligned_uint16_t *)bytes;
	else if (length == sizeof(uint32_t))
		*(volatile uint32_t *)code = *(const unaligned_uint32_t *)bytes;
	else
		for (size_t i = 0; i < length; i++)
			((volatile uint8_t *)code)[i] = ((const uint8_t *)bytes)[i];
	__builtin___clear_cache((char *)code, (char *)code + length);
	VALGRIND_DISCARD_TRANSLATIONS(code, length);
	return protect(code, length, protection);
}

static int patch_site(struct text *text, struct patch_site site)
{
	uint8_t code[STUB_SIZE];
	uint8_t *stub;
	int error;

	if (text->stubs == NULL || text->stubs_used + STUB_SIZE > STUBS_SIZE) {
		text->stubs = map_stubs(text);
		text->stubs_used = 0;
		if (text->stubs == NULL)
			return -ENOMEM;
	}
	stub = text->stubs + text->stubs_used;
	text->stubs_used += STUB_SIZE;
	error = patch_write_code(stub, code, patch_make_stub(code, stub, site), STUBS_PROTECTION);
	if (error != 0)
		return error;
	return patch_write_jump(text, site, stub);
}

static int patch_text(struct text *text)
{
	struct patch_site site = {0};
	int error = 0;

	while (error == 0 && patch_find_next(text, &site))
		error = patch_site(text, site);
	return error;
}

/*
 * Whether the text is the C library's, the loader's, UCX's memory hooks or a sanitizer's. Other
 * code is left alone: it may run on stacks that have no room for a hook, as Go's does, and
 * searching all of a large program would take long.
 */
static bool manages_memory(const char *path, const struct text *text)
{
	static const char *const prefixes[] = {"libc.so", "ld-linux", "libucm.so"};
	const uint8_t *sanitizer = checkers_sanitizer_code();
	const char *name = basename(path);

	for (size_t i = 0; i < RTE_DIM(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return sanitizer >= text->start && sanitizer < text->end;
}

static int patch_library(struct dl_phdr_info *library, size_t size, void *unused)
{
	for (unsigned int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
		uint8_t *start = (uint8_t *)(library->dlpi_addr + segment->p_vaddr);
		struct text text = {.start = start, .end = start + segment->p_filesz};
		int error;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    !manages_memory(library->dlpi_name, &text))
			continue;
		text.protection = patch_code_protection(library);
		error = patch_text(&text);
		if (error != 0)
			return error;
	}
	return 0;
}

static void patch_atfork_child(void)
{
	pthread_mutex_init(&patch_lock, NULL);
	tracker_atfork_child();
}

static int patch_namespace(struct link_map *map)
{
	for (; map != NULL; map = map->l_next) {
		struct dl_phdr_info library = {.dlpi_addr = map->l_addr, .dlpi_name = map->l_name};
		int count = dlinfo(map, RTLD_DI_PHDR, &library.dlpi_phdr);
		int error;

		library.dlpi_phnum = RTE_MAX(count, 0);
		error = patch_library(&library, sizeof(library), NULL);
		if (error != 0)
			return error;
	}
	return 0;
}

/*
 * dl_iterate_phdr lists only its caller's namespace, but its lock keeps the lists of dlmopen's
 * namespaces still too. So this callback walks those lists, and then ends the iteration.
 */
static int patch_other_namespaces(struct dl_phdr_info *first, size_t size, void *result)
{
	const struct r_debug_extended *space = (const struct r_debug_extended *)&_r_debug;
	int *error = result;

	/* `r_next` exists from version 2 on. */
	while (*error == 0 && space->base.r_version >= 2 && space->r_next != NULL) {
		space = space->r_next;
		*error = patch_namespace(space->base.r_map);
	}
	return 1;
}

static void register_atfork(void)
{
	pthread_atfork(NULL, NULL, patch_atfork_child);
}

void hooks_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static bool has_failed;
	int error = 0;

	pthread_once(&once, register_atfork);
	pthread_mutex_lock(&patch_lock);
	if (hooks_test_and_clear_new_code() && !has_failed) {
		error = dl_iterate_phdr(patch_library, NULL);
		dl_iterate_phdr(patch_other_namespaces, &error);
	}
	if (error != 0)
		has_failed = true;
	pthread_mutex_unlock(&patch_lock);
	if (error != 0)
		message_print("uroce",
			      "can't hook munmap: %s. Deregister memory before it is freed, or let "
			      "this process change its code",
			      strerrordesc_np(-error));
}
