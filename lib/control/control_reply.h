/* SPDX-License-Identifier: BSD-3-Clause */
/* Replies, for those who make them and those who read them. Needs no DPDK. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* These take `value`. Either may be NULL for lack of memory, and then the value is lost. */
void control_set(json_t *object, const char *key, json_t *value);
void control_push(json_t *array, json_t *value);
/* Whether this thread has lost a value since it last asked. */
bool control_take_loss(void);

/*
 * jansson's integers are signed, and counters are not. So an integer holds the bits of
 * a uint64_t, and a number that may be negative is a real, which telemetry has no other use for.
 */
void control_set_number(json_t *object, const char *key, uint64_t number);
void control_set_signed(json_t *object, const char *key, int number);
/* Takes any bytes; they are escaped on their way out. */
void control_set_string(json_t *object, const char *key, const char *text);
uint64_t control_get_number(const json_t *object, const char *key);
/* {KEY: NUMBER} */
json_t *control_number_reply(const char *key, uint64_t number);
#define CONTROL_NO_MEMORY "out of memory"
#define CONTROL_NO_MEMORY_REPLY "{\"error\":\"" CONTROL_NO_MEMORY "\"}"
/* {"error": TEXT}. NULL when out of memory. */
json_t *control_error_reply(const char *text);
/* Writes a reply as telemetry does, and returns its length. With no `out`, only measures it. */
size_t control_write_json(FILE *out, json_t *reply);
size_t control_write_member(FILE *out, const char *key, json_t *value);
/* The same as a string, to be freed. NULL when out of memory. */
char *control_format_json(json_t *reply);
/* Parses telemetry's {PATH: REPLY}. -ENOSYS: it had no such command. -EPROTO: it is not valid. */
int control_unwrap(const char *text, json_t **reply);
/* Takes the page that follows `reply`, and adds its items and its `next` to it. */
void control_merge_page(json_t *reply, json_t *page);
