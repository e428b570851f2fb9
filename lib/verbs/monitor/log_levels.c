/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/log_levels.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "verbs/device/env.h"

static unsigned int process_levels[LOG_PARTS];

/* As in EAL, a level is its number, or any beginning of its name. Returns 0 for neither. */
static unsigned int parse_level(const char *text)
{
	static const char *const names[] = {"emergency", "alert",  "critical", "error",
					    "warning",	 "notice", "info",     "debug"};

	for (unsigned int level = 1; level <= LOG_LEVEL_DEBUG && text[0] != '\0'; level++)
		if (strncasecmp(names[level - 1], text, strlen(text)) == 0 ||
		    (text[0] == (char)('0' + level) && text[1] == '\0'))
			return level;
	return 0;
}

static int apply_word(char *word, unsigned int levels[LOG_PARTS])
{
	const char *pattern = strchr(word, ':') != NULL ? strsep(&word, ":") : "*";
	unsigned int level = parse_level(word);
	int result = -ENOENT;

	if (level == 0)
		return -EINVAL;
	for (unsigned int part = 0; part < LOG_PARTS; part++) {
		if (fnmatch(pattern, log_type_names[part], FNM_CASEFOLD) == 0) {
			levels[part] = level;
			result = 0;
		}
	}
	return result;
}

int log_levels_parse(const char *text, unsigned int levels[LOG_PARTS])
{
	char *rest = strdupa(text);
	int result = 0;

	while (rest != NULL && result == 0)
		result = apply_word(strsep(&rest, " "), levels);
	return result;
}

void log_levels_load(void)
{
	const char *text = getenv(ENV_LOG_LEVELS);

	if (text != NULL)
		log_levels_parse(text, process_levels);
}

bool log_is_on(enum log_part part, enum log_level level)
{
	return level <= process_levels[part];
}

void log_output(enum log_part part, enum log_level level, const char *line)
{
	message_print(log_type_names[part], "%s", line);
}
