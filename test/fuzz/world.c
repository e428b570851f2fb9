/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the fuzzers' simulation, and damages and delivers its frames. */
#include "world.h"

#include "device/device.h"

/* Ethernet, IPv6 and the longest transport headers. */
#define HEADERS 106
/* From the IP header through the ICRC. */
#define MAD_PACKET_IPV4 308
#define MAD_PACKET_IPV6 328

struct sim *sim;

void __real_gsi_count_lost(struct transport *transport, const struct uroce_addr *peer);
void __wrap_gsi_count_lost(struct transport *transport, const struct uroce_addr *peer);

/* A MAD that finds no room counts as sent and as refused, but never reaches the port's tally. */
void __wrap_gsi_count_lost(struct transport *transport, const struct uroce_addr *peer)
{
	struct sim_node *node = transport->net == &sim->a->device->net ? sim->a : sim->b;

	node->port.tally.sent_roce++;
	node->port.tally.sent_roce_bytes += addr_is_ipv4(peer) ? MAD_PACKET_IPV4 : MAD_PACKET_IPV6;
	__real_gsi_count_lost(transport, peer);
}

void world_open(const struct sim_config *config)
{
	void *state = NULL;

	sim = sim_restart(&state, config);
}

void world_end_bottlenecks(void)
{
	FOR_EACH (node, sim->nodes) {
		if (!node->port.had_bottleneck)
			continue;
		sim_set_bottleneck(node, (struct bottleneck_settings){0});
		sim_settle(sim);
	}
}

void world_close(void)
{
	void *state = sim;

	world_end_bottlenecks();
	sim_teardown(&state);
	sim = NULL;
}

void world_discard(void)
{
	sim_close(sim);
	sim = NULL;
}

void world_check_counters(void)
{
	world_end_bottlenecks();
	assert_no_counter_fell(sim->b);
	assert_counted_once(sim->b);
}

struct sim_node *take_node(void)
{
	return take_chance(4) ? sim->a : sim->b;
}

static void damage(struct sim_bytes *frame)
{
	bool is_roce = frame_is_roce(frame->data, frame->length);
	bool is_arp = get_be(frame->data + frame_l3_offset(frame->data) - 2, 2) == 0x0806;
	uint32_t most = frame_l3_offset(frame->data) + sim->b->port.link.mtu;

	take_edits(frame->data, HEADERS, 3);
	frame->length = take_near(frame->length, 1) % (most + 1);
	if (is_arp || frame->length < frame_l4_offset(frame->data) + 8 || take_chance(8))
		return;
	if (take_chance(8))
		frame_mend(frame);
	else if (is_roce)
		frame_resize(frame, frame->length);
	else
		frame_resize_icmp(frame, frame->length);
}

void deliver(struct sim_bytes *frame)
{
	unsigned int choice = take(1);

	if (choice % 8 == 7)
		damage(frame);
	sim->b->port.queue = choice / 8 % sim->b->port.link.queue_count;
	sim_port_deliver(&sim->b->port, frame->data, frame->length);
	/* The other frames stay queued, and arrive in one burst with the next. */
	if (choice < 192)
		sim_settle(sim);
}

void pass_time(void)
{
	static const uint64_t advances[] = {0,	     0,	       0,	    10 * US,	  MS,
					    20 * MS, 300 * MS, 5 * SECONDS, 100 * SECONDS};

	sim->now += take_of(advances);
	sim_settle(sim);
	for (unsigned int ticks = take_below(8); ticks > 0; ticks--)
		sim_tick(sim, sim->now + SECONDS);
}

void impair_link(void)
{
	struct sim_port *port = &take_node()->port;
	unsigned int impairment = take_below(12);

	port->out.cut = impairment == 1 || impairment == 2;
	port->room = impairment == 3 ? take_below(4) : SIM_UNLIMITED;
	port->refusals = impairment == 4;
	port->marking = impairment == 5;
	sim_impair(&port->out, impairment == 6 ? 25 : 0, impairment == 7 ? 25 : 0,
		   impairment == 8 ? 25 : 0, impairment);
}

void stage_congestion(void)
{
	static const uint32_t sizes[] = {0, 1, 100, 3000, 100000, BOTTLENECK_DEFAULT};
	struct sim_node *node = take_node();
	struct bottleneck_settings settings;
	struct cc_params params = cc_default_params;
	uint32_t value;

	if (take_chance(2)) {
		/* Any number may be in the statistics file. */
		value = take_chance(2) ? take(4) : take_of(sizes);
		memcpy((uint32_t *)&params + take_below(sizeof(params) / sizeof(value)), &value,
		       sizeof(value));
		sim_set_cc(node->device, &params);
		return;
	}
	settings.mbps = take_of(sizes);
	settings.queue_bytes = take_of(sizes);
	settings.ecn_min = take_of(sizes);
	settings.ecn_max = take_of(sizes);
	sim_set_bottleneck(node, settings);
}

void redeliver_frame(void)
{
	const struct sim_lane *lane = sim->a_to_b;
	struct sim_bytes frame = {0};
	const struct sim_record *record;

	if (lane->count == 0)
		return;
	record = lane->log[lane->count - 1 - take_below(16) % lane->count];
	frame.length = record->length;
	memcpy(frame.data, record->data, record->length);
	deliver(&frame);
}
