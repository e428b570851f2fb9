/* SPDX-License-Identifier: BSD-3-Clause */
/* The local device. The command handlers run here, on its ledger, so it needs no process. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control.h"
#include "control_sockets.h"
#include "source.h"
#include "stats/stats_store.h"
#include "support.h"
#include "uroce_local.h"

/* With its processes, once one has kept us waiting since the last refresh. */
#define SHORT_PATIENCE (20 * NS_PER_MS)

struct local {
	struct source source;
	struct uroce_local_rundir *home;
	struct uroce_device *device;
	struct control control;
	char error[UROCE_LOCAL_ERROR_LENGTH]; /* why there is no device */
};

bool local_exists(bool create)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];
	struct uroce_local_rundir *home;
	int result = uroce_local_rundir_open(create, &home, error);

	if (result == 0) {
		/* A program on a DPDK port makes the directory too, for its stand-in for sysfs. */
		if (faccessat(uroce_local_rundir_fd(home), STATS_STORE_FILE, F_OK, 0) != 0)
			result = -errno;
		uroce_local_rundir_close(home);
	}
	/* Without a cookie for the network namespace, no program has had a default directory. */
	return create || (result != -ENOENT && result != -ENOPROTOOPT);
}

static void rest(struct source *source)
{
	struct local *local = (struct local *)source;

	if (local->device != NULL)
		uroce_device_close(local->device);
	if (local->home != NULL)
		uroce_local_rundir_close(local->home);
	local->device = NULL;
	local->home = NULL;
}

/* Anew for each refresh, since the directory may have been replaced. */
static void wake(struct source *source)
{
	struct local *local = (struct local *)source;
	int directory;
	int result;

	rest(source);
	if (uroce_local_rundir_open(false, &local->home, local->error) < 0)
		return;
	directory = uroce_local_rundir_fd(local->home);
	result = uroce_device_open_reader(
		&(struct uroce_device_config){LOCAL_DEVICE, uroce_local_reader_link(local->home),
					      .directory = &directory},
		&local->device);
	if (result < 0) {
		snprintf(local->error, sizeof(local->error), "can't read its statistics: %s",
			 control_explain_stats_store(result));
		return;
	}
	control_init(&local->control, &local->device, 1);
	local->control.directory = directory;
}

static int ask(struct source *source, const char *request, uint64_t patience_ns, json_t **reply,
	       char error[CONTROL_STRING_LENGTH])
{
	struct local *local = (struct local *)source;
	uint64_t *patience = &local->control.patience_ns;
	uint64_t asked = host_monotonic_ns();
	char *text;
	int result;

	if (local->home == NULL)
		wake(source);
	if (local->device == NULL) {
		control_error(error, "%s", local->error);
		return -EPROTO;
	}
	if (patience_ns < *patience)
		*patience = patience_ns;
	text = must(control_respond(&local->control, request));
	if (host_monotonic_ns() - asked >= patience_ns)
		*patience = SHORT_PATIENCE;
	result = control_unwrap(text, reply);
	free(text);
	if (result < 0)
		control_error(error, "unknown command");
	return result;
}

static void close_local(struct source *source)
{
	rest(source);
	free(source);
}

struct source *local_open(void)
{
	struct local *local = must(calloc(1, sizeof(*local)));

	local->source =
		(struct source){.wake = wake, .ask = ask, .rest = rest, .close = close_local};
	return &local->source;
}
