/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The patches for arm64. An `svc` becomes a branch to a stub, which calls syscall_hook_entry and
 * branches back. The architecture lets those two instructions replace each other under a running
 * thread, and a direct branch needs no landing pad for BTI.
 *
 * In syscall(), the move before the `svc` is replaced instead. Threads sleep in that `svc`, and a
 * debugger or a signal handler could not unwind them from a stub.
 */
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "base/barrier.h"
#include "base/checkers.h"
#include "memory/unmap/hooks_private.h"
#include "memory/unmap/patch.h"

#define OP_SVC 0xd4000001U
#define OP_NOP 0xd503201fU
#define OP_BRANCH 0x14000000U
#define BRANCH_DISTANCE_MASK 0x03ffffffU
/* mov x6, x7: with this, the C library's syscall() moves its last argument. */
#define OP_MOVE_X6_X7 0xaa0703e6U
/* mov w8, #NUMBER. The top bit would make it x8. */
#define OP_LOAD_W8 0x52800008U
#define LOAD_W8_MASK 0x7fe0001fU
#define LOAD_NUMBER_SHIFT 5
/* The most instructions from the load of the call's number to the `svc`. */
#define MAX_GAP 24

struct stub {
	uint32_t replaced;
	uint32_t call_entry[8];
	uint32_t after_hook;
	uint32_t pop;
	uint32_t without_hook[2];
	uint32_t padding;
	void (*entry)(void);
	const uint8_t *after_call;
};

_Static_assert(sizeof(struct stub) == STUB_SIZE, "a stub fits, and its addresses are aligned");

const uint64_t patch_jump_reach = UINT64_C(128) << 20;

/* Whether the note of a PT_GNU_PROPERTY segment asks for branch target identification. */
UNSANITIZED static bool asks_for_bti(const ElfW(Nhdr) * note)
{
	/* Each property has a type, the size of its data, and that data, padded to 8 bytes. */
	const uint32_t *property = RTE_PTR_ADD(note + 1, sizeof(ELF_NOTE_GNU));
	const uint32_t *end = RTE_PTR_ADD(property, note->n_descsz);

	for (; property < end; property += 2 + RTE_ALIGN_CEIL(property[1], 8) / sizeof(*property))
		if (property[0] == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
			return property[2] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
	return false;
}

int patch_code_protection(const struct dl_phdr_info *library)
{
	for (unsigned int i = 0; i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_GNU_PROPERTY && (getauxval(AT_HWCAP2) & HWCAP2_BTI) &&
		    asks_for_bti((const void *)(library->dlpi_addr + segment->p_vaddr)))
			return PROT_READ | PROT_EXEC | PROT_BTI;
	}
	return PROT_READ | PROT_EXEC;
}

/* A wrong guess does no harm, since syscall_hook_entry goes by the number in x8. */
UNSANITIZED static bool has_hooked_number(const uint32_t *call)
{
	for (const uint32_t *before = call - 1; call - before <= MAX_GAP && *before != OP_SVC;
	     before--) {
		uint16_t number = *before >> LOAD_NUMBER_SHIFT;

		if ((*before & LOAD_W8_MASK) == OP_LOAD_W8)
			return number < HOOKED_SYSCALLS_END && syscall_hooks[number] != NULL;
	}
	return false;
}

/* The text has the library's constants too, between which AddressSanitizer forbids loads. */
UNSANITIZED bool patch_find_next(const struct text *text, struct patch_site *site)
{
	uint32_t *call =
		site->call != NULL ? (uint32_t *)site->call + 1 : (uint32_t *)text->start + MAX_GAP;

	for (; (uint8_t *)(call + 1) <= text->end; call++) {
		/* raw_syscall6 has a nop there. */
		if (*call != OP_SVC || call[-1] == OP_NOP)
			continue;
		*site = (struct patch_site){(uint8_t *)call, (uint8_t *)call};
		if (call[-1] == OP_MOVE_X6_X7) {
			site->replaced -= sizeof(*call);
			return true;
		}
		if (has_hooked_number(call))
			return true;
	}
	return false;
}

static uint32_t branch(const uint8_t *from, const uint8_t *to)
{
	return OP_BRANCH | ((uint32_t)(to - from) / sizeof(uint32_t) & BRANCH_DISTANCE_MASK);
}

size_t patch_make_stub(uint8_t code[STUB_SIZE], const uint8_t *address, struct patch_site site)
{
	const uint8_t *without_hook = address + offsetof(struct stub, without_hook);
	const uint8_t *after_call = site.call + sizeof(uint32_t);
	bool keeps_call = site.replaced != site.call;
	const struct stub stub = {
		.replaced = keeps_call ? OP_MOVE_X6_X7 : OP_NOP,
		.call_entry =
			{
				0xa9be47f0, /* stp x16, x17, [sp, #-32]! */
				0xf9000bfe, /* str x30, [sp, #16] */
				0x58000170, /* ldr x16, entry */
				0x58000191, /* ldr x17, after_call */
				0xd63f0200, /* blr x16 */
				0xf9400bfe, /* ldr x30, [sp, #16] */
				0xb4000070, /* cbz x16, pop */
				0xa8c247f0, /* ldp x16, x17, [sp], #32 */
			},
		.after_hook = branch(address + offsetof(struct stub, after_hook), after_call),
		.pop = 0xa8c247f0, /* ldp x16, x17, [sp], #32 */
		.without_hook =
			{
				keeps_call ? branch(without_hook, site.call) : OP_SVC,
				branch(without_hook + sizeof(uint32_t), after_call),
			},
		.entry = syscall_hook_entry,
		.after_call = after_call,
	};

	memcpy(code, &stub, sizeof(stub));
	return sizeof(stub);
}

/* The return from a barrier's interrupt makes each other thread fetch its instructions anew. */
int patch_write_jump(const struct text *text, struct patch_site site, const uint8_t *stub)
{
	uint32_t jump = branch(site.replaced, stub);
	int error;

	barrier_prepare();
	barrier_heavy();
	error = patch_write_code(site.replaced, &jump, sizeof(jump), text->protection);
	barrier_heavy();
	return error;
}
