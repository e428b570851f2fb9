/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes the simulation's two devices, and steps them on the fake clock. */
#include "sim.h"

#include "counter_coverage.h"
#include "device/settings.h"
#include "disk.h"
#include "paged.h"
#include "uroce_local.h"

/* A test that exceeds one of these limits has hung. */
#define MAX_STEPS 1000000
#define MAX_RUN (600 * SECONDS)

static uint64_t read_clock(void *context)
{
	return ((struct sim *)context)->now;
}

struct uroce_addr sim_addr(uint32_t ip)
{
	struct uroce_addr addr = {0};

	put_be(addr.bytes + 10, 6, UINT64_C(0xffff) << 32 | ip);
	return addr;
}

struct uroce_addr sim_host_addr(const struct sim_host *host)
{
	struct uroce_addr addr = sim_addr(host->ip);

	if (host_is_ipv6(host))
		memcpy(addr.bytes, host->ip6, sizeof(addr.bytes));
	return addr;
}

struct uroce_addr sim_parse(const char *addr)
{
	struct uroce_addr parsed;

	assert_ok(uroce_addr_parse(addr, &parsed));
	return parsed;
}

struct sim_host sim_host_at(struct uroce_addr addr, uint8_t last)
{
	struct sim_host host = {.mac = {0x02, 0x51, 0, 0, 0, last}};

	if (uroce_addr_is_ipv4(&addr))
		host.ip = get_be(addr.bytes + 12, 4);
	else
		memcpy(host.ip6, addr.bytes, sizeof(host.ip6));
	return host;
}

static void record_async_event(const struct uroce_async_event *event, void *context)
{
	struct sim_node *node = context;

	if (node->async_count < SIM_MAX_ASYNC)
		node->async[node->async_count++] = *event;
}

/* A node's first buffer content. The two differ in every byte, and neither repeats itself. */
static const uint8_t *pattern(unsigned int index, size_t size)
{
	static _Alignas(8) uint8_t patterns[2][SIM_MAX_BUFFER];
	static uint64_t seed;
	static size_t made;

	assert_true(size <= SIM_MAX_BUFFER);
	for (; made < size; made++) {
		patterns[0][made] = random_below(&seed, 256);
		patterns[1][made] = ~patterns[0][made];
	}
	return patterns[index];
}

static void set_addrs(struct uroce_device_config *device, const struct sim_config *config,
		      unsigned int index)
{
	static const char *const addrs[2][2] = {{"192.0.2.1/24", "192.0.2.2/24"},
						{"2001:db8::1/64", "2001:db8::2/64"}};

	assert_ok(uroce_prefix_parse(config->addrs[index] ?: addrs[config->ipv6][index],
				     &device->addrs[device->addr_count++]));
	FOR_EACH (addr, config->more_addrs[index])
		if (*addr != NULL)
			assert_ok(uroce_prefix_parse(*addr, &device->addrs[device->addr_count++]));
	if (config->gateways[index] != NULL) {
		struct uroce_addr gateway = sim_parse(config->gateways[index]);

		*(uroce_addr_is_ipv4(&gateway) ? &device->gateway : &device->gateway6) = gateway;
	}
}

static void open_device(struct sim_node *node, unsigned int index)
{
	const struct sim_config *config = &node->sim->config;
	struct uroce_device_config device = {
		.name = index == 0 ? "a" : "b",
		.link = &node->port.link,
		.vlan = config->vlan,
		.burst = config->burst,
		.allocator = &node->heap.allocator,
		.clock = &node->sim->clock,
		.async_handler = record_async_event,
		.async_context = node,
	};

	set_addrs(&device, config, index);
	node->host = sim_host_at(device.addrs[0].addr, 0xa + index);
	memcpy(node->port.link.mac, node->host.mac, 6);
	if (config->adapt != NULL)
		config->adapt(node, &device);
	assert_ok(uroce_device_open(&device, &node->device));
	for (unsigned int i = 0; uroce_device_group(node->device, i) != NULL; i++) {
		struct uroce_stats_group *group = uroce_device_group(node->device, i);

		assert_true(i < SIM_MAX_GROUPS);
		assert_true(uroce_stats_provider(group)->count <= SIM_MAX_COUNTERS);
		assert_ok(uroce_stats_set_lifespan(group, 0));
	}
}

/* Every process slot is at the same generation as the node's own. */
static uint32_t generation_of(struct uroce_link_procs *procs, unsigned int proc_slot)
{
	return procs->generation;
}

/* The capabilities of the local driver, as far as a simulated link has them. */
static void share_link(struct sim_node *node, unsigned int proc_slot)
{
	struct uroce_link *link = &node->port.link;

	node->procs = (struct uroce_link_procs){
		.proc_slot = proc_slot, .generation = 1, .generation_of = generation_of};
	link->procs = &node->procs;
	link->any_mac = link->any_addr = link->loops_multicast = true;
	link->queues_requests = true;
	link->absent_peer_hint = UROCE_LOCAL_ABSENT_PEER_HINT;
}

unsigned int sim_flush_access(const struct sim *sim)
{
	return sim->config.persistent ? SIM_FLUSHES : UROCE_ACCESS_FLUSH_GLOBAL;
}

size_t sim_buffer_size(const struct sim *sim)
{
	return sim->config.buffer_size ?: SIM_BUFFER;
}

/* Shared memory is a mapping of a file of the kernel's own. */
static void *allocate_buffer(const struct sim *sim)
{
	if (!sim->config.persistent)
		return aligned_alloc(PAGE, sim_buffer_size(sim));
	return mmap(NULL, sim_buffer_size(sim), PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}

static void open_node(struct sim *sim, unsigned int index)
{
	struct sim_node *node = &sim->nodes[index];

	node->sim = sim;
	node->peer = &sim->nodes[!index];
	heap_init(&node->heap);
	sim_port_init(&node->port, &node->peer->port, sim->config.engines ?: 1, &sim->now);
	node->port.link.mtu = sim->config.link_mtu ?: node->port.link.mtu;
	if (node == sim->b && sim->config.b_link_mtu != 0)
		node->port.link.mtu = sim->config.b_link_mtu;
	node->port.link.capacity = sim->config.capacity ?: node->port.link.capacity;
	node->port.link.may_drop = sim->config.may_drop[index];
	if (sim->config.shared_device)
		share_link(node, index + 1);
	open_device(node, index);

	node->original = pattern(index, sim_buffer_size(sim));
	node->buffer = memcpy(allocate_buffer(sim), node->original, sim_buffer_size(sim));
	/* Not the buffer's address, so that a missed translation shows. */
	node->iova = UINT64_C(0x7a0000000000) + ((uint64_t)index << 40);
	assert_ok(uroce_pd_create(node->device, &node->pd));
	assert_ok(uroce_mr_register(node->pd, node->buffer, sim_buffer_size(sim), node->iova,
				    SIM_ALL_ACCESS | UROCE_ACCESS_MW_BIND | sim_flush_access(sim),
				    &node->mr));
	node->key = uroce_mr_key(node->mr);
}

static void close_node(struct sim_node *node)
{
	counter_coverage_record_moves(node->device);
	sim_endpoints_destroy(node);
	sim_xrc_close(node);
	if (node->srq != NULL)
		assert_ok(uroce_srq_destroy(node->srq));
	while (node->window_count > 0)
		uroce_mw_destroy(node->windows[--node->window_count]);
	if (node->mr != NULL)
		assert_ok(uroce_mr_deregister(node->mr));
	assert_ok(uroce_pd_destroy(node->pd));
	uroce_device_close(node->device);
	assert_true(node->port.closed);
	assert_int_equal(node->port.tally.lent, 0);
	assert_int_equal(node->heap.blocks, 0);
	sim_port_free(&node->port);
	if (node->sim->config.persistent)
		munmap(node->buffer, sim_buffer_size(node->sim));
	else
		free(node->buffer);
}

void sim_restart_node(struct sim_node *node)
{
	struct sim *sim = node->sim;

	close_node(node);
	*node = (struct sim_node){0};
	open_node(sim, node - sim->nodes);
}

static void resolve_peer(struct sim_node *node)
{
	struct sim_path path = sim_path_to(node);
	struct sim_bytes frame;

	if (host_is_ipv6(&node->host))
		frame_make_discovery(&frame, &path, SIM_SOLICITATION);
	else
		frame_make_arp(&frame, &path, SIM_ARP_REQUEST);
	sim_inject_frame(node, &frame);
}

static struct sim *open_sim(const struct sim_config *config)
{
	struct sim *sim = malloc(sizeof(*sim));

	*sim = (struct sim){
		.a = &sim->nodes[0],
		.b = &sim->nodes[1],
		.a_to_b = &sim->nodes[0].port.out,
		.b_to_a = &sim->nodes[1].port.out,
		.now = 1000 * SECONDS,
		.init = {.max_send_wr = 64, .max_recv_wr = 64, .max_inline = 64},
		.attr = {.access = SIM_ALL_REMOTE, .mtu = SIM_MTU, .sq_psn = 0x100},
		.cq_depth = 256,
		.config = *config,
		.clock = {.now = read_clock, .context = sim, .hz = config->hz},
	};
	sim->init.max_send_sge = sim->init.max_recv_sge = 4;
	sim->attr.max_rd_atomic = sim->attr.max_dest_rd_atomic = 16;
	sim->attr.access |= sim_flush_access(sim);
	sim->attr.min_rnr_timer = 20;
	sim->attr.timeout = 16;
	sim->attr.qkey = SIM_QKEY;
	sim->attr.retry = sim->attr.rnr_retry = 7;

	open_node(sim, 0);
	open_node(sim, 1);
	if (!config->cold_start) {
		resolve_peer(sim->a);
		resolve_peer(sim->b);
		sim_reconnect(sim);
	}
	return sim;
}

int sim_setup_with(void **state, const struct sim_config *config)
{
	*state = open_sim(config);
	return 0;
}

int sim_setup(void **state)
{
	return sim_setup_with(state, &(struct sim_config){0});
}

void sim_close(struct sim *sim)
{
	close_node(sim->a);
	close_node(sim->b);
	free(sim);
}

int sim_teardown(void **state)
{
	struct sim *sim = *state;

	if (sim == NULL)
		return 0;
	*state = NULL;
	FOR_EACH (node, sim->nodes) {
		node->paused = 0;
		node->port.backlogged = false;
	}
	sim_settle(sim);
	assert_accounted(sim->a);
	assert_accounted(sim->b);
	sim_close(sim);
	return 0;
}

struct sim *sim_restart(void **state, const struct sim_config *config)
{
	sim_teardown(state);
	return *state = open_sim(config);
}

void sim_clear(struct sim *sim)
{
	FOR_EACH (node, sim->nodes) {
		sim_lane_clear(&node->port.out);
		node->async_count = 0;
		for (unsigned int i = 0; uroce_device_group(node->device, i) != NULL; i++)
			assert_ok(uroce_stats_read(uroce_device_group(node->device, i),
						   UROCE_STATS_ALL_ENGINES, node->baseline[i]));
	}
}

bool sim_step(struct sim_node *node)
{
	bool busy = false;

	for (unsigned int i = 0; i < node->port.link.queue_count; i++)
		if (!(node->paused >> i & 1))
			busy |= uroce_engine_step(uroce_device_engine(node->device, i));
	return busy;
}

/* A count that rises with each frame that the node receives or sends. */
static uint64_t activity(const struct sim_node *node)
{
	const struct sim_tally *tally = &node->port.tally;

	return tally->delivered + tally->sent_roce + tally->sent_other;
}

void sim_settle(struct sim *sim)
{
	/* An engine under back-pressure may call itself busy for ever, so watch the frames. */
	for (unsigned int steps = 0, quiet = 0; quiet < 200; steps++) {
		uint64_t before = activity(sim->a) + activity(sim->b);
		bool busy = sim_step(sim->a);

		busy |= sim_step(sim->b);
		quiet = activity(sim->a) + activity(sim->b) == before ? quiet + 1 : 0;
		disk_catch_up(sim);
		if (pagers_catch_up(sim))
			quiet = 0;
		if (!busy && quiet > 0 && !sim_lane_drain(sim->a_to_b) &&
		    !sim_lane_drain(sim->b_to_a))
			return;
		assert_true(steps < MAX_STEPS);
	}
}

void sim_tick(struct sim *sim, uint64_t limit)
{
	FOR_EACH (node, sim->nodes)
		for (unsigned int i = 0; i < node->port.link.queue_count; i++) {
			uint64_t due =
				uroce_engine_next_timer(uroce_device_engine(node->device, i));

			if (due < limit && !(node->paused >> i & 1))
				limit = due;
		}
	sim->now = limit > sim->now ? limit : sim->now + US;
	sim_settle(sim);
}

void sim_advance(struct sim *sim, uint64_t ns)
{
	uint64_t end = sim->now + ns;

	sim_settle(sim);
	while (sim->now < end)
		sim_tick(sim, end);
}

static bool has_sends(const struct sim *sim)
{
	FOR_EACH (node, sim->nodes)
		for (const struct sim_endpoint *ep = node->endpoints; ep != NULL; ep = ep->next)
			if (ep->qp != NULL && sim_status(ep).sends_queued > 0)
				return true;
	return false;
}

void sim_run(struct sim *sim)
{
	uint64_t end = sim->now + MAX_RUN;

	sim_settle(sim);
	while (has_sends(sim)) {
		if (sim->now >= end)
			fail_msg("A send queue never emptied");
		sim_tick(sim, end);
	}
}

void sim_drop_nth(struct sim_lane *lane, unsigned int nth)
{
	assert_in_range(nth, 1, 64);
	lane->drop_mask |= UINT64_C(1) << (nth - 1);
}

void sim_impair(struct sim_lane *lane, unsigned int loss, unsigned int duplication,
		unsigned int reordering, uint64_t seed)
{
	lane->loss = loss;
	lane->duplication = duplication;
	lane->reordering = reordering;
	lane->seed = seed;
}

void sim_set_cc(struct uroce_device *device, const struct cc_params *params)
{
	const struct stats_store *store = device_store(device);

	assert_ok(cc_params_store(store, cc_params_load(store, &(struct cc_params){0}), params));
}

void sim_set_bottleneck(struct sim_node *node, struct bottleneck_settings settings)
{
	uint32_t seen = device_get_bottleneck(node->device, &(struct bottleneck_settings){0});

	node->port.had_bottleneck = true;
	assert_ok(device_set_bottleneck(node->device, seen, settings));
}
