/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads bytes or lines from a file, a pipe or a terminal. A wish to stop is an end of input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define INPUT_END (-1)
#define INPUT_LINE_LENGTH 4096

struct input {
	const char *name;
	int descriptor;
	unsigned int line_number; /* of the line last read */
	int error;		  /* the errno of a failed read */
	bool after_return;
	bool in_bad_line;
	size_t start;
	size_t end;
	unsigned char buffer[4096];
};

/* Logs a failure. */
int input_open(struct input *input, const char *path);
int input_byte(struct input *input);
/* Reads what waits, and keeps it for later. False: it has ended, or has no more room. */
bool input_fill(struct input *input);
/* If `byte` is among those kept, drops it and all before it. */
bool input_skip_to(struct input *input, unsigned char byte);

/*
 * The next line, without its comment, white space at its ends, or a byte order mark. A comment
 * begins at one of `comment_marks` that begins a word. NULL at the end. For a line that can't be
 * used, it gives "" and sets `fault`, which otherwise is NULL.
 */
char *input_line(struct input *input, const char *comment_marks, char line[INPUT_LINE_LENGTH],
		 const char **fault);
