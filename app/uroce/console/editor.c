/* SPDX-License-Identifier: BSD-3-Clause */
/* Drives DPDK's rdline from the terminal. */
#include <errno.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline_rdline.h>

#include "completion.h"
#include "editor.h"

#define PROMPT "uroce> "

/* The lock of stdout protects this state. */
static struct {
	struct rdline *rdline;
	const struct control *control;
	struct input *keyboard;
	struct termios saved;
	bool editing;
	char *line;
} editor;

static int write_char(struct rdline *rdline, char character)
{
	return putchar(character);
}

static void accept_line(struct rdline *rdline, const char *text, unsigned int size)
{
	snprintf(editor.line, INPUT_LINE_LENGTH, "%s", text);
}

/* `state` is 0 for Tab and -1 for '?'. rdline would list one choice a line, so this lists them. */
static int complete(struct rdline *rdline, const char *typed, char *addition, unsigned int size,
		    int *state)
{
	if (*state == 0 && completion_extend(editor.control, typed, addition, size))
		return RDLINE_RES_COMPLETE;
	putchar('\n');
	completion_print(editor.control, typed, *state != 0);
	rdline_redisplay(rdline);
	return 0;
}

int editor_open(const struct control *control, struct input *keyboard)
{
	struct termios raw;

	if (tcgetattr(keyboard->descriptor, &editor.saved) < 0)
		return -errno;
	editor.rdline = rdline_new(write_char, accept_line, complete, NULL);
	if (editor.rdline == NULL)
		return -ENOMEM;
	editor.control = control;
	editor.keyboard = keyboard;
	/* Ctrl-C arrives as a key, so that it ends a line or a wait, and not the process. */
	raw = editor.saved;
	raw.c_lflag &= ~(ICANON | ECHO | ISIG);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	tcsetattr(keyboard->descriptor, TCSANOW, &raw);
	return 0;
}

void editor_close(void)
{
	tcsetattr(editor.keyboard->descriptor, TCSANOW, &editor.saved);
	rdline_free(editor.rdline);
}

static void add_to_history(const char *line)
{
	const char *previous = rdline_get_history_item(editor.rdline, 0);

	if (*line != '\0' && (previous == NULL || strcmp(previous, line) != 0))
		rdline_add_history(editor.rdline, line);
}

static int handle_key(int key)
{
	if (key == INPUT_END)
		return RDLINE_RES_EOF;
	if (key == KEY_CTRL_C && rdline_get_buffer(editor.rdline)[0] == '\n')
		fputs("(to leave, type quit or Ctrl-D)", stdout);
	return rdline_char_in(editor.rdline, key);
}

char *editor_read(char line[INPUT_LINE_LENGTH])
{
	int result;

	flockfile(stdout);
	editor.line = line;
	editor.editing = true;
	rdline_newline(editor.rdline, PROMPT);
	do {
		int key;

		fflush(stdout);
		funlockfile(stdout);
		key = input_byte(editor.keyboard);
		flockfile(stdout);
		result = handle_key(key);
	} while (result != RDLINE_RES_VALIDATED && result != RDLINE_RES_EOF);
	editor.editing = false;
	if (result == RDLINE_RES_EOF) {
		putchar('\n');
		line = NULL;
	} else {
		line = control_trim(line);
		add_to_history(line);
	}
	fflush(stdout);
	funlockfile(stdout);
	return line;
}

void editor_hide(void)
{
	flockfile(stdout);
	if (isatty(STDOUT_FILENO))
		fputs(ERASE_LINE, stdout);
	fflush(stdout);
}

void editor_show(void)
{
	if (editor.editing)
		rdline_redisplay(editor.rdline);
	fflush(stdout);
	funlockfile(stdout);
}
