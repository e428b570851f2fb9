/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls the interfaces of valgrind and the sanitizers, if the program runs under one. */
#include "base/checkers.h"

#include <dlfcn.h>
#include <valgrind/memcheck.h>

/* Each of these functions is NULL unless the program has its sanitizer. */
#define WEAK(symbol) __asm__(symbol) __attribute__((weak))
void tsan_acquire(void *object) WEAK("__tsan_acquire");
void tsan_release(void *object) WEAK("__tsan_release");
void tsan_begin_ignoring(const char *file, int line) WEAK("AnnotateIgnoreWritesBegin");
void tsan_end_ignoring(const char *file, int line) WEAK("AnnotateIgnoreWritesEnd");
/* Every sanitizer with a malloc of its own defines this, so its address locates the runtime. */
size_t sanitizer_block_size(const void *block) WEAK("__sanitizer_get_allocated_size");
void lsan_add_roots(const void *start, size_t size) WEAK("__lsan_register_root_region");
void lsan_remove_roots(const void *start, size_t size) WEAK("__lsan_unregister_root_region");

/* Whether the program has ThreadSanitizer and this library does not, which hides our atomics. */
static bool tsan_needs_annotations(void)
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

bool checkers_track_definedness(void)
{
	return RUNNING_ON_VALGRIND;
}

bool checkers_need_locks(void)
{
	return tsan_needs_annotations() || RUNNING_ON_VALGRIND;
}

void checkers_acquire(void *lock)
{
	if (tsan_needs_annotations())
		tsan_acquire(lock);
	VALGRIND_DISABLE_ERROR_REPORTING;
}

void checkers_release(void *lock)
{
	VALGRIND_ENABLE_ERROR_REPORTING;
	if (tsan_needs_annotations())
		tsan_release(lock);
}

void checkers_begin_thread(void)
{
	if (tsan_needs_annotations())
		tsan_begin_ignoring(__FILE__, __LINE__);
}

void checkers_end_thread(void)
{
	if (tsan_needs_annotations())
		tsan_end_ignoring(__FILE__, __LINE__);
}

void *checkers_tls_table(void)
{
	/* One word of glibc's thread control block points two words into the table. */
	void ***control_block = __builtin_thread_pointer();

#ifdef __x86_64__
	return control_block[1] - 2;
#else
	return control_block[0] - 2;
#endif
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
