/* SPDX-License-Identifier: BSD-3-Clause */
/* Building, writing and parsing JSON replies. None of this needs DPDK. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/*
 * These take over the reference to `value`. The container or the value may be NULL for lack of
 * memory, so a handler need not check each allocation: the thread's out-of-memory flag is set.
 */
void control_set(json_t *object, const char *key, json_t *value);
void control_array_add(json_t *array, json_t *value);
/* Returns this thread's out-of-memory flag, and clears it. */
bool control_test_and_clear_oom(void);

/*
 * jansson's integers are signed, and counters are not. So a JSON integer holds the bits of a
 * uint64_t, and a number that may be negative is a JSON real, which telemetry has no other use for.
 */
void control_set_number(json_t *object, const char *key, uint64_t number);
void control_set_signed(json_t *object, const char *key, int number);
/* `text` may hold any bytes, which are escaped when the reply is written. */
void control_set_string(json_t *object, const char *key, const char *text);
uint64_t control_get_number(const json_t *object, const char *key);
/* The reply {KEY: NUMBER}. */
json_t *control_number_reply(const char *key, uint64_t number);
#define CONTROL_NO_MEMORY "out of memory"
#define CONTROL_NO_MEMORY_REPLY "{\"error\":\"" CONTROL_NO_MEMORY "\"}"
/* The reply {"error": TEXT}, or NULL when out of memory. */
json_t *control_error_reply(const char *text);
/* These write JSON as DPDK's telemetry does, and return its length. `out` may be NULL. */
size_t control_write_json(FILE *out, json_t *reply);
size_t control_write_member(FILE *out, const char *key, json_t *value);
/* The reply as JSON text, for the caller to free. NULL when out of memory. */
char *control_format_json(json_t *reply);
/* Parses telemetry's {PATH: REPLY}. -ENOSYS: no such command. -EPROTO: `text` is not valid. */
int control_unwrap(const char *text, json_t **reply);
/* Adds the items and the `next` of the following page to `reply`, and frees `page`. */
void control_merge_page(json_t *reply, json_t *page);
