/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The console's parser, which matches words against each command's `syntax`. Usage lines and
 * completion come from the same matching.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "call.h"
#include "control_syntax.h"

/* The state of matching one command's syntax, a word at a time. */
struct walk {
	const struct control_command *command;
	const char *token;		     /* the next token of the syntax */
	const struct control_param *pending; /* a parameter whose key has come, but not its value */
	uint32_t seen;			     /* a bit for each parameter that has a value */
};

/* The meaning of one word. With no `param`, the word was a literal or a key. */
struct step {
	const struct control_param *param;
	const char *value;
	bool all_devices;
};

/* Whether `word` goes on with a list of numbers that `previous` began, as in "64, 4K". */
static bool continues_list(const char *previous, const char *word)
{
	return previous[strlen(previous) - 1] == ',' && isdigit((unsigned char)*word);
}

int control_split(char *line, struct control_words *words)
{
	char *word;

	words->count = 0;
	while ((word = strsep(&line, " \t\r\n")) != NULL) {
		char *previous = words->count != 0 ? words->word[words->count - 1] : NULL;

		if (*word == '\0')
			continue;
		if (previous != NULL && continues_list(previous, word)) {
			memmove(previous + strlen(previous), word, strlen(word) + 1);
			continue;
		}
		if (words->count == CONTROL_MAX_WORDS)
			return -E2BIG;
		words->word[words->count++] = word;
	}
	return 0;
}

static int token_length(const char *token)
{
	return strcspn(token, " ");
}

static const char *token_after(const char *token)
{
	token += token_length(token);
	return token + strspn(token, " ");
}

static bool token_is(const char *token, const char *word)
{
	return strncasecmp(token, word, token_length(token)) == 0 &&
	       word[token_length(token)] == '\0';
}

/* The parameter that a token names. NULL for a literal, and at the end of the syntax. */
static const struct control_param *token_param(const struct control_command *command,
					       const char *token)
{
	if (*token == '[')
		token++;
	if (!isupper(*token))
		return NULL;
	return call_find_param(command, token, strcspn(token, "]| "));
}

static bool token_takes_all(const char *token)
{
	return token_is(token + strcspn(token, "| "), "|all");
}

static uint32_t param_bit(const struct control_command *command, const struct control_param *param)
{
	return UINT32_C(1) << (param - command->params);
}

/* The bits of the positional parameters: all, or only those in brackets. */
static uint32_t positional_params(const struct control_command *command, bool only_optional)
{
	uint32_t bits = 0;

	for (const char *token = command->syntax; *token != '\0'; token = token_after(token)) {
		const struct control_param *param = token_param(command, token);

		if (param != NULL && (!only_optional || *token == '['))
			bits |= param_bit(command, param);
	}
	return bits;
}

/* Matches the next word, and sets `step`. Returns false if the word fits nowhere. */
static bool walk_word(struct walk *walk, const char *word, struct step *step)
{
	size_t key_length = strcspn(word, "=");
	const struct control_param *keyed = call_find_param(walk->command, word, key_length);
	const struct control_param *positional = token_param(walk->command, walk->token);

	*step = (struct step){.value = word};
	if (walk->pending != NULL) {
		step->param = walk->pending;
		walk->pending = NULL;
	} else if (islower(*walk->token)) {
		if (!token_is(walk->token, word))
			return false;
		walk->token = token_after(walk->token);
	} else if (keyed != NULL) {
		/* No positional parameter follows a key. */
		walk->token = "";
		if (word[key_length] == '=')
			*step = (struct step){.param = keyed, .value = word + key_length + 1};
		else if (keyed->type == CONTROL_SWITCH)
			*step = (struct step){.param = keyed, .value = "1"};
		else
			walk->pending = keyed;
	} else if (positional != NULL) {
		/* In "[GROUP] MS" a number is the MS, since no group's name begins with a digit. */
		if (positional->type == CONTROL_GROUP && isdigit((unsigned char)*word) &&
		    *token_after(walk->token) != '\0') {
			walk->token = token_after(walk->token);
			positional = token_param(walk->command, walk->token);
		}
		step->param = positional;
		step->all_devices = token_takes_all(walk->token) && strcasecmp(word, "all") == 0;
		walk->token = token_after(walk->token);
	} else {
		return false;
	}
	if (step->param != NULL)
		walk->seen |= param_bit(walk->command, step->param);
	return true;
}

/* Returns how many of the words fit the command. */
static unsigned int walk_words(struct walk *walk, const struct control_command *command,
			       const struct control_words *words)
{
	unsigned int count = 0;
	struct step step;

	*walk = (struct walk){.command = command, .token = command->syntax};
	while (count < words->count && walk_word(walk, words->word[count], &step))
		count++;
	return count;
}

bool control_starts_with(const struct control_command *command, const struct control_words *words)
{
	struct walk walk;

	return walk_words(&walk, command, words) == words->count;
}

/* Fails the call. `matched` is the most words that fitted any command. */
static int unknown_command(struct control_call *call, const struct control_words *words,
			   unsigned int matched)
{
	char typed[CONTROL_STRING_LENGTH] = "";

	for (unsigned int i = 0; i <= matched && i < words->count; i++)
		control_append(typed, sizeof(typed), "%s%s", i > 0 ? " " : "", words->word[i]);
	return control_error(call->error, "%s command '%s': try 'help%s%s'",
			     matched == words->count ? "incomplete" : "unknown",
			     CONTROL_QUOTE(typed), matched > 0 ? " " : "",
			     matched > 0 ? words->word[0] : "");
}

static int find_command(struct control_call *call, const struct control *control,
			const struct control_words *words)
{
	unsigned int matched = 0;

	for (unsigned int i = 0; i < control->command_count; i++) {
		struct walk walk;
		unsigned int count = walk_words(&walk, control->commands[i], words);

		/* The first command whose leading literals have all matched is the one. */
		if (!islower(*walk.token)) {
			call_begin(call, control, control->commands[i]);
			return 0;
		}
		if (count > matched)
			matched = count;
	}
	return unknown_command(call, words, matched);
}

static int bind_word(struct control_call *call, struct walk *walk, char *word)
{
	struct step step;

	if (!walk_word(walk, word, &step))
		return call_unknown_key(call, strsep(&word, "="));
	if (step.all_devices) {
		call->all_devices = true;
		call->args[step.param - call->command->params].text = word;
		return 0;
	}
	return step.param != NULL ? call_set(call, step.param, step.value) : 0;
}

int control_parse_words(struct control_call *call, const struct control *control,
			const struct control_words *words)
{
	int result = find_command(call, control, words);
	struct walk walk;

	if (result < 0)
		return result;
	walk = (struct walk){.command = call->command, .token = call->command->syntax};
	for (unsigned int i = 0; i < words->count && result == 0; i++)
		result = bind_word(call, &walk, words->word[i]);
	if (result == 0 && walk.pending != NULL)
		result = call_set(call, walk.pending, "");
	if (result < 0)
		return result;
	return call_check_required(call, positional_params(call->command, true));
}

/* The console fetches every page, so it does not offer `from`. */
static bool is_offered(const struct control_command *command, const struct control_param *param,
		       uint32_t excluded)
{
	return !(excluded & param_bit(command, param)) && strcmp(param->key, "from") != 0;
}

const char *control_usage(const struct control_command *command, char text[CONTROL_STRING_LENGTH])
{
	uint32_t positional = positional_params(command, false);
	bool has_more = false;

	snprintf(text, CONTROL_STRING_LENGTH, "%s", command->syntax);
	for (const struct control_param *param = control_params(command); param->key; param++) {
		const char *value = param->type == CONTROL_ADDR ? "ADDR" : param->key;

		if (!is_offered(command, param, positional))
			continue;
		if (!param->required) {
			has_more = true;
			continue;
		}
		control_append(text, CONTROL_STRING_LENGTH, " %s ", param->key);
		for (; *value != '\0'; value++)
			control_append(text, CONTROL_STRING_LENGTH, "%c", toupper(*value));
	}
	if (has_more)
		control_append(text, CONTROL_STRING_LENGTH, " ...");
	return text;
}

static void suggest_next(const struct control *control, const struct walk *walk, json_t *words)
{
	const struct control_command *command = walk->command;
	const struct control_param *positional = token_param(command, walk->token);
	char word[CONTROL_STRING_LENGTH];

	if (walk->pending != NULL) {
		suggest_values(control, walk->pending, words);
		return;
	}
	if (islower(*walk->token)) {
		/* A literal that further literals follow may belong to several commands. */
		snprintf(word, sizeof(word), "%.*s", token_length(walk->token), walk->token);
		control_set_string(words, word,
				   islower(*token_after(walk->token)) ? "..." : command->help);
		return;
	}
	if (positional != NULL) {
		suggest_values(control, positional, words);
		if (token_takes_all(walk->token))
			control_set_string(words, "all", "Every device");
		if (*walk->token != '[')
			return;
	}
	for (const struct control_param *param = control_params(command); param->key; param++)
		if (is_offered(command, param, walk->seen | positional_params(command, false)))
			control_set_string(words, param->key, param->help);
}

json_t *control_suggest(const struct control *control, const struct control_words *words)
{
	json_t *suggestions = json_object();

	for (unsigned int i = 0; i < control->command_count; i++) {
		struct walk walk;

		if (walk_words(&walk, control->commands[i], words) == words->count)
			suggest_next(control, &walk, suggestions);
	}
	return suggestions;
}
