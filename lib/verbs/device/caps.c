/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/caps.h"

#include <errno.h>
#include <string.h>

#include "uroce_limits.h"

#define ADVERTISED_RD_ATOMIC 128

static const struct control_param params[DEVICE_CAPS] = {
	[CAP_MAX_SGE] = {"max_sge", .min = 1, .max = MAX_SGE},
	[CAP_MAX_INLINE] = {"max_inline", .max = MAX_INLINE},
	[CAP_MAX_QP] = {"max_qp", .max = (1 << QPN_INDEX_BITS) - FIRST_QP_INDEX},
	[CAP_MAX_QP_WR] = {"max_qp_wr", .min = 1, .max = MAX_QUEUE_DEPTH},
	[CAP_MAX_MR] = {"max_mr", .max = MAX_REGIONS},
	[CAP_MAX_RD_ATOMIC] = {"max_rd_atomic", .max = ADVERTISED_RD_ATOMIC},
	[CAP_ATOMICS] = {"atomics", CONTROL_FLAG, .max = 1},
	[CAP_ODP] = {"odp", CONTROL_FLAG, .max = 1},
};

static int parse_item(char *item, uint32_t *caps, bool *is_given, char *error)
{
	const char *key = control_trim(strsep(&item, "="));
	struct control_value value;

	if (key[0] == '\0' && item == NULL)
		return 0;
	for (enum device_cap cap = 0; cap < DEVICE_CAPS; cap++) {
		if (strcasecmp(key, params[cap].key) != 0)
			continue;
		if (item == NULL)
			return control_error(error, "%s needs a value", params[cap].key);
		if (is_given[cap])
			return control_error(error, "%s is given twice", params[cap].key);
		if (control_parse_value(&params[cap], control_trim(item), &value, error) < 0)
			return -EINVAL;
		is_given[cap] = true;
		caps[cap] = value.number;
		return 0;
	}
	return control_error(error, "unknown key '%s': see --help", CONTROL_QUOTE(key));
}

int device_caps_parse(const char *text, uint32_t caps[DEVICE_CAPS],
		      char error[CONTROL_STRING_LENGTH])
{
	bool is_given[DEVICE_CAPS] = {0};
	char *rest = strdupa(text);

	for (enum device_cap cap = 0; cap < DEVICE_CAPS; cap++)
		caps[cap] = params[cap].max;
	while (rest != NULL)
		if (parse_item(strsep(&rest, ","), caps, is_given, error) < 0)
			return -EINVAL;
	return 0;
}
