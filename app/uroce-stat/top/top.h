/* SPDX-License-Identifier: BSD-3-Clause */
/* A view is what top shows at one time, and what it prints with -j. */
#pragma once

#include "source/instances.h"

/* Reads every link that the fleet has now. Gives the view's "links" and "errors". */
json_t *top_sample(struct fleet *fleet);
/* Sets the view's "qps", from the latest sample. */
void top_choose_qps(json_t *view, struct fleet *fleet, enum qp_order order, size_t shown);
void top_print(json_t *view, FILE *out, int width);
/* How many QPs fit if top_print() has that many lines. */
size_t top_room(json_t *view, int lines);
