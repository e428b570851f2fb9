/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK port's extended statistics, as the group xstats. */
#include <ctype.h>
#include <stdlib.h>

#include "link/dpdk/dpdk_port.h"
#include "link/error.h"

static int read_xstats(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct dpdk_port *port = provider->context;
	int count;

	/*
	 * A port does not count by engine. The first engine gets the totals, so the shares add up.
	 */
	if (engine > 0) {
		memset(values, 0, provider->count * sizeof(*values));
		return 0;
	}
	pthread_mutex_lock(&port->control_lock);
	count = port->is_out_of_order
			? -EIO
			: rte_eth_xstats_get_by_id(port->id, NULL, values, provider->count);
	dpdk_port_update_losses(port);
	pthread_mutex_unlock(&port->control_lock);
	if (count < 0)
		return count;
	return count == (int)provider->count ? 0 : -ESTALE;
}

static const char *unit_of(const char *name)
{
	if (strstr(name, "bytes") != NULL)
		return "bytes";
	if (strstr(name, "packets") != NULL)
		return "packets";
	return "events";
}

static struct uroce_stat_desc describe_xstat(char *name, uint32_t index)
{
	/* Telemetry allows only letters, digits and underscores in a key. */
	for (char *c = name; *c != '\0'; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return (struct uroce_stat_desc){
		.name = name,
		.priv = index,
		.unit = unit_of(name),
		.help = "An extended statistic of the DPDK port, as its driver counts it",
	};
}

static int list_xstats(struct dpdk_port *port, int count)
{
	port->xstat_names = calloc(count, sizeof(*port->xstat_names));
	port->xstat_descs = calloc(count, sizeof(*port->xstat_descs));
	if (port->xstat_names == NULL || port->xstat_descs == NULL)
		return -ENOMEM;
	if (rte_eth_xstats_get_names(port->id, port->xstat_names, count) != count)
		return -EIO;
	for (int i = 0; i < count; i++)
		port->xstat_descs[i] = describe_xstat(port->xstat_names[i].name, i);
	return 0;
}

int dpdk_port_add_xstats(struct dpdk_port *port, struct uroce_link *link, char *error)
{
	int count = rte_eth_xstats_get_names(port->id, NULL, 0);
	int result;

	if (count <= 0)
		return 0;
	result = list_xstats(port, count);
	if (result != 0)
		return link_fail(error, result, "can't list its statistics: %s", strerror(-result));
	port->xstats = (struct uroce_stats_provider){
		.name = "xstats",
		.descs = port->xstat_descs,
		.count = count,
		.read = read_xstats,
		.context = port,
	};
	link->stats = &port->xstats;
	return 0;
}
