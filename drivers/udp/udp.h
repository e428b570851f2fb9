/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state of the UDP link, and what the driver's files call in each other.
 *
 * Each queue has two sockets for each address. One is bound to port 4791, and only receives. The
 * other has a source port from RoCE's range, and only sends. The system calls that move packets are
 * raw, so that they are no cancellation points, and leave the program's errno alone.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include <rte_ether.h>

#include "base/addr.h"
#include "base/raw_syscall.h"
#include "uroce_udp.h"
#include "wire/icrc_patch.h"
#include "wire/roce.h"

#define MAX_FRAME_LENGTH (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + UROCE_UDP_MAX_MTU)
/* A batch is the packets that pass the kernel as one datagram, by GSO and GRO. */
#define MAX_BATCH_BYTES 65536
#define MAX_TX_FRAMES 256
#define TX_BUFFER_BYTES (UROCE_MAX_BURST * RTE_CACHE_LINE_ROUNDUP(MAX_FRAME_LENGTH))
#define MAX_TX_BATCHES 32
#define RX_BUFFER_BYTES (80 << 10)
/* With several queues, this many bursts of each may wait for other engines. */
#define RX_BUFFERS 8
#define RECENT_ERRORS 16

struct receiver {
	int socket;
	struct uroce_addr addr; /* that it is bound to */
	uint32_t seen_drops;	/* of the kernel's count */
};

struct ip_marks {
	int traffic_class;
	int hop_limit;
};

struct sender {
	int socket;
	rte_be16_t port;
	uint64_t full_since;   /* or 0 */
	struct ip_marks marks; /* the socket's own; a hop limit of 0 is the system's */
};

/* The frames of one burst. */
struct rx_buffer {
	atomic_uint lent_frames;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[RX_BUFFER_BYTES];
};

/* The latest datagram, from which frames are made until `offset` reaches `length`. */
struct rx_batch {
	bool has_packets;
	uint32_t offset;
	uint32_t length;
	uint32_t segment_size;
	uint16_t next_id; /* the IPv4 id that the next packet probably had */
	struct ip_path path;
	rte_be16_t source_port;
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[MAX_BATCH_BYTES];
};

struct udp_rx {
	int epoll;		  /* of the queue's receivers, and in queue 0 of the groups' */
	struct receiver *busiest; /* is read at each step, and the others when epoll names them */
	unsigned int reads_to_scan;
	unsigned int watched_reads;
	bool is_unwatched; /* `busiest` is not in `epoll` */
	bool is_streaming; /* the last call of `receive` found frames */
	struct receiver receivers[UROCE_UDP_MAX_ADDRS];
	struct rx_batch batch;
	struct rx_buffer buffers[RX_BUFFERS];
};

struct tx_frame {
	uint8_t *bytes;
	uint32_t length;
};

/* What one message of sendmmsg points to. */
struct tx_batch {
	union socket_address to;
	_Alignas(struct cmsghdr) uint8_t control[3 * CMSG_SPACE(sizeof(int))];
};

struct udp_tx {
	unsigned int next; /* the first frame that has not left */
	unsigned int count;
	uint32_t used_bytes;
	unsigned int max_segments;
	struct sender senders[UROCE_UDP_MAX_ADDRS];
	struct tx_frame frames[MAX_TX_FRAMES];
	struct iovec packets[MAX_TX_FRAMES];
	struct mmsghdr messages[MAX_TX_BATCHES];
	struct tx_batch batches[MAX_TX_BATCHES];
	_Alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[TX_BUFFER_BYTES];
};

struct udp_queue {
	struct uroce_link_queue base;
	struct udp *udp;
	struct icrc_patch_cache patches;
	struct udp_rx rx;
	struct udp_tx tx;
};

struct group {
	struct receiver receiver;
	unsigned int members;
	LIST_ENTRY(group) link;
};

/* sharing.c: this process's part in the sharing of one address. */
struct share {
	int file;
	struct share_table *table;
	uint32_t seen_checks;
	uint32_t probe_round;
	bool awaits_probe;
};

struct udp {
	struct uroce_link link;
	struct uroce_link_host_stack stack;
	struct uroce_udp_host host;
	struct uroce_udp_config config;
	uint64_t mac;
	_Atomic uint64_t missed;
	struct share shares[UROCE_UDP_MAX_ADDRS];

	atomic_uint group_count;
	pthread_mutex_t mutex; /* protects the rest */
	LIST_HEAD(, group) groups;
	unsigned int reported_causes; /* a bit for each row of reports.c */
	unsigned int next_error;
	struct {
		struct uroce_addr peer;
		int error;
	} recent_errors[RECENT_ERRORS];
};

static inline struct udp_queue *udp_queue_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct udp_queue, base);
}

static inline struct udp_queue *udp_queue_at(const struct udp *udp, unsigned int index)
{
	return udp_queue_of(udp->link.queues[index]);
}

/* The index of one of the link's addresses, or -1. */
static inline int udp_find_addr(const struct udp *udp, const struct uroce_addr *addr)
{
	for (unsigned int i = 0; i < udp->host.addr_count; i++)
		if (memcmp(&udp->host.addrs[i].addr, addr, sizeof(*addr)) == 0)
			return (int)i;
	return -1;
}

/* sockets.c */
/* Binds port 4791 of `receiver->addr`, and adds the socket to `epoll`. */
int receiver_open(struct receiver *receiver, const struct udp *udp, int epoll);
void receiver_close(struct receiver *receiver);
/* The datagrams that the socket has dropped since the last call. */
uint32_t receiver_take_drops(struct receiver *receiver);
/* The bytes that the kernel lets wait in the socket. */
uint32_t receiver_buffer_size(const struct receiver *receiver);
/* Returns -EADDRINUSE if any socket has port 4791 of `addr`, even one that would share it. */
int port_check_free(const struct udp *udp, const struct uroce_addr *addr);
int sender_open(struct sender *sender, const struct udp *udp, const struct uroce_addr *addr);
/* Makes the socket give these to the packets that name none. */
void sender_set_marks(struct sender *sender, bool is_v6, struct ip_marks marks);
void sender_close(struct sender *sender);

/* rx.c */
unsigned int udp_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
			 unsigned int max);
void udp_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		 unsigned int count);
int udp_descriptor(struct uroce_link_queue *queue);

/* tx.c */
void udp_tx_init(struct udp_tx *tx);
uint8_t *udp_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns, uint32_t length);
void udp_cancel(struct uroce_link_queue *queue);
struct uroce_flush_result udp_flush(struct uroce_link_queue *queue);

/* multicast.c */
int groups_count_member(struct uroce_link_host_stack *stack, const struct uroce_addr *addr,
			int change);
/* Closes the groups that have no member, or with `all` every one. Returns their sockets' drops. */
uint64_t groups_sweep(struct udp *udp, bool all);

/* reports.c */
/* Takes the errors that ICMP has brought to a sender. Returns whether there were any. */
bool reports_take_icmp(struct udp *udp, const struct sender *sender);
void reports_send_failed(struct udp *udp, const struct uroce_addr *peer, int error);
const char *reports_explain_silence(struct uroce_link_host_stack *stack,
				    const struct uroce_addr *peer);

/* sharing.c. `index` is that of an address. */
/* Opens the receiver beside those of the device's other processes. */
int share_join(struct udp *udp, unsigned int index);
/* Closes the receiver, if the process has joined, and takes the process out of the table. */
void share_leave(struct udp *udp, unsigned int index);
void share_close(struct udp *udp, unsigned int index);
/* Finds the sockets' indices at once if they have changed. It costs little otherwise. */
void shares_follow_moves(struct udp *udp);
/* The periodic work. */
void share_check(struct udp *udp, unsigned int index);
/* Returns whether the datagram was a probe, and so is no packet. */
bool share_take_probe(struct udp *udp, const struct rx_batch *batch);
