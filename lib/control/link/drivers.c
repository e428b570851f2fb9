/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of link drivers, and the wrappers that every link gets. */
#include "link_drivers.h"

static int open_local(const struct link_config *config, struct link_stack *stack,
		      char error[LINK_ERROR_LENGTH])
{
	int result = uroce_local_rundir_open(true, &stack->rundir, error);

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
	if (stack->local != NULL) {
		uroce_local_atfork_child(stack->local);
		uroce_local_rundir_close(stack->rundir);
	}
	*stack = (struct link_stack){0};
}
