/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls that bypass the C library. */
#pragma once

/*
 * Makes a system call that no hook, interposer or sanitizer sees, and leaves errno alone. A failure
 * returns a negative errno.
 */
static inline long raw_syscall6(long number, const long args[6])
{
	register long r10 __asm__("r10") = args[3];
	register long r8 __asm__("r8") = args[4];
	register long r9 __asm__("r9") = args[5];
	long result;

	/*
	 * The nop hides this `syscall` from memory/unmap/patch.c, which searches our own code too
	 * when a sanitizer's runtime is in the same executable.
	 */
	__asm__ volatile("nop; syscall"
			 : "=a"(result)
			 : "a"(number), "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8),
			   "r"(r9)
			 : "rcx", "r11", "memory");
	return result;
}

/* Like raw_syscall6, with one to six arguments. */
#define raw_syscall(number, ...) raw_syscall6(number, (const long[6]){__VA_ARGS__})
