/* SPDX-License-Identifier: BSD-3-Clause */
/* A command table with two devices on links that carry nothing, and some commands of its own. */
#pragma once

#include "control.h"
#include "runner.h"

#define FIXTURE_ITEMS 10000

/* The table. Each device has engines on lcores 3 and 5. */
const struct control *fixture_control(void);
/* How many items the handlers of /test/items and /test/flat have built. */
extern _Atomic uint64_t fixture_items_built;

/* These run a request in telemetry's form, and a console line. NULL on failure. */
json_t *run_request(struct control_call *call, const char *path, const char *params);
json_t *run_line(struct control_call *call, const char *line);
/* Asserts that the reply's JSON is `expected`, and frees the reply. */
void assert_reply(json_t *reply, const char *expected);
