/* SPDX-License-Identifier: BSD-3-Clause */
/* Both sides run a scenario with the same call, which begins and ends in the responder's turn. */
#pragma once

#include "session.h"

/* Where the DSCP lies in a traffic class. */
#define DSCP_SHIFT 2

/* reliable.c */

void every_operation(struct session *session);
void empty_read(struct session *session);
void late_receive(struct session *session);
void atomic_write(struct session *session);
void shared_receives(struct session *session);
/* These three break the session. */
void bad_key_write(struct session *session);
void bad_key_read(struct session *session);
void bad_key_atomic(struct session *session);

/* flushes.c */

void global_flushes(struct session *session);
void persistent_flushes(struct session *session);

/* windows.c */

void window_type_1(struct session *session);
void window_type_2(struct session *session);

/* unreliable.c. The responder prints "delivered DSCP COUNT". */

void uc_send(struct session *session);
void uc_write(struct session *session);
void ud_send(struct session *session);
void ud_through_sidr(struct session *session);
void ud_multicast(struct session *session);
