/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A verbs program that handles or blocks SIGSEGV itself. Usage: faults CASE. Exits 0 if the case
 * passes.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define PAGE ((size_t)getpagesize())

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *forbidden;
static sigjmp_buf escape;
static volatile sig_atomic_t is_expected;

static void recover(int number)
{
	if (!is_expected)
		_exit(3);
	siglongjmp(escape, 1);
}

static void start_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_context *context;

	CHECK(devices != NULL && devices[0] != NULL);
	CHECK((context = ibv_open_device(devices[0])) != NULL);
	ibv_free_device_list(devices);
	CHECK((pd = ibv_alloc_pd(context)) != NULL);
	CHECK((cq = ibv_create_cq(context, 4, NULL, NULL, 0)) != NULL);
	CHECK((forbidden = ibv_reg_mr(pd, page, PAGE, 0)) != NULL);
	CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
}

static struct ibv_qp *make_looped_qp(void)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IBV_QPT_UC,
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_1024,
		.port_num = 1,
		.ah_attr = {.is_global = 1,
			    .port_num = 1,
			    .grh = {.sgid_index = 1, .hop_limit = 1}},
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	CHECK(qp != NULL && ibv_query_gid(pd->context, 1, 1, &attr.ah_attr.grh.dgid) == 0);
	attr.dest_qp_num = qp->qp_num;
	attr.qp_state = IBV_QPS_INIT;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ==
	      0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN) == 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
	return qp;
}

static void check_guard_catches(void)
{
	struct ibv_sge sge = {(uintptr_t)forbidden->addr, PAGE, forbidden->lkey};
	struct ibv_send_wr request = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};
	struct ibv_qp *qp = make_looped_qp();
	struct ibv_send_wr *refused;
	struct ibv_wc completion;

	CHECK(ibv_post_send(qp, &request, &refused) == 0);
	while (ibv_poll_cq(cq, 1, &completion) == 0)
		;
	CHECK(completion.status == IBV_WC_LOC_PROT_ERR);
	CHECK(ibv_destroy_qp(qp) == 0);
}

static void touch_forbidden_page(void)
{
	*(volatile char *)forbidden->addr = 1;
}

static sighandler_t handler_of(int number)
{
	struct sigaction action;

	CHECK(sigaction(number, NULL, &action) == 0);
	return action.sa_handler;
}

static void check_each_catches_its_own(void)
{
	check_guard_catches();
	CHECK(handler_of(SIGSEGV) == recover);
	is_expected = true;
	if (sigsetjmp(escape, 1) == 0) {
		touch_forbidden_page();
		errx(1, "no fault");
	}
	is_expected = false;
	check_guard_catches();
}

static void handler_before_device(void)
{
	signal(SIGSEGV, recover);
	start_device();
	check_each_catches_its_own();
}

static void handler_after_device(void)
{
	struct sigaction action = {.sa_handler = recover, .sa_flags = SA_RESTART};
	sighandler_t first = handler_of(SIGSEGV);
	sighandler_t first_for_bus = handler_of(SIGBUS);
	struct sigaction old;

	start_device();
	CHECK(sigaction(SIGSEGV, &action, &old) == 0 && old.sa_handler == first);
	check_each_catches_its_own();
	CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && (action.sa_flags & SA_RESTART));
	CHECK(handler_of(SIGBUS) == first_for_bus);
}

static void handler_by_older_calls(void)
{
	start_device();
	CHECK(signal(SIGSEGV, recover) == SIG_DFL);
	check_each_catches_its_own();
	CHECK(sigignore(SIGSEGV) == 0 && raise(SIGSEGV) == 0);
	check_guard_catches();
	CHECK(sigset(SIGSEGV, recover) == SIG_IGN);
	check_each_catches_its_own();
	CHECK(sysv_signal(SIGSEGV, recover) == recover);
	check_each_catches_its_own();
	CHECK(handler_of(SIGSEGV) == SIG_DFL);
}

static void signal_is_blocked(void)
{
	sigset_t all;

	sigfillset(&all);
	start_device();
	check_guard_catches();
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	check_guard_catches();
	sigprocmask(SIG_SETMASK, &all, NULL);
	check_guard_catches();
	sighold(SIGSEGV);
	check_guard_catches();
}

static void check_success_of(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void handler_in_children(void)
{
	pid_t child;

	handler_before_device();
	/* NOLINTBEGIN(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork): Python does this. */
	child = vfork(); /* NOLINT(bugprone-unsafe-functions,cert-msc*) */
	if (child == 0)
		_exit(signal(SIGSEGV, SIG_DFL) != recover);
	/* NOLINTEND(clang-analyzer-*.vfork, clang-analyzer-unix.Vfork) */
	check_success_of(child);
	check_each_catches_its_own();
	child = fork();
	if (child == 0) {
		start_device();
		CHECK(signal(SIGSEGV, recover) == recover);
		check_each_catches_its_own();
		_exit(0);
	}
	check_success_of(child);
}

static void no_handler(void)
{
	start_device();
	check_guard_catches();
	warnx("the guard has caught one");
	touch_forbidden_page();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{"early", handler_before_device},	 {"late", handler_after_device},
		{"older_calls", handler_by_older_calls}, {"blocked", signal_is_blocked},
		{"children", handler_in_children},	 {"unhandled", no_handler},
	};

	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++)
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			return 0;
		}
	errx(2, "no such case");
}
