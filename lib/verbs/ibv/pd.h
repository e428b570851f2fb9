/* SPDX-License-Identifier: BSD-3-Clause */
/* For rdma_cm's default PD and its context, which are never closed. */
#pragma once

#include <infiniband/verbs.h>

/* The PD and its context no longer keep the device running. Call it without the engine lock. */
void pd_let_device_stop(struct ibv_pd *pd);
/* With the engine lock, as the device stops: destroys the core objects of the PD and context. */
void pd_release_core(struct ibv_pd *pd);
