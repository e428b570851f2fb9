/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the INI file: options for the process and for all ports, then a section for each port. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ini.h>
#include <rte_common.h>

#include "input.h"
#include "log.h"
#include "options.h"

#define MAX_PORT_DIGITS 5

struct config_file {
	struct options *options;
	struct input input;
	int port;
	bool key_stands_alone;
	uint64_t seen[1 + OPTIONS_MAX_PORTS]; /* for each section, the seen_bit of each key */
	char error[CONTROL_STRING_LENGTH];
};

/* The port of a section: [port0], [port 0], or the device's name, [uroce0]. Else -1. */
static int section_port(const struct config_file *file, const char *name)
{
	const char *const stems[] = {"port", file->options->stem};

	for (unsigned int i = 0; i < RTE_DIM(stems); i++) {
		const char *digits = name + strnlen(name, strlen(stems[i]));
		size_t count;

		digits += strspn(digits, " ");
		count = strspn(digits, "0123456789");
		if (strncasecmp(name, stems[i], strlen(stems[i])) == 0 && count > 0 &&
		    count <= MAX_PORT_DIGITS && digits[count] == '\0')
			return (int)strtol(digits, NULL, 10);
	}
	return -1;
}

/* Sections are parsed here, because inih reports one only with its first key, if it has any. */
static void enter_section(struct config_file *file, char *line)
{
	char *rest = line + 1;
	const char *name = control_trim(strsep(&rest, "]"));

	if (rest == NULL || *rest != '\0') {
		control_error(file->error, "a section's line must end with ']'");
	} else if (strcasecmp(name, "global") == 0) {
		if (file->port != OPTIONS_EVERY_PORT)
			control_error(file->error, "[global] must come before the ports");
	} else {
		file->port = section_port(file, name);
		if (file->port < 0 || file->port >= OPTIONS_MAX_PORTS)
			control_error(file->error, "unknown section [%s]: use [port0] to [port%d]",
				      CONTROL_QUOTE(name), OPTIONS_MAX_PORTS - 1);
	}
}

/* Hands inih trimmed lines, since it would take an indented line for a continuation. */
static char *next_line(char *buffer, int size, void *context)
{
	struct config_file *file = context;
	char storage[INPUT_LINE_LENGTH];
	const char *bad_line_reason;
	char *line;

	if (file->error[0] != '\0')
		return NULL;
	line = input_line(&file->input, "#;", storage, &bad_line_reason);
	if (line == NULL)
		return NULL;
	file->key_stands_alone = line[0] != '\0' && strpbrk(line, "[=:") == NULL;
	if (bad_line_reason != NULL)
		control_error(file->error, "%s", bad_line_reason);
	else if (snprintf(buffer, size, "%s%s", line, file->key_stands_alone ? "=" : "") >= size)
		control_error(file->error, "the line is longer than %d bytes", size - 1);
	else if (line[0] == '[')
		enter_section(file, line);
	return file->error[0] == '\0' ? buffer : NULL;
}

/* Each option has two bits, because gateway may come once for each IP version. */
static uint64_t seen_bit(const struct app_option *option, const char *value)
{
	unsigned int family =
		option->param.type == CONTROL_ADDR ? options_gateway_family(value) : 0;

	return UINT64_C(1) << ((option - app_options) * GATEWAY_FAMILIES + family);
}

static int set_key(struct config_file *file, const char *key, const char *value)
{
	const struct app_option *option = options_find(key, strlen(key));
	uint64_t *seen = &file->seen[1 + file->port];
	bool is_global = file->port == OPTIONS_EVERY_PORT;

	if (option == NULL)
		return control_error(file->error, "unknown key '%s'", CONTROL_QUOTE(key));
	if (!option->per_port && !is_global)
		return control_error(file->error, "%s is not a port's: put it before the sections",
				     option->param.key);
	/* Before the sections, these two come once for each device, as on the command line. */
	if ((*seen & seen_bit(option, value)) &&
	    !(is_global && (strcasecmp(key, "addr") == 0 || strcasecmp(key, "net") == 0)))
		return control_error(file->error, "%s is given twice", option->param.key);
	*seen |= seen_bit(option, value);
	return options_set(file->options, option, file->port, file->key_stands_alone ? NULL : value,
			   file->error);
}

static int handle_key(void *context, const char *section, const char *key, const char *value)
{
	struct config_file *file = context;
	size_t length = strlen(value);
	bool is_quoted =
		length >= 2 && strchr("\"'", value[0]) != NULL && value[length - 1] == value[0];

	file->options->origin.line = file->input.line_number;
	return set_key(file, key, is_quoted ? strndupa(value + 1, length - 2) : value) == 0;
}

int options_read_file(struct options *options, const char *path)
{
	struct config_file file = {.options = options, .port = OPTIONS_EVERY_PORT};
	int bad_line;

	if (input_open(&file.input, path) < 0)
		return -1;
	options->origin.path = path;
	bad_line = ini_parse_stream(next_line, &file, handle_key, &file);
	options->origin.path = NULL;
	close(file.input.descriptor);
	if (file.input.error != 0)
		return log_failure("can't read %s: %s", path, strerror(file.input.error));
	if (file.error[0] != '\0' && (bad_line == 0 || bad_line == (int)file.input.line_number))
		return log_failure("%s:%u: %s", path, file.input.line_number, file.error);
	if (bad_line != 0)
		return log_failure("%s:%d: expected KEY = VALUE", path, bad_line);
	return 0;
}
