/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device lacks: rsockets, and enhanced connection establishment. */
#include <rdma/rsocket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

#define LACKS(declaration)                                                                         \
	declaration                                                                                \
	{                                                                                          \
		return fail_with_minus_one(-EOPNOTSUPP);                                           \
	}

/* clang-format off */
LACKS(int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece))
LACKS(int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece))

LACKS(int rsocket(int domain, int type, int protocol))
LACKS(int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen))
LACKS(int rlisten(int socket, int backlog))
LACKS(int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen))
LACKS(int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen))
LACKS(int rshutdown(int socket, int how))
LACKS(ssize_t rrecv(int socket, void *buf, size_t len, int flags))
LACKS(ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
      socklen_t *addrlen))
LACKS(ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags))
LACKS(ssize_t rsend(int socket, const void *buf, size_t len, int flags))
LACKS(ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
      const struct sockaddr *dest_addr, socklen_t addrlen))
LACKS(ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags))
LACKS(ssize_t rread(int socket, void *buf, size_t count))
LACKS(ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt))
LACKS(ssize_t rwrite(int socket, const void *buf, size_t count))
LACKS(ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt))
LACKS(int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen))
LACKS(int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen))
LACKS(int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen))
LACKS(int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen))
LACKS(int rfcntl(int socket, int cmd, ...))
LACKS(off_t riomap(int socket, void *buf, size_t len, int prot, int flags, off_t offset))
LACKS(int riounmap(int socket, void *buf, size_t len))
LACKS(size_t riowrite(int socket, const void *buf, size_t count, off_t offset, int flags))
/* clang-format on */

/*
 * The rest also take ordinary descriptors, and there are no others. librspreload's close and epoll
 * calls lead here, so these must not call those.
 */
int rclose(int socket)
{
	struct epoll_event event;

	/* Of those, it closes only what repoll_create makes. */
	if (syscall(SYS_epoll_pwait, socket, &event, 1, 0, NULL, 0) < 0)
		return fail_with_minus_one(-EOPNOTSUPP);
	return (int)syscall(SYS_close, socket);
}

int rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	return poll(fds, nfds, timeout);
}

int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	return select(nfds, readfds, writefds, exceptfds, timeout);
}

int rsocket_epoll_create(int flags)
{
	return (int)syscall(SYS_epoll_create1, flags);
}

int rsocket_epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	return (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
}

int rsocket_epoll_wait(int epfd, struct epoll_event *events, int room, int timeout)
{
	return epoll_pwait(epfd, events, room, timeout, NULL);
}
