/* SPDX-License-Identifier: BSD-3-Clause */
/* Uses library.c, as a program or as a plugin. It makes the call that the variable CALL names. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void **ibv_get_device_list(int *count);
void *ibv_open_device(void *device);
int ibv_close_device(void *context);
int ibv_teleport(void *context);
void *ibv_alloc_pd(void *context);
int ibv_query_device(void *context);
int ibv_query_gid_type(void *context, unsigned char port, unsigned int index, int *type);
int ibv_cmd_teleport(void *context);
const char *ibv_teleport_str(void);

static int (*volatile const in_a_table)(void *context) = ibv_teleport;

static void call_by_name(const char *name, void *context)
{
	int (*function)(void *context);

	if (strcmp(name, "ibv_teleport") == 0)
		ibv_teleport(context);
	if (strcmp(name, "ibv_alloc_pd") == 0)
		ibv_alloc_pd(context);
	if (strcmp(name, "ibv_query_device") == 0)
		ibv_query_device(context);
	if (strcmp(name, "table") == 0)
		in_a_table(context);
	if (strcmp(name, "dlvsym") == 0) {
		function = dlvsym(RTLD_DEFAULT, "ibv_teleport", "IBVERBS_1.99");
		function(context);
	}
}

/* A constructor, since that is the earliest that a plugin can make a call. */
static __attribute__((constructor)) void use_library(void)
{
	static void **list;
	void *context;
	int type = -1;

	list = ibv_get_device_list(NULL);
	context = ibv_open_device(list[0]);
	call_by_name(getenv("CALL"), context);
	ibv_query_gid_type(context, 1, 1, &type);
	printf("type %d, %s, %s\n", type, strerror(ibv_cmd_teleport(context)), ibv_teleport_str());
	ibv_close_device(context);
}

int main(void)
{
	return 0;
}
