/* SPDX-License-Identifier: BSD-3-Clause */
/* What the processors' line copiers share. */
#pragma once

#include <stdint.h>

#define MOVE_INTEGER(type, to, from)                                                               \
	do {                                                                                       \
		typedef type piece __attribute__((aligned(1), may_alias));                         \
                                                                                                   \
		*(volatile piece *)(to) = *(const volatile piece *)(from);                         \
	} while (0)

/* Moves the widest aligned piece of 8 bytes at most that fits, and returns its size. */
static inline uint32_t move_piece(uint8_t *to, const uint8_t *from, uint32_t length,
				  uintptr_t offset)
{
	if (offset % 8 == 0 && length >= 8) {
		MOVE_INTEGER(uint64_t, to, from);
		return 8;
	}
	if (offset % 4 == 0 && length >= 4) {
		MOVE_INTEGER(uint32_t, to, from);
		return 4;
	}
	if (offset % 2 == 0 && length >= 2) {
		MOVE_INTEGER(uint16_t, to, from);
		return 2;
	}
	MOVE_INTEGER(uint8_t, to, from);
	return 1;
}

/* A copier's body: small pieces up to a boundary of `size`, then vectors, then small pieces. */
#define COPY_BY_VECTORS(size)                                                                      \
	for (uint32_t done = 0; done < length;) {                                                  \
		if ((offset + done) % (size) == 0)                                                 \
			for (; length - done >= (size); done += (size))                            \
				MOVE_##size(to + done, from + done);                               \
		if (done < length)                                                                 \
			done += move_piece(to + done, from + done, length - done, offset + done);  \
	}
