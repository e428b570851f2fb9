/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/description.h"

#include <infiniband/verbs.h>
#include <stdio.h>

#include <rte_common.h>

#include "uroce_limits.h"
#include "wire/roce.h"

#define PHYS_STATE_DISABLED 3
#define PHYS_STATE_LINK_UP 5
#define UNKNOWN_SPEED_MBPS 100000

/* Ethernet's speeds as InfiniBand's widths and lane speeds. Linux too rounds a speed up. */
static const struct rate {
	uint32_t mbps;
	uint8_t width;
	uint8_t lane_speed;
	const char *text;
} rates[] = {
	{2500, 1, 1, "2.5 Gb/sec (1X SDR)"},	 {10000, 1, 8, "10 Gb/sec (1X FDR10)"},
	{20000, 2, 2, "20 Gb/sec (4X DDR)"},	 {25000, 1, 32, "25 Gb/sec (1X EDR)"},
	{40000, 2, 8, "40 Gb/sec (4X FDR10)"},	 {50000, 16, 32, "50 Gb/sec (2X EDR)"},
	{100000, 2, 32, "100 Gb/sec (4X EDR)"},	 {200000, 2, 64, "200 Gb/sec (4X HDR)"},
	{400000, 2, 128, "400 Gb/sec (4X NDR)"},
};

static const struct rate *rate_of(const struct description *description)
{
	uint32_t mbps = description->speed != 0 ? description->speed : UNKNOWN_SPEED_MBPS;
	size_t index = 0;

	while (index < RTE_DIM(rates) - 1 && rates[index].mbps < mbps)
		index++;
	return &rates[index];
}

void description_port(const struct description *description, struct ibv_port_attr *port)
{
	const struct rate *rate = rate_of(description);

	*port = (struct ibv_port_attr){
		.state = description->up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = roce_mtu_code(description->roce_mtu),
		.gid_tbl_len = GID_TABLE_LENGTH,
		.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = MAX_MESSAGE,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = rate->width,
		.active_speed = rate->lane_speed,
		.phys_state = description->up ? PHYS_STATE_LINK_UP : PHYS_STATE_DISABLED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};
}

const char *description_format_hex(const void *number, size_t size, char text[HEX_GROUPS_LENGTH])
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *bytes = number;
	char *end = text;

	for (size_t i = 0; i < size; i++) {
		if (i != 0 && i % 2 == 0)
			*end++ = ':';
		*end++ = digits[bytes[i] >> 4];
		*end++ = digits[bytes[i] & 0xf];
	}
	*end = '\0';
	return text;
}

void description_visit(const struct description *description, attribute_visitor *visit,
		       void *context)
{
	char guid[HEX_GROUPS_LENGTH];

	visit(context, "board_id", description->driver);
	visit(context, "fw_ver", UROCE_VERSION);
	visit(context, "hca_type", "uroce");
	visit(context, "node_desc", "uroce");
	visit(context, "node_type", "1: CA");
	if (description->guid != 0) {
		description_format_hex(&description->guid, sizeof(description->guid), guid);
		visit(context, "node_guid", guid);
		visit(context, "sys_image_guid", guid);
	}
	visit(context, "ports/1/state", description->up ? "4: ACTIVE" : "1: DOWN");
	visit(context, "ports/1/phys_state", description->up ? "5: LinkUp" : "3: Disabled");
	visit(context, "ports/1/rate", rate_of(description)->text);
	visit(context, "ports/1/link_layer", "Ethernet");
}
