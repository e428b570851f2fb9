/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/trace.h"

#include "base/trace_points.h"

void trace_qp_state(const char *device, uint32_t qpn, uint8_t from, uint8_t to)
{
	trace_point_qp_state(device, qpn, from, to);
}

void trace_qp_retry(const char *device, uint32_t qpn, uint32_t psn, uint8_t retries)
{
	trace_point_qp_retry(device, qpn, psn, retries);
}

void trace_event(const char *device, uint32_t qpn, const char *reason)
{
	trace_point_event(device, qpn, reason);
}

void trace_cm_receive(const char *device, uint16_t attribute, uint32_t local_id, uint32_t remote_id)
{
	trace_point_cm_receive(device, attribute, local_id, remote_id);
}

void trace_link_state(const char *device, uint8_t up)
{
	trace_point_link_state(device, up);
}
