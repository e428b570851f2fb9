/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates and destroys endpoints, and keeps their CM ids. All of this runs on the main lcore. */
#include "endpoint.h"

#include <errno.h>

#include "base/host.h"
#include "base/mapping.h"

static unsigned int dying_endpoints;
static unsigned int ids_in_use;

static void free_parts(struct endpoint *endpoint)
{
	for (unsigned int i = 0; endpoint->workers != NULL && i < endpoint->worker_count; i++)
		host_free(&uroce_libc_allocator, endpoint->workers[i]);
	host_free(&uroce_libc_allocator, endpoint->workers);
	host_free(&uroce_libc_allocator, endpoint->connections);
	buffer_destroy(&endpoint->buffer);
}

void endpoint_put(struct endpoint *endpoint)
{
	if (--endpoint->references != 0)
		return;
	free_parts(endpoint);
	dying_endpoints--;
	endpoint->ops->free(endpoint);
}

/* Prepares a part of the buffer, and posts itself again until all is done. */
static void prepare_buffer(struct uroce_work *work)
{
	struct endpoint *endpoint = container_of(work, struct endpoint, prepare);

	if (!endpoint->dying && !buffer_prepare(&endpoint->buffer, &endpoint->plan)) {
		uroce_engine_post(main_engine(endpoint->dev), work);
		return;
	}
	endpoint->prepared = true;
	if (!endpoint->dying)
		endpoint->ops->prepared(endpoint);
	endpoint_put(endpoint);
}

static int create_workers(struct endpoint *endpoint, unsigned int first_engine)
{
	const struct uroce_allocator *libc = &uroce_libc_allocator;
	struct flow_device *dev = endpoint->dev;

	endpoint->worker_count = RTE_MIN(endpoint->plan.qps, dev->lane_count);
	endpoint->connections =
		host_alloc(libc, endpoint->plan.qps * sizeof(*endpoint->connections));
	endpoint->workers = host_alloc(libc, endpoint->worker_count * sizeof(struct worker *));
	if (endpoint->connections == NULL || endpoint->workers == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < endpoint->worker_count; i++) {
		endpoint->workers[i] = host_alloc(libc, endpoint->ops->worker_size);
		if (endpoint->workers[i] == NULL)
			return -ENOMEM;
		worker_init(endpoint->workers[i], endpoint, i,
			    &dev->lanes[(first_engine + i) % dev->lane_count]);
	}
	return 0;
}

int endpoint_create(struct endpoint *endpoint, unsigned int first_engine, unsigned int access)
{
	int error =
		buffer_create(&endpoint->buffer, endpoint->dev->device, &endpoint->plan, access);

	if (error == 0)
		error = uroce_device_count_error(endpoint->dev->device,
						 create_workers(endpoint, first_engine));
	if (error != 0) {
		free_parts(endpoint);
		return error;
	}
	endpoint->references = endpoint->worker_count + 1;
	endpoint->prepare.run = prepare_buffer;
	uroce_engine_post(main_engine(endpoint->dev), &endpoint->prepare);
	return 0;
}

const char *endpoint_strerror(int error)
{
	if (error == -ENOSPC)
		return "the device has too many flows, since each takes a region";
	return mapping_explain(error);
}

void endpoint_destroy(struct endpoint *endpoint)
{
	endpoint->dying = true;
	dying_endpoints++;
	for (uint32_t i = 0; i < endpoint->plan.qps; i++)
		connection_drop_id(&endpoint->connections[i]);
	for (unsigned int i = 0; i < endpoint->worker_count; i++)
		uroce_engine_post(endpoint->workers[i]->lane->engine,
				  &endpoint->workers[i]->destroy);
}

void connection_set_id(struct connection *connection, struct uroce_cm_id *id)
{
	connection->id = id;
	connection->worker->endpoint->id_count++;
	ids_in_use++;
	uroce_cm_set_context(id, connection);
}

void connection_drop_id(struct connection *connection)
{
	if (connection->id == NULL)
		return;
	uroce_cm_destroy(connection->id);
	connection->id = NULL;
	connection->worker->endpoint->id_count--;
	ids_in_use--;
}

void connection_load_attr(struct connection *connection)
{
	const struct plan *plan = &connection->worker->endpoint->plan;

	uroce_cm_qp_attr(connection->id, &connection->attr);
	/* A CM message carries a depth of at most 255, so the depth comes from the plan. */
	connection->attr.max_rd_atomic = plan_is_rd_atomic(plan) ? plan->depth : 0;
	connection->attr.max_dest_rd_atomic = connection->attr.max_rd_atomic;
	connection->attr.qkey = FLOW_QKEY;
	connection->attr.rate_limit_kbps = plan->pace_kbps;
	if (plan->source_port != 0)
		connection->attr.flow_label = plan_flow_label(plan);
}

unsigned int endpoints_lingering(const struct flow_device *devs, unsigned int count)
{
	unsigned int ids = 0;

	for (unsigned int i = 0; i < count; i++)
		ids += uroce_cm_id_count(uroce_device_cm(devs[i].device));
	return dying_endpoints + ids - ids_in_use;
}
