/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/dpdk/port_owner.h"

#include <string.h>
#include <unistd.h>

#include "control_reply.h"
#include "uroce_times.h"
#include "verbs/monitor/client.h"

#define INFO_REQUEST "/rdma/info,"

void port_owner_describe(const struct dev_config *config, struct description *description)
{
	const uint64_t timeout_ns = PORT_OWNER_TIMEOUT_US * NS_PER_US;
	char request[sizeof(INFO_REQUEST) + UROCE_NAME_LENGTH] = INFO_REQUEST;
	int owner = client_connect_to_owner(config, timeout_ns, request + strlen(INFO_REQUEST));
	json_t *info = NULL;
	const char *state;

	if (owner < 0)
		return;
	client_ask(owner, request, timeout_ns, &info);
	close(owner);
	state = json_string_value(json_object_get(info, "state"));
	if (state != NULL) {
		description->up = strcmp(state, "up") == 0;
		description->roce_mtu = control_get_number(info, "roce_mtu");
	}
	json_decref(info);
}
