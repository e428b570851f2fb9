/* SPDX-License-Identifier: BSD-3-Clause */
/* Completes a console line from the command table. */
#include <string.h>

#include "completion.h"
#include "control_syntax.h"
#include "control_table.h"
#include "input.h"

/* Room for the names of all counters. */
#define LIST_LENGTH 32768

/* The choices for the last word of `typed`. Sets `known` to the length of that word so far. */
static json_t *find_choices(const struct control *control, const char *typed, size_t *known)
{
	const char *partial = typed + strlen(typed);
	char before[INPUT_LINE_LENGTH];
	struct control_words words;
	const char *word;
	json_t *choices;
	json_t *help;
	void *spare;
	int before_length;

	while (partial > typed && strchr(" \t=", partial[-1]) == NULL)
		partial--;
	*known = strlen(partial);
	/* Leaving out the separator makes "op=" the same as "op ". */
	before_length = partial > typed ? (int)(partial - typed) - 1 : 0;
	snprintf(before, sizeof(before), "%.*s", before_length, typed);
	if (control_split(before, &words) < 0)
		return json_object();
	if (words.count > 0 && strcasecmp(words.word[0], "help") == 0)
		memmove(words.word, words.word + 1, --words.count * sizeof(words.word[0]));
	choices = control_suggest(control, &words);
	json_object_foreach_safe(choices, spare, word, help)
	{
		if (word[0] != '<' && strncasecmp(word, partial, *known) != 0)
			json_object_del(choices, word);
	}
	return choices;
}

bool completion_extend(const struct control *control, const char *typed, char *addition,
		       size_t size)
{
	size_t known;
	json_t *choices = find_choices(control, typed, &known);
	unsigned int count = 0;
	const char *word;
	json_t *help;

	addition[0] = '\0';
	json_object_foreach (choices, word, help) {
		size_t shared = 0;

		if (word[0] == '<' && known > 0)
			continue;
		if (count++ == 0 && word[0] != '<')
			snprintf(addition, size, "%s", word + known);
		while (addition[shared] != '\0' && addition[shared] == word[known + shared])
			shared++;
		addition[shared] = '\0';
		/* A placeholder such as <size> is many values, so it is never the only choice. */
		if (word[0] == '<')
			count++;
	}
	if (count == 1)
		control_append(addition, size, " ");
	json_decref(choices);
	return addition[0] != '\0';
}

void completion_print(const struct control *control, const char *typed, bool explain)
{
	size_t known;
	json_t *choices = find_choices(control, typed, &known);
	char all[LIST_LENGTH] = "";
	struct table table = {0};
	const char *word;
	json_t *help;

	/* A name alone doesn't say what to type. */
	if (json_object_size(choices) == 1)
		explain = true;
	if (explain)
		table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	json_object_foreach (choices, word, help) {
		control_append(all, sizeof(all), "%s%s", all[0] != '\0' ? " " : "", word);
		if (explain) {
			table_cell(&table, "    %s", word);
			table_cell(&table, "%s", json_string_value(help));
		}
	}
	if (all[0] == '\0')
		table_note(&table, "(nothing fits here)");
	else if (!explain)
		table_note(&table, "%s", all);
	table_print(&table, stdout, table_width(stdout));
	json_decref(choices);
}
