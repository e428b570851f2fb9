/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet addresses, and their conversions to and from IP addresses. */
#pragma once

#include <rte_ether.h>

#include "base/addr.h"

#define MAC_BROADCAST UINT64_C(0xffffffffffff)

/* Returns a MAC as a number, which one atomic word can hold. */
static inline uint64_t mac_load(const void *bytes)
{
	uint32_t low;
	uint16_t high;

	memcpy(&low, bytes, sizeof(low));
	memcpy(&high, (const uint8_t *)bytes + sizeof(low), sizeof(high));
	return low | (uint64_t)high << 32;
}

static inline void mac_store(void *bytes, uint64_t mac)
{
	memcpy(bytes, &mac, RTE_ETHER_ADDR_LEN);
}

static inline bool mac_is_unicast(uint64_t mac)
{
	return mac != 0 && (mac & RTE_ETHER_GROUP_ADDR) == 0;
}

uint64_t mac_of_group(const struct uroce_addr *group);
void mac_to_eui64(uint64_t mac, uint8_t eui[8]);
struct uroce_addr mac_link_local(uint64_t mac);

/* A port without a MAC gets 02:00 followed by the last four bytes of its IP address. */
static inline uint64_t mac_or_default(uint64_t mac, const struct uroce_addr *addr)
{
	if (mac != 0)
		return mac;
	return RTE_ETHER_LOCAL_ADMIN_ADDR | (uint64_t)addr_ipv4(addr) << 16;
}

#define MAC_TEXT_LENGTH sizeof("00:00:00:00:00:00")

/* Returns `text`. */
const char *mac_format(uint64_t mac, char text[MAC_TEXT_LENGTH]);

/* The text lasts until the end of the enclosing block. */
#define MAC_TEXT(mac) mac_format(mac, (char[MAC_TEXT_LENGTH]){0})
