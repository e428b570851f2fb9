/* SPDX-License-Identifier: BSD-3-Clause */
/* Parses the values of --addr and --name. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "control_options.h"

#define MAX_TEXT_LENGTH 1024

/* Appends the address in `text` to `addrs`. Returns the new count, or -EINVAL. */
static int add_addr(struct uroce_prefix *addrs, int count, const char *text, char *error)
{
	struct uroce_prefix prefix;

	if (uroce_prefix_parse(text, &prefix) != 0)
		return control_error(error,
				     "addr '%s' is not valid: use ADDR/PREFIX, such as "
				     "192.0.2.1/24 or 2001:db8::1/64",
				     CONTROL_QUOTE(text));
	if (!uroce_addr_is_unicast(&prefix.addr))
		return control_error(error, "addr '%s' is not one host's", text);
	for (int i = 0; i < count; i++)
		if (uroce_addr_equal(&addrs[i].addr, &prefix.addr))
			return control_error(error, "addr '%s' is given twice", text);
	if (count == UROCE_MAX_ADDRS)
		return control_error(error, "addr: a port takes at most %d", UROCE_MAX_ADDRS);
	addrs[count] = prefix;
	return count + 1;
}

int control_parse_addrs(const char *text, struct uroce_prefix addrs[UROCE_MAX_ADDRS],
			char error[CONTROL_STRING_LENGTH])
{
	char copy[MAX_TEXT_LENGTH];
	char *rest = copy;
	int count = 0;

	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return control_error(error, "addr is too long");
	while (rest != NULL && count >= 0)
		count = add_addr(addrs, count, control_trim(strsep(&rest, ",")), error);
	return count;
}

bool control_is_device_name(const char *text, size_t size)
{
	for (const char *letter = text; *letter != '\0'; letter++)
		if (!isalnum((unsigned char)*letter) && strchr("_-.", *letter) == NULL)
			return false;
	return isalnum((unsigned char)text[0]) && strlen(text) < size;
}
