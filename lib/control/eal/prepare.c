/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives EAL a runtime directory that is this user's own. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_sockets.h"
#include "telemetry/directory.h"

/* These last from control_prepare_eal to control_finish_eal. */
static int eal_directory = -1;
static bool eal_uses_fallback;

const char *control_eal_prefix(char *const *words, int count)
{
	const char *prefix = "rte";

	for (int i = 0; i < count; i++) {
		size_t length = strcspn(words[i], "=");

		/* EAL takes any unambiguous abbreviation of an option. */
		if (length < strlen("--fi") || strncmp(words[i], "--file-prefix", length) != 0)
			continue;
		if (words[i][length] == '=')
			prefix = words[i] + length + 1;
		else if (i + 1 < count)
			prefix = words[++i];
	}
	return prefix;
}

static bool has_word(char *const *words, int count, const char *word)
{
	for (int i = 0; i < count; i++)
		if (strcmp(words[i], word) == 0)
			return true;
	return false;
}

bool control_eal_has_shconf(char *const *words, int count)
{
	return !has_word(words, count, "--no-shconf") && !has_word(words, count, "--in-memory");
}

static int directory_error(const char *prefix, int code, char error[CONTROL_PATH_ERROR_LENGTH])
{
	char directory[PATH_MAX];

	snprintf(error, CONTROL_PATH_ERROR_LENGTH,
		 "can't use the runtime directory %s/%s: %s. Set " RUNTIME_VARIABLE
		 " to one of your own",
		 control_telemetry_directory(directory), prefix,
		 code == -EPERM ? "it is another user's, or open to all" : strerror(-code));
	return code;
}

int control_prepare_eal(char *const *words, int count, char error[CONTROL_PATH_ERROR_LENGTH])
{
	const char *prefix = control_eal_prefix(words, count);
	char root[FALLBACK_LENGTH];
	int directory;

	if (has_word(words, count, "--no-telemetry") && !control_eal_has_shconf(words, count))
		return 0;
	directory = control_open_prefix_where(prefix, &eal_uses_fallback);
	if (directory < 0)
		return directory_error(prefix, directory, error);
	eal_directory = directory;
	if (!eal_uses_fallback)
		return 0;
	if (setenv(RUNTIME_VARIABLE, control_fallback_root(root), 1) != 0)
		return directory_error(prefix, -ENOMEM, error);
	return CONTROL_EAL_USES_FALLBACK;
}

void control_finish_eal(void)
{
	if (eal_uses_fallback)
		unsetenv(RUNTIME_VARIABLE);
	if (eal_directory >= 0)
		close(eal_directory);
	eal_uses_fallback = false;
	eal_directory = -1;
}
