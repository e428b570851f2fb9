/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes a command on each line of stdin, and answers each with one line. A command runs on the
 * smallest stack that a thread can have, except where it opens the device.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))
#define SAY(...) snprintf(answer + strlen(answer), sizeof(answer) - strlen(answer), __VA_ARGS__)
#define MOST_WORDS 8
#define MOST_IDS 64
#ifdef __SANITIZE_ADDRESS__
/* The sanitizer makes every frame larger. */
#define SMALL_STACK (256 << 10)
#else
#define SMALL_STACK (16 << 10)
#endif

static char *words[MOST_WORDS + 1];
static char answer[1 << 15];
static struct ibv_context *contexts[2];
static struct rdma_event_channel *listeners;
static struct rdma_cm_id *ids[MOST_IDS];
static unsigned int id_count;
static const char *own_name;

static bool has_word(const char *word)
{
	for (char **given = words; *given != NULL; given++)
		if (strcmp(*given, word) == 0)
			return true;
	return false;
}

static int word_as_number(unsigned int word)
{
	return (int)strtol(words[word], NULL, 10);
}

static const char *gid_text(const union ibv_gid *gid)
{
	static char text[INET6_ADDRSTRLEN];

	return inet_ntop(AF_INET6, gid, text, sizeof(text));
}

/* Rejects every request with this process's name, which tells the client whom it has reached. */
static void *reject_all(void *unused)
{
	struct rdma_cm_event *event;

	while (rdma_get_cm_event(listeners, &event) == 0) {
		struct rdma_cm_id *id = event->id;

		CHECK(event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
		CHECK(rdma_reject(id, own_name, strlen(own_name) + 1) == 0);
		CHECK(rdma_ack_cm_event(event) == 0 && rdma_destroy_id(id) == 0);
	}
	return NULL;
}

static void open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	CHECK(devices != NULL);
	for (unsigned int i = 0; i < 2; i++)
		CHECK((contexts[i] = ibv_open_device(devices[0])) != NULL);
	ibv_free_device_list(devices);
	SAY("open");
}

/* port: the state, the physical state, the width, the speed, active_speed_ex and the MTU. */
static void query_port(void)
{
	struct verbs_context *verbs = verbs_get_ctx(contexts[0]);
	union {
		struct ibv_port_attr port;
		uint32_t fields[14]; /* as of rdma-core 56, whose last one is active_speed_ex */
	} attr;

	CHECK(verbs->query_port(contexts[0], 1, &attr.port, sizeof(attr)) == 0);
	SAY("%d %u %u %u %u %u", attr.port.state, attr.port.phys_state, attr.port.active_width,
	    attr.port.active_speed, attr.fields[13], 128U << attr.port.active_mtu);
}

/* gids: each as INDEX,GID,IFINDEX. */
static void list_gids(void)
{
	static struct ibv_gid_entry entries[256];
	ssize_t count = ibv_query_gid_table(contexts[0], entries, 256, 0);

	CHECK(count > 0);
	for (const struct ibv_gid_entry *entry = entries; entry < entries + count; entry++) {
		struct ibv_gid_entry single;

		CHECK(ibv_query_gid_ex(contexts[1], 1, entry->gid_index, &single, 0) == 0);
		CHECK(memcmp(&single, entry, sizeof(single)) == 0);
		SAY("%u,%s,%u ", entry->gid_index, gid_text(&entry->gid), entry->ndev_ifindex);
	}
}

/* event: sleeps until each context has had one. */
static void await_event(void)
{
	for (unsigned int i = 0; i < 2; i++) {
		struct ibv_async_event event;

		CHECK(ibv_get_async_event(contexts[i], &event) == 0);
		SAY("%s on %d;", ibv_event_type_str(event.event_type), event.element.port_num);
		ibv_ack_async_event(&event);
	}
}

static void count_events(void)
{
	SAY("%d", poll(&(struct pollfd){.fd = contexts[0]->async_fd, .events = POLLIN}, 1, 0));
}

/* ah INDEX PEER */
static void make_ah(void)
{
	struct ibv_ah_attr attr = {
		.grh.sgid_index = word_as_number(1), .is_global = 1, .port_num = 1};
	struct ibv_pd *pd = ibv_alloc_pd(contexts[0]);
	struct ibv_ah *ah;

	CHECK(pd != NULL && inet_pton(AF_INET6, words[2], &attr.grh.dgid) == 1);
	ah = ibv_create_ah(pd, &attr);
	SAY("%s", ah != NULL ? "ok" : strerrorname_np(errno));
	CHECK((ah == NULL || ibv_destroy_ah(ah) == 0) && ibv_dealloc_pd(pd) == 0);
}

/* The socket address that the words ADDRESS PORT give. */
static struct sockaddr *given_address(void)
{
	static struct sockaddr_in6 address;
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)&address;

	address = (struct sockaddr_in6){.sin6_family = AF_INET6,
					.sin6_port = htons(word_as_number(2))};
	if (inet_pton(AF_INET, words[1], &ipv4->sin_addr) == 1)
		ipv4->sin_family = AF_INET;
	else
		CHECK(inet_pton(AF_INET6, words[1], &address.sin6_addr) == 1);
	return (struct sockaddr *)&address;
}

static struct rdma_cm_id *new_id(struct rdma_event_channel *channel)
{
	enum rdma_port_space space = RDMA_PS_TCP;
	struct rdma_cm_id *id;

	if (has_word("udp"))
		space = RDMA_PS_UDP;
	if (has_word("ipoib"))
		space = RDMA_PS_IPOIB;
	if (has_word("ib"))
		space = RDMA_PS_IB;
	CHECK(channel != NULL && rdma_create_id(channel, &id, NULL, space) == 0);
	return id;
}

static void set_option(struct rdma_cm_id *id, const char *word, int option)
{
	if (has_word(word))
		CHECK(rdma_set_option(id, RDMA_OPTION_ID, option, &(int){1}, sizeof(int)) == 0);
}

/* bind|listen ADDRESS PORT [SPACE] [reuse] [afonly] [late-afonly]: the port, or the error. */
static void bind_id(void)
{
	struct rdma_cm_id *id;
	pthread_t thread;
	int result;

	if (listeners == NULL) {
		listeners = rdma_create_event_channel();
		CHECK(pthread_create(&thread, NULL, reject_all, NULL) == 0);
	}
	CHECK(id_count < MOST_IDS);
	id = ids[id_count++] = new_id(listeners);
	set_option(id, "reuse", RDMA_OPTION_ID_REUSEADDR);
	set_option(id, "afonly", RDMA_OPTION_ID_AFONLY);
	result = rdma_bind_addr(id, given_address());
	if (result == 0)
		set_option(id, "late-afonly", RDMA_OPTION_ID_AFONLY);
	if (result == 0 && has_word("listen"))
		result = rdma_listen(id, 0);
	if (result == 0) {
		SAY("%u", ntohs(rdma_get_src_port(id)));
		return;
	}
	SAY("%s", strerrorname_np(errno));
	CHECK(rdma_destroy_id(ids[--id_count]) == 0);
}

/* unbind: destroys the latest id that was bound. */
static void unbind_id(void)
{
	CHECK(id_count != 0 && rdma_destroy_id(ids[--id_count]) == 0);
	SAY("ok");
}

static bool next_event_is(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	const char *name;
	bool is_expected;

	CHECK(rdma_get_cm_event(id->channel, &event) == 0);
	is_expected = event->event == type;
	name = event->param.conn.private_data;
	if (name != NULL && name[0] != '\0')
		SAY("%s", name);
	else if (!is_expected)
		SAY("%s %d", rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_"),
		    event->status);
	CHECK(rdma_ack_cm_event(event) == 0);
	return is_expected;
}

/*
 * connect ADDRESS PORT [SPACE]: the name of the process that it reaches, or the event.
 * resolve ADDRESS PORT: the source's GID, or the event.
 */
static void connect_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id = new_id(channel);
	bool is_resolved;

	CHECK(rdma_resolve_addr(id, NULL, given_address(), 1000) == 0);
	is_resolved = next_event_is(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	if (is_resolved && has_word("resolve")) {
		SAY("%s", gid_text(&id->route.addr.addr.ibaddr.sgid));
	} else if (is_resolved) {
		CHECK(rdma_resolve_route(id, 1000) == 0);
		CHECK(next_event_is(id, RDMA_CM_EVENT_ROUTE_RESOLVED));
		CHECK(rdma_connect(id, &(struct rdma_conn_param){.qp_num = 9}) == 0);
		next_event_is(id, RDMA_CM_EVENT_ESTABLISHED);
	}
	CHECK(rdma_destroy_id(id) == 0);
	rdma_destroy_event_channel(channel);
}

/* read PATH: its real path, and its line. */
static void read_file(void)
{
	static char resolved[PATH_MAX];
	static char line[64];
	int file = open(words[1], O_RDONLY);
	ssize_t length = read(file, line, sizeof(line));

	CHECK(length > 0 && close(file) == 0 && realpath(words[1], resolved) != NULL);
	SAY("%s %.*s", resolved, (int)length - 1, line);
}

static const struct command {
	const char *name;
	void (*run)(void);
} commands[] = {
	{"port", query_port},	  {"gids", list_gids},	 {"event", await_event},
	{"events", count_events}, {"ah", make_ah},	 {"bind", bind_id},
	{"listen", bind_id},	  {"unbind", unbind_id}, {"connect", connect_id},
	{"resolve", connect_id},  {"read", read_file},
};

static void *run_command(void *unused)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strcmp(commands[i].name, words[0]) == 0)
			commands[i].run();
	return NULL;
}

int main(int argc, char **argv)
{
	static char line[512];
	pthread_attr_t attributes;
	pthread_t thread;

	own_name = argv[argc - 1];
	CHECK(pthread_attr_init(&attributes) == 0);
	CHECK(pthread_attr_setstacksize(&attributes, MAX(SMALL_STACK, PTHREAD_STACK_MIN)) == 0);
	while (fgets(line, sizeof(line), stdin) != NULL) {
		char *rest = NULL;

		for (unsigned int i = 0; i < MOST_WORDS; i++)
			words[i] = strtok_r(i == 0 ? line : NULL, " \n", &rest);
		answer[0] = '\0';
		if (has_word("open")) {
			open_device();
		} else {
			CHECK(pthread_create(&thread, &attributes, run_command, NULL) == 0);
			CHECK(pthread_join(thread, NULL) == 0);
		}
		CHECK(puts(answer) >= 0 && fflush(stdout) == 0);
	}
	return 0;
}
