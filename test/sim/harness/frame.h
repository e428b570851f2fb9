/* SPDX-License-Identifier: BSD-3-Clause */
/* What packet.c needs of the layers around the BTH. */
#pragma once

#include "packet.h"

/* Clears the frame and writes its Ethernet and IP headers. Returns where UDP or ICMP starts. */
uint8_t *frame_start_ip(struct sim_bytes *frame, const struct sim_path *path, uint8_t protocol,
			uint8_t traffic_class);
uint8_t frame_traffic_class(const uint8_t *frame);
/* Fails the test unless a RoCE frame's IP header, UDP header and ICRC are right. */
void frame_check_envelope(const uint8_t *frame, uint32_t length);
/* The ICRC that rxe gives a flush. */
uint32_t frame_rxe_icrc(const uint8_t *frame, uint32_t length);
bool frame_has_rxe_icrc(const uint8_t *frame, uint32_t length);
