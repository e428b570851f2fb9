/* SPDX-License-Identifier: BSD-3-Clause */
/* The flows' rows of the command table. */
#pragma once

#include "control.h"
#include "flow/flow.h"

extern const struct control_command flow_commands[];

/* The reply of /rdma/flow/list, with all its pages. NULL when out of memory. */
json_t *flow_commands_list(const struct control *control);
