/* SPDX-License-Identifier: BSD-3-Clause */
/* A persistent flush succeeds only after its sync, and no later request is executed before that. */
#include "disk.h"
#include "model.h"

void flush_plan(const struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	/* A range beyond its window is no flaw of a flush that names the whole region. */
	bool needs_range = message->through_window && message->flaw != NO_FLAW;

	message->flush = (struct uroce_flush){
		.length = message->length,
		.placement = model.sim->config.persistent ? 1 + pick(3) : UROCE_FLUSH_GLOBAL,
		.selectivity = needs_range || !one_in(4) ? UROCE_FLUSH_RANGE : UROCE_FLUSH_MR,
	};
	message->length = 0;
	message->word_before = mqp->word;
	message->first_sync = disk.ended;
	wr->flush = message->flush;
	if (message->flush.selectivity == UROCE_FLUSH_MR && one_in(2))
		wr->remote_addr = pick(UINT32_MAX);
}

static bool lacks_sync(const struct model_qp *mqp, const struct message *message)
{
	const uint8_t *buffer = mqp->peer->mnode->node->buffer;

	if (!is_persistent_flush(message))
		return false;
	if (message->flush.selectivity == UROCE_FLUSH_MR)
		return !disk_has_written(message->first_sync, buffer, SIM_BUFFER);
	return message->flush.length != 0 &&
	       !disk_has_written(message->first_sync, buffer + message->remote,
				 message->flush.length);
}

void flush_on_success(const struct model_qp *mqp, const struct message *message)
{
	assert_false(lacks_sync(mqp, message));
	model_totals.flushes[message->flush.selectivity][message->flush.placement]++;
}

void flush_check_order(const struct model_qp *mqp)
{
	for (unsigned int i = mqp->ended; i < mqp->posted; i++) {
		const struct message *message = &mqp->messages[i];

		if (!lacks_sync(mqp, message))
			continue;
		assert_true(*sim_word(mqp->peer->mnode->node, mqp->word_at) <=
			    message->word_before);
		model_totals.held_by_flush += disk.waiting != 0 && mqp->word > message->word_before;
		return;
	}
}

void disk_change(void)
{
	disk.is_stalled = model.sim->config.persistent && !disk.is_stalled && one_in(2);
	FOR_EACH_QP(mqp)
	mqp->connection->met_slow_disk |= disk.is_stalled;
}

bool flush_may_delay(const struct model_qp *mqp)
{
	for (unsigned int i = 0; i < mqp->posted; i++)
		if (is_persistent_flush(&mqp->messages[i]))
			return mqp->connection->met_slow_disk;
	return false;
}
