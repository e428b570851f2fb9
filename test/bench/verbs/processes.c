/* SPDX-License-Identifier: BSD-3-Clause */
/* What the jobs with many processes or threads share. Nothing here is pinned to a CPU. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench.h"

#define WARM_UP_US 50000

void *allocate_shared(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

bool fork_worker(void)
{
	pid_t child = fork();

	MUST(child >= 0);
	if (child == 0)
		MUST(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	return child == 0;
}

void await_count(const atomic_size_t *count, size_t wanted)
{
	while (*count < wanted)
		usleep(1000);
}

void tcp_pair(int sockets[2])
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	MUST(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0);
	MUST(listen(listener, 1) == 0);
	MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) ==
	     0);
	sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
	MUST(connect(sockets[0], (struct sockaddr *)&address, sizeof(address)) == 0);
	sockets[1] = accept(listener, NULL, NULL);
	close(listener);
	for (int i = 0; i < 2; i++)
		MUST(setsockopt(sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

void post_request(struct ibv_qp *qp, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		  const struct target *target, unsigned int flags, uint64_t id)
{
	struct ibv_send_wr *bad;
	struct ibv_send_wr wr = {
		.wr_id = id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = flags,
		.wr.rdma = {target->addr, target->key},
	};

	MUST(ibv_post_send(qp, &wr, &bad) == 0);
}

struct rates sample_rates(const struct tally *tallies, size_t count)
{
	struct rates rates = {.least = 1e300};
	size_t before[count];
	double seconds;

	usleep(WARM_UP_US);
	seconds = -now();
	for (size_t i = 0; i < count; i++)
		before[i] = tallies[i].done;
	usleep(parameter("ms") * 1000);
	seconds += now();
	for (size_t i = 0; i < count; i++) {
		double rate = (double)(tallies[i].done - before[i]) / seconds;

		rates.total += rate;
		rates.least = rate < rates.least ? rate : rates.least;
		rates.most = rate > rates.most ? rate : rates.most;
	}
	MUST(rates.total > 0);
	return rates;
}
