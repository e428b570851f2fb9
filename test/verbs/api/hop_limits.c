/* SPDX-License-Identifier: BSD-3-Clause */
/* The host's routes give unicast its hop limit. test_queues.py sets them up, and names a peer. */
#include <arpa/inet.h>

#include "fixture.h"

#define GRH_TTL 28 /* an IPv4 header lies in the second half */

static uint8_t expected_hop_limit(void)
{
	return strtoul(getenv("HOP_LIMIT") ?: "0", NULL, 10);
}

static void query_reports_the_routes_hop_limit(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_qp_attr attr = {.ah_attr = local_path(ep->context)};
	struct ibv_global_route *grh = &attr.ah_attr.grh;

	assert_int_equal(inet_pton(AF_INET6, getenv("PEER") ?: "", &grh->dgid), 1);
	grh->sgid_index = grh->dgid.raw[0] == 0 ? GID_INDEX : GID_INDEX + 1;
	grh->hop_limit = 1;
	set_state(ep->qp, IBV_QPS_SQD);
	assert_ok(ibv_modify_qp(ep->qp, &attr, IBV_QP_AV));
	assert_ok(ibv_query_qp(ep->qp, &attr, IBV_QP_AV, &(struct ibv_qp_init_attr){0}));
	assert_int_equal(grh->hop_limit, expected_hop_limit());
}

static uint8_t ttl_of_a_datagram(struct pair *pair, struct ibv_ah_attr path, uint8_t asked)
{
	path.grh.hop_limit = asked;
	assert_ok(ibv_destroy_ah(pair->a.ah));
	assert_non_null(pair->a.ah = ibv_create_ah(pair->a.pd, &path));
	exchange(&pair->a, &pair->b);
	return pair->b.buffer[GRH_TTL];
}

static void only_multicast_keeps_the_programs_hop_limit(void **state)
{
	static const union ibv_gid group = {.raw = {[10] = 0xff, 0xff, 239, 1, 2, 3}};
	struct pair *pair = *state;
	struct ibv_ah_attr path = local_path(pair->a.context);

	pair_reconnect(pair, IBV_QPT_UD);
	assert_int_equal(ttl_of_a_datagram(pair, path, 3), expected_hop_limit());
	assert_ok(ibv_attach_mcast(pair->b.qp, &group, 0));
	path.grh.dgid = group;
	pair->a.peer.qpn = 0xffffff;
	assert_int_equal(ttl_of_a_datagram(pair, path, 3), 3);
	assert_int_equal(ttl_of_a_datagram(pair, path, 0), 1);
	assert_ok(ibv_detach_mcast(pair->b.qp, &group, 0));
}

TOPIC("hop_limits", pair_test(query_reports_the_routes_hop_limit),
      pair_test(only_multicast_keeps_the_programs_hop_limit))
