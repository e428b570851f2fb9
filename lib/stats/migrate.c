/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that is known of format 2, which the first release of uroce wrote.
 *
 * The head, the event log, the records and the `priv` areas lie where they did, and stay as they
 * are. What differs is that a writer had one slab, in the store's `retired` area, and its lists in
 * its own `retired` field. The optional counters' settings were a bitmap by slot. So the migration
 *
 *   1. sets the file's first word to FORMAT_MIGRATING, which keeps the old programs out,
 *   2. enters the old names in the name table, each with its setting,
 *   3. gives each writer a bank with the old labels, a copy of its slab, and its sets' shards,
 *   4. sets the first word to STATS_STORE_FORMAT.
 *
 * No step changes the old data, and each takes effect by a compare-and-swap that succeeds once. So
 * any number of processes may migrate at once, none waits for another, and whichever opens the file
 * next finishes for a process that was killed or ran out of disk.
 */
#include "stats/migrate.h"

#include <stdlib.h>
#include <string.h>

#include "base/file_lock.h"

#define FORMAT_2 UINT64_C(0x02020c8087340180)
#define FORMAT_MIGRATING (STATS_STORE_FORMAT - 1)

#define OLD_SLOTS 200
#define OLD_SLAB_STRIDE 208 /* slots */
#define OLD_SET_SLOTS 135
/* A process locked two of these bytes for as long as it had a writer. */
#define OLD_LOCK_BYTES (2 * (off_t)STATS_STORE_MAX_PROCESSES)

/* The start of a writer's `retired` field. */
struct old_writer {
	struct records qps;
	struct records regions;
	struct records shards;
};

/* The start of the store's `priv` area. */
struct old_priv {
	uint64_t enabled[(OLD_SET_SLOTS + 63) / 64];
};

_Static_assert(sizeof(struct stats_store_head) == 128 && sizeof(struct stats_writer) == 640,
	       "the fixed part lies where it did in format 2");
_Static_assert(sizeof(stats_slot[STATS_STORE_MAX_PROCESSES][OLD_SLAB_STRIDE]) ==
		       STATS_STORE_RETIRED_SIZE,
	       "the retired area is the old slabs");

/* Never change this table. It does not follow counter_table.h. */
static const struct stats_counter old_counters[OLD_SLOTS] = {
	[0] = {.name = "sent_pkts", .frame_role = FRAME_SOURCE},
	[1] = {.name = "rcvd_pkts", .frame_role = FRAME_SINK},
	[2] = {.name = "sent_bytes"},
	[3] = {.name = "rcvd_bytes"},
	[4] = {.name = "retransmitted_pkts"},
	[5] = {.name = "local_ack_timeout_err"},
	[6] = {.name = "rcvd_seq_err"},
	[7] = {.name = "rcvd_rnr_err"},
	[8] = {.name = "send_rnr_err"},
	[9] = {.name = "stalled_rnr_ns"},
	[10] = {.name = "stalled_timeout_ns"},
	[11] = {.name = "stalled_pacing_ns"},
	[12] = {.name = "stalled_page_fault_ns"},
	[13] = {.name = "rdma_sends"},
	[14] = {.name = "rdma_recvs"},
	[15] = {.name = "rx_write_requests"},
	[16] = {.name = "rx_read_requests"},
	[17] = {.name = "rx_atomic_requests"},
	[18] = {.name = "duplicate_request"},
	[19] = {.name = "out_of_seq_request"},
	[20] = {.name = "out_of_sequence"},
	[21] = {.name = "out_of_buffer"},
	[22] = {.name = "unexpected_response"},
	[23] = {.name = "retry_exceeded_err"},
	[24] = {.name = "retry_rnr_exceeded_err"},
	[25] = {.name = "completer_retry_err"},
	[26] = {.name = "implied_nak_seq_err"},
	[27] = {.name = "req_cqe_error"},
	[28] = {.name = "req_cqe_flush_error"},
	[29] = {.name = "req_remote_access_errors"},
	[30] = {.name = "req_remote_invalid_request"},
	[31] = {.name = "resp_cqe_error"},
	[32] = {.name = "resp_cqe_flush_error"},
	[33] = {.name = "resp_local_length_error"},
	[34] = {.name = "resp_remote_access_errors"},
	[35] = {.name = "ack_deferred"},
	[36] = {.name = "unreliable_discards"},
	[37] = {.name = "np_ecn_marked_roce_packets"},
	[38] = {.name = "np_cnp_sent"},
	[39] = {.name = "rp_cnp_handled"},
	[40] = {.name = "rp_cnp_ignored"},
	[41] = {.name = "loss_probes"},
	[42] = {.name = "drop_bad_qkey", .frame_role = FRAME_SINK},
	[43] = {.name = "drop_qp_state", .frame_role = FRAME_SINK},
	[44] = {.name = "drop_wrong_peer", .frame_role = FRAME_SINK},
	[45] = {.name = "drop_wrong_transport", .frame_role = FRAME_SINK},
	[46] = {.name = "cc_rx_ce_pkts"},
	[47] = {.name = "cc_rx_cnp_pkts"},
	[48] = {.name = "cc_tx_cnp_pkts"},
	[49] = {.name = "rdma_tx_packets"},
	[50] = {.name = "rdma_tx_bytes"},
	[51] = {.name = "rdma_rx_packets"},
	[52] = {.name = "rdma_rx_bytes"},
	[53] = {.name = "tx_op_send_first"},
	[54] = {.name = "tx_op_send_middle"},
	[55] = {.name = "tx_op_send_last"},
	[56] = {.name = "tx_op_send_last_imm"},
	[57] = {.name = "tx_op_send_only"},
	[58] = {.name = "tx_op_send_only_imm"},
	[59] = {.name = "tx_op_write_first"},
	[60] = {.name = "tx_op_write_middle"},
	[61] = {.name = "tx_op_write_last"},
	[62] = {.name = "tx_op_write_last_imm"},
	[63] = {.name = "tx_op_write_only"},
	[64] = {.name = "tx_op_write_only_imm"},
	[65] = {.name = "tx_op_read_request"},
	[66] = {.name = "tx_op_read_response_first"},
	[67] = {.name = "tx_op_read_response_middle"},
	[68] = {.name = "tx_op_read_response_last"},
	[69] = {.name = "tx_op_read_response_only"},
	[70] = {.name = "tx_op_ack"},
	[71] = {.name = "tx_op_atomic_ack"},
	[72] = {.name = "tx_op_cmp_swap"},
	[73] = {.name = "tx_op_fetch_add"},
	[75] = {.name = "tx_op_send_last_invalidate"},
	[76] = {.name = "tx_op_send_only_invalidate"},
	[82] = {.name = "tx_op_atomic_write"},
	[85] = {.name = "rx_op_send_first"},
	[86] = {.name = "rx_op_send_middle"},
	[87] = {.name = "rx_op_send_last"},
	[88] = {.name = "rx_op_send_last_imm"},
	[89] = {.name = "rx_op_send_only"},
	[90] = {.name = "rx_op_send_only_imm"},
	[91] = {.name = "rx_op_write_first"},
	[92] = {.name = "rx_op_write_middle"},
	[93] = {.name = "rx_op_write_last"},
	[94] = {.name = "rx_op_write_last_imm"},
	[95] = {.name = "rx_op_write_only"},
	[96] = {.name = "rx_op_write_only_imm"},
	[97] = {.name = "rx_op_read_request"},
	[98] = {.name = "rx_op_read_response_first"},
	[99] = {.name = "rx_op_read_response_middle"},
	[100] = {.name = "rx_op_read_response_last"},
	[101] = {.name = "rx_op_read_response_only"},
	[102] = {.name = "rx_op_ack"},
	[103] = {.name = "rx_op_atomic_ack"},
	[104] = {.name = "rx_op_cmp_swap"},
	[105] = {.name = "rx_op_fetch_add"},
	[107] = {.name = "rx_op_send_last_invalidate"},
	[108] = {.name = "rx_op_send_only_invalidate"},
	[114] = {.name = "rx_op_atomic_write"},
	[117] = {.name = "msg_size_to_64"},
	[118] = {.name = "msg_size_to_256"},
	[119] = {.name = "msg_size_to_1k"},
	[120] = {.name = "msg_size_to_4k"},
	[121] = {.name = "msg_size_to_16k"},
	[122] = {.name = "msg_size_to_64k"},
	[123] = {.name = "msg_size_to_256k"},
	[124] = {.name = "msg_size_to_1m"},
	[125] = {.name = "msg_size_over_1m"},
	[126] = {.name = "latency_to_1us"},
	[127] = {.name = "latency_to_4us"},
	[128] = {.name = "latency_to_16us"},
	[129] = {.name = "latency_to_64us"},
	[130] = {.name = "latency_to_256us"},
	[131] = {.name = "latency_to_1024us"},
	[132] = {.name = "latency_to_4096us"},
	[133] = {.name = "latency_to_16384us"},
	[134] = {.name = "latency_over_16384us"},
	[135] = {.name = "send_err", .frame_role = FRAME_SINK},
	[136] = {.name = "link_downed"},
	[137] = {.name = "rcvd_other_pkts", .frame_role = FRAME_SINK},
	[138] = {.name = "sent_other_pkts", .frame_role = FRAME_SOURCE},
	[139] = {.name = "port_missed_pkts", .frame_role = FRAME_SINK},
	[140] = {.name = "port_no_mbuf"},
	[141] = {.name = "xmit_wait"},
	[142] = {.name = "unicast_sent"},
	[143] = {.name = "unicast_rcvd"},
	[144] = {.name = "multicast_sent"},
	[145] = {.name = "multicast_rcvd"},
	[146] = {.name = "multicast_overruns"},
	[147] = {.name = "impair_lost", .frame_role = FRAME_SINK},
	[148] = {.name = "impair_duplicated", .frame_role = FRAME_SOURCE},
	[149] = {.name = "impair_reordered"},
	[150] = {.name = "impair_corrupted"},
	[151] = {.name = "impair_marked"},
	[152] = {.name = "impair_delayed"},
	[153] = {.name = "unsupported_mads"},
	[154] = {.name = "send_no_mbuf"},
	[155] = {.name = "no_memory"},
	[156] = {.name = "no_disk_space"},
	[157] = {.name = "no_descriptors"},
	[158] = {.name = "limit_refusals"},
	[159] = {.name = "drop_bad_icrc", .frame_role = FRAME_SINK},
	[160] = {.name = "drop_malformed", .frame_role = FRAME_SINK},
	[161] = {.name = "drop_not_ours", .frame_role = FRAME_SINK},
	[162] = {.name = "drop_fragment", .frame_role = FRAME_SINK},
	[163] = {.name = "drop_bad_udp_checksum", .frame_role = FRAME_SINK},
	[164] = {.name = "drop_bad_pkey", .frame_role = FRAME_SINK},
	[165] = {.name = "drop_link_down", .frame_role = FRAME_SINK},
	[166] = {.name = "drop_unknown_qp", .frame_role = FRAME_SINK},
	[167] = {.name = "ip_header_errors"},
	[168] = {.name = "ip_addr_errors"},
	[169] = {.name = "ip_unknown_protocols"},
	[170] = {.name = "ip_delivered_other"},
	[171] = {.name = "ip_sent_other"},
	[172] = {.name = "ip_no_routes"},
	[173] = {.name = "rc_sent_first"},
	[174] = {.name = "rc_rcvd"},
	[175] = {.name = "rc_damaged"},
	[176] = {.name = "rc_active_opens"},
	[177] = {.name = "rc_passive_opens"},
	[178] = {.name = "rc_failed_opens"},
	[179] = {.name = "rc_connected"},
	[180] = {.name = "rc_broken"},
	[181] = {.name = "rc_resets_sent"},
	[182] = {.name = "busy_cycles"},
	[183] = {.name = "idle_cycles"},
	[184] = {.name = "busy_polls"},
	[185] = {.name = "empty_polls"},
	[186] = {.name = "handoff_pkts"},
	[187] = {.name = "sleeps"},
	[192] = {.name = "page_faults"},
	[193] = {.name = "page_faults_sq"},
	[194] = {.name = "page_faults_rq"},
	[195] = {.name = "page_faults_remote"},
	[196] = {.name = "page_prefetch"},
	[197] = {.name = "page_invalidations"},
	[198] = {.name = "page_faults_handled"},
	[199] = {.name = "page_invalidations_handled"},
};

/* Only dead processes are migrated, and their QPs and regions have ended with them. */
static const struct stats_schema old_schema = {
	.counters = old_counters,
	.slot_count = OLD_SLOTS,
	.record_slots[LIST_OF_SHARDS] = {0, OLD_SET_SLOTS},
};

bool stats_can_migrate(uint64_t format)
{
	return format == FORMAT_2 || format == FORMAT_MIGRATING;
}

/*
 * A running old process would go on counting in its old slab, where nobody would look again. The
 * read lock proves that none runs. It lasts until the store is closed, so an old process that has
 * already checked the file's first word finds no free writer, and fails to start.
 */
static int shut_out_old_processes(const struct stats_store *store)
{
	int error = file_lock_set(store->arena.descriptor, F_RDLCK, 0, OLD_LOCK_BYTES);
	uint64_t format = FORMAT_2;

	if (error != 0)
		return error == -EAGAIN ? -EBUSY : error;
	atomic_compare_exchange_strong(&store->arena.head->format, &format, FORMAT_MIGRATING);
	return 0;
}

static int enter_old_names(const struct stats_store *store, struct stats_slot_map **map)
{
	uint64_t enabled[(OLD_SLOTS + 63) / 64] = {0};

	memcpy(enabled, store->priv, sizeof(struct old_priv));
	return stats_slot_map_create(&store->arena, &store->head->name_table, &old_schema, enabled,
				     map);
}

static bool is_all_zeros(const stats_slot *slab)
{
	for (unsigned int slot = 0; slot < OLD_SLOTS; slot++)
		if (stats_get(&slab[slot]) != 0)
			return false;
	return true;
}

static int migrate_writer(const struct stats_store *store, const struct stats_slot_map *map,
			  unsigned int index)
{
	struct stats_writer *writer = &store->writers[index];
	const struct old_writer *old = (const struct old_writer *)writer->retired;
	const stats_slot *slab = (stats_slot *)store->retired + (size_t)index * OLD_SLAB_STRIDE;
	struct stats_bank *bank;
	arena_ref none = 0;
	int error;

	/* A damaged file may count writers that never had room on the disk. */
	error = arena_reserve(&store->arena, writer, sizeof(*writer));
	if (error == 0)
		error = arena_reserve(&store->arena, slab, OLD_SLOTS * sizeof(*slab));
	if (error != 0)
		return error;
	if (atomic_load(&writer->newest_bank) != 0)
		return 0;
	if (is_all_zeros(slab) && atomic_load(&old->shards.root) == 0)
		return 0;

	error = stats_bank_create(&store->arena, map, &bank);
	if (error != 0)
		return error;
	for (unsigned int slot = 0; slot < OLD_SLOTS; slot++)
		atomic_store(&bank->slab[slot], stats_get(&slab[slot]));
	atomic_store(&bank->lists[LIST_OF_SHARDS].root, atomic_load(&old->shards.root));
	atomic_compare_exchange_strong(&writer->newest_bank, &none,
				       arena_ref_of(&store->arena, bank));
	return 0;
}

int stats_migrate(const struct stats_store *store)
{
	unsigned int writers;
	struct stats_slot_map *map;
	uint64_t format = FORMAT_MIGRATING;
	int error = shut_out_old_processes(store);

	if (error != 0)
		return error;
	error = enter_old_names(store, &map);
	if (error != 0)
		return error;
	writers = stats_store_writer_count(store);
	for (unsigned int i = 0; i < writers && error == 0; i++)
		error = migrate_writer(store, map, i);
	free(map);
	if (error == 0)
		atomic_compare_exchange_strong(&store->arena.head->format, &format,
					       STATS_STORE_FORMAT);
	return error;
}
