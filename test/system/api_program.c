/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program on the C API, linked as a user's is. It opens a device on EAL's first port, serves its
 * telemetry, and steps it until SIGTERM.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "uroce_ethdev.h"
#include "uroce_impair.h"
#include "uroce_telemetry.h"

static volatile sig_atomic_t must_stop;

static void stop(int number)
{
	must_stop = true;
}

static void check(bool holds, const char *what)
{
	if (!holds)
		rte_exit(EXIT_FAILURE, "%s failed\n", what);
}

int main(int argc, char **argv)
{
	struct uroce_device_config config = {.name = "mine0", .addr_count = 1};
	char error[UROCE_ETHDEV_ERROR_LENGTH];
	struct uroce_device *device;
	struct uroce_impair *impair;
	struct uroce_engine *engine;

	signal(SIGTERM, stop);
	check(rte_eal_init(argc, argv) >= 0, "EAL");
	check(uroce_ethdev_open(0, &(struct uroce_ethdev_config){0}, &config.link, error) == 0,
	      error);
	check(uroce_impair_open(config.link, NULL, NULL, &impair) == 0, "the wrapper");
	config.link = uroce_impair_link(impair);
	uroce_prefix_parse("192.0.2.1/24", &config.addrs[0]);
	check(uroce_device_open(&config, &device) == 0, "the device");
	engine = uroce_device_engine(device, 0);

	check(uroce_telemetry_start(&device, 1) == 0, "the first start");
	check(uroce_telemetry_start(&device, 1) == -EBUSY, "refusing a second start");
	uroce_telemetry_stop(&engine, 1);
	check(uroce_telemetry_start(&device, 1) == 0, "starting again");
	fputs("ready\n", stderr);
	while (!must_stop)
		if (!uroce_engine_step(engine))
			usleep(100);
	uroce_telemetry_stop(&engine, 1);
	uroce_device_close(device);
	return EXIT_SUCCESS;
}
