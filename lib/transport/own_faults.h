/* SPDX-License-Identifier: BSD-3-Clause */
/* When this end last lost frames itself, so that a failure does not blame the peer for that. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A failure names the first that applies. */
enum own_fault {
	OWN_FAULT_LINK_DOWN,
	OWN_FAULT_NO_MBUF,
	OWN_FAULT_SEND_ERROR,
	OWN_FAULT_MALFORMED,
	OWN_FAULT_BAD_CHECKSUM,
	OWN_FAULT_PORT_ERROR,
	OWN_FAULT_RING_FULL,
	OWN_FAULTS,
};

struct own_faults {
	uint64_t totals[OWN_FAULTS];
	_Atomic uint64_t rose_at[OWN_FAULTS]; /* 0: never */
};

/* Notes which totals have risen. One thread at a time calls it, every LINK_POLL_NS. */
void own_faults_update(struct own_faults *faults, const uint64_t totals[OWN_FAULTS], uint64_t now);

/* From any thread: what went wrong in the `span_ns` before `now`, in under 60 bytes; or NULL. */
const char *own_faults_describe(const struct own_faults *faults, uint64_t span_ns, uint64_t now);
