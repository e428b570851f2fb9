/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses a parameter's value by its type, and says in words what a parameter takes. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control_value.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
/* More would not fit in a message. */
#define MAX_LISTED_CHOICES 12

/* Reads the digits at the start of `text`. Unlike strtoull, takes no sign, space or octal. */
static int parse_digits(const char *text, uint64_t *number, const char **end)
{
	bool hexadecimal = strncasecmp(text, "0x", 2) == 0 && isxdigit((unsigned char)text[2]);

	if (!isdigit((unsigned char)text[0]))
		return -EINVAL;
	errno = 0;
	*number = strtoull(text, (char **)end, hexadecimal ? 16 : 10);
	return -errno;
}

/* Reads the digits at the start of `text`, and a K, M or G after them. */
static int parse_scaled(const char *text, uint64_t *number, const char **end)
{
	static const char suffixes[] = "KMG";
	const char *suffix;
	uint64_t factor;
	int result = parse_digits(text, number, end);

	if (result < 0 || **end == '\0')
		return result;
	suffix = strchr(suffixes, toupper((unsigned char)**end));
	if (suffix == NULL)
		return 0;
	++*end;
	factor = UINT64_C(1) << (10 * (suffix - suffixes + 1));
	return __builtin_mul_overflow(*number, factor, number) ? -ERANGE : 0;
}

static int parse_number(const char *text, uint64_t *number)
{
	const char *end;
	int result = parse_scaled(text, number, &end);

	return result == 0 && *end != '\0' ? -EINVAL : result;
}

/*
 * -E2BIG: the list is too long. -EILSEQ: a comma seems to group one number's digits. -EBADR: the
 * range runs backwards.
 */
static int parse_numbers(const char *text, struct control_numbers *list)
{
	*list = (struct control_numbers){0};
	for (;;) {
		int result;

		if (list->count == CONTROL_MAX_LIST)
			return -E2BIG;
		/* "4,096" is not the sizes 4 and 96. */
		if (list->count != 0 && !list->is_range && text[0] == '0' &&
		    isdigit((unsigned char)text[1]))
			return -EILSEQ;
		result = parse_scaled(text, &list->numbers[list->count++], &text);
		if (result < 0)
			return result;
		text += strspn(text, BLANKS);
		if (*text == '\0')
			return list->is_range && list->numbers[0] > list->numbers[1] ? -EBADR : 0;
		if (*text == '-' && list->count == 1)
			list->is_range = true;
		else if (*text != ',' || list->is_range)
			return -EINVAL;
		text += 1 + strspn(text + 1, BLANKS);
	}
}

static int parse_largest(const char *text, uint64_t *largest)
{
	struct control_numbers list;
	int result = parse_numbers(text, &list);

	*largest = 0;
	for (unsigned int i = 0; i < list.count; i++)
		if (list.numbers[i] > *largest)
			*largest = list.numbers[i];
	return result;
}

void control_split_numbers(const char *text, struct control_numbers *list)
{
	parse_numbers(text, list);
}

/* Parses a decimal number, which `unit` may follow, to nine decimal places. */
static int parse_billionths(const char *text, const char *unit, uint64_t *billionths)
{
	uint64_t weight = NS_PER_SECOND;
	const char *rest = text + strspn(text, DIGITS);
	bool has_fraction = rest[0] == '.' && isdigit((unsigned char)rest[1]);
	uint64_t whole = 0;

	/* ".5" has no whole part. */
	if (!has_fraction || rest != text) {
		int result = parse_digits(text, &whole, &rest);

		if (result < 0)
			return result;
	}
	if (whole > CONTROL_MAX_SECONDS / NS_PER_SECOND)
		return -ERANGE;
	*billionths = whole * NS_PER_SECOND;
	if (has_fraction) {
		for (rest++; isdigit((unsigned char)*rest); rest++) {
			weight /= 10;
			*billionths += weight * (*rest - '0');
		}
	}
	return *rest == '\0' || strcmp(rest, unit) == 0 ? 0 : -EINVAL;
}

static int parse_seconds(const char *text, uint64_t *ns)
{
	return parse_billionths(text, "", ns);
}

static int parse_percent(const char *text, uint64_t *billionths)
{
	return parse_billionths(text, "%", billionths);
}

static int parse_choice(const char *const *choices, const char *text, uint64_t *index)
{
	for (uint64_t i = 0; choices[i] != NULL; i++) {
		if (strcasecmp(choices[i], text) == 0) {
			*index = i;
			return 0;
		}
	}
	return -EINVAL;
}

static int parse_flag(const char *text, uint64_t *flag)
{
	/* Each word for 0 is followed by its word for 1. */
	static const char *const words[] = {"0",   "1",	    "off",  "on", "no",
					    "yes", "false", "true", NULL};

	if (parse_choice(words, text, flag) == 0) {
		*flag %= 2;
		return 0;
	}
	if (parse_number(text, flag) == 0 && *flag <= 1)
		return 0;
	return -EINVAL;
}

static int parse_id(const char *text, uint64_t *id)
{
	int result;

	if (strcasecmp(text, "all") == 0) {
		*id = CONTROL_ALL;
		return 0;
	}
	result = parse_number(text, id);
	if (result == 0 && *id == CONTROL_ALL)
		return -ERANGE;
	return result;
}

static int parse_addr(const char *text, struct uroce_addr *addr)
{
	int result = uroce_addr_parse(text, addr);

	if (result == 0 && !uroce_addr_is_unicast(addr))
		return -EADDRNOTAVAIL;
	return result;
}

static int parse_addr_or_all(const char *text, struct uroce_addr *addr)
{
	int result;

	*addr = (struct uroce_addr){0};
	if (strcasecmp(text, "all") == 0)
		return 0;
	result = uroce_addr_parse(text, addr);
	return result == 0 && uroce_addr_is_none(addr) ? -EADDRNOTAVAIL : result;
}

/* -EDOM: the number is negative. -ERANGE: it is outside the parameter's range. */
static int parse_in_range(int (*parse)(const char *, uint64_t *), const struct control_param *param,
			  const char *text, uint64_t *number)
{
	int result;

	if (text[0] == '-' && parse(text + 1, number) != -EINVAL)
		return -EDOM;
	result = parse(text, number);
	if (result == 0 && (*number < param->min || *number > param->max))
		return -ERANGE;
	return result;
}

static int parse_typed(const struct control_param *param, const char *text,
		       struct control_value *value)
{
	switch (param->type) {
	case CONTROL_NUMBER:
		return parse_in_range(parse_number, param, text, &value->number);
	case CONTROL_NUMBERS:
		return parse_in_range(parse_largest, param, text, &value->number);
	case CONTROL_SECONDS:
		return parse_in_range(parse_seconds, param, text, &value->number);
	case CONTROL_PERCENT:
		return parse_in_range(parse_percent, param, text, &value->number);
	case CONTROL_FLAG:
	case CONTROL_SWITCH:
		return parse_flag(text, &value->number);
	case CONTROL_CHOICE:
		return parse_choice(param->choices, text, &value->number);
	case CONTROL_ID:
		return parse_id(text, &value->number);
	case CONTROL_ADDR:
		return parse_addr(text, &value->addr);
	case CONTROL_ADDR_OR_ALL:
		return parse_addr_or_all(text, &value->addr);
	default:
		return 0;
	}
}

static const char *describe_error(const struct control_param *param, int result)
{
	switch (result) {
	case -EDOM:
		return "negative";
	case -ERANGE:
		return "out of range";
	case -E2BIG:
		return "too long a list";
	case -EILSEQ:
		return "a number with a comma in it";
	case -EBADR:
		return "backwards";
	case -EADDRNOTAVAIL:
		return "not one host";
	default:
		if (param->type == CONTROL_NUMBER || param->type == CONTROL_NUMBERS ||
		    param->type == CONTROL_SECONDS || param->type == CONTROL_PERCENT)
			return "not a number";
		return param->type == CONTROL_CHOICE ? "unknown" : "not valid";
	}
}

int control_parse_value(const struct control_param *param, const char *text,
			struct control_value *value, char error[CONTROL_STRING_LENGTH])
{
	char takes[CONTROL_STRING_LENGTH];
	int result;

	if (*text == '\0')
		return control_error(error, "%s needs a value: %s", param->key,
				     control_describe(param, takes));
	result = parse_typed(param, text, value);
	if (result < 0)
		return control_error(error, "%s '%s' is %s: use %s", param->key,
				     CONTROL_QUOTE(text), describe_error(param, result),
				     control_describe(param, takes));
	value->text = text;
	return 0;
}

static void describe_number(const struct control_param *param, char *text)
{
	char min[CONTROL_NUMBER_LENGTH];
	char max[CONTROL_NUMBER_LENGTH];

	control_format_size(param->min, min);
	if (param->max == UINT64_MAX)
		snprintf(text, CONTROL_STRING_LENGTH, "%s to 2^64-1", min);
	else
		snprintf(text, CONTROL_STRING_LENGTH, "%s to %s", min,
			 control_format_size(param->max, max));
}

static void describe_seconds(const struct control_param *param, char *text)
{
	int decimals = 9;

	for (uint64_t min = param->min; decimals > 0 && min % 10 == 0; min /= 10)
		decimals--;
	snprintf(text, CONTROL_STRING_LENGTH, "%.*f to %.0f seconds", decimals, param->min / 1e9,
		 param->max / 1e9);
}

static void describe_choices(const char *const *choices, char *text)
{
	size_t count = 0;

	while (choices[count] != NULL)
		count++;
	if (count > MAX_LISTED_CHOICES) {
		snprintf(text, CONTROL_STRING_LENGTH, "a name such as %s or %s", choices[1],
			 choices[count - 1]);
		return;
	}
	snprintf(text, CONTROL_STRING_LENGTH, "%s", choices[0]);
	for (choices++; *choices != NULL; choices++)
		control_append(text, CONTROL_STRING_LENGTH, "%s%s",
			       choices[1] == NULL ? " or " : ", ", *choices);
}

const char *control_describe(const struct control_param *param, char text[CONTROL_STRING_LENGTH])
{
	switch (param->type) {
	case CONTROL_NUMBER:
		describe_number(param, text);
		return text;
	case CONTROL_NUMBERS:
		describe_number(param, text);
		control_append(text, CONTROL_STRING_LENGTH, ", up to %d such as 64,4K, or LOW-HIGH",
			       CONTROL_MAX_LIST);
		return text;
	case CONTROL_SECONDS:
		describe_seconds(param, text);
		return text;
	case CONTROL_CHOICE:
		describe_choices(param->choices, text);
		return text;
	case CONTROL_FLAG:
		return "0 or 1";
	case CONTROL_SWITCH:
		return "no value";
	case CONTROL_PERCENT:
		return "0 to 100 percent";
	case CONTROL_PATH:
		return "a file's path";
	case CONTROL_ID:
		return "a number from 1 on, or all";
	case CONTROL_ADDR:
		return "an address such as 192.0.2.2 or 2001:db8::2";
	case CONTROL_ADDR_OR_ALL:
		return "an address such as 192.0.2.2, or all";
	default:
		return "a name";
	}
}
