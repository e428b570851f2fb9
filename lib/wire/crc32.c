/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses the CRC-32 routine. ISA-L's uses carry-less multiplication, which QEMU without KVM offers
 * but emulates bit by bit. There, zlib's tables take 3.3 us for a packet of 4 KiB and ISA-L 8.9 us.
 */
#include "wire/crc32.h"

#include <isa-l/crc.h>
#include <zlib.h>

crc32_function *icrc_crc32 = crc32_gzip_refl;

uint32_t crc32_by_table(uint32_t seed, const unsigned char *bytes, uint64_t length)
{
	return crc32_z(seed, bytes, length);
}

#ifdef __x86_64__
#include <cpuid.h>
#include <string.h>

#define CPUID_HYPERVISOR_LEAF 0x40000000
#define QEMU_TCG_SIGNATURE "TCGTCGTCGTCG"

static __attribute__((constructor)) void choose_crc32(void)
{
	unsigned int signature[3];
	unsigned int last_leaf;

	__cpuid(CPUID_HYPERVISOR_LEAF, last_leaf, signature[0], signature[1], signature[2]);
	if (memcmp(signature, QEMU_TCG_SIGNATURE, sizeof(signature)) == 0)
		icrc_crc32 = crc32_by_table;
}
#endif
