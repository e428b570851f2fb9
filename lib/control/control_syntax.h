/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands as the console sees them: lines of words. */
#pragma once

#include "control.h"

#define CONTROL_MAX_WORDS (2 * CONTROL_MAX_PARAMS)

struct control_words {
	char *word[CONTROL_MAX_WORDS];
	unsigned int count;
};

/* Splits a line at white space, in place. -E2BIG: the line has too many words. */
int control_split(char *line, struct control_words *words);
/* Finds the command, and parses its parameters. The call borrows the words. */
int control_parse_words(struct control_call *call, const struct control *control,
			const struct control_words *words);
/* Whether the words are the beginning of `command`. */
bool control_starts_with(const struct control_command *command, const struct control_words *words);
/* The command's syntax with its required parameters: "flow add DEVICE to ADDR op OP ...". */
const char *control_usage(const struct control_command *command, char text[CONTROL_STRING_LENGTH]);

/*
 * What may follow the words, as {WORD: HELP}. A value that can't be listed, such as a number, is
 * there as "<KEY>".
 */
json_t *control_suggest(const struct control *control, const struct control_words *words);
