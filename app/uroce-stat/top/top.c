/* SPDX-License-Identifier: BSD-3-Clause */
/* top: the full screen, or one sample. */
#include <curses.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_table.h"
#include "session.h"
#include "stop.h"
#include "top.h"

#define DEFAULT_QPS 20
#define FIRST_INTERVAL (200 * NS_PER_MS)
#define KEY_INTERVAL (40 * NS_PER_MS)
/* With many QPs a sample is slow. Then wait this many times as long as it took. */
#define REST_FACTOR 4

/* By enum qp_order. */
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
	FILE *out = must(open_memstream(&text, &length));

	top_choose_qps(screen->view, &screen->session->fleet, screen->order,
		       room < most ? room : most);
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

/* False if the user quits. */
static bool obey_keys_until(struct screen *screen, uint64_t time)
{
	do {
		for (int key = getch(); key != ERR; key = getch()) {
			if (key == 'q' || key == 'Q')
				return false;
			for (enum qp_order i = 0; qp_order_names[i] != NULL; i++)
				if (key == qp_order_keys[i])
					screen->order = i;
			clearok(curscr, key == ('L' & 0x1f));
			draw(screen);
		}
	} while (sleep_until(host_monotonic_ns() + KEY_INTERVAL) && host_monotonic_ns() < time);
	return !stop_is_asked();
}

/* Takes the view of the first sample. */
static void run_screen(struct session *session, json_t *view)
{
	struct screen screen = {session, session->options.order, view};
	uint64_t next = host_monotonic_ns() + FIRST_INTERVAL;

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	draw(&screen);
	while (obey_keys_until(&screen, next)) {
		uint64_t start = host_monotonic_ns();
		uint64_t rest;

		json_decref(screen.view);
		fleet_refresh(&session->fleet);
		rest = host_monotonic_ns();
		screen.view = top_sample(&session->fleet);
		rest = REST_FACTOR * (host_monotonic_ns() - rest);
		draw(&screen);
		next = start +
		       (rest > session->options.interval_ns ? rest : session->options.interval_ns);
	}
	json_decref(screen.view);
}

static int print_sample(struct session *session)
{
	const struct options *options = &session->options;
	json_t *view;
	int result;

	sleep_until(host_monotonic_ns() + options->interval_ns);
	view = top_sample(&session->fleet);
	top_choose_qps(view, &session->fleet, options->order,
		       options->qps != UINT64_MAX ? options->qps : DEFAULT_QPS);
	result = json_array_size(json_object_get(view, "links")) > 0
			 ? 0
			 : link_failed(session->fleet.links[0]);
	if (result == 0 && options->json)
		print_json(session, view);
	else if (result == 0)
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
	first = top_sample(&session->fleet);
	if (session->options.json || session->options.once || !isatty(STDOUT_FILENO)) {
		json_decref(first);
		return print_sample(session);
	}
	catch_stop_signals();
	terminal = newterm(NULL, stdout, stdin);
	if (terminal == NULL) {
		json_decref(first);
		return complain("this kind of terminal is unknown: set TERM, or use --once");
	}
	run_screen(session, first);
	endwin();
	delscreen(terminal);
	return 0;
}
