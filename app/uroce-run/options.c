/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "control.h"
#include "control_table.h"
#include "run.h"

static int env_once(const char *name, const char *env, const char *text)
{
	if (getenv(env) != NULL)
		return refuse("--%s is given twice", name);
	return setenv(env, text, 1);
}

static int take_gateway(const char *text)
{
	static const struct control_param param = {.key = "gateway", .type = CONTROL_ADDR};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (control_parse_value(&param, text, &value, error) < 0)
		return refuse("--%s", error);
	return env_once(param.key, uroce_addr_is_ipv4(&value.addr) ? ENV_GATEWAY : ENV_GATEWAY6,
			text);
}

static int take_mtu(const char *text)
{
	static const struct control_param param = {
		.key = "mtu", .min = CONTROL_MIN_MTU, .max = CONTROL_MAX_MTU};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;
	char decimal[24];

	if (control_parse_value(&param, text, &value, error) < 0)
		return refuse("--%s", error);
	snprintf(decimal, sizeof(decimal), "%ju", (uintmax_t)value.number);
	return env_once(param.key, ENV_MTU, decimal);
}

static int take_addr(const char *text)
{
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_addrs(text, addrs, error) < 0)
		return refuse("--%s", error);
	return env_once("addr", ENV_ADDR, text);
}

static int take_impair(const char *text)
{
	struct uroce_impair_settings settings;
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_impairment(text, &settings, error) < 0)
		return refuse("--impair: %s", error);
	return env_once("impair", ENV_IMPAIR, text);
}

/* Because the program may change its directory. */
static int make_absolute(const char *what, const char *text, char path[2 * PATH_MAX])
{
	path[0] = '\0';
	if (text[0] != '/' && getcwd(path, PATH_MAX) == NULL)
		return refuse("%s: can't find the current directory: %m", what);
	control_append(path, (size_t)2 * PATH_MAX, "%s%s", text[0] != '/' ? "/" : "", text);
	return 0;
}

static int fix_runtime_directory(void)
{
	const char name[] = "UROCE_RUNTIME_DIR";
	const char *text = getenv(name);
	char path[2 * PATH_MAX];

	if (text == NULL || text[0] == '\0')
		return 0;
	return make_absolute(name, text, path) ?: setenv(name, path, 1);
}

static int take_capture(const char *text)
{
	char path[2 * PATH_MAX];
	struct stat status;
	int error = stat(text, &status) == 0 ? 0 : errno;

	if (make_absolute("--capture", text, path) < 0)
		return -1;
	if (text[strlen(text) - 1] == '/' || (error == 0 && !S_ISREG(status.st_mode)))
		return refuse("--capture: '%s' is not a regular file", text);
	if ((error != 0 && error != ENOENT) || access(dirname(strdupa(path)), W_OK | X_OK) != 0)
		return refuse("--capture: can't create '%s': %m", text);
	if (error == 0 && status.st_size != UROCE_CAPTURE_MIN_MAX)
		say("'%s' exists and stays as it is: each process captures to %s.PID", text, text);
	return env_once("capture", ENV_CAPTURE, path);
}

static int take_iface(const char *text)
{
	return env_once("iface", ENV_IFACE, text);
}

static int take_eal(const char *text)
{
	return env_once("eal", ENV_EAL, text);
}

enum {
	HELP,
	VERSION,
	REQUIRE_TRAFFIC
};

static const struct run_option {
	const char *name;
	const char *argument;
	int (*take)(const char *text);
	const char *help;
} known[] = {
	[HELP] = {"help", .help = "Print these options"},
	[VERSION] = {"version", .help = "Print the version"},
	[REQUIRE_TRAFFIC] = {"require-traffic", .help = "Fail a run that sent no packet"},
	{"iface", "NAME", take_iface,
	 "Run on a Linux interface, with its MAC, addresses and MTU. Needs CAP_NET_RAW"},
	{"eal", "'OPTIONS'", take_eal, "Run on the DPDK port that these EAL options give"},
	{"addr", "ADDR/PREFIX[,...]", take_addr, "The device's addresses. Needed with --eal"},
	{"gateway", "ADDR", take_gateway, "The next hop, with --iface or --eal"},
	{"mtu", "BYTES", take_mtu, "The link's MTU, with --iface or --eal"},
	{"impair", "SPEC", take_impair,
	 "Impair the frames sent: loss, dup, reorder, corrupt, ecn (in percent), delay_us, qpn "
	 "and seed, as in loss=1,seed=7"},
	{"capture", "FILE", take_capture,
	 "Write the frames to a pcap file; further processes write FILE.PID"},
};

static void print_help(void)
{
	struct table table = {0};

	puts("Usage: uroce-run [options] PROGRAM [ARG...]\n"
	     "Runs a verbs program on the RoCEv2 device uroce0. Without --iface or --eal, that is\n"
	     "the local device, which this user's processes share ($UROCE_RUNTIME_DIR picks "
	     "one).\n");
	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	for (const struct run_option *option = known; option < known + RTE_DIM(known); option++) {
		table_cell(&table, "  --%s %s", option->name, option->argument ?: "");
		table_cell(&table, "%s", option->help);
	}
	table_print(&table, stdout, table_width(stdout));
}

static int take(struct options *options, const struct run_option *option, const char *text)
{
	if (option->take != NULL && (text[0] == '\0' || strcmp(text, "--") == 0))
		return refuse("--%s needs a value", option->name);
	if (option->take != NULL)
		return option->take(text);
	if (option == &known[REQUIRE_TRAFFIC]) {
		options->require_traffic = true;
		return 0;
	}
	if (option == &known[HELP])
		print_help();
	else
		puts("uroce-run " UROCE_VERSION);
	exit(EXIT_SUCCESS);
}

static int check_together(void)
{
	bool has_eal = getenv(ENV_EAL) != NULL;
	bool has_iface = getenv(ENV_IFACE) != NULL;

	if (has_eal && has_iface)
		return refuse("give either --iface or --eal");
	if (has_eal && getenv(ENV_ADDR) == NULL)
		return refuse("--eal needs --addr: a DPDK port has no address of its own");
	if (!has_eal && !has_iface &&
	    (getenv(ENV_MTU) || getenv(ENV_GATEWAY) || getenv(ENV_GATEWAY6)))
		return refuse("--mtu and --gateway go with --iface or --eal");
	return 0;
}

/* Those of an outer uroce-run. Its --require-traffic still counts what is sent here. */
static void forget_wishes(void)
{
	static const char *const wishes[] = {ENV_IFACE,	  ENV_EAL,	ENV_ADDR,
					     ENV_GATEWAY, ENV_GATEWAY6, ENV_MTU,
					     ENV_MAC,	  ENV_IMPAIR,	ENV_CAPTURE};

	for (size_t i = 0; i < RTE_DIM(wishes); i++)
		unsetenv(wishes[i]);
}

int options_read(struct options *options, int argc, char **argv)
{
	struct option long_options[RTE_DIM(known) + 1] = {0};

	*options = (struct options){0};
	forget_wishes();
	for (size_t i = 0; i < RTE_DIM(known); i++)
		long_options[i] = (struct option){known[i].name, known[i].take != NULL, NULL, i};
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, "+:h", long_options, NULL);

		if (found == -1)
			break;
		if (found == '?')
			return refuse("unknown option '%s': see --help", CONTROL_QUOTE(word));
		if (found == ':')
			return refuse("%s needs a value", word);
		if (take(options, &known[found == 'h' ? HELP : found], optarg) < 0)
			return -1;
	}
	options->program = &argv[optind];
	if (optind == argc)
		return refuse("no program to run: see --help");
	return check_together() ?: fix_runtime_directory();
}
