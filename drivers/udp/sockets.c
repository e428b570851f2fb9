/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens the sockets, with the options that make their packets RoCEv2. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "udp.h"

/* The kernel doubles this, and lowers it to net.core.rmem_max or wmem_max. */
#define WANTED_BUFFER_BYTES (4 << 20)
#define SOURCE_PORT_TRIES 64

/* An option with its level and name for IPv4, and then for IPv6. A name of 0 leaves it out. */
struct option {
	int names[2][2];
	int value;
};

#define FOR_BOTH(level, name) .names[0] = {level, name}, .names[1] = {level, name}

static const struct option receiver_options[] = {
	{FOR_BOTH(SOL_SOCKET, SO_RCVBUF), .value = WANTED_BUFFER_BYTES},
	{FOR_BOTH(SOL_UDP, UDP_GRO), .value = 1},
	{{{SOL_IP, IP_RECVTOS}, {SOL_IPV6, IPV6_RECVTCLASS}}, 1},
	{{{SOL_IP, IP_RECVTTL}, {SOL_IPV6, IPV6_RECVHOPLIMIT}}, 1},
	/* Otherwise a group's socket would get the group's packets from every interface. */
	{{{SOL_IP, IP_MULTICAST_ALL}, {SOL_IPV6, IPV6_MULTICAST_ALL}}, 0},
	/* Adapters and rxe send no UDP checksum, even over IPv6. */
	{{{0}, {SOL_UDP, UDP_NO_CHECK6_RX}}, 1},
};

static const struct option sender_options[] = {
	{FOR_BOTH(SOL_SOCKET, SO_SNDBUF), .value = WANTED_BUFFER_BYTES},
	/* RoCE forbids fragments. This also makes an unconnected socket's IPv4 ids start at 0. */
	{{{SOL_IP, IP_MTU_DISCOVER}, {SOL_IPV6, IPV6_MTU_DISCOVER}}, IP_PMTUDISC_DO},
	{{{SOL_IP, IP_RECVERR}, {SOL_IPV6, IPV6_RECVERR}}, 1},
};

static int set_option(int socket, int level, int name, int value)
{
	return setsockopt(socket, level, name, &value, sizeof(value)) == 0 ? 0 : -errno;
}

static int open_socket(const struct uroce_addr *addr, const struct option *options, size_t count)
{
	bool is_v6 = !addr_is_ipv4(addr);
	int udp = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error = 0;

	if (udp < 0)
		return -errno;
	/* A new IPv6 address could not be bound until duplicate address detection has ended. */
	if (is_v6)
		error = set_option(udp, SOL_IP, IP_FREEBIND, 1);
	for (size_t i = 0; i < count && error == 0; i++)
		if (options[i].names[is_v6][1] != 0)
			error = set_option(udp, options[i].names[is_v6][0],
					   options[i].names[is_v6][1], options[i].value);
	if (error == 0)
		return udp;
	close(udp);
	return error;
}

static int bind_port(int socket, const struct udp *udp, const struct uroce_addr *addr,
		     uint16_t port)
{
	union socket_address address = addr_to_socket(addr, port, udp->host.ifindex);

	return bind(socket, &address.any, sizeof(address)) == 0 ? 0 : -errno;
}

int port_check_free(const struct udp *udp, const struct uroce_addr *addr)
{
	int probe = open_socket(addr, NULL, 0);
	int error;

	if (probe < 0)
		return probe;
	error = bind_port(probe, udp, addr, ROCE_UDP_PORT);
	close(probe);
	return error;
}

int receiver_open(struct receiver *receiver, const struct udp *udp, int epoll)
{
	int socket = open_socket(&receiver->addr, receiver_options, RTE_DIM(receiver_options));
	int error = 0;

	if (socket < 0)
		return socket;
	/* Each socket of a group gets a copy. At a unicast address, only one gets it. */
	if (uroce_addr_is_multicast(&receiver->addr))
		error = set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
	else if (udp->config.proc_slot != 0 || udp->config.engines > 1)
		error = set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
	if (error == 0)
		error = bind_port(socket, udp, &receiver->addr, ROCE_UDP_PORT);
	if (error == 0 && epoll_ctl(epoll, EPOLL_CTL_ADD, socket,
				    &(struct epoll_event){EPOLLIN, {.ptr = receiver}}) != 0)
		error = -errno;
	if (error != 0)
		close(socket);
	else
		receiver->socket = socket;
	return error;
}

void receiver_close(struct receiver *receiver)
{
	if (receiver->socket >= 0)
		close(receiver->socket);
	receiver->socket = -1;
}

static uint32_t read_meminfo(const struct receiver *receiver, unsigned int field)
{
	uint32_t values[SK_MEMINFO_VARS] = {0};

	getsockopt(receiver->socket, SOL_SOCKET, SO_MEMINFO, values, &(socklen_t){sizeof(values)});
	return values[field];
}

uint32_t receiver_take_drops(struct receiver *receiver)
{
	uint32_t before = receiver->seen_drops;

	receiver->seen_drops = read_meminfo(receiver, SK_MEMINFO_DROPS) ?: before;
	return receiver->seen_drops - before;
}

uint32_t receiver_buffer_size(const struct receiver *receiver)
{
	return read_meminfo(receiver, SK_MEMINFO_RCVBUF);
}

/* Datagrams to the source port would take the room that the socket's errors need. */
static int refuse_datagrams(int socket)
{
	struct sock_filter refuse = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog program = {1, &refuse};

	if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) != 0)
		return -errno;
	return 0;
}

int sender_open(struct sender *sender, const struct udp *udp, const struct uroce_addr *addr)
{
	int socket = open_socket(addr, sender_options, RTE_DIM(sender_options));
	int error = -EADDRINUSE;
	uint16_t port = 0;

	if (socket < 0)
		return socket;
	for (unsigned int i = 0; i < SOURCE_PORT_TRIES && error == -EADDRINUSE; i++) {
		port = ROCE_MIN_SOURCE_PORT | arc4random();
		error = bind_port(socket, udp, addr, port);
	}
	if (error == 0)
		error = refuse_datagrams(socket);
	/* IPv4 takes a group's interface from the source address. */
	if (error == 0 && !addr_is_ipv4(addr))
		error = set_option(socket, SOL_IPV6, IPV6_MULTICAST_IF, (int)udp->host.ifindex);
	if (error != 0)
		close(socket);
	else
		*sender = (struct sender){.socket = socket, .port = rte_cpu_to_be_16(port)};
	return error;
}

void sender_set_marks(struct sender *sender, bool is_v6, struct ip_marks marks)
{
	int level = is_v6 ? SOL_IPV6 : SOL_IP;
	int saved_errno = errno;

	if (set_option(sender->socket, level, is_v6 ? IPV6_TCLASS : IP_TOS, marks.traffic_class) ==
		    0 &&
	    set_option(sender->socket, level, is_v6 ? IPV6_UNICAST_HOPS : IP_TTL,
		       marks.hop_limit) == 0)
		sender->marks = marks;
	else
		sender->marks = (struct ip_marks){0};
	errno = saved_errno;
}

void sender_close(struct sender *sender)
{
	if (sender->socket >= 0)
		close(sender->socket);
	sender->socket = -1;
}
