/* SPDX-License-Identifier: BSD-3-Clause */
/* The linker sends these calls of the plugin's DPDK here (--wrap), but not the program's. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "link/dpdk/fanout.h"
#include "verbs/dpdk/plugin/eal.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(dlopen) __real_dlopen, __wrap_dlopen;
typeof(socket) __real_socket, __wrap_socket;
typeof(setsockopt) __real_setsockopt, __wrap_setsockopt;
int __real_bind(int descriptor, const struct sockaddr *address, socklen_t length);
int __wrap_bind(int descriptor, const struct sockaddr *address, socklen_t length);
int __real_accept(int descriptor, struct sockaddr *address, socklen_t *length);
int __wrap_accept(int descriptor, struct sockaddr *address, socklen_t *length);
typeof(openlog) __wrap_openlog;
typeof(rte_intr_callback_unregister) __real_rte_intr_callback_unregister,
	__wrap_rte_intr_callback_unregister;

static void (*_Atomic wait_for_step)(void);
static pthread_mutex_t accept_gate = PTHREAD_MUTEX_INITIALIZER;
static bool hides_sockets;
static char socket_file[PATH_MAX];

void quirks_set_wait_for_step(void (*wait)(void))
{
	wait_for_step = wait;
}

void quirks_delay_accept(bool is_delayed)
{
	if (is_delayed)
		pthread_mutex_lock(&accept_gate);
	else
		pthread_mutex_unlock(&accept_gate);
}

void quirks_hide_sockets(void)
{
	hides_sockets = true;
}

void quirks_at_exit(void)
{
	wait_for_step = NULL;
	if (socket_file[0] != '\0')
		unlink(socket_file);
}

int __wrap_bind(int descriptor, const struct sockaddr *address, socklen_t length)
{
	int result;

	if (address->sa_family != AF_UNIX)
		return __real_bind(descriptor, address, length);
	/* Given no name, the kernel makes one up. */
	if (hides_sockets)
		return __real_bind(descriptor, address, sizeof(sa_family_t));
	result = __real_bind(descriptor, address, length);
	if (result == 0 && !realpath(((const struct sockaddr_un *)address)->sun_path, socket_file))
		socket_file[0] = '\0';
	return result;
}

/* memif listens before its port has started, and refuses such an early client for good. */
int __wrap_accept(int descriptor, struct sockaddr *address, socklen_t *length)
{
	pthread_mutex_lock(&accept_gate);
	pthread_mutex_unlock(&accept_gate);
	return __real_accept(descriptor, address, length);
}

/* If EAL finds the program's librte_eal.so, it takes itself for that one and loads its drivers. */
void *__wrap_dlopen(const char *file, int mode)
{
	return mode & RTLD_NOLOAD ? NULL : __real_dlopen(file, mode);
}

/* Without SOCK_CLOEXEC, the program's children would keep the port's sockets open. */
int __wrap_socket(int domain, int type, int protocol)
{
	return __real_socket(domain, type | SOCK_CLOEXEC, protocol);
}

int __wrap_setsockopt(int descriptor, int level, int name, const void *value, socklen_t length)
{
	return setsockopt_with_free_fanout(__real_setsockopt, descriptor, level, name, value,
					   length);
}

/* EAL's openlog would change the program's name in the system log. */
void __wrap_openlog(const char *name, int option, int facility)
{
}

/*
 * When its peer leaves, memif makes this call and unmaps the rings, which a burst may be reading.
 */
int __wrap_rte_intr_callback_unregister(const struct rte_intr_handle *handle,
					rte_intr_callback_fn callback, void *argument)
{
	if (wait_for_step != NULL && rte_thread_is_intr())
		wait_for_step();
	return __real_rte_intr_callback_unregister(handle, callback, argument);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
