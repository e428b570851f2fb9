/* SPDX-License-Identifier: BSD-3-Clause */
/* The assembly that leads from a patched `syscall` instruction to its hook in C, and back. */
#include "memory/unmap/hooks_private.h"

/*
 * A stub jumps here with the address of its `syscall` in rcx. This returns to that instruction, or
 * past it if a hook has made the call.
 *
 * `syscall` clobbers rcx and r11, so both are free to use. The frame of 192 bytes skips the
 * caller's red zone of 128, and has the six arguments, which the hook gets as its array, then rbp
 * and rcx. The .cfi directives let a thread be cancelled inside fallocate.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
	".globl syscall_hook_entry\n"
	".hidden syscall_hook_entry\n"
	".type syscall_hook_entry, @function\n"
	"syscall_hook_entry:\n"
	"	.cfi_startproc\n"
	"	.cfi_def_cfa %rsp, 0\n"
	"	.cfi_register %rip, %rcx\n"
	"	endbr64\n"
	"	cmp $" TEXT(HOOKED_SYSCALLS_END) ", %rax\n"
	"	jae 1f\n"
	"	lea syscall_hooks(%rip), %r11\n"
	"	mov (%r11, %rax, 8), %r11\n"
	"	test %r11, %r11\n"
	"	jz 1f\n"
	"	lea -192(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset 192\n"
	"	mov %rdi, 0(%rsp)\n"
	"	mov %rsi, 8(%rsp)\n"
	"	mov %rdx, 16(%rsp)\n"
	"	mov %r10, 24(%rsp)\n"
	"	mov %r8, 32(%rsp)\n"
	"	mov %r9, 40(%rsp)\n"
	"	mov %rbp, 48(%rsp)\n"
	"	mov %rcx, 56(%rsp)\n"
	"	.cfi_offset %rbp, -144\n"
	"	.cfi_offset %rip, -136\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	mov %rsp, %rdi\n"
	"	and $-16, %rsp\n"
	"	call *%r11\n"
	"	mov %rbp, %rsp\n"
	"	.cfi_def_cfa_register %rsp\n"
	"	mov 0(%rsp), %rdi\n"
	"	mov 8(%rsp), %rsi\n"
	"	mov 16(%rsp), %rdx\n"
	"	mov 24(%rsp), %r10\n"
	"	mov 32(%rsp), %r8\n"
	"	mov 40(%rsp), %r9\n"
	"	mov 48(%rsp), %rbp\n"
	"	mov 56(%rsp), %rcx\n"
	"	lea 192(%rsp), %rsp\n"
	"	.cfi_def_cfa_offset 0\n"
	"	.cfi_restore %rbp\n"
	"	.cfi_register %rip, %rcx\n"
	"	add $2, %rcx\n"
	"1:	jmp *%rcx\n"
	"	.cfi_endproc\n"
	".size syscall_hook_entry, . - syscall_hook_entry\n"
	".popsection");
/* clang-format on */
