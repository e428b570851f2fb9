/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Names the cause when packets don't reach a peer, once for each cause. An ICMP error is normal
 * after a peer has ended, so it is only remembered, until the device finds that peer silent.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

#include <linux/errqueue.h>

#include "udp.h"

#define MAX_ERRORS_AT_ONCE 64

/* The first row is for silence with no error, and the last for any other error. */
static const struct cause {
	int error;
	const char *clause;
	const char *advice;
} causes[] = {
	{0, "a firewall may drop UDP port 4791",
	 "Let that port in at both ends, and check that the peer runs and its link is up"},
	{ECONNREFUSED, "its UDP port 4791 is closed or firewalled",
	 "Start the peer with --net, and let that port through its firewall"},
	{EHOSTUNREACH, "it is down, or a firewall rejects port 4791",
	 "Check the address, and let UDP port 4791 through"},
	{EACCES, "a firewall or a route rejects UDP port 4791", "Let that port through"},
	{EPERM, "this host's firewall drops UDP port 4791", "Let that port out"},
	{ENETUNREACH, "there is no route to it", "Check the routes, and that the interface is up"},
	{EINVAL, "our address has no route to it", "A loopback address reaches only this host"},
	{EMSGSIZE, "the route's MTU is too small", "Give the QPs a smaller MTU, or use --mtu"},
	{-1, "the kernel refuses to send to it", "Check the interface and its addresses"},
};

static const struct cause *cause_of(int error)
{
	const struct cause *cause = causes;

	while (cause->error != error && cause->error != -1)
		cause++;
	return cause;
}

/* With the mutex. */
static void report_once(struct udp *udp, const struct uroce_addr *peer, const struct cause *cause)
{
	unsigned int bit = 1U << (cause - causes);
	char text[UROCE_LINK_ERROR_LENGTH];

	if ((udp->reported_causes & bit) || udp->config.report == NULL)
		return;
	udp->reported_causes |= bit;
	snprintf(text, sizeof(text), "can't reach %s: %s. %s", ADDR_TEXT(peer), cause->clause,
		 cause->advice);
	udp->config.report(text, udp->config.context);
}

/* With the mutex. Returns the peer's entry in `recent_errors`, or RECENT_ERRORS. */
static unsigned int find_error(const struct udp *udp, const struct uroce_addr *peer)
{
	unsigned int i = 0;

	while (i < RECENT_ERRORS && !uroce_addr_equal(&udp->recent_errors[i].peer, peer))
		i++;
	return i;
}

static void remember(struct udp *udp, const struct uroce_addr *peer, int error, bool is_certain)
{
	unsigned int i;

	pthread_mutex_lock(&udp->mutex);
	i = find_error(udp, peer);
	if (i == RECENT_ERRORS)
		i = udp->next_error++ % RECENT_ERRORS;
	udp->recent_errors[i].peer = *peer;
	udp->recent_errors[i].error = error;
	if (is_certain)
		report_once(udp, peer, cause_of(error));
	pthread_mutex_unlock(&udp->mutex);
}

bool reports_take_icmp(struct udp *udp, const struct sender *sender)
{
	bool found = false;

	for (unsigned int i = 0; i < MAX_ERRORS_AT_ONCE; i++) {
		union {
			struct cmsghdr header;
			uint8_t bytes[CMSG_SPACE(sizeof(struct sock_extended_err) +
						 sizeof(union socket_address))];
		} control = {0};
		const struct sock_extended_err *error = (void *)CMSG_DATA(&control.header);
		union socket_address to = {0};
		struct msghdr message = {.msg_name = &to,
					 .msg_namelen = sizeof(to),
					 .msg_control = &control,
					 .msg_controllen = sizeof(control)};
		struct uroce_addr peer;

		if (raw_syscall(SYS_recvmsg, sender->socket, (long)&message, MSG_ERRQUEUE) < 0)
			break;
		if (error->ee_origin != SO_EE_ORIGIN_ICMP && error->ee_origin != SO_EE_ORIGIN_ICMP6)
			continue;
		peer = addr_of_socket(&to.any);
		remember(udp, &peer, (int)error->ee_errno, false);
		found = true;
	}
	return found;
}

void reports_send_failed(struct udp *udp, const struct uroce_addr *peer, int error)
{
	/* A full queue of the interface's is ordinary loss. */
	if (error != ENOBUFS && error != ENOMEM && error != EINTR)
		remember(udp, peer, error, true);
}

const char *reports_explain_silence(struct uroce_link_host_stack *stack,
				    const struct uroce_addr *peer)
{
	struct udp *udp = container_of(stack, struct udp, stack);
	const struct cause *cause;
	unsigned int i;

	pthread_mutex_lock(&udp->mutex);
	i = find_error(udp, peer);
	cause = cause_of(i < RECENT_ERRORS ? udp->recent_errors[i].error : 0);
	report_once(udp, peer, cause);
	pthread_mutex_unlock(&udp->mutex);
	return cause->clause;
}
