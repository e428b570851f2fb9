/* SPDX-License-Identifier: BSD-3-Clause */
/* A verbs program for the tests of uroce-run. It takes the steps that its arguments name. */
#include <err.h>
#include <getopt.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#ifdef OWN_DPDK
#include <rte_ethdev.h>
#endif

#define check(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))
#define GRH_BYTES 40
#define TIMEOUT_SECONDS 20
#define QKEY 7

static struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context;

	check(list != NULL && list[0] != NULL);
	check((context = ibv_open_device(list[0])) != NULL);
	ibv_free_device_list(list);
	return context;
}

static struct ibv_qp *ready_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	check(qp != NULL);
	check(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0);
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == 0);
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) == 0);
	return qp;
}

static void send_to_self(struct ibv_qp *qp, struct ibv_ah *ah, struct ibv_mr *mr)
{
	struct ibv_sge all = {(uintptr_t)mr->addr, mr->length, mr->lkey};
	struct ibv_sge text = {(uintptr_t)mr->addr, sizeof("hello"), mr->lkey};
	struct ibv_recv_wr receive = {.sg_list = &all, .num_sge = 1}, *bad_receive;
	struct ibv_send_wr *bad_send, send = {
					      .sg_list = &text,
					      .num_sge = 1,
					      .opcode = IBV_WR_SEND,
					      .wr.ud = {ah, qp->qp_num, QKEY},
				      };
	time_t deadline = time(NULL) + TIMEOUT_SECONDS;
	struct ibv_wc completion;

	check(ibv_post_recv(qp, &receive, &bad_receive) == 0);
	check(ibv_post_send(qp, &send, &bad_send) == 0);
	while (ibv_poll_cq(qp->recv_cq, 1, &completion) == 0)
		check(time(NULL) < deadline);
	check(completion.status == IBV_WC_SUCCESS);
	check(strcmp((char *)mr->addr + GRH_BYTES, "hello") == 0);
}

/* Opens the device, sends one datagram to the same QP, and closes the device. */
static void send_one(void)
{
	struct ibv_ah_attr to = {.grh = {.sgid_index = 1}, .is_global = 1, .port_num = 1};
	struct ibv_context *context = open_device();
	char buffer[2 * GRH_BYTES] = "hello";
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah;

	check((pd = ibv_alloc_pd(context)) != NULL);
	check((cq = ibv_create_cq(context, 2, NULL, NULL, 0)) != NULL);
	check((mr = ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE)) != NULL);
	check(ibv_query_gid(context, 1, 1, &to.grh.dgid) == 0);
	check((ah = ibv_create_ah(pd, &to)) != NULL);
	qp = ready_qp(pd, cq);
	send_to_self(qp, ah, mr);
	check(ibv_destroy_qp(qp) == 0 && ibv_destroy_ah(ah) == 0 && ibv_dereg_mr(mr) == 0);
	check(ibv_destroy_cq(cq) == 0 && ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
}

static void leave_an_event_unread(void)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
	struct ibv_context *context = open_device();
	static struct ibv_qp *volatile qp;

	qp = ready_qp(ibv_alloc_pd(context), ibv_create_cq(context, 2, NULL, NULL, 0));
	check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY) == 0);
	check(poll(&(struct pollfd){context->async_fd, POLLIN, 0}, 1, -1) == 1);
}

/* Starts the device, and sends nothing. */
static void start_device(void)
{
	check(ibv_alloc_pd(open_device()) != NULL);
}

/* The child takes the remaining steps. */
static void fork_child(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		return;
	check(waitpid(child, &status, 0) == child && WIFEXITED(status));
	exit(WEXITSTATUS(status));
}

/* Waits until standard input ends. */
static void pause_here(void)
{
	printf("paused %d\n", getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
}

/* Prints what a library has no business changing. */
static void show_state(void)
{
	cpu_set_t cpus;
	sigset_t blocked;

	check(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	printf("%d CPUs, getopt %d %d %d, signals ", CPU_COUNT(&cpus), optind, opterr, optopt);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action = {0};

		sigaction(number, NULL, &action);
		printf("%d", 2 * sigismember(&blocked, number) + (action.sa_handler != SIG_DFL));
	}
	puts("");
}

static void set_getopt(void)
{
	optind = 5;
	opterr = 0;
	optopt = 'x';
}

static void leave_at_once(void)
{
	_exit(EXIT_SUCCESS);
}

static void become_echo(void)
{
	check(execlp("echo", "echo", "a", "b", NULL) == 0);
}

static void become_env(void)
{
	check(execle("/usr/bin/env", "env", NULL, (const char *[]){"A=b", NULL}) == 0);
}

static void lock_memory(void)
{
	check(mlockall(MCL_FUTURE) == 0);
}

static void *send_late(void *unused)
{
	usleep(100000);
	send_one();
	puts("sent");
	return NULL;
}

static void leave_to_a_thread(void)
{
	pthread_t thread;

	check(pthread_create(&thread, NULL, send_late, NULL) == 0);
	pthread_exit(NULL);
}

/* Both sides of a fork use and destroy the same objects. The child takes the remaining steps. */
static void share_objects_with_child(void)
{
	struct ibv_context *context = open_device();
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	pid_t child = fork();
	struct ibv_mr *mr;
	int status;

	check((mr = ibv_reg_mr(pd, &status, sizeof(status), 0)) != NULL && ibv_dereg_mr(mr) == 0);
	check(ibv_destroy_cq(cq) == 0 && ibv_dealloc_pd(pd) == 0 && ibv_close_device(context) == 0);
	if (child == 0)
		return;
	check(waitpid(child, &status, 0) == child && WIFEXITED(status));
	exit(WEXITSTATUS(status));
}

#ifdef OWN_DPDK
/* Prints the ports of the program's own DPDK. The first call starts EAL. */
static void use_own_dpdk(void)
{
	static char *words[] = {"own",	       "--no-pci",	 "--no-huge",	    "-m64",
				"--no-shconf", "--no-telemetry", "--vdev=net_null7"};
	char name[RTE_ETH_NAME_MAX_LEN];
	static bool started;
	uint16_t port;

	check(started || rte_eal_init(RTE_DIM(words), words) >= 0);
	started = true;
	RTE_ETH_FOREACH_DEV (port) {
		check(rte_eth_dev_get_name_by_port(port, name) == 0);
		puts(name);
	}
}
#endif

static const struct step {
	const char *name;
	void (*run)(void);
} steps[] = {
	{"send", send_one},
	{"start", start_device},
	{"fork", fork_child},
	{"pause", pause_here},
	{"state", show_state},
	{"getopt", set_getopt},
	{"_exit", leave_at_once},
	{"execlp", become_echo},
	{"execle", become_env},
	{"mlockall", lock_memory},
	{"pthread_exit", leave_to_a_thread},
	{"bequeath", share_objects_with_child},
	{"event", leave_an_event_unread},
#ifdef OWN_DPDK
	{"dpdk", use_own_dpdk},
#endif
	{0},
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const struct step *step = steps;

		while (step->name != NULL && strcmp(step->name, argv[i]) != 0)
			step++;
		check(step->name != NULL);
		step->run();
	}
	return EXIT_SUCCESS;
}
