/* SPDX-License-Identifier: BSD-3-Clause */
/* The local link's directory, its seats, and what their tenants hold. */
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

static unsigned int find(struct tenant *tenant, uint64_t service)
{
	return tenant->link->listeners->find(tenant->link->listeners, service, &loopback);
}

#define PORT(service) (&(struct uroce_local_port){service, loopback, .listens = true})

static void service_has_one_holder_until_it_ends(void **state)
{
	assert_ok(uroce_local_set_host(a.link, &(struct uroce_local_host){0}));
	assert_ok(uroce_local_set_host(b.link, &(struct uroce_local_host){0}));
	assert_ok(uroce_local_set_host(c.link, &(struct uroce_local_host){0}));
	assert_int_equal(find(&a, SERVICE), a.proc_slot);
	assert_ok(uroce_local_bind_port(b.link, PORT(SERVICE)));
	assert_ok(uroce_local_bind_port(b.link, PORT(SERVICE + 1)));
	assert_ok(uroce_local_bind_port(c.link, PORT(SERVICE - 1)));
	assert_int_equal(uroce_local_bind_port(a.link, PORT(SERVICE)), -EADDRINUSE);
	uroce_local_unbind_port(a.link, PORT(SERVICE));
	assert_int_equal(find(&a, SERVICE), b.proc_slot);
	assert_int_equal(find(&b, SERVICE), b.proc_slot);
	assert_int_equal(find(&a, SERVICE - 1), c.proc_slot);

	uroce_local_unbind_port(b.link, PORT(SERVICE));
	assert_ok(uroce_local_bind_port(c.link, PORT(SERVICE)));
	assert_int_equal(find(&a, SERVICE), c.proc_slot);
	assert_int_equal(find(&a, SERVICE + 1), b.proc_slot);
	die(&c);
	assert_ok(uroce_local_bind_port(a.link, PORT(SERVICE)));
}

static void address_is_announced_while_a_process_has_it(void **state)
{
	struct uroce_addr addr, other;

	assert_ok(uroce_addr_parse("192.0.2.1", &addr));
	assert_ok(uroce_addr_parse("192.0.2.2", &other));
	assert_ok(uroce_local_publish_addr(b.link, &addr));
	assert_false(uroce_local_addr_is_published(b.link, &addr));
	assert_ok(uroce_local_publish_addr(c.link, &addr));
	assert_false(uroce_local_addr_is_published(a.link, &other));
	die(&b);
	assert_true(uroce_local_addr_is_published(a.link, &addr));
	leave(&c);
	assert_false(uroce_local_addr_is_published(a.link, &addr));
}

static bool has_doorbell(unsigned int proc_slot)
{
	char name[16];

	snprintf(name, sizeof(name), "seat-%u", proc_slot);
	return faccessat(uroce_local_rundir_fd(home), name, F_OK, 0) == 0;
}

static bool has_groups(unsigned int proc_slot)
{
	FOR_EACH (bucket, home->table->members)
		if ((*bucket)[proc_slot / 64] >> proc_slot % 64 & 1)
			return true;
	return false;
}

static void kill_a_member(struct tenant *tenant)
{
	static const uint8_t mac[] = {1, 0, 0x5e, 1, 2, 3};

	tenant->link->multicast->count_member(tenant->link->multicast, mac, 1);
	assert_true(uroce_local_slot_is_taken(home, tenant->proc_slot));
	die(tenant);
	assert_false(uroce_local_slot_is_taken(home, tenant->proc_slot));
	assert_true(has_doorbell(tenant->proc_slot) && has_groups(tenant->proc_slot));
}

static void peers_and_those_who_come_or_go_sweep_up_after_the_dead(void **state)
{
	unsigned int stranger = c.proc_slot;

	send_to(&a, b.proc_slot, 0);
	kill_a_member(&b);
	assert_quiet(&a);
	assert_false(has_doorbell(b.proc_slot) || has_groups(b.proc_slot));
	kill_a_member(&c);
	arrive(&c);
	assert_false(has_doorbell(stranger) || has_groups(stranger));
	assert_true(has_doorbell(a.proc_slot));
	kill_a_member(&c);
	leave(&a);
	assert_false(has_doorbell(a.proc_slot) || has_doorbell(c.proc_slot));
}

/* So that the next to arrive gets that seat, as it would after hundreds of others. */
static void go_round_to(unsigned int proc_slot)
{
	home->table->last_taken = proc_slot - 1;
}

static void proc_slots_run_out_and_are_used_again(void **state)
{
	static struct uroce_link *links[UROCE_MAX_PROC_SLOT - 3];
	uint32_t generation = b.link->procs->generation;
	unsigned int proc_slot = b.proc_slot;
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < (rlim_t)6 * PROC_SLOTS)
		skip_because("this process may not have descriptors for every seat");
	FOR_EACH (link, links)
		assert_ok(uroce_local_open(home, link));
	assert_int_equal(uroce_local_open(home, &(struct uroce_link *){NULL}), -EUSERS);
	die(&b);
	send_to(&a, proc_slot, 1);
	assert_receives(&a, 1, SHORT_FRAME);
	arrive(&b);
	assert_int_equal(b.proc_slot, proc_slot);
	assert_int_equal(b.link->procs->generation, generation + 1);
	send_to(&a, proc_slot, 2);
	assert_receives(&b, 2, SHORT_FRAME);
	FOR_EACH (link, links)
		(*link)->ops->close(*link);
}

static void proc_slot_is_not_used_again_at_once(void **state)
{
	unsigned int proc_slot = b.proc_slot;

	leave(&b);
	arrive(&b);
	assert_int_not_equal(b.proc_slot, proc_slot);
	assert_int_equal(b.proc_slot, c.proc_slot + 1);
}

static void new_tenant_is_reached_though_the_old_ones_end_was_not_seen(void **state)
{
	send_to(&b, a.proc_slot, 1);
	assert_receives(&a, 1, SHORT_FRAME);
	die(&b);
	go_round_to(b.proc_slot);
	arrive(&b);
	send_to(&b, a.proc_slot, 2);
	assert_receives(&a, 2, SHORT_FRAME);
	send_to(&a, b.proc_slot, 3);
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
		uint32_t count = fill(&b, a.proc_slot);
		unsigned int proc_slot = b.proc_slot;

		die(&b);
		if (has_successor)
			go_round_to(proc_slot);
		arrive(&b);
		assert_int_equal(b.proc_slot == proc_slot, has_successor);
		assert_int_equal(put(&b, towards(a.proc_slot, true), count, LONGEST_FRAME),
				 !has_successor);
		if (!has_successor)
			b.queue->ops->cancel(b.queue);
		assert_quiet(&b);
		assert_quiet(&c);
		for (uint32_t i = 0; i < count; i++)
			assert_receives(&a, i, LONGEST_FRAME);
		send_to(&b, a.proc_slot, count);
		assert_receives(&a, count, SHORT_FRAME);
		assert_quiet(&b);
		assert_int_equal(count_blocks(), 3);
	}
}

static void frames_for_a_dead_reader_do_not_reach_its_successor(void **state)
{
	fill(&a, b.proc_slot);
	die(&b);
	go_round_to(b.proc_slot);
	arrive(&b);
	assert_quiet(&b);
	send_to(&a, b.proc_slot, 1);
	assert_receives(&b, 1, SHORT_FRAME);
	assert_quiet(&a);
	assert_int_equal(a.peer_exits, 1);
	send_to(&a, b.proc_slot, 2);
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

/* More often than there are seats. */
static void link_opens_and_closes_many_times_and_keeps_nothing(void **state)
{
	unsigned int descriptors = count_entries("/proc/self/fd");

	for (uint32_t i = 0; i < UROCE_MAX_PROC_SLOT + 10; i++) {
		send_to(&a, b.proc_slot, i);
		assert_receives(&b, i, SHORT_FRAME);
		send_to(&b, a.proc_slot, i);
		leave(&b);
		assert_receives(&a, i, SHORT_FRAME);
		assert_quiet(&a);
		assert_int_equal(a.peer_exits, i + 1);
		arrive(&b);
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
	other->table->last_taken = UROCE_MAX_PROC_SLOT;
	assert_ok(uroce_local_open(other, &link));
	assert_int_equal(link->procs->proc_slot, c.proc_slot + 1);
	/* Where they can't see each other, their QP numbers at least begin at random. */
	assert_false(a.link->procs->generation == link->procs->generation &&
		     b.link->procs->generation == link->procs->generation);
	link->ops->close(link);
	uroce_local_rundir_close(other);
}

static void junk_in_the_table_hides_no_process_for_long(void **state)
{
	home->table->proc_slots[b.proc_slot].generation = 0;
	b.link->ops->status(b.link);
	send_to(&a, b.proc_slot, 1);
	assert_receives(&b, 1, SHORT_FRAME);

	leave(&c);
	home->table->proc_slots[c.proc_slot + 1].generation = UINT32_MAX;
	arrive(&c);
	send_to(&a, c.proc_slot, 2);
	assert_receives(&c, 2, SHORT_FRAME);

	/* The next tenant gets the very number with which its seat was found empty. */
	leave(&c);
	home->table->proc_slots[c.proc_slot + 1].generation = 1;
	send_to(&a, c.proc_slot + 1, 3);
	assert_receives(&a, 3, SHORT_FRAME);
	home->table->proc_slots[c.proc_slot + 1].generation = 0;
	arrive(&c);
	a.link->ops->status(a.link);
	send_to(&a, c.proc_slot, 4);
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
		assert_ok(fchmod(uroce_local_rundir_fd(home), *mode));
		assert_refused(true, -EPERM, "open to others");
	}
}

static void another_users_directory_is_refused(void **state)
{
	if (chown(directory, geteuid() + 1, -1) != 0)
		skip_because("only root can give a directory away");
	assert_refused(true, -EPERM, "another user's");
	assert_ok(chown(directory, geteuid(), -1));
	assert_ok(fchown(uroce_local_rundir_fd(home), geteuid() + 1, -1));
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
	assert_ok(fchownat(home->directory, "locks", 1, -1, 0));
	assert_ok(fchownat(home->directory, "seats", 1, -1, 0));
	assert_ok(fchownat(home->directory, "frames", 1, -1, 0));
	assert_ok(seteuid(1));
	result = uroce_local_rundir_open(true, &own, error);
	assert_ok(seteuid(0));
	assert_ok(result);
	uroce_local_rundir_close(own);
}

static void link_in_place_of_the_directory_is_refused(void **state)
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
	home->table->version++;
	assert_refused(true, -EPROTO, "another version");
}

TOPIC("seats", seated_test(service_has_one_holder_until_it_ends),
      seated_test(address_is_announced_while_a_process_has_it),
      seated_test(peers_and_those_who_come_or_go_sweep_up_after_the_dead),
      seated_test(proc_slots_run_out_and_are_used_again),
      seated_test(proc_slot_is_not_used_again_at_once),
      seated_test(new_tenant_is_reached_though_the_old_ones_end_was_not_seen),
      seated_test(dead_writers_blocks_go_once_its_frames_are_read),
      seated_test(frames_for_a_dead_reader_do_not_reach_its_successor),
      seated_test(link_opens_and_closes_many_times_and_keeps_nothing),
      seated_test(two_devices_of_a_network_namespace_share_no_proc_slot),
      seated_test(junk_in_the_table_hides_no_process_for_long),
      seated_test(directory_that_is_open_to_others_is_refused),
      seated_test(another_users_directory_is_refused), seated_test(roots_directory_serves_any_user),
      seated_test(link_in_place_of_the_directory_is_refused),
      seated_test(another_versions_directory_is_refused))
