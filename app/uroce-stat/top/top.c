/* SPDX-License-Identifier: BSD-3-Clause */
/* top: a full screen that refreshes, or one sample. */
#include <curses.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "control_table.h"
#include "session.h"
#include "stop.h"
#include "top.h"

#define DEFAULT_QPS 20
#define KEY_CTRL_L 0x0c
#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define KEY_POLL_NS (40 * NS_PER_MS)
/* With many QPs a sample is slow. The period is at least this many times its duration. */
#define SAMPLE_PERIOD_FACTOR 4

/* The key for each enum qp_order. */
static const char qp_order_keys[] = "atbpn";

struct screen {
	struct session *session;
	enum qp_order order;
	json_t *view;
};

static void draw_keys(enum qp_order order)
{
	mvaddstr(LINES - 1, 0, "sort:");
	for (enum qp_order i = 0; qp_order_names[i] != NULL; i++) {
		addstr("  ");
		attrset(i == order ? A_REVERSE : A_NORMAL);
		printw("%c:%s", qp_order_keys[i], qp_order_names[i]);
		attrset(A_NORMAL);
	}
	addstr("    q:quit");
}

static void draw(struct screen *screen)
{
	size_t room = top_room(screen->view, LINES - 1);
	uint64_t most = screen->session->options.qps;
	size_t length;
	char *text;
	char *rest;
	FILE *out = check_alloc(open_memstream(&text, &length));

	top_pick_qps(screen->view, &screen->session->instances, screen->order, MIN(room, most));
	top_print(screen->view, out, COLS);
	fclose(out);
	erase();
	rest = text;
	for (int row = 0; row < LINES - 1 && rest != NULL; row++) {
		const char *line = strsep(&rest, "\n");

		mvaddnstr(row, 0, line, COLS);
		if (strncmp(line, "link ", strlen("link ")) == 0)
			mvchgat(row, 0, -1, A_REVERSE, 0, NULL);
	}
	free(text);
	draw_keys(screen->order);
	refresh();
}

/* Handles keys until `time`. Returns false if the user quits. */
static bool handle_keys_until(struct screen *screen, uint64_t time)
{
	do {
		for (int key = getch(); key != ERR; key = getch()) {
			if (key == 'q' || key == 'Q')
				return false;
			for (enum qp_order i = 0; qp_order_names[i] != NULL; i++)
				if (key == qp_order_keys[i])
					screen->order = i;
			clearok(curscr, key == KEY_CTRL_L);
			draw(screen);
		}
	} while (sleep_until(host_monotonic_ns() + KEY_POLL_NS) && host_monotonic_ns() < time);
	return !stop_requested();
}

/* Runs until the user quits. Frees `view`, which is the first sample. */
static void run_screen(struct session *session, json_t *view)
{
	struct screen screen = {session, session->options.order, view};
	uint64_t next = host_monotonic_ns() + FIRST_INTERVAL_NS;

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	draw(&screen);
	while (handle_keys_until(&screen, next)) {
		uint64_t start = host_monotonic_ns();
		uint64_t sample_start;
		uint64_t min_period;

		json_decref(screen.view);
		instances_refresh(&session->instances);
		sample_start = host_monotonic_ns();
		screen.view = top_sample(&session->instances);
		min_period = SAMPLE_PERIOD_FACTOR * (host_monotonic_ns() - sample_start);
		draw(&screen);
		next = start + MAX(min_period, session->options.interval_ns);
	}
	json_decref(screen.view);
}

static int print_sample(struct session *session)
{
	const struct options *options = &session->options;
	json_t *view;
	int result = 0;

	sleep_until(host_monotonic_ns() + options->interval_ns);
	view = top_sample(&session->instances);
	top_pick_qps(view, &session->instances, options->order,
		     options->qps != UINT64_MAX ? options->qps : DEFAULT_QPS);
	if (json_array_size(json_object_get(view, "links")) == 0)
		result = report_link_error(session->instances.links[0]);
	else if (options->json)
		print_json(session, view);
	else
		top_print(view, stdout, table_width(stdout));
	json_decref(view);
	return result;
}

int top_command(struct session *session)
{
	SCREEN *terminal;
	json_t *first;

	if (expect_end(session) < 0 || find_links(session) < 0)
		return -EINVAL;
	first = top_sample(&session->instances);
	if (session->options.json || session->options.once || !isatty(STDOUT_FILENO)) {
		json_decref(first);
		return print_sample(session);
	}
	catch_stop_signals();
	terminal = newterm(NULL, stdout, stdin);
	if (terminal == NULL) {
		json_decref(first);
		return report_error("this kind of terminal is unknown: set TERM, or use --once");
	}
	run_screen(session, first);
	endwin();
	delscreen(terminal);
	return 0;
}
