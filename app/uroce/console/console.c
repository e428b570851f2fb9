/* SPDX-License-Identifier: BSD-3-Clause */
/* The console's loop, which reads, runs and prints commands, and the console's own commands. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "editor.h"
#include "log.h"
#include "session.h"
#include "stop.h"

struct session session;

json_t *quit(struct control_call *call)
{
	stop_request();
	return json_null();
}

static const struct control_param seconds_params[] = {
	{"seconds", CONTROL_SECONDS, .required = true, .max = CONTROL_MAX_SECONDS,
	 .help = "How long"},
	{0},
};

const struct control_command console_commands[] = {
	{
		.syntax = "clear stats DEVICE|all",
		.help = "Count from zero, in this console only",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM),
		.handler = clear_stats,
	},
	{
		.syntax = "wait [SECONDS]",
		.help = "Wait until every started flow has ended",
		.params = seconds_params,
		.handler = wait_for_flows,
	},
	{
		.syntax = "sleep SECONDS",
		.help = "Pause",
		.params = seconds_params,
		.handler = sleep_for_seconds,
	},
	{
		.syntax = "help [COMMAND]",
		.help = "List the commands, or explain one",
		.params = CONTROL_PARAMS({"command", CONTROL_TEXT, .help = "Its first words"}),
		/* `help` has no handler: a command follows it, so execute() answers it. */
	},
	{
		.syntax = "quit",
		.help = "Delete the flows and exit",
		.handler = quit,
	},
	{0},
};

static json_t *run_on_device(struct control_call *call)
{
	json_t *reply = control_run_all(call);

	if (reply != NULL && call->command == control_find(call->control, "/rdma/stats"))
		subtract_baseline(call, reply);
	return reply;
}

static json_t *run_on_all_devices(struct control_call *call)
{
	json_t *replies = json_object();

	for (unsigned int i = 0; i < call->control->device_count; i++) {
		json_t *reply;

		call->device = call->control->devices[i];
		reply = run_on_device(call);
		if (reply == NULL) {
			json_decref(replies);
			return NULL;
		}
		control_set(replies, control_device_name(call->device), reply);
	}
	return control_check_complete(call, replies);
}

static void print_json(json_t *reply)
{
	/* --stats-period prints lines too. */
	flockfile(stdout);
	if (reply != NULL)
		control_write_json(stdout, reply);
	else
		fputs(CONTROL_NO_MEMORY_REPLY, stdout);
	putchar('\n');
	funlockfile(stdout);
}

static int run_call(struct control_call *call)
{
	json_t *reply = call->all_devices ? run_on_all_devices(call) : run_on_device(call);

	if (reply == NULL)
		return -EINVAL;
	flockfile(stdout);
	if (call->command->path != NULL && session.json)
		print_json(reply);
	else if (call->command->path != NULL)
		print_reply(call, reply);
	funlockfile(stdout);
	reply = control_check_complete(call, reply);
	json_decref(reply);
	return reply != NULL ? 0 : -ENOMEM;
}

/* Turns "help show qps" and "show qps ?" into "show qps". Returns false for other lines. */
static bool strip_help_word(struct control_words *words)
{
	if (strcasecmp(words->word[0], "help") == 0 || strcmp(words->word[0], "?") == 0)
		memmove(words->word, words->word + 1, (words->count - 1) * sizeof(words->word[0]));
	else if (strcmp(words->word[words->count - 1], "?") != 0)
		return false;
	words->count--;
	return true;
}

static int execute(char *line, struct control_call *call)
{
	struct control_words words;

	if (control_split(line, &words) < 0)
		return control_error(call->error, "the line has too many words");
	if (words.count == 0 || words.word[0][0] == '#')
		return 0;
	if (strip_help_word(&words))
		return print_help(&words, call->error);
	if (control_parse_words(call, session.control, &words) < 0)
		return -EINVAL;
	testpmd_resolve(call);
	return run_call(call);
}

static void report_error(const struct input *input, const char *error)
{
	session.failed = true;
	if (session.json) {
		json_t *reply = control_error_reply(error);

		print_json(reply);
		json_decref(reply);
	}
	fflush(stdout);
	if (input != session.keyboard)
		log_line("%s:%u: error: %s", input->name, input->line_number, error);
	else if (!session.json)
		fprintf(stderr, "error: %s\n", error);
}

static char *next_line(struct input *input, char storage[INPUT_LINE_LENGTH],
		       const char **bad_line_reason)
{
	char *line;

	*bad_line_reason = NULL;
	if (input == session.keyboard)
		line = editor_read(storage);
	else
		line = input_line(input, "#", storage, bad_line_reason);
	return stop_requested() ? NULL : line;
}

static void run_input(struct input *input)
{
	char storage[INPUT_LINE_LENGTH];
	struct control_call call;
	const char *bad_line_reason;

	while (!stop_requested()) {
		char *line = next_line(input, storage, &bad_line_reason);

		if (line == NULL)
			break;
		if (bad_line_reason != NULL)
			report_error(input, bad_line_reason);
		else if (execute(line, &call) < 0)
			report_error(input, call.error);
		if (fflush(stdout) != 0 || ferror(stdout)) {
			log_line("can't write to standard output");
			session.failed = true;
			stop_request();
		}
	}
	if (input->error != 0) {
		log_line("can't read %s: %s", input->name, strerror(input->error));
		session.failed = true;
	}
}

static void run_standard_input(void)
{
	struct input input = {.name = "stdin", .descriptor = STDIN_FILENO};

	if (isatty(STDOUT_FILENO) && editor_open(session.control, &input) == 0)
		session.keyboard = &input;
	if (session.keyboard != NULL && !session.json)
		puts("Type help for the commands. Tab completes, and ? explains.");
	run_input(&input);
	if (session.keyboard != NULL)
		editor_close();
	session.keyboard = NULL;
}

bool console_run(const struct control *control, struct input *file, bool interactive, bool json)
{
	session = (struct session){
		.control = control,
		.json = json,
		.baselines = json_object(),
		.shown = json_object(),
	};
	if (file != NULL)
		run_input(file);
	if (interactive && !stop_requested())
		run_standard_input();
	json_decref(session.baselines);
	json_decref(session.shown);
	return !session.failed;
}
