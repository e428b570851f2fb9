/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds telemetry requests and console lines from the command table's rows. */
#include "requests.h"

#include <ctype.h>
#include <inttypes.h>

#define append(text, ...) control_append(text, TEXT_ROOM, __VA_ARGS__)

static void add_junk(char *text)
{
	char junk[32] = "";

	take_bytes(junk, take_below(sizeof(junk)));
	for (unsigned int times = take_chance(8) ? take(1) : 1; times > 0; times--)
		append(text, "%s", junk);
}

static void add_number(char *text, const struct control_param *param)
{
	static const char *const suffixes[] = {"K", "M", "G", ".5", ".000000001", "%", "e9", "0"};
	uint64_t numbers[] = {
		param->min + 1,	  param->min, param->default_number ?: 2, 4, param->min + 99,
		param->min + 768, param->max};
	uint64_t number = strcmp(param->key, "qpn") == 0 ? sim->b->ep->qpn : take_of(numbers);

	if (param->type == CONTROL_SECONDS || param->type == CONTROL_PERCENT)
		number = take_below(32);
	append(text, take_chance(8) ? "%#" PRIx64 : "%" PRIu64, take_near(number, 8));
	if (take_chance(8))
		append(text, "%s", take_of(suffixes));
}

static const char *take_choice(const char *const *choices)
{
	unsigned int count = 1;

	while (choices[count] != NULL)
		count++;
	return choices[take_below(count)];
}

static const char *take_counter(void)
{
	const struct uroce_stats_provider *table =
		uroce_stats_provider(uroce_device_group(sim->b->device, 0));

	return take_chance(8) ? "all"
			      : table->descs[table->count - 1 - take(1) % table->count].name;
}

static void add_value(char *text, const struct control_param *param)
{
	static const char *const flags[] = {"1", "0", "on", "No"};
	static const char *const devices[] = {"b", "a", "B", "b", "a", "b", "all"};
	static const char *const groups[] = {"hw_counters", "counters", "iw_stats", "poll"};
	static const char *const addrs[] = {"192.0.2.1",   "192.0.2.2",	  "192.0.2.1", "192.0.2.9",
					    "2001:db8::1", "233.252.0.1", "fe80::1"};

	if (take_chance(32))
		add_junk(text);
	else if (param->type == CONTROL_DEVICE)
		append(text, "%s", take_of(devices));
	else if (param->type == CONTROL_GROUP)
		append(text, "%s", take_of(groups));
	else if (param->type == CONTROL_ADDR || param->type == CONTROL_ADDR_OR_ALL)
		append(text, "%s", take_of(addrs));
	else if (param->type == CONTROL_FLAG || param->type == CONTROL_SWITCH)
		append(text, "%s", take_of(flags));
	else if (param->type == CONTROL_CHOICE)
		append(text, "%s", take_choice(param->choices));
	else if (param->type == CONTROL_ID)
		append(text, take_chance(2) ? "all" : "%" PRIu64, 1 + take(1) % 4);
	else if (param->type >= CONTROL_TEXT)
		append(text, "%s", take_counter());
	else
		add_number(text, param);
}

static const struct control_command *take_command(const struct control *control)
{
	/* Favour flow/add, which has as many parameters as all other commands together. */
	return take_chance(8) ? control_find(control, "/rdma/flow/add")
			      : control->commands[take_below(control->command_count)];
}

static size_t damage(char *text)
{
	size_t length = strlen(text);

	if (take_chance(8))
		take_edits((uint8_t *)text, length, 3);
	if (take_chance(16))
		length = take(1) % (length + 1);
	text[length] = '\0';
	return length;
}

void take_request(const struct control *control, char text[TEXT_ROOM])
{
	static const char *const others[] = {"", "/", "/info", "/help", "/help,/rdma/stats"};
	const struct control_command *command = take_command(control);
	const struct control_param *params = control_params(command);

	snprintf(text, TEXT_ROOM, "%s", command->path ?: take_of(others));
	for (const struct control_param *param = params; param->key != NULL; param++) {
		if (!param->required && !take_chance(param - params > 4 ? 8 : 2))
			continue;
		append(text, param == params || param->type == CONTROL_COUNTERS ? "," : ",%s=",
		       param->key);
		add_value(text, param);
	}
	if (take_chance(16))
		add_junk(text);
	damage(text);
}

/* Appends one word of a command's syntax. If it is a parameter, clears its bit in `left`. */
static void add_word(char *text, const char *word, const struct control_param *params,
		     uint32_t *left)
{
	const char *key = word + (*word == '[');
	size_t length = strcspn(key, "]|");

	if (islower(*word))
		append(text, "%s ", word);
	for (unsigned int i = 0; isupper(*key) && params[i].key != NULL; i++) {
		if (strlen(params[i].key) != length || strncasecmp(params[i].key, key, length) != 0)
			continue;
		*left &= ~(1U << i);
		if (*word != '[' || !take_chance(2))
			add_value(text, &params[i]);
		append(text, " ");
	}
}

size_t take_line(const struct control *control, char text[TEXT_ROOM])
{
	static const char *const starts[] = {"help ", "? ", "\xef\xbb\xbf", "\t", "#"};
	static const char *const endings[] = {"?", "\r", "# note", "\nshow devices"};
	const struct control_command *command = take_command(control);
	const struct control_param *params = control_params(command);
	char *syntax = strdupa(command->syntax);
	uint32_t left = UINT32_MAX;

	snprintf(text, TEXT_ROOM, "%s", take_chance(8) ? take_of(starts) : "");
	while (syntax != NULL)
		add_word(text, strsep(&syntax, " "), params, &left);
	for (unsigned int i = 0; params[i].key != NULL; i++) {
		if (!(left >> i & 1) || (!params[i].required && !take_chance(i > 4 ? 8 : 3)))
			continue;
		append(text, take_chance(4) ? "%s=" : "%s ", params[i].key);
		if (params[i].type != CONTROL_SWITCH)
			add_value(text, &params[i]);
		append(text, " ");
	}
	if (take_chance(16))
		add_junk(text);
	append(text, "%s", take_chance(8) ? take_of(endings) : "");
	return damage(text);
}
