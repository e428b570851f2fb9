/* SPDX-License-Identifier: BSD-3-Clause */
/* A view is a JSON object with what top shows at one time. -j prints it as it is. */
#pragma once

#include "source/instances.h"

/* Reads every link, and returns a view with "links" and "errors". */
json_t *top_sample(struct instances *instances);
/* Sets the view's "qps", from the latest sample. */
void top_pick_qps(json_t *view, struct instances *instances, enum qp_order order, size_t shown);
void top_print(json_t *view, FILE *out, int width);
/* How many QPs fit if top_print has `lines` lines. */
size_t top_room(json_t *view, int lines);
