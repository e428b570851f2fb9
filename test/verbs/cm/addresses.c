/* SPDX-License-Identifier: BSD-3-Clause */
/* Binding, resolving, and which listener a request comes to. */
#include <netdb.h>
#include <string.h>

#include "ids.h"

/* Addresses from the documentation ranges. Nothing is sent to them. */
#define FOREIGN "203.0.113.77"
#define FOREIGN6 "2001:db8:77::77"
#define OWN "192.0.2.1"
#define NO_LISTENER 8

static void wildcard_and_loopback_have_no_device(void **state)
{
	static const char *const addresses[] = {"0.0.0.0", LOOPBACK, "::", "::1"};

	FOR_EACH (address, addresses) {
		struct rdma_cm_id *id = new_listener(RDMA_PS_TCP, *address, 0);

		assert_null(id->verbs);
		assert_int_not_equal(port_of(id), 0);
		destroy_id(id);
	}
}

static void address_of_gid_1_has_the_device(void **state)
{
	struct ibv_context **devices = rdma_get_devices(NULL);
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct sockaddr_in address = {.sin_family = AF_INET};
	union ibv_gid gid;

	assert_null(devices[1]);
	assert_ok(ibv_query_gid(devices[0], 1, 1, &gid));
	memcpy(&address.sin_addr, gid.raw + 12, sizeof(address.sin_addr));
	resolve(id, (struct sockaddr *)&address, (struct sockaddr *)&address);
	assert_ptr_equal(id->verbs, devices[0]);
	assert_int_equal(id->port_num, 1);
	assert_int_equal(id->route.num_paths, 1);
	assert_memory_equal(&id->route.path_rec->sgid, &gid, sizeof(gid));
	assert_memory_equal(&id->route.path_rec->dgid, &gid, sizeof(gid));
	assert_int_equal(id->route.path_rec->mtu, IBV_MTU_4096);
	assert_int_equal(id->route.path_rec->pkey, 0xffff);
	rdma_free_devices(devices);
	destroy_id(id);
}

static void other_hosts_addresses_are_refused(void **state)
{
	static const char *const addresses[] = {FOREIGN, FOREIGN6};

	FOR_EACH (address, addresses) {
		struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

		assert_fails(rdma_bind_addr(id, ADDRESS(*address, 0)), EADDRNOTAVAIL);
		assert_ok(rdma_resolve_addr(id, NULL, ADDRESS(*address, 1), 1));
		assert_int_equal(expect_event(id, RDMA_CM_EVENT_ADDR_ERROR).status, -EHOSTUNREACH);
		assert_null(id->verbs);
		destroy_id(id);
	}
}

static void overlapping_binds_conflict(void **state)
{
	static const struct {
		const char *first, *second;
		int option; /* on both, or -1 */
		int error;
	} cases[] = {
		{LOOPBACK, LOOPBACK, -1, EADDRINUSE},
		{"0.0.0.0", LOOPBACK, -1, EADDRINUSE},
		{LOOPBACK, "::", -1, EADDRINUSE},
		{LOOPBACK, "127.0.0.2", -1, 0},
		{"0.0.0.0", "::1", -1, 0},
		{"::", "0.0.0.0", RDMA_OPTION_ID_AFONLY, 0},
		{LOOPBACK, LOOPBACK, RDMA_OPTION_ID_REUSEADDR, 0},
	};

	FOR_EACH (row, cases) {
		struct rdma_cm_id *first = new_id(RDMA_PS_TCP), *second = new_id(RDMA_PS_TCP);

		runner_case("%s, then %s", row->first, row->second);
		if (row->option >= 0) {
			set_flag(first, row->option);
			set_flag(second, row->option);
		}
		assert_ok(rdma_bind_addr(first, ADDRESS(row->first, 0)));
		assert_fails(rdma_bind_addr(second, ADDRESS(row->second, port_of(first))),
			     row->error);
		assert_fails(rdma_listen(first, 0),
			     row->option == RDMA_OPTION_ID_REUSEADDR ? EADDRINUSE : 0);
		destroy_id(first);
		destroy_id(second);
	}
}

static void listener_takes_only_its_addresses(void **state)
{
	static const struct {
		const char *bound, *asked;
		bool has_one_family, is_heard;
	} cases[] = {
		{"127.0.0.2", "127.0.0.2", false, true},
		{"127.0.0.2", LOOPBACK, false, false},
		{"0.0.0.0", "127.0.0.3", false, true},
		{"0.0.0.0", "::1", false, false},
		{"::", LOOPBACK, false, true},
		{"::", LOOPBACK, true, false},
		{"::", "::1", true, true},
		{LOOPBACK, "0.0.0.0", false, true},
	};

	FOR_EACH (row, cases) {
		struct rdma_cm_id *listener = new_id(RDMA_PS_TCP), *client, *server;

		runner_case("%s on %s", row->asked, row->bound);
		if (row->has_one_family)
			set_flag(listener, RDMA_OPTION_ID_AFONLY);
		assert_ok(rdma_bind_addr(listener, ADDRESS(row->bound, 0)));
		assert_ok(rdma_listen(listener, 0));
		client = new_client(RDMA_PS_TCP, row->asked, port_of(listener));
		if (row->is_heard) {
			server = establish(client, listener);
			assert_send_arrives(client, server);
			destroy_id(server);
		} else {
			assert_ok(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 9}));
			assert_int_equal(expect_event(client, RDMA_CM_EVENT_REJECTED).status,
					 NO_LISTENER);
		}
		destroy_id(client);
		destroy_id(listener);
	}
}

static void both_ids_know_each_others_address(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, "0.0.0.0", 0);
	struct rdma_cm_id *client = new_id(RDMA_PS_TCP), *server;

	resolve(client, ADDRESS("127.0.0.5", 4321), ADDRESS("127.0.0.6", port_of(listener)));
	server = establish(client, listener);
	assert_memory_equal(rdma_get_peer_addr(server), ADDRESS("127.0.0.5", 4321),
			    sizeof(struct sockaddr_in));
	assert_memory_equal(rdma_get_local_addr(server), ADDRESS("127.0.0.6", port_of(listener)),
			    sizeof(struct sockaddr_in));
	assert_send_arrives(server, client);
	destroy_id(server);
	destroy_id(client);
	destroy_id(listener);
}

static void names_become_addresses(void **state)
{
	struct rdma_addrinfo *info;

	assert_ok(rdma_getaddrinfo(LOOPBACK, "7", NULL, &info));
	assert_memory_equal(info->ai_dst_addr, ADDRESS(LOOPBACK, 7), sizeof(struct sockaddr_in));
	assert_true(info->ai_qp_type == IBV_QPT_RC && info->ai_port_space == RDMA_PS_TCP);
	rdma_freeaddrinfo(info);
	assert_ok(rdma_getaddrinfo(
		NULL, "7",
		&(struct rdma_addrinfo){RAI_PASSIVE, AF_INET6, .ai_port_space = RDMA_PS_UDP},
		&info));
	assert_memory_equal(info->ai_src_addr, ADDRESS("::", 7), sizeof(struct sockaddr_in6));
	assert_true(info->ai_qp_type == IBV_QPT_UD && info->ai_dst_addr == NULL);
	rdma_freeaddrinfo(info);
	assert_int_equal(rdma_getaddrinfo("x", "7",
					  &(struct rdma_addrinfo){.ai_flags = RAI_NUMERICHOST},
					  &info),
			 EAI_NONAME);
}

static void calls_in_the_wrong_state_are_invalid(void **state)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_conn_param param = {.qp_num = 9};

	assert_fails(rdma_bind_addr(id, &(struct sockaddr){.sa_family = AF_UNIX}), EINVAL);
	assert_fails(rdma_bind_addr(id, &(struct sockaddr){.sa_family = AF_IB}), EINVAL);
	assert_fails(
		rdma_init_qp_attr(id, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT}, &(int){0}),
		EINVAL);
	assert_fails(rdma_reject(id, NULL, 0), EINVAL);
	assert_fails(rdma_disconnect(id), EINVAL);
	assert_fails(
		rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(int){0}, sizeof(int)),
		EINVAL);
	assert_ok(rdma_listen(id, 0));
	assert_int_not_equal(port_of(id), 0);
	assert_fails(rdma_bind_addr(id, ADDRESS(LOOPBACK, 0)), EINVAL);
	assert_fails(rdma_resolve_addr(id, NULL, ADDRESS(LOOPBACK, 1), 1), EINVAL);
	destroy_id(id);

	/* librdmacm itself crashes in these calls unless the id has a device. */
	id = new_id(RDMA_PS_TCP);
	assert_ok(rdma_bind_addr(id, ADDRESS(OWN, 0)));
	assert_fails(rdma_resolve_route(id, 1), EINVAL);
	assert_fails(rdma_connect(id, &param), EINVAL);
	assert_fails(rdma_accept(id, &param), EINVAL);
	assert_fails(rdma_disconnect(id), EINVAL);
	destroy_id(id);
}

TOPIC("addresses", cmocka_unit_test(wildcard_and_loopback_have_no_device),
      cmocka_unit_test(address_of_gid_1_has_the_device),
      cmocka_unit_test(other_hosts_addresses_are_refused),
      cmocka_unit_test(overlapping_binds_conflict),
      cmocka_unit_test(listener_takes_only_its_addresses),
      cmocka_unit_test(both_ids_know_each_others_address), cmocka_unit_test(names_become_addresses),
      cmocka_unit_test(calls_in_the_wrong_state_are_invalid))
