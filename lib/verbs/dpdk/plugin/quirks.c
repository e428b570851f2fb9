/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls of the hidden DPDK that the linker leads here (--wrap). The program's don't come by. */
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

#include "verbs/dpdk/plugin/eal.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
typeof(dlopen) __real_dlopen, __wrap_dlopen;
typeof(socket) __real_socket, __wrap_socket;
int __real_bind(int descriptor, const struct sockaddr *address, socklen_t length);
int __wrap_bind(int descriptor, const struct sockaddr *address, socklen_t length);
int __real_accept(int descriptor, struct sockaddr *address, socklen_t *length);
int __wrap_accept(int descriptor, struct sockaddr *address, socklen_t *length);
typeof(openlog) __wrap_openlog;
typeof(rte_intr_callback_unregister) __real_rte_intr_callback_unregister,
	__wrap_rte_intr_callback_unregister;

static void (*_Atomic await)(void);
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static bool hides_sockets;
static char socket_file[PATH_MAX];

void quirks_set_await(void (*await_engine)(void))
{
	await = await_engine;
}

void quirks_hold_clients(bool held)
{
	if (held)
		pthread_mutex_lock(&starting);
	else
		pthread_mutex_unlock(&starting);
}

void quirks_hide_sockets(void)
{
	hides_sockets = true;
}

void quirks_leave(void)
{
	await = NULL;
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

/* memif listens before its port has started, and turns away for good a client that comes then. */
int __wrap_accept(int descriptor, struct sockaddr *address, socklen_t *length)
{
	pthread_mutex_lock(&starting);
	pthread_mutex_unlock(&starting);
	return __real_accept(descriptor, address, length);
}

/* If it finds the program's librte_eal.so, EAL takes itself for that and loads its drivers. */
void *__wrap_dlopen(const char *file, int mode)
{
	return mode & RTLD_NOLOAD ? NULL : __real_dlopen(file, mode);
}

/* Or the programs that this one starts would keep the port's sockets open. */
int __wrap_socket(int domain, int type, int protocol)
{
	return __real_socket(domain, type | SOCK_CLOEXEC, protocol);
}

/* It would rename the program in the system's log. */
void __wrap_openlog(const char *name, int option, int facility)
{
}

/*
 * When its peer leaves, memif makes this call and unmaps the rings, which a burst may be reading.
 */
int __wrap_rte_intr_callback_unregister(const struct rte_intr_handle *handle,
					rte_intr_callback_fn callback, void *argument)
{
	if (await != NULL && rte_thread_is_intr())
		await();
	return __real_rte_intr_callback_unregister(handle, callback, argument);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
