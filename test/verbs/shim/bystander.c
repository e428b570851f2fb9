/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls interposed functions at awkward times. Exits 0 if they behave as without the library. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static volatile sig_atomic_t successes;

static void use_files(int number)
{
	struct stat status;
	int file = open("/dev/null", O_RDONLY);

	successes += file >= 0 && close(file) == 0 && stat("/sys", &status) == 0 &&
		     access("/dev/infinibandit", F_OK) != 0 && errno == ENOENT;
}

/* This runs before any library's constructor. */
static void (*const earliest)(int) __attribute__((section(".preinit_array"), used)) = use_files;

int main(void)
{
	CHECK(successes == 1);
	CHECK(dlerror() == NULL);
	CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_files}, NULL) == 0);
	CHECK(raise(SIGUSR1) == 0 && successes == 2);

	CHECK(dlopen("libshim-absent.so", RTLD_NOW) == NULL);
	CHECK(faccessat(AT_FDCWD, "/", F_OK, 0) == 0 && dlerror() != NULL);
	/* Only this program's RUNPATH and $ORIGIN lead there. */
	CHECK(dlopen("libshim-plugin.so", RTLD_NOW) != NULL);
	CHECK(dlopen("$ORIGIN/libshim-plugin.so", RTLD_NOW) != NULL);
	return 0;
}
