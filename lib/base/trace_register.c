/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers the trace points. DPDK's first header gives their definitions another meaning here. */
#include <rte_trace_point_register.h>

#include "base/trace_points.h"

RTE_TRACE_POINT_REGISTER(trace_point_rx_burst, uroce.port.rx_burst)
RTE_TRACE_POINT_REGISTER(trace_point_tx_burst, uroce.port.tx_burst)
RTE_TRACE_POINT_REGISTER(trace_point_link_state, uroce.port.link_state)
RTE_TRACE_POINT_REGISTER(trace_point_qp_state, uroce.qp.state)
RTE_TRACE_POINT_REGISTER(trace_point_qp_retry, uroce.qp.retry)
RTE_TRACE_POINT_REGISTER(trace_point_event, uroce.device.event)
RTE_TRACE_POINT_REGISTER(trace_point_cm_receive, uroce.cm.receive)
