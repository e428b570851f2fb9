/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens, describes and closes a device, and passes simple calls on to the lower layers. */
#include "device/device.h"

#include <errno.h>
#include <stdio.h>

#include "device/engine.h"
#include "device/groups/groups.h"
#include "transport/ah.h"
#include "transport/xrc/xrc.h"
#include "uroce_times.h"

#define DEFAULT_BURST 32
#define LINK_LOCAL_PREFIX_LENGTH 64

_Static_assert(UROCE_MAX_ADDRS + 1 == NET_MAX_ADDRS, "the net adds a link-local address");

static bool gateway_is_valid(const struct uroce_addr *gateway, bool ipv4)
{
	return uroce_addr_is_none(gateway) ||
	       (uroce_addr_is_unicast(gateway) && addr_is_ipv4(gateway) == ipv4);
}

static bool addrs_are_valid(const struct uroce_prefix *addrs, unsigned int count)
{
	if (count > UROCE_MAX_ADDRS)
		return false;
	for (unsigned int i = 0; i < count; i++) {
		unsigned int addr_bits = addr_is_ipv4(&addrs[i].addr) ? 32 : 128;

		if (!uroce_addr_is_unicast(&addrs[i].addr) || addrs[i].length > addr_bits)
			return false;
	}
	return true;
}

static bool link_is_valid(const struct uroce_link *link)
{
	return link != NULL && link->queue_count != 0 && link->queue_count <= MAX_ENGINES &&
	       roce_mtu_for_link(link->mtu) != 0;
}

static bool config_is_valid(const struct uroce_device_config *config)
{
	if (!link_is_valid(config->link))
		return false;
	if (config->name == NULL || strlen(config->name) >= UROCE_NAME_LENGTH)
		return false;
	if (config->addr_count == 0 || !addrs_are_valid(config->addrs, config->addr_count))
		return false;
	if (config->burst > UROCE_MAX_BURST || config->vlan >= RTE_ETHER_MAX_VLAN_ID ||
	    config->priority > VLAN_MAX_PRIORITY)
		return false;
	if (config->vlan != 0 && config->link->host_stack != NULL)
		return false;
	if (config->directory != NULL && config->link->procs == NULL)
		return false;
	return gateway_is_valid(&config->gateway, true) &&
	       gateway_is_valid(&config->gateway6, false);
}

/* The link-local address always comes last. */
static void set_net_addrs(struct net *net, const struct uroce_prefix *addrs, unsigned int count)
{
	memcpy(net->addrs, addrs, count * sizeof(*addrs));
	net->addrs[count] =
		(struct uroce_prefix){mac_link_local(net->mac), LINK_LOCAL_PREFIX_LENGTH};
	net->addr_count = count + 1;
}

static void init_net(struct uroce_device *device, const struct uroce_device_config *config,
		     stats_slot *no_routes)
{
	struct net *net = &device->net;

	net->mac = mac_or_default(mac_load(device->link->mac), &config->addrs[0].addr);
	net->any_mac = device->link->any_mac;
	net->any_addr = device->link->any_addr;
	net->uses_host_stack = device->link->host_stack != NULL;
	net->learns_for_others =
		device->link->procs != NULL && device->link->procs->forwarders != 0;
	net->vlan = config->vlan;
	net->priority = config->priority;
	net->mtu = device->link->mtu;
	set_net_addrs(net, config->addrs, config->addr_count);
	net->gateway6 = config->gateway6;
	net->gateway = config->gateway;
	net->no_routes = no_routes;
	neighbours_init(&net->neighbours, &device->allocator);
}

/* Makes the parts of a device that has a link. device_free undoes as much as succeeded. */
static int create_parts(struct uroce_device *device, const struct uroce_device_config *config)
{
	const struct uroce_link_procs *procs = device->link->procs;
	unsigned int engines = device->link->queue_count;
	unsigned int burst = config->burst != 0 ? config->burst : DEFAULT_BURST;
	unsigned int executors = device->link->shm != NULL ? MAX_EXECUTORS : 0;
	int error = memory_init(&device->memory, &device->allocator, engines + executors,
				&device->stats_store, procs != NULL ? procs->proc_slot : 0);

	init_net(device, config, device_atomic_counter(device, CNT_IP_NO_ROUTES));
	if (error != 0)
		return error;
	for (unsigned int i = 0; i < engines; i++) {
		device->lcores[i] = config->lcores != NULL ? config->lcores[i] : i;
		error = engine_create(device, i, burst, &device->engines[i]);
		if (error != 0)
			return error;
		device->engine_count++;
	}
	device->cm = cm_create(&device->engines[0]->transport);
	if (device->cm == NULL)
		return -ENOMEM;
	return device_add_groups(device);
}

/* Frees the device with all its parts, but leaves the link open. */
static void device_free(struct uroce_device *device)
{
	struct uroce_allocator allocator = device->host_allocator;

	device_destroy_groups(device);
	cm_free(device->cm);
	for (unsigned int i = 0; i < device->engine_count; i++)
		engine_destroy(device->engines[i]);
	xrc_shared_fini(&device->shared.xrc);
	neighbours_fini(&device->net.neighbours);
	memory_fini(&device->memory);
	stats_store_close(&device->stats_store);
	host_free(&allocator, device);
}

/* Makes a device that has only its statistics store. `engines` is 0 for a reader. */
static int device_allocate(const struct uroce_device_config *config, unsigned int engines,
			   struct uroce_device **result)
{
	const struct uroce_allocator *allocator =
		config->allocator != NULL ? config->allocator : &uroce_libc_allocator;
	struct uroce_device *device = host_alloc(allocator, sizeof(*device));
	int error;

	if (device == NULL)
		return -ENOMEM;
	snprintf(device->name, sizeof(device->name), "%s", config->name);
	device->shared.name = device->name;
	xrc_shared_init(&device->shared.xrc);
	device->link = config->link;
	device->directory = config->directory != NULL ? *config->directory : -1;
	device->host_allocator = *allocator;
	device->allocator = *allocator;
	device->clock = config->clock != NULL ? *config->clock : uroce_monotonic_clock;
	error = device_open_stats_store(device, config->directory, engines);
	if (error != 0) {
		stats_store_close(&device->stats_store);
		host_free(allocator, device);
		return error;
	}
	*result = device;
	return 0;
}

int uroce_device_open(const struct uroce_device_config *config, struct uroce_device **result)
{
	struct uroce_device *device;
	int error;

	if (!config_is_valid(config))
		return -EINVAL;
	error = device_allocate(config, config->link->queue_count, &device);
	if (error != 0)
		return error;
	error = create_parts(device, config);
	if (error != 0) {
		device_free(device);
		return error;
	}
	device_watch_shortages(device, config->shortage_handler);
	device_watch_link(device);
	device_watch_peer_exits(device);
	device_publish_description(device);
	/* Set last, so that the link's first state raises no event. */
	device->shared.async_handler = config->async_handler;
	device->shared.async_context = config->async_context;
	*result = device;
	return 0;
}

int uroce_device_open_reader(const struct uroce_device_config *config, struct uroce_device **result)
{
	struct uroce_device_config published = {0};
	struct uroce_device *device;
	int error;

	if (config->name == NULL || config->link == NULL)
		return -EINVAL;
	error = device_allocate(config, 0, &device);
	if (error != 0)
		return error;
	error = memory_init(&device->memory, &device->allocator, 1, &device->stats_store, 0);
	device_load_description(device, &published);
	init_net(device, &published, &device->reader.no_routes);
	if (error == 0)
		error = device_add_groups(device);
	if (error != 0) {
		device_free(device);
		return error;
	}
	*result = device;
	return 0;
}

void uroce_device_close(struct uroce_device *device)
{
	struct uroce_link *link = device->link;
	bool owns_link = !device_is_reader(device);

	device_free(device);
	if (owns_link)
		link->ops->close(link);
}

void uroce_device_atfork_child(struct uroce_device *device)
{
	arena_atfork_child(&device->stats_store.arena);
	memory_atfork_child(&device->memory);
}

static bool link_is_up(const struct uroce_device *device)
{
	/* A shared link's state is in the store, where a reader sees it too, and at once. */
	if (stats_store_is_shared(&device->stats_store))
		return !settings_link_is_down(device->settings) &&
		       atomic_load(&device->priv->carrier_changes) % 2 == 0;
	return atomic_load(&device->link_state.up);
}

void uroce_device_query(const struct uroce_device *device, struct uroce_device_info *info)
{
	*info = (struct uroce_device_info){
		.name = device->name,
		.driver = device->link->driver,
		.up = link_is_up(device),
		.addrs = device->net.addrs,
		.addr_count = device->net.addr_count - 1,
		.link_local = device->net.addrs[device->net.addr_count - 1].addr,
		.link_mtu = device->net.mtu,
		.roce_mtu = roce_mtu_for_link(device->net.mtu),
		.speed = atomic_load(&device->shared.speed),
		.numa_node = device->link->numa_node,
		.engine_count = RTE_MAX(device->engine_count, 1U),
		.lcores = device->lcores,
		.started_ms = device->priv->started_ms,
		.no_paging = device->memory.paging_unsupported_reason,
	};
	mac_store(info->mac, device->net.mac);
}

struct uroce_link *uroce_device_link(const struct uroce_device *device)
{
	return device->link;
}

int uroce_device_set_addrs(struct uroce_device *device, const struct uroce_prefix *addrs,
			   unsigned int count)
{
	if (device->engine_count != 1 || !addrs_are_valid(addrs, count))
		return -EINVAL;
	set_net_addrs(&device->net, addrs, count);
	/* Cached headers would let frames for a removed address pass. */
	memset(device->engines[0]->hdr_caches, 0, sizeof(device->engines[0]->hdr_caches));
	device_publish_addrs(device);
	return 0;
}

bool uroce_device_has_route(struct uroce_device *device, const struct uroce_addr *addr)
{
	return net_next_hop(&device->net, addr) != NULL;
}

void uroce_device_log_unknown_address(struct uroce_device *device, const struct uroce_addr *addr)
{
	transport_log_ratelimited(&device->engines[0]->transport, 0, REASON_UNKNOWN_ADDRESS,
				  "no process has the address %s. It may be %s", ADDR_TEXT(addr),
				  device->link->absent_peer_hint);
}

struct uroce_addr uroce_device_source_for(const struct uroce_device *device,
					  const struct uroce_addr *peer)
{
	return *net_source_for(&device->net, peer);
}

void uroce_device_set_hop_limits(struct uroce_device *device,
				 uint8_t (*lookup)(const struct uroce_addr *source,
						   const struct uroce_addr *peer, void *context),
				 void *context)
{
	device->net.hop_limit_of = lookup;
	device->net.hop_limit_context = context;
}

struct uroce_engine *uroce_device_engine(struct uroce_device *device, unsigned int index)
{
	return index < device->engine_count ? device->engines[index] : NULL;
}

struct uroce_cm *uroce_device_cm(struct uroce_device *device)
{
	return device->cm;
}

int uroce_pd_create(struct uroce_device *device, struct uroce_pd **pd)
{
	return memory_create_pd(&device->memory, pd);
}

unsigned int uroce_device_list_events(struct uroce_device *device, uint64_t from,
				      struct uroce_event *events, unsigned int max)
{
	return event_log_list(&device->stats_store, from, events, max);
}

unsigned int uroce_device_list_mrs(struct uroce_device *device, uint32_t from,
				   struct uroce_mr_summary *regions, unsigned int max)
{
	return memory_list_regions(&device->memory, from, regions, max);
}

int uroce_ah_create(struct uroce_device *device, struct uroce_pd *pd,
		    const struct uroce_ah_attr *attr, struct uroce_ah **ah)
{
	if (pd->memory != &device->memory)
		return -EINVAL;
	return ah_create(&device->net, pd, attr, ah);
}
