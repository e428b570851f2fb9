/* SPDX-License-Identifier: BSD-3-Clause */
/* Collects a table's cells, fits its columns to a width, and prints it. */
#include <assert.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "control_reply.h"
#include "control_table.h"
#include "control_value.h"

#define CELL_LENGTH 1024
#define NOTE_INDENT 4
#define MIN_WRAP_WIDTH 24
#define DEFAULT_WIDTH 80
/* Spaces between two columns. */
#define WIDE_GAP 2
#define NARROW_GAP 1

void table_column(struct table *table, const char *title, unsigned int flags)
{
	assert(table->column_count < TABLE_MAX_COLUMNS);
	table->columns[table->column_count++] = (struct table_column){title, flags, strlen(title)};
}

/* A row is an array of cells, and a note is a string. */
static void add_row(struct table *table, json_t *row)
{
	if (table->rows == NULL)
		table->rows = json_array();
	control_array_add(table->rows, row);
}

static json_t *__attribute__((format(printf, 1, 0))) format_printable(const char *format,
								      va_list arguments)
{
	char escaped[CELL_LENGTH];
	char text[CELL_LENGTH + 1];

	vsnprintf(text, sizeof(text), format, arguments);
	return json_string(control_escape(text, escaped, sizeof(escaped)));
}

void table_cell(struct table *table, const char *format, ...)
{
	struct table_column *column = &table->columns[table->next_column];
	va_list arguments;
	json_t *cell;

	va_start(arguments, format);
	cell = format_printable(format, arguments);
	va_end(arguments);
	if ((int)json_string_length(cell) > column->width)
		column->width = json_string_length(cell);
	if (table->next_column == 0)
		add_row(table, json_array());
	control_array_add(json_array_get(table->rows, json_array_size(table->rows) - 1), cell);
	table->next_column = (table->next_column + 1) % table->column_count;
}

void table_note(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_row(table, format_printable(format, arguments));
	va_end(arguments);
}

static void append_value(char text[CELL_LENGTH], json_t *value)
{
	if (json_is_string(value))
		control_append(text, CELL_LENGTH, "%s", json_string_value(value));
	else if (json_is_integer(value))
		control_append(text, CELL_LENGTH, "%llu",
			       (unsigned long long)json_integer_value(value));
	else if (json_is_real(value))
		control_append(text, CELL_LENGTH, "%d", (int)json_real_value(value));
}

void table_value(struct table *table, json_t *value)
{
	char text[CELL_LENGTH] = "";
	json_t *element;
	size_t index;

	append_value(text, value);
	json_array_foreach (value, index, element) {
		control_append(text, CELL_LENGTH, "%s", index > 0 ? ", " : "");
		append_value(text, element);
	}
	table_cell(table, "%s", text[0] != '\0' ? text : "-");
}

void table_float(struct table *table, double number)
{
	int decimals;

	if (number == 0 || number >= 1000)
		decimals = 0;
	else if (number > 0 && number < 0.1)
		decimals = 4;
	else if (number < 10)
		decimals = 3;
	else if (number < 100)
		decimals = 2;
	else
		decimals = 1;
	table_cell(table, "%.*f", decimals, number);
}

/* A column that is left out has a negative width. */
static int total_width(const struct table *table, int gap)
{
	int total = -gap;

	for (unsigned int i = 0; i < table->column_count; i++) {
		const struct table_column *column = &table->columns[i];
		bool wraps = (column->flags & TABLE_WRAP) && column->width > MIN_WRAP_WIDTH;

		if (column->width >= 0)
			total += gap + (wraps ? MIN_WRAP_WIDTH : column->width);
	}
	return total;
}

/* Leaves out optional columns until the table fits. Returns the gap between columns. */
static int fit_columns(struct table *table, int width)
{
	for (int i = table->column_count - 1; i >= 0 && total_width(table, WIDE_GAP) > width; i--)
		if (table->columns[i].flags & TABLE_OPTIONAL)
			table->columns[i].width = -1;
	return total_width(table, WIDE_GAP) > width ? NARROW_GAP : WIDE_GAP;
}

/* Prints `text` from column `indent` on, and breaks its lines between words. */
static void print_wrapped(FILE *out, const char *text, int indent, int width)
{
	int room = width - indent > MIN_WRAP_WIDTH ? width - indent : MIN_WRAP_WIDTH;

	while ((int)strlen(text) > room) {
		const char *space = memrchr(text, ' ', room + 1);

		if (space == NULL)
			space = strchr(text, ' ');
		if (space == NULL)
			break;
		fprintf(out, "%.*s\n%*s", (int)(space - text), text, indent, "");
		text = space + 1;
	}
	fputs(text, out);
}

/* With no `row`, prints the heading. */
static void print_row(const struct table *table, json_t *row, FILE *out, int gap, int width)
{
	int printed = 0;
	int start = 0;

	for (unsigned int i = 0; i < table->column_count; i++) {
		const struct table_column *column = &table->columns[i];
		const char *text = row ? json_string_value(json_array_get(row, i)) : column->title;
		int position = start;

		if (column->width < 0)
			continue;
		start += column->width + gap;
		if (text == NULL || *text == '\0')
			continue;
		if (column->flags & TABLE_RIGHT)
			position += column->width - strlen(text);
		fprintf(out, "%*s", position - printed, "");
		if (column->flags & TABLE_WRAP)
			print_wrapped(out, text, position, width);
		else
			fputs(text, out);
		printed = position + strlen(text);
	}
	fputc('\n', out);
}

void table_print(struct table *table, FILE *out, int width)
{
	int gap = fit_columns(table, width);
	size_t index;
	json_t *row;

	if (table->columns[0].title[0] != '\0')
		print_row(table, NULL, out, gap, width);
	json_array_foreach (table->rows, index, row) {
		if (json_is_array(row)) {
			print_row(table, row, out, gap, width);
			continue;
		}
		fprintf(out, "%*s", NOTE_INDENT, "");
		print_wrapped(out, json_string_value(row), NOTE_INDENT, width);
		fputc('\n', out);
	}
	json_decref(table->rows);
	table->rows = NULL;
}

int table_width(FILE *out)
{
	struct winsize size;

	if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
		return size.ws_col;
	return DEFAULT_WIDTH;
}
