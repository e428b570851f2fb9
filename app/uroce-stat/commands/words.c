/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the words of a command. */
#include <errno.h>
#include <string.h>

#include "session.h"

bool abbreviates(const char *text, const char *word)
{
	return *text != '\0' && strncasecmp(text, word, strlen(text)) == 0;
}

bool accept_word(struct session *session, const char *word)
{
	if (*session->words == NULL || !abbreviates(*session->words, word))
		return false;
	session->words++;
	return true;
}

int expect_word(struct session *session, const char *word)
{
	if (accept_word(session, word))
		return 0;
	if (*session->words == NULL)
		return report_error("'%s' is missing. See uroce-stat help", word);
	return report_error("unknown parameter '%s': expected '%s'", CONTROL_QUOTE(*session->words),
			    word);
}

char *next_value(struct session *session, const char *what)
{
	if (*session->words != NULL && *control_trim(*session->words) != '\0')
		return control_trim(*session->words++);
	report_error("missing %s. See uroce-stat help", what);
	return NULL;
}

int expect_end(struct session *session)
{
	if (*session->words == NULL)
		return 0;
	return report_error("unknown parameter '%s'. See uroce-stat help",
			    CONTROL_QUOTE(*session->words));
}

int ranges_contain(const char *key, const char *ranges, uint64_t number)
{
	const struct control_param param = {.key = key, .max = UINT32_MAX};
	char error[CONTROL_STRING_LENGTH];
	char *rest = strdupa(ranges);
	bool found = false;

	while (rest != NULL) {
		char *last = control_trim(strsep(&rest, ","));
		/* A leading '-' is a sign, which control_parse_value refuses, and not a range. */
		char *first = *last == '-' ? strsep(&last, "") : strsep(&last, "-");
		struct control_value low;
		struct control_value high;

		if (control_parse_value(&param, first, &low, error) < 0 ||
		    control_parse_value(&param, last != NULL ? last : first, &high, error) < 0)
			return report_error("%s", error);
		if (low.number <= number && number <= high.number)
			found = true;
	}
	return found;
}

int parse_device(struct session *session, char **device)
{
	char *port = next_value(session, "the link, such as uroce0/1");

	if (port == NULL)
		return -EINVAL;
	*device = strsep(&port, "/");
	if (port != NULL && *port != '\0' && strcmp(port, "1") != 0)
		return report_error("'%s' has no port '%s': a device has only port 1",
				    CONTROL_QUOTE(*device), CONTROL_QUOTE(port));
	return 0;
}

int parse_link(struct session *session, char **device)
{
	*device = NULL;
	if (!accept_word(session, "link") || *session->words == NULL)
		return 0;
	return parse_device(session, device);
}

int expect_link(struct session *session, char **device)
{
	if (expect_word(session, "link") < 0)
		return -EINVAL;
	return parse_device(session, device);
}
