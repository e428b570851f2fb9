/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/resources.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/cm/cma.h"
#include "verbs/monitor/resource_snapshot.h"

#define LISTING_LIFESPAN_NS NS_PER_SECOND

const char *const resource_kind_names[RESOURCE_KINDS + 1] = {
	[RESOURCE_PD] = "pd",	    [RESOURCE_CQ] = "cq", [RESOURCE_QP] = "qp",
	[RESOURCE_CM_ID] = "cm_id", [RESOURCE_MR] = "mr", [RESOURCE_CTX] = "ctx",
	[RESOURCE_SRQ] = "srq",
};

static void drop_listing(struct resources *resources)
{
	free(resources->list);
	resources->list = NULL;
	resources->count = 0;
}

static void make_listing(struct verbs_device *dev, struct uroce_device *core,
			 enum resource_kind kind)
{
	struct resources *resources = &dev->telemetry.resources;

	drop_listing(resources);
	resources->list = resource_snapshot(dev, core, kind, &resources->count);
	resources->kind = kind;
	resources->listed_ns = host_monotonic_ns();
}

static void set_if_any(json_t *item, const char *key, uint32_t number)
{
	if (number != 0)
		control_set_number(item, key, number);
}

static void set_address(json_t *item, const char *key, const char *port_key,
			const struct sockaddr_in6 *ipv6)
{
	const struct sockaddr *address = (const struct sockaddr *)ipv6;
	char text[INET6_ADDRSTRLEN];
	const void *ip = &ipv6->sin6_addr;

	if (address->sa_family == AF_INET)
		ip = &((const struct sockaddr_in *)address)->sin_addr;
	if (inet_ntop(address->sa_family, ip, text, sizeof(text)) == NULL)
		return;
	control_set_string(item, key, text);
	control_set_number(item, port_key, cma_address_port(address));
}

static void describe_id(json_t *item, const struct resource *resource)
{
	control_set_string(item, "state", resource_cm_state_name(resource->id.state) ?: "IDLE");
	control_set_number(item, "ps", resource->id.space);
	set_if_any(item, "port", resource->id.port);
	set_if_any(item, "qpn", resource->id.qpn);
	if (resource->id.qpn != 0)
		control_set_string(item, "type", uroce_qp_type_name(resource->id.qp_type));
	set_address(item, "source", "source_port", &resource->id.source);
	set_address(item, "peer", "peer_port", &resource->id.peer);
}

static json_t *describe(enum resource_kind kind, const struct resource *resource, pid_t pid)
{
	json_t *item = control_number_reply("pid", pid);

	set_if_any(item, "ctxn", resource->ctxn);
	set_if_any(item, "pdn", resource->pdn);
	if (kind == RESOURCE_PD || kind == RESOURCE_CQ)
		control_set_number(item, "users", resource->users);
	if (kind == RESOURCE_CQ)
		control_set_number(item, "cqe", resource->cqe);
	if (kind == RESOURCE_SRQ)
		set_if_any(item, "cqn", resource->cqn);
	if (kind == RESOURCE_CM_ID)
		describe_id(item, resource);
	if (kind == RESOURCE_QP) {
		set_if_any(item, "srqn", resource->qp.srqn);
		control_set_number(item, "sq_psn", resource->qp.sq_psn);
		control_set_number(item, "rq_psn", resource->qp.rq_psn);
		control_set_number(item, "path_mig_state", resource->qp.path_mig_state);
	}
	return item;
}

static json_t *page_of_listing(struct resources *resources, uint64_t from)
{
	struct control_page page = {0};
	pid_t pid = getpid();

	for (size_t i = 0; i < resources->count && !page.full; i++) {
		const struct resource *resource = &resources->list[i];

		if (resource->number >= from)
			control_page_add(&page, resource->number, NULL,
					 describe(resources->kind, resource, pid));
	}
	if (!page.full)
		drop_listing(resources);
	return control_page_list(&page);
}

static json_t *list_resources(struct control_call *call)
{
	struct verbs_device *dev =
		container_of(call->control, struct verbs_device, telemetry.control);
	struct resources *resources = &dev->telemetry.resources;
	enum resource_kind kind = control_number(call, "kind");
	uint64_t from = control_number(call, "from");
	json_t *reply = NULL;

	pthread_mutex_lock(&resources->mutex);
	if (from == 0 || resources->list == NULL || resources->kind != kind ||
	    host_monotonic_ns() - resources->listed_ns > LISTING_LIFESPAN_NS)
		make_listing(dev, call->device, kind);
	if (resources->list != NULL)
		reply = page_of_listing(resources, from);
	pthread_mutex_unlock(&resources->mutex);
	return reply;
}

static const struct control_command commands[] = {
	{
		.path = RESOURCE_LIST,
		.syntax = "show resources DEVICE KIND",
		.help = "List this process's verbs objects of one kind",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM,
					 {"kind", CONTROL_CHOICE, .required = true,
					  .choices = resource_kind_names, .help = "The kind"},
					 CONTROL_FROM_PARAM),
		.handler = list_resources,
	},
	{0},
};

void resources_start(struct resources *resources, struct control *control)
{
	*resources = (struct resources){.mutex = PTHREAD_MUTEX_INITIALIZER};
	control_add(control, commands);
}

void resources_stop(struct resources *resources)
{
	drop_listing(resources);
}
