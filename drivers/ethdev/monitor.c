/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that makes a running port's control calls: it reads the link and the losses, and
 * resets the port when its driver asks. Such calls may wait for firmware or a hypervisor, so no
 * lcore can make them. Nor can an event's callback, since the call may need the thread that runs
 * callbacks.
 */
#include "base/host.h"
#include "base/log.h"
#include "ethdev.h"
#include "link/error.h"
#include "uroce_times.h"

#define EVENT(name) RTE_BIT32(RTE_ETH_EVENT_##name)
#define FINAL_EVENTS (EVENT(INTR_RMV) | EVENT(RECOVERY_FAILED))

static const enum rte_eth_event_type watched_events[] = {
	RTE_ETH_EVENT_INTR_LSC,	      RTE_ETH_EVENT_INTR_RESET,	      RTE_ETH_EVENT_INTR_RMV,
	RTE_ETH_EVENT_ERR_RECOVERING, RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED,
};

static int note_event(uint16_t port, enum rte_eth_event_type type, void *argument, void *result)
{
	struct monitor *monitor = argument;

	/* Of a recovery's start and its end, only the later one counts. */
	if (type == RTE_ETH_EVENT_ERR_RECOVERING)
		monitor->events &= ~EVENT(RECOVERY_SUCCESS);
	monitor->events |= RTE_BIT32(type);
	sem_post(&monitor->wake);
	return 0;
}

/* An event ends the wait. Returns false if the monitor must stop. */
static bool wait_for(struct monitor *monitor, uint64_t ns)
{
	uint64_t end = host_monotonic_ns() + ns;
	const struct timespec deadline = {(time_t)(end / NS_PER_SECOND),
					  (long)(end % NS_PER_SECOND)};

	if (!monitor->must_stop)
		sem_clockwait(&monitor->wake, CLOCK_MONOTONIC, &deadline);
	return !monitor->must_stop;
}

void ethdev_set_out_of_order(struct ethdev *ethdev, bool is_out_of_order)
{
	pthread_mutex_lock(&ethdev->port.control_lock);
	ethdev->port.is_out_of_order = is_out_of_order;
	pthread_mutex_unlock(&ethdev->port.control_lock);
	ethdev->up = false;
	if (ethdev->pauses % 2 != is_out_of_order)
		ethdev->pauses++;
}

static bool wait_for_engines_to_pause(struct ethdev *ethdev)
{
	for (unsigned int i = 0; i < ethdev->link.queue_count; i++)
		while (!ethdev_queue_has_paused(ethdev->queues[i], ethdev->pauses))
			if (!wait_for(&ethdev->monitor, NS_PER_MS))
				return false;
	return true;
}

static int reset_and_start(struct ethdev *ethdev, char *error)
{
	int result;

	/* The device has its MAC by now, and this reset answers every request so far. */
	ethdev->config.may_keep_own_mac = false;
	ethdev->monitor.events &= ~EVENT(INTR_RESET);
	result = rte_eth_dev_reset(ethdev->port.id);
	/* Stopping is all the reset that such a driver has. */
	if (result == -ENOTSUP)
		result = rte_eth_dev_stop(ethdev->port.id);
	if (result != 0)
		return link_fail(error, result, "can't reset it: %s", strerror(-result));
	return ethdev_start(ethdev, error);
}

/* A virtual function's reset fails for as long as its physical function is not back. */
static void reset_port(struct ethdev *ethdev)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	int result;

	LOG_AT(PORT, WARNING, "port %u: its driver asks for a reset", ethdev->port.id);
	ethdev_set_out_of_order(ethdev, true);
	if (!wait_for_engines_to_pause(ethdev))
		return;
	while ((result = reset_and_start(ethdev, error)) != 0) {
		if (result == -EADDRNOTAVAIL) {
			LOG_AT(PORT, WARNING,
			       "port %u has lost its MAC, and stays down until a restart",
			       ethdev->port.id);
			return;
		}
		LOG_AT(PORT, WARNING, "port %u: %s", ethdev->port.id, error);
		if (!wait_for(&ethdev->monitor, PORT_RESET_RETRY_NS) ||
		    (ethdev->monitor.events & FINAL_EVENTS))
			return;
	}
	ethdev_steer_by_qpn(ethdev);
	ethdev_set_out_of_order(ethdev, false);
}

/* Returns false once the port is gone for good. */
static bool handle_events(struct ethdev *ethdev)
{
	unsigned int events = atomic_exchange(&ethdev->monitor.events, 0);
	uint16_t id = ethdev->port.id;

	if (events & FINAL_EVENTS) {
		LOG_AT(PORT, WARNING, "port %u is gone, and stays down until a restart", id);
		ethdev_set_out_of_order(ethdev, true);
		return false;
	}
	if (events & EVENT(ERR_RECOVERING)) {
		LOG_AT(PORT, WARNING, "port %u: its driver is recovering from an error", id);
		ethdev_set_out_of_order(ethdev, true);
	}
	/* The driver restores all but the flow rules. */
	if (events & EVENT(RECOVERY_SUCCESS)) {
		ethdev_steer_by_qpn(ethdev);
		ethdev_set_out_of_order(ethdev, false);
	}
	if (events & EVENT(INTR_RESET))
		reset_port(ethdev);
	return true;
}

static void poll_port(struct ethdev *ethdev)
{
	struct dpdk_port *port = &ethdev->port;

	pthread_mutex_lock(&port->control_lock);
	if (!port->is_out_of_order) {
		struct uroce_link_status status = dpdk_port_status(port);

		ethdev->monitor.speed = status.speed;
		ethdev->up = status.up;
		dpdk_port_update_losses(port);
	}
	pthread_mutex_unlock(&port->control_lock);
}

static void *run_monitor(void *argument)
{
	struct ethdev *ethdev = argument;

	while (wait_for(&ethdev->monitor, LINK_POLL_NS) && handle_events(ethdev))
		poll_port(ethdev);
	return NULL;
}

int monitor_start(struct ethdev *ethdev, char *error)
{
	struct monitor *monitor = &ethdev->monitor;
	int result;

	sem_init(&monitor->wake, 0, 0);
	poll_port(ethdev);
	result = thread_start(&monitor->thread, "uroce-port", run_monitor, ethdev);
	monitor->is_running = result == 0;
	for (size_t i = 0; i < RTE_DIM(watched_events) && result == 0; i++)
		result = rte_eth_dev_callback_register(ethdev->port.id, watched_events[i],
						       note_event, monitor);
	if (result != 0)
		return link_fail(error, result, "can't watch it: %s", strerror(-result));
	return 0;
}

void monitor_stop(struct ethdev *ethdev)
{
	struct monitor *monitor = &ethdev->monitor;

	if (!monitor->is_running)
		return;
	/* -EAGAIN: the callback is running. */
	for (size_t i = 0; i < RTE_DIM(watched_events); i++)
		while (rte_eth_dev_callback_unregister(ethdev->port.id, watched_events[i],
						       note_event, monitor) == -EAGAIN)
			sched_yield();
	monitor->must_stop = true;
	sem_post(&monitor->wake);
	thread_join(&monitor->thread);
	monitor->is_running = false;
}
