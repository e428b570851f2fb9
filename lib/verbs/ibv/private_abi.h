/* SPDX-License-Identifier: BSD-3-Clause */
/* What libibverbs exports, though the headers that it installs don't declare it. */
#pragma once

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_sa.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): the headers of rdma-core 56 declare it. */
const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode);

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type);

void ibv_copy_ah_attr_from_kern(struct ibv_ah_attr *to, struct ib_uverbs_ah_attr *from);
void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *to, struct ib_uverbs_qp_attr *from);
void ibv_copy_path_rec_from_kern(struct ibv_sa_path_rec *to, struct ib_user_path_rec *from);
void ibv_copy_path_rec_to_kern(struct ib_user_path_rec *to, struct ibv_sa_path_rec *from);

int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);
void ibv_register_driver(const char *name, void *init);
const char *ibv_get_sysfs_path(void);
/* The length of the text, which loses its newline; -1 if it can't be read, or does not fit. */
int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size);
