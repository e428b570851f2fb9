/* SPDX-License-Identifier: BSD-3-Clause */
/* Programs that do unusual things with their process. Each test is a child of its own. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "session.h"

#define FILES 40

/* libibverbs exports it, and no header has it. */
int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size);

#define IN_A_CHILD(name)                                                                           \
	static void name##_child(struct process parent, void *unused);                             \
	static void name(void **state)                                                             \
	{                                                                                          \
		assert_ok(child_wait(child_start(name##_child, NULL)));                            \
	}                                                                                          \
	static void name##_child(struct process parent, void *unused)

IN_A_CHILD(last_close_leaves_no_descriptor_or_thread)
{
	int descriptors = count_entries("/proc/self/fd");
	int threads = count_entries("/proc/self/task");

	for (unsigned int round = 0; round < 3; round++) {
		use_verbs();
		assert_int_equal(count_entries("/proc/self/fd"), descriptors);
		await_thread_count(threads);
	}
	/* As with Linux, librdmacm's context stays open, with its two descriptors. */
	for (unsigned int round = 0; round < 3; round++) {
		use_connection_manager();
		assert_int_equal(count_entries("/proc/self/fd"), descriptors + 2);
		await_thread_count(threads);
	}
}

static void close_upwards(void)
{
	for (int descriptor = 3; descriptor < 1024; descriptor++)
		close(descriptor);
}

static void close_downwards(void)
{
	for (int descriptor = 1023; descriptor >= 3; descriptor--)
		close(descriptor);
}

static void call_closefrom(void)
{
	closefrom(3);
}

static void call_close_range(void)
{
	assert_ok(close_range(3, ~0U, 0));
}

static void (*const sweeps[])(void) = {close_upwards, close_downwards, call_closefrom,
				       call_close_range};

/* Opens files that take the numbers that the library had. Each has one unread byte. */
static void open_files(void)
{
	for (int i = 0; i < FILES; i++) {
		assert_int_equal(memfd_create("the program's", 0), 3 + i);
		assert_int_equal(pwrite(3 + i, "x", 1, 0), 1);
	}
}

static void assert_files_untouched(struct process parent, void *unused)
{
	struct stat status;

	for (int file = 3; file < 3 + FILES; file++) {
		assert_ok(fstat(file, &status));
		assert_int_equal(status.st_size, 1);
		assert_int_equal(lseek(file, 0, SEEK_CUR), 0);
	}
}

IN_A_CHILD(program_may_close_all_descriptors_after_the_device)
{
	FOR_EACH (sweep, sweeps) {
		use_verbs();
		(*sweep)();
		open_files();
		use_verbs();
		assert_files_untouched(parent, NULL);
	}
}

IN_A_CHILD(closing_them_all_ends_a_device_that_is_open)
{
	FOR_EACH (sweep, sweeps) {
		static struct pair pairs[COUNT_OF(sweeps)];
		struct pair *pair = &pairs[sweep - sweeps];

		endpoint_open(&pair->a, IBV_QPT_RC, 1);
		endpoint_open(&pair->b, IBV_QPT_RC, 2);
		pair_reconnect(pair, IBV_QPT_RC);
		use_pair(pair);
		(*sweep)();
		open_files();
		assert_fails(ibv_poll_cq(pair->a.send_cq, 1, &(struct ibv_wc){0}), -EIO, EIO);
		use_verbs();
		assert_files_untouched(parent, NULL);
	}
}

IN_A_CHILD(closing_only_later_descriptors_leaves_the_device_running)
{
	for (unsigned int with_a_loop = 0; with_a_loop < 2; with_a_loop++) {
		struct pair pair;
		int mark;

		endpoint_open(&pair.a, IBV_QPT_RC, 1);
		endpoint_open(&pair.b, IBV_QPT_RC, 2);
		pair_reconnect(&pair, IBV_QPT_RC);
		mark = memfd_create("the program's", 0);
		if (with_a_loop)
			while (mark < 1024)
				close(mark++);
		else
			closefrom(mark);
		use_pair(&pair);
		endpoint_close(&pair.a);
		endpoint_close(&pair.b);
	}
}

IN_A_CHILD(list_of_librdmacm_keeps_the_device_running)
{
	int threads = count_entries("/proc/self/task");
	struct ibv_context **list = rdma_get_devices(NULL);

	assert_true(count_entries("/proc/self/task") > threads);
	rdma_free_devices(list);
	await_thread_count(threads);
}

static sem_t parked, resumed;

static void park(int number)
{
	sem_post(&parked);
	while (sem_wait(&resumed) != 0)
		;
}

static void *map_for_ever(void *unused)
{
	for (;;)
		munmap(map_pages(PAGE), PAGE);
	return NULL;
}

/* A signal handler parks a thread at any point, as a garbage collector does to stop the world. */
IN_A_CHILD(thread_that_is_parked_in_munmap_holds_up_no_other)
{
	struct endpoint ep;
	pthread_t thread;

	endpoint_open(&ep, IBV_QPT_RC, 1);
	sem_init(&parked, 0, 0);
	sem_init(&resumed, 0, 0);
	assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = park}, NULL));
	assert_ok(pthread_create(&thread, NULL, map_for_ever, NULL));
	for (unsigned int round = 0; round < 3000; round++) {
		assert_ok(pthread_kill(thread, SIGUSR1));
		assert_ok(sem_wait(&parked));
		assert_ok(munmap(map_pages(PAGE), PAGE));
		sem_post(&resumed);
		usleep(20);
	}
	_exit(EXIT_SUCCESS);
}

IN_A_CHILD(descriptors_that_librdmacm_kept_are_forgotten_once_closed)
{
	rdma_free_devices(rdma_get_devices(NULL));
	closefrom(3);
	open_files();
	assert_ok(child_wait(child_start(assert_files_untouched, NULL)));
	use_verbs();
	assert_files_untouched(parent, NULL);
}

static void connect_later(struct process parent, void *unused)
{
	await_notify(parent);
	be_passive(parent, &(enum ibv_qp_type){IBV_QPT_RC});
}

static void write_to_parent(struct process parent, void *unused)
{
	struct endpoint ep;

	await_notify(parent);
	open_and_connect(parent, &ep, IBV_QPT_RC, PASSIVE_SEED);
	post(&ep, IBV_WR_RDMA_WRITE, 0, PAGE);
	assert_succeeds(ep.send_cq);
	endpoint_close(&ep);
}

static void live_in_a_jail(struct process parent, void *jail)
{
	struct process reader = child_start(connect_later, NULL);
	struct process writer = child_start(write_to_parent, NULL);
	uint8_t *pages = map_pages(BUFFER);
	struct pair pair;
	struct ibv_mr *mr;

	endpoint_open(&pair.a, IBV_QPT_RC, 1);
	assert_ok(chroot(jail));
	assert_ok(chdir("/"));

	notify(reader);
	connect_to_process(reader, &pair.a);
	post(&pair.a, IBV_WR_RDMA_READ, 0, PAGE);
	assert_succeeds(pair.a.send_cq);
	assert_true(has_pattern(pair.a.buffer, PASSIVE_SEED, 0, PAGE));
	notify(reader);
	assert_ok(child_wait(reader));

	memset(pair.a.buffer, 0, PAGE);
	endpoint_renew(&pair.a, IBV_QPT_RC);
	notify(writer);
	connect_to_process(writer, &pair.a);
	assert_ok(child_wait(writer));
	assert_true(has_pattern(pair.a.buffer, PASSIVE_SEED, 0, PAGE));

	use_verbs();
	use_connection_manager();
	assert_non_null(mr = ibv_reg_mr(pair.a.pd, pages, BUFFER, ALL_ACCESS));
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(mprotect(pages + BUFFER / 2, PAGE, PROT_NONE));
	assert_fails(ibv_reg_mr(pair.a.pd, pages, BUFFER, 0), NULL, EFAULT);
	endpoint_close(&pair.a);
}

static void confine_after_closing(struct process parent, void *jail)
{
	use_verbs();
	assert_ok(chroot(jail));
	use_verbs();
	use_connection_manager();
}

static void open_device_works_after_chroot(void **state)
{
	char jail[] = "jail.XXXXXX";
	struct process child = child_start(live_in_a_jail, mkdtemp(jail));

	assert_ok(child_wait(child));
	assert_ok(child_wait(child_start(confine_after_closing, jail)));
	assert_ok(rmdir(jail));
}

static void *call_function(void *function)
{
	((void (*)(void))function)();
	return NULL;
}

/*
 * Also makes 16 KiB the default, which the library's threads must not depend on. On arm64, the C
 * library allows no less than 128 KiB.
 */
static void call_on_16_kib(struct process parent, void *function)
{
	pthread_attr_t small;
	pthread_t thread;

	assert_ok(pthread_attr_init(&small));
	assert_ok(pthread_attr_setstacksize(&small, MAX(16L << 10, PTHREAD_STACK_MIN)));
	assert_ok(pthread_setattr_default_np(&small));
	assert_ok(pthread_create(&thread, &small, call_function, function));
	assert_ok(pthread_join(thread, NULL));
}

static void verbs_fit_a_stack_of_16_kib(void **state)
{
	assert_ok(child_wait(child_start(call_on_16_kib, use_verbs)));
}

static void connections_fit_a_stack_of_16_kib(void **state)
{
	assert_ok(child_wait(child_start(call_on_16_kib, use_connection_manager)));
}

static void read_sysfs(void)
{
	static const char *const files[] = {"node_guid", "ports/1/state", "ports/1/gids/1",
					    "ports/1/hw_counters/sent_pkts"};
	char text[64];

	FOR_EACH (file, files)
		assert_true(ibv_read_sysfs_file("/sys/class/infiniband/uroce0", *file, text,
						sizeof(text)) > 0);
}

static void sysfs_fits_a_stack_of_16_kib(void **state)
{
	assert_ok(child_wait(child_start(call_on_16_kib, read_sysfs)));
}

static void *open_and_close(void *unused)
{
	for (unsigned int round = 0; round < short_or_full(100, 10000); round++) {
		struct ibv_context *context = open_device();
		struct ibv_pd *pd = ibv_alloc_pd(context);

		assert_non_null(pd);
		assert_ok(ibv_dealloc_pd(pd));
		assert_ok(ibv_close_device(context));
	}
	return NULL;
}

static void threads_start_and_stop_the_device_at_once(void **state)
{
	pthread_t threads[3];

	FOR_EACH (thread, threads)
		assert_ok(pthread_create(thread, NULL, open_and_close, NULL));
	FOR_EACH (thread, threads)
		assert_ok(pthread_join(*thread, NULL));
	use_verbs();
}

TOPIC("hosts", cmocka_unit_test(last_close_leaves_no_descriptor_or_thread),
      cmocka_unit_test(program_may_close_all_descriptors_after_the_device),
      cmocka_unit_test(closing_them_all_ends_a_device_that_is_open),
      cmocka_unit_test(closing_only_later_descriptors_leaves_the_device_running),
      cmocka_unit_test(list_of_librdmacm_keeps_the_device_running),
      cmocka_unit_test(thread_that_is_parked_in_munmap_holds_up_no_other),
      cmocka_unit_test(descriptors_that_librdmacm_kept_are_forgotten_once_closed),
      cmocka_unit_test(open_device_works_after_chroot),
      cmocka_unit_test(verbs_fit_a_stack_of_16_kib),
      cmocka_unit_test(connections_fit_a_stack_of_16_kib),
      cmocka_unit_test(sysfs_fits_a_stack_of_16_kib),
      cmocka_unit_test(threads_start_and_stop_the_device_at_once))
