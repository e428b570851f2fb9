/* SPDX-License-Identifier: BSD-3-Clause */
#include "endpoint.h"

#include <errno.h>

#include "base/host.h"
#include "base/mapping.h"

static unsigned int dying_ends;
static unsigned int ids_in_use;

static void free_parts(struct end *end)
{
	for (unsigned int i = 0; end->shares != NULL && i < end->share_count; i++)
		host_free(&uroce_libc_allocator, end->shares[i]);
	host_free(&uroce_libc_allocator, end->shares);
	host_free(&uroce_libc_allocator, end->connections);
	buffer_destroy(&end->buffer);
}

void end_release(struct end *end)
{
	if (--end->references != 0)
		return;
	free_parts(end);
	dying_ends--;
	end->role->free(end);
}

static void prepare(struct uroce_work *work)
{
	struct end *end = container_of(work, struct end, prepare);

	if (!end->dying && !buffer_prepare(&end->buffer, &end->plan)) {
		uroce_engine_post(main_engine(end->host), work);
		return;
	}
	end->prepared = true;
	if (!end->dying)
		end->role->prepared(end);
	end_release(end);
}

static int create_shares(struct end *end, unsigned int first_engine)
{
	const struct uroce_allocator *libc = &uroce_libc_allocator;
	struct host *host = end->host;

	end->share_count = RTE_MIN(end->plan.qps, host->lane_count);
	end->connections = host_alloc(libc, end->plan.qps * sizeof(*end->connections));
	end->shares = host_alloc(libc, end->share_count * sizeof(struct share *));
	if (end->connections == NULL || end->shares == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < end->share_count; i++) {
		end->shares[i] = host_alloc(libc, end->role->share_size);
		if (end->shares[i] == NULL)
			return -ENOMEM;
		share_init(end->shares[i], end, i,
			   &host->lanes[(first_engine + i) % host->lane_count]);
	}
	return 0;
}

int end_create(struct end *end, unsigned int first_engine, unsigned int access)
{
	int error = buffer_create(&end->buffer, end->host->device, &end->plan, access);

	if (error == 0)
		error = uroce_device_count_error(end->host->device,
						 create_shares(end, first_engine));
	if (error != 0) {
		free_parts(end);
		return error;
	}
	end->references = end->share_count + 1;
	end->prepare.run = prepare;
	uroce_engine_post(main_engine(end->host), &end->prepare);
	return 0;
}

const char *end_explain(int error)
{
	return error == -ENOSPC ? "the device has too many flows, since each takes a region"
				: mapping_explain(error);
}

void end_destroy(struct end *end)
{
	end->dying = true;
	dying_ends++;
	for (uint32_t i = 0; i < end->plan.qps; i++)
		connection_drop_id(&end->connections[i]);
	for (unsigned int i = 0; i < end->share_count; i++)
		uroce_engine_post(end->shares[i]->lane->engine, &end->shares[i]->destroy);
}

void connection_set_id(struct connection *connection, struct uroce_cm_id *id)
{
	connection->id = id;
	connection->share->end->id_count++;
	ids_in_use++;
	uroce_cm_set_context(id, connection);
}

void connection_drop_id(struct connection *connection)
{
	if (connection->id == NULL)
		return;
	uroce_cm_destroy(connection->id);
	connection->id = NULL;
	connection->share->end->id_count--;
	ids_in_use--;
}

void connection_take_attr(struct connection *connection)
{
	const struct plan *plan = &connection->share->end->plan;

	uroce_cm_qp_attr(connection->id, &connection->attr);
	/* The connection manager's own fields end at 255. */
	connection->attr.max_rd_atomic = plan_fetches(plan) ? plan->depth : 0;
	connection->attr.max_dest_rd_atomic = connection->attr.max_rd_atomic;
	connection->attr.qkey = FLOW_QKEY;
	connection->attr.rate_limit_kbps = plan->pace_kbps;
}

unsigned int ends_unsettled(const struct host *hosts, unsigned int count)
{
	unsigned int ids = 0;

	for (unsigned int i = 0; i < count; i++)
		ids += uroce_cm_id_count(uroce_device_cm(hosts[i].device));
	return dying_ends + ids - ids_in_use;
}
