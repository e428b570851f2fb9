/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/device/link.h"

#include <stdlib.h>
#include <string.h>

#include "base/mapping.h"
#include "base/message.h"
#include "device/settings.h"
#include "shared_impairment.h"
#include "verbs/device/env.h"
#include "verbs/dpdk/port.h"
#include "verbs/monitor/capture_file.h"
#include "verbs/monitor/traffic_flag.h"

static void warn_of_absent_peer(uint32_t qpn)
{
	static bool has_warned;

	if (has_warned)
		return;
	has_warned = true;
	message_print(DEVICE_NAME,
		      "no process of this device has QP %u. It has ended, or "
		      "is " UROCE_LOCAL_ABSENT_PEER_HINT ". Check the user and UROCE_RUNTIME_DIR",
		      qpn);
}

static void print_report(const char *text, void *dev)
{
	message_print(((const struct verbs_device *)dev)->config.name, "%s", text);
}

static int open_driver(struct verbs_device *dev)
{
	/* The caller's stack may be small. The startup lock protects this buffer. */
	static char error[LINK_ERROR_LENGTH];
	const struct link_driver *driver = dev->config.driver;
	const struct link_config config = {.host = &dev->config.host,
					   .report = print_report,
					   .context = dev,
					   .via = dev_config_via(&dev->config),
					   .shared_port = &dev->config.port};
	int result;

	if (driver->needs_eal)
		return dpdk_port_open(dev);
	result = driver->open(&config, &dev->links, error);
	if (result < 0)
		return device_fail(dev, result, "%s", error);
	if (dev->links.local != NULL)
		uroce_local_on_absent_peer(dev->links.local, warn_of_absent_peer);
	return 0;
}

static int start_impairing(struct verbs_device *dev, const char *spec)
{
	struct uroce_impair_settings settings;
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_impairment(spec, &settings, error) < 0)
		return device_fail(dev, -EINVAL, "--impair: %s", error);
	if (dev->links.rundir == NULL)
		return uroce_impair_set(dev->links.wrappers.impair, &settings);
	return shared_impairment_override(dev->core, dev->links.wrappers.impair, &settings,
					  strtoul(getenv(ENV_IMPAIR_KEY) ?: "0", NULL, 10));
}

static int add_wrappers(struct verbs_device *dev)
{
	const char *capture_file = getenv(ENV_CAPTURE);
	const char *flag_file = getenv(ENV_TRAFFIC_FLAG);
	int result = link_stack_wrap(&dev->links);

	if (result < 0)
		return device_fail(dev, result, "can't set the link up: %s",
				   mapping_explain(result));
	if (flag_file != NULL) {
		/* A process that outlives uroce-run, or can't see the file, must still run. */
		result = traffic_flag_wrap(&dev->links.link, flag_file);
		if (result < 0)
			control_say(dev->config.name,
				    "--require-traffic won't count this process: '%s': %s",
				    flag_file, strerror(-result));
	}
	if (capture_file != NULL)
		return capture_file_start(dev, capture_file);
	return 0;
}

int device_link_open(struct verbs_device *dev)
{
	int result = open_driver(dev);

	if (result == 0)
		result = add_wrappers(dev);
	if (result != 0)
		device_link_close(dev);
	return result;
}

static int start_bottleneck(struct verbs_device *dev, const char *spec)
{
	struct bottleneck_settings settings;
	char error[CONTROL_STRING_LENGTH];

	if (control_parse_bottleneck(spec, &settings, error) < 0)
		return device_fail(dev, -EINVAL, "--bottleneck: %s", error);
	return device_set_temporary_bottleneck(dev->core, settings);
}

int device_link_apply_settings(struct verbs_device *dev)
{
	const char *bottleneck = getenv(ENV_BOTTLENECK);
	const char *impairment = getenv(ENV_IMPAIR);
	int result = impairment != NULL ? start_impairing(dev, impairment) : 0;

	if (result == 0 && dev->links.rundir != NULL)
		result = shared_impairment_follow(dev->core, dev->links.wrappers.impair);
	if (result == 0 && bottleneck != NULL)
		result = start_bottleneck(dev, bottleneck);
	return result;
}

void device_link_close(struct verbs_device *dev)
{
	link_stack_close(&dev->links);
	if (dev->config.driver->needs_eal)
		dpdk_port_release();
}

void device_link_at_exit(struct verbs_device *dev)
{
	if (dev->links.local != NULL)
		uroce_local_leave(dev->links.local);
	if (dev->config.driver->needs_eal)
		dpdk_port_at_exit();
}
