/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joining and leaving multicast groups. Ethernet needs no subnet manager for that, and a group's
 * GID is its IP address.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/addr.h"
#include "verbs/cm/cma.h"

/*
 * A switch that snoops sends a group's traffic only to ports that report it. So with --iface
 * the host joins too, as it does for an adapter. Returns the socket, or -1.
 */
static int join_on_host(const struct dev_config *config, const struct sockaddr *group)
{
	struct group_req request = {.gr_interface = config->ifindex};
	int level = group->sa_family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
	int udp;

	if (!config->runs_on_interface)
		return -1;
	memcpy(&request.gr_group, group, cma_address_length(group));
	udp = socket(group->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (udp >= 0)
		setsockopt(udp, level, MCAST_JOIN_GROUP, &request, sizeof(request));
	return udp;
}

static void free_membership(struct cma_membership *membership)
{
	cma_handle_remove(CMA_GROUP_HANDLE, membership->handle);
	if (membership->host_socket >= 0)
		close(membership->host_socket);
	free(membership);
}

/* librdmacm attaches the QP of a full member when it reads the event. */
int cma_join_multicast(struct cma_command *command)
{
	const struct sockaddr *address = (const struct sockaddr *)&command->in.join_ip_mcast.addr;
	struct cma_id *id = command->id;
	struct uroce_addr source = addr_of_socket(&id->source.any);
	struct uroce_addr group = addr_of_socket(address);
	struct cma_membership *membership;
	struct cma_event *event = NULL;

	if ((id->state != CMA_BOUND && id->state != CMA_ADDR_RESOLVED) || !cma_is_datagram(id) ||
	    !id->has_device || !uroce_addr_is_multicast(&group))
		return -EINVAL;
	/* The address handle needs a source of the group's family. */
	if (address->sa_family != id->source.any.sa_family &&
	    cma_route(id->dev, &group, &source) != 0)
		return -ENETUNREACH;
	membership = device_calloc(id->dev, sizeof(*membership));
	if (membership == NULL)
		return -ENOMEM;
	*membership = (struct cma_membership){.handle = CMA_NO_HANDLE, .host_socket = -1};
	if (cma_handle_add(CMA_GROUP_HANDLE, id, &membership->handle) == 0)
		event = cma_queue_event(id, CMA_EVENT_MULTICAST_JOIN, 0);
	if (event == NULL) {
		free_membership(membership);
		return -ENOMEM;
	}
	membership->host_socket = join_on_host(&id->dev->config, address);
	LIST_INSERT_HEAD(&id->memberships, membership, link);
	event->membership = membership;
	event->response.uid = command->in.join_ip_mcast.uid;
	event->response.id = membership->handle;
	event->response.param.ud.ah_attr = cma_ah_attr(id->dev, &source, &group, id->tos);
	event->response.param.ud.qp_num = UROCE_MULTICAST_QPN;
	event->response.param.ud.qkey = CMA_QKEY;
	command->out.handle = membership->handle;
	return 0;
}

int cma_leave_multicast(struct cma_command *command)
{
	struct cma_membership *membership;
	struct cma_event *event;

	LIST_FOREACH (membership, &command->id->memberships, link)
		if (membership->handle == command->in.destroy_id.id)
			break;
	if (membership == NULL)
		return -ENOENT;
	TAILQ_FOREACH (event, &command->id->events, id_link)
		if (event->membership == membership)
			break;
	if (event != NULL)
		cma_dequeue_event(event);
	free(event);
	command->out.events_reported = membership->events_reported;
	LIST_REMOVE(membership, link);
	free_membership(membership);
	return 0;
}

void cma_free_memberships(struct cma_id *id)
{
	for (struct cma_membership *membership = LIST_FIRST(&id->memberships), *next;
	     membership != NULL; membership = next) {
		next = LIST_NEXT(membership, link);
		free_membership(membership);
	}
	LIST_INIT(&id->memberships);
}
