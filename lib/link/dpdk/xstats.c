/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's extended statistics, as the group xstats. */
#include <ctype.h>
#include <stdlib.h>

#include "ethdev.h"

static int read_xstats(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct ethdev *ethdev = provider->context;
	int count;

	/* The port does not know engines. It all goes to the first, so that the shares add up. */
	if (engine > 0) {
		memset(values, 0, provider->count * sizeof(*values));
		return 0;
	}
	pthread_mutex_lock(&ethdev->stats_lock);
	count = rte_eth_xstats_get_by_id(ethdev->port, NULL, values, provider->count);
	ethdev_note_losses(ethdev);
	pthread_mutex_unlock(&ethdev->stats_lock);
	if (count < 0)
		return count;
	return count == (int)provider->count ? 0 : -ESTALE;
}

static struct uroce_stat_desc describe(char *name, uint32_t index)
{
	/* Telemetry takes no other characters in a key. */
	for (char *c = name; *c != '\0'; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	return (struct uroce_stat_desc){
		.name = name,
		.priv = index,
		.unit = strstr(name, "bytes") != NULL	  ? "bytes"
			: strstr(name, "packets") != NULL ? "packets"
							  : "events",
		.help = "An extended statistic of the DPDK port, as its driver counts it",
	};
}

int xstats_init(struct ethdev *ethdev)
{
	struct xstats *xstats = &ethdev->xstats;
	int count = rte_eth_xstats_get_names(ethdev->port, NULL, 0);

	if (count <= 0)
		return 0;
	xstats->names = calloc(count, sizeof(*xstats->names));
	xstats->descs = calloc(count, sizeof(*xstats->descs));
	if (xstats->names == NULL || xstats->descs == NULL)
		return -ENOMEM;
	if (rte_eth_xstats_get_names(ethdev->port, xstats->names, count) != count)
		return -EIO;
	for (int i = 0; i < count; i++)
		xstats->descs[i] = describe(xstats->names[i].name, i);
	xstats->provider = (struct uroce_stats_provider){
		.name = "xstats",
		.descs = xstats->descs,
		.count = count,
		.read = read_xstats,
		.context = ethdev,
	};
	ethdev->link.stats = &xstats->provider;
	return 0;
}

void xstats_fini(struct ethdev *ethdev)
{
	free(ethdev->xstats.names);
	free(ethdev->xstats.descs);
}
