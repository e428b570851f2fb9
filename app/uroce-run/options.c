/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses uroce-run's options. Those that are for the library go into the environment. */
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
#include "link/bottleneck_settings.h"
#include "run.h"
#include "verbs/device/caps.h"
#include "verbs/monitor/log_levels.h"
#include "verbs/strict/options.h"

#define LOG_LEVELS_LENGTH 512
#define LIST_LENGTH 512 /* of --strict and --cap */

static int export_once(const char *name, const char *variable, const char *text)
{
	if (getenv(variable) != NULL)
		return refuse("--%s is given twice", name);
	return setenv(variable, text, 1);
}

static int parse_gateway(const char *text)
{
	static const struct control_param param = {.key = "gateway", .type = CONTROL_ADDR};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;

	if (control_parse_value(&param, text, &value, error) < 0)
		return refuse("--%s", error);
	return export_once(param.key, uroce_addr_is_ipv4(&value.addr) ? ENV_GATEWAY : ENV_GATEWAY6,
			   text);
}

static int parse_mtu(const char *text)
{
	static const struct control_param param = {
		.key = "mtu", .min = CONTROL_MIN_MTU, .max = CONTROL_MAX_MTU};
	char error[CONTROL_STRING_LENGTH];
	struct control_value value;
	char decimal[24];

	if (control_parse_value(&param, text, &value, error) < 0)
		return refuse("--%s", error);
	snprintf(decimal, sizeof(decimal), "%ju", (uintmax_t)value.number);
	return export_once(param.key, ENV_MTU, decimal);
}

static int parse_addr(const char *text)
{
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_addrs(text, addrs, error) < 0)
		return refuse("--%s", error);
	return export_once("addr", ENV_ADDR, text);
}

static int parse_impair(const char *text)
{
	struct uroce_impair_settings settings;
	char key[CONTROL_NUMBER_LENGTH];
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_impairment(text, &settings, error) < 0)
		return refuse("--impair: %s", error);
	if (!uroce_impair_is_on(&settings) &&
	    (settings.op != 0 || settings.nth != 0 || !uroce_addr_is_none(&settings.to)))
		return refuse(
			"--impair: to, op and nth only choose frames. Add what happens to them, "
			"such as loss=100");
	snprintf(key, sizeof(key), "%u", arc4random());
	if (setenv(ENV_IMPAIR_KEY, key, 1) != 0)
		return -1;
	return export_once("impair", ENV_IMPAIR, text);
}

static int parse_bottleneck(const char *text)
{
	struct bottleneck_settings settings;
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_bottleneck(text, &settings, error) < 0)
		return refuse("--bottleneck: %s", error);
	return export_once("bottleneck", ENV_BOTTLENECK, text);
}

/* Paths are made absolute, because the program may change its directory. */
static int make_absolute(const char *what, const char *text, char path[2 * PATH_MAX])
{
	path[0] = '\0';
	if (text[0] != '/' && getcwd(path, PATH_MAX) == NULL)
		return refuse("%s: can't find the current directory: %m", what);
	control_append(path, (size_t)2 * PATH_MAX, "%s%s", text[0] != '/' ? "/" : "", text);
	return 0;
}

static int make_runtime_directory_absolute(void)
{
	const char name[] = "UROCE_RUNTIME_DIR";
	const char *text = getenv(name);
	char path[2 * PATH_MAX];

	if (text == NULL || text[0] == '\0')
		return 0;
	if (make_absolute(name, text, path) < 0)
		return -1;
	return setenv(name, path, 1);
}

static int parse_capture(const char *text)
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
	return export_once("capture", ENV_CAPTURE, path);
}

static int parse_iface(const char *text)
{
	return export_once("iface", ENV_IFACE, text);
}

/* `text` is NULL for --net alone. */
static int parse_net(const char *text)
{
	const char *earlier = getenv(ENV_NET);
	char list[MAX_VERBS_DEVICES * MAX_NET_LENGTH];

	if (text != NULL && (strlen(text) >= MAX_NET_LENGTH || strchr(text, ' ') != NULL ||
			     strcmp(text, NET_DEFAULT) == 0))
		return refuse("--net: '%s' is neither an interface nor an address",
			      CONTROL_QUOTE(text));
	if (dev_config_count() == MAX_VERBS_DEVICES)
		return refuse("--net: a program has at most %d devices", MAX_VERBS_DEVICES);
	snprintf(list, sizeof(list), "%s%s%s", earlier ?: "", earlier != NULL ? " " : "",
		 text ?: NET_DEFAULT);
	return setenv(ENV_NET, list, 1);
}

static int parse_names(const char *text)
{
	char list[MAX_VERBS_DEVICES * UROCE_NAME_LENGTH] = "";
	const char *names[MAX_VERBS_DEVICES];
	char *rest = strdupa(text);

	for (unsigned int count = 0; rest != NULL; count++) {
		const char *name = control_trim(strsep(&rest, ","));

		if (!control_is_device_name(name, UROCE_NAME_LENGTH))
			return refuse(
				"--name '%s' is not valid: use up to %d letters, digits and _-.",
				CONTROL_QUOTE(name), UROCE_NAME_LENGTH - 1);
		if (count == MAX_VERBS_DEVICES)
			return refuse("--name: a program has at most %d devices",
				      MAX_VERBS_DEVICES);
		for (unsigned int i = 0; i < count; i++)
			if (strcmp(names[i], name) == 0)
				return refuse("--name has '%s' twice", name);
		names[count] = name;
		control_append(list, sizeof(list), "%s%s", count != 0 ? "," : "", name);
	}
	return export_once("name", ENV_NAMES, list);
}

static int parse_log_level(const char *text)
{
	const char *earlier = getenv(ENV_LOG_LEVELS);
	char list[LOG_LEVELS_LENGTH];
	int error;

	if (snprintf(list, sizeof(list), "%s%s%s", earlier ?: "", earlier != NULL ? " " : "",
		     text) >= (int)sizeof(list))
		return refuse("--log-level: together they may have %d bytes",
			      LOG_LEVELS_LENGTH - 1);
	error = log_levels_parse(text, (unsigned int[LOG_PARTS]){0});
	if (error == -ENOENT)
		return refuse("--log-level '%s' names no log type: use uroce.* or one such as %s",
			      CONTROL_QUOTE(text), log_type_names[LOG_PART_TRANSPORT]);
	if (error != 0)
		return refuse("--log-level '%s' is not valid: use warning, notice, info or debug",
			      CONTROL_QUOTE(text));
	return setenv(ENV_LOG_LEVELS, list, 1);
}

static int parse_cap(const char *text)
{
	const char *earlier = getenv(ENV_CAP);
	char error[CONTROL_STRING_LENGTH];
	char list[LIST_LENGTH];

	if (snprintf(list, sizeof(list), "%s,%s", earlier ?: "", text) >= (int)sizeof(list))
		return refuse("--cap: it is too long");
	if (device_caps_parse(list, (uint32_t[DEVICE_CAPS]){0}, error) < 0)
		return refuse("--cap: %s", error);
	return setenv(ENV_CAP, list, 1);
}

/* `text` is NULL for --strict alone. */
static int parse_strict(const char *text)
{
	static char given[LIST_LENGTH];
	char list[LIST_LENGTH + CONTROL_NUMBER_LENGTH];
	char error[CONTROL_STRING_LENGTH];
	struct strict_options strict;

	control_append(given, sizeof(given), "%s,", text ?: "");
	if (strlen(given) == sizeof(given) - 1)
		return refuse("--strict: it is too long");
	if (strict_options_parse(given, &strict, error) < 0)
		return refuse("--strict: %s", error);
	snprintf(list, sizeof(list), "%s", given);
	if (!strict.has_seed)
		control_append(list, sizeof(list), "seed=%u", arc4random_uniform(INT32_MAX));
	return setenv(ENV_STRICT, list, 1);
}

static int parse_via(const char *text)
{
	return export_once("via", ENV_VIA, text);
}

static int parse_eal(const char *text)
{
	return export_once("eal", ENV_EAL, text);
}

enum {
	HELP,
	VERSION,
	REQUIRE_TRAFFIC,
	FRAMES_ONLY
};

static const struct run_option {
	const char *name;
	const char *argument;
	int (*parse)(const char *text);
	const char *help;
} option_table[] = {
	[HELP] = {"help", .help = "Print these options"},
	[VERSION] = {"version", .help = "Print the version"},
	[REQUIRE_TRAFFIC] = {"require-traffic", .help = "Fail a run that sent no packet"},
	[FRAMES_ONLY] = {"frames-only",
			 .help = "Let no local process access another's memory directly"},
	{"net", "[=NAME|ADDR]", parse_net,
	 "Reach other hosts over UDP, at an interface's addresses or at one address. An address of "
	 "127.0.0.0/8 makes a virtual host. Give it again for a further device"},
	{"via", "PREFIX", parse_via,
	 "Use the ports that a uroce shares. PREFIX is its EAL file prefix, by default rte"},
	{"name", "NAME[,...]", parse_names, "The devices' names, in place of uroce0, uroce1, ..."},
	{"iface", "NAME", parse_iface,
	 "Run on a Linux interface, with its MAC, addresses and MTU. Needs CAP_NET_RAW"},
	{"eal", "'OPTIONS'", parse_eal, "Run on the DPDK port that these EAL options give"},
	{"addr", "ADDR/PREFIX[,...]", parse_addr, "The device's addresses. Needed with --eal"},
	{"gateway", "ADDR", parse_gateway, "The next hop, with --iface or --eal"},
	{"mtu", "BYTES", parse_mtu, "The link's MTU, with --net, --iface or --eal"},
	{"impair", "SPEC", parse_impair,
	 "Impair the frames sent: loss, dup, reorder, corrupt, ecn (in percent), delay_us and "
	 "seed, as in loss=1,seed=7. "
	 "qpn, to, op and nth pick the frames, as in loss=100,op=ack,nth=3"},
	{"strict", "[=-WORD,...]", parse_strict,
	 "Be no kinder than an adapter, and report mistakes, but for those named: buffer_changed, "
	 "late_receive, late_listener, stale_region, queue_stuck, unacked_events, leak, "
	 "extra_event. seed=N repeats a run's delays"},
	{"cap", "KEY=N[,...]", parse_cap,
	 "Offer and enforce less: max_sge, max_inline, max_qp, max_qp_wr, max_mr, max_rd_atomic, "
	 "atomics=0, odp=0"},
	{"bottleneck", "SPEC", parse_bottleneck,
	 "Queue what comes to the device, as a switch's port does: rate (in Mb/s), queue, ecn_min "
	 "and ecn_max (in bytes), as in rate=1000,queue=512K"},
	{"capture", "FILE", parse_capture,
	 "Write the frames to a pcap file; further processes write FILE.PID"},
	{"log-level", "LEVEL", parse_log_level,
	 "Log on stderr, as uroce does. At the level warning, that is why each QP failed. "
	 "TYPE:LEVEL sets one type"},
};

static bool has_optional_value(const struct run_option *option)
{
	return option->argument != NULL && option->argument[0] == '[';
}

static void print_help(void)
{
	struct table table = {0};

	puts("Usage: uroce-run [options] PROGRAM [ARG...]\n"
	     "Runs a verbs program on the RoCEv2 device uroce0. Without --net, --via, --iface or\n"
	     "--eal, that is the local device, which this user's processes share "
	     "($UROCE_RUNTIME_DIR "
	     "picks one).\n");
	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	for (const struct run_option *option = option_table;
	     option < option_table + RTE_DIM(option_table); option++) {
		table_cell(&table, "  --%s%s%s", option->name,
			   has_optional_value(option) ? "" : " ", option->argument ?: "");
		table_cell(&table, "%s", option->help);
	}
	table_print(&table, stdout, table_width(stdout));
}

static int apply_option(struct options *options, const struct run_option *option, const char *text)
{
	if (option->parse != NULL && text != NULL && (text[0] == '\0' || strcmp(text, "--") == 0))
		return refuse("--%s needs a value", option->name);
	if (option->parse != NULL)
		return option->parse(text);
	if (option == &option_table[REQUIRE_TRAFFIC]) {
		options->require_traffic = true;
		return 0;
	}
	if (option == &option_table[FRAMES_ONLY])
		return setenv(ENV_FRAMES_ONLY, "1", 1);
	if (option == &option_table[HELP])
		print_help();
	else
		puts("uroce-run " UROCE_VERSION);
	exit(EXIT_SUCCESS);
}

static int check_combination(void)
{
	bool has_eal = getenv(ENV_EAL) != NULL;
	bool has_iface = getenv(ENV_IFACE) != NULL;
	bool has_net = getenv(ENV_NET) != NULL;
	bool has_gateway = getenv(ENV_GATEWAY) != NULL || getenv(ENV_GATEWAY6) != NULL;

	if (getenv(ENV_VIA) != NULL && (has_eal || has_iface || has_net))
		return refuse("give only one of --via, --net, --iface and --eal");
	if (getenv(ENV_VIA) != NULL &&
	    (has_gateway || getenv(ENV_ADDR) != NULL || getenv(ENV_MTU) != NULL))
		return refuse(
			"--via takes no --addr, --gateway or --mtu: give them to uroce --share");
	if (has_eal && has_iface)
		return refuse("give either --iface or --eal");
	if (has_net && (has_eal || has_iface))
		return refuse("give only one of --net, --iface and --eal");
	if (has_net && (has_gateway || getenv(ENV_ADDR) != NULL))
		return refuse(
			"--net uses the host's addresses and routes, so it takes no --addr or "
			"--gateway. Use --net=ADDR");
	if (has_eal && getenv(ENV_ADDR) == NULL)
		return refuse("--eal needs --addr: a DPDK port has no address of its own");
	if (!has_eal && !has_iface && !has_net && (getenv(ENV_MTU) != NULL || has_gateway))
		return refuse(
			"--mtu and --gateway go with --iface or --eal, and --mtu also with --net");
	return 0;
}

/* Clears an outer uroce-run's options, except --require-traffic and --strict, which cover this run.
 */
static void clear_inherited_options(void)
{
	static const char *const variables[] = {
		ENV_IFACE,	 ENV_EAL, ENV_ADDR,   ENV_GATEWAY,    ENV_GATEWAY6,
		ENV_MTU,	 ENV_MAC, ENV_IMPAIR, ENV_BOTTLENECK, ENV_CAPTURE,
		ENV_FRAMES_ONLY, ENV_NET, ENV_NAMES,  ENV_LOG_LEVELS, ENV_VIA,
		ENV_VIA_DEVICES, ENV_CAP};

	for (size_t i = 0; i < RTE_DIM(variables); i++)
		unsetenv(variables[i]);
}

/* A run within another belongs to the outer one's job. */
static int export_job_pid(void)
{
	char decimal[16];

	snprintf(decimal, sizeof(decimal), "%d", getpid());
	return setenv(ENV_JOB_PID, decimal, 0);
}

static bool names_a_network(const char *word)
{
	return uroce_addr_parse(word, &(struct uroce_addr){0}) == 0 || if_nametoindex(word) != 0;
}

int options_read(struct options *options, int argc, char **argv)
{
	struct option long_options[RTE_DIM(option_table) + 1] = {0};

	*options = (struct options){0};
	clear_inherited_options();
	for (size_t i = 0; i < RTE_DIM(option_table); i++) {
		int has_arg = option_table[i].parse != NULL ? required_argument : no_argument;

		if (has_optional_value(&option_table[i]))
			has_arg = optional_argument;
		long_options[i] = (struct option){option_table[i].name, has_arg, NULL, i};
	}
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, "+:h", long_options, NULL);

		if (found == -1)
			break;
		if (found == '?')
			return refuse("unknown option '%s': see --help", CONTROL_QUOTE(word));
		if (found == ':')
			return refuse("%s needs a value", word);
		if (apply_option(options, &option_table[found == 'h' ? HELP : found], optarg) < 0)
			return -1;
	}
	options->program = &argv[optind];
	if (optind == argc)
		return refuse("no program to run: see --help");
	if (strcmp(argv[optind - 1], "--net") == 0 && names_a_network(argv[optind]))
		return refuse("--net takes its value after an equals sign: --net=%s", argv[optind]);
	if (strcmp(argv[optind - 1], "--strict") == 0 && strncmp(argv[optind], "seed=", 5) == 0)
		return refuse("--strict takes its value after an equals sign: --strict=%s",
			      CONTROL_QUOTE(argv[optind]));
	options->is_strict = getenv(ENV_STRICT) != NULL;
	if (check_combination() < 0 || export_job_pid() < 0)
		return -1;
	return make_runtime_directory_absolute();
}
