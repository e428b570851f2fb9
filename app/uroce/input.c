/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffered input that a stop request interrupts, and its division into lines. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control_value.h"
#include "input.h"
#include "log.h"
#include "stop.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

int input_open(struct input *input, const char *path)
{
	struct stat status;

	*input = (struct input){.name = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
	if (input->descriptor < 0)
		return log_failure("can't read %s: %s", path, strerror(errno));
	if (fstat(input->descriptor, &status) == 0 && S_ISDIR(status.st_mode)) {
		close(input->descriptor);
		return log_failure("can't read %s: %s", path, strerror(EISDIR));
	}
	return 0;
}

bool input_fill(struct input *input)
{
	ssize_t count;

	input->end -= input->start;
	memmove(input->buffer, input->buffer + input->start, input->end);
	input->start = 0;
	count = read(input->descriptor, input->buffer + input->end,
		     sizeof(input->buffer) - input->end);
	if (count > 0)
		input->end += count;
	else if (count < 0 && errno != EAGAIN)
		input->error = errno;
	return count != 0 && input->error == 0;
}

int input_byte(struct input *input)
{
	while (input->start == input->end)
		if (stop_wait(input->descriptor, STOP_NEVER) == WAKE_STOP || !input_fill(input))
			return INPUT_END;
	return input->buffer[input->start++];
}

bool input_skip_to(struct input *input, unsigned char byte)
{
	unsigned char *found =
		memchr(input->buffer + input->start, byte, input->end - input->start);

	if (found != NULL)
		input->start = found - input->buffer + 1;
	return found != NULL;
}

/* CR, LF and CRLF each come as one LF. */
static int text_byte(struct input *input)
{
	int byte = input_byte(input);

	if (byte == '\n' && input->after_return)
		byte = input_byte(input);
	input->after_return = byte == '\r';
	return byte == '\r' ? '\n' : byte;
}

static void skip_line(struct input *input)
{
	int byte;

	do
		byte = text_byte(input);
	while (byte != INPUT_END && byte != '\n');
}

/*
 * Returns why the line is bad, or NULL. It does not wait for a bad line's end, which may never
 * come.
 */
static const char *read_line(struct input *input, int byte, const char *comment_marks, char *line)
{
	size_t length = 0;

	for (; byte != INPUT_END && byte != '\n'; byte = text_byte(input)) {
		if (byte == '\0')
			return "the line holds a zero byte: use plain text";
		if (strchr(comment_marks, byte) != NULL &&
		    (length == 0 || isspace((unsigned char)line[length - 1]))) {
			skip_line(input);
			break;
		}
		if (length == INPUT_LINE_LENGTH - 1)
			return "the line is too long";
		line[length++] = byte;
		/* Text that was copied from a web page may have no-break spaces. */
		if (length >= 2 && memcmp(line + length - 2, NO_BREAK_SPACE, 2) == 0) {
			length--;
			line[length - 1] = ' ';
		}
		if (length == strlen(BYTE_ORDER_MARK) && memcmp(line, BYTE_ORDER_MARK, length) == 0)
			length = 0;
	}
	line[length] = '\0';
	return NULL;
}

char *input_line(struct input *input, const char *comment_marks, char line[INPUT_LINE_LENGTH],
		 const char **bad_line_reason)
{
	int byte;

	if (input->in_bad_line)
		skip_line(input);
	byte = text_byte(input);
	if (byte == INPUT_END)
		return NULL;
	input->line_number++;
	*bad_line_reason = read_line(input, byte, comment_marks, line);
	input->in_bad_line = *bad_line_reason != NULL;
	if (*bad_line_reason != NULL)
		line[0] = '\0';
	return control_trim(line);
}
