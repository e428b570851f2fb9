/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of link drivers, and the wrappers that every link gets. */
#include "link_drivers.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/addr.h"
#include "link/error.h"

const char *link_net_directory(const struct uroce_addr *first, char name[NET_DIRECTORY_LENGTH])
{
	snprintf(name, NET_DIRECTORY_LENGTH, NET_DIRECTORY_STEM "%s", ADDR_TEXT(first));
	return name;
}

/* `directory` is a descriptor, which this takes over, or a negative errno. */
static int open_in_directory(int directory, struct link_stack *stack, char *error)
{
	int result = uroce_local_rundir_adopt(directory, &stack->rundir, error);

	if (result < 0)
		return result;
	result = uroce_local_open(stack->rundir, &stack->local, error);
	if (result < 0) {
		link_stack_close(stack);
		return result;
	}
	stack->base = stack->local;
	stack->link = stack->base;
	return 0;
}

static int open_local(const struct link_config *config, struct link_stack *stack,
		      char error[LINK_ERROR_LENGTH])
{
	return open_in_directory(uroce_local_open_group_directory(UROCE_LOCAL_DIRECTORY, true),
				 stack, error);
}

static struct uroce_udp_config udp_config_of(const struct link_config *config)
{
	return (struct uroce_udp_config){.engines = config->settings.engines,
					 .report = config->report,
					 .context = config->context};
}

static int open_udp(const struct link_config *config, struct link_stack *stack,
		    char error[LINK_ERROR_LENGTH])
{
	struct uroce_udp_config udp = udp_config_of(config);
	int result = uroce_udp_open(config->host, &udp, &stack->base, error);

	stack->link = stack->base;
	return result;
}

static int open_shared_udp(const struct link_config *config, struct link_stack *stack,
			   char error[LINK_ERROR_LENGTH])
{
	struct uroce_udp_config udp = udp_config_of(config);
	char name[NET_DIRECTORY_LENGTH];
	int result = open_in_directory(
		uroce_local_open_own_directory(
			link_net_directory(&config->host->addrs[0].addr, name), true),
		stack, error);

	if (result < 0)
		return result;
	udp.proc_slot = stack->local->procs->proc_slot;
	udp.directory = uroce_local_rundir_fd(stack->rundir);
	result = uroce_udp_open(config->host, &udp, &stack->uplink, error);
	if (result == 0) {
		result = uroce_local_set_uplink(stack->local, stack->uplink);
		if (result < 0)
			link_fail(error, result, "can't watch the sockets: %s", strerror(-result));
	}
	if (result < 0)
		link_stack_close(stack);
	return result;
}

static int open_via(const struct link_config *config, struct link_stack *stack,
		    char error[LINK_ERROR_LENGTH])
{
	int directory = shared_port_open_directory(config->via);
	struct uroce_link port = {.driver = config->shared_port->driver};
	struct shared_port now;
	int result = directory < 0 ? directory : shared_port_read(directory, &now);

	if (result == 0 && !shared_port_fits(config->shared_port, &now))
		result = -ESTALE;
	if (result != 0) {
		if (directory >= 0)
			close(directory);
		if (result == -ENOENT)
			return link_fail(error, -ENODEV, "the uroce --share of --via has ended");
		return link_fail(error, -ENODEV, "can't use the port of --via: %s",
				 result == -ESTALE
					 ? "it has other settings than at the program's start"
					 : strerror(-result));
	}
	result = open_in_directory(directory, stack, error);
	if (result != 0)
		return result;
	memcpy(port.mac, now.mac, sizeof(port.mac));
	port.any_mac = now.any_mac;
	port.mtu = now.mtu;
	port.capacity = now.capacity;
	uroce_local_use_shared_port(stack->local, &port);
	return 0;
}

const struct link_driver link_drivers[LINK_DRIVER_COUNT] = {
	[LINK_DRIVER_LOCAL] =
		{
			.is_host_wide = true,
			.mac = UROCE_LOCAL_MAC,
			.mtu = UROCE_LOCAL_MTU,
			.open = open_local,
		},
	[LINK_DRIVER_ETHDEV] = {.needs_eal = true, .open = link_open_ethdev},
	[LINK_DRIVER_PAIR] = {.needs_eal = true, .open = link_open_pair},
	[LINK_DRIVER_UDP] = {.open = open_udp},
	[LINK_DRIVER_SHARED_UDP] = {.open = open_shared_udp},
	[LINK_DRIVER_VIA] = {.open = open_via},
};

/* The capture lies next to the driver, so that it records the frames as they are on the wire. */
int link_stack_wrap(struct link_stack *stack)
{
	struct link_wrappers *wrappers = &stack->wrappers;
	int result = uroce_capture_open(stack->link, NULL, &wrappers->capture);

	if (result < 0)
		return result;
	stack->link = uroce_capture_link(wrappers->capture);
	result = uroce_impair_open(stack->link, NULL, NULL, &wrappers->impair);
	if (result < 0)
		return result;
	stack->link = uroce_impair_link(wrappers->impair);
	return 0;
}

void link_stack_close(struct link_stack *stack)
{
	if (stack->link != NULL)
		stack->link->ops->close(stack->link);
	if (stack->rundir != NULL)
		uroce_local_rundir_close(stack->rundir);
	*stack = (struct link_stack){0};
}

void link_stack_atfork_child(struct link_stack *stack)
{
	if (stack->link == NULL)
		return;
	uroce_capture_atfork_child(stack->wrappers.capture);
	if (stack->uplink != NULL)
		uroce_udp_atfork_child(stack->uplink);
	if (stack->local != NULL) {
		uroce_local_atfork_child(stack->local);
		uroce_local_rundir_close(stack->rundir);
	}
	*stack = (struct link_stack){0};
}
