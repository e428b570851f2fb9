/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's own calls of wakeup.c. local.h has those of the verbs library. */
#pragma once

#include "transport/queues/cq.h"

/* Makes the link ask the transport whom a flush must wake. */
void wakeup_init(struct transport *transport);
void wakeup_fini(struct transport *transport);
void cq_unpublish(struct uroce_cq *cq);
