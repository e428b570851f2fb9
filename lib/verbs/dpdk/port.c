/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/dpdk/port.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "verbs/complain.h"
#include "verbs/dpdk/plugin.h"
#include "verbs/device/device.h"
#include "wire/roce.h"
#include "verbs/device/env.h"

/* Set once EAL has had its one start, in this process or before a fork. */
static const struct port_plugin *plugin;
static bool is_inherited;
static atomic_int udp_socket = -1;
static bool can_reopen;

void port_release(void)
{
	if (udp_socket >= 0)
		close(udp_socket);
	udp_socket = -1;
}

static int bind_to(int descriptor, int family, const char *interface)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog filter = {1, &drop};
	/* As a sockaddr_in, too, this is the wildcard with that port. */
	const struct sockaddr_in6 any = {.sin6_family = family, .sin6_port = htons(ROCE_UDP_PORT)};

	setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
	if (setsockopt(descriptor, SOL_SOCKET, SO_BINDTODEVICE, interface, IF_NAMESIZE) != 0 ||
	    bind(descriptor, (const struct sockaddr *)&any, sizeof(any)) != 0)
		return -errno;
	return 0;
}

/* Returns a socket that has RoCE's port on the interface, and drops what it gets. */
static int open_udp_port(const char *interface)
{
	int family = AF_INET6;
	int descriptor = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int result;

	if (descriptor < 0 && errno == EAFNOSUPPORT)
		descriptor = socket(family = AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (descriptor < 0)
		return -errno;
	result = bind_to(descriptor, family, interface);
	if (result == 0)
		return descriptor;
	close(descriptor);
	return result;
}

/* The kernel sees our packets too. With a socket for them, it sends no ICMP error. */
static int hold_udp_port(const char *interface)
{
	int result = open_udp_port(interface);

	if (result == -EADDRINUSE)
		return complain(
			-EBUSY,
			"UDP port %d on %s is in use, by another process or by rxe: --iface "
			"takes one process for each interface",
			ROCE_UDP_PORT, interface);
	if (result < 0)
		return complain(result, "can't hold UDP port %d on %s: %s", ROCE_UDP_PORT,
				interface, strerror(-result));
	udp_socket = result;
	return 0;
}

bool port_is_taken(void)
{
	int result;

	if (getenv(ENV_IFACE) == NULL || udp_socket >= 0 || site_get() == NULL)
		return false;
	result = open_udp_port(site_get()->interface);
	if (result >= 0)
		close(result);
	return result == -EADDRINUSE;
}

static void await_engine(void)
{
	runtime_hold();
	runtime_leave();
}

static int start_plugin(const char *options, const struct site *site, struct uroce_link **link)
{
	char error[PORT_ERROR_LENGTH];
	Dl_info self;
	int result = -ENODEV;

	dladdr(&plugin, &self);
	if (plugin == NULL)
		plugin = port_plugin_load(dirname(strdupa(self.dli_fname)), error);
	if (plugin != NULL)
		result = plugin->open(options, site, await_engine, link, error);
	return result < 0 ? complain(result, "%s", error) : 0;
}

int port_open(const struct site *site, struct uroce_link **link)
{
	const char *options = getenv(ENV_EAL);
	int result;

	if (is_inherited)
		return complain(-EBUSY,
				"the child of a fork can't use its parent's DPDK port: fork "
				"before using the device, or use the local device");
	if (plugin != NULL && !can_reopen)
		return complain(-ENODEV, "the port did not start, or its descriptors were closed, "
					 "and DPDK can't try again");
	result = options == NULL ? hold_udp_port(site->interface) : 0;
	if (result == 0)
		result = start_plugin(options, site, link);
	if (result < 0)
		port_release();
	can_reopen |= result == 0 && options == NULL;
	return result;
}

void port_leave(void)
{
	plugin->leave();
}

void port_atfork_child(void)
{
	is_inherited = plugin != NULL;
	port_release();
}
