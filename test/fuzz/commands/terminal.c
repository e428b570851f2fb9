/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the real console on a file in memory, and captures its output. */
#include "terminal.h"

#include <sys/mman.h>
#include <unistd.h>

#include "console/completion.h"
#include "console/console.h"
#include "stop.h"
#include "surroundings.h"

/* After so many pauses, the console's `wait` is interrupted. */
#define MOST_PAUSES 8

static unsigned int pauses;
static bool has_quit;
static FILE *real_output;
static char *printed;
static size_t printed_length;

/* These three stand in for the application's stop.c. */
void stop_request(void)
{
	has_quit = true;
}

bool stop_requested(void)
{
	return has_quit;
}

enum stop_wake stop_wait(int descriptor, uint64_t deadline)
{
	if (descriptor >= 0)
		return WAKE_READABLE;
	run_briefly(deadline - sim->now < SECONDS ? deadline - sim->now : SECONDS);
	return ++pauses < MOST_PAUSES ? WAKE_DEADLINE : WAKE_STOP;
}

/* The log would drown libFuzzer's own lines. */
void __wrap_control_say(const char *who, const char *format, ...);
void __wrap_control_say(const char *who, const char *format, ...)
{
}

static void catch_output(void)
{
	real_output = stdout;
	stdout = open_memstream(&printed, &printed_length);
}

static char *caught_output(void)
{
	fclose(stdout);
	stdout = real_output;
	return printed;
}

char *terminal_run(const struct control *control, const char *text, size_t length, bool json)
{
	struct input file = {.name = "commands", .descriptor = memfd_create("commands", 0)};

	assert_int_equal(pwrite(file.descriptor, text, length, 0), length);
	pauses = 0;
	has_quit = false;
	catch_output();
	console_run(control, &file, false, json);
	close(file.descriptor);
	return caught_output();
}

char *terminal_complete(const struct control *control, const char *typed)
{
	char addition[64];

	catch_output();
	if (completion_extend(control, typed, addition, sizeof(addition)))
		puts(addition);
	completion_print(control, typed, take_chance(2));
	return caught_output();
}
