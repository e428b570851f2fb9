/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a device's files in the runtime directory, and maps its table of process slots. */
#include "rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/directory.h"
#include "base/mapping.h"

/* The version of struct proc_table and struct pool_file. */
#define LAYOUT_VERSION 1

static const char *explain_error(int code)
{
	switch (code) {
	case -EPERM:
		return "it is another user's, or " UROCE_LOCAL_DIRECTORY " in it is open to others";
	case -EPROTO:
		return "another version of uroce has used it. Remove it";
	case -ENOPROTOOPT:
		return "it takes Linux 5.14";
	default:
		return mapping_explain(code);
	}
}

static int fail_open(char *error, int code)
{
	char default_path[DEFAULT_PATH_LENGTH];
	const char *path;

	layout_find_path(&path, default_path);
	snprintf(error, UROCE_LOCAL_ERROR_LENGTH, "can't use the runtime directory %s: %s", path,
		 explain_error(code));
	return code;
}

struct file_name file_name(const char *format, ...)
{
	struct file_name name;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name.text, sizeof(name.text), format, arguments);
	va_end(arguments);
	return name;
}

int rundir_open_locks(const struct uroce_local_rundir *rundir)
{
	return directory_open_file(rundir->directory, LOCK_FILE);
}

/* A file of zeros is a valid table, so any number of processes may create it at once. */
static int map_table(struct uroce_local_rundir *rundir)
{
	int file = directory_open_file(rundir->directory, PROC_TABLE_FILE);
	uint32_t version = 0;
	void *table;
	int error;

	if (file < 0)
		return file;
	error = mapping_check_file_size(sizeof(struct proc_table));
	if (error == 0)
		error = -posix_fallocate(file, 0, sizeof(struct proc_table));
	if (error != 0)
		goto close_file;
	table = mapping_create(sizeof(struct proc_table), file);
	if (table == MAP_FAILED) {
		error = -errno;
		goto close_file;
	}
	rundir->table = table;
	if (!atomic_compare_exchange_strong(&rundir->table->version, &version, LAYOUT_VERSION) &&
	    version != LAYOUT_VERSION)
		error = -EPROTO;
close_file:
	close(file);
	return error;
}

static int open_files(struct uroce_local_rundir *rundir)
{
	rundir->locks = -1;
	rundir->frames = -1;
	if (rundir->directory < 0)
		return rundir->directory;
	rundir->locks = rundir_open_locks(rundir);
	if (rundir->locks < 0)
		return rundir->locks;
	rundir->frames = directory_open_file(rundir->directory, POOL_FILE);
	if (rundir->frames < 0)
		return rundir->frames;
	return map_table(rundir);
}

int uroce_local_rundir_adopt(int directory, struct uroce_local_rundir **result,
			     char error[UROCE_LOCAL_ERROR_LENGTH])
{
	struct uroce_local_rundir *rundir = calloc(1, sizeof(*rundir));
	int code;

	if (rundir == NULL) {
		if (directory >= 0)
			close(directory);
		return fail_open(error, -ENOMEM);
	}
	rundir->directory = directory;
	code = open_files(rundir);
	if (code != 0) {
		uroce_local_rundir_close(rundir);
		return fail_open(error, code);
	}
	*result = rundir;
	return 0;
}

int uroce_local_rundir_open_named(const char *name, bool create, struct uroce_local_rundir **rundir,
				  char error[UROCE_LOCAL_ERROR_LENGTH])
{
	return uroce_local_rundir_adopt(
		name != NULL ? uroce_local_open_own_directory(name, create)
			     : uroce_local_open_group_directory(UROCE_LOCAL_DIRECTORY, create),
		rundir, error);
}

int uroce_local_rundir_open(bool create, struct uroce_local_rundir **rundir,
			    char error[UROCE_LOCAL_ERROR_LENGTH])
{
	return uroce_local_rundir_open_named(NULL, create, rundir, error);
}

void uroce_local_rundir_close(struct uroce_local_rundir *rundir)
{
	if (rundir->table != NULL)
		munmap(rundir->table, sizeof(*rundir->table));
	if (rundir->frames >= 0)
		close(rundir->frames);
	if (rundir->locks >= 0)
		close(rundir->locks);
	if (rundir->directory >= 0)
		close(rundir->directory);
	free(rundir);
}

int uroce_local_rundir_fd(const struct uroce_local_rundir *rundir)
{
	return rundir->directory;
}

bool uroce_local_slot_is_taken(const struct uroce_local_rundir *rundir, unsigned int slot)
{
	return file_lock_is_held(rundir->locks, PROC_SLOT_ALIVE_LOCK(slot));
}

bool uroce_local_has_processes(const struct uroce_local_rundir *rundir)
{
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++)
		if (uroce_local_slot_is_taken(rundir, slot))
			return true;
	return false;
}

bool rundir_slot_is_running(const struct uroce_local_rundir *rundir, unsigned int slot)
{
	return atomic_load(&rundir->table->slots[slot].state) == PROC_SLOT_RUNNING &&
	       uroce_local_slot_is_taken(rundir, slot);
}

static bool reader_frame_balance(struct uroce_link_audit *audit,
				 struct uroce_frame_balance *balance)
{
	return audit_frame_balance(container_of(audit, struct uroce_local_rundir, reader_audit),
				   balance);
}

struct uroce_link *uroce_local_reader_link(struct uroce_local_rundir *rundir)
{
	rundir->reader_audit.frame_balance = reader_frame_balance;
	rundir->reader_link = (struct uroce_link){
		.driver = "local",
		.mac = UROCE_LOCAL_MAC,
		.mtu = UROCE_LOCAL_MTU,
		.numa_node = -1,
		.audit = &rundir->reader_audit,
	};
	return &rundir->reader_link;
}
