/* SPDX-License-Identifier: BSD-3-Clause */
/* On a lossless link, tells a response that is still to come from one that never will. */
#pragma once

#include "transport/qp/qp.h"

/*
 * Whether the QP's requests wait in the link, or the peer works on them, or their responses wait in
 * the link. Call it again until it returns false. retry_restart_timer starts it over.
 */
bool lossless_awaits_response(struct uroce_qp *qp);
