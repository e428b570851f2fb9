/* SPDX-License-Identifier: BSD-3-Clause */
/* For librdmacm's default domain and its context, which are never closed. */
#pragma once

#include <infiniband/verbs.h>

/* The two no longer keep the device running. It does not hold the engine. */
void pd_let_device_stop(struct ibv_pd *pd);
/* For the engine's holder, as the device stops: destroys what the two have in the device. */
void pd_stop(struct ibv_pd *pd);
