/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Leads system calls to the hooks. free() reaches the kernel through no symbol that a library could
 * take over, so the code itself is changed: the 5-byte instruction that comes before a `syscall`
 * becomes a jump to a stub, which repeats it and goes on to syscall_hook_entry.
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
#include "memory/unmap/hooks.h"
#include "memory/unmap/tracker.h"

#define JUMP_LENGTH 5
#define OP_JUMP 0xe9
#define OP_LOAD_EAX 0xb8
/* Of the moves that a compiler may put between the call's number and the `syscall`. */
#define MAX_GAP 12
#define STUB_SIZE 48
#define STUBS_SIZE PAGE_BYTES
/* A jump reaches 2 GiB. */
#define SEARCH_STEP (UINT64_C(4) << 20)
#define SEARCH_STEPS 256

/* One library's executable segment. */
struct text {
	uint8_t *start;
	uint8_t *end;
	uint8_t *stubs; /* made at first need */
	size_t stubs_used;
};

static pthread_mutex_t patching = PTHREAD_MUTEX_INITIALIZER;

static bool is_register_move(const uint8_t *code, size_t length)
{
	if (length == 3 && (*code++ & 0xf0) != 0x40)
		return false;
	/* mov or xor, between registers, whose target is not rax. */
	return (code[0] == 0x89 || code[0] == 0x31) && code[1] >= 0xc0 &&
	       ((code[1] & 7) != 0 || (length == 3 && (code[-1] & 1)));
}

static bool loads_hooked_number(const uint8_t *code)
{
	uint32_t number;

	memcpy(&number, code + 1, sizeof(number));
	return code[0] == OP_LOAD_EAX && number < HOOKED_SYSCALLS_END &&
	       syscall_hooks[number] != NULL;
}

/* The instruction to replace for the `syscall` at `call`, or NULL. */
static uint8_t *find_place(uint8_t *call)
{
	/* How syscall() takes its last argument from the stack. */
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

/* A free page that a jump from the text can reach. */
static uint8_t *map_stubs(const struct text *text)
{
	for (uint64_t step = 2; step < SEARCH_STEPS; step++) {
		uint64_t distance = step / 2 * SEARCH_STEP;
		uintptr_t hint = RTE_ALIGN_FLOOR(step % 2 ? (uintptr_t)text->end + distance
							  : (uintptr_t)text->start - distance,
						 PAGE_BYTES);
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

/* As a debugger does. This works where no page may be both writable and executable. */
static int write_through_proc(uint8_t *place, const void *bytes, size_t length)
{
	long result =
		raw_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/mem", O_WRONLY | O_CLOEXEC);
	long descriptor = result;

	if (descriptor < 0)
		return descriptor;
	result = raw_syscall(SYS_pwrite64, descriptor, (long)bytes, length, (long)place);
	raw_syscall(SYS_close, descriptor);
	return result < 0 ? result : 0;
}

/* Two bytes are stored at once. */
UNSANITIZED static int write_code(uint8_t *place, const uint8_t *bytes, size_t length)
{
	if (protect(place, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
		return write_through_proc(place, bytes, length);
	if (length == sizeof(uint16_t))
		*(volatile uint16_t *)place = bytes[0] | bytes[1] << 8;
	else
		for (size_t i = 0; i < length; i++)
			((volatile uint8_t *)place)[i] = bytes[i];
	VALGRIND_DISCARD_TRANSLATIONS(place, length);
	return protect(place, length, PROT_READ | PROT_EXEC);
}

static int write_stub(uint8_t *stub, const uint8_t *place, const uint8_t *call)
{
	static const uint8_t load_rcx[] = {0x48, 0xb9};
	static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
	void (*entry)(void) = syscall_hook_entry;
	uint8_t code[STUB_SIZE];
	uint8_t *end = mempcpy(code, place, call - place);

	end = mempcpy(end, load_rcx, sizeof(load_rcx));
	end = mempcpy(end, &call, sizeof(call));
	end = mempcpy(end, jump_through_next_word, sizeof(jump_through_next_word));
	end = mempcpy(end, &entry, sizeof(entry));
	return write_code(stub, code, end - code);
}

/* Another thread may get there meanwhile. It then spins on a jump to itself. */
static int write_jump(uint8_t *place, const uint8_t *target)
{
	static const uint8_t spin[] = {0xeb, 0xfe};
	uint32_t distance = target - (place + JUMP_LENGTH);
	uint8_t jump[JUMP_LENGTH] = {OP_JUMP};
	int error = write_code(place, spin, sizeof(spin));

	memcpy(&jump[1], &distance, sizeof(distance));
	if (error == 0)
		error = write_code(place + sizeof(spin), jump + sizeof(spin),
				   sizeof(jump) - sizeof(spin));
	return error ?: write_code(place, jump, sizeof(spin));
}

static int patch(struct text *text, uint8_t *place, const uint8_t *call)
{
	uint8_t *stub;

	if (text->stubs == NULL || text->stubs_used + STUB_SIZE > STUBS_SIZE) {
		text->stubs = map_stubs(text);
		text->stubs_used = 0;
		if (text->stubs == NULL)
			return -ENOMEM;
	}
	stub = text->stubs + text->stubs_used;
	text->stubs_used += STUB_SIZE;
	return write_stub(stub, place, call) ?: write_jump(place, stub);
}

static int patch_text(struct text *text)
{
	uint8_t *last = text->start + MAX_GAP + JUMP_LENGTH + 1;

	/* `syscall` is 0f 05. memmem would take several times as long. */
	for (; last < text->end && (last = memchr(last, 0x05, text->end - last)) != NULL; last++) {
		uint8_t *call = last - 1;
		uint8_t *place = *call == 0x0f ? find_place(call) : NULL;
		int error = place != NULL ? patch(text, place, call) : 0;

		if (error != 0)
			return error;
	}
	return 0;
}

/*
 * Other code is left alone: it may run on stacks that have no room for a hook, as Go's does, and
 * reading all of a large program would take long.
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

static void after_fork_in_child(void)
{
	pthread_mutex_init(&patching, NULL);
	tracker_after_fork();
}

/* dl_iterate_phdr knows only its caller's namespace, but it does keep the other lists still. */
static int patch_other_namespaces(struct dl_phdr_info *first, size_t size, void *error)
{
	const struct r_debug_extended *space = (const struct r_debug_extended *)&_r_debug;
	int *result = error;

	while (space->base.r_version >= 2 && (space = space->r_next) != NULL)
		for (struct link_map *map = space->base.r_map; map != NULL && *result == 0;
		     map = map->l_next) {
			struct dl_phdr_info library = {.dlpi_addr = map->l_addr,
						       .dlpi_name = map->l_name};
			int count = dlinfo(map, RTLD_DI_PHDR, &library.dlpi_phdr);

			library.dlpi_phnum = RTE_MAX(count, 0);
			*result = patch_library(&library, sizeof(library), NULL);
		}
	return 1;
}

static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

void hooks_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static bool has_failed;
	int error = 0;

	pthread_once(&once, prepare_for_forks);
	pthread_mutex_lock(&patching);
	if (hooks_take_new_code() && !has_failed) {
		error = dl_iterate_phdr(patch_library, NULL);
		dl_iterate_phdr(patch_other_namespaces, &error);
	}
	has_failed |= error != 0;
	pthread_mutex_unlock(&patching);
	if (error != 0)
		message_print("uroce",
			      "can't hook munmap: %s. Deregister memory before it is freed, or let "
			      "this process change its code",
			      strerrordesc_np(-error));
}
