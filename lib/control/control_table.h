/* SPDX-License-Identifier: BSD-3-Clause */
/* Aligned text tables. Whatever a cell holds, only printable ASCII is printed. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#define TABLE_MAX_COLUMNS 72

enum table_flags {
	TABLE_RIGHT = 1 << 0,
	TABLE_OPTIONAL = 1 << 1, /* left out if room is short, from the right */
	TABLE_WRAP = 1 << 2,	 /* a last column that continues on further lines */
};

/* Start with all zeros. Add the columns, then the cells, row by row. */
struct table {
	struct table_column {
		const char *title;
		unsigned int flags;
		int width;
	} columns[TABLE_MAX_COLUMNS];
	unsigned int column_count;
	unsigned int next_column;
	json_t *rows;
};

/* Adds a column. A table whose first title is empty has no heading. */
void table_column(struct table *table, const char *title, unsigned int flags);
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds a cell with a value from a reply. */
void table_value(struct table *table, json_t *value);
/* Adds a cell with about four significant digits. */
void table_float(struct table *table, double number);
/* Adds a line of text below the last row. */
void table_note(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints the table, within `width` if possible, and frees its rows. */
void table_print(struct table *table, FILE *out, int width);
/* The width of the terminal at `out`, or 80. */
int table_width(FILE *out);
