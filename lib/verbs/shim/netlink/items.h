/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks into the command table's replies. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* The member of an object whose keys are numbers, or NULL. */
json_t *item_at(const json_t *items, uint32_t number);
/* Appends `member` to the array that is item_at(groups, group). Group 0 is not kept. */
void group_add(json_t *groups, uint32_t group, uint32_t member);

/* The number to which `name_of` gives this name, or 0. */
uint8_t number_of_name(const char *(*name_of)(unsigned int number), const json_t *name);
/* Functions for that. Their numbers are Linux's too. */
const char *qp_type_name(unsigned int type);
const char *qp_state_name(unsigned int state);
