/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of text tables. */
#include <stdlib.h>

#include "control_table.h"
#include "runner.h"

static void assert_table(struct table *table, int width, const char *expected)
{
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	table_print(table, out, width);
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

static struct table *example_table(struct table *table)
{
	json_t *largest = json_integer(-1);

	*table = (struct table){0};
	table_column(table, "name", 0);
	table_column(table, "value", TABLE_RIGHT);
	table_column(table, "rate", TABLE_RIGHT | TABLE_OPTIONAL);
	table_cell(table, "a\033");
	table_value(table, largest);
	table_float(table, 12.3456);
	table_note(table, "why");
	json_decref(largest);
	return table;
}

static void columns_align_and_text_stays_text(void **state)
{
	struct table table;

	assert_table(example_table(&table), 80,
		     "name                  value   rate\n"
		     "a\\x1b  18446744073709551615  12.35\n"
		     "    why\n");
}

static void a_narrow_table_loses_optional_columns_then_gaps(void **state)
{
	struct table table;

	assert_table(example_table(&table), 26,
		     "name                 value\n"
		     "a\\x1b 18446744073709551615\n"
		     "    why\n");
}

static void a_last_column_wraps_between_words(void **state)
{
	struct table table = {0};

	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	table_cell(&table, "key");
	table_cell(&table, "Request packets that had already been executed");
	assert_table(&table, 30,
		     "key  Request packets that had\n"
		     "     already been executed\n");
}

TOPIC("table", cmocka_unit_test(columns_align_and_text_stays_text),
      cmocka_unit_test(a_narrow_table_loses_optional_columns_then_gaps),
      cmocka_unit_test(a_last_column_wraps_between_words))
