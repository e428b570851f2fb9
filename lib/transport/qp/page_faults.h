/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's use of the pager. Only a QP that lacks pages waits. Meanwhile it prefaults the pages of
 * its later messages, so that the pager is never idle.
 */
#pragma once

#include "transport/qp/qp.h"

/* A requester tries again this soon by itself, in case the pager's queue was full. */
#define PAGE_RETRY_NS (10 * NS_PER_MS)

/*
 * Asks for the pages of a request's own buffers, and returns whether any are missing. With `waits`,
 * the QP is resumed when they arrive.
 */
bool requester_prefault(struct uroce_qp *qp, const struct send_wqe *wqe, bool waits);
/* Prefaults the requests that follow the one being sent. */
void requester_prefault_ahead(struct uroce_qp *qp);
/* Pauses the requester until the pages that it has asked for arrive. */
void requester_wait_for_pages(struct uroce_qp *qp);
/* Prefaults the message that `packet` begins. A SEND must be the newest queued packet. */
void responder_prefault(struct uroce_qp *qp, const struct packet *packet);
