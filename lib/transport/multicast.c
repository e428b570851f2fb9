/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups that an engine's UD QPs have joined. */
#include <errno.h>

#include "transport/qp/calls.h"

struct member {
	struct uroce_addr group;
	struct uroce_qp *qp;
	LIST_ENTRY(member) link;
	LIST_ENTRY(member) by_qp;
};

static struct member_list *bucket_of(struct transport *transport, const struct uroce_addr *group)
{
	return &transport->members[addr_hash(group) % RTE_DIM(transport->members)];
}

static struct member_list *memberships_of(const struct uroce_qp *qp)
{
	return &qp->transport->memberships[qp->qpn % MEMBER_BUCKETS];
}

/* A member is in both lists, so the shorter one ends the search. */
static struct member *find(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct member *of_group = LIST_FIRST(bucket_of(qp->transport, group));
	struct member *of_qp = LIST_FIRST(memberships_of(qp));

	while (of_group != NULL && of_qp != NULL) {
		if (of_group->qp == qp && uroce_addr_equal(&of_group->group, group))
			return of_group;
		if (of_qp->qp == qp && uroce_addr_equal(&of_qp->group, group))
			return of_qp;
		of_group = LIST_NEXT(of_group, link);
		of_qp = LIST_NEXT(of_qp, by_qp);
	}
	return NULL;
}

static void count_member(struct transport *transport, const struct uroce_addr *group, int change)
{
	uint8_t mac[RTE_ETHER_ADDR_LEN];

	transport->member_count += change;
	transport->shared->members[addr_hash(group) % MEMBER_BUCKETS] += change;
	mac_store(mac, mac_of_group(group));
	if (transport->link->multicast != NULL)
		transport->link->multicast->count_member(transport->link->multicast, mac, change);
}

int uroce_qp_attach(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct transport *transport = qp->transport;
	struct member *member;

	if (qp->type != UROCE_QP_UD || !uroce_addr_is_multicast(group))
		return -EINVAL;
	if (find(qp, group) != NULL)
		return 0;
	if (transport->member_count == MAX_MULTICAST_MEMBERS)
		return stats_store_refuse(transport->stats_store, SHORT_OF_MEMBERS);
	member = host_alloc(transport->allocator, sizeof(*member));
	if (member == NULL)
		return -ENOMEM;
	*member = (struct member){.group = *group, .qp = qp};
	LIST_INSERT_HEAD(bucket_of(transport, group), member, link);
	LIST_INSERT_HEAD(memberships_of(qp), member, by_qp);
	qp->groups++;
	count_member(transport, group, 1);
	return 0;
}

static void leave(struct member *member)
{
	struct transport *transport = member->qp->transport;

	LIST_REMOVE(member, link);
	LIST_REMOVE(member, by_qp);
	member->qp->groups--;
	count_member(transport, &member->group, -1);
	host_free(transport->allocator, member);
}

int uroce_qp_detach(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct member *member = find(qp, group);

	if (member == NULL)
		return -EINVAL;
	leave(member);
	return 0;
}

void multicast_leave_all(struct uroce_qp *qp)
{
	for (struct member *member = LIST_FIRST(memberships_of(qp)), *next; qp->groups != 0;
	     member = next) {
		next = LIST_NEXT(member, by_qp);
		if (member->qp == qp)
			leave(member);
	}
}

enum counter multicast_receive(struct transport *transport, const struct packet *packet,
			       enum counter so_far)
{
	struct uroce_addr group = ip_destination(packet->ip);
	struct member *member;

	LIST_FOREACH (member, bucket_of(transport, &group), link) {
		struct uroce_qp *qp = member->qp;
		enum counter drop;

		if (!uroce_addr_equal(&member->group, &group))
			continue;
		drop = qp_objection(qp, packet);
		if (drop == CNT_NONE) {
			/*
			 * The port counts the frame once; each QP and its set count their own copy.
			 */
			if (so_far == CNT_NONE) {
				qp_count_own(qp, CNT_RCVD_PKTS, 1);
				qp_count_own(qp, CNT_RCVD_BYTES, packet->length);
			} else {
				transport_count_multicast(transport, qp, packet);
			}
			responder_receive(qp, packet);
		}
		so_far = so_far == CNT_NONE ? so_far : drop;
	}
	return so_far;
}
