/* SPDX-License-Identifier: BSD-3-Clause */
/* librdmacm's calls that came after rdma-core 56. */
#include <rdma/rsocket.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cm/ids.h"

static void resolved_address_is_an_event_and_can_be_connected_to(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, 7471);
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_addrinfo *info;

	assert_fails(rdma_query_addrinfo(id, &info), ENOENT);
	assert_ok(rdma_resolve_addrinfo(id, LOOPBACK, "7471", NULL));
	assert_fails(rdma_resolve_addrinfo(id, LOOPBACK, "7472", NULL), EBUSY);
	assert_int_equal(expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED).status, 0);
	assert_false(has_event(id, 0));
	assert_ok(rdma_query_addrinfo(id, &info));
	assert_fails(rdma_query_addrinfo(id, &(struct rdma_addrinfo *){NULL}), ENOENT);
	resolve(id, NULL, info->ai_dst_addr);
	rdma_freeaddrinfo(info);
	destroy_id(establish(id, listener));
	destroy_id(id);
	destroy_id(listener);
}

static void synchronous_id_has_its_address_on_return(void **state)
{
	const struct rdma_addrinfo hints = {.ai_flags = RAI_DNS | RAI_PASSIVE,
					    .ai_family = AF_INET};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	assert_ok(rdma_resolve_addrinfo(id, NULL, "7471", &hints));
	assert_int_equal(id->event->event, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	assert_ok(rdma_query_addrinfo(id, &info));
	assert_memory_equal(info->ai_src_addr, ADDRESS("0.0.0.0", 7471),
			    sizeof(struct sockaddr_in));
	rdma_freeaddrinfo(info);
	assert_ok(rdma_resolve_addrinfo(id, NULL, "7472", &hints));
	assert_ok(rdma_destroy_id(id));
}

static void failed_lookup_makes_no_event(void **state)
{
	const struct rdma_addrinfo numeric = {.ai_flags = RAI_NUMERICHOST};
	const struct rdma_addrinfo from_sa = {.ai_flags = RAI_SA};
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	/* librdmacm leaves no valid errno after these three. */
	assert_int_equal(rdma_resolve_addrinfo(id, "no address", NULL, &numeric), -1);
	assert_int_equal(rdma_resolve_addrinfo(id, NULL, NULL, NULL), -1);
	assert_int_equal(rdma_resolve_addrinfo(id, NULL, "7471", &from_sa), -1);
	assert_fails(rdma_resolve_addrinfo(NULL, LOOPBACK, NULL, NULL), EINVAL);
	assert_fails(rdma_getaddrinfo(NULL, "7471", &from_sa, &(struct rdma_addrinfo *){NULL}),
		     ENOENT);
	assert_false(has_event(id, 0));
	destroy_id(id);
}

static void user_events_come_in_order_in_any_state(void **state)
{
	struct rdma_cm_id *ids[] = {new_id(RDMA_PS_TCP), new_listener(RDMA_PS_TCP, LOOPBACK, 0)};

	FOR_EACH (id, ids) {
		struct rdma_cm_event event;

		assert_fails(rdma_write_cm_event(*id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), EINVAL);
		assert_ok(rdma_write_cm_event(*id, RDMA_CM_EVENT_USER, -5, 0x1122334455667788));
		assert_ok(rdma_write_cm_event(*id, RDMA_CM_EVENT_USER, 0, 2));
		event = next_event(*id);
		assert_int_equal(event.event, RDMA_CM_EVENT_USER);
		assert_ptr_equal(event.id, *id);
		assert_int_equal(event.status, -5);
		assert_int_equal(event.param.arg, 0x1122334455667788);
		assert_int_equal(next_event(*id).param.arg, 2);
		destroy_id(*id);
	}
}

static void unread_events_go_with_an_idle_id(void **state)
{
	struct rdma_cm_id *staying = new_id(RDMA_PS_TCP);
	struct rdma_cm_id *going;

	assert_ok(rdma_create_id(staying->channel, &going, NULL, RDMA_PS_TCP));
	assert_ok(rdma_write_cm_event(going, RDMA_CM_EVENT_USER, 0, 0));
	assert_ok(rdma_resolve_addrinfo(going, LOOPBACK, NULL, NULL));
	assert_true(has_event(staying, 0));
	assert_ok(rdma_destroy_id(going));
	assert_false(has_event(staying, 0));
	destroy_id(staying);
}

static void repoll_takes_ordinary_descriptors(void **state)
{
	struct epoll_event event = {.events = EPOLLIN, .data.u64 = 77};
	int epoll = repoll_create(EPOLL_CLOEXEC);
	int counter = eventfd(0, 0);

	assert_ok(repoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event));
	event.data.u64 = 0;
	assert_int_equal(repoll_wait(epoll, &event, 1, 0), 0);
	assert_ok(eventfd_write(counter, 1));
	assert_int_equal(repoll_wait(epoll, &event, 1, TIMEOUT_MS), 1);
	assert_int_equal(event.data.u64, 77);
	assert_ok(repoll_ctl(epoll, EPOLL_CTL_DEL, counter, &event));
	assert_ok(close(counter));
	assert_ok(rclose(epoll));
}

TOPIC("newer_cm", cmocka_unit_test(resolved_address_is_an_event_and_can_be_connected_to),
      cmocka_unit_test(synchronous_id_has_its_address_on_return),
      cmocka_unit_test(failed_lookup_makes_no_event),
      cmocka_unit_test(user_events_come_in_order_in_any_state),
      cmocka_unit_test(unread_events_go_with_an_idle_id),
      cmocka_unit_test(repoll_takes_ordinary_descriptors))
