/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies between the kernel's structs and those of the verbs. Most fields have the same names. */
#include <string.h>

#include "verbs/ibv/private_abi.h"

#define COPY(field) (to->field = from->field)
#define COPY_GID(field) memcpy(&to->field, &from->field, sizeof(union ibv_gid))

void ibv_copy_ah_attr_from_kern(struct ibv_ah_attr *to, struct ib_uverbs_ah_attr *from)
{
	COPY_GID(grh.dgid);
	COPY(grh.flow_label), COPY(grh.sgid_index), COPY(grh.hop_limit), COPY(grh.traffic_class);
	COPY(dlid), COPY(sl), COPY(src_path_bits), COPY(static_rate);
	COPY(is_global), COPY(port_num);
}

/* As in libibverbs, qp_state is left to the caller. */
void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *to, struct ib_uverbs_qp_attr *from)
{
	to->cap = (struct ibv_qp_cap){
		.max_send_wr = from->max_send_wr,
		.max_recv_wr = from->max_recv_wr,
		.max_send_sge = from->max_send_sge,
		.max_recv_sge = from->max_recv_sge,
		.max_inline_data = from->max_inline_data,
	};
	COPY(cur_qp_state), COPY(en_sqd_async_notify), COPY(sq_draining);
	COPY(qkey), COPY(qp_access_flags), COPY(dest_qp_num), COPY(rq_psn), COPY(sq_psn);
	COPY(max_rd_atomic), COPY(max_dest_rd_atomic);
	COPY(min_rnr_timer), COPY(retry_cnt), COPY(rnr_retry);
	COPY(path_mtu), COPY(path_mig_state);
	COPY(port_num), COPY(pkey_index), COPY(timeout);
	COPY(alt_port_num), COPY(alt_pkey_index), COPY(alt_timeout);
	ibv_copy_ah_attr_from_kern(&to->ah_attr, &from->ah_attr);
	ibv_copy_ah_attr_from_kern(&to->alt_ah_attr, &from->alt_ah_attr);
}

#define COPY_PATH()                                                                                \
	(COPY_GID(dgid), COPY_GID(sgid), COPY(dlid), COPY(slid), COPY(pkey), COPY(sl),             \
	 COPY(raw_traffic), COPY(flow_label), COPY(hop_limit), COPY(traffic_class),                \
	 COPY(reversible), COPY(numb_path), COPY(preference), COPY(mtu), COPY(mtu_selector),       \
	 COPY(rate), COPY(rate_selector), COPY(packet_life_time), COPY(packet_life_time_selector))

void ibv_copy_path_rec_from_kern(struct ibv_sa_path_rec *to, struct ib_user_path_rec *from)
{
	COPY_PATH();
}

void ibv_copy_path_rec_to_kern(struct ib_user_path_rec *to, struct ibv_sa_path_rec *from)
{
	COPY_PATH();
}
