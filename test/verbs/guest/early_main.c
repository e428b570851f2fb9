/* SPDX-License-Identifier: BSD-3-Clause */
/* All the work is in early_library.c. */
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

extern const bool early_library_is_linked;

int main(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(0);
	return !early_library_is_linked || waitpid(child, &status, 0) != child || status != 0;
}
