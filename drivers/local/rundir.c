/* SPDX-License-Identifier: BSD-3-Clause */
#include "rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/directory.h"
#include "base/mapping.h"

/* Of the table and the pool. */
#define VERSION 1
#define PRIVATE_DIRECTORY "uroce0"
#define DEFAULT_PATH_LENGTH 64

static int refuse(char *error, int code, const char *path, const char *cause)
{
	snprintf(error, UROCE_LOCAL_ERROR_LENGTH, "can't use the runtime directory %s: %s", path,
		 cause != NULL ? cause : mapping_explain(code));
	return code;
}

/* A namespace's inode number is soon used again, and its cookie never. */
static int default_path(char path[DEFAULT_PATH_LENGTH])
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	uint64_t cookie = 0;
	int result = getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &cookie,
				&(socklen_t){sizeof(cookie)}) == 0
			     ? 0
			     : -errno;

	close(probe);
	snprintf(path, DEFAULT_PATH_LENGTH, "/dev/shm/uroce-%u-%" PRIu64, geteuid(), cookie);
	return result;
}

/*
 * A directory that the user names may be root's, as a container's volume is, and open to others.
 * So our files lie in one that is not.
 */
static int open_private(const char *path, bool create, bool is_default)
{
	int outer = directory_open(AT_FDCWD, path, is_default ? DIRECTORY_OWN : DIRECTORY_NAMED,
				   create);
	int inner;

	if (outer < 0)
		return outer;
	inner = directory_open(outer, PRIVATE_DIRECTORY, DIRECTORY_PRIVATE, create);
	close(outer);
	return inner;
}

static int open_file(const struct uroce_local_rundir *home, const char *name)
{
	int file = openat(home->directory, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	return file >= 0 ? file : -errno;
}

int home_open_locks(const struct uroce_local_rundir *home)
{
	return open_file(home, "locks");
}

/* Zeros are a sound table, so any number of processes may make it at once. */
static int map_table(struct uroce_local_rundir *home)
{
	int file = open_file(home, "seats");
	int error = file < 0 ? file : mapping_check_file_size(sizeof(*home->table));
	uint32_t version = 0;
	void *table = NULL;

	error = error ?: -posix_fallocate(file, 0, sizeof(*home->table));
	if (error == 0) {
		table = mapping_create(sizeof(*home->table), file);
		error = table == MAP_FAILED ? -errno : 0;
	}
	if (file >= 0)
		close(file);
	if (error != 0)
		return error;
	home->table = table;
	atomic_compare_exchange_strong(&home->table->version, &version, VERSION);
	return version == 0 || version == VERSION ? 0 : -EPROTO;
}

int uroce_local_rundir_open(bool create, struct uroce_local_rundir **result,
			    char error[UROCE_LOCAL_ERROR_LENGTH])
{
	const char *path = secure_getenv("UROCE_RUNTIME_DIR");
	bool is_default = path == NULL || *path == '\0';
	struct uroce_local_rundir *home;
	char own_path[DEFAULT_PATH_LENGTH];
	int code;

	if (is_default) {
		path = own_path;
		code = default_path(own_path);
		if (code != 0)
			return refuse(error, code, path,
				      code == -ENOPROTOOPT ? "it takes Linux 5.14" : NULL);
	}
	home = calloc(1, sizeof(*home));
	if (home == NULL)
		return refuse(error, -ENOMEM, path, NULL);
	home->directory = open_private(path, create, is_default);
	home->locks = home->directory < 0 ? home->directory : home_open_locks(home);
	home->frames = home->locks < 0 ? home->locks : open_file(home, "frames");
	code = home->frames < 0 ? home->frames : map_table(home);
	if (code == 0) {
		*result = home;
		return 0;
	}
	uroce_local_rundir_close(home);
	return refuse(error, code, path,
		      code == -EPERM ? "it is another user's, or " PRIVATE_DIRECTORY
				       " in it is open to others"
		      : code == -EPROTO ? "another version of uroce has used it. Remove it"
					: NULL);
}

void uroce_local_rundir_close(struct uroce_local_rundir *home)
{
	if (home->table != NULL)
		munmap(home->table, sizeof(*home->table));
	if (home->frames >= 0)
		close(home->frames);
	if (home->locks >= 0)
		close(home->locks);
	if (home->directory >= 0)
		close(home->directory);
	free(home);
}

int uroce_local_rundir_fd(const struct uroce_local_rundir *home)
{
	return home->directory;
}

bool uroce_local_slot_is_taken(const struct uroce_local_rundir *home, unsigned int proc_slot)
{
	return file_lock_find(home->locks, PROC_SLOT_LOCK(proc_slot) + 1) != 0;
}

bool home_is_running(const struct uroce_local_rundir *home, unsigned int proc_slot)
{
	return atomic_load(&home->table->proc_slots[proc_slot].state) == PROC_SLOT_RUNNING &&
	       uroce_local_slot_is_taken(home, proc_slot);
}

static bool reader_frame_balance(struct uroce_link_audit *audit,
				 struct uroce_frame_balance *balance)
{
	return home_frame_balance(container_of(audit, struct uroce_local_rundir, reader_audit),
				  balance);
}

struct uroce_link *uroce_local_reader_link(struct uroce_local_rundir *home)
{
	home->reader_audit.frame_balance = reader_frame_balance;
	home->reader_link = (struct uroce_link){
		.driver = "local",
		.mac = UROCE_LOCAL_MAC,
		.mtu = UROCE_LOCAL_MTU,
		.numa_node = -1,
		.audit = &home->reader_audit,
	};
	return &home->reader_link;
}
