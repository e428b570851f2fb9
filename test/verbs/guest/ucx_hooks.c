/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A preloaded library that makes UCX hook the C library's memory calls, before or after the device
 * does. The process then fails at exit unless UCX has seen some unmapping.
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define UCM_EVENT_VM_UNMAPPED (1 << 17)

static unsigned int events;

static void count_event(int type, void *event, void *argument)
{
	events++;
}

static __attribute__((constructor)) void install_hooks(void)
{
	int (*set_handler)(int events, int priority, typeof(count_event) *handler, void *argument);
	void *ucm;

	if (strcmp(getenv("UCX_COMES") ?: "", "second") == 0) {
		struct ibv_device **list = ibv_get_device_list(NULL);

		ibv_close_device(ibv_open_device(list[0]));
		ibv_free_device_list(list);
	}
	ucm = dlopen("libucs.so.0", RTLD_NOW | RTLD_GLOBAL);
	set_handler = ucm != NULL ? dlsym(ucm, "ucm_set_event_handler") : NULL;
	if (set_handler == NULL || set_handler(UCM_EVENT_VM_UNMAPPED, 0, count_event, NULL) != 0)
		errx(EXIT_FAILURE, "UCX's hooks did not start");
	events = 0;
}

static __attribute__((destructor)) void check_events_came(void)
{
	if (events == 0)
		errx(EXIT_FAILURE, "UCX heard of no unmapping");
}
