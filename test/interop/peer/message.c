/* SPDX-License-Identifier: BSD-3-Clause */
/* Lays out, fills and checks a message's memory. */
#include <string.h>

#include "message.h"

void message_generate(uint32_t *state, uint8_t *bytes, uint32_t length)
{
	uint32_t value = *state;

	for (uint32_t i = 0; i < length; i++) {
		value = value * 1664525 + 1013904223;
		bytes[i] = value >> 25;
	}
	*state = value;
}

/* The pieces lie in reverse order with gaps between them, so a plain copy can't pass. */
struct message message_lay_out(const struct session *session, uint32_t size, int piece_count)
{
	struct message message = {
		.memory = session->memory,
		.seed = session->seed,
		.span = MESSAGE_MARGIN,
		.piece_count = piece_count,
	};

	for (int i = piece_count - 1; i >= 0; i--) {
		uint32_t length = i == 0 ? size : size / 3;

		message.pieces[i] = (struct ibv_sge){
			.addr = session->ours.addr + message.span,
			.length = length,
			.lkey = session->ours.key,
		};
		message.span += length + MESSAGE_MARGIN;
		size -= length;
	}
	return message;
}

static void paint(const struct message *message, bool with_content, uint8_t *image)
{
	uint32_t state = message->seed;

	memset(image, MESSAGE_BACKGROUND, message->span);
	for (int i = 0; with_content && i < message->piece_count; i++) {
		uint8_t *piece = image + (message->pieces[i].addr - (uintptr_t)message->memory);

		message_generate(&state, piece, message->pieces[i].length);
	}
}

void message_fill(const struct message *message, bool with_content)
{
	paint(message, with_content, message->memory);
}

void message_check(const struct message *message, bool with_content)
{
	static uint8_t expected[MEMORY_SIZE];

	paint(message, with_content, expected);
	if (memcmp(message->memory, expected, message->span) == 0)
		return;
	for (uint32_t i = 0; i < message->span; i++)
		if (message->memory[i] != expected[i])
			fail("byte %u of memory is %#x, not %#x", i, message->memory[i],
			     expected[i]);
}
