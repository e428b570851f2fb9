/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/own_faults.h"

#include <stddef.h>

static const char *const descriptions[OWN_FAULTS] = {
	[OWN_FAULT_LINK_DOWN] = "this end's link was down",
	[OWN_FAULT_NO_MBUF] = "this end ran out of mbufs. Raise --total-num-mbufs",
	[OWN_FAULT_SEND_ERROR] = "this end could not send frames. See send_err",
	[OWN_FAULT_MALFORMED] = "this end dropped cut or bad frames. See drop_malformed",
	[OWN_FAULT_BAD_CHECKSUM] = "this end dropped damaged frames. See the drop_ counters",
	[OWN_FAULT_PORT_ERROR] = "this end's port dropped long or bad frames. Check --mtu",
	[OWN_FAULT_RING_FULL] = "this end missed frames. See port_missed_pkts",
};

void own_faults_update(struct own_faults *faults, const uint64_t totals[OWN_FAULTS], uint64_t now)
{
	for (unsigned int fault = 0; fault < OWN_FAULTS; fault++) {
		if (totals[fault] > faults->totals[fault])
			faults->rose_at[fault] = now;
		faults->totals[fault] = totals[fault];
	}
}

const char *own_faults_describe(const struct own_faults *faults, uint64_t span_ns, uint64_t now)
{
	for (unsigned int fault = 0; fault < OWN_FAULTS; fault++) {
		uint64_t rose_at = faults->rose_at[fault];

		if (rose_at != 0 && rose_at + span_ns >= now)
			return descriptions[fault];
	}
	return NULL;
}
