/* SPDX-License-Identifier: BSD-3-Clause */
/* The hooks on what the real librdmacm imports, and on the few of its calls that we must see. */
#include "verbs/shim/rdmacm.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "verbs/cm/ucma.h"
#include "verbs/device/device.h"
#include "verbs/shim/sysfs/tree.h"

/*
 * After librdmacm has listed the devices, it opens a channel to try AF_IB. During that try, its
 * other threads would send commands that only a kernel with AF_IB has. So we refuse that channel.
 */
static _Thread_local bool will_try_af_ib;

/* librdmacm calls this only when it first lists the devices. */
static __be64 hook_get_device_guid(struct ibv_device *device)
{
	will_try_af_ib = true;
	return ibv_get_device_guid(device);
}

static int hook_open(const char *path, int flags)
{
	int descriptor;

	/* librdmacm creates no file, so there is no mode. */
	if (strcmp(path, NODES "/rdma_cm") != 0)
		return open(path, flags, 0);
	descriptor = will_try_af_ib ? -EAFNOSUPPORT : ucma_open();
	will_try_af_ib = false;
	return descriptor >= 0 ? descriptor : fail_with_minus_one(descriptor);
}

/* Without netlink, librdmacm opens the usual path. A kernel with RDMA would lead it elsewhere. */
static void *hook_nl_socket_alloc(void)
{
	return NULL;
}

/* librdmacm checks that it has opened a character device. */
static int hook_fstat(int descriptor, struct stat *status)
{
	if (!ucma_is_open(descriptor))
		return fstat(descriptor, status);
	*status = (struct stat){.st_mode = S_IFCHR};
	return 0;
}

/* The form of fstat before glibc 2.33. */
static int hook_fxstat(int version, int descriptor, struct stat *status)
{
	return hook_fstat(descriptor, status);
}

static ssize_t hook_write(int descriptor, const void *data, size_t size)
{
	int error;

	if (!ucma_is_command(data, size))
		return write(descriptor, data, size);
	error = ucma_execute(descriptor, data);
	return error == 0 ? (ssize_t)size : fail_with_minus_one(error);
}

static int hook_close(int descriptor)
{
	/* The program's close, and not ours: librspreload must see the end of its sockets. */
	static typeof(close) *_Atomic global_close;

	if (ucma_close(descriptor))
		return 0;
	if (global_close == NULL)
		global_close = (typeof(close) *)dlsym(RTLD_DEFAULT, "close");
	return global_close(descriptor);
}

/* Under --strict, while this thread destroys an id: where to go if it would wait for ever. */
static _Thread_local jmp_buf *give_up;

/* Within a destruction, librdmacm waits only for the program to acknowledge events. */
static int hook_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
	struct timespec deadline;

	if (give_up == NULL)
		return pthread_cond_wait(cond, mutex);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += STRICT_ACK_WAIT_SECONDS;
	if (pthread_cond_timedwait(cond, mutex, &deadline) != ETIMEDOUT)
		return 0;
	pthread_mutex_unlock(mutex);
	longjmp(*give_up, 1);
}

void rdmacm_redirect_imports(const struct elf_object *library)
{
	static const struct {
		const char *name;
		const void *hook;
	} imports[] = {
		{"open", hook_open},
		{"open64", hook_open},
		{"fstat", hook_fstat},
		{"fstat64", hook_fstat},
		{"__fxstat", hook_fxstat},
		{"__fxstat64", hook_fxstat},
		{"write", hook_write},
		{"close", hook_close},
		{"pthread_cond_wait", hook_cond_wait},
		{"nl_socket_alloc", hook_nl_socket_alloc},
		{"ibv_get_device_guid", hook_get_device_guid},
		{"ibv_open_device", cma_open_device},
		{"ibv_alloc_pd", cma_alloc_pd},
		{"ibv_create_ah", cma_create_ah},
	};

	for (size_t i = 0; i < RTE_DIM(imports); i++)
		elf_object_redirect_import(library, imports[i].name, (uintptr_t)imports[i].hook);
}

static struct ibv_context **(*real_get_devices)(int *count);
static void (*real_free_devices)(struct ibv_context **list);
static int (*real_destroy_id)(void *id);
static void (*real_destroy_ep)(void *id);

static struct ibv_context **wrap_get_devices(int *count)
{
	struct ibv_context **list;
	int error = cma_devices_get();

	if (count != NULL)
		*count = 0;
	if (error != 0)
		return fail_with_null(error);
	list = real_get_devices(count);
	if (list == NULL)
		cma_devices_put();
	return list;
}

static void wrap_free_devices(struct ibv_context **list)
{
	real_free_devices(list);
	cma_devices_put();
}

/* An id with unacknowledged events is not freed, so a late acknowledgement does no harm. */
static int destroy(int (*real)(void *id), void *id)
{
	struct verbs_device *dev = device_list_peek();
	jmp_buf here;
	int result;

	if (give_up != NULL || !strict_checks(&dev->strict, STRICT_UNACKED_EVENTS))
		return real(id);
	if (setjmp(here) != 0) {
		give_up = NULL;
		strict_report_unacked(dev, "rdma_cm id", "an unacknowledged event");
		return 0;
	}
	give_up = &here;
	result = real(id);
	give_up = NULL;
	return result;
}

static int wrap_destroy_id(void *id)
{
	return destroy(real_destroy_id, id);
}

static int call_destroy_ep(void *id)
{
	real_destroy_ep(id);
	return 0;
}

static void wrap_destroy_ep(void *id)
{
	destroy(call_destroy_ep, id);
}

uintptr_t rdmacm_wrap(const char *name, uintptr_t real)
{
	static const struct {
		const char *name;
		const void *wrapper;
		void *real; /* points to a pointer to a function */
	} exports[] = {
		{"rdma_get_devices", wrap_get_devices, (void *)&real_get_devices},
		{"rdma_free_devices", wrap_free_devices, (void *)&real_free_devices},
		{"rdma_destroy_id", wrap_destroy_id, (void *)&real_destroy_id},
		{"rdma_destroy_ep", wrap_destroy_ep, (void *)&real_destroy_ep},
	};

	for (size_t i = 0; i < RTE_DIM(exports); i++) {
		if (strcmp(exports[i].name, name) == 0) {
			memcpy(exports[i].real, &real, sizeof(real));
			return (uintptr_t)exports[i].wrapper;
		}
	}
	return real;
}
