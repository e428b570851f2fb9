/* SPDX-License-Identifier: BSD-3-Clause */
/* The environment variables that carry uroce-run's options to the library in each process. */
#pragma once

#define ENV_IFACE "UROCE_RUN_IFACE"
#define ENV_EAL "UROCE_RUN_EAL"
/* What each --net names, separated by spaces. Each process looks that up in its own namespace. */
#define ENV_NET "UROCE_RUN_NET"
#define NET_DEFAULT "/"		/* for --net alone; no interface can have this name */
#define MAX_NET_LENGTH 64	/* of one word, with its NUL */
#define ENV_VIA "UROCE_RUN_VIA" /* the file prefix */
#define ENV_VIA_DEVICES "UROCE_RUN_VIA_DEVICES" /* their number */
#define ENV_NAMES "UROCE_RUN_NAMES"		/* separated by commas */
#define ENV_ADDR "UROCE_RUN_ADDR"
#define ENV_GATEWAY "UROCE_RUN_GATEWAY"
#define ENV_GATEWAY6 "UROCE_RUN_GATEWAY6"
#define ENV_MTU "UROCE_RUN_MTU"
/* The MAC of the port that --eal gives, so that a query need not start the port. */
#define ENV_MAC "UROCE_RUN_MAC"
#define ENV_LOG_LEVELS "UROCE_RUN_LOG_LEVELS" /* separated by spaces */
#define ENV_IMPAIR "UROCE_RUN_IMPAIR"
/* A random number, by which the processes of one run count their frames together for `nth`. */
#define ENV_IMPAIR_KEY "UROCE_RUN_IMPAIR_KEY"
#define ENV_BOTTLENECK "UROCE_RUN_BOTTLENECK"
#define ENV_CAPTURE "UROCE_RUN_CAPTURE"
#define ENV_FRAMES_ONLY "UROCE_RUN_FRAMES_ONLY"
#define ENV_CAP "UROCE_RUN_CAP"
#define ENV_STRICT "UROCE_RUN_STRICT" /* always with a seed */
/* A file of one byte, which a process sets at a finding of --strict. */
#define ENV_FINDING_FLAG "UROCE_RUN_FINDING_FLAG"
/* The pid of the outermost uroce-run: see process/ptracer.h. */
#define ENV_JOB_PID "UROCE_RUN_JOB_PID"
/* The file of --require-traffic: see monitor/traffic_flag.h. */
#define ENV_TRAFFIC_FLAG "UROCE_RUN_TRAFFIC_FLAG"
