/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How `uroce --share` and `uroce-run --via` find each other. Each shared device has a directory in
 * the runtime directory. A file there describes the device, and the application has it locked.
 */
#pragma once

#include "uroce.h"
#include "uroce_local.h"

#define MAX_SHARED_PORTS 16

/* The file's content. Zero it before filling it in. */
struct shared_port {
	uint32_t version;
	uint32_t device_count; /* of the application */
	char name[UROCE_NAME_LENGTH];
	char driver[32];
	uint8_t mac[6];
	bool any_mac;
	bool has_chosen_mac; /* by --mac */
	uint8_t priority;
	uint16_t vlan;
	uint32_t mtu;
	uint32_t capacity;
	uint32_t addr_count;
	struct uroce_prefix addrs[UROCE_MAX_ADDRS];
	struct uroce_addr gateway;
	struct uroce_addr gateway6;
};

/* One of the shared devices of the application that has an EAL file prefix. */
struct shared_port_id {
	const char *prefix;
	unsigned int index;
};

/* The application's hold on a device's directory. */
struct shared_port_owner {
	struct shared_port_id id;
	struct uroce_local_rundir *rundir; /* NULL unless it is held */
	int file;
	/* What programs of an earlier application still use. `version` is 0 if there are none. */
	struct shared_port earlier;
};

/* Each call that fails returns a negative errno, and names the cause in `error`. */

/* For the application. -EBUSY: another application has the prefix. */
int shared_port_acquire(struct shared_port_owner *owner, struct shared_port_id id,
			char error[UROCE_LOCAL_ERROR_LENGTH]);

/*
 * Describes the device. The programs of an earlier application stay if the description is the same.
 * Otherwise the device gets a new directory, with new counters, and their link stays down.
 */
int shared_port_describe(struct shared_port_owner *owner, struct shared_port *port,
			 char error[UROCE_LOCAL_ERROR_LENGTH]);

/* Lets new programs come. */
void shared_port_set_ready(const struct shared_port_owner *owner);

/* After the forwarders have closed. The directory stays while programs use it. */
void shared_port_release(struct shared_port_owner *owner);

/* For programs. Returns a descriptor of the directory. */
int shared_port_open_directory(struct shared_port_id id);

/* Reads the description in `directory`. -ENOENT: there is none. -EPROTO: it is another version's.
 */
int shared_port_read(int directory, struct shared_port *port);

bool shared_port_is_ready(int directory);

/* Whether a program that has seen one description can use the other. The MAC may differ. */
bool shared_port_fits(const struct shared_port *seen, const struct shared_port *port);
