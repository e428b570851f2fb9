/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, from the transport to each context's descriptor. */
#pragma once

#include "verbs/ibv/objects.h"

/* The device's handler. */
void async_take(const struct uroce_async_event *event, void *unused);

/* These are for the engine's holder. */

/* To every context. */
void async_raise_port_event(enum ibv_event_type type);
void async_watch(struct context *context);
void async_unwatch(struct context *context);
/* Each one that is open. */
void async_visit_contexts(void (*visit)(struct context *context));
/* Takes back those of an object that the program has not read. */
void async_withdraw(struct object *object);
