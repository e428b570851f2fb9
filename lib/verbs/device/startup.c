/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/startup.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "memory/unmap/hooks.h"
#include "verbs/device/env.h"
#include "verbs/device/link.h"
#include "verbs/ibv/async.h"
#include "verbs/monitor/capture_file.h"
#include "verbs/process/last_thread.h"
#include "verbs/process/ptracer.h"
#include "verbs/shim/sigdefer.h"

/* Enough steps to send the last disconnections, if the link has room. */
#define WIND_DOWN_STEPS 1000

/* It is recursive, since another library's fork handler may make verbs calls under it. */
static pthread_mutex_t startup_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void startup_lock(void)
{
	pthread_mutex_lock(&startup_mutex);
}

void startup_unlock(void)
{
	pthread_mutex_unlock(&startup_mutex);
}

void startup_atfork_child(void)
{
	startup_mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void print_shortage(const char *detail)
{
	message_print(DEVICE_NAME, "%s", detail);
}

static void run_periodic_work(void *dev)
{
	event_queues_repair(dev);
	host_addrs_poll(dev);
}

static uint8_t look_up_hop_limit(const struct uroce_addr *source, const struct uroce_addr *peer,
				 void *dev)
{
	return hop_limit_get(dev, source, peer);
}

static int open_core(struct verbs_device *dev)
{
	const struct uroce_clock clock = {.now = tsc_clock_now, .context = &dev->clock};
	struct uroce_device_config config = {
		.name = dev->config.name,
		.link = dev->links.link,
		.addr_count = dev->config.addr_count,
		.gateway = dev->config.gateway,
		.gateway6 = dev->config.gateway6,
		.vlan = dev->config.port.vlan,
		.priority = dev->config.port.priority,
		.burst = dev->links.link->host_stack != NULL ? NET_BURST : PROGRESS_BURST,
		.clock = &clock,
		.async_handler = async_handle_event,
		.async_context = dev,
		.shortage_handler = print_shortage,
	};
	int directory;

	memcpy(config.addrs, dev->config.addrs, sizeof(config.addrs));
	if (dev->links.rundir != NULL) {
		directory = uroce_local_rundir_fd(dev->links.rundir);
		config.directory = &directory;
	}
	return uroce_device_open(&config, &dev->core);
}

static int start_engine(struct verbs_device *dev)
{
	int error;

	engine_lock(&dev->lock);
	dev->engine = uroce_device_engine(dev->core, 0);
	uroce_device_set_hop_limits(dev->core, look_up_hop_limit, dev);
	uroce_device_set_poll_handler(dev->core, run_periodic_work, dev);
	if (dev->links.local != NULL && getenv(ENV_FRAMES_ONLY) == NULL) {
		ptracer_allow_job();
		transport_allow_direct(engine_transport(dev->engine));
	}
	error = host_addrs_start(dev);
	if (error == 0)
		error = progress_start(&dev->progress, &dev->lock, dev->engine, dev->links.local);
	if (error != 0) {
		host_addrs_stop(dev);
		dev->engine = NULL;
	} else {
		strict_start(dev);
		/* A DPDK port stays open: it has the counters, and memif connects only once. */
		if (dev->config.driver->needs_eal)
			device_get(dev, &dev->life.lasting_ref);
	}
	engine_unlock(&dev->lock);
	return error;
}

static void close_core_and_link(struct verbs_device *dev)
{
	capture_file_finish(dev);
	if (dev->core != NULL) {
		uroce_device_close(dev->core);
		dev->core = NULL;
		dev->links.link = NULL;
	}
	device_link_close(dev);
	sentinels_close(&dev->sentinels);
}

int device_start(struct verbs_device *dev)
{
	int error;

	/* Hook before libfabric does: at its end, it restores the code that it found. */
	hooks_install();
	engine_lock(&dev->lock);
	event_queues_forget_closed(dev);
	engine_unlock(&dev->lock);

	sentinels_open_low(&dev->sentinels);
	error = device_link_open(dev);
	if (error != 0) {
		sentinels_close(&dev->sentinels);
		return error;
	}
	error = open_core(dev);
	if (error == 0)
		error = device_link_apply_settings(dev);
	if (error == 0)
		error = start_engine(dev);
	if (error != 0) {
		close_core_and_link(dev);
		control_say("uroce", "can't open the device: %s",
			    control_explain_stats_store(error));
		return error;
	}
	telemetry_start(dev);
	sentinels_open_high(&dev->sentinels);
	sigdefer_start();
	last_thread_watch();
	return 0;
}

void device_wind_down(struct verbs_device *dev)
{
	telemetry_stop(dev);
	device_enter(dev);
	cma_device_disconnect_all(dev);
	for (unsigned int i = 0; i < WIND_DOWN_STEPS; i++)
		if (!uroce_engine_step(dev->engine))
			break;
	progress_stop(&dev->progress);
	device_leave(dev);
	progress_join(&dev->progress);
}

void device_stop(struct verbs_device *dev)
{
	device_wind_down(dev);
	engine_lock(&dev->lock);
	cma_device_stop(dev);
	strict_stop(dev);
	progress_close(&dev->progress);
	host_addrs_stop(dev);
	dev->engine = NULL;
	dev->generation++;
	engine_unlock(&dev->lock);
	close_core_and_link(dev);
}
