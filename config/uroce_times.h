/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The times that a user can notice: how long a failure takes, how long an idle device sleeps, and
 * how long a call may wait. An interval that only paces a retry stays beside its code.
 */
#pragma once

#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* The poll loop */

/* An idle lcore yields its CPU after this long, which is several round trips between two cores. */
#define LOOP_YIELD_AFTER_NS (20 * NS_PER_US)
/* An idle lcore sleeps after this long. A wake-up costs tens of microseconds, a tenth of this. */
#define LOOP_SLEEP_AFTER_NS (300 * NS_PER_US)
/* Most DPDK ports can't wake a sleeping lcore, so on those a frame may wait this long. */
#define LOOP_MAX_POLLING_SLEEP_NS (4 * NS_PER_MS)
/* The longest sleep on a link that can wake the lcore. The link's state is polled as often. */
#define LOOP_MAX_SLEEP_NS (100 * NS_PER_MS)
/* A change of the link's state, or of another process's settings, takes effect within this. */
#define LINK_POLL_NS (100 * NS_PER_MS)

/* Neighbours */

/* ARP requests and neighbour solicitations repeat this often, so one loss costs little. */
#define SOLICIT_INTERVAL_NS (100 * NS_PER_MS)
/* A neighbour's MAC is confirmed again after this long: RFC 4861's REACHABLE_TIME. */
#define REACHABLE_TIME_NS (30 * NS_PER_SECOND)
/* UC and UD have no ACK timeout, so they wait this long for a neighbour and then lose messages. */
#define UNRELIABLE_NEIGHBOUR_TIMEOUT_NS NS_PER_SECOND

/* The transport */

/*
 * The ACK timeout is at least this code, 16.8 ms, as adapters' have a floor too. A live peer can be
 * off its CPU for a few time slices.
 */
#define MIN_ACK_TIMEOUT 12
/* A responder queues packets for this long while pages are faulted in, and then sends RNR NAK. */
#define PAGE_FAULT_WAIT_NS (100 * NS_PER_MS)
/*
 * Where the link has `queues_requests`, a responder waits this long for a late receive before it
 * sends RNR NAK. The program may be off its CPU for a few time slices, and fio allows no RNR retry.
 */
#define LATE_RECEIVE_WAIT_NS (20 * NS_PER_MS)
/* The ACK timeout after such a responder has said that it waits. It is well above both waits. */
#define NOT_READY_TIMEOUT_NS (250 * NS_PER_MS)
/*
 * Requests to a process that has exited fail after this long. Two programs that end together may
 * each leave a request behind, and neither must see an error for it.
 */
#define PEER_EXIT_GRACE_NS (100 * NS_PER_MS)
/* Another process's change to an XRC target that gets no packets is seen within this time. */
#define XRC_POLL_NS (100 * NS_PER_MS)
/*
 * An XRC request waits this long for other processes to execute the ones before it, and then draws
 * a NAK. One of them may have to wake, or to wait for a time slice. After the second time it is
 * dropped.
 */
#define XRC_GAP_WAIT_NS (5 * NS_PER_MS)
#define XRC_HOLD_NS NS_PER_SECOND
/* A QP whose retries took less than this blames its timeout: a live peer can be off its CPU. */
#define SHORT_TIMEOUT_NS (20 * NS_PER_MS)
/* Losses come in runs, so for this long after one a QP sends probes and grows its window slowly. */
#define LOSS_MEMORY_NS (4 * NS_PER_SECOND)
/* Requests that came behind a gap are dropped if the gap stays for this long, or twice that. */
#define REORDER_HOLD_NS NS_PER_SECOND
/* By default a QP sends at most one CNP in this long, as DCQCN was designed to. */
#define CNP_INTERVAL_NS (50 * NS_PER_US)

/* A bottleneck */

/* For this long after a mark, it makes up for idle time: up to a few time slices of it. */
#define BOTTLENECK_CONGESTED_NS (200 * NS_PER_MS)
#define BOTTLENECK_CATCH_UP_NS (10 * NS_PER_MS)
/* DCQCN's shortest default period there. A CNP may take this long between processes' turns. */
#define BOTTLENECK_SHORTEST_PERIOD_NS (2 * NS_PER_MS)
/* Its longest after BOTTLENECK_QUIET_NS without a cut. With less, slow senders overshoot. */
#define BOTTLENECK_QUIET_PERIOD_NS (30 * NS_PER_MS)
#define BOTTLENECK_QUIET_NS (2 * NS_PER_SECOND)

/* The event log */

/* A peer or a shortage can cause a flood, so one reason is logged at most once in this long. */
#define LOG_INTERVAL_NS NS_PER_SECOND
/* The same reason about the same QP tells nothing new, so it is logged only once in this long. */
#define LOG_REPEAT_INTERVAL_NS (60 * NS_PER_SECOND)

/* The connection manager. A timeout code N means 4.096 us * 2^N. */

/* 16 tries, 268 ms apart: a lost message costs little, and an absent peer fails in 4.3 s. */
#define CM_TIMEOUT 16
#define CM_RETRIES 15
/* A peer chooses our timeouts, so they are capped: 4.3 s for one answer, or 69 s after an MRA. */
#define CM_MAX_TIMEOUT 20
#define CM_MAX_SERVICE_TIMEOUT 24
/* The RNR timer code of a connected QP: 0.64 ms, so that a late receive costs little. */
#define CM_RNR_TIMER 12
/* The same in rdma_cm if the peer's RNR retries are few: 655 ms, which it may expect of Linux. */
#define RDMA_CM_LONG_RNR_TIMER 0
/*
 * A request waits for its listener 1, 4, 16, 64 and 256 ms, 341 ms in all. perftest and qperf tell
 * their peer to connect before they listen, and rely on the kernel's slower connection.
 */
#define CM_LISTENER_WAITS 5
/* The ACK timeout of a QP that rdma_cm connects: 537 ms, as on Linux. */
#define RDMA_CM_ACK_TIMEOUT 17
/* Before the device stops, it waits for peers to answer its disconnections: each, and in all. */
#define RDMA_CM_DISCONNECT_WAIT_NS (2 * NS_PER_MS)
#define RDMA_CM_MAX_DISCONNECT_WAIT_NS (2 * NS_PER_SECOND)
/* rdma_destroy_id waits this long for a thread that was woken for an event: it may be cancelled. */
#define RDMA_CM_READER_TIMEOUT_NS NS_PER_SECOND

/* Verbs programs */

/* A program that stops polling delays its peers by a tick or two, until a thread takes over. */
#define PROGRESS_TICK_NS NS_PER_MS
/*
 * A program that only polls, on a CPU that others wait for, sleeps after this long. That is longer
 * than its peer takes to wake. A peer's frame ends the sleep, which lasts between the next two.
 */
#define POLL_SPIN_NS (20 * NS_PER_US)
#define POLL_MIN_WAIT_NS (2 * NS_PER_MS)
#define POLL_MAX_WAIT_NS (16 * NS_PER_MS)
/* In a ping-pong of writes on such a CPU, a post waits this long for the peer's answer. */
#define ANSWER_WAIT_NS (10 * NS_PER_MS)
/* Two programs on memif often start together, so the client waits this long for the server. */
#define MEMIF_SERVER_WAIT_MS 3000
/* A query waits this long for the process that has the interface, which may be stopped. */
#define PORT_OWNER_TIMEOUT_US 500000
/* Closing a device waits this long for a thread's end, which a hook on free may block. */
#define THREAD_JOIN_TIMEOUT_NS (500 * NS_PER_MS)
/* _exit and exec wait this long for a device's lock, to send the packets that it holds back. */
#define SUDDEN_END_TIMEOUT_NS (20 * NS_PER_MS)
/* A sysfs tree is removed once unused for this long. A program may keep its directories open. */
#define SYSFS_TREE_UNUSED_SECONDS 3600

/* DPDK ports */

/* At the start, how long a port's link may take to come up. An adapter must negotiate first. */
#define VIRTUAL_LINK_WAIT_MS 2000
#define ADAPTER_LINK_WAIT_MS 9000
/* A port that takes no frame for this long has lost its peer. It discards, so that QPs time out. */
#define PORT_STUCK_MS 500
/* After a reset of a port has failed, the next try comes this much later. */
#define PORT_RESET_RETRY_NS NS_PER_SECOND
/* The most lines of one log type and level, the debug level apart. */
#define LOG_LINES_PER_SECOND 10
/* A UDP socket that takes no packet for this long is replaced. */
#define UDP_SOCKET_STUCK_NS (20 * NS_PER_MS)
/* UDP port 4791 counts as taken if it stays bound for this long. */
#define UDP_BIND_WAIT_NS (250 * NS_PER_MS)

/* The local device */

/* A UC or UD sender waits this long for a receiver that is stopped, and then drops its frames. */
#define LOCAL_STOPPED_PEER_TIMEOUT_NS NS_PER_SECOND
/* The same where /proc does not show the receiver's state, as in another container or if frozen. */
#define LOCAL_SILENT_PEER_TIMEOUT_NS (10 * NS_PER_SECOND)
/* Multicast sends complete before they have room, so an exiting process waits this long for it. */
#define LOCAL_EXIT_TIMEOUT_NS (10 * NS_PER_SECOND)

/* Captures */

/*
 * Engines never wake the writer, so it polls this often. It also leaves each frame in its ring for
 * this long, in case another engine is about to add an earlier frame.
 */
#define CAPTURE_POLL_NS NS_PER_MS
/* uroce_capture_flush gives up after this long, so that a stuck disk can't hang a fork or exit. */
#define CAPTURE_FLUSH_TIMEOUT_NS (2 * NS_PER_SECOND)

/* Telemetry */

/* A process that takes longer to answer a forwarded request is reported as stopped. */
#define FORWARD_TIMEOUT_NS (2 * NS_PER_SECOND)
/* While all client slots are taken, a client idle for this long makes way for a new one. */
#define TELEMETRY_IDLE_TIMEOUT_US 100000

/* uroce */

/* `stop` and `flow del` give up after this long without progress, since the peer may be dead. */
#define FLOW_STOP_TIMEOUT_NS (500 * NS_PER_MS)
/* A flow waits at least this long for an echo, since a live peer can be off its CPU. */
#define FLOW_MIN_REPLY_TIMEOUT_NS NS_PER_SECOND
/* Output that nobody reads for this long is discarded, so that it can't block the exit. */
#define EXIT_OUTPUT_TIMEOUT_SECONDS 2

/* uroce-stat */

/* The timeout of one request. A change to many QPs may be slow. */
#define STAT_TIMEOUT_NS (30 * NS_PER_SECOND)
/* The same for top, export and sysfs, which have other instances to show meanwhile. */
#define STAT_PERIODIC_TIMEOUT_NS NS_PER_SECOND
/* Once a forwarded request has timed out, the next ones get this, so that waits don't add up. */
#define STAT_REPEAT_TIMEOUT_NS (20 * NS_PER_MS)
/* A running instance sends its hello at once, so one that takes this long is stopped or full. */
#define STAT_HELLO_TIMEOUT_NS NS_PER_SECOND
/* A connection made after that timeout still gets this long, in case the instance is back. */
#define STAT_HELLO_GRACE_NS (100 * NS_PER_MS)
/* An idle HTTP client is dropped after this long, so that it does not keep its slot for ever. */
#define EXPORT_CLIENT_TIMEOUT_SECONDS 30
/* Scrapes within this time share a connection. Then it is closed, as DPDK allows ten clients. */
#define EXPORT_RELEASE_AFTER_MS 250
/* A long list is costly to read, so its top N is cached for this long per listed item. */
#define EXPORT_CACHE_PER_ITEM_NS (2 * NS_PER_MS)
