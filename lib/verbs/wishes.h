/* SPDX-License-Identifier: BSD-3-Clause */
/* What uroce-run asks of the library. It travels in the environment, so children inherit it. */
#pragma once

#define WISH_IFACE "UROCE_RUN_IFACE"
#define WISH_EAL "UROCE_RUN_EAL"
#define WISH_ADDR "UROCE_RUN_ADDR"
#define WISH_GATEWAY "UROCE_RUN_GATEWAY"
#define WISH_GATEWAY6 "UROCE_RUN_GATEWAY6"
#define WISH_MTU "UROCE_RUN_MTU"
/* Of the port that --eal gives, so that a query need not start it. */
#define WISH_MAC "UROCE_RUN_MAC"
#define WISH_IMPAIR "UROCE_RUN_IMPAIR"
#define WISH_CAPTURE "UROCE_RUN_CAPTURE"
/* The file of witness.h. */
#define WISH_WITNESS "UROCE_RUN_WITNESS"
