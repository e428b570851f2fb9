/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of QP types, work requests and opcodes agree with one another. */
#include "runner.h"
#include "stats/stats_store.h"
#include "transport/qp/type.h"
#include "transport/queues/wr_table.h"

static void assert_has_opcode(const struct qp_type_info *type, const struct wr_info *wr,
			      enum packet_place place)
{
	const struct opcode_info *info = &opcode_table[type->opcode_base | wr->opcodes[place]];
	bool last = (place & PLACE_LAST) != 0;

	assert_int_not_equal(info->header_length, 0);
	assert_false(info->flags & OPF_RESPONSE);
	assert_int_equal(info->flags & OPF_OPERATION_MASK, wr->operation);
	assert_int_equal((info->flags & OPF_RD_ATOMIC) != 0, wr->rd_atomic);
	assert_int_equal((info->flags & OPF_COMPLETES_RECV) != 0, last && wr->consumes_receive);
	if (!wr->rd_atomic)
		assert_int_equal(packet_place(info->flags & OPF_FIRST, info->flags & OPF_LAST),
				 place);
}

static void each_allowed_request_has_its_opcodes(void **state)
{
	unsigned int checked = 0;

	FOR_EACH (type, qp_types)
		for (unsigned int opcode = 0; opcode < WR_OPCODES; opcode++) {
			const struct wr_info *wr = &wr_table[opcode];

			if (!(type->wr_opcodes & 1U << opcode))
				continue;
			runner_case("%s, request %u", type->name, opcode);
			checked++;
			/* A row that is missing from wr_table reads as a local operation too. */
			if (wr->operation == OPERATION_NONE) {
				assert_int_not_equal(wr->wc_opcode, UROCE_WC_SEND);
				continue;
			}
			assert_has_opcode(type, wr, PLACE_ONLY);
			if (type->datagram)
				continue;
			assert_has_opcode(type, wr, PLACE_FIRST);
			assert_has_opcode(type, wr, PLACE_MIDDLE);
			assert_has_opcode(type, wr, PLACE_LAST);
		}
	assert_int_equal(checked, 12 + 6 + 2 + 12);
}

static void cm_service_types_name_the_passive_sides_type(void **state)
{
	assert_int_equal(qp_type_of_cm_service(0), UROCE_QP_RC);
	assert_int_equal(qp_type_of_cm_service(1), UROCE_QP_UC);
	assert_int_equal(qp_type_of_cm_service(2), 0);
	assert_int_equal(qp_type_of_cm_service(3), UROCE_QP_XRC_RECV);
}

static void each_type_has_its_own_kind_of_counter_set(void **state)
{
	assert_int_equal(qp_type_of_set_kind(0), 0);
	for (unsigned int type = 0; type < QP_TYPES; type++) {
		if (!qp_type_is_valid(type))
			continue;
		runner_case("%s", qp_types[type].name);
		assert_in_range(qp_types[type].set_kind, 1, STATS_STORE_SET_KINDS - 1);
		assert_int_equal(qp_type_of_set_kind(qp_types[type].set_kind), type);
	}
}

static void unknown_types_have_no_properties(void **state)
{
	static const unsigned int unknown[] = {0,	  1, 5, QP_TYPES, QP_TYPES + UROCE_QP_RC,
					       UINT32_MAX};

	FOR_EACH (type, unknown) {
		runner_case("type %u", *type);
		assert_false(qp_type_is_valid(*type));
		assert_int_equal(qp_type_info(*type)->wr_opcodes, 0);
		assert_string_equal(uroce_qp_type_name(*type), "unknown");
	}
}

TOPIC("transport_tables", cmocka_unit_test(each_allowed_request_has_its_opcodes),
      cmocka_unit_test(cm_service_types_name_the_passive_sides_type),
      cmocka_unit_test(each_type_has_its_own_kind_of_counter_set),
      cmocka_unit_test(unknown_types_have_no_properties))
