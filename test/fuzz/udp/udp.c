/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends right, damaged and raw datagrams over loopback to the UDP link, alone and in batches. Each
 * must become a frame with the same bytes, and only a right one may pass for having a right ICRC.
 */
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <poll.h>
#include <unistd.h>

#include "frame.h"
#include "fuzz.h"
#include "uroce_udp.h"
#include "world.h"

#define ROCE_PORT 4791
#define MAX_SEGMENTS 12
#define AT_IP_ID (AT_IP + 4)
#define TIMEOUT_MS 10000

struct packet {
	struct sim_bytes frame; /* as it is on the wire, though only the UDP payload is sent */
	bool is_intact;
};

static struct uroce_link *udp_link;
static struct sockaddr_in receiver = {.sin_family = AF_INET}, sender = {.sin_family = AF_INET};
static int sending_socket;

/* The address follows from the process id, so that several fuzzers can run at once. */
static void open_link(void)
{
	char error[UROCE_LINK_ERROR_LENGTH];
	socklen_t length = sizeof(sender);
	struct uroce_udp_host host;

	receiver.sin_addr.s_addr = htonl(0x7f800000 + getpid());
	receiver.sin_port = htons(ROCE_PORT);
	assert_ok(uroce_udp_find_host(inet_ntoa(receiver.sin_addr), &host, error));
	assert_ok(uroce_udp_open(&host, &(struct uroce_udp_config){0}, &udp_link, error));
	sender.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	sending_socket = socket(AF_INET, SOCK_DGRAM, 0);
	assert_ok(bind(sending_socket, (struct sockaddr *)&sender, length));
	assert_ok(getsockname(sending_socket, (struct sockaddr *)&sender, &length));
}

static void make_packet(struct packet *packet, uint8_t transport, uint32_t payload_length,
			uint16_t id)
{
	const struct sim_path path = {.from.ip = INADDR_LOOPBACK,
				      .to.ip = ntohl(receiver.sin_addr.s_addr)};
	struct sim_bytes *frame = &packet->frame;

	frame_make_roce(frame, &path,
			&(struct sim_packet){.opcode = transport +
						       take_near(SEND_MIDDLE, 1) % SEND_LAST_IMM,
					     .dest_qpn = take_near(17, 3),
					     .psn = take(1),
					     .srqn = take_near(sim->b->xrc_srqs[1].number, 4),
					     .length = payload_length});
	put_be(frame->data + AT_IP_ID, 2, id);
	put_be(frame->data + AT_UDP, 2, ntohs(sender.sin_port));
	frame_mend(frame);
	packet->is_intact = !take_chance(4);
	if (!packet->is_intact)
		take_edits(frame->data + AT_BTH, frame->length - AT_BTH, 3);
}

static void send_batch(const struct packet *packets, unsigned int count)
{
	int segment_size = count > 1 ? (int)packets->frame.length - AT_BTH : 0;
	struct iovec parts[MAX_SEGMENTS];

	for (unsigned int i = 0; i < count; i++)
		parts[i] = (struct iovec){(void *)(packets[i].frame.data + AT_BTH),
					  packets[i].frame.length - AT_BTH};
	assert_ok(setsockopt(sending_socket, SOL_UDP, UDP_SEGMENT, &segment_size, sizeof(int)));
	assert_true(sendmsg(sending_socket,
			    &(struct msghdr){.msg_name = &receiver,
					     .msg_namelen = sizeof(receiver),
					     .msg_iov = parts,
					     .msg_iovlen = count},
			    0) >= 0);
}

static void check_frame(const struct uroce_frame *frame, const struct packet *packet)
{
	uint32_t longest = AT_IP + UROCE_UDP_MAX_MTU;
	bool is_whole = packet->frame.length <= longest;
	struct sim_bytes mended = {.length = frame->length};

	assert_int_equal(frame->length, is_whole ? packet->frame.length : longest);
	memcpy(mended.data, frame->data, frame->length);
	/* The link changes the ICRC to the one for the IPv4 id 0. */
	if (frame->length >= AT_BTH + 4)
		assert_memory_equal(frame->data + AT_BTH, packet->frame.data + AT_BTH,
				    frame->length - AT_BTH - 4);
	if (frame->mark == UROCE_FRAME_ICRC_CHECKED || (packet->is_intact && is_whole)) {
		frame_mend(&mended);
		assert_memory_equal(mended.data, frame->data, frame->length);
	}
}

static void receive_and_check(const struct packet *packets, unsigned int count)
{
	struct uroce_link_queue *queue = udp_link->queues[0];
	struct uroce_frame frames[MAX_SEGMENTS];

	for (unsigned int done = 0; done < count;) {
		unsigned int got = queue->ops->receive(queue, frames, 1 + take_below(MAX_SEGMENTS));
		struct pollfd readable = {queue->ops->descriptor(queue), POLLIN, 0};

		assert_in_range(got, 0, count - done);
		if (got == 0 && readable.fd >= 0)
			assert_int_equal(poll(&readable, 1, TIMEOUT_MS), 1);
		for (unsigned int i = 0; i < got; i++) {
			check_frame(&frames[i], &packets[done++]);
			sim_port_deliver(&sim->b->port, frames[i].data, frames[i].length);
		}
		queue->ops->release(queue, frames, got);
	}
}

static void send_packets(void)
{
	static const uint32_t lengths[] = {0, 4, 64, 1024, 4096, 4156, 4160, 4300};
	static struct packet packets[MAX_SEGMENTS];
	unsigned int count = 1 + take_below(MAX_SEGMENTS);
	uint32_t length = take_of(lengths);
	uint16_t id = take_near(0, 2);
	uint8_t transport = take_chance(3) ? XRC : 0;

	for (unsigned int i = 0; i < count; i++, id = take_near(id + 1U, 2))
		make_packet(&packets[i], transport,
			    i + 1 == count && take_chance(2) ? length / 8 * 4 : length, id);
	send_batch(packets, count);
	receive_and_check(packets, count);
}

static void send_anything(void)
{
	static struct packet packet;

	packet.frame.length = AT_BTH + take_below(64);
	take_bytes(packet.frame.data + AT_BTH, packet.frame.length - AT_BTH);
	/* Whatever steers an XRC request looks for an XRCETH, which may be cut short. */
	if (take_chance(3)) {
		packet.frame.data[AT_BTH] = XRC + take_below(32);
		packet.frame.length = AT_BTH + take_below(24);
	}
	send_batch(&packet, 1);
	receive_and_check(&packet, 1);
}

/* The device takes the frames for its own, and must count each under one drop. */
static void take_links_place(struct sim_node *node, struct uroce_device_config *device)
{
	struct uroce_addr addr = sim_addr(ntohl(receiver.sin_addr.s_addr));

	node->port.link.any_mac = true;
	if (node == &node->sim->nodes[1])
		device->addrs[device->addr_count++] = (struct uroce_prefix){addr, 8};
}

static void step_device(void)
{
	sim_settle(sim);
	world_check_counters();
}

void fuzz_one_input(void)
{
	static void (*const steps[])(void) = {send_packets, send_packets, send_anything};

	if (udp_link == NULL)
		open_link();
	world_open(&(struct sim_config){.engines = 2, .adapt = take_links_place});
	sim_reconnect_xrc(sim);
	run_steps(steps, step_device());
	world_close();
}
