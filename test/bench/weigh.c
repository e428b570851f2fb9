/* SPDX-License-Identifier: BSD-3-Clause */
/* weigh COUNT DEPTH: the resident bytes that each connected RC QP adds, through the C API. */
#include <rte_common.h>
#include <rte_eal.h>
#include <uroce.h>
#include <uroce_ethdev.h>

#include "resident.h"

#define MUST(call) ((call) >= 0 ? (void)0 : errx(1, "%s failed", #call))

static struct uroce_device *open_device(void)
{
	char *options[] = {"weigh",	     "--no-pci", "--no-huge",	       "--no-shconf",
			   "--no-telemetry", "-m256",	 "--log-level=warning"};
	struct uroce_device_config config = {.name = "weigh", .addr_count = 1};
	char error[UROCE_ETHDEV_ERROR_LENGTH];
	struct uroce_device *device;
	uint16_t ports[2];

	MUST(rte_eal_init(RTE_DIM(options), options));
	MUST(uroce_ethdev_create_pair(&(struct uroce_ethdev_config){0}, ports));
	MUST(uroce_ethdev_open(ports[0], &(struct uroce_ethdev_config){0}, &config.link, error));
	MUST(uroce_prefix_parse("192.0.2.1/24", &config.addrs[0]));
	MUST(uroce_device_open(&config, &device));
	return device;
}

static void add_qp(struct uroce_pd *pd, struct uroce_cq *cq, uint16_t depth)
{
	struct uroce_qp_init init = {.send_cq = cq,
				     .recv_cq = cq,
				     .max_send_wr = depth,
				     .max_recv_wr = depth,
				     .max_send_sge = 1,
				     .max_recv_sge = 1};
	struct uroce_qp_attr attr = {.mtu = 1024, .max_dest_rd_atomic = depth};
	struct uroce_qp *qp;

	MUST(uroce_qp_create(pd, &init, &qp));
	MUST(uroce_addr_parse("192.0.2.2", &attr.peer));
	attr.peer_qpn = uroce_qp_number(qp);
	MUST(uroce_qp_connect(qp, &attr));
}

int main(int argc, char **argv)
{
	unsigned long count, depth;
	struct uroce_device *device;
	struct uroce_pd *pd;
	struct uroce_cq *cq;
	double before;

	if (argc != 3)
		errx(2, "usage: COUNT DEPTH");
	count = strtoul(argv[1], NULL, 0);
	depth = strtoul(argv[2], NULL, 0);
	device = open_device();
	MUST(uroce_pd_create(device, &pd));
	MUST(uroce_cq_create(uroce_device_engine(device, 0), 1, &cq));
	/* The first QP pays for the memory that all QPs share. */
	add_qp(pd, cq, depth);
	before = resident_bytes();
	for (unsigned long i = 0; i < count; i++)
		add_qp(pd, cq, depth);
	printf("%g\n", (resident_bytes() - before) / (double)count);
	return 0;
}
