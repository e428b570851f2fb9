/* SPDX-License-Identifier: BSD-3-Clause */
/* Compile-time limits. doc/limits.md lists them for users. */
#pragma once

/* A QPN's low bits are its index in an engine. The high bits name the engine or the process. */
#define QPN_INDEX_BITS 15
/* QPNs 0 and 1 are InfiniBand's management QPs. Linux's rxe reserves the low QPNs too. */
#define FIRST_QP_INDEX 0x11

#define MAX_ENGINES 256
/* Threads of one verbs process that can write and read directly at the same time. */
#define MAX_EXECUTORS 8
#define MAX_QUEUE_DEPTH 65536
#define MAX_CQ_DEPTH (1 << 24)
#define MAX_SGE 32
#define MAX_INLINE 1024
#define MAX_RD_ATOMIC 1024
#define MAX_MESSAGE (UINT32_C(1) << 31)
#define MAX_REGIONS (1 << 18)
/* The persistent flushes that a device writes to storage at once. Further ones wait their turn. */
#define SYNC_THREADS 4
/* Peers can't use up this many neighbours with the QPs that they may open, so our QPs find one. */
#define MAX_NEIGHBOURS (1 << 17)
#define MAX_IDLE_NEIGHBOURS 4096
#define MAX_MULTICAST_MEMBERS 65536 /* on one engine */
#define MAX_CM_IDS (1 << 18)

/* The most unacknowledged packets of one QP. */
#define MAX_WINDOW 256
/* The same over the host's UDP, where packets travel in large batches. */
#define MAX_UDP_WINDOW 512
/* While a lost packet is sent again selectively, a QP goes on for up to this many PSNs. */
#define MAX_RECOVERY_SPAN 2048
/* QPs of one engine that can do so at once. Further ones go back N. */
#define MAX_RECOVERIES 1024
