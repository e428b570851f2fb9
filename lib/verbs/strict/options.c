/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/strict/options.h"

#include <errno.h>
#include <string.h>

#include <rte_bitops.h>

#include "transport/reasons.h"

#define SEED_KEY "seed="

const char *const strict_word_names[STRICT_WORDS] = {
	[STRICT_BUFFER_CHANGED] = REASON_BUFFER_CHANGED,
	[STRICT_LATE_RECEIVE] = REASON_LATE_RECEIVE,
	[STRICT_LATE_LISTENER] = REASON_LATE_LISTENER,
	[STRICT_STALE_REGION] = REASON_STALE_REGION,
	[STRICT_QUEUE_STUCK] = REASON_QUEUE_STUCK,
	[STRICT_UNACKED_EVENTS] = REASON_UNACKED_EVENTS,
	[STRICT_LEAK] = REASON_LEAK,
	[STRICT_EXTRA_EVENT] = REASON_EXTRA_EVENT,
};

static int parse_seed(const char *text, struct strict_options *options, char *error)
{
	static const struct control_param param = {.key = "seed", .max = UINT64_MAX};
	struct control_value value;

	if (options->has_seed)
		return control_error(error, "seed is given twice");
	if (control_parse_value(&param, text, &value, error) < 0)
		return -EINVAL;
	options->has_seed = true;
	options->seed = value.number;
	return 0;
}

static int parse_item(char *item, struct strict_options *options, char *error)
{
	const char *name = item + (item[0] == '-');

	if (item[0] == '\0')
		return 0;
	if (strncasecmp(item, SEED_KEY, strlen(SEED_KEY)) == 0)
		return parse_seed(control_trim(item + strlen(SEED_KEY)), options, error);
	for (enum strict_word word = 0; word < STRICT_WORDS; word++) {
		if (strcasecmp(name, strict_word_names[word]) != 0)
			continue;
		if (name == item)
			return control_error(error,
					     "every word is on. To allow this one, write -%s",
					     strict_word_names[word]);
		options->words &= ~RTE_BIT32(word);
		return 0;
	}
	return control_error(error, "unknown word '%s': see --help", CONTROL_QUOTE(name));
}

int strict_options_parse(const char *text, struct strict_options *options,
			 char error[CONTROL_STRING_LENGTH])
{
	char *rest = strdupa(text);

	*options = (struct strict_options){.is_on = true, .words = RTE_BIT32(STRICT_WORDS) - 1};
	while (rest != NULL)
		if (parse_item(control_trim(strsep(&rest, ",")), options, error) < 0)
			return -EINVAL;
	return 0;
}
