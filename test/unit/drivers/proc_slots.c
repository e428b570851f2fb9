/* SPDX-License-Identifier: BSD-3-Clause */
/* The local link's runtime directory, its process slots, and the ports and addresses of each. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "local_procs.h"

#define SERVICE 0x1064791

static const struct uroce_addr loopback = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};

static unsigned int find_listener(struct proc *proc, uint64_t service)
{
	return proc->link->listeners->find(proc->link->listeners, service, &loopback);
}

#define PORT(service) (&(struct uroce_local_port){service, loopback, .listens = true})

static void port_is_bound_by_one_process_until_it_exits(void **state)
{
	assert_ok(uroce_local_set_host(a.link, &(struct uroce_local_host){0}));
	assert_ok(uroce_local_set_host(b.link, &(struct uroce_local_host){0}));
	assert_ok(uroce_local_set_host(c.link, &(struct uroce_local_host){0}));
	assert_int_equal(find_listener(&a, SERVICE), a.slot);
	assert_ok(uroce_local_bind_port(b.link, PORT(SERVICE)));
	assert_ok(uroce_local_bind_port(b.link, PORT(SERVICE + 1)));
	assert_ok(uroce_local_bind_port(c.link, PORT(SERVICE - 1)));
	assert_int_equal(uroce_local_bind_port(a.link, PORT(SERVICE)), -EADDRINUSE);
	uroce_local_unbind_port(a.link, PORT(SERVICE));
	assert_int_equal(find_listener(&a, SERVICE), b.slot);
	assert_int_equal(find_listener(&b, SERVICE), b.slot);
	assert_int_equal(find_listener(&a, SERVICE - 1), c.slot);

	uroce_local_unbind_port(b.link, PORT(SERVICE));
	assert_ok(uroce_local_bind_port(c.link, PORT(SERVICE)));
	assert_int_equal(find_listener(&a, SERVICE), c.slot);
	assert_int_equal(find_listener(&a, SERVICE + 1), b.slot);
	proc_kill(&c);
	assert_ok(uroce_local_bind_port(a.link, PORT(SERVICE)));
}

static void address_is_published_while_a_process_has_it(void **state)
{
	struct uroce_addr addr, other;

	assert_ok(uroce_addr_parse("192.0.2.1", &addr));
	assert_ok(uroce_addr_parse("192.0.2.2", &other));
	assert_ok(uroce_local_publish_addr(b.link, &addr));
	assert_false(uroce_local_addr_is_published(b.link, &addr));
	assert_ok(uroce_local_publish_addr(c.link, &addr));
	assert_false(uroce_local_addr_is_published(a.link, &other));
	proc_kill(&b);
	assert_true(uroce_local_addr_is_published(a.link, &addr));
	proc_exit(&c);
	assert_false(uroce_local_addr_is_published(a.link, &addr));
}

static bool has_doorbell(unsigned int slot)
{
	char name[16];

	snprintf(name, sizeof(name), "seat-%u", slot);
	return faccessat(uroce_local_rundir_fd(rundir), name, F_OK, 0) == 0;
}

static bool has_groups(unsigned int slot)
{
	FOR_EACH (bucket, rundir->table->members)
		if ((*bucket)[slot / 64] >> slot % 64 & 1)
			return true;
	return false;
}

static void kill_a_member(struct proc *proc)
{
	static const uint8_t mac[] = {1, 0, 0x5e, 1, 2, 3};

	proc->link->multicast->count_member(proc->link->multicast, mac, 1);
	assert_true(uroce_local_slot_is_taken(rundir, proc->slot));
	proc_kill(proc);
	assert_false(uroce_local_slot_is_taken(rundir, proc->slot));
	assert_true(has_doorbell(proc->slot) && has_groups(proc->slot));
}

static void dead_slot_is_cleaned_up_by_peers_and_by_any_start_or_exit(void **state)
{
	unsigned int stranger = c.slot;

	send_to(&a, b.slot, 0);
	kill_a_member(&b);
	assert_quiet(&a);
	assert_false(has_doorbell(b.slot) || has_groups(b.slot));
	kill_a_member(&c);
	proc_start(&c);
	assert_false(has_doorbell(stranger) || has_groups(stranger));
	assert_true(has_doorbell(a.slot));
	kill_a_member(&c);
	proc_exit(&a);
	assert_false(has_doorbell(a.slot) || has_doorbell(c.slot));
}

/* Makes the next process get `slot`, as it would after hundreds of others. */
static void make_next_slot(unsigned int slot)
{
	rundir->table->last_acquired = slot - 1;
}

static void proc_slots_run_out_and_are_used_again(void **state)
{
	static struct uroce_link *links[UROCE_MAX_PROC_SLOT - 3];
	uint32_t generation = b.link->procs->generation;
	unsigned int slot = b.slot;
	char error[UROCE_LINK_ERROR_LENGTH];
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < (rlim_t)6 * PROC_SLOTS)
		skip_because("this process may not have descriptors for every slot");
	FOR_EACH (link, links)
		assert_ok(uroce_local_open(rundir, link, error));
	assert_int_equal(uroce_local_open(rundir, &(struct uroce_link *){NULL}, error), -EUSERS);
	assert_non_null(strstr(error, "all the processes that it can take"));
	proc_kill(&b);
	send_to(&a, slot, 1);
	assert_receives(&a, 1, SHORT_FRAME);
	proc_start(&b);
	assert_int_equal(b.slot, slot);
	assert_int_equal(b.link->procs->generation, generation + 1);
	send_to(&a, slot, 2);
	assert_receives(&b, 2, SHORT_FRAME);
	FOR_EACH (link, links)
		(*link)->ops->close(*link);
}

static void proc_slot_is_not_used_again_at_once(void **state)
{
	unsigned int slot = b.slot;

	proc_exit(&b);
	proc_start(&b);
	assert_int_not_equal(b.slot, slot);
	assert_int_equal(b.slot, c.slot + 1);
}

static void new_process_is_reached_before_the_old_ones_exit_is_seen(void **state)
{
	send_to(&b, a.slot, 1);
	assert_receives(&a, 1, SHORT_FRAME);
	proc_kill(&b);
	make_next_slot(b.slot);
	proc_start(&b);
	send_to(&b, a.slot, 2);
	assert_receives(&a, 2, SHORT_FRAME);
	send_to(&a, b.slot, 3);
	assert_receives(&b, 3, SHORT_FRAME);
}

static unsigned int count_blocks(void)
{
	unsigned int count = 0;

	FOR_EACH (owner, local_of(a.link)->pool.file->owners)
		count += *owner != 0;
	return count;
}

static void dead_writers_blocks_go_once_its_frames_are_read(void **state)
{
	for (unsigned int has_successor = 0; has_successor < 2; has_successor++) {
		uint32_t count = fill_stream(&b, a.slot);
		unsigned int slot = b.slot;

		proc_kill(&b);
		if (has_successor)
			make_next_slot(slot);
		proc_start(&b);
		assert_int_equal(b.slot == slot, has_successor);
		assert_int_equal(put_numbered(&b, qpns_to(a.slot, true), count, MAX_FRAME_LENGTH),
				 !has_successor);
		if (!has_successor)
			b.queue->ops->cancel(b.queue);
		assert_quiet(&b);
		assert_quiet(&c);
		for (uint32_t i = 0; i < count; i++)
			assert_receives(&a, i, MAX_FRAME_LENGTH);
		send_to(&b, a.slot, count);
		assert_receives(&a, count, SHORT_FRAME);
		assert_quiet(&b);
		assert_int_equal(count_blocks(), 3);
	}
}

static void frames_for_a_dead_reader_do_not_reach_its_successor(void **state)
{
	fill_stream(&a, b.slot);
	proc_kill(&b);
	make_next_slot(b.slot);
	proc_start(&b);
	assert_quiet(&b);
	send_to(&a, b.slot, 1);
	assert_receives(&b, 1, SHORT_FRAME);
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
	send_to(&a, b.slot, 2);
	assert_receives(&b, 2, SHORT_FRAME);
}

static unsigned int count_entries(const char *path)
{
	DIR *listing = opendir(path);
	unsigned int count = 0;

	while (readdir(listing) != NULL)
		count++;
	closedir(listing);
	return count;
}

/* The link opens more often than there are slots. */
static void link_opens_and_closes_many_times_and_keeps_nothing(void **state)
{
	unsigned int descriptors = count_entries("/proc/self/fd");

	for (uint32_t i = 0; i < UROCE_MAX_PROC_SLOT + 10; i++) {
		send_to(&a, b.slot, i);
		assert_receives(&b, i, SHORT_FRAME);
		send_to(&b, a.slot, i);
		proc_exit(&b);
		assert_receives(&a, i, SHORT_FRAME);
		assert_quiet(&a);
		assert_int_equal(a.peer_exits, i + 1);
		proc_start(&b);
	}
	assert_int_equal(count_entries("/proc/self/fd"), descriptors);
	assert_int_equal(count_blocks(), 3);
}

static void two_devices_of_a_network_namespace_share_no_proc_slot(void **state)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];
	struct uroce_local_rundir *other;
	struct uroce_link *link;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/other", directory);
	setenv("UROCE_RUNTIME_DIR", path, true);
	assert_ok(uroce_local_rundir_open(true, &other, error));
	other->table->last_acquired = UROCE_MAX_PROC_SLOT;
	assert_ok(uroce_local_open(other, &link, error));
	assert_int_equal(link->procs->proc_slot, c.slot + 1);
	/* For devices that can't see each other, at least the first QPNs are random. */
	assert_false(a.link->procs->generation == link->procs->generation &&
		     b.link->procs->generation == link->procs->generation);
	link->ops->close(link);
	uroce_local_rundir_close(other);
}

static void junk_in_the_table_hides_no_process_for_long(void **state)
{
	rundir->table->slots[b.slot].generation = 0;
	b.link->ops->status(b.link);
	send_to(&a, b.slot, 1);
	assert_receives(&b, 1, SHORT_FRAME);

	proc_exit(&c);
	rundir->table->slots[c.slot + 1].generation = UINT32_MAX;
	proc_start(&c);
	send_to(&a, c.slot, 2);
	assert_receives(&c, 2, SHORT_FRAME);

	/* The next process gets the very generation with which its slot was found empty. */
	proc_exit(&c);
	rundir->table->slots[c.slot + 1].generation = 1;
	send_to(&a, c.slot + 1, 3);
	assert_receives(&a, 3, SHORT_FRAME);
	rundir->table->slots[c.slot + 1].generation = 0;
	proc_start(&c);
	a.link->ops->status(a.link);
	send_to(&a, c.slot, 4);
	assert_receives(&c, 4, SHORT_FRAME);
}

static void assert_refused(bool create, int code, const char *cause)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];

	assert_int_equal(
		uroce_local_rundir_open(create, &(struct uroce_local_rundir *){NULL}, error), code);
	assert_non_null(strstr(error, directory));
	assert_non_null(strstr(error, cause));
}

static void directory_that_is_open_to_others_is_refused(void **state)
{
	static const mode_t modes[] = {0750, 0701, 0720};

	FOR_EACH (mode, modes) {
		assert_ok(fchmod(uroce_local_rundir_fd(rundir), *mode));
		assert_refused(true, -EPERM, "open to others");
	}
}

static void another_users_directory_is_refused(void **state)
{
	if (chown(directory, geteuid() + 1, -1) != 0)
		skip_because("only root can give a directory away");
	assert_refused(true, -EPERM, "another user's");
	assert_ok(chown(directory, geteuid(), -1));
	assert_ok(fchown(uroce_local_rundir_fd(rundir), geteuid() + 1, -1));
	assert_refused(true, -EPERM, "another user's");
}

static void roots_directory_serves_any_user(void **state)
{
	char error[UROCE_LOCAL_ERROR_LENGTH];
	struct uroce_local_rundir *own;
	char inner[PATH_MAX];
	int result;

	if (geteuid() != 0)
		skip_because("only root can be another user");
	snprintf(inner, sizeof(inner), "%s/uroce0", directory);
	assert_ok(chmod(directory, 01777));
	assert_ok(chown(inner, 1, -1));
	assert_ok(fchownat(rundir->directory, "locks", 1, -1, 0));
	assert_ok(fchownat(rundir->directory, "seats", 1, -1, 0));
	assert_ok(fchownat(rundir->directory, "frames", 1, -1, 0));
	assert_ok(seteuid(1));
	result = uroce_local_rundir_open(true, &own, error);
	assert_ok(seteuid(0));
	assert_ok(result);
	uroce_local_rundir_close(own);
}

static void symlink_in_place_of_the_directory_is_refused(void **state)
{
	int outer = open(directory, O_DIRECTORY);

	assert_ok(renameat(outer, "uroce0", outer, "elsewhere"));
	assert_refused(false, -ENOENT, "No such file");
	assert_ok(symlinkat("elsewhere", outer, "uroce0"));
	assert_refused(true, -ENOTDIR, "Not a directory");
	close(outer);
}

static void another_versions_directory_is_refused(void **state)
{
	rundir->table->version++;
	assert_refused(true, -EPROTO, "another version");
}

TOPIC("proc_slots", procs_test(port_is_bound_by_one_process_until_it_exits),
      procs_test(address_is_published_while_a_process_has_it),
      procs_test(dead_slot_is_cleaned_up_by_peers_and_by_any_start_or_exit),
      procs_test(proc_slots_run_out_and_are_used_again),
      procs_test(proc_slot_is_not_used_again_at_once),
      procs_test(new_process_is_reached_before_the_old_ones_exit_is_seen),
      procs_test(dead_writers_blocks_go_once_its_frames_are_read),
      procs_test(frames_for_a_dead_reader_do_not_reach_its_successor),
      procs_test(link_opens_and_closes_many_times_and_keeps_nothing),
      procs_test(two_devices_of_a_network_namespace_share_no_proc_slot),
      procs_test(junk_in_the_table_hides_no_process_for_long),
      procs_test(directory_that_is_open_to_others_is_refused),
      procs_test(another_users_directory_is_refused), procs_test(roots_directory_serves_any_user),
      procs_test(symlink_in_place_of_the_directory_is_refused),
      procs_test(another_versions_directory_is_refused))
