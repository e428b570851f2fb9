/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The core's trace points, for EAL's --trace. They are calls, so that the verbs library, which has
 * no EAL, can replace them. None is on the path of a packet that meets no trouble.
 */
#pragma once

#include <stdint.h>

void trace_qp_state(const char *device, uint32_t qpn, uint8_t from, uint8_t to);

void trace_qp_retry(const char *device, uint32_t qpn, uint32_t psn, uint8_t retries);

/* An entry of the event log. */
void trace_event(const char *device, uint32_t qpn, const char *reason);

/* `attribute` is the MAD's, and the IDs are its sender's and its addressee's. */
void trace_cm_receive(const char *device, uint16_t attribute, uint32_t local_id,
		      uint32_t remote_id);

void trace_link_state(const char *device, uint8_t up);
