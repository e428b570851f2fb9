/* SPDX-License-Identifier: BSD-3-Clause */
#include "shared_port.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file_lock.h"

#define FILE_NAME "port"
#define VERSION 1

/* The bytes of the file that the application locks. */
enum {
	OWNER_LOCK,
	READY_LOCK,
};

/* It has room for a name that is too long, so that the file system refuses that. */
struct directory_name {
	char text[2 * NAME_MAX];
};

static struct directory_name directory_name(struct shared_port_id id)
{
	struct directory_name name;

	snprintf(name.text, sizeof(name.text), "share%u-%s", id.index, id.prefix);
	return name;
}

int shared_port_open_directory(struct shared_port_id id)
{
	if (strchr(id.prefix, '/') != NULL)
		return -ENOENT;
	return uroce_local_open_group_directory(directory_name(id).text, false);
}

static int open_for_reading(int directory)
{
	return openat(directory, FILE_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

int shared_port_read(int directory, struct shared_port *port)
{
	int file = open_for_reading(directory);
	ssize_t length;

	if (file < 0)
		return -errno;
	length = read(file, port, sizeof(*port));
	close(file);
	if (length <= 0)
		return -ENOENT;
	if (length != sizeof(*port) || port->version != VERSION || port->addr_count == 0 ||
	    port->addr_count > UROCE_MAX_ADDRS || port->device_count > MAX_SHARED_PORTS)
		return -EPROTO;
	port->name[sizeof(port->name) - 1] = '\0';
	port->driver[sizeof(port->driver) - 1] = '\0';
	return 0;
}

bool shared_port_is_ready(int directory)
{
	int file = open_for_reading(directory);
	bool is_ready = file >= 0 && file_lock_is_held(file, READY_LOCK);

	if (file >= 0)
		close(file);
	return is_ready;
}

bool shared_port_fits(const struct shared_port *seen, const struct shared_port *port)
{
	return seen->mtu == port->mtu && seen->vlan == port->vlan &&
	       seen->priority == port->priority && seen->addr_count == port->addr_count &&
	       memcmp(seen->addrs, port->addrs, sizeof(seen->addrs)) == 0 &&
	       uroce_addr_equal(&seen->gateway, &port->gateway) &&
	       uroce_addr_equal(&seen->gateway6, &port->gateway6);
}

static void let_go(struct shared_port_owner *owner)
{
	if (owner->file >= 0)
		close(owner->file);
	uroce_local_rundir_close(owner->rundir);
	owner->rundir = NULL;
}

static int take_directory(struct shared_port_owner *owner, char *error)
{
	int result = uroce_local_rundir_adopt(
		uroce_local_open_group_directory(directory_name(owner->id).text, true),
		&owner->rundir, error);

	if (result != 0)
		return result;
	owner->file = directory_open_file(uroce_local_rundir_fd(owner->rundir), FILE_NAME);
	result = owner->file < 0 ? owner->file : file_lock_try(owner->file, OWNER_LOCK);
	if (result == 0)
		return 0;
	let_go(owner);
	snprintf(error, UROCE_LOCAL_ERROR_LENGTH, "can't share it: %s",
		 result == -EAGAIN ? "another uroce shares under this --file-prefix"
				   : strerror(-result));
	return result == -EAGAIN ? -EBUSY : result;
}

int shared_port_acquire(struct shared_port_owner *owner, struct shared_port_id id,
			char error[UROCE_LOCAL_ERROR_LENGTH])
{
	int result;

	*owner = (struct shared_port_owner){.id = id};
	if (strchr(id.prefix, '/') != NULL) {
		snprintf(error, UROCE_LOCAL_ERROR_LENGTH,
			 "--share needs a --file-prefix without a /");
		return -EINVAL;
	}
	result = take_directory(owner, error);
	if (result == 0 &&
	    (!uroce_local_has_processes(owner->rundir) ||
	     shared_port_read(uroce_local_rundir_fd(owner->rundir), &owner->earlier) != 0))
		owner->earlier.version = 0;
	return result;
}

int shared_port_describe(struct shared_port_owner *owner, struct shared_port *port,
			 char error[UROCE_LOCAL_ERROR_LENGTH])
{
	port->version = VERSION;
	if (owner->earlier.version == 0 || !shared_port_fits(&owner->earlier, port) ||
	    memcmp(owner->earlier.mac, port->mac, sizeof(port->mac)) != 0) {
		int result;

		owner->earlier.version = 0;
		uroce_local_remove_group_directory(directory_name(owner->id).text);
		let_go(owner);
		result = take_directory(owner, error);
		if (result != 0)
			return result;
	}
	if (pwrite(owner->file, port, sizeof(*port), 0) == sizeof(*port))
		return 0;
	snprintf(error, UROCE_LOCAL_ERROR_LENGTH, "can't share it: the runtime directory is full");
	return -ENOSPC;
}

void shared_port_set_ready(const struct shared_port_owner *owner)
{
	file_lock_try(owner->file, READY_LOCK);
}

void shared_port_release(struct shared_port_owner *owner)
{
	if (owner->rundir == NULL)
		return;
	if (!uroce_local_has_processes(owner->rundir))
		uroce_local_remove_group_directory(directory_name(owner->id).text);
	let_go(owner);
}
