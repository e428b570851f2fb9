/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/message.h"

#include <errno.h>
#include <stdlib.h>

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (buffer->error != 0 || size == 0)
		return;
	if (buffer->length + size > buffer->capacity) {
		size_t capacity = 2 * (buffer->length + size);
		char *larger = realloc(buffer->data, capacity);

		if (larger == NULL) {
			buffer->error = -ENOMEM;
			return;
		}
		buffer->data = larger;
		buffer->capacity = capacity;
	}
	memcpy(buffer->data + buffer->length, data, size);
	buffer->length += size;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

void put_attribute(struct buffer *buffer, uint16_t type, const void *value, size_t size)
{
	static const char padding[NLA_ALIGNTO];

	buffer_append(buffer, &(struct nlattr){NLA_HDRLEN + size, type}, NLA_HDRLEN);
	buffer_append(buffer, value, size);
	buffer_append(buffer, padding, NLA_ALIGN(size) - size);
}

size_t nest_begin(struct buffer *buffer, uint16_t type)
{
	size_t nest = buffer->length;

	put_attribute(buffer, type, NULL, 0);
	return nest;
}

void nest_end(struct buffer *buffer, size_t nest)
{
	if (buffer->error == 0 && buffer->length - nest > UINT16_MAX)
		buffer->error = -EMSGSIZE;
	if (buffer->error == 0)
		((struct nlattr *)buffer_at(buffer, nest))->nla_len = buffer->length - nest;
}

const struct nlattr *attribute_next(const void *attributes, size_t size, size_t *offset)
{
	const struct nlattr *attribute;

	if (*offset + NLA_HDRLEN > size)
		return NULL;
	attribute = (const void *)((const char *)attributes + *offset);
	if (attribute->nla_len < NLA_HDRLEN || attribute->nla_len > size - *offset)
		return NULL;
	*offset += NLA_ALIGN(attribute->nla_len);
	return attribute;
}

bool attribute_u32(const struct nlattr *attribute, uint32_t *value)
{
	if (attribute == NULL || attribute_size(attribute) < sizeof(*value))
		return false;
	memcpy(value, attribute_value(attribute), sizeof(*value));
	return true;
}
