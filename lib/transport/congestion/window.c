/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/window.h"

#include "link/bottleneck_settings.h"
#include "transport/loss/recovery.h"
#include "uroce_times.h"

/* The window is in fixed point. */
#define PACKET (1U << 12)
#define MIN_WINDOW (2 * PACKET)
/* Behind the host's stack, nothing tells what the path holds. The window doubles from here. */
#define INITIAL_UDP_WINDOW 64
/* A loss takes this many packets off, and one part in LOSS_DIVISOR, which evens out the shares. */
#define PACKETS_PER_LOSS 2
#define LOSS_DIVISOR 256
#define SELECTIVE_GROWTH (PACKET / 32)
/* This much more in each round trip makes the senders' shares converge. */
#define SELECTIVE_INCREASE (PACKET / 2)
#define MIN_ROUND_TRIP_NS (20 * NS_PER_US)

static void set_window(struct tx_peer *peer, uint64_t window)
{
	struct congestion_state *state = &peer->congestion;

	state->window = RTE_MIN(RTE_MAX(window, MIN_WINDOW), (uint64_t)state->capacity * PACKET);
	peer->inflight_limit = state->window / PACKET;
}

void window_init(struct tx_peer *peer, const struct transport *transport)
{
	const struct uroce_link *link = transport->link;
	bool is_udp = transport_uses_host_stack(transport, &peer->neighbour->addr);
	bool leaves_host = transport_leaves_host(transport, &peer->neighbour->addr);
	uint32_t capacity = RTE_MAX(leaves_host ? link->uplink_capacity : link->capacity, 1U);

	peer->congestion = (struct congestion_state){.capacity = capacity, .paces_reads = is_udp};
	set_window(peer, (uint64_t)(is_udp ? INITIAL_UDP_WINDOW : capacity) * PACKET);
}

void window_grow(struct uroce_qp *qp, uint32_t acked_packets)
{
	struct tx_peer *peer = qp->path.peer;
	const struct congestion_state *state = &peer->congestion;
	uint64_t growth = PACKET;

	if (state->has_lost && qp->req.is_selective)
		growth = SELECTIVE_GROWTH + SELECTIVE_INCREASE / peer->inflight_limit;
	else if (state->has_lost)
		growth = RTE_MAX(PACKET / peer->inflight_limit, 1U);
	set_window(peer, state->window + growth * acked_packets);
}

/* What the QPs' own windows can't use must not cushion a loss. */
static uint64_t usable_window(const struct uroce_qp *qp)
{
	const struct tx_peer *peer = qp->path.peer;

	return RTE_MIN(peer->congestion.window,
		       (uint64_t)peer->references * window_max(qp) * PACKET);
}

/* The losses that are found in one round trip together at most halve the window. */
void window_note_loss(struct uroce_qp *qp)
{
	struct congestion_state *state = &qp->path.peer->congestion;
	uint64_t now = qp->transport->now;

	state->has_lost = true;
	state->paces_reads = true;
	if (now < state->floor_until)
		return;
	state->floor = usable_window(qp) / 2;
	state->floor_until = now + RTE_MAX(qp->req.rtt.estimate_ns, MIN_ROUND_TRIP_NS);
}

void window_on_resend(struct uroce_qp *qp, uint32_t packets)
{
	struct tx_peer *peer = qp->path.peer;
	uint64_t window = usable_window(qp);
	uint64_t amount = packets * ((uint64_t)PACKETS_PER_LOSS * PACKET + window / LOSS_DIVISOR);

	set_window(peer, RTE_MAX(window - RTE_MIN(amount, window), peer->congestion.floor));
}

static bool path_has_own_bottleneck(const struct uroce_qp *qp)
{
	return !qp_peer_is_remote(qp) && bottleneck_mbps(qp->transport->stats_store) != 0;
}

void window_halve(struct uroce_qp *qp)
{
	if (!qp_path_may_drop(qp) && !path_has_own_bottleneck(qp))
		return;
	window_note_loss(qp);
	set_window(qp->path.peer, qp->path.peer->congestion.floor);
}

bool window_end_bottleneck(struct transport *transport)
{
	struct tx_peer *peer;

	for (uint32_t i = 0; transport->recovery_count != 0 && i < transport->qps.end; i++) {
		const struct uroce_qp *qp = transport->qps.by_index[i];

		if (qp != NULL && !qp_peer_is_remote(qp) && recovery_of(qp) != NULL)
			return false;
	}
	LIST_FOREACH (peer, &transport->tx_peers.all, all_link)
		if (transport->link->any_addr ||
		    net_has_addr(transport->net, &peer->neighbour->addr))
			window_init(peer, transport);
	return true;
}
