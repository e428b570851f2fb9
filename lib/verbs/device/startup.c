/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/startup.h"

#include <errno.h>
#include <string.h>

#include "base/message.h"
#include "verbs/monitor/capture_file.h"
#include "verbs/engine/clock.h"
#include "verbs/complain.h"
#include "verbs/event/queue.h"
#include "verbs/addr/hop_limit.h"
#include "verbs/addr/host_addrs.h"
#include "verbs/ibv/async.h"
#include "verbs/process/last_thread.h"
#include "memory/unmap/hooks.h"
#include "verbs/engine/progress.h"
#include "verbs/process/sentinels.h"
#include "verbs/shim/sigdefer.h"

/* Enough to send what the end of a process causes, if the link has room. */
#define LAST_STEPS 1000

/* A DPDK port stays open: it has the counters, and a peer on memif would never connect again. */
static struct runtime_ref port_ref;

static void tell_of_shortage(const char *detail)
{
	message_print(DEVICE_NAME, "%s", detail);
}

static int open_device(const struct site *site)
{
	const struct uroce_local_rundir *home = runtime.chain.home;
	int directory = home != NULL ? uroce_local_rundir_fd(home) : -1;
	struct uroce_device_config config = {
		.name = DEVICE_NAME,
		.link = runtime.chain.link,
		.addr_count = site->addr_count,
		.gateway = site->gateway,
		.gateway6 = site->gateway6,
		.burst = RUNTIME_BURST,
		.clock = &runtime_clock,
		.async_handler = async_take,
		.shortage_handler = tell_of_shortage,
		.link_poll_handler = host_addrs_poll,
		.directory = home != NULL ? &directory : NULL,
	};

	memcpy(config.addrs, site->addrs, sizeof(config.addrs));
	return uroce_device_open(&config, &runtime.device);
}

/* Nothing else uses the device. */
static void close_device(void)
{
	capture_file_finish(runtime.chain.drivers.capture);
	if (runtime.device != NULL) {
		uroce_device_close(runtime.device);
		runtime.device = NULL;
		runtime.chain.link = NULL;
	}
	chain_close(&runtime.chain);
	sentinels_close();
}

static int start_engine(void)
{
	int error;

	hold_take();
	hold_allow_favour();
	runtime.engine = uroce_device_engine(runtime.device, 0);
	uroce_device_set_hop_limits(runtime.device, host_hop_limit);
	error = host_addrs_start();
	if (error == 0)
		error = progress_start();
	if (error != 0) {
		host_addrs_stop();
		runtime.engine = NULL;
	} else if (runtime.chain.local == NULL) {
		runtime_get(&port_ref);
	}
	hold_release();
	return error;
}

int startup_start(void)
{
	const struct site *site = site_get();
	int error;

	if (site == NULL)
		return -errno;
	/* Before libfabric's hooks, which put back the code that they found when they stop. */
	hooks_install();
	hold_take();
	event_queues_check();
	hold_release();
	sentinels_open_low();
	error = chain_open(site, &runtime.chain);
	if (error != 0) {
		sentinels_close();
		return error;
	}
	error = open_device(site);
	if (error == 0)
		error = start_engine();
	if (error != 0) {
		close_device();
		control_say("uroce", "can't open the device: %s",
			    control_explain_stats_store(error));
		return error;
	}
	observed_start();
	sentinels_open_high();
	relay_start();
	last_thread_watch();
	return 0;
}

void startup_wind_down(void)
{
	observed_stop();
	runtime_hold();
	connections_leave();
	for (unsigned int i = 0; i < LAST_STEPS && uroce_engine_step(runtime.engine); i++)
		;
	progress_stop();
	runtime_leave();
	progress_join();
}

void startup_stop(void)
{
	startup_wind_down();
	hold_take();
	connections_stop();
	progress_close();
	host_addrs_stop();
	runtime.engine = NULL;
	runtime.generation++;
	hold_release();
	close_device();
}
