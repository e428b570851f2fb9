/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/checkers.h"

#include <dlfcn.h>
#include <valgrind/memcheck.h>

/* Each is NULL unless the program has that sanitizer. */
#define WEAK(symbol) __asm__(symbol) __attribute__((weak))
void tsan_acquire(void *object) WEAK("__tsan_acquire");
void tsan_release(void *object) WEAK("__tsan_release");
void tsan_begin_ignoring(const char *file, int line) WEAK("AnnotateIgnoreWritesBegin");
void tsan_end_ignoring(const char *file, int line) WEAK("AnnotateIgnoreWritesEnd");
/* Every sanitizer that has its own malloc defines it, also where the runtime is in the program. */
size_t sanitizer_block_size(const void *block) WEAK("__sanitizer_get_allocated_size");
void lsan_add_roots(const void *start, size_t size) WEAK("__lsan_register_root_region");
void lsan_remove_roots(const void *start, size_t size) WEAK("__lsan_unregister_root_region");

/* Where we are built with ThreadSanitizer ourselves, it sees everything, and should. */
static bool tsan_sees_only_a_part(void)
{
#ifdef __SANITIZE_THREAD__
	return false;
#else
	return tsan_acquire != NULL;
#endif
}

const void *checkers_sanitizer_code(void)
{
	return sanitizer_block_size;
}

UNSANITIZED bool checkers_have_function(void (*function)(void))
{
	Dl_info runtime, object;

	return sanitizer_block_size != NULL && dladdr(sanitizer_block_size, &runtime) != 0 &&
	       dladdr(function, &object) != 0 && object.dli_fbase == runtime.dli_fbase;
}

bool checkers_need_locks(void)
{
	return tsan_sees_only_a_part() || RUNNING_ON_VALGRIND;
}

void checkers_acquire(void *lock)
{
	if (tsan_sees_only_a_part())
		tsan_acquire(lock);
	VALGRIND_DISABLE_ERROR_REPORTING;
}

void checkers_release(void *lock)
{
	VALGRIND_ENABLE_ERROR_REPORTING;
	if (tsan_sees_only_a_part())
		tsan_release(lock);
}

void checkers_begin_thread(void)
{
	if (tsan_sees_only_a_part())
		tsan_begin_ignoring(__FILE__, __LINE__);
}

void checkers_end_thread(void)
{
	if (tsan_sees_only_a_part())
		tsan_end_ignoring(__FILE__, __LINE__);
}

void *checkers_tls_table(void)
{
	/* The thread's control block begins with its own address, and that of the second entry. */
	void ***control_block = __builtin_thread_pointer();

	return control_block[1] - 2;
}

void checkers_add_roots(const void *start, size_t size)
{
	if (lsan_add_roots != NULL)
		lsan_add_roots(start, size);
}

void checkers_remove_roots(const void *start, size_t size)
{
	if (lsan_remove_roots != NULL)
		lsan_remove_roots(start, size);
}

void checkers_hide(const void *start, size_t size)
{
	VALGRIND_MAKE_MEM_NOACCESS(start, size);
}

void checkers_reveal(const void *start, size_t size)
{
	VALGRIND_MAKE_MEM_DEFINED(start, size);
}
