/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the command line, uroce [EAL options] -- [options], and prints --help. */
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_version.h>

#include "control_table.h"
#include "log.h"
#include "options.h"

static void print_help(void)
{
	struct table table = {0};

	puts("Usage: uroce [EAL options] -- [options]\n"
	     "A RoCEv2 device in user space. With no arguments, it runs --pair -i.\n");
	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	for (const struct app_option *option = app_options; option->param.key != NULL; option++) {
		const char *argument = option->argument != NULL ? option->argument : "";

		table_cell(&table, "  --%s%s%s", option->param.key,
			   argument[0] == '[' || argument[0] == '\0' ? "" : " ", argument);
		table_cell(&table, "%s", option->param.help);
	}
	table_cell(&table, "  --config FILE");
	table_cell(&table, "Read these options from an INI file; the command line wins");
	table_cell(&table, "  --help, --eal-help");
	table_cell(&table, "Print these options, or EAL's");
	table_cell(&table, "  --version");
	table_cell(&table, "Print the version");
	table_print(&table, stdout, table_width(stdout));
}

static void exit_if_help_or_version(char *program, const char *arg)
{
	if (strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0)
		print_help();
	else if (strcmp(arg, "--version") == 0)
		printf("uroce %s (%s)\n", UROCE_VERSION, rte_version());
	else if (strcmp(arg, "--eal-help") == 0)
		rte_eal_init(2, (char *[]){program, "--help", NULL});
	else
		return;
	exit(EXIT_SUCCESS);
}

static bool is_config(const char *arg)
{
	return strcmp(arg, "--config") == 0 || strncmp(arg, "--config=", strlen("--config=")) == 0;
}

static const struct app_option *option_of(const char *arg)
{
	if (strcmp(arg, "-i") == 0)
		arg = "--interactive";
	return strncmp(arg, "--", 2) == 0 ? options_find(arg + 2, strcspn(arg + 2, "=")) : NULL;
}

static bool is_app_option(const char *arg)
{
	return option_of(arg) != NULL || is_config(arg);
}

/* The option's value: after '=', or else the next argument, to which `arg` then advances. */
static const char *consume_value(char ***arg, bool may_follow)
{
	const char *equals = strchr(**arg, '=');
	const char *next = (*arg)[1];

	if (equals != NULL)
		return equals + 1;
	if (!may_follow || next == NULL || is_app_option(next))
		return NULL;
	(*arg)++;
	return next;
}

static int read_config_files(struct options *options, char **arg)
{
	for (; *arg != NULL; arg++) {
		const char *path;

		if (!is_config(*arg))
			continue;
		path = consume_value(&arg, true);
		if (path == NULL || *path == '\0')
			return log_failure("--config needs a value");
		if (options_read_file(options, path) < 0)
			return -1;
		options->next_port = 0;
	}
	return 0;
}

static int read_options(struct options *options, char **arg)
{
	char error[CONTROL_STRING_LENGTH];

	for (; *arg != NULL; arg++) {
		const struct app_option *option = option_of(*arg);
		const char *value;

		if (is_config(*arg)) {
			consume_value(&arg, true);
			continue;
		}
		if (strncmp(*arg, "--log-level", strlen("--log-level")) == 0)
			return log_failure("--log-level is an EAL option: put it before --");
		if (option == NULL)
			return log_failure("%s '%s': see --help",
					   **arg == '-' ? "unknown option" : "unexpected argument",
					   CONTROL_QUOTE(*arg));
		value = consume_value(&arg, option_needs_value(option));
		if (options_set(options, option, OPTIONS_EVERY_PORT, value, error) < 0)
			return log_failure("--%s", error);
	}
	return 0;
}

/* Without a "--", all arguments are the application's if the first is, and otherwise EAL's. */
static int split_arguments(struct options *options, char **args, char ***app_args)
{
	int count = 0;

	while (args[count] != NULL && strcmp(args[count], "--") != 0)
		count++;
	*app_args = args[count] != NULL ? &args[count + 1] : &args[count];
	if (args[count] == NULL && count > 0 && is_app_option(args[0])) {
		*app_args = args;
		count = 0;
	}
	options->eal_args = args;
	options->eal_count = count;
	for (int i = 0; i < count; i++)
		if (is_app_option(args[i]))
			return log_failure("%s is not an EAL option: put it after --", args[i]);
	return 0;
}

int options_read(struct options *options, int argc, char **argv)
{
	char **app_args;

	for (int i = 1; i < argc; i++)
		exit_if_help_or_version(argv[0], argv[i]);
	options_init(options);
	if (split_arguments(options, argv + 1, &app_args) < 0)
		return -1;
	if (options->eal_count == 0 && *app_args == NULL) {
		options->pair = true;
		options->interactive = true;
	}
	/* The files come first, so that the command line wins. */
	if (read_config_files(options, app_args) < 0 || read_options(options, app_args) < 0)
		return -1;
	return options_finish(options);
}
