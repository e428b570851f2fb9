/* SPDX-License-Identifier: BSD-3-Clause */
/* The assembly that leads from a patched `svc` instruction to its hook in C, and back. */
#include "memory/unmap/hooks_private.h"

/*
 * A stub calls this after it has pushed 32 bytes with x16, x17 and x30, and has put the address
 * after its `svc` in x17. On return x16 says whether a hook has made the call. Like `svc`, this
 * changes no other register than x0, nor the flags. The saved x0 to x5 are the hook's array.
 *
 * The .cfi directives let a thread be cancelled inside fallocate. They leave out the stub, which
 * has none, and name x17 as the return address, because the patched function may still need its
 * x30.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
	".globl syscall_hook_entry\n"
	".hidden syscall_hook_entry\n"
	".type syscall_hook_entry, %function\n"
	".balign 4\n"
	"syscall_hook_entry:\n"
	"	.cfi_startproc\n"
	"	.cfi_return_column x17\n"
	"	.cfi_def_cfa sp, 32\n"
	"	.cfi_offset x30, -16\n"
	"	bti c\n"
	"	stp x29, x30, [sp, #-176]!\n"
	"	.cfi_def_cfa_offset 208\n"
	"	.cfi_offset x29, -208\n"
	"	mov x29, sp\n"
	"	stp x0, x1, [sp, #16]\n"
	"	stp x2, x3, [sp, #32]\n"
	"	stp x4, x5, [sp, #48]\n"
	"	stp x6, x7, [sp, #64]\n"
	"	stp x8, x9, [sp, #80]\n"
	"	stp x10, x11, [sp, #96]\n"
	"	stp x12, x13, [sp, #112]\n"
	"	stp x14, x15, [sp, #128]\n"
	"	stp x17, x18, [sp, #144]\n"
	"	.cfi_offset x17, -64\n"
	"	mrs x9, nzcv\n"
	"	str x9, [sp, #160]\n"
	"	mov x16, #0\n"
	"	cmp x8, #" TEXT(HOOKED_SYSCALLS_END) "\n"
	"	b.hs 1f\n"
	"	adrp x9, syscall_hooks\n"
	"	add x9, x9, :lo12:syscall_hooks\n"
	"	ldr x16, [x9, x8, lsl #3]\n"
	"	cbz x16, 1f\n"
	"	add x0, sp, #16\n"
	"	blr x16\n"
	"	str x0, [sp, #16]\n"
	"	mov x16, #1\n"
	"1:	ldr x9, [sp, #160]\n"
	"	msr nzcv, x9\n"
	"	ldp x0, x1, [sp, #16]\n"
	"	ldp x2, x3, [sp, #32]\n"
	"	ldp x4, x5, [sp, #48]\n"
	"	ldp x6, x7, [sp, #64]\n"
	"	ldp x8, x9, [sp, #80]\n"
	"	ldp x10, x11, [sp, #96]\n"
	"	ldp x12, x13, [sp, #112]\n"
	"	ldp x14, x15, [sp, #128]\n"
	"	ldp x17, x18, [sp, #144]\n"
	"	.cfi_restore x17\n"
	"	ldp x29, x30, [sp], #176\n"
	"	.cfi_restore x29\n"
	"	.cfi_def_cfa_offset 32\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size syscall_hook_entry, . - syscall_hook_entry\n"
	".popsection");
/* clang-format on */
