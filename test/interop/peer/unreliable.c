/* SPDX-License-Identifier: BSD-3-Clause */
/* The scenarios of UC and UD. Each is over a hundred packets, so a loss of 1% is sure to hit it. */
#include <stdio.h>

#include "batch.h"
#include "scenarios.h"

#define UC_MESSAGES 56
#define UD_MESSAGES 110
#define MULTICAST_QPN 0xffffff
/* Both groups are in ranges that are reserved for documentation. */
#define GROUP_IPV4 "233.252.0.1"
#define GROUP_IPV6 "ff0e::db8:0:1"

static void run_and_report(const struct session *session, const struct batch *batch)
{
	uint32_t delivered = run_batch(session, batch);

	if (!session->options->requester)
		printf("delivered %d %u\n", session->traffic_class >> DSCP_SHIFT, delivered);
}

static void uc_batch(const struct session *session, bool writes)
{
	uint32_t mtu = session->mtu;
	const uint32_t sizes[] = {0, 1, mtu - 1, mtu, mtu + 1, 3 * mtu, 6 * mtu - 2};
	struct session side = session_open_side(session, (struct qp_plan){.type = IBV_QPT_UC});

	run_and_report(session, &(struct batch){.side = &side,
						.writes = writes,
						.count = UC_MESSAGES,
						.sizes = sizes,
						.size_count = COUNT(sizes)});
	session_close_side(session, &side);
}

void uc_send(struct session *session)
{
	uc_batch(session, false);
}

void uc_write(struct session *session)
{
	uc_batch(session, true);
}

static struct session open_ud(const struct session *session)
{
	return session_open_side(session, (struct qp_plan){.type = IBV_QPT_UD});
}

static void ud_batch(const struct session *session, const struct session *side,
		     const struct destination *destination, const char *addressee)
{
	const uint32_t sizes[] = {0, 1, 62, session->mtu - 1, session->mtu};
	const struct batch batch = {
		.side = side,
		.count = UD_MESSAGES,
		.sizes = sizes,
		.size_count = COUNT(sizes),
		.addressee = addressee,
		.source_qpn = exchange_word(session, backend_qp_number(side->qp)),
	};

	if (session->options->requester)
		backend_set_destination(side->qp, destination);
	run_and_report(session, &batch);
}

void ud_send(struct session *session)
{
	struct session side = open_ud(session);
	const struct destination destination = {
		gid_of(session->options->peer),
		exchange_word(session, backend_qp_number(side.qp)),
		PEER_QKEY,
	};

	ud_batch(session, &side, &destination, session->options->addr);
	session_close_side(session, &side);
}

void ud_through_sidr(struct session *session)
{
	const uint32_t question = 0x51525354, answer = 0x61626364;
	struct session side = open_ud(session);
	struct destination destination = {.gid = gid_of(session->options->peer)};

	set_activity("SIDR");
	if (!session->options->requester)
		backend_sidr_listen();
	barrier(session);
	if (session->options->requester)
		expect_equal("the reply's data", backend_sidr_ask(&destination, question), answer);
	else
		expect_equal("the request's data", backend_sidr_answer(side.qp, answer), question);
	ud_batch(session, &side, &destination, session->options->addr);
	session_close_side(session, &side);
}

void ud_multicast(struct session *session)
{
	const char *group = is_ipv6(session->options->addr) ? GROUP_IPV6 : GROUP_IPV4;
	const struct destination destination = {gid_of(group), MULTICAST_QPN, PEER_QKEY};
	struct session side = open_ud(session);

	if (!session->options->requester)
		backend_attach(side.qp, group);
	ud_batch(session, &side, &destination, group);
	if (!session->options->requester)
		backend_detach(side.qp, group);
	session_close_side(session, &side);
}
