/* SPDX-License-Identifier: BSD-3-Clause */
/* What the core tells `uroce-run --strict`. Each call is made by the engine's owner. */
#pragma once

#include "uroce_transport.h"

struct transport_observer {
	/* A request that finds no receive draws its RNR NAK at once, as on an adapter. */
	bool refuses_late_receives;
	/* The QP's oldest request is about to fail. */
	void (*on_rnr_retries_exceeded)(struct transport_observer *observer, struct uroce_qp *qp);
	/* The CM rejects a request that came for `addr`. */
	void (*on_no_listener)(struct transport_observer *observer, uint64_t service_id,
			       const struct uroce_addr *addr);
};
