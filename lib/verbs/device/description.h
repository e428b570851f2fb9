/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's identity and port state, as the verbs, sysfs, netlink and uroce-stat show them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PORT_NUMBER 1
/* The length on ConnectX adapters. An address handle has eight bits for the index. */
#define GID_TABLE_LENGTH 255
#define DRIVER_NAME_LENGTH 32
#define HEX_GROUPS_LENGTH sizeof("0000:0000:0000:0000:0000:0000:0000:0000")

struct ibv_port_attr;

struct description {
	uint64_t guid; /* in network order; 0 if unknown */
	bool up;
	uint32_t speed; /* Mb/s, or 0 if unknown */
	uint32_t roce_mtu;
	char driver[DRIVER_NAME_LENGTH];
};

/* `path` is below the device's directory in sysfs, and `text` is that file's line. */
typedef void attribute_visitor(void *context, const char *path, const char *text);

void description_port(const struct description *description, struct ibv_port_attr *port);
/* Visits the files that name the device, and those with the state of its port. */
void description_visit(const struct description *description, attribute_visitor *visit,
		       void *context);
/* A GUID or a GID as sysfs has it: groups of four hexadecimal digits, none left out. */
const char *description_format_hex(const void *number, size_t size, char text[HEX_GROUPS_LENGTH]);
