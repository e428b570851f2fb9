/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads datagrams, and makes a frame of each packet in them, with the headers that it had. */
#include <errno.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include <rte_udp.h>

#include "udp.h"
#include "wire/icrc.h"
#include "wire/mac.h"
#include "wire/rxe_icrc.h"

/* Asking epoll about the other sockets costs as much as reading the busiest. */
#define READS_PER_SCAN 8
/* A socket that is in an epoll set costs its senders a sixth more, so a busy one is taken out. */
#define READS_TO_UNWATCH 64
/* A frame's headers end where its first cache line does, so the rest is copied in whole lines. */
#define HEADER_ROOM RTE_CACHE_LINE_MIN_SIZE
#define MAX_PACKET_BYTES (UROCE_UDP_MAX_MTU - IPV4_LENGTH - UDP_LENGTH)

/* What the frames of one batch have in common, as long as their length stays the same. */
struct headers {
	uint32_t packet_bytes; /* from the BTH through the ICRC */
	uint32_t offset;       /* of the Ethernet header in `bytes` */
	uint32_t seed_tag;     /* the first bytes of the BTH that `seed` is for */
	uint32_t seed;
	const struct icrc_patch *patch; /* NULL until the first ICRC is checked */
	uint8_t bytes[HEADER_ROOM];
};

static void read_control(struct rx_batch *batch, struct msghdr *message)
{
	for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item != NULL;
	     item = CMSG_NXTHDR(message, item)) {
		const int *value = (const int *)CMSG_DATA(item);

		if (item->cmsg_level == SOL_UDP)
			batch->segment_size = *value;
		else if (item->cmsg_type == IP_TOS)
			batch->path.traffic_class = *CMSG_DATA(item);
		else if (item->cmsg_type == IPV6_TCLASS)
			batch->path.traffic_class = *value;
		else if (item->cmsg_type == IP_TTL || item->cmsg_type == IPV6_HOPLIMIT)
			batch->path.hop_limit = *value;
	}
}

static bool read_batch(struct rx_batch *batch, const struct receiver *receiver)
{
	_Alignas(struct cmsghdr) uint8_t control[3 * CMSG_SPACE(sizeof(int))] = {0};
	union socket_address from = {0};
	struct msghdr message = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &(struct iovec){batch->bytes, sizeof(batch->bytes)},
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	long length = raw_syscall(SYS_recvmsg, receiver->socket, (long)&message, MSG_DONTWAIT);

	if (length < 0)
		return false;
	batch->has_packets = true;
	batch->offset = 0;
	batch->length = length;
	batch->segment_size = length;
	batch->next_id = 0;
	batch->path = (struct ip_path){addr_of_socket(&from.any), .destination = receiver->addr};
	batch->source_port = from.ipv4.sin_port;
	read_control(batch, &message);
	return true;
}

/* Returns false if the kernel lacks the memory. */
static bool watch_busiest(struct udp_rx *rx, bool is_watched)
{
	struct epoll_event event = {EPOLLIN, {.ptr = rx->busiest}};

	rx->watched_reads = 0;
	if (rx->is_unwatched == is_watched &&
	    raw_syscall(SYS_epoll_ctl, rx->epoll, is_watched ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
			rx->busiest->socket, (long)&event) == 0)
		rx->is_unwatched = !is_watched;
	return rx->is_unwatched != is_watched;
}

/* epoll names the readable sockets in turn, so a flood on one does not starve the others. */
static void scan_receivers(struct udp_queue *queue)
{
	struct udp_rx *rx = &queue->rx;
	struct epoll_event event = {0};
	bool has_groups = atomic_load_explicit(&queue->udp->group_count, memory_order_relaxed) != 0;

	rx->reads_to_scan = READS_PER_SCAN;
	shares_follow_moves(queue->udp);
	if ((queue->udp->host.addr_count != 1 || has_groups) &&
	    raw_syscall(SYS_epoll_pwait, rx->epoll, (long)&event, 1) == 1 &&
	    event.data.ptr != rx->busiest && watch_busiest(rx, true))
		rx->busiest = event.data.ptr;
	rx->watched_reads += READS_PER_SCAN;
	if (rx->watched_reads >= READS_TO_UNWATCH && !queue->udp->stack.has_sleeper && !has_groups)
		watch_busiest(rx, false);
}

static bool next_batch(struct udp_queue *queue)
{
	struct udp_rx *rx = &queue->rx;

	/* Bounded, since other processes' probes may have piled up while this one was stopped. */
	for (unsigned int i = 0; i < UROCE_MAX_BURST; i++) {
		if (rx->reads_to_scan-- == 0)
			scan_receivers(queue);
		if (!read_batch(&rx->batch, rx->busiest))
			return false;
		if (likely(!share_take_probe(queue->udp, &rx->batch)))
			return true;
		rx->batch.has_packets = false;
	}
	return false;
}

static void make_headers(struct headers *headers, const struct udp *udp,
			 const struct rx_batch *batch, uint32_t packet_bytes)
{
	const struct ip_path *path = &batch->path;
	bool is_ipv4 = addr_is_ipv4(&path->destination);
	uint32_t ip_length = is_ipv4 ? IPV4_LENGTH : IPV6_LENGTH;
	struct rte_udp_hdr *header = (struct rte_udp_hdr *)(headers->bytes + HEADER_ROOM) - 1;
	uint8_t *ip = (uint8_t *)header - ip_length;
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)ip - 1;

	headers->packet_bytes = packet_bytes;
	headers->offset = (uint8_t *)ether - headers->bytes;
	headers->patch = NULL;
	mac_store(&ether->dst_addr, uroce_addr_is_multicast(&path->destination)
					    ? mac_of_group(&path->destination)
					    : udp->mac);
	mac_store(&ether->src_addr, mac_or_default(0, &path->source));
	ether->ether_type = is_ipv4 ? RTE_BE16(RTE_ETHER_TYPE_IPV4) : RTE_BE16(RTE_ETHER_TYPE_IPV6);
	ip_put_header(ip, path, IPPROTO_UDP);
	ip_finish(ip, ip_length + UDP_LENGTH + packet_bytes);
	*header = (struct rte_udp_hdr){batch->source_port, RTE_BE16(ROCE_UDP_PORT),
				       rte_cpu_to_be_16(UDP_LENGTH + packet_bytes), 0};
}

/* As icrc_patch_find_id, for a flush that has rxe's ICRC. */
static bool find_id_of_rxe_flush(struct udp_queue *queue, const uint8_t *ip, uint32_t packet_bytes,
				 uint32_t received, rte_be16_t *id)
{
	uint32_t udp_length = UDP_LENGTH + packet_bytes;

	return rxe_icrc_applies(ip + IPV4_LENGTH + UDP_LENGTH, packet_bytes) &&
	       icrc_patch_find_id(
		       icrc_patch_for(&queue->patches, udp_length + RXE_ICRC_EXTRA_BYTES),
		       rxe_icrc_compute(ip, IPV4_LENGTH + udp_length) ^ received, id);
}

/*
 * The ICRC covers the IPv4 id, which a socket does not show. So a packet is good if some id
 * explains its ICRC. The frame has id 0, and gets the ICRC that goes with that. Returns the frame's
 * mark.
 */
static uint32_t check_icrc(struct udp_queue *queue, struct headers *headers, uint8_t *bth)
{
	struct rx_batch *batch = &queue->rx.batch;
	uint8_t *ip = bth - UDP_LENGTH - IPV4_LENGTH;
	uint8_t *trailer = bth + headers->packet_bytes - ICRC_LENGTH;
	rte_be16_t id = rte_cpu_to_be_16(batch->next_id);
	uint32_t received;
	uint32_t icrc;
	uint32_t tag;

	memcpy(&tag, bth, sizeof(tag));
	if (headers->patch == NULL || tag != headers->seed_tag) {
		headers->patch =
			icrc_patch_for(&queue->patches, UDP_LENGTH + headers->packet_bytes);
		headers->seed_tag = tag;
		headers->seed = icrc_seed(ip);
	}
	memcpy(&received, trailer, sizeof(received));
	icrc = icrc_compute(headers->seed, ip, trailer + ICRC_LENGTH - ip);
	if (unlikely((icrc ^ received) != icrc_patch_delta(headers->patch->id_bits, id)) &&
	    !icrc_patch_find_id(headers->patch, icrc ^ received, &id) &&
	    !find_id_of_rxe_flush(queue, ip, headers->packet_bytes, received, &id)) {
		batch->next_id++;
		return 0;
	}
	batch->next_id = rte_be_to_cpu_16(id) + 1;
	memcpy(trailer, &icrc, sizeof(icrc));
	return bth_dest_qp((const struct bth *)bth) != QPN_MULTICAST ? UROCE_FRAME_ICRC_CHECKED : 0;
}

/* Makes up to `max` frames, as far as the buffer has room beyond `*used`. Returns their number. */
static unsigned int split_batch(struct udp_queue *queue, struct rx_buffer *buffer, uint32_t *used,
				struct uroce_frame *frames, unsigned int max)
{
	struct rx_batch *batch = &queue->rx.batch;
	bool is_ipv4 = addr_is_ipv4(&batch->path.destination);
	struct headers headers = {.packet_bytes = UINT32_MAX};
	unsigned int count = 0;

	while (batch->has_packets && count < max) {
		uint32_t bytes = RTE_MIN(batch->segment_size, batch->length - batch->offset);
		/* The device finds a frame that is cut short to be malformed. */
		uint32_t copied = RTE_MIN(bytes, (uint32_t)MAX_PACKET_BYTES);
		uint32_t size = HEADER_ROOM + RTE_CACHE_LINE_ROUNDUP(copied);
		uint8_t *start = buffer->bytes + *used;

		if (size > sizeof(buffer->bytes) - *used)
			break;
		if (bytes != headers.packet_bytes)
			make_headers(&headers, queue->udp, batch, bytes);
		memcpy(start, headers.bytes, HEADER_ROOM);
		memcpy(start + HEADER_ROOM, batch->bytes + batch->offset, copied);
		frames[count] = (struct uroce_frame){
			.data = start + headers.offset,
			.length = HEADER_ROOM - headers.offset + copied,
			.handle = buffer,
		};
		if (is_ipv4 && copied == bytes && bytes >= sizeof(struct bth) + ICRC_LENGTH)
			frames[count].mark = check_icrc(queue, &headers, start + HEADER_ROOM);
		count++;
		*used += size;
		batch->offset += bytes;
		batch->has_packets = batch->offset < batch->length && bytes != 0;
	}
	return count;
}

static struct rx_buffer *find_free_buffer(struct udp_rx *rx)
{
	/* Pairs with the subtraction in udp_release. */
	for (unsigned int i = 0; i < RX_BUFFERS; i++)
		if (atomic_load_explicit(&rx->buffers[i].lent_frames, memory_order_acquire) == 0)
			return &rx->buffers[i];
	return NULL;
}

unsigned int udp_receive(struct uroce_link_queue *base, struct uroce_frame *frames,
			 unsigned int max)
{
	struct udp_queue *queue = udp_queue_of(base);
	struct udp_rx *rx = &queue->rx;
	struct rx_buffer *buffer = find_free_buffer(rx);
	unsigned int count = 0;
	uint32_t used = 0;

	if (buffer == NULL)
		return 0;
	while (count < max && (rx->batch.has_packets || next_batch(queue))) {
		count += split_batch(queue, buffer, &used, frames + count, max - count);
		/* After a lone datagram, a further read would only delay the answer. */
		if (rx->batch.has_packets || !rx->is_streaming || used > RX_BUFFER_BYTES / 2)
			break;
	}
	rx->is_streaming = count != 0;
	atomic_store_explicit(&buffer->lent_frames, count, memory_order_relaxed);
	return count;
}

void udp_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		 unsigned int count)
{
	for (unsigned int first = 0, end = 0; first < count; first = end) {
		struct rx_buffer *buffer = frames[first].handle;

		while (end < count && frames[end].handle == buffer)
			end++;
		atomic_fetch_sub_explicit(&buffer->lent_frames, end - first, memory_order_release);
	}
}

int udp_descriptor(struct uroce_link_queue *queue)
{
	struct udp_rx *rx = &udp_queue_of(queue)->rx;

	rx->reads_to_scan = 0;
	return !watch_busiest(rx, true) || rx->batch.has_packets ? UROCE_LINK_HAS_FRAMES
								 : rx->epoll;
}
