/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a device keeps in the `priv` areas of its statistics store. These structs are part of the
 * file's format. So a new field goes into padding, and must be valid as zeros.
 */
#pragma once

#include "stats/group.h"
#include "transport/settings.h"
#include "uroce.h"

#define DEVICE_SLAB_GROUPS 4
#define NO_PAGING_LENGTH 128

/* For missed.c. */
struct missed_state {
	_Atomic uint64_t total;	   /* the highest result so far */
	_Atomic uint64_t baseline; /* the imbalance that the file had before its first use here */
	_Atomic uint32_t process_starts; /* shows a reader that a process started meanwhile */
};

/* What all of a device's processes share. */
struct device_priv {
	uint8_t retired[24]; /* read only by stats/migrate.c */
	struct device_settings settings;
	_Atomic uint64_t started_ms;
	atomic_uint latest_writer; /* of the process that started last, plus 1 */
	struct missed_state missed;
	_Atomic uint64_t carrier_changes; /* odd while the link itself is down */
	_Alignas(128) struct stats_group_state groups[DEVICE_SLAB_GROUPS];
};

/* What each process publishes, for a reader that has no link. */
struct process_priv {
	atomic_uchar impaired;
	uint8_t addr_count;
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	uint32_t speed;
	char no_paging[NO_PAGING_LENGTH];
	/* For missed.c. */
	_Atomic uint32_t proc_hash;
	_Atomic uint32_t first_balance; /* the writer's frame balance when the process started */
	/* All zeros in a file of the first release. */
	char name[UROCE_NAME_LENGTH];
	uint8_t mac[6];
	uint16_t mtu;
	atomic_uchar owns_bottleneck; /* see device_set_temporary_bottleneck */
};

_Static_assert(sizeof(struct device_priv) <= STATS_STORE_PRIV_SIZE, "it fits in the store");
_Static_assert(sizeof(struct process_priv) <= STATS_WRITER_PRIV_SIZE, "it fits in a writer");
_Static_assert(offsetof(struct device_priv, started_ms) == 40, "the settings keep their size");

static inline struct process_priv *process_priv_of(const struct stats_store *store,
						   unsigned int writer)
{
	return (struct process_priv *)store->writers[writer].priv;
}
