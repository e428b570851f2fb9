/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce-run: runs a program with the verbs library preloaded. */
#include "run.h"

int main(int argc, char **argv)
{
	struct options options;
	char directory[PATH_MAX];

	if (options_read(&options, argc, argv) < 0 || preload_find(directory) < 0 ||
	    network_prepare(directory) < 0 || preload_set(directory) < 0)
		return EXIT_REFUSED;
	if (options.require_traffic || options.is_strict)
		return program_supervise(&options);
	program_exec(options.program);
}
