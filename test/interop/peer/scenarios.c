/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs scenarios one after another, on one connection. The QPs that the Nth opens beside it send
 * with DSCP N, from 0 on, so that loss and captures can tell the scenarios apart.
 */
#include <stdio.h>
#include <string.h>

#include "scenarios.h"

#define REJECT_NO_LISTENER 8

static const struct scenario {
	const char *name;
	void (*run)(struct session *session);
	bool breaks_session;
} scenarios[] = {
	{"rc", every_operation, false},
	{"empty-read", empty_read, false},
	{"late-receive", late_receive, false},
	{"atomic-write", atomic_write, false},
	{"flush-global", global_flushes, false},
	{"flush-persistent", persistent_flushes, false},
	{"srq", shared_receives, false},
	{"bad-key-write", bad_key_write, true},
	{"bad-key-read", bad_key_read, true},
	{"bad-key-atomic", bad_key_atomic, true},
	{"window-1", window_type_1, false},
	{"window-2", window_type_2, false},
	{"uc-send", uc_send, false},
	{"uc-write", uc_write, false},
	{"ud", ud_send, false},
	{"ud-sidr", ud_through_sidr, false},
	{"multicast", ud_multicast, false},
};

static const struct scenario *find_scenario(const char *name)
{
	for (size_t i = 0; i < COUNT(scenarios); i++)
		if (strcmp(scenarios[i].name, name) == 0)
			return &scenarios[i];
	fail("there is no scenario %s", name);
}

static void no_listener(struct session *session)
{
	if (!session->options->connects) {
		puts("ready");
		return;
	}
	expect_equal("the reject's reason", session_open(session), REJECT_NO_LISTENER);
	backend_release();
}

void run_scenarios(const struct options *options)
{
	struct session session = {.options = options};
	bool broken = false;

	if (strcmp(options->scenarios[0], "no-listener") == 0) {
		no_listener(&session);
		return;
	}
	expect_equal("the reject's reason", session_open(&session), 0);
	for (int i = 0; options->scenarios[i] != NULL; i++) {
		const struct scenario *scenario = find_scenario(options->scenarios[i]);

		fprintf(stderr, "%s begins %s\n", options->addr, scenario->name);
		set_activity("setting up");
		session.traffic_class = i << DSCP_SHIFT;
		scenario->run(&session);
		broken = scenario->breaks_session;
	}
	if (!broken)
		session_settle(&session);
	session_disconnect(&session);
	backend_release();
}
