/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce-stat: the options, and the choice of a command. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

#define MAX_SHOWN 100000
#define DEFAULT_MRS 32
/* A change may be slow on many QPs. A command that runs on has other things to show meanwhile. */
#define PATIENT (30 * NS_PER_SECOND)
#define IMPATIENT NS_PER_SECOND

static const char usage[] =
	"Usage: uroce-stat [-f FILE_PREFIX] [-j] [-p] COMMAND\n"
	"\n"
	"  show [link DEV/1] [group GROUP]      a port's counters\n"
	"  show mr [link DEV/1] [mrn N]         each memory region's paging counters\n"
	"  mode [supported] [link DEV/1]        the optional counters that are on, or all\n"
	"  set link DEV/1 optional-counters A,B switch these on, and the others off\n"
	"  unset link DEV/1 optional-counters   switch all off\n"
	"  qp show [link DEV/1] [cntn N] [lqpn N] [pid N] [qp-type T]\n"
	"                                       counter sets; N may be a list: 1,5-7\n"
	"  qp mode [link DEV/1]                 how QPs get their sets\n"
	"  qp set link DEV/1 auto type|pid|type,pid on|off\n"
	"  qp set link DEV/1 auto off\n"
	"  qp bind link DEV/1 lqpn N [cntn N]   put a QP in a set; a new one unless named\n"
	"  qp unbind link DEV/1 cntn N [lqpn N] take all QPs out of a set, or one\n"
	"  events [link DEV/1]                  why QPs failed\n"
	"  cmd '/rdma/...'                      any telemetry request, with all its pages\n"
	"  top [--once] [--interval SECONDS] [--qps N] [--sort ORDER]\n"
	"                                       rates, and the troubled and busy QPs\n"
	"  export [--listen ADDR:PORT] [--qps N] [--mrs N]\n"
	"                                       Prometheus metrics, on 127.0.0.1:9879\n"
	"  sysfs DIR [--once] [--interval SECONDS]\n"
	"                                       keep DIR/class/infiniband current\n"
	"\n"
	"  -f, --file-prefix PREFIX             only the uroce with that EAL file prefix;\n"
	"                                       local is that of uroce-run's programs\n"
	"  -j, --json                           print JSON\n"
	"  -p, --pretty                         one counter a line\n"
	"  -V, --version\n";

/* Each that only some commands take is a bit. */
enum {
	OPTION_LISTEN = 1 << 8,
	OPTION_QPS = 1 << 9,
	OPTION_INTERVAL = 1 << 10,
	OPTION_ONCE = 1 << 11,
	OPTION_SORT = 1 << 12,
	OPTION_MRS = 1 << 13,
	OPTION_BITS = ~(OPTION_LISTEN - 1),
};

static const struct option long_options[] = {
	{"file-prefix", required_argument, NULL, 'f'},
	{"json", no_argument, NULL, 'j'},
	{"pretty", no_argument, NULL, 'p'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, 'V'},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"qps", required_argument, NULL, OPTION_QPS},
	{"mrs", required_argument, NULL, OPTION_MRS},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"once", no_argument, NULL, OPTION_ONCE},
	{"sort", required_argument, NULL, OPTION_SORT},
	{0},
};

static int help_command(struct session *session)
{
	fputs(usage, stdout);
	return 0;
}

/* The first that a word abbreviates is meant, so iproute2's come first, in its order. */
static const struct command {
	const char *name;
	int (*run)(struct session *session);
	uint64_t patience_ns;
	int options;
} commands[] = {
	{"show", show_command, PATIENT, 0},
	{"list", show_command, PATIENT, 0},
	{"help", help_command, PATIENT, 0},
	{"qp", qp_command, PATIENT, 0},
	{"mode", mode_command, PATIENT, 0},
	{"set", set_command, PATIENT, 0},
	{"unset", unset_command, PATIENT, 0},
	{"events", events_command, PATIENT, 0},
	{"cmd", cmd_command, PATIENT, 0},
	{"top", top_command, IMPATIENT, OPTION_QPS | OPTION_INTERVAL | OPTION_ONCE | OPTION_SORT},
	{"export", export_command, IMPATIENT, OPTION_LISTEN | OPTION_QPS | OPTION_MRS},
	{"sysfs", sysfs_command, IMPATIENT, OPTION_INTERVAL | OPTION_ONCE},
};

static int parse_argument(struct control_param param, uint64_t *number)
{
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (control_parse_value(&param, control_trim(optarg), &value, error) < 0)
		return complain("%s", error);
	*number = value.number;
	return 0;
}

/* `word` is the one that getopt read last. */
static int apply_option(struct options *options, int option, const char *word)
{
	switch (option) {
	case 'f':
		options->prefix = optarg;
		return 0;
	case 'j':
		options->json = true;
		return 0;
	case 'p':
		options->pretty = true;
		return 0;
	case OPTION_ONCE:
		options->once = true;
		return 0;
	case OPTION_LISTEN:
		options->listen = optarg;
		return 0;
	case OPTION_QPS:
		return parse_argument((struct control_param){.key = "qps", .max = MAX_SHOWN},
				      &options->qps);
	case OPTION_MRS:
		return parse_argument((struct control_param){.key = "mrs", .max = MAX_SHOWN},
				      &options->mrs);
	case OPTION_INTERVAL:
		return parse_argument((struct control_param){"interval", CONTROL_SECONDS,
							     .min = 10 * NS_PER_MS,
							     .max = 3600 * NS_PER_SECOND},
				      &options->interval_ns);
	case OPTION_SORT:
		return parse_argument(
			(struct control_param){"sort", CONTROL_CHOICE, .choices = qp_order_names},
			&options->order);
	case ':':
		return complain("option '%s' needs a value", CONTROL_QUOTE(word));
	default:
		if (optopt != 0 && strncmp(word, "--", 2) != 0)
			return complain("unknown option '-%c'. See uroce-stat help", optopt);
		return complain("unknown option '%s'. See uroce-stat help", CONTROL_QUOTE(word));
	}
}

static const struct command *take_command(struct session *session)
{
	if (*session->words == NULL)
		return &commands[0];
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (take_word(session, commands[i].name))
			return &commands[i];
	complain("unknown command '%s'. See uroce-stat help", CONTROL_QUOTE(*session->words));
	return NULL;
}

static int run_command(struct session *session, int given_options)
{
	const struct command *command = take_command(session);
	int result;

	if (command == NULL)
		return -EINVAL;
	for (const struct option *option = long_options; option->name != NULL; option++)
		if (option->val & OPTION_BITS & given_options & ~command->options)
			return complain("%s takes no --%s", command->name, option->name);
	fleet_init(&session->fleet, session->options.prefix, command->patience_ns);
	result = command->run(session);
	fleet_close(&session->fleet);
	return result;
}

static int run(int argc, char **argv)
{
	struct session session = {
		.options = {.interval_ns = NS_PER_SECOND, .qps = UINT64_MAX, .mrs = DEFAULT_MRS}};
	int given = 0;
	int option;

	while ((option = getopt_long(argc, argv, ":f:jphV", long_options, NULL)) != -1) {
		if (option == 'h')
			return help_command(&session);
		if (option == 'V')
			return puts("uroce-stat " UROCE_VERSION);
		if (apply_option(&session.options, option, argv[optind - 1]) < 0)
			return -EINVAL;
		given |= option;
	}
	/* As in iproute2, `help` may follow any command's words. */
	if (optind < argc && strcmp(argv[argc - 1], "help") == 0)
		return help_command(&session);
	session.words = argv + optind;
	return run_command(&session, given);
}

static void *allocate(size_t size)
{
	return must(malloc(size));
}

int main(int argc, char **argv)
{
	int result;

	json_set_alloc_funcs(allocate, free);
	result = run(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout))
		result = complain("can't write the output: %s", strerror(errno));
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
