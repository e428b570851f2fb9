/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates the connection manager, and dispatches each received message to its id and handler. */
#include "cm/cm.h"

#include "base/trace.h"

static const char *const message_names[CM_SIDR_REP - CM_REQ + 1] = {
	"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP", "SIDR_REQ", "SIDR_REP"};

struct uroce_cm *cm_create(struct transport *transport)
{
	struct uroce_cm *cm = host_alloc(transport->allocator, sizeof(*cm));

	if (cm == NULL)
		return NULL;
	cm->transport = transport;
	mac_to_eui64(transport->net->mac, (uint8_t *)&cm->guid);
	cm_pacing_init(cm);
	return cm;
}

void cm_free(struct uroce_cm *cm)
{
	if (cm == NULL)
		return;
	for (unsigned int i = 0; i < CM_LISTENER_BUCKETS; i++)
		while (!LIST_EMPTY(&cm->listeners[i]))
			uroce_cm_unlisten(LIST_FIRST(&cm->listeners[i]));
	for (unsigned int i = 0; i < CM_ID_BUCKETS && cm->ids.count != 0; i++)
		while (!LIST_EMPTY(&cm->ids.by_local_id[i]))
			cm_id_free(LIST_FIRST(&cm->ids.by_local_id[i]));
	timer_remove(&cm->pacing.timer);
	host_free(cm->transport->allocator, cm);
}

void cm_deliver_event(struct uroce_cm_id *id, struct uroce_cm_event event)
{
	event.id = id;
	event.qp_type = id->type;
	event.context = id->user.context;
	id->user.handler(&event);
}

/* Finds the id that a message is for. The message must come from that id's peer. */
static struct uroce_cm_id *find_id(struct uroce_cm *cm, enum cm_message kind,
				   const struct cm_input *input)
{
	const struct uroce_addr *peer = &input->path.peer;
	const struct mad *mad = input->mad;
	struct uroce_cm_id *id;

	if (kind == CM_SIDR_REP) {
		/* A SIDR_REP has only the request's ID, which we chose. */
		id = cm_find_local_id(cm, mad->local_id);
	} else if (kind == CM_REQ || kind == CM_SIDR_REQ || mad->remote_id == 0) {
		/* The sender does not know our communication ID yet. */
		return cm_find_remote_id(cm, peer, mad->local_id);
	} else {
		id = cm_find_local_id(cm, mad->remote_id);
	}
	if (id == NULL || !uroce_addr_equal(&id->attr.peer, peer))
		return NULL;
	/* Before the REP, we don't know the sender's communication ID. */
	if (id->remote_id == 0)
		return id;
	/* A peer may reject a REQ without having chosen a communication ID. */
	if (kind == CM_REJ && mad->local_id == 0)
		return id;
	return id->remote_id == mad->local_id ? id : NULL;
}

static bool is_supported(enum cm_message kind, const struct cm_input *input)
{
	const struct mad *mad = input->mad;

	if (mad->base_version != MAD_BASE_VERSION || mad->class != MAD_CLASS_CM ||
	    mad->class_version != MAD_CM_VERSION || mad->method != MAD_METHOD_SEND)
		return false;
	if (kind < CM_REQ || kind > CM_SIDR_REP)
		return false;
	/* An answer goes to the sender's addresses, so they must be one host's. */
	return mac_is_unicast(input->path.mac) && uroce_addr_is_unicast(&input->path.peer);
}

void cm_receive(struct uroce_cm *cm, const struct packet *packet)
{
	const struct mad *mad = (const struct mad *)packet->payload;
	struct cm_input input = {.mad = mad, .path = gsi_return_path(packet)};
	enum cm_message kind = rte_be_to_cpu_16(mad->attribute);
	bool is_sidr = kind == CM_SIDR_REQ || kind == CM_SIDR_REP;
	struct uroce_cm_id *id;

	if (!is_supported(kind, &input)) {
		port_count(&cm->transport->port, CNT_UNSUPPORTED_MADS, 1);
		return;
	}
	trace_cm_receive(cm->transport->shared->name, kind, mad->local_id, mad->remote_id);
	LOG_AT(CM, DEBUG, "%s: %s from %s, ID %#x to ID %#x", cm->transport->shared->name,
	       message_names[kind - CM_REQ], ADDR_TEXT(&input.path.peer), mad->local_id,
	       mad->remote_id);
	input.path.proc_slot = cm_proc_slot_of(cm, mad->local_id);
	id = find_id(cm, kind, &input);
	/* SIDR and connections share the table of ids, and must not get each other's messages. */
	if (id != NULL && qp_type_info(id->type)->datagram != is_sidr)
		return;

	if (kind == CM_REQ)
		cm_req_handler(cm, id, &input);
	else if (kind == CM_REP)
		cm_rep_handler(cm, id, &input);
	else if (kind == CM_DREQ)
		cm_dreq_handler(cm, id, &input);
	else if (kind == CM_SIDR_REQ)
		cm_sidr_req_handler(cm, id, &input);
	else if (kind == CM_RTU && id != NULL)
		cm_rtu_handler(id, mad);
	else if (kind == CM_MRA && id != NULL)
		cm_mra_handler(id, &mad->mra);
	else if (kind == CM_REJ && id != NULL)
		cm_rej_handler(id, mad);
	else if (kind == CM_DREP && id != NULL)
		cm_drep_handler(id, mad);
	else if (kind == CM_SIDR_REP && id != NULL)
		cm_sidr_rep_handler(id, mad);
	cm_pacing_run(cm);
}
