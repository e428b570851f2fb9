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

struct cma_membership {
	struct uroce_addr group;
	bool attaches_qp;
	int host_socket; /* makes the host a member; or -1 */
	LIST_ENTRY(cma_membership) link;
};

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
	if (membership->host_socket >= 0)
		close(membership->host_socket);
	free(membership);
}

static int join_group(struct cma_id *id, const struct sockaddr *address, bool attaches_qp,
		      void *context)
{
	struct uroce_addr source = addr_of_socket(&id->public.route.addr.src_addr);
	struct uroce_addr group = addr_of_socket(address);
	struct cma_membership *membership;
	struct cma_event *event;

	if ((id->state != CMA_BOUND && id->state != CMA_ADDR_RESOLVED) || !cma_is_datagram(id) ||
	    id->public.verbs == NULL || !uroce_addr_is_multicast(&group))
		return -EINVAL;
	/* The address handle needs a source of the group's family. */
	if (address->sa_family != id->public.route.addr.src_addr.sa_family &&
	    cma_route(id->dev, &group, &source) != 0)
		return -ENETUNREACH;
	membership = device_calloc(id->dev, sizeof(*membership));
	event = membership != NULL ? cma_queue_event(id, RDMA_CM_EVENT_MULTICAST_JOIN, 0) : NULL;
	if (event == NULL) {
		free(membership);
		return -ENOMEM;
	}
	*membership = (struct cma_membership){.group = group, .attaches_qp = attaches_qp};
	membership->host_socket = attaches_qp ? join_on_host(&id->dev->config, address) : -1;
	LIST_INSERT_HEAD(&id->memberships, membership, link);
	event->attaches_qp = attaches_qp;
	event->public.param.ud = (struct rdma_ud_param){
		.private_data = context,
		.ah_attr = cma_ah_attr(id->dev, &source, &group, id->tos),
		.qp_num = UROCE_MULTICAST_QPN,
		.qkey = RDMA_UDP_QKEY,
	};
	return 0;
}

int rdma_join_multicast_ex(struct rdma_cm_id *public, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			   void *context)
{
	const uint32_t needed = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;
	struct cma_id *id = cma_id_of(public);
	bool attaches_qp = mc_join_attr->join_flags == RDMA_MC_JOIN_FLAG_FULLMEMBER;
	int error;

	if (mc_join_attr->comp_mask & ~needed)
		return fail_with_minus_one(-EOPNOTSUPP);
	if (mc_join_attr->comp_mask != needed || cma_address_length(mc_join_attr->addr) == 0 ||
	    mc_join_attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return fail_with_minus_one(-EINVAL);
	error = cma_enter(id);
	if (error != 0)
		return fail_with_minus_one(error);
	error = join_group(id, mc_join_attr->addr, attaches_qp, context);
	return cma_leave_and_complete(id, error);
}

int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = RDMA_MC_JOIN_FLAG_FULLMEMBER,
		.addr = addr,
	};

	return rdma_join_multicast_ex(id, &attr, context);
}

static void withdraw_join_event(struct cma_id *id, const struct uroce_addr *group)
{
	struct cma_event *event;

	TAILQ_FOREACH (event, &id->events, id_link)
		if (event->public.event == RDMA_CM_EVENT_MULTICAST_JOIN &&
		    memcmp(&event->public.param.ud.ah_attr.grh.dgid, group, sizeof(*group)) == 0)
			break;
	if (event != NULL)
		cma_dequeue_event(event);
	free(event);
}

/* Returns 1 if the id was a full member, 0 if it only sent, or a negative errno. */
static int leave_group(struct cma_id *id, const struct uroce_addr *group)
{
	struct cma_membership *membership;
	bool attaches_qp;

	LIST_FOREACH (membership, &id->memberships, link)
		if (uroce_addr_equal(&membership->group, group))
			break;
	if (membership == NULL)
		return -EADDRNOTAVAIL;
	withdraw_join_event(id, group);
	attaches_qp = membership->attaches_qp;
	LIST_REMOVE(membership, link);
	free_membership(membership);
	return attaches_qp;
}

int rdma_leave_multicast(struct rdma_cm_id *public, struct sockaddr *addr)
{
	struct cma_id *id = cma_id_of(public);
	union {
		struct uroce_addr ip;
		union ibv_gid gid;
	} group;
	int result;

	if (cma_address_length(addr) == 0)
		return fail_with_minus_one(-EINVAL);
	group.ip = addr_of_socket(addr);
	result = cma_enter(id);
	if (result != 0)
		return fail_with_minus_one(result);
	result = leave_group(id, &group.ip);
	device_leave(id->dev);
	if (result > 0 && public->qp != NULL)
		ibv_detach_mcast(public->qp, &group.gid, 0);
	return fail_with_minus_one(RTE_MIN(result, 0));
}

void cma_free_memberships(struct cma_id *id)
{
	for (struct cma_membership *membership = LIST_FIRST(&id->memberships), *next;
	     membership != NULL; membership = next) {
		next = LIST_NEXT(membership, link);
		free_membership(membership);
	}
}
