/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "cm/cm.h"
#include "uroce.h"

#define DEVICE_MAX_GROUPS 16

struct uroce_device {
	char name[UROCE_NAME_LENGTH];
	struct uroce_link *link;
	struct uroce_allocator allocator;
	struct uroce_clock clock;
	uint64_t started_ms;
	unsigned int engine_count;
	struct uroce_engine *engines[MAX_ENGINES];
	unsigned int lcores[MAX_ENGINES];
	struct memory memory;
	struct net net;
	struct uroce_cm *cm;

	struct stats_slabs slabs;
	unsigned int group_count;
	struct uroce_stats_group *groups[DEVICE_MAX_GROUPS];

	/* The first engine keeps these current. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct timer link_timer;
	atomic_bool up;
	struct uroce_work departures;
	bool departed[UROCE_LAST_SEAT + 1];
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_bool disabled;

	_Alignas(RTE_CACHE_LINE_SIZE) struct transport_shared shared;
};

/* Runs `function` on the QP's engine, and returns what that does. -ESRCH: no such QP. */
int device_call_qp(struct uroce_device *device, uint32_t qpn,
		   int (*function)(struct uroce_qp *qp, void *argument), void *argument);

/* link_state.c, on the first engine */
void device_watch_link(struct uroce_device *device);
/* departures.c */
void device_watch_seats(struct uroce_device *device);
