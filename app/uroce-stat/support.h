/* SPDX-License-Identifier: BSD-3-Clause */
/* What every command uses: complaints, allocation and members of JSON values. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/host.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ASCENDING(a, b) (((a) > (b)) - ((a) < (b)))

/* Writes one line on stderr, and returns -EINVAL. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Takes the result of an allocation, and ends the program if it failed. */
void *must(void *memory) __attribute__((returns_nonnull));

/* Empty unless the member is a string. */
const char *text_of(const json_t *object, const char *key);
/* The object that is that member, made if it is missing. */
json_t *child_of(json_t *object, const char *key);
/* A list's item by its number, or NULL. */
json_t *item_of(const json_t *items, uint32_t number);
void put_item(json_t *items, uint32_t number, json_t *item);
