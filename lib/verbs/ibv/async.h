/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, from the core device to each context. All calls need the engine lock. */
#pragma once

#include "verbs/ibv/objects.h"

/* The core device's async_handler. Its context is the struct verbs_device. */
void async_handle_event(const struct uroce_async_event *event, void *dev);
/* Queues the event on every context. */
void async_raise_port_event(struct verbs_device *dev, enum ibv_event_type type);
void async_add_context(struct context *context);
void async_remove_context(struct context *context);
/* Removes the object's events that the program has not read. */
void async_withdraw(struct object *object);
