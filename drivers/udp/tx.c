/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends frames without their headers, which the kernel writes anew. Packets that are alike leave as
 * one batch. The kernel gives them the socket's source port and the IPv4 ids 0, 1, 2 and so on, so
 * each ICRC is patched for those.
 */
#include <errno.h>
#include <netinet/udp.h>
#include <sys/syscall.h>

#include <rte_udp.h>

#include "base/cancel.h"
#include "base/host.h"
#include "link/peek.h"
#include "udp.h"
#include "uroce_times.h"
#include "wire/rxe_icrc.h"

/* Linux's limit, and that before 6.9. */
#define MAX_SEGMENTS 128
#define OLD_MAX_SEGMENTS 64
/* With its headers, a batch must stay below the 64 KiB that interfaces take whole. */
#define MAX_SEGMENTED_BYTES (MAX_BATCH_BYTES - 256)

static uint8_t *ip_of(const struct tx_frame *frame)
{
	return frame->bytes + RTE_ETHER_HDR_LEN;
}

static struct rte_udp_hdr *udp_of(const struct tx_frame *frame)
{
	return (struct rte_udp_hdr *)(ip_of(frame) + ip_header_length(ip_of(frame)));
}

static struct bth *bth_of(const struct tx_frame *frame)
{
	return (struct bth *)(udp_of(frame) + 1);
}

static uint32_t packet_bytes(const struct tx_frame *frame)
{
	return frame->bytes + frame->length - (uint8_t *)bth_of(frame);
}

void udp_tx_init(struct udp_tx *tx)
{
	tx->max_segments = MAX_SEGMENTS;
}

uint8_t *udp_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns, uint32_t length)
{
	struct udp_tx *tx = &udp_queue_of(queue)->tx;
	uint32_t size = RTE_CACHE_LINE_ROUNDUP(RTE_MAX(length, (uint32_t)UROCE_MIN_FRAME_ROOM));
	uint8_t *bytes = tx->bytes + tx->used_bytes;

	if (unlikely(tx->count == MAX_TX_FRAMES || size > sizeof(tx->bytes) - tx->used_bytes))
		return NULL;
	tx->frames[tx->count++] = (struct tx_frame){bytes, length};
	tx->used_bytes += size;
	return bytes;
}

void udp_cancel(struct uroce_link_queue *queue)
{
	struct udp_tx *tx = &udp_queue_of(queue)->tx;

	tx->used_bytes = tx->frames[--tx->count].bytes - tx->bytes;
}

static bool is_roce(const struct tx_frame *frame)
{
	return ip_protocol(ip_of(frame)) == IPPROTO_UDP &&
	       (uint8_t *)(bth_of(frame) + 1) + ICRC_LENGTH <= frame->bytes + frame->length;
}

/* The index of the frame's source address, or -1 if the link can't send the frame. */
static int source_of(const struct udp *udp, const struct tx_frame *frame)
{
	struct uroce_addr source = ip_source(ip_of(frame));

	return is_roce(frame) ? udp_find_addr(udp, &source) : -1;
}

/* A batch goes to one socket, so it must not mix a peer's processes, which QP1 does not tell. */
static bool has_same_receiver(const struct tx_frame *a, const struct tx_frame *b)
{
	uint32_t qpn_a = bth_steering_qpn(bth_of(a), a->bytes + a->length);
	uint32_t qpn_b = bth_steering_qpn(bth_of(b), b->bytes + b->length);

	return (qpn_a ^ qpn_b) >> UROCE_PROC_SLOT_SHIFT == 0 && qpn_a != QPN_GSI &&
	       qpn_b != QPN_GSI;
}

static bool may_follow(const struct tx_frame *first, const struct tx_frame *frame)
{
	return frame->length <= first->length && is_roce(frame) &&
	       ip_has_same_path(ip_of(first), ip_of(frame)) && has_same_receiver(first, frame);
}

/* All packets of a batch have one length, but the last may be shorter. */
static unsigned int count_segments(const struct udp_tx *tx, unsigned int start)
{
	const struct tx_frame *frames = &tx->frames[start];
	unsigned int max = RTE_MIN(tx->count - start, tx->max_segments);
	unsigned int count = 1;

	max = RTE_MIN(max, MAX_SEGMENTED_BYTES / packet_bytes(frames));
	while (count < max && frames[count - 1].length == frames->length &&
	       may_follow(frames, &frames[count]))
		count++;
	return count;
}

/* The frames' headers take the new values too, so that a second try patches nothing twice. */
static void patch_icrcs(struct udp_queue *queue, const struct tx_frame *frames, unsigned int count,
			rte_be16_t port)
{
	const struct icrc_patch *patch = NULL;
	rte_be16_t port_change = 0;
	uint32_t port_delta = 0;

	for (unsigned int i = 0; i < count; i++) {
		const struct tx_frame *frame = &frames[i];
		struct rte_ipv4_hdr *ipv4 = (struct rte_ipv4_hdr *)ip_of(frame);
		struct rte_udp_hdr *header = udp_of(frame);
		uint8_t *trailer = frame->bytes + frame->length - ICRC_LENGTH;
		uint32_t ip_length = frame->bytes + frame->length - (uint8_t *)ipv4;
		bool has_rxe_icrc = rxe_icrc_is_valid((uint8_t *)ipv4, ip_length);
		uint32_t icrc;

		if (i == 0 || frame->length != frames->length ||
		    (header->src_port ^ port) != port_change) {
			patch = icrc_patch_for(&queue->patches, UDP_LENGTH + packet_bytes(frame));
			port_change = header->src_port ^ port;
			port_delta = icrc_patch_delta(patch->port_bits, port_change);
		}
		memcpy(&icrc, trailer, sizeof(icrc));
		icrc ^= port_delta;
		header->src_port = port;
		if (!ip_is_v6(ip_of(frame))) {
			icrc ^= icrc_patch_delta(patch->id_bits,
						 ipv4->packet_id ^ rte_cpu_to_be_16(i));
			ipv4->packet_id = rte_cpu_to_be_16(i);
		}
		memcpy(trailer, &icrc, sizeof(icrc));
		if (unlikely(has_rxe_icrc))
			rxe_icrc_append((uint8_t *)ipv4, ip_length);
	}
}

static void add_control(struct msghdr *message, int level, int type, const void *value, size_t size)
{
	struct cmsghdr *item =
		(struct cmsghdr *)((uint8_t *)message->msg_control + message->msg_controllen);

	*item = (struct cmsghdr){CMSG_LEN(size), level, type};
	memcpy(CMSG_DATA(item), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

/* Control messages cost a twentieth, so the socket takes over the marks of a stream of batches. */
static void add_marks(struct msghdr *message, struct sender *sender, const uint8_t *ip,
		      bool may_change_socket)
{
	struct ip_marks marks = {ip_traffic_class(ip), ip_hop_limit(ip)};
	bool is_v6 = ip_is_v6(ip);
	int level = is_v6 ? SOL_IPV6 : SOL_IP;

	if (!ip_is_multicast(ip) && marks.hop_limit != 0) {
		if (memcmp(&marks, &sender->marks, sizeof(marks)) == 0)
			return;
		if (may_change_socket)
			sender_set_marks(sender, is_v6, marks);
	}
	add_control(message, level, is_v6 ? IPV6_TCLASS : IP_TOS, &marks.traffic_class,
		    sizeof(int));
	add_control(message, level, is_v6 ? IPV6_HOPLIMIT : IP_TTL, &marks.hop_limit, sizeof(int));
}

/* Makes message `index` from the `count` frames that begin at `start`. */
static void make_message(struct udp_queue *queue, struct sender *sender, unsigned int index,
			 unsigned int start, unsigned int count)
{
	struct udp_tx *tx = &queue->tx;
	struct tx_batch *batch = &tx->batches[index];
	struct msghdr *message = &tx->messages[index].msg_hdr;
	const uint8_t *ip = ip_of(&tx->frames[start]);
	struct uroce_addr peer = ip_destination(ip);
	uint16_t segment_size = packet_bytes(&tx->frames[start]);

	for (unsigned int i = start; i < start + count; i++)
		tx->packets[i] =
			(struct iovec){bth_of(&tx->frames[i]), packet_bytes(&tx->frames[i])};
	batch->to = addr_to_socket(&peer, ROCE_UDP_PORT, queue->udp->host.ifindex);
	*message = (struct msghdr){
		.msg_name = &batch->to,
		.msg_namelen = sizeof(batch->to),
		.msg_iov = &tx->packets[start],
		.msg_iovlen = count,
		.msg_control = batch->control,
	};
	add_marks(message, sender, ip, index == 0 && count > 1);
	if (count > 1)
		add_control(message, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(segment_size));
}

/* Makes messages of the next frames, as far as they have one source. Returns their number. */
static unsigned int make_messages(struct udp_queue *queue, int source)
{
	struct udp_tx *tx = &queue->tx;
	unsigned int start = tx->next;
	unsigned int messages = 0;

	do {
		unsigned int count = count_segments(tx, start);

		patch_icrcs(queue, &tx->frames[start], count, tx->senders[source].port);
		make_message(queue, &tx->senders[source], messages++, start, count);
		start += count;
	} while (messages < MAX_TX_BATCHES && start < tx->count &&
		 source_of(queue->udp, &tx->frames[start]) == source);
	return messages;
}

/*
 * Packets for a neighbour that does not answer ARP stay charged to their socket for seconds. So a
 * socket that stays full is replaced, or dead peers would block the living. Returns false while
 * the frames should wait.
 */
static bool replace_if_stuck(struct udp_queue *queue, int source)
{
	UNCANCELLABLE;
	struct sender *sender = &queue->tx.senders[source];
	struct sender old = *sender;
	uint64_t now = host_monotonic_ns();

	if (sender->full_since == 0)
		sender->full_since = now;
	if (now - sender->full_since < UDP_SOCKET_STUCK_NS)
		return false;
	if (sender_open(sender, queue->udp, &queue->udp->host.addrs[source].addr) == 0)
		sender_close(&old);
	return true;
}

/* Handles the failure of the first message. Returns the frames that are lost with it. */
static unsigned int handle_error(struct udp_queue *queue, const struct sender *sender, int error)
{
	struct udp_tx *tx = &queue->tx;
	unsigned int segments = tx->messages[0].msg_hdr.msg_iovlen;
	struct uroce_addr peer = ip_destination(ip_of(&tx->frames[tx->next]));

	if (error == EINVAL && segments > OLD_MAX_SEGMENTS) {
		tx->max_segments = OLD_MAX_SEGMENTS;
		return 0;
	}
	/* Before Linux 6.11, only an interface that computes checksums takes a batch. */
	if (error == EIO && segments > 1) {
		tx->max_segments = 1;
		return 0;
	}
	/* A send also fails for an ICMP error about an earlier packet, to any peer. */
	if (reports_take_icmp(queue->udp, sender))
		return 0;
	/* Older kernels give EINVAL for a batch whose packets exceed the MTU. */
	if (error == EINVAL && segments > 1 && !addr_is_loopback(&queue->udp->host.addrs[0].addr))
		error = EMSGSIZE;
	reports_send_failed(queue->udp, &peer, error);
	return segments;
}

struct uroce_flush_result udp_flush(struct uroce_link_queue *base)
{
	struct udp_queue *queue = udp_queue_of(base);
	struct udp_tx *tx = &queue->tx;
	struct uroce_flush_result result = {0};

	/* Bounded, since a flood of ICMP errors could fail each send. */
	for (unsigned int calls = 0; tx->next < tx->count && calls < 2 * MAX_TX_FRAMES; calls++) {
		int source = source_of(queue->udp, &tx->frames[tx->next]);
		struct sender *sender = &tx->senders[RTE_MAX(source, 0)];
		unsigned int lost = 0;
		long sent = 0;

		if (source >= 0)
			sent = raw_syscall(SYS_sendmmsg, sender->socket, (long)tx->messages,
					   make_messages(queue, source), MSG_DONTWAIT);
		if (sent == -EAGAIN && !replace_if_stuck(queue, source))
			break;
		if (sent > 0)
			sender->full_since = 0;
		else if (source < 0 || (sent == -EAGAIN && sender->full_since != 0))
			lost = 1;
		else if (sent != -EAGAIN)
			lost = handle_error(queue, sender, (int)-sent);
		for (long i = 0; i < sent; i++)
			tx->next += tx->messages[i].msg_hdr.msg_iovlen;
		tx->next += lost;
		result.refused += lost;
	}
	result.backlog = tx->count - tx->next;
	if (result.backlog == 0) {
		tx->next = 0;
		tx->count = 0;
		tx->used_bytes = 0;
	}
	return result;
}
