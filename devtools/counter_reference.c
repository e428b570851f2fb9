/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks or renews the tables at the end of doc/counters.md, from the groups' descriptors. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/groups/groups.h"

#define MAX_PAGE_SIZE (1 << 20)
#define MARK "<!-- The rest is generated: ninja -C build counter-reference -->\n"

static const char *other_scopes(const struct uroce_stat_desc *desc)
{
	for (unsigned int i = 0; uroce_qp_counter_name(i) != NULL; i++)
		if (strcmp(uroce_qp_counter_name(i), desc->name) == 0)
			return "set, QP";
	return uroce_sets_have(desc) ? "set" : "";
}

/* Prints a group's optional counters if `optional` is that flag, and its other counters if 0. */
static void print_table(FILE *out, const struct slab_group *group, uint32_t optional)
{
	bool in_sets = group == &hw_counters_group;
	bool has_heading = false;

	for (unsigned int i = 0; i < group->count; i++) {
		const struct uroce_stat_desc *desc = &group->descs[i];

		if ((desc->flags & UROCE_STAT_OPTIONAL) != optional)
			continue;
		if (!has_heading) {
			fprintf(out, "\n## Group `%s`%s\n\n", group->name,
				optional ? ", optional" : "");
			fprintf(out, "| Name | Unit | Meaning |%s\n", in_sets ? " Also per |" : "");
			fprintf(out, "| --- | --- | --- |%s\n", in_sets ? " --- |" : "");
			has_heading = true;
		}
		fprintf(out, "| `%s` | %s%s | %s |", desc->name, desc->unit,
			desc->flags & UROCE_STAT_GAUGE ? " (gauge)" : "", desc->help);
		if (in_sets)
			fprintf(out, " %s |", other_scopes(desc));
		fputc('\n', out);
	}
}

static const char *read_page(const char *path)
{
	static char page[MAX_PAGE_SIZE];
	FILE *file = fopen(path, "r");

	if (file == NULL)
		err(EXIT_FAILURE, "can't read %s", path);
	if (fread(page, 1, sizeof(page) - 1, file) == 0 || !feof(file))
		errx(EXIT_FAILURE, "%s is empty, unreadable or longer than 1 MiB", path);
	fclose(file);
	return page;
}

static char *with_fresh_tables(const char *page)
{
	const char *mark = strstr(page, MARK);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out == NULL)
		err(EXIT_FAILURE, "can't make the tables");
	if (mark == NULL)
		errx(EXIT_FAILURE, "the page lacks this line, which the tables follow: %s", MARK);
	fprintf(out, "%.*s%s", (int)(mark - page), page, MARK);
	for (size_t i = 0; i < RTE_DIM(slab_groups); i++) {
		print_table(out, slab_groups[i], 0);
		print_table(out, slab_groups[i], UROCE_STAT_OPTIONAL);
	}
	fclose(out);
	return text;
}

static void write_page(const char *path, const char *page)
{
	FILE *file = fopen(path, "w");

	if (file == NULL || fputs(page, file) < 0 || fclose(file) != 0)
		err(EXIT_FAILURE, "can't write %s", path);
}

int main(int argc, char **argv)
{
	bool renew = argc == 3 && strcmp(argv[1], "renew") == 0;
	const char *page;
	char *fresh;

	if (argc != 3 || (!renew && strcmp(argv[1], "check") != 0))
		errx(EXIT_FAILURE, "takes check or renew, and then the page");
	page = read_page(argv[2]);
	fresh = with_fresh_tables(page);
	if (renew)
		write_page(argv[2], fresh);
	else if (strcmp(page, fresh) != 0)
		errx(EXIT_FAILURE, "%s is stale. Renew it with: ninja -C build counter-reference",
		     argv[2]);
	free(fresh);
	return EXIT_SUCCESS;
}
