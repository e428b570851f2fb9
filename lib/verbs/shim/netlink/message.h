/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes and reads netlink's attributes. libmnl or libnl would be one more library in every program
 * under uroce-run.
 */
#pragma once

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that grow. All zeros is an empty buffer. After an error, writing does nothing. */
struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	int error; /* -ENOMEM, or -EMSGSIZE for an attribute that is too long */
};

static inline void *buffer_at(const struct buffer *buffer, size_t offset)
{
	return offset != 0 ? buffer->data + offset : buffer->data;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_free(struct buffer *buffer);

void put_attribute(struct buffer *buffer, uint16_t type, const void *value, size_t size);
#define PUT(buffer, name, type, value)                                                             \
	put_attribute(buffer, RDMA_NLDEV_ATTR_##name, &(type){value}, sizeof(type))
#define PUT_TEXT(buffer, name, text)                                                               \
	put_attribute(buffer, RDMA_NLDEV_ATTR_##name, text, strlen(text) + 1)

/* Begins an attribute that contains others. Returns its offset, for nest_end. */
size_t nest_begin(struct buffer *buffer, uint16_t type);
void nest_end(struct buffer *buffer, size_t nest);

/* The attribute at `*offset` of `size` bytes, which then moves on. NULL at the end. */
const struct nlattr *attribute_next(const void *attributes, size_t size, size_t *offset);

static inline const void *attribute_value(const struct nlattr *attribute)
{
	return (const char *)attribute + NLA_HDRLEN;
}

static inline size_t attribute_size(const struct nlattr *attribute)
{
	return attribute->nla_len - NLA_HDRLEN;
}

/* False if the attribute is NULL or too short. */
bool attribute_u32(const struct nlattr *attribute, uint32_t *value);
