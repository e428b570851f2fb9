/* SPDX-License-Identifier: BSD-3-Clause */
/* What uroce-run asks of the library. It travels in the environment, so children inherit it. */
#pragma once

#define ENV_IFACE "UROCE_RUN_IFACE"
#define ENV_EAL "UROCE_RUN_EAL"
#define ENV_ADDR "UROCE_RUN_ADDR"
#define ENV_GATEWAY "UROCE_RUN_GATEWAY"
#define ENV_GATEWAY6 "UROCE_RUN_GATEWAY6"
#define ENV_MTU "UROCE_RUN_MTU"
/* Of the port that --eal gives, so that a query need not start it. */
#define ENV_MAC "UROCE_RUN_MAC"
#define ENV_IMPAIR "UROCE_RUN_IMPAIR"
#define ENV_CAPTURE "UROCE_RUN_CAPTURE"
/* The file of witness.h. */
#define ENV_WITNESS "UROCE_RUN_WITNESS"
