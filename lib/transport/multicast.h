/* SPDX-License-Identifier: BSD-3-Clause */
/* Multicast groups and the UD QPs that are attached to them. */
#pragma once

#include "transport/qp/qp.h"

void multicast_detach_all(struct uroce_qp *qp);
/* Counts a packet that `qp` has built for `group`, and copies it to this device's own members. */
void multicast_loop_back(struct uroce_qp *qp, const struct uroce_addr *group, const uint8_t *ip,
			 uint32_t ip_length);
