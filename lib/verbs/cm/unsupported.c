/* SPDX-License-Identifier: BSD-3-Clause */
/* The unsupported calls of librdmacm: rsockets, and enhanced connection establishment. */
#include <rdma/rsocket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

#define UNSUPPORTED(declaration)                                                                   \
	declaration                                                                                \
	{                                                                                          \
		return fail_with_minus_one(-EOPNOTSUPP);                                           \
	}

/* clang-format off */
UNSUPPORTED(int rdma_set_local_ece(struct rdma_cm_id *id, struct ibv_ece *ece))
UNSUPPORTED(int rdma_get_remote_ece(struct rdma_cm_id *id, struct ibv_ece *ece))

UNSUPPORTED(int rsocket(int domain, int type, int protocol))
UNSUPPORTED(int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen))
UNSUPPORTED(int rlisten(int socket, int backlog))
UNSUPPORTED(int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen))
UNSUPPORTED(int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen))
UNSUPPORTED(int rshutdown(int socket, int how))
UNSUPPORTED(ssize_t rrecv(int socket, void *buf, size_t len, int flags))
UNSUPPORTED(ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
      socklen_t *addrlen))
UNSUPPORTED(ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags))
UNSUPPORTED(ssize_t rsend(int socket, const void *buf, size_t len, int flags))
UNSUPPORTED(ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
      const struct sockaddr *dest_addr, socklen_t addrlen))
UNSUPPORTED(ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags))
UNSUPPORTED(ssize_t rread(int socket, void *buf, size_t count))
UNSUPPORTED(ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt))
UNSUPPORTED(ssize_t rwrite(int socket, const void *buf, size_t count))
UNSUPPORTED(ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt))
UNSUPPORTED(int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen))
UNSUPPORTED(int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen))
UNSUPPORTED(int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen))
UNSUPPORTED(int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen))
UNSUPPORTED(int rfcntl(int socket, int cmd, ...))
UNSUPPORTED(off_t riomap(int socket, void *buf, size_t len, int prot, int flags, off_t offset))
UNSUPPORTED(int riounmap(int socket, void *buf, size_t len))
UNSUPPORTED(size_t riowrite(int socket, const void *buf, size_t count, off_t offset, int flags))
/* clang-format on */

/*
 * The calls below also take ordinary descriptors, which are the only kind here. librspreload's
 * close and epoll calls lead to them, so they make system calls and do not call the C library's
 * functions.
 */
int rclose(int socket)
{
	struct epoll_event event;

	/* Among ordinary descriptors, rclose takes only those of repoll_create. */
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
