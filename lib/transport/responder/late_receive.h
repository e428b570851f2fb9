/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * On a link with `queues_requests`, a request that finds no receive waits for a while before it
 * draws an RNR NAK. Between processes, the next message can arrive before a program has posted its
 * receive again, or while the program is off its CPU. Programs such as fio allow no RNR retry for
 * that.
 */
#pragma once

#include "transport/qp/qp.h"

/* Posting a receive wakes nothing, so a waiting request is tried again this often. */
#define LATE_RECEIVE_POLL_NS (20 * NS_PER_US)

/* Whether the request with the expected PSN, which found no receive, should be queued. */
bool late_receive_should_wait(struct uroce_qp *qp) __attribute__((cold));
/*
 * Where late receives are refused: the local QP that has used up its RNR retries on `qp`, or else
 * on `srq`, since the last call; or 0.
 */
uint32_t late_receive_take_failed_sender(struct uroce_qp *qp, struct uroce_srq *srq);
