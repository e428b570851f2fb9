/* SPDX-License-Identifier: BSD-3-Clause */
#include "chain.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mapping.h"
#include "base/message.h"
#include "capture_file.h"
#include "complain.h"
#include "port.h"
#include "runtime.h"
#include "wishes.h"
#include "witness.h"

static void tell_of_absent_peer(uint32_t qpn)
{
	static bool told;

	if (!told)
		message_print(DEVICE_NAME,
			      "no process of this device has QP %u. It has ended, or "
			      "is " UROCE_LOCAL_ABSENT_PEER_HINT
			      ". Check the user and UROCE_RUNTIME_DIR",
			      qpn);
	told = true;
}

static int open_local(struct chain *chain)
{
	static char error[UROCE_LOCAL_ERROR_LENGTH]; /* the stack may be small */
	int result = uroce_local_rundir_open(true, &chain->home, error);

	if (result < 0)
		return complain(result, "%s", error);
	result = uroce_local_open(chain->home, &chain->local, error);
	if (result < 0)
		return complain(result, "%s", error);
	uroce_local_on_absent_peer(chain->local, tell_of_absent_peer);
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

static int wrap(struct chain *chain)
{
	const char *spec = getenv(ENV_IMPAIR);
	const char *file = getenv(ENV_CAPTURE);
	const char *witness = getenv(ENV_WITNESS);
	int result = control_wrap_link(&chain->link, &chain->drivers);

	if (result < 0)
		return complain(result, "can't set the link up: %s", mapping_explain(result));
	/* A process may outlive uroce-run, or not see its file, and is none the worse for it. */
	if (witness != NULL && (result = witness_wrap(&chain->link, witness)) < 0)
		control_say(DEVICE_NAME, "--require-traffic won't count this process: '%s': %s",
			    witness, strerror(-result));
	result = spec != NULL ? start_impairing(chain->drivers.impair, spec) : 0;
	return result == 0 && file != NULL ? capture_file_start(chain->drivers.capture, file)
					   : result;
}

void chain_close(struct chain *chain)
{
	if (chain->link != NULL)
		chain->link->ops->close(chain->link);
	if (chain->home != NULL)
		uroce_local_rundir_close(chain->home);
	port_release();
	*chain = (struct chain){0};
}

int chain_open(const struct site *site, struct chain *chain)
{
	int result;

	*chain = (struct chain){0};
	result = site->is_local ? open_local(chain) : port_open(site, &chain->link);
	if (result == 0)
		result = wrap(chain);
	if (result != 0)
		chain_close(chain);
	return result;
}

void chain_leave(struct chain *chain)
{
	if (chain->local != NULL)
		uroce_local_leave(chain->local);
	else
		port_leave();
}

void chain_atfork_child(struct chain *chain)
{
	if (chain->link == NULL)
		return;
	uroce_capture_atfork_child(chain->drivers.capture);
	if (chain->local != NULL) {
		uroce_local_atfork_child(chain->local);
		uroce_local_rundir_close(chain->home);
	}
	*chain = (struct chain){0};
}
