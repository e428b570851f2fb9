/* SPDX-License-Identifier: BSD-3-Clause */
/* Derives multicast MACs from IP groups, and EUI-64s and link-local addresses from MACs. */
#include "wire/mac.h"

#include <stdio.h>

/* IPv6 puts a group's low 32 bits behind 33:33, and IPv4 its low 23 bits behind 01:00:5e. */
uint64_t mac_of_group(const struct uroce_addr *group)
{
	uint8_t mac[RTE_ETHER_ADDR_LEN] = {0x33, 0x33};

	memcpy(mac + 2, group->bytes + 12, 4);
	if (addr_is_ipv4(group)) {
		memcpy(mac, (const uint8_t[]){0x01, 0x00, 0x5e}, 3);
		mac[3] &= 0x7f;
	}
	return mac_load(mac);
}

/* The modified EUI-64 of RFC 4291: ff:fe in the middle, and the local bit inverted. */
void mac_to_eui64(uint64_t mac, uint8_t eui[8])
{
	memcpy(eui, &mac, 3);
	eui[0] ^= RTE_ETHER_LOCAL_ADMIN_ADDR;
	eui[3] = 0xff;
	eui[4] = 0xfe;
	memcpy(eui + 5, (uint8_t *)&mac + 3, 3);
}

struct uroce_addr mac_link_local(uint64_t mac)
{
	struct uroce_addr addr = {{0xfe, 0x80}};

	mac_to_eui64(mac, addr.bytes + 8);
	return addr;
}

const char *mac_format(uint64_t mac, char text[MAC_TEXT_LENGTH])
{
	uint8_t bytes[RTE_ETHER_ADDR_LEN];

	mac_store(bytes, mac);
	snprintf(text, MAC_TEXT_LENGTH, "%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1],
		 bytes[2], bytes[3], bytes[4], bytes[5]);
	return text;
}
