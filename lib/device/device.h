/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "cm/cm.h"
#include "stats/group.h"
#include "uroce.h"

#define DEVICE_MAX_GROUPS 16
#define DEVICE_SLAB_GROUPS 4
#define NO_PAGING_LENGTH 128

/* For missed.c. */
struct missed_notes {
	_Atomic uint64_t total;
	_Atomic uint64_t baseline; /* what did not add up when these notes were first used */
	_Atomic uint32_t enrolments;
};

/*
 * The device's own part of its ledger. Files outlive releases, so in this struct and the next,
 * fields are added only in the padding, and start as zeros.
 */
struct device_notes {
	struct device_settings settings;
	_Atomic uint64_t started_ms;
	atomic_uint latest_process; /* the account of the last to start, plus 1 */
	struct missed_notes missed;
	_Alignas(2 * RTE_CACHE_LINE_SIZE) struct stats_settings groups[DEVICE_SLAB_GROUPS];
};

/* What a process knows of the device, for a reader that has no link. */
struct process_notes {
	atomic_uchar impaired;
	uint8_t addr_count;
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	uint32_t speed;
	char no_paging[NO_PAGING_LENGTH];
	/* For missed.c. */
	_Atomic uint32_t proc_hash;
	_Atomic uint32_t first_balance;
};

struct uroce_device {
	char name[UROCE_NAME_LENGTH];
	struct uroce_link *link;
	struct uroce_allocator host_allocator;
	struct uroce_allocator allocator; /* the same, but its failures are counted */
	struct uroce_clock clock;
	unsigned int engine_count; /* 0 in a reader */
	struct uroce_engine *engines[MAX_ENGINES];
	unsigned int lcores[MAX_ENGINES];
	struct memory memory;
	struct net net;
	struct uroce_cm *cm;

	struct stats_store stats_store;
	struct device_notes *notes;
	char no_paging[NO_PAGING_LENGTH]; /* in a reader: what its processes have said */
	unsigned int group_count;
	struct uroce_stats_group *groups[DEVICE_MAX_GROUPS];
	struct shortages shortages;
	void (*shortage_handler)(const char *detail);
	_Atomic uint64_t shortage_logged_ms[SHORTAGES];

	/* The first engine keeps these current. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct timer link_timer;
	void (*link_poll_handler)(void);
	atomic_bool up;
	struct uroce_work peer_exits;
	uint32_t exited[UROCE_MAX_PROC_SLOT + 1]; /* the tenancy, or 0 */

	_Alignas(RTE_CACHE_LINE_SIZE) struct transport_shared shared;
};

/* Runs `function` on the QP's engine, and returns what that does. -ESRCH: no such QP. */
int device_call_qp(struct uroce_device *device, uint32_t qpn,
		   int (*function)(struct uroce_qp *qp, void *argument), void *argument);

static inline struct process_notes *device_process_notes(const struct uroce_device *device,
							 unsigned int writer)
{
	return (struct process_notes *)device->stats_store.writers[writer].notes;
}

/* books.c */
/* A reader has no engines, and so no account. */
int device_open_stats_store(struct uroce_device *device, const int *directory,
			    unsigned int engines);
void device_describe_addrs(struct uroce_device *device);
void device_describe_itself(struct uroce_device *device);
/* For a reader: what the last process to start has described. */
void device_take_description(struct uroce_device *device, struct uroce_device_config *config);

/* missed.c, for a shared ledger */
/* Comes before this process takes an account. */
void missed_open(struct uroce_device *device);
/* Comes after that, and before its first frame. */
void missed_enrol(struct uroce_device *device);
/* The frames that dead processes have lost. It never falls. */
uint64_t missed_count(const struct uroce_device *device);

/* sets.c: returns when every engine's QPs are where the automatic mode wants them. */
int device_apply_auto_mode(struct uroce_device *device);

/* shortage.c: once the device has its account */
void device_watch_shortages(struct uroce_device *device, void (*handler)(const char *detail));

/* link_state.c, on the first engine */
void device_watch_link(struct uroce_device *device);
/* departures.c */
void device_watch_proc_slots(struct uroce_device *device);
