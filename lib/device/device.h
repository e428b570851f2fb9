/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of a device, which ties the transport, the CM and the statistics to a link. */
#pragma once

#include "cm/cm.h"
#include "device/stored.h"

#define DEVICE_MAX_GROUPS 16

/* Owned by groups/groups.c. */
struct device_groups {
	unsigned int count;
	struct uroce_stats_group *all[DEVICE_MAX_GROUPS];
};

/* Owned by shortage.c. */
struct device_shortages {
	struct shortages base;
	void (*handler)(const char *detail);
	_Atomic uint64_t logged_ms[SHORTAGES]; /* when each kind was last logged */
};

/* Owned by link_state.c, on the first engine. */
struct device_link_state {
	struct timer timer;
	void (*poll_handler)(void *context);
	void *poll_context;
	void (*settings_handler)(struct uroce_device *device, void *context);
	void *settings_context;
	atomic_bool up;
	bool has_polled;
};

/* Owned by peer_exit.c, on the first engine. */
struct device_peer_exits {
	struct uroce_work work;
	/* The exits wait until this many frames have left the bottleneck. 0: none waits. */
	uint64_t awaited_frames;
	/* By process slot: the generation of an exit that is not yet handled, or 0. */
	uint32_t pending[UROCE_MAX_PROC_SLOT + 1];
};

/* Used only in a reader, which has neither a link of its own nor a slab. */
struct device_reader {
	char no_paging[NO_PAGING_LENGTH]; /* as the latest process published it */
	stats_slot no_routes;		  /* takes the counts that have no slab to go to */
};

struct uroce_device {
	/* From the configuration. These do not change while the device is open. */
	char name[UROCE_NAME_LENGTH];
	struct uroce_link *link;
	int directory; /* of a shared device, or -1 */
	struct uroce_allocator host_allocator;
	struct uroce_allocator allocator; /* host_allocator, wrapped to count its failures */
	struct uroce_clock clock;
	unsigned int engine_count; /* 0 in a reader */
	struct uroce_engine *engines[MAX_ENGINES];
	unsigned int lcores[MAX_ENGINES];

	/* The lower layers, which all engines share. */
	struct memory memory;
	struct net net;
	struct uroce_cm *cm;
	atomic_bool had_bottleneck; /* so a frame from another engine may not be the link's */

	/* The statistics. stats.c opens the store. */
	struct stats_store stats_store;
	struct device_priv *priv;	  /* in stats_store */
	struct device_settings *settings; /* in priv */
	struct device_groups groups;
	struct device_shortages shortages;
	struct device_reader reader;

	/* The first engine writes these two, so they stay off the cache lines that others read. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct device_link_state link_state;
	struct device_peer_exits peer_exits;

	_Alignas(RTE_CACHE_LINE_SIZE) struct transport_shared shared;
};

static inline bool device_is_reader(const struct uroce_device *device)
{
	return device->engine_count == 0;
}

/* stats.c */

/* Opens the store in `directory`, or a private one for NULL. `engines` is 0 for a reader. */
int device_open_stats_store(struct uroce_device *device, const int *directory,
			    unsigned int engines);
/* A slot in this process's first slab, for a counter that any thread adds to atomically. */
stats_slot *device_atomic_counter(const struct uroce_device *device, enum counter counter);
/* Publishes what a reader can't find out without a link: addresses, speed and paging. */
void device_publish_description(struct uroce_device *device);
void device_publish_addrs(struct uroce_device *device);
/* For a reader: loads what the latest process published. The addresses go into `config`. */
void device_load_description(struct uroce_device *device, struct uroce_device_config *config);

/* missed.c, only for a shared store */

/* Call it before this process becomes a writer. */
void missed_set_baseline(struct uroce_device *device);
/* Call it once this process is a writer, and before its first frame. */
void missed_add_process(struct uroce_device *device);
/* The frames that were lost with processes that ended. The result never falls. */
uint64_t missed_count(const struct uroce_device *device);

/* qp_list.c */

/* Runs `function` on the QP's engine, and returns its result. -ESRCH: no such QP. */
int device_call_qp(struct uroce_device *device, uint32_t qpn,
		   int (*function)(struct uroce_qp *qp, void *argument), void *argument);

/* settings.c */

/* The clock that all who share the bottleneck read. */
const struct uroce_clock *device_bottleneck_clock(const struct uroce_device *device);
/* Ends a temporary bottleneck whose processes have all ended. */
void device_expire_bottleneck(struct uroce_device *device);

/* sets.c */

/* Waits until each engine has put its QPs into the sets that the automatic mode asks for. */
int device_apply_auto_mode(struct uroce_device *device);

/* The next three are called once, when the engines exist but are not yet stepped. */

/* shortage.c */
void device_watch_shortages(struct uroce_device *device, void (*handler)(const char *detail));
/* link_state.c */
void device_watch_link(struct uroce_device *device);
/* peer_exit.c */
void device_watch_peer_exits(struct uroce_device *device);
