/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce-stat's two tables, of options and of commands. getopt and --help both come from them. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"
#include "uroce_times.h"

#define MAX_SHOWN 100000
#define DEFAULT_MRS 32
#define DEFAULT_FLOWS 32
#define MIN_INTERVAL_NS (10 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_SECOND)
/* The column of --help at which explanations begin. */
#define HELP_COLUMN 39
#define BIT(id) (1U << (id))

enum option_id {
	OPTION_PREFIX,
	OPTION_JSON,
	OPTION_PRETTY,
	OPTION_HELP,
	OPTION_VERSION,
	/* A command takes the options from here on only if they are in its `options`. */
	OPTION_LISTEN,
	FIRST_COMMAND_OPTION = OPTION_LISTEN,
	OPTION_ONCE,
	OPTION_INTERVAL,
	OPTION_QPS,
	OPTION_MRS,
	OPTION_FLOWS,
	OPTION_SORT,
	OPTION_COUNT,
};

/* clang-format off */
static const struct stat_option {
	const char *name;
	char letter;          /* or 0 */
	const char *argument; /* its name in --help, or NULL */
	const char *help;
} option_table[OPTION_COUNT] = {
	[OPTION_PREFIX] = {"file-prefix", 'f', "PREFIX",
		"only the uroce with that EAL file prefix;\nlocal is that of uroce-run's programs"},
	[OPTION_JSON] = {"json", 'j', NULL, "print JSON"},
	[OPTION_PRETTY] = {"pretty", 'p', NULL, "one counter a line"},
	[OPTION_HELP] = {"help", 'h', NULL, "print the commands and the options"},
	[OPTION_VERSION] = {"version", 'V', NULL, "print the version"},
	[OPTION_LISTEN] = {"listen", 0, "ADDR:PORT", "where to serve the metrics"},
	[OPTION_ONCE] = {"once", 0, NULL, "take one sample, and exit"},
	[OPTION_INTERVAL] = {"interval", 0, "SECONDS", "the time between samples"},
	[OPTION_QPS] = {"qps", 0, "N", "the most QPs to report"},
	[OPTION_MRS] = {"mrs", 0, "N", "the most on-demand regions to report"},
	[OPTION_FLOWS] = {"flows", 0, "N", "the most flows to report"},
	[OPTION_SORT] = {"sort", 0, "ORDER", "auto, trouble, bytes, packets or qpn"},
};
/* clang-format on */

/* One form of a command, for --help. */
struct usage {
	const char *words;
	const char *help; /* or NULL */
};

#define USAGES(...) ((const struct usage[]){__VA_ARGS__, {0}})

static int help_command(struct session *session);

/* An abbreviation means the first command that it fits, so iproute2's come first, in its order. */
/* clang-format off */
static const struct command {
	const char *name;
	int (*run)(struct session *session);
	uint64_t timeout_ns;
	unsigned int options; /* the BIT of each */
	const struct usage *usages; /* NULL: --help leaves the command out */
} commands[] = {
	{"show", show_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"show [link DEV/1] [group GROUP]", "a port's counters"},
		{"show mr [link DEV/1] [mrn N]", "each memory region's paging counters"})},
	{"list", show_command, STAT_TIMEOUT_NS, 0, NULL},
	{"help", help_command, STAT_TIMEOUT_NS, 0, NULL},
	{"qp", qp_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"qp show [link DEV/1] [cntn N] [lqpn N] [pid N] [qp-type T]",
		 "counter sets; N may be a list: 1,5-7"},
		{"qp mode [link DEV/1]", "how QPs get their sets"},
		{"qp set link DEV/1 auto type|pid|type,pid on|off", NULL},
		{"qp set link DEV/1 auto off", NULL},
		{"qp bind link DEV/1 lqpn N [cntn N]", "put a QP in a set; a new one unless named"},
		{"qp unbind link DEV/1 cntn N [lqpn N]", "take all QPs out of a set, or one"})},
	{"mode", mode_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"mode [supported] [link DEV/1]", "the optional counters that are on, or all"})},
	{"mr", mr_show_command, STAT_TIMEOUT_NS, 0, NULL},
	{"set", set_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"set link DEV/1 optional-counters A,B", "switch these on, and the others off"})},
	{"unset", unset_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"unset link DEV/1 optional-counters", "switch all off"})},
	{"events", events_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"events [link DEV/1]", "why QPs failed"})},
	{"cmd", cmd_command, STAT_TIMEOUT_NS, 0, USAGES(
		{"cmd '/rdma/...'", "any telemetry request, with all its pages"})},
	{"top", top_command, STAT_PERIODIC_TIMEOUT_NS,
	 BIT(OPTION_ONCE) | BIT(OPTION_INTERVAL) | BIT(OPTION_QPS) | BIT(OPTION_SORT),
	 USAGES({"top", "rates, and the troubled and busy QPs"})},
	{"export", export_command, STAT_PERIODIC_TIMEOUT_NS,
	 BIT(OPTION_LISTEN) | BIT(OPTION_QPS) | BIT(OPTION_MRS) | BIT(OPTION_FLOWS),
	 USAGES({"export", "Prometheus metrics, on " DEFAULT_LISTEN})},
	{"sysfs", sysfs_command, STAT_PERIODIC_TIMEOUT_NS, BIT(OPTION_ONCE) | BIT(OPTION_INTERVAL),
	 USAGES({"sysfs DIR", "keep DIR/class/infiniband current"})},
};
/* clang-format on */

/* Ends a line of --help that has `width` characters, with each line of `help` at HELP_COLUMN. */
static void print_explanation(int width, const char *help)
{
	char *rest = help != NULL ? strdupa(help) : NULL;

	if (rest == NULL || width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	while (rest != NULL) {
		printf("%*s%s\n", HELP_COLUMN - width, "", strsep(&rest, "\n"));
		width = 0;
	}
}

/* Prints "--NAME ARGUMENT", and returns its width. */
static int print_long_option(const struct stat_option *option)
{
	if (option->argument == NULL)
		return printf("--%s", option->name);
	return printf("--%s %s", option->name, option->argument);
}

static void print_usage(const struct command *command, const struct usage *usage)
{
	int width = printf("  %s", usage->words);

	for (enum option_id id = FIRST_COMMAND_OPTION; id < OPTION_COUNT; id++) {
		if (command->options & BIT(id)) {
			width += printf(" [");
			width += print_long_option(&option_table[id]);
			width += printf("]");
		}
	}
	print_explanation(width, usage->help);
}

static int help_command(struct session *session)
{
	puts("Usage: uroce-stat [-f PREFIX] [-j] [-p] COMMAND\n");
	for (const struct command *command = commands; command < commands + COUNT_OF(commands);
	     command++)
		for (const struct usage *usage = command->usages;
		     usage != NULL && usage->words != NULL; usage++)
			print_usage(command, usage);
	putchar('\n');
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct stat_option *option = &option_table[id];
		int width =
			option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");

		width += print_long_option(option);
		print_explanation(width, option->help);
	}
	return 0;
}

/* What getopt_long returns for an option: its letter, or else a number above all letters. */
static int option_code(enum option_id id)
{
	if (option_table[id].letter != 0)
		return option_table[id].letter;
	return UCHAR_MAX + 1 + (int)id;
}

/* Returns OPTION_COUNT for the codes by which getopt_long reports an error. */
static enum option_id option_with_code(int code)
{
	enum option_id id = 0;

	while (id < OPTION_COUNT && option_code(id) != code)
		id++;
	return id;
}

static void fill_getopt_tables(struct option *long_options, char *short_options, size_t size)
{
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct stat_option *option = &option_table[id];
		bool has_argument = option->argument != NULL;

		long_options[id] = (struct option){option->name,
						   has_argument ? required_argument : no_argument,
						   NULL, option_code(id)};
		if (option->letter != 0)
			control_append(short_options, size, "%c%s", option->letter,
				       has_argument ? ":" : "");
	}
}

static int parse_argument(struct control_param param, uint64_t *number)
{
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (control_parse_value(&param, control_trim(optarg), &value, error) < 0)
		return report_error("%s", error);
	*number = value.number;
	return 0;
}

static int apply_option(struct options *options, enum option_id id)
{
	struct control_param param = {.key = option_table[id].name};

	switch (id) {
	case OPTION_PREFIX:
		options->prefix = optarg;
		return 0;
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_PRETTY:
		options->pretty = true;
		return 0;
	case OPTION_ONCE:
		options->once = true;
		return 0;
	case OPTION_LISTEN:
		options->listen = optarg;
		return 0;
	case OPTION_QPS:
		param.max = MAX_SHOWN;
		return parse_argument(param, &options->qps);
	case OPTION_MRS:
		param.max = MAX_SHOWN;
		return parse_argument(param, &options->mrs);
	case OPTION_FLOWS:
		param.max = MAX_SHOWN;
		return parse_argument(param, &options->flows);
	case OPTION_INTERVAL:
		param.type = CONTROL_SECONDS;
		param.min = MIN_INTERVAL_NS;
		param.max = MAX_INTERVAL_NS;
		return parse_argument(param, &options->interval_ns);
	case OPTION_SORT:
		param.type = CONTROL_CHOICE;
		param.choices = qp_order_names;
		return parse_argument(param, &options->order);
	default:
		return 0;
	}
}

/* `word` is the argument that getopt_long read last. */
static int report_bad_option(int code, const char *word)
{
	if (code == ':')
		return report_error("option '%s' needs a value", CONTROL_QUOTE(word));
	if (optopt != 0 && strncmp(word, "--", 2) != 0)
		return report_error("unknown option '-%c'. See uroce-stat help", optopt);
	return report_error("unknown option '%s'. See uroce-stat help", CONTROL_QUOTE(word));
}

static const struct command *parse_command(struct session *session)
{
	if (*session->words == NULL)
		return &commands[0];
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (accept_word(session, commands[i].name))
			return &commands[i];
	report_error("unknown command '%s'. See uroce-stat help", CONTROL_QUOTE(*session->words));
	return NULL;
}

static int run_command(struct session *session, unsigned int given_options)
{
	const struct command *command = parse_command(session);
	int result;

	if (command == NULL)
		return -EINVAL;
	for (enum option_id id = FIRST_COMMAND_OPTION; id < OPTION_COUNT; id++)
		if (given_options & ~command->options & BIT(id))
			return report_error("%s takes no --%s", command->name,
					    option_table[id].name);
	instances_init(&session->instances, session->options.prefix, command->timeout_ns);
	result = command->run(session);
	instances_close(&session->instances);
	return result;
}

static int run(int argc, char **argv)
{
	struct session session = {.options = {.interval_ns = NS_PER_SECOND,
					      .qps = UINT64_MAX,
					      .mrs = DEFAULT_MRS,
					      .flows = DEFAULT_FLOWS}};
	struct option long_options[OPTION_COUNT + 1] = {0};
	char short_options[2 * OPTION_COUNT + 2] = ":";
	unsigned int given = 0;
	int code;

	fill_getopt_tables(long_options, short_options, sizeof(short_options));
	while ((code = getopt_long(argc, argv, short_options, long_options, NULL)) != -1) {
		enum option_id id = option_with_code(code);

		if (id == OPTION_COUNT)
			return report_bad_option(code, argv[optind - 1]);
		if (id == OPTION_HELP)
			return help_command(&session);
		if (id == OPTION_VERSION)
			return puts("uroce-stat " UROCE_VERSION);
		if (apply_option(&session.options, id) < 0)
			return -EINVAL;
		given |= BIT(id);
	}
	/* As in iproute2, `help` may follow any command's words. */
	if (optind < argc && strcmp(argv[argc - 1], "help") == 0)
		return help_command(&session);
	session.words = argv + optind;
	return run_command(&session, given);
}

static void *allocate(size_t size)
{
	return check_alloc(malloc(size));
}

int main(int argc, char **argv)
{
	int result;

	json_set_alloc_funcs(allocate, free);
	result = run(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout))
		result = report_error("can't write the output: %s", strerror(errno));
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
