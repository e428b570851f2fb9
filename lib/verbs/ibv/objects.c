/* SPDX-License-Identifier: BSD-3-Clause */
/* What all objects have in common: a context that owns them, and events to be acknowledged. */
#include "verbs/ibv/objects.h"

#include <stdlib.h>

#include "verbs/ibv/async.h"

void *object_or_null(void *memory, int error)
{
	if (error == 0)
		return memory;
	free(memory);
	/* Adapters give this past their limits too. */
	return fail_with_null(error == -ENOSPC ? -ENOMEM : error);
}

int object_enter(const struct object *object)
{
	if (object_is_inherited(object))
		return -EIO;
	runtime_hold();
	return 0;
}

uint32_t object_add(struct object *object, void *memory, struct ibv_context *context,
		    enum object_kind kind, int (*release)(struct object *object))
{
	*object = (struct object){
		.generation = runtime.generation,
		.context = context_of(context),
		.release = release,
		.memory = memory,
	};
	LIST_INSERT_HEAD(&object->context->objects[kind], object, link);
	runtime_get(&object->ref);
	return object->context->last_handle++;
}

void object_use(struct object *user, enum object_use use, struct object *used)
{
	if (user->used[use] != NULL)
		user->used[use]->users--;
	user->used[use] = used;
	if (used != NULL)
		used->users++;
}

static int release(struct object *object)
{
	int error;

	if (object->users != 0)
		return -EBUSY;
	error = object_is_inherited(object) ? 0 : object->release(object);
	if (error != 0)
		return error;
	for (enum object_use use = 0; use < OBJECT_USES; use++)
		object_use(object, use, NULL);
	async_withdraw(object);
	runtime_put(&object->ref);
	LIST_REMOVE(object, link);
	return 0;
}

static void free_abandoned(struct object *object)
{
	struct context *context = object->context;

	free(object->memory);
	if (__atomic_sub_fetch(&context->abandoned, 1, __ATOMIC_ACQ_REL) == 0)
		free(context);
}

int object_destroy(struct object *object)
{
	int error;

	if (object_is_abandoned(object)) {
		free_abandoned(object);
		return 0;
	}
	runtime_hold();
	error = release(object);
	runtime_leave();
	if (error != 0)
		return fail_with_errno(error);
	if (!object_is_inherited(object))
		acks_await(&object->acks);
	free(object->memory);
	return 0;
}

void objects_destroy_all(struct context *context, enum object_kind kind)
{
	for (struct object *object = LIST_FIRST(&context->objects[kind]), *next; object != NULL;
	     object = next) {
		next = LIST_NEXT(object, link);
		if (release(object) == 0)
			free(object->memory);
	}
}

void objects_end(struct context *context)
{
	struct object *object;

	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++)
		LIST_FOREACH (object, &context->objects[kind], link)
			if (!object_is_inherited(object)) {
				object->release(object);
				object->generation = ~runtime.generation;
			}
}

void objects_abandon(struct context *context)
{
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		if (kind == OBJECT_RETIRED_AH)
			objects_destroy_all(context, kind);
		for (struct object *object = LIST_FIRST(&context->objects[kind]), *next;
		     object != NULL; object = next) {
			next = LIST_NEXT(object, link);
			release(object);
			/* As with an inherited one, other calls fail. */
			object->generation = ~runtime.generation;
			context->abandoned++;
		}
	}
}
