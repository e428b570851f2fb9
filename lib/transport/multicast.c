/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps an engine's multicast members, and delivers each group's packets to them. */
#include "transport/multicast.h"

#include <errno.h>

#include "transport/qp/count.h"
#include "transport/responder/responder.h"
#include "transport/rx.h"

/* One QP's attachment to one group. */
struct member {
	struct uroce_addr group;
	struct uroce_qp *qp;
	LIST_ENTRY(member) by_group;
	LIST_ENTRY(member) by_qp;
};

static unsigned int group_hash(const struct uroce_addr *group)
{
	return addr_hash(group) % MEMBER_BUCKETS;
}

static struct member_list *group_bucket(struct transport *transport, const struct uroce_addr *group)
{
	return &transport->multicast.by_group[group_hash(group)];
}

static struct member_list *qp_bucket(const struct uroce_qp *qp)
{
	return &qp->transport->multicast.by_qp[qp->qpn % MEMBER_BUCKETS];
}

/* A member is in both buckets, so walk them side by side, and stop at the end of the shorter. */
static struct member *find_member(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct member *of_group = LIST_FIRST(group_bucket(qp->transport, group));
	struct member *of_qp = LIST_FIRST(qp_bucket(qp));

	while (of_group != NULL && of_qp != NULL) {
		if (of_group->qp == qp && uroce_addr_equal(&of_group->group, group))
			return of_group;
		if (of_qp->qp == qp && uroce_addr_equal(&of_qp->group, group))
			return of_qp;
		of_group = LIST_NEXT(of_group, by_group);
		of_qp = LIST_NEXT(of_qp, by_qp);
	}
	return NULL;
}

static void count_member(struct transport *transport, const struct uroce_addr *group, int change)
{
	uint8_t mac[RTE_ETHER_ADDR_LEN];

	transport->multicast.member_count += change;
	transport->shared->members[group_hash(group)] += change;
	mac_store(mac, mac_of_group(group));
	if (transport->link->multicast != NULL)
		transport->link->multicast->count_member(transport->link->multicast, mac, change);
}

static int count_on_host(struct transport *transport, const struct uroce_addr *group, int change)
{
	struct uroce_link_host_stack *stack = transport->link->host_stack;

	return stack != NULL ? stack->count_member(stack, group, change) : 0;
}

int uroce_qp_attach(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct transport *transport = qp->transport;
	struct member *member;
	int error;

	if (!qp->type.datagram || !uroce_addr_is_multicast(group))
		return -EINVAL;
	if (find_member(qp, group) != NULL)
		return 0;
	if (transport->multicast.member_count == MAX_MULTICAST_MEMBERS)
		return stats_store_refuse(transport->stats_store, SHORT_OF_MEMBERS);
	member = host_alloc(transport->allocator, sizeof(*member));
	if (member == NULL)
		return -ENOMEM;
	error = count_on_host(transport, group, 1);
	if (error != 0) {
		host_free(transport->allocator, member);
		return error;
	}
	*member = (struct member){.group = *group, .qp = qp};
	LIST_INSERT_HEAD(group_bucket(transport, group), member, by_group);
	LIST_INSERT_HEAD(qp_bucket(qp), member, by_qp);
	qp->group_count++;
	count_member(transport, group, 1);
	return 0;
}

static void remove_member(struct member *member)
{
	struct transport *transport = member->qp->transport;

	LIST_REMOVE(member, by_group);
	LIST_REMOVE(member, by_qp);
	member->qp->group_count--;
	count_member(transport, &member->group, -1);
	count_on_host(transport, &member->group, -1);
	host_free(transport->allocator, member);
}

int uroce_qp_detach(struct uroce_qp *qp, const struct uroce_addr *group)
{
	struct member *member = find_member(qp, group);

	if (member == NULL)
		return -EINVAL;
	remove_member(member);
	return 0;
}

void multicast_detach_all(struct uroce_qp *qp)
{
	struct member *member = LIST_FIRST(qp_bucket(qp));

	while (qp->group_count != 0) {
		struct member *next = LIST_NEXT(member, by_qp);

		if (member->qp == qp)
			remove_member(member);
		member = next;
	}
}

void multicast_loop_back(struct uroce_qp *qp, const struct uroce_addr *group, const uint8_t *ip,
			 uint32_t ip_length)
{
	struct transport *transport = qp->transport;
	uint32_t length = qp->hdr_template.ip_offset + ip_length;
	uint8_t *copy;

	port_count(&transport->port, CNT_MULTICAST_SENT, 1);
	if (transport->link->loops_multicast || transport->shared->members[group_hash(group)] == 0)
		return;
	/*
	 * An adapter delivers to its own members too, but no switch sends the frame back. So send a
	 * copy, complete with its ICRC, to our own MAC.
	 */
	icrc_batch_flush(&transport->icrc_batch);
	copy = port_reserve_once(&transport->port, length);
	if (copy == NULL)
		return;
	memcpy(copy, ip - qp->hdr_template.ip_offset, length);
	mac_store(copy, transport->net->mac);
}

enum counter multicast_receive(struct transport *transport, const struct packet *packet,
			       enum counter so_far)
{
	struct uroce_addr group = ip_destination(packet->ip);
	struct member *member;

	LIST_FOREACH (member, group_bucket(transport, &group), by_group) {
		struct uroce_qp *qp = member->qp;
		bool was_accepted = so_far == CNT_NONE;
		enum counter drop;

		if (!uroce_addr_equal(&member->group, &group))
			continue;
		drop = rx_check_qp(qp, packet);
		if (!was_accepted)
			so_far = drop;
		if (drop != CNT_NONE)
			continue;
		/* The port counts the frame once. Each QP and its set count their own copy. */
		if (was_accepted) {
			qp_count_own(qp, CNT_RCVD_PKTS, 1);
			qp_count_own(qp, CNT_RCVD_BYTES, packet->length);
		} else {
			rx_count_multicast(transport, qp, packet);
		}
		responder_receive(qp, packet);
	}
	return so_far;
}
