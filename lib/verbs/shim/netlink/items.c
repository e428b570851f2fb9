/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/items.h"

#include <string.h>

#include "control.h"

json_t *item_at(const json_t *items, uint32_t number)
{
	char key[CONTROL_NUMBER_LENGTH];

	snprintf(key, sizeof(key), "%u", number);
	return json_object_get(items, key);
}

void group_add(json_t *groups, uint32_t group, uint32_t member)
{
	char key[CONTROL_NUMBER_LENGTH];

	if (group == 0)
		return;
	snprintf(key, sizeof(key), "%u", group);
	if (json_object_get(groups, key) == NULL)
		control_set(groups, key, json_array());
	control_array_add(json_object_get(groups, key), json_integer(member));
}

uint8_t number_of_name(const char *(*name_of)(unsigned int number), const json_t *name)
{
	for (unsigned int i = 0; i <= UINT8_MAX && json_is_string(name); i++)
		if (strcmp(name_of(i) ?: "", json_string_value(name)) == 0)
			return i;
	return 0;
}

const char *qp_type_name(unsigned int type)
{
	return uroce_qp_type_name(type);
}

const char *qp_state_name(unsigned int state)
{
	return uroce_qp_state_name(state);
}
