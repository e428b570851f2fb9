/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The events of rdma_write_cm_event and rdma_resolve_addrinfo, which come from no peer. An id may
 * get them in any state.
 */
#include <netdb.h>
#include <string.h>

#include "verbs/cm/cma.h"
#include "verbs/ibv/newer_abi.h"

static struct cma_event *queue_local_event(struct cma_id *id, int type, int status)
{
	id->generation = id->dev->generation;
	id->has_local_events = true;
	return cma_queue_event(id, (enum rdma_cm_event_type)type, status);
}

int write_cm_event(struct rdma_cm_id *public, int type, int status, uint64_t arg)
{
	struct cma_id *id = cma_id_of(public);
	struct cma_event *event;
	int error;

	if (type != CM_EVENT_USER)
		return fail_with_minus_one(-EINVAL);
	error = cma_enter(id);
	if (error != 0)
		return fail_with_minus_one(error);
	event = queue_local_event(id, type, status);
	if (event != NULL)
		memcpy(&event->public.param, &arg, sizeof(arg));
	device_leave(id->dev);
	return fail_with_minus_one(event != NULL ? 0 : -ENOMEM);
}

/* As rdma_getaddrinfo, but it returns a negative errno. */
static int look_up_addrinfo(const char *node, const char *service,
			    const struct rdma_addrinfo *hints, struct rdma_addrinfo **info)
{
	switch (rdma_getaddrinfo(node, service, hints, info)) {
	case 0:
		return 0;
	case -1:
	case EAI_SYSTEM:
		return errno != 0 ? -errno : -EINVAL;
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_AGAIN:
		return -EAGAIN;
	default:
		return -ENOENT;
	}
}

/* The id owns `info` if this succeeds. */
static int report_addrinfo(struct cma_id *id, struct rdma_addrinfo *info)
{
	int error = cma_enter(id);

	if (error != 0)
		return error;
	if (id->addrinfo != NULL)
		error = -EBUSY;
	else if (queue_local_event(id, CM_EVENT_ADDRINFO_RESOLVED, 0) == NULL)
		error = -ENOMEM;
	else
		id->addrinfo = info;
	device_leave(id->dev);
	return error;
}

/* As in librdmacm, the name is looked up within the call, and only a success is an event. */
int resolve_addrinfo(struct rdma_cm_id *public, const char *node, const char *service,
		     const struct rdma_addrinfo *hints)
{
	struct cma_id *id = cma_id_of(public);
	struct rdma_addrinfo *info = NULL;
	int error;

	if (id == NULL)
		return fail_with_minus_one(-EINVAL);
	error = look_up_addrinfo(node, service, hints, &info);
	if (error == 0)
		error = report_addrinfo(id, info);
	if (error != 0)
		rdma_freeaddrinfo(info);
	return cma_complete(id, error);
}

int query_addrinfo(struct rdma_cm_id *public, struct rdma_addrinfo **info)
{
	struct cma_id *id = cma_id_of(public);
	int error;

	if (id == NULL || info == NULL)
		return fail_with_minus_one(-EINVAL);
	error = cma_enter(id);
	if (error != 0)
		return fail_with_minus_one(error);
	if (id->addrinfo == NULL)
		error = -ENOENT;
	else
		*info = id->addrinfo;
	id->addrinfo = NULL;
	device_leave(id->dev);
	return fail_with_minus_one(error);
}
