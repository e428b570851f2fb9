/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads bytes or lines from a file, a pipe or a terminal. A stop request is an end of input. */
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
	bool after_return;	  /* the last byte was CR, so an LF is skipped */
	bool in_bad_line;	  /* the rest of a bad line is yet to be skipped */
	size_t start;
	size_t end;
	unsigned char buffer[4096];
};

/* Opens a file, and logs a failure. */
int input_open(struct input *input, const char *path);
/* Waits for the next byte. Returns INPUT_END at the end. */
int input_byte(struct input *input);
/* Reads waiting bytes into `buffer`. Returns false at the end, or if the buffer is full. */
bool input_fill(struct input *input);
/* If `byte` is in the buffer, drops it and all before it, and returns true. */
bool input_skip_to(struct input *input, unsigned char byte);

/*
 * The next line, without its comment, white space at its ends, or a byte order mark. NULL at the
 * end. A comment begins at a word that begins with one of `comment_marks`. A line that can't be
 * used is "" and sets `bad_line_reason`, which otherwise is NULL.
 */
char *input_line(struct input *input, const char *comment_marks, char line[INPUT_LINE_LENGTH],
		 const char **bad_line_reason);
