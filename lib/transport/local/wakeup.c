/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides what a frame for a sleeping process must wake. If it will complete on an armed CQ, we
 * wake the program, whose ibv_get_cq_event then receives it. An ACK that nothing waits for wakes
 * nobody. All else wakes the peer's engine.
 */
#include "transport/local/wakeup.h"

#include "link/peek.h"
#include "transport/local/local.h"
#include "transport/local/peers.h"
#include "transport/local/publish.h"

#define CQS_PER_PAGE (MIN_PAGE_BYTES / sizeof(struct published_cq))

/* `arming` has its state in these bits, and counts the armings above them. */
#define STATE_MASK 0xffU

static uint32_t with_state(uint32_t arming, uint32_t state)
{
	return (arming & ~STATE_MASK) | state;
}

static struct published_cq *entry_of(const struct uroce_cq *cq)
{
	return &cq->transport->local.own->cqs[cq->published];
}

/* Pages are allocated in order, so one number tells a peer which it may touch. */
void cq_publish(struct uroce_cq *cq, uint32_t event_id)
{
	struct transport_local *local = &cq->transport->local;
	struct published *own = published_own(cq->transport);
	uint32_t index = RTE_MAX(local->next_cq, 1U);

	if (own == NULL)
		return;
	while (index < local->cq_end && own->cqs[index].event_id != 0)
		index++;
	if (index >= local->cq_end) {
		if (index == PUBLISHED_CQS || !published_allocate(&own->cqs[index]))
			return;
		local->cq_end += CQS_PER_PAGE;
		own->cq_end = local->cq_end;
	}
	local->next_cq = index + 1;
	cq->published = index;
	entry_of(cq)->arming = CQ_DISARMED;
	entry_of(cq)->event_id = event_id;
}

void cq_unpublish(struct uroce_cq *cq)
{
	struct transport_local *local = &cq->transport->local;

	if (cq->published == 0)
		return;
	entry_of(cq)->event_id = 0;
	local->next_cq = RTE_MIN(local->next_cq, (uint32_t)cq->published);
}

void cq_publish_arming(struct uroce_cq *cq)
{
	uint32_t wanted = cq->solicited_only ? CQ_ARMED_SOLICITED : CQ_ARMED;
	uint32_t seen;

	if (cq->published == 0)
		return;
	/* A peer's claim stands until the event. */
	seen = entry_of(cq)->arming;
	if ((seen & STATE_MASK) != CQ_CLAIMED)
		atomic_compare_exchange_strong(&entry_of(cq)->arming, &seen,
					       with_state(seen + STATE_MASK + 1, wanted));
}

_Static_assert(CQ_DISARMED == 0, "clearing the state disarms");

bool cq_withdraw_arming(struct uroce_cq *cq)
{
	return cq->published != 0 &&
	       (atomic_fetch_and(&entry_of(cq)->arming, ~STATE_MASK) & STATE_MASK) == CQ_CLAIMED;
}

bool cq_is_claimed(const struct uroce_cq *cq)
{
	return cq->published != 0 && (entry_of(cq)->arming & STATE_MASK) == CQ_CLAIMED;
}

/* A frame's destination. */
struct addressee {
	struct transport *transport;
	unsigned int proc_slot;
	struct published *published;
};

/* Returns the CQ if a completion would raise its event. */
static struct published_cq *find_armed(const struct addressee *to, uint16_t index, bool solicited)
{
	uint32_t arming;

	if (index == 0 ||
	    index >= RTE_MIN(atomic_load(&to->published->cq_end), (uint32_t)PUBLISHED_CQS))
		return NULL;
	arming = to->published->cqs[index].arming & STATE_MASK;
	if (arming == CQ_ARMED || (arming == CQ_ARMED_SOLICITED && solicited))
		return &to->published->cqs[index];
	return NULL;
}

/* Returns false if the program has not been woken. */
static bool notify_program(const struct addressee *to, struct published_cq *cq)
{
	struct uroce_link_wakeups *wakeups = to->transport->link->wakeups;
	uint32_t arming = cq->arming;
	uint32_t state = arming & STATE_MASK;
	uint32_t claimed = with_state(arming, CQ_CLAIMED);

	if (state != CQ_ARMED && state != CQ_ARMED_SOLICITED)
		return false;
	/* If we were off our CPU, the peer may have had the frame's event, and armed the CQ again.
	 */
	if (transport_peer_has_all(to->transport, to->proc_slot))
		return true;
	if (!atomic_compare_exchange_strong(&cq->arming, &arming, claimed))
		return false;
	if (wakeups->notify(wakeups, to->proc_slot, cq->event_id))
		return true;
	atomic_compare_exchange_strong(&cq->arming, &claimed, arming);
	return false;
}

static enum uroce_wake notify_or_wake(const struct addressee *to, struct published_cq *cq)
{
	return notify_program(to, cq) ? UROCE_WAKE_POLLERS : UROCE_WAKE_ENGINE;
}

static enum uroce_wake review_response(const struct addressee *to, const struct published_qp *qp,
				       const struct packet *packet)
{
	uint32_t signalled_end = qp->signalled_end;
	uint32_t end = packet_psn(packet, signalled_end) + 1;
	bool is_ack = opcode_as_rc(packet->bth->opcode) == OP_ACK;
	bool may_complete = signalled_end & SIGNALLED_IS_SET;
	struct published_cq *cq = may_complete ? find_armed(to, qp->attrs.send_cq, false) : NULL;

	if (is_ack && aeth_syndrome(packet_aeth(packet)) != SYNDROME_ACK)
		return UROCE_WAKE_ENGINE;
	/* Before the newest signalled request, only the peer knows whether an older one ends. */
	if (cq != NULL)
		return psn_before(end, signalled_end) ? UROCE_WAKE_ENGINE : notify_or_wake(to, cq);
	if (!is_ack || qp->has_unsent)
		return UROCE_WAKE_ENGINE;
	return may_complete ? UROCE_WAKE_POLLERS : UROCE_WAKE_NOBODY;
}

/* Whether our own QP, which has sent to `qp`, waits for the ACK. */
static bool sender_needs_ack(const struct addressee *to, const struct published_qp *qp)
{
	const struct uroce_qp *own = transport_find_qp(to->transport, qp->attrs.peer_qpn);

	return own == NULL || !own->type.reliable || own->published == NULL ||
	       own->published->signalled_end != 0 || own->published->has_unsent;
}

/* If not, the last packet of its message is in this flush too, and decides. */
static bool sender_has_unsent(const struct addressee *to, const struct published_qp *qp)
{
	const struct uroce_qp *own = transport_find_qp(to->transport, qp->attrs.peer_qpn);

	return own == NULL || requester_has_unsent(own);
}

static enum uroce_wake review_request(const struct addressee *to, const struct published_qp *qp,
				      const struct packet *packet)
{
	struct published_cq *cq = NULL;

	if ((packet->flags & OPF_DETH) &&
	    rte_be_to_cpu_32(packet_deth(packet)->qkey) != qp->attrs.qkey)
		return UROCE_WAKE_ENGINE;
	if ((packet->flags & OPF_XRCETH) && packet_srqn(packet) != qp->attrs.srqn)
		return UROCE_WAKE_ENGINE;
	if (packet->flags & OPF_COMPLETES_RECV)
		cq = find_armed(to, qp->attrs.recv_cq, packet->bth->flags & BTH_SOLICITED);
	else if (packet_operation(packet) == OPERATION_WRITE && !(packet->flags & OPF_LAST))
		return sender_has_unsent(to, qp) ? UROCE_WAKE_ENGINE : UROCE_WAKE_NOBODY;
	else if (packet_operation(packet) != OPERATION_SEND)
		return UROCE_WAKE_ENGINE;
	if (cq != NULL)
		return notify_or_wake(to, cq);
	/* A program that uses events is awake while its CQ is not armed, and will look at it. */
	if (qp->attrs.recv_cq != 0 && !sender_needs_ack(to, qp))
		return UROCE_WAKE_POLLERS;
	return UROCE_WAKE_ENGINE;
}

static enum uroce_wake review_frame(const struct addressee *to, const struct uroce_frame *frame)
{
	struct packet packet = {.bth = frame_peek_bth(frame)};
	uint32_t qpn = frame_peek_qpn(frame);
	const struct published_qp *qp;

	if (packet.bth == NULL || qpn_engine(qpn) != to->proc_slot)
		return UROCE_WAKE_ENGINE;
	qp = published_qp_of(to->published, qpn);
	if (qp == NULL || !qp->is_open ||
	    (packet.bth->opcode & OP_TRANSPORT_MASK) != qp->attrs.opcode_base)
		return UROCE_WAKE_ENGINE;
	packet.flags = opcode_table[packet.bth->opcode].flags;
	if (packet.flags & OPF_RESPONSE)
		return review_response(to, qp, &packet);
	return review_request(to, qp, &packet);
}

static enum uroce_wake review_frames(void *context, unsigned int proc_slot,
				     const struct uroce_frame *frames, unsigned int count)
{
	struct transport *transport = context;
	struct addressee to = {.transport = transport, .proc_slot = proc_slot};
	enum uroce_wake wake = UROCE_WAKE_NOBODY;
	const struct local_peer *peer;

	/* An impaired frame may complete nothing. */
	if (transport_is_wrapped(transport))
		return UROCE_WAKE_ENGINE;
	if (proc_slot == transport->link->procs->proc_slot && transport->local.receives_own_frames)
		return UROCE_WAKE_NOBODY;
	peer = local_peer_get(transport, proc_slot);
	if (peer == NULL)
		return UROCE_WAKE_ENGINE;
	to.published = peer->published;
	for (unsigned int i = 0; i < count; i++)
		wake = RTE_MAX(wake, review_frame(&to, &frames[i]));
	return wake;
}

void wakeup_init(struct transport *transport)
{
	struct uroce_link_wakeups *wakeups = transport->link->wakeups;

	if (wakeups == NULL || transport->link->shm == NULL)
		return;
	wakeups->review = review_frames;
	wakeups->context = transport;
}

void wakeup_fini(struct transport *transport)
{
	if (transport->link->wakeups != NULL)
		transport->link->wakeups->review = NULL;
}
