/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Redirects system calls to the hooks. free() reaches the kernel through no symbol that a library
 * could interpose, so the code itself is patched. The patch site, a 5-byte instruction before a
 * `syscall`, becomes a jump to a stub. The stub repeats the instructions from the site up to the
 * `syscall`, and jumps to syscall_hook_entry.
 *
 * UCX, libfabric and Open MPI overwrite the starts of the same functions, before us or after. They
 * then call syscall(), which is patched too, so neither side misses anything.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <valgrind/valgrind.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "base/message.h"
#include "base/raw_syscall.h"
#include "memory/unmap/hooks_private.h"

#define JUMP_LENGTH 5
#define OP_JUMP 0xe9
#define OP_LOAD_EAX 0xb8
#define OP_MOV 0x89
#define OP_XOR 0x31
#define OP_SYSCALL_FIRST 0x0f
#define OP_SYSCALL_SECOND 0x05
#define REX 0x40
#define REX_MASK 0xf0
#define REX_B 0x01
#define MODRM_REGISTERS 0xc0 /* both operands are registers */
#define MODRM_TARGET_MASK 0x07
/* The most bytes of register moves between the load of the call's number and the `syscall`. */
#define MAX_GAP 12
#define STUB_SIZE 48
#define STUBS_SIZE PAGE_BYTES
/* A jump reaches 2 GiB, so a page for stubs is sought within 512 MiB of the code. */
#define SEARCH_STEP (UINT64_C(4) << 20)
#define SEARCH_STEPS 256

/* One library's executable segment. */
struct text {
	uint8_t *start;
	uint8_t *end;
	uint8_t *stubs; /* a page that is mapped at first need */
	size_t stubs_used;
};

static pthread_mutex_t patch_lock = PTHREAD_MUTEX_INITIALIZER;

/* Whether these 2 or 3 bytes are a mov or an xor between registers that leaves rax alone. */
static bool is_register_move(const uint8_t *code, size_t length)
{
	uint8_t rex = 0;
	uint8_t opcode, modrm;

	if (length == 3) {
		rex = *code++;
		if ((rex & REX_MASK) != REX)
			return false;
	}
	opcode = code[0];
	modrm = code[1];
	if ((opcode != OP_MOV && opcode != OP_XOR) || modrm < MODRM_REGISTERS)
		return false;
	/* Target 0 is rax, or with REX.B r8. */
	return (modrm & MODRM_TARGET_MASK) != 0 || (rex & REX_B);
}

static bool loads_hooked_number(const uint8_t *code)
{
	uint32_t number;

	memcpy(&number, code + 1, sizeof(number));
	return code[0] == OP_LOAD_EAX && number < HOOKED_SYSCALLS_END &&
	       syscall_hooks[number] != NULL;
}

/* Returns the instruction to replace for the `syscall` at `call`, or NULL. */
static uint8_t *find_patch_site(uint8_t *call)
{
	/* mov 8(%rsp), %r9: with this, the C library's syscall() loads its last argument. */
	static const uint8_t load_r9[JUMP_LENGTH] = {0x4c, 0x8b, 0x4c, 0x24, 0x08};

	if (memcmp(call - JUMP_LENGTH, load_r9, JUMP_LENGTH) == 0)
		return call - JUMP_LENGTH;
	for (uint8_t *end = call; call - end <= MAX_GAP;) {
		if (loads_hooked_number(end - JUMP_LENGTH))
			return end - JUMP_LENGTH;
		if (is_register_move(end - 3, 3))
			end -= 3;
		else if (is_register_move(end - 2, 2))
			end -= 2;
		else
			break;
	}
	return NULL;
}

static int protect(void *start, size_t length, int protection)
{
	uintptr_t first = RTE_ALIGN_FLOOR((uintptr_t)start, PAGE_BYTES);

	return raw_syscall(SYS_mprotect, first, (uintptr_t)start + length - first, protection);
}

/* Maps a page that a jump from the text can reach, trying below and above it in turn. */
static uint8_t *map_stubs(const struct text *text)
{
	for (uint64_t step = 2; step < SEARCH_STEPS; step++) {
		uint64_t distance = step / 2 * SEARCH_STEP;
		uintptr_t below = (uintptr_t)text->start - distance;
		uintptr_t above = (uintptr_t)text->end + distance;
		uintptr_t hint = RTE_ALIGN_FLOOR(step % 2 == 0 ? below : above, PAGE_BYTES);
		long page = raw_syscall(SYS_mmap, hint, STUBS_SIZE, PROT_READ | PROT_EXEC,
					MAP_PRIVATE | MAP_ANONYMOUS, -1);

		if (page < 0)
			return NULL;
		if (labs(page - (long)text->start) < INT32_MAX / 2)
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

/* A `length` of 2 is written with one store, which write_jump relies on. */
UNSANITIZED static int write_code(uint8_t *site, const uint8_t *bytes, size_t length)
{
	if (protect(site, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return write_through_proc(site, bytes, length);
	if (length == sizeof(uint16_t))
		*(volatile uint16_t *)site = bytes[0] | bytes[1] << 8;
	else
		for (size_t i = 0; i < length; i++)
			((volatile uint8_t *)site)[i] = bytes[i];
	VALGRIND_DISCARD_TRANSLATIONS(site, length);
	return protect(site, length, PROT_READ | PROT_EXEC);
}

static int write_stub(uint8_t *stub, const uint8_t *site, const uint8_t *call)
{
	static const uint8_t load_rcx[] = {0x48, 0xb9}; /* movabs $call, %rcx */
	static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
	void (*entry)(void) = syscall_hook_entry;
	uint8_t code[STUB_SIZE];
	uint8_t *end = mempcpy(code, site, call - site);

	end = mempcpy(end, load_rcx, sizeof(load_rcx));
	end = mempcpy(end, &call, sizeof(call));
	end = mempcpy(end, jump_through_next_word, sizeof(jump_through_next_word));
	end = mempcpy(end, &entry, sizeof(entry));
	return write_code(stub, code, end - code);
}

/*
 * Another thread may reach the site while it is half written. So the site first becomes a 2-byte
 * jump to itself, on which that thread spins, and those two bytes are replaced last.
 */
static int write_jump(uint8_t *site, const uint8_t *target)
{
	static const uint8_t spin[] = {0xeb, 0xfe};
	uint32_t distance = target - (site + JUMP_LENGTH);
	uint8_t jump[JUMP_LENGTH] = {OP_JUMP};
	int error;

	memcpy(&jump[1], &distance, sizeof(distance));
	error = write_code(site, spin, sizeof(spin));
	if (error != 0)
		return error;
	error = write_code(site + sizeof(spin), jump + sizeof(spin), sizeof(jump) - sizeof(spin));
	if (error != 0)
		return error;
	return write_code(site, jump, sizeof(spin));
}

static int patch_site(struct text *text, uint8_t *site, const uint8_t *call)
{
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
	error = write_stub(stub, site, call);
	if (error != 0)
		return error;
	return write_jump(site, stub);
}

static int patch_text(struct text *text)
{
	/* find_patch_site looks back from a `syscall`, so the search starts that far in. */
	uint8_t *next = text->start + MAX_GAP + JUMP_LENGTH + 1;

	while (next < text->end) {
		/* memmem for both bytes would take several times as long. */
		uint8_t *second = memchr(next, OP_SYSCALL_SECOND, text->end - next);
		uint8_t *call, *site;
		int error;

		if (second == NULL)
			break;
		next = second + 1;
		call = second - 1;
		if (*call != OP_SYSCALL_FIRST)
			continue;
		site = find_patch_site(call);
		if (site == NULL)
			continue;
		error = patch_site(text, site, call);
		if (error != 0)
			return error;
	}
	return 0;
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
