/* SPDX-License-Identifier: BSD-3-Clause */
#include "chain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "complain.h"
#include "port.h"
#include "wishes.h"
#include "witness.h"

static int open_local(struct chain *chain)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];
	int result = uroce_local_home_open(true, &chain->home, error);

	if (result < 0)
		return complain(result, "%s", error);
	result = uroce_local_open(chain->home, &chain->local);
	if (result < 0)
		return complain(result, "can't join the local device: %s",
				result == -EUSERS ? "it has all the processes that it can take"
						  : strerror(-result));
	chain->link = chain->local;
	return 0;
}

static int start_impairing(struct uroce_impair *impair, const char *spec)
{
	struct uroce_impair_settings settings;
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_impairment(spec, &settings, error) < 0)
		return complain(-EINVAL, "--impair: %s", error);
	return uroce_impair_set(impair, &settings);
}

/* To FILE, else FILE.PID, else FILE.PID.N: a pid repeats after an exec, and across containers. */
static int start_capturing(struct uroce_capture *capture, const char *file)
{
	char path[PATH_MAX + 32];
	const struct uroce_capture_settings settings = {.path = path};
	int result = -EEXIST;

	for (unsigned int attempt = 0; result == -EEXIST; attempt++) {
		snprintf(path, sizeof(path), "%s", file);
		if (attempt > 0)
			control_append(path, sizeof(path), ".%d", getpid());
		if (attempt > 1)
			control_append(path, sizeof(path), ".%u", attempt);
		result = uroce_capture_start(capture, &settings);
	}
	return result < 0 ? complain(result, "can't create '%s': %s", path, strerror(-result)) : 0;
}

static int wrap(struct chain *chain)
{
	const char *spec = getenv(WISH_IMPAIR);
	const char *file = getenv(WISH_CAPTURE);
	const char *witness = getenv(WISH_WITNESS);
	int result = control_wrap_link(&chain->link, &chain->drivers);

	if (result < 0)
		return complain(result, "can't set the link up: %s", strerror(-result));
	/* A process may outlive uroce-run, or not see its file, and is none the worse for it. */
	if (witness != NULL && (result = witness_wrap(&chain->link, witness)) < 0)
		control_say(DEVICE_NAME, "--require-traffic won't count this process: '%s': %s",
			    witness, strerror(-result));
	result = spec != NULL ? start_impairing(chain->drivers.impair, spec) : 0;
	return result == 0 && file != NULL ? start_capturing(chain->drivers.capture, file) : result;
}

int chain_open(const struct site *site, struct chain *chain)
{
	int result;

	*chain = (struct chain){0};
	result = site->is_local ? open_local(chain) : port_open(site, &chain->link);
	if (result == 0)
		result = wrap(chain);
	if (result == 0)
		return 0;
	if (chain->link != NULL)
		chain->link->ops->close(chain->link);
	if (chain->home != NULL)
		uroce_local_home_close(chain->home);
	*chain = (struct chain){0};
	return result;
}

static void finish_capture(struct uroce_capture *capture)
{
	struct uroce_capture_status status;

	uroce_capture_stop(capture);
	uroce_capture_query(capture, &status);
	if (status.state == UROCE_CAPTURE_FAILED)
		control_say(DEVICE_NAME, "the capture ended early: %s", strerror(-status.error));
	else if (status.state == UROCE_CAPTURE_FULL)
		control_say(DEVICE_NAME, "the capture ended early, at its limit of size");
	else if (status.missed != 0)
		control_say(DEVICE_NAME, "the capture missed %ju frames", (uintmax_t)status.missed);
}

void chain_leave(struct chain *chain)
{
	if (chain->local != NULL)
		uroce_local_leave(chain->local);
	else
		port_leave();
	finish_capture(chain->drivers.capture);
}

void chain_disown(struct chain *chain)
{
	port_disown();
	if (chain->link == NULL)
		return;
	uroce_capture_disown(chain->drivers.capture);
	if (chain->local != NULL) {
		uroce_local_disown(chain->local);
		uroce_local_home_close(chain->home);
	}
	*chain = (struct chain){0};
}
