/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Private symbols that programs use. rdma-core gives all its private symbols a new version whenever
 * one of them changes. exports.map has these two in version 34, which lasted until release 56.
 */
#include "verbs/ibv/private_abi.h"

/* NOLINTBEGIN(clang-diagnostic-unknown-attributes) */
#define IN_VERSION(name, number) __attribute__((symver(#name "@IBVERBS_PRIVATE_" #number), used))

#define PRIVATE_VERSION(number)                                                                    \
	__typeof__(ibv_query_gid_type) query_gid_type_##number;                                    \
	IN_VERSION(ibv_query_gid_type, number)                                                     \
	int query_gid_type_##number(struct ibv_context *context, uint8_t port, unsigned int index, \
				    int *type)                                                     \
	{                                                                                          \
		return ibv_query_gid_type(context, port, index, type);                             \
	}                                                                                          \
	__typeof__(ibv_wr_opcode_str) wr_opcode_str_##number;                                      \
	IN_VERSION(ibv_wr_opcode_str, number)                                                      \
	const char *wr_opcode_str_##number(enum ibv_wr_opcode opcode)                              \
	{                                                                                          \
		return ibv_wr_opcode_str(opcode);                                                  \
	}

PRIVATE_VERSION(57)
PRIVATE_VERSION(59)
PRIVATE_VERSION(64)
PRIVATE_VERSION(65)
/* NOLINTEND(clang-diagnostic-unknown-attributes) */
