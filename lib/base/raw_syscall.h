/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls that bypass the C library. */
#pragma once

/*
 * Makes a system call that no hook, interposer or sanitizer sees, and leaves errno alone. A failure
 * returns a negative errno.
 */
static inline long raw_syscall6(long number, const long args[6])
{
#ifdef __x86_64__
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
#else
	/* The loads come first, since a sanitizer's check of one is a call and uses registers. */
	const long a = args[0], b = args[1], c = args[2], d = args[3], e = args[4], f = args[5];
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	register long x8 __asm__("x8") = number;

	/* The nop does the same job here. */
	__asm__ volatile("nop; svc #0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return x0;
#endif
}

/* Like raw_syscall6, with one to six arguments. */
#define raw_syscall(number, ...) raw_syscall6(number, (const long[6]){__VA_ARGS__})
