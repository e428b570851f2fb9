/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/dpdk/port.h"

#include <dlfcn.h>
#include <libgen.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs/device/env.h"
#include "verbs/dpdk/plugin.h"
#include "wire/roce.h"

static struct {
	struct verbs_device *dev;
	const struct port_plugin *plugin; /* set once EAL has had its one start */
	bool started_in_parent;		  /* of a fork */
	bool can_reopen;
	atomic_int udp_socket;
} port = {.udp_socket = -1};

void dpdk_port_release(void)
{
	if (port.udp_socket >= 0)
		close(port.udp_socket);
	port.udp_socket = -1;
}

static int bind_roce_port(int udp, int family, const char *interface)
{
	struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog filter = {1, &drop_all};
	/* Read as a sockaddr_in, this is also the wildcard address with that port. */
	const struct sockaddr_in6 any = {.sin6_family = family, .sin6_port = htons(ROCE_UDP_PORT)};

	setsockopt(udp, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	setsockopt(udp, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
	if (setsockopt(udp, SOL_SOCKET, SO_BINDTODEVICE, interface, IF_NAMESIZE) != 0 ||
	    bind(udp, (const struct sockaddr *)&any, sizeof(any)) != 0)
		return -errno;
	return 0;
}

/* Returns a socket that is bound to RoCE's UDP port on the interface, and drops all it gets. */
static int open_udp_socket(const char *interface)
{
	int family = AF_INET6;
	int udp = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int error;

	if (udp < 0 && errno == EAFNOSUPPORT) {
		family = AF_INET;
		udp = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	}
	if (udp < 0)
		return -errno;
	error = bind_roce_port(udp, family, interface);
	if (error != 0) {
		close(udp);
		return error;
	}
	return udp;
}

/* The kernel sees our packets too. Without a socket for them, it would answer with ICMP errors. */
static int reserve_udp_port(const struct verbs_device *dev)
{
	const char *interface = dev->config.interface;
	int udp = open_udp_socket(interface);

	if (udp == -EADDRINUSE)
		return device_fail(
			dev, -EBUSY,
			"UDP port %d on %s is in use, by another process or by rxe: --iface "
			"takes one process for each interface",
			ROCE_UDP_PORT, interface);
	if (udp < 0)
		return device_fail(dev, udp, "can't bind UDP port %d on %s: %s", ROCE_UDP_PORT,
				   interface, strerror(-udp));
	port.udp_socket = udp;
	return 0;
}

bool dpdk_port_is_taken(const struct dev_config *config)
{
	int udp;

	if (!config->runs_on_interface || port.udp_socket >= 0)
		return false;
	udp = open_udp_socket(config->interface);
	if (udp >= 0)
		close(udp);
	return udp == -EADDRINUSE;
}

static void wait_for_step_to_end(void)
{
	device_enter(port.dev);
	device_leave(port.dev);
}

static int open_through_plugin(struct verbs_device *dev)
{
	/* The caller's stack may be small. The startup lock protects this buffer. */
	static char error[PORT_ERROR_LENGTH];
	Dl_info library;
	int result;

	if (port.plugin == NULL) {
		dladdr(&port, &library);
		port.plugin = port_plugin_load(dirname(strdupa(library.dli_fname)), error);
	}
	if (port.plugin == NULL)
		return device_fail(dev, -ENODEV, "%s", error);
	port.dev = dev;
	result = port.plugin->open(getenv(ENV_EAL), &dev->config, wait_for_step_to_end, &dev->links,
				   error);
	if (result < 0)
		return device_fail(dev, result, "%s", error);
	return 0;
}

int dpdk_port_open(struct verbs_device *dev)
{
	int result = 0;

	if (port.started_in_parent)
		return device_fail(dev, -EBUSY,
				   "the child of a fork can't use its parent's DPDK port: fork "
				   "before using the device, or use the local device");
	if (port.plugin != NULL && !port.can_reopen)
		return device_fail(dev, -ENODEV,
				   "the port did not start, or its descriptors were closed, "
				   "and DPDK can't try again");
	if (dev->config.runs_on_interface)
		result = reserve_udp_port(dev);
	if (result == 0)
		result = open_through_plugin(dev);
	if (result == 0 && dev->config.runs_on_interface)
		port.can_reopen = true;
	return result;
}

void dpdk_port_at_exit(void)
{
	port.plugin->at_exit();
}

void dpdk_port_atfork_child(void)
{
	port.started_in_parent = port.plugin != NULL;
	dpdk_port_release();
}
