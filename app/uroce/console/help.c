/* SPDX-License-Identifier: BSD-3-Clause */
/* The console's `help`: a list of commands, or one command with its parameters. */
#include <inttypes.h>
#include <string.h>

#include "control_table.h"
#include "session.h"

static void describe_param(struct table *table, const struct control_param *param)
{
	char takes[CONTROL_STRING_LENGTH];
	char default_text[32] = "";

	if (param->default_number != 0)
		snprintf(default_text, sizeof(default_text), "; default %" PRIu64,
			 param->default_number);
	table_cell(table, "  %s", param->key);
	table_cell(table, "%s (%s%s)", param->help, control_describe(param, takes), default_text);
}

static void print_command(const struct control_command *command)
{
	char usage[CONTROL_STRING_LENGTH];
	struct table table = {0};

	printf("%s\n%s.", control_usage(command, usage), command->help);
	if (command->path != NULL)
		printf(" In telemetry: %s", command->path);
	putchar('\n');
	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	for (const struct control_param *param = control_params(command); param->key; param++)
		if (strcmp(param->key, "from") != 0)
			describe_param(&table, param);
	table_print(&table, stdout, table_width(stdout));
}

static void print_command_list(const struct control_command *const *commands, unsigned int count)
{
	char usage[CONTROL_STRING_LENGTH];
	struct table table = {0};

	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	for (unsigned int i = 0; i < count; i++) {
		table_cell(&table, "%s", control_usage(commands[i], usage));
		table_cell(&table, "%s", commands[i]->help);
	}
	table_print(&table, stdout, table_width(stdout));
}

int print_help(const struct control_words *words, char error[CONTROL_STRING_LENGTH])
{
	const struct control_command *found[CONTROL_MAX_COMMANDS];
	unsigned int count = 0;

	for (unsigned int i = 0; i < session.control->command_count; i++)
		if (control_starts_with(session.control->commands[i], words))
			found[count++] = session.control->commands[i];
	if (count == 0)
		return control_error(error, "unknown command '%s%s%s': try 'help'",
				     CONTROL_QUOTE(words->word[0]), words->count > 1 ? " " : "",
				     words->count > 1 ? CONTROL_QUOTE(words->word[1]) : "");
	if (session.json)
		return 0;
	if (count == 1)
		print_command(found[0]);
	else
		print_command_list(found, count);
	return 0;
}
