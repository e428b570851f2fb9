/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One request of the kernel's RDMA_NL_NLDEV, and its reply. The facts come from the command table,
 * through monitor/source.h, and the files here only translate them.
 *
 *   hooks.c, delivery.c             how a request comes in, and how the reply gets out
 *   libmnl.c, comm.c, imports.c     what iproute2 needs beyond the messages
 *   request.c, message.c, items.c   the table of commands, attributes, and JSON
 *   device.c                        `rdma dev` and `rdma link`
 *   port_counters.c, sets.c         `rdma statistic`, and `rdma statistic qp`
 *   resources.c                     `rdma resource`, and `rdma statistic mr`
 */
#pragma once

#include "verbs/monitor/source.h"
#include "verbs/shim/netlink/message.h"

#define QP_LIST "/rdma/qp/list"
/* An attribute has at most 64 KiB, and a QP in a list takes 12 bytes. */
#define MAX_QPS_IN_ATTRIBUTE 4096

struct request {
	const struct nlmsghdr *header;
	bool is_dump;
	struct verbs_device *dev;
	uint32_t port; /* PORT_NUMBER, or 0 if the request names none */
	struct source source;
	/* A handler writes attributes here, and then calls reply_message or reply_entry. */
	struct buffer body;
	char error[CONTROL_STRING_LENGTH]; /* may say why the request has failed */

	/* request.c */
	struct buffer *replies;
	size_t message; /* the offset of the latest */
	size_t table;	/* the offset of that message's table, or 0 */
};

/* Appends the messages that answer `header` to `replies`. Fails only for lack of memory. */
int request_answer(const struct nlmsghdr *header, bool with_error_text, struct buffer *replies);

/* For handlers. Each of those returns 0, or a negative errno that replaces its whole reply. */

/* NULL if the request has no such attribute. */
const struct nlattr *request_attribute(const struct request *request, uint16_t type);
#define REQUEST_U32(request, name, value)                                                          \
	attribute_u32(request_attribute(request, RDMA_NLDEV_ATTR_##name), value)
#define request_fail(request, result, ...) (control_error((request)->error, __VA_ARGS__), (result))

/* Adds a message of the device's index and name, and `body`, which is then emptied. */
void reply_message(struct request *request);
/* In a dump, adds `body` as an `entry` of the attribute `table`. Otherwise it is reply_message. */
void reply_entry(struct request *request, uint16_t table, uint16_t entry);

/* device.c */
int show_device(struct request *request);
int show_port(struct request *request);

/* port_counters.c */
/* `values` is an object of numbers by name. */
void put_counters(struct buffer *body, json_t *values);
int show_port_counters(struct request *request);
int show_optional_counters(struct request *request);
int set_optional_counters(struct request *request, const struct nlattr *indices);

/* sets.c */
int show_sets(struct request *request);
int show_set_mode(struct request *request);
int set_mode_or_bind(struct request *request, uint32_t mode);
int unbind_qp(struct request *request);

/* resources.c */
int show_summary(struct request *request);
int show_resources(struct request *request, enum resource_kind kind);
int show_mr_counters(struct request *request);
