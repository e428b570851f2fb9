/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The patches for x86-64. A 5-byte instruction before a `syscall` becomes a jump to a stub. The
 * stub repeats the instructions from there up to the `syscall`, and jumps to syscall_hook_entry.
 */
#include <string.h>
#include <sys/mman.h>

#include "memory/unmap/hooks_private.h"
#include "memory/unmap/patch.h"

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

const uint64_t patch_jump_reach = INT32_MAX;

int patch_code_protection(const struct dl_phdr_info *library)
{
	return PROT_READ | PROT_EXEC;
}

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
static uint8_t *find_replaced(uint8_t *call)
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

bool patch_find_next(const struct text *text, struct patch_site *site)
{
	/* find_replaced looks back from a `syscall`, so the search starts that far in. */
	uint8_t *next =
		site->call != NULL ? site->call + 2 : text->start + MAX_GAP + JUMP_LENGTH + 1;

	while (next < text->end) {
		/* memmem for both bytes would take several times as long. */
		uint8_t *second = memchr(next, OP_SYSCALL_SECOND, text->end - next);

		if (second == NULL)
			break;
		next = second + 1;
		site->call = second - 1;
		if (*site->call != OP_SYSCALL_FIRST)
			continue;
		site->replaced = find_replaced(site->call);
		if (site->replaced != NULL)
			return true;
	}
	return false;
}

size_t patch_make_stub(uint8_t code[STUB_SIZE], const uint8_t *address, struct patch_site site)
{
	static const uint8_t load_rcx[] = {0x48, 0xb9}; /* movabs $call, %rcx */
	static const uint8_t jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
	void (*entry)(void) = syscall_hook_entry;
	uint8_t *end = mempcpy(code, site.replaced, site.call - site.replaced);

	end = mempcpy(end, load_rcx, sizeof(load_rcx));
	end = mempcpy(end, &site.call, sizeof(site.call));
	end = mempcpy(end, jump_through_next_word, sizeof(jump_through_next_word));
	end = mempcpy(end, &entry, sizeof(entry));
	return end - code;
}

/*
 * Another thread may reach the site while it is half written. So the site first becomes a 2-byte
 * jump to itself, on which that thread spins, and those two bytes are replaced last.
 */
int patch_write_jump(const struct text *text, struct patch_site site, const uint8_t *stub)
{
	static const uint8_t spin[] = {0xeb, 0xfe};
	uint32_t distance = stub - (site.replaced + JUMP_LENGTH);
	uint8_t jump[JUMP_LENGTH] = {OP_JUMP};
	int error;

	memcpy(&jump[1], &distance, sizeof(distance));
	error = patch_write_code(site.replaced, spin, sizeof(spin), text->protection);
	if (error != 0)
		return error;
	error = patch_write_code(site.replaced + sizeof(spin), jump + sizeof(spin),
				 sizeof(jump) - sizeof(spin), text->protection);
	if (error != 0)
		return error;
	return patch_write_code(site.replaced, jump, sizeof(spin), text->protection);
}
