/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of listeners, by service ID. */
#include <errno.h>

#include "cm/cm.h"

struct uroce_cm_listener *cm_find_listener(struct uroce_cm *cm, uint64_t service_id)
{
	struct uroce_cm_listener *listener;

	LIST_FOREACH (listener, &cm->listeners[service_id % CM_LISTENER_BUCKETS], link)
		if (listener->service_id == service_id)
			return listener;
	return NULL;
}

int uroce_cm_listen_service(struct uroce_cm *cm, uint64_t service_id, bool datagrams,
			    uroce_cm_handler *handler, void *context,
			    struct uroce_cm_listener **result)
{
	struct uroce_cm_listener *listener;

	if (handler == NULL)
		return -EINVAL;
	if (cm_find_listener(cm, service_id) != NULL)
		return -EADDRINUSE;
	listener = host_alloc(cm->transport->allocator, sizeof(*listener));
	if (listener == NULL)
		return -ENOMEM;
	*listener = (struct uroce_cm_listener){
		.service_id = service_id,
		.is_sidr = datagrams,
		.handler = handler,
		.context = context,
		.cm = cm,
	};
	LIST_INSERT_HEAD(&cm->listeners[service_id % CM_LISTENER_BUCKETS], listener, link);
	*result = listener;
	return 0;
}

int uroce_cm_listen(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		    struct uroce_cm_listener **listener)
{
	return uroce_cm_listen_service(cm, CM_SERVICE_TCP + port, false, handler, context,
				       listener);
}

int uroce_cm_listen_ud(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		       struct uroce_cm_listener **listener)
{
	return uroce_cm_listen_service(cm, CM_SERVICE_UDP + port, true, handler, context, listener);
}

void uroce_cm_unlisten(struct uroce_cm_listener *listener)
{
	LIST_REMOVE(listener, link);
	host_free(listener->cm->transport->allocator, listener);
}
