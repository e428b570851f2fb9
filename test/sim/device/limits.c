/* SPDX-License-Identifier: BSD-3-Clause */
/* Each limit of doc/limits.md is reached, one more is refused, and room that is made is used. */
#include "sim_cm.h"

#define QPS 32751
#define REGIONS 262144
#define MEMBERS 65536
#define NEIGHBOURS 131072
#define IDS 262144
#define DEPTH 65536
#define CQ_DEPTH 16777216

/* Asserts that exactly one refusal was counted, and that the event log names its cause. */
static void assert_refused_for(const struct sim_node *node, const char *words)
{
	struct uroce_event event;

	assert_counters(node, "limit_refusals=1");
	assert_int_equal(uroce_device_list_events(node->device, 0, &event, 1), 1);
	assert_string_equal(event.reason, "ran_out");
	assert_non_null(strstr(event.detail, words));
}

static struct uroce_qp_init small_qp(const struct sim_node *node, enum uroce_qp_type type)
{
	return (struct uroce_qp_init){node->ep->send_cq, node->ep->send_cq, .type = type};
}

static void qps_are_limited(void **state)
{
	static struct uroce_qp *objects[QPS - 1]; /* beside the simulation's */
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_qp_init init = small_qp(a, UROCE_QP_RC);

	FOR_EACH (qp, objects)
		assert_ok(uroce_qp_create(a->pd, &init, qp));
	assert_int_equal(uroce_qp_create(a->pd, &init, &(struct uroce_qp *){0}), -ENOSPC);
	assert_refused_for(a, "QPs");
	uroce_qp_destroy(objects[100]);
	assert_ok(uroce_qp_create(a->pd, &init, &objects[100]));
	FOR_EACH (qp, objects)
		uroce_qp_destroy(*qp);
}

static void xrc_srqs_are_limited(void **state)
{
	static struct uroce_srq *objects[QPS];
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_srq_attr attr = {.max_wr = 1, .max_sge = 1};
	struct uroce_cq *cq = a->ep->recv_cq;

	FOR_EACH (srq, objects)
		assert_ok(uroce_xrc_srq_create(sim_xrcd(a), a->pd, cq, &attr, NULL, srq));
	assert_int_equal(
		uroce_xrc_srq_create(a->xrcd, a->pd, cq, &attr, NULL, &(struct uroce_srq *){0}),
		-ENOSPC);
	assert_refused_for(a, "XRC SRQs");
	assert_ok(uroce_srq_destroy(objects[100]));
	assert_ok(uroce_xrc_srq_create(a->xrcd, a->pd, cq, &attr, NULL, &objects[100]));
	FOR_EACH (srq, objects)
		assert_ok(uroce_srq_destroy(*srq));
}

static void xrc_targets_are_limited_for_all_engines_together(void **state)
{
	static struct uroce_qp *objects[QPS];
	struct sim_node *a =
		sim_restart(state, &(struct sim_config){.engines = 2, .cold_start = true})->a;
	struct uroce_engine *last = uroce_device_engine(a->device, 1);

	FOR_EACH (qp, objects)
		assert_ok(uroce_xrc_qp_create(uroce_device_engine(a->device, (qp - objects) % 2),
					      sim_xrcd(a), NULL, qp));
	assert_int_equal(uroce_xrc_qp_create(last, a->xrcd, NULL, &(struct uroce_qp *){0}),
			 -ENOSPC);
	assert_refused_for(a, "QPs");
	uroce_qp_destroy(objects[100]);
	assert_ok(uroce_xrc_qp_create(last, a->xrcd, NULL, &objects[100]));
	FOR_EACH (qp, objects)
		uroce_qp_destroy(*qp);
}

static void regions_and_windows_share_a_limit(void **state)
{
	static struct uroce_mr *objects[REGIONS - 1];
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_mw *window;

	FOR_EACH (mr, objects)
		assert_ok(uroce_mr_register(a->pd, a->buffer, 8, 0, 0, mr));
	assert_int_equal(uroce_mw_create(a->pd, UROCE_MW_TYPE_2, &window), -ENOSPC);
	assert_refused_for(a, "regions");
	FOR_EACH (mr, objects)
		assert_ok(uroce_mr_deregister(*mr));
	sim_window(a, UROCE_MW_TYPE_2);
}

/* Half of the attachments are to one group, and half are of one QP. */
static void multicast_attachments_are_limited(void **state)
{
	static struct uroce_qp *objects[QPS - 1];
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_qp_init init = small_qp(a, UROCE_QP_UD);
	struct uroce_addr group = sim_addr(0xef000000);
	uint32_t members = 0;

	FOR_EACH (qp, objects) {
		assert_ok(uroce_qp_create(a->pd, &init, qp));
		assert_ok(uroce_qp_attach(*qp, &group));
	}
	for (members = COUNT_OF(objects); members <= MEMBERS; members++) {
		group = sim_addr(0xef000000 + members);
		assert_int_equal(uroce_qp_attach(objects[0], &group),
				 members < MEMBERS ? 0 : -ENOSPC);
	}
	assert_refused_for(a, "multicast");
	uroce_qp_destroy(objects[1]);
	assert_ok(uroce_qp_attach(objects[0], &group));
	FOR_EACH (qp, objects)
		if (qp != &objects[1])
			uroce_qp_destroy(*qp);
}

static struct sim *with_a_wide_subnet(void **state)
{
	return sim_restart(state, &(struct sim_config){.addrs = {"10.0.0.1/8", "10.0.0.2/8"}});
}

static int create_ah_to(struct sim_node *node, uint32_t host, struct uroce_ah **ah)
{
	return uroce_ah_create(node->device, node->pd,
			       &(struct uroce_ah_attr){.peer = sim_addr(0x0a010000 + host)}, ah);
}

static void neighbours_are_limited(void **state)
{
	static struct uroce_ah *objects[NEIGHBOURS - 1]; /* beside the simulation's peer */
	struct sim_node *a = with_a_wide_subnet(state)->a;
	struct uroce_ah *extra;

	FOR_EACH (ah, objects)
		assert_ok(create_ah_to(a, ah - objects, ah));
	assert_int_equal(create_ah_to(a, NEIGHBOURS, &extra), -ENOBUFS);
	assert_refused_for(a, "neighbours");
	assert_ok(create_ah_to(a, 0, &extra));
	uroce_ah_destroy(extra);
	uroce_ah_destroy(objects[7]);
	assert_ok(create_ah_to(a, NEIGHBOURS, &objects[7]));
	FOR_EACH (ah, objects)
		uroce_ah_destroy(*ah);
}

static void each_qp_may_have_a_neighbour_of_its_own(void **state)
{
	static struct uroce_qp *objects[QPS - 1];
	struct sim *sim = with_a_wide_subnet(state);
	struct uroce_qp_init init = small_qp(sim->a, UROCE_QP_RC);
	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);

	FOR_EACH (qp, objects) {
		attr.peer = sim_addr(0x0a010000 + (qp - objects));
		assert_ok(uroce_qp_create(sim->a->pd, &init, qp));
		assert_ok(uroce_qp_connect(*qp, &attr));
	}
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_landed(sim->b, 0, 8);
	FOR_EACH (qp, objects)
		uroce_qp_destroy(*qp);
}

/* No time passes, so only the first few requests leave, and nobody answers those. */
static void connections_are_limited(void **state)
{
	static struct uroce_cm_id *objects[IDS];
	struct sim *sim = *state;
	struct uroce_cm_path path = {sim_parse("192.0.2.9"), .port = SIM_PORT};
	struct sim_cm_user client = {0}, server = {0};
	struct uroce_cm *cm = sim_cm(sim->b);
	struct uroce_cm_params params = {0};

	sim_listen(sim, &server);
	FOR_EACH (id, objects)
		assert_ok(uroce_cm_connect(cm, &path, &params, sim_record_event, NULL, id));
	sim_settle(sim);
	sim_clear(sim);
	assert_int_equal(uroce_cm_connect(cm, &path, &params, sim_record_event, NULL, objects),
			 -ENOSPC);
	assert_refused_for(sim->b, "connections");
	assert_ok(sim_try_connect(sim, &client));
	sim_settle(sim);
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_RESOURCES);
	assert_int_equal(sim_counter(sim->b, "limit_refusals"), 2);
	FOR_EACH (id, objects)
		uroce_cm_destroy(*id);
	assert_ok(sim_try_connect(sim, &client));
	sim_settle(sim);
	assert_string_equal(server.events, "request");
}

#define assert_largest(sim, member, value)                                                         \
	do {                                                                                       \
		struct uroce_qp_init init = small_qp((sim)->a, UROCE_QP_RC);                       \
		struct uroce_qp *qp;                                                               \
                                                                                                   \
		init.member = (value) + 1;                                                         \
		assert_int_equal(uroce_qp_create((sim)->a->pd, &init, &qp), -EINVAL);              \
		init.member = value;                                                               \
		assert_ok(uroce_qp_create((sim)->a->pd, &init, &qp));                              \
		uroce_qp_destroy(qp);                                                              \
	} while (0)

static void sizes_of_a_qp_are_limited(void **state)
{
	struct sim *sim = *state;

	assert_largest(sim, max_send_wr, DEPTH);
	assert_largest(sim, max_recv_wr, DEPTH);
	assert_largest(sim, max_send_sge, 32);
	assert_largest(sim, max_recv_sge, 32);
	assert_largest(sim, max_inline, 1024);
}

static void reads_in_flight_are_limited(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);
	struct uroce_qp *qp = sim_endpoint_create(sim->a, 0)->qp;

	attr.max_rd_atomic = attr.max_dest_rd_atomic = 1024;
	assert_ok(uroce_qp_connect(qp, &attr));
	attr.max_rd_atomic++;
	assert_int_equal(uroce_qp_connect(sim_endpoint_create(sim->a, 0)->qp, &attr), -EINVAL);
}

/* test/verbs/api/limits.c fills the queues, and sends the longest message. */
static void cq_srq_and_message_sizes_are_limited(void **state)
{
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_engine *engine = uroce_device_engine(a->device, 0);
	struct uroce_sge sge = sim_sge(a, 0, (UINT32_C(1) << 31) + 1);
	struct uroce_send_wr wr = sim_wr(a, UROCE_WR_SEND, &sge, 0);
	struct uroce_srq_attr attr = {.max_wr = DEPTH + 1};

	assert_int_equal(uroce_cq_create(engine, CQ_DEPTH + 1, &(struct uroce_cq *){0}), -EINVAL);
	assert_int_equal(uroce_srq_create(engine, a->pd, &attr, NULL, &a->srq), -EINVAL);
	attr.max_wr = DEPTH;
	assert_ok(uroce_srq_create(engine, a->pd, &attr, NULL, &a->srq));
	assert_int_equal(uroce_post_send(a->ep->qp, &wr), -EINVAL);
}

TOPIC("limits", sim_test(qps_are_limited), sim_test(xrc_srqs_are_limited),
      sim_test(xrc_targets_are_limited_for_all_engines_together),
      sim_test(regions_and_windows_share_a_limit), sim_test(multicast_attachments_are_limited),
      sim_test(neighbours_are_limited), sim_test(each_qp_may_have_a_neighbour_of_its_own),
      sim_test(connections_are_limited), sim_test(sizes_of_a_qp_are_limited),
      sim_test(reads_in_flight_are_limited), sim_test(cq_srq_and_message_sizes_are_limited))
