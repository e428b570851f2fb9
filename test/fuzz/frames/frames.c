/* SPDX-License-Identifier: BSD-3-Clause */
/* Feeds forged, repeated and raw frames to live QPs, between the peer's real frames. */
#include "disk.h"
#include "program.h"

#define SACK_BYTES 20

static uint8_t take_opcode(enum uroce_qp_type type)
{
	static const uint8_t rare[] = {SEND_LAST_INV, SEND_ONLY_INV, ATOMIC_WRITE,
				       CNP,	      SACK,	     FLUSH};

	if (take_chance(8))
		return take_near(take_of(rare), 1);
	if (type == UROCE_QP_UD)
		return UD_SEND_ONLY + take_below(2);
	return type == UROCE_QP_UC ? UC + take_below(WRITE_ONLY_IMM + 1)
				   : take_below(FETCH_ADD + 1);
}

static uint32_t take_payload_length(uint8_t opcode)
{
	bool has_none = opcode == READ_REQUEST || opcode == CNP || opcode == FLUSH ||
			(opcode >= ACKNOWLEDGE && opcode <= FETCH_ADD);

	if (take_chance(32) || (!has_none && opcode != ATOMIC_WRITE))
		return take_length(1);
	return has_none ? 0 : 8;
}

static void forge_fields(struct sim_packet *packet)
{
	static const uint8_t syndromes[] = {ACK,	  ACK,	       0,	   4,
					    NAK_SEQUENCE, RNR_NAK + 1, NAK_ACCESS, NAK_INVALID};
	uint8_t opcode = packet->opcode;

	packet->length = take_payload_length(opcode);
	if (opcode >= READ_FIRST && opcode <= ATOMIC_ACK) {
		packet->syndrome = take_near(take_of(syndromes), 1);
		packet->msn = take(1);
		return;
	}
	packet->dma_length = opcode == READ_REQUEST || opcode == FLUSH || opcode % UC == WRITE_FIRST
				     ? take_length(5)
				     : packet->length;
	packet->dma_length = take_near(packet->dma_length, 4);
	take_target(packet->dma_length, &packet->key, &packet->va);
	if (opcode == FLUSH) {
		struct uroce_flush flush = take_flush(0);

		packet->feth = take_near(flush.selectivity << 4 | flush.placement, 4);
		packet->has_rxe_icrc = take_chance(4);
	}
	packet->imm = packet->key;
	packet->qkey = take_near(SIM_QKEY, 4);
}

/* A horizon and some gaps, mostly near the PSN. */
static void forge_sack(struct sim_packet *packet, uint8_t payload[SACK_BYTES])
{
	packet->syndrome = take_near(NAK_SEQUENCE, 1);
	packet->length = take_near(4 + 4 * take_below(SACK_BYTES / 4), 1) % (SACK_BYTES + 1);
	packet->payload = payload;
	put_be(payload, 4, take_near(take_below(16), 4));
	for (unsigned int at = 4; at < SACK_BYTES; at += 2)
		put_be(payload + at, 2, take_near(take_below(8), 2));
}

static void forge_packet(void)
{
	const struct pair *pair = take_pair();
	struct uroce_qp_status status = sim_status(pair->b);
	struct sim_path path = sim_path_to(sim->b);
	unsigned int flags = take(1);
	struct sim_packet packet = {
		.opcode = take_opcode(pair->type),
		.ack_request = flags & 1,
		.solicited = flags & 2,
		.traffic_class = (flags & 12) == 12 ? SIM_ECN_MARKED : SIM_ECN_CAPABLE,
		.dest_qpn = pair->b->qpn,
		.source_qpn = pair->a->qpn,
	};
	bool is_response = (packet.opcode >= READ_FIRST && packet.opcode <= ATOMIC_ACK) ||
			   packet.opcode == SACK;
	uint8_t sack[SACK_BYTES];
	struct sim_bytes frame;

	if (pair->type == UROCE_QP_UD && (flags & 16)) {
		path.to = host_of_group(group.bytes);
		packet.dest_qpn = SIM_GROUP_QPN;
	}
	packet.dest_qpn = take_near(packet.dest_qpn, 3);
	packet.psn = is_response ? status.unacked_psn : status.attr.rq_psn;
	/* Duplicates and gaps are what the transport is about. */
	packet.psn = take_near(packet.psn + (flags >= 192 ? take_below(9) - 5 : 0), 3);
	if (flags & 32)
		packet.reserved = (SIM_OFFER | take_near(0, 1)) & 0x7f;
	if (packet.opcode == SACK)
		forge_sack(&packet, sack);
	else
		forge_fields(&packet);
	if (packet.opcode < UC && is_xrc(pair) != take_chance(64)) {
		packet.opcode += XRC;
		packet.srqn = is_xrc(pair) ? take_srqn(pair->a) : sim->b->xrc_srqs->number;
	}
	frame_make_roce(&frame, &path, &packet);
	deliver(&frame);
}

/* ARP, neighbour discovery or echo. */
static void forge_other(void)
{
	struct sim_path path = sim_path_to(sim->b);
	unsigned int kind = take_below(3);
	struct sim_bytes frame;

	path.from.ip = take_near(path.from.ip, 4);
	path.from.ip6[15] += sim->config.ipv6 && take_chance(4);
	path.from.mac[5] += take_chance(4);
	if (kind == 0)
		frame_make_ping(&frame, &path, take_length(1));
	else if (sim->config.ipv6)
		frame_make_discovery(&frame, &path, SIM_SOLICITATION + kind - 1);
	else
		frame_make_arp(&frame, &path, kind);
	deliver(&frame);
}

static void forge_anything(void)
{
	struct sim_bytes frame = {.length = take_below(128)};

	take_bytes(frame.data, frame.length);
	deliver(&frame);
}

static void change_disk(void)
{
	disk.is_stalled = take_chance(2);
	disk.error = take_chance(4) ? EIO : 0;
}

static void open_world(void)
{
	static const uint32_t mtus[] = {256, 1024, 4096, 256};
	unsigned int link = take(1), qps = take(1);

	world_open(&(struct sim_config){
		.ipv6 = link & 1,
		.vlan = link & 2 ? 100 : 0,
		.engines = link & 4 ? 2 : 1,
		.burst = link & 8 ? 2 : 0,
		.cold_start = true,
		.persistent = (qps & 0x60) == 0x60,
		.may_drop = {link & 64, link & 192},
	});
	if (link & 16)
		sim_enable_counters(sim->b, "*", true);
	/* The peer is silent, so b's requests stay outstanding. */
	sim->b_to_a->cut = link & 32;
	sim->attr.mtu = mtus[qps % 4];
	sim->attr.sq_psn = qps & 4 ? SIM_PSN_MASK - 3 : 0x100;
	sim->attr.retry = sim->attr.rnr_retry = qps & 8 ? 1 : 7;
	sim->attr.max_rd_atomic = sim->attr.max_dest_rd_atomic = qps & 16 ? 2 : 16;
	regions_open(qps >= 224);
	program_open();
}

void fuzz_one_input(void)
{
	static void (*const steps[])(void) = {
		forge_packet,
		forge_packet,
		forge_packet,
		forge_packet,
		forge_packet,
		forge_packet,
		forge_packet,
		post_send,
		post_send,
		post_send,
		post_send,
		post_receives,
		reconnect,
		reconnect,
		redeliver_frame,
		pass_time,
		forge_anything,
		forge_other,
		impair_link,
		stage_congestion,
		change_state,
		world_check_counters,
		change_disk,
		replace_xrc_srq,
		open_or_close_target,
	};

	open_world();
	run_steps(steps, program_poll());
	disk.is_stalled = false;
	disk.error = 0;
	program_close();
	regions_close();
	world_close();
}
