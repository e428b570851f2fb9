/* SPDX-License-Identifier: BSD-3-Clause */
/* What all verbs objects have in common: a context that owns them, and events to acknowledge. */
#include "verbs/ibv/objects.h"

#include <stdlib.h>

#include "verbs/ibv/async.h"

const char *const object_kind_names[OBJECT_KINDS] = {
	[OBJECT_CONNECTED_QP] = "QP",
	[OBJECT_UD_QP] = "UD QP",
	[OBJECT_AH] = "AH",
	[OBJECT_RETIRED_AH] = "AH",
	[OBJECT_MW] = "MW",
	[OBJECT_MR] = "MR",
	[OBJECT_SRQ] = "SRQ",
	[OBJECT_XRCD] = "XRC domain",
	[OBJECT_CQ] = "CQ",
	[OBJECT_PARENT_DOMAIN] = "parent domain",
	[OBJECT_TD] = "thread domain",
	[OBJECT_PD] = "PD",
};

void *object_fail(void *memory, int error)
{
	free(memory);
	/* Adapters give ENOMEM past their limits too. */
	return fail_with_null(error == -ENOSPC ? -ENOMEM : error);
}

int object_enter(const struct object *object)
{
	if (object_is_disassociated(object))
		return -EIO;
	device_enter(object->dev);
	return 0;
}

uint32_t object_add(struct object *object, void *memory, struct ibv_context *context,
		    enum object_kind kind, int (*release)(struct object *object))
{
	struct verbs_device *dev = device_of(context);

	*object = (struct object){
		.dev = dev,
		.generation = dev->generation,
		.context = context_of(context),
		.release = release,
		.memory = memory,
		.site = dev->strict.options.is_on ? call_site_here() : NULL,
		.kind = kind,
	};
	LIST_INSERT_HEAD(&object->context->objects[kind], object, link);
	device_get(dev, &object->ref);
	return object->context->next_handle++;
}

void object_use(struct object *user, enum object_use use, struct object *used)
{
	if (user->used[use] != NULL)
		user->used[use]->users--;
	user->used[use] = used;
	if (used != NULL)
		used->users++;
}

/* Destroys the object in the core device, and removes it from its context. It is not freed. */
static int release_object(struct object *object)
{
	if (object->users != 0)
		return -EBUSY;
	if (!object_is_disassociated(object)) {
		int error = object->release(object);

		if (error != 0)
			return error;
	}
	for (enum object_use use = 0; use < OBJECT_USES; use++)
		object_use(object, use, NULL);
	async_withdraw(object);
	device_put(object->dev, &object->ref);
	LIST_REMOVE(object, link);
	return 0;
}

static void free_orphan(struct object *object)
{
	struct context *context = object->context;

	free(object->memory);
	/* The decrements pair with each other, so the last thread frees after all have read. */
	if (__atomic_sub_fetch(&context->orphans, 1, __ATOMIC_ACQ_REL) == 0)
		free(context);
}

int object_destroy(struct object *object)
{
	int error;

	if (object_is_orphan(object)) {
		free_orphan(object);
		return 0;
	}
	device_enter(object->dev);
	error = release_object(object);
	device_leave(object->dev);
	if (error != 0)
		return fail_with_errno(error);
	if (object_is_disassociated(object) ||
	    strict_wait_for_acks(object->dev, &object->unacked, object_kind_names[object->kind]))
		free(object->memory);
	return 0;
}

void objects_destroy_all(struct context *context, enum object_kind kind)
{
	struct object *next;

	for (struct object *object = LIST_FIRST(&context->objects[kind]); object != NULL;
	     object = next) {
		next = LIST_NEXT(object, link);
		if (release_object(object) == 0)
			free(object->memory);
	}
}

static void mark_disassociated(struct object *object)
{
	object->generation = ~object->dev->generation;
}

void objects_disassociate(struct context *context)
{
	struct object *object;

	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		LIST_FOREACH (object, &context->objects[kind], link) {
			if (object_is_disassociated(object))
				continue;
			object->release(object);
			mark_disassociated(object);
		}
	}
}

void objects_orphan(struct context *context)
{
	struct object *next;

	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		/* The program has destroyed these already. */
		if (kind == OBJECT_RETIRED_AH)
			objects_destroy_all(context, kind);
		for (struct object *object = LIST_FIRST(&context->objects[kind]); object != NULL;
		     object = next) {
			next = LIST_NEXT(object, link);
			release_object(object);
			mark_disassociated(object);
			context->orphans++;
		}
	}
}
