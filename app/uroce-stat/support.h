/* SPDX-License-Identifier: BSD-3-Clause */
/* What every command uses: error messages, allocation, and members of JSON values. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/host.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* -1, 0 or 1, as qsort needs it for an ascending order. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Writes one line on stderr, and returns -EINVAL. */
int report_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns the result of an allocation, and ends the program if that is NULL. */
void *check_alloc(void *memory) __attribute__((returns_nonnull));

/* The string at `key`, or "" if there is none. */
const char *text_of(const json_t *object, const char *key);
/* The object at `key`, which is created if it is missing. */
json_t *child_of(json_t *object, const char *key);
/* A list's item by its number, or NULL. */
json_t *item_of(const json_t *items, uint32_t number);
void put_item(json_t *items, uint32_t number, json_t *item);
