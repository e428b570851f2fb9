/* SPDX-License-Identifier: BSD-3-Clause */
/* Defines the trace points. A burst's two are inline in the drivers, and trace.h has the rest. */
#pragma once

#include <rte_trace_point.h>

/* clang-format off */
RTE_TRACE_POINT(trace_point_rx_burst,
	RTE_TRACE_POINT_ARGS(uint16_t port, uint16_t queue, uint16_t frames),
	rte_trace_point_emit_u16(port);
	rte_trace_point_emit_u16(queue);
	rte_trace_point_emit_u16(frames);)

RTE_TRACE_POINT(trace_point_tx_burst,
	RTE_TRACE_POINT_ARGS(uint16_t port, uint16_t queue, uint16_t frames, uint16_t sent),
	rte_trace_point_emit_u16(port);
	rte_trace_point_emit_u16(queue);
	rte_trace_point_emit_u16(frames);
	rte_trace_point_emit_u16(sent);)

RTE_TRACE_POINT(trace_point_qp_state,
	RTE_TRACE_POINT_ARGS(const char *device, uint32_t qpn, uint8_t from, uint8_t to),
	rte_trace_point_emit_string(device);
	rte_trace_point_emit_u32(qpn);
	rte_trace_point_emit_u8(from);
	rte_trace_point_emit_u8(to);)

RTE_TRACE_POINT(trace_point_qp_retry,
	RTE_TRACE_POINT_ARGS(const char *device, uint32_t qpn, uint32_t psn, uint8_t retries),
	rte_trace_point_emit_string(device);
	rte_trace_point_emit_u32(qpn);
	rte_trace_point_emit_u32(psn);
	rte_trace_point_emit_u8(retries);)

RTE_TRACE_POINT(trace_point_event,
	RTE_TRACE_POINT_ARGS(const char *device, uint32_t qpn, const char *reason),
	rte_trace_point_emit_string(device);
	rte_trace_point_emit_string(reason);
	rte_trace_point_emit_u32(qpn);)

RTE_TRACE_POINT(trace_point_cm_receive,
	RTE_TRACE_POINT_ARGS(const char *device, uint16_t attribute, uint32_t local_id, uint32_t remote_id),
	rte_trace_point_emit_string(device);
	rte_trace_point_emit_u32(local_id);
	rte_trace_point_emit_u32(remote_id);
	rte_trace_point_emit_u16(attribute);)

RTE_TRACE_POINT(trace_point_link_state,
	RTE_TRACE_POINT_ARGS(const char *device, uint8_t up),
	rte_trace_point_emit_string(device);
	rte_trace_point_emit_u8(up);)
/* clang-format on */
