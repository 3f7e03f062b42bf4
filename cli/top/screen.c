#include "cli/top/screen.h"

#include "cli/terminal/print.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/human.h"
#include "lib/render/shorten.h"

#include <locale.h>
#include <signal.h>
#include <unistd.h>

#define NCURSES_NOMACROS
#include <curses.h>

#define FIRST_INTERVAL (300 * MILLISECOND)
#define MAX_PAUSE_LINES 3
#define NEWS_TIME (10 * MINUTE) /* how long a restart or a stall is told of */
#define KEY_ESCAPE 27

struct reading {
	json_t *reply;
	uint64_t time;
};

/* A table with a selected row, which scrolls to keep that in sight. */
struct list {
	struct table *table;
	long selected, first;
};

struct screen {
	struct client *client;
	struct activity_options options;
	uint64_t interval, due;
	json_t *status;
	bool has_restarted; /* the daemon, while we watched */
	struct reading now, earlier;
	struct error problem;
	struct list processes, functions; /* the second has a table only while it is open */
	char *subject, *filter;		  /* whose functions those are */
	int page;			  /* how many rows were last in sight */
};

static volatile sig_atomic_t told_to_stop;

static void on_stop(int number)
{
	told_to_stop = number;
}

int processes_fetch(struct client *client, bool threads, json_t **ret, struct error *error)
{
	return client_call(client, "GET", threads ? "/v1/processes?threads=true" : "/v1/processes", NULL, ret,
			   error);
}

static void list_set(struct list *list, struct table *table)
{
	table_free(list->table);
	list->table = table;
}

static void close_functions(struct screen *s)
{
	list_set(&s->functions, NULL);
	free(take(s->subject));
	free(take(s->filter));
}

static void forget_readings(struct screen *s)
{
	json_decref(take(s->now.reply));
	json_decref(take(s->earlier.reply));
	s->due = 0;
}

static void screen_done(struct screen *s)
{
	close_functions(s);
	forget_readings(s);
	list_set(&s->processes, NULL);
	json_decref(s->status);
}

/* A row's text under `key`, or "". */
static const char *text_at(const struct list *list, long row, const char *key)
{
	int column = list->table ? table_find_column(list->table, key, &(struct error){ "" }) : -1;

	return column >= 0 && row < (long)table_rows(list->table) ? table_cell(list->table, row, column)->text
								  : "";
}

/* Once it has been moved, the selection stays with its process as the order changes. */
static void rebuild(struct screen *s)
{
	struct list *list = &s->processes;
	const char *key = s->options.group_by ? "group" : "filter";
	AUTO(free) char *followed = str_dup(list->selected ? text_at(list, list->selected, key) : "");

	s->options.elapsed_ns = s->now.time - s->earlier.time;
	list_set(list, s->earlier.reply ? activity_table(s->now.reply, s->earlier.reply, &s->options) : NULL);
	for (long row = 0; *followed && list->table && row < (long)table_rows(list->table); row++)
		if (str_equal(text_at(list, row, key), followed))
			list->selected = row;
}

static int fetch_functions(struct screen *s)
{
	static const struct column columns[] = {
		{ "exclusive_pct", "SELF", TYPE_PERCENT, 0 },
		{ "inclusive_pct", "TOTAL", TYPE_PERCENT, 0 },
		{ "module", "MODULE", TYPE_TEXT, COLUMN_OPTIONAL },
		{ "function", "FUNCTION", TYPE_NAME, 0 },
		{ "variant", "VARIANT", TYPE_TEXT, COLUMN_DETAIL },
	};
	AUTO(free) char *path = str_format("/v1/recent/views/functions?limit=500&%s", s->filter);
	AUTO(json_decref) json_t *reply = NULL;
	int err = client_call(s->client, "GET", path, NULL, &reply, &s->problem);

	list_set(&s->functions, table_from_json("functions", columns, ARRAY_LEN(columns), reply));
	if (!err && !table_rows(s->functions.table))
		error_format(&s->problem,
			     "no samples of it in the last minute; 'profctl attach' samples faster");
	return err;
}

static int refresh_data(struct screen *s)
{
	AUTO(json_decref) json_t *status = NULL, *reply = NULL;
	int err = client_call(s->client, "GET", "/v1/status", NULL, &status, &s->problem)
			  ?: processes_fetch(s->client, s->options.threads, &reply, &s->problem);

	s->due = clock_now() + (s->now.reply || err ? s->interval : MIN(s->interval, FIRST_INTERVAL));
	if (err) {
		/* Old rates are cleared, or they would pass for current ones. */
		list_set(&s->processes, NULL);
		return err;
	}
	*s->problem.text = '\0';
	/* A new daemon counts from 0. */
	if (s->status && !str_equal(json_get_text(status, "time"), json_get_text(s->status, "time"))) {
		s->has_restarted = true;
		forget_readings(s);
		s->due = clock_now() + FIRST_INTERVAL;
	}
	json_decref(s->status);
	s->status = take(status);
	json_decref(s->earlier.reply);
	s->earlier = s->now;
	s->now = (struct reading){ take(reply), clock_now() };
	rebuild(s);
	return s->filter ? fetch_functions(s) : 0;
}

static void PRINTF(3, 4) draw_line(int row, attr_t look, const char *format, ...)
{
	AUTO_DONE(buf_done) struct buf safe = { 0 };
	va_list args;

	va_start(args, format);
	text_vprintf(&safe, format, args);
	va_end(args);
	if (move(row, 0) == ERR)
		return;
	clrtoeol();
	addnstr(buf_str(&safe), text_fitting(buf_str(&safe), COLS));
	mvchgat(row, 0, -1, look, 0, NULL);
}

/* Returns the row after them. */
static int draw_news(const struct screen *s, int row)
{
	AUTO_DONE(buf_done) struct buf restart = { 0 }, stall = { 0 };

	if (s->has_restarted && json_get_uint(s->status, "uptime_ns") < NEWS_TIME) {
		restart_describe(&restart, s->status);
		draw_line(row++, A_BOLD, "%s", restart.data);
	}
	if (stall_describe(&stall, s->status, NEWS_TIME))
		draw_line(row++, A_BOLD, "%s", stall.data);
	return row;
}

/* Returns how many rows it took. */
static int draw_heading(const struct screen *s)
{
	const json_t *pauses = json_object_get(s->status, "pauses");
	uint64_t lost = json_get_uint(json_object_get(s->status, "losses"), loss_names[LOSS_SAMPLES]);
	int row = 0;

	draw_line(row++, A_NORMAL, "%s processes on %s CPUs, %s live sessions, %s samples lost; profd at %s",
		  human_count(json_get_uint(s->status, "processes")).text,
		  human_count(json_get_uint(s->status, "cpus")).text,
		  human_count(json_get_uint(s->status, "live_sessions")).text, human_count(lost).text,
		  client_address(s->client));
	row = draw_news(s, row);
	for (size_t i = 0; i < MIN(json_array_size(pauses), MAX_PAUSE_LINES); i++) {
		AUTO_DONE(buf_done) struct buf text = { 0 };

		pause_describe(&text, json_array_get(pauses, i));
		if (i + 1 == MAX_PAUSE_LINES && json_array_size(pauses) > MAX_PAUSE_LINES)
			buf_printf(&text, "; and %zu more", json_array_size(pauses) - MAX_PAUSE_LINES);
		draw_line(row++, A_BOLD, "%s", text.data);
	}
	if (s->subject)
		draw_line(row++, A_NORMAL, "Hottest functions of %s in the last minute", s->subject);
	else
		draw_line(row++, A_NORMAL, "Sorted by %s%s%s", s->options.order->name,
			  s->options.group_by ? ", grouped by " : "",
			  s->options.group_by ? group_names[s->options.group_by] : "");
	draw_line(row++, A_BOLD, "%s", s->problem.text);
	return row;
}

static void draw_list(struct screen *s, struct list *list, int top)
{
	AUTO_DONE(buf_done) struct buf text = { 0 };
	long rows = table_rows(list->table);

	s->page = MAX(LINES - top - 2, 1);
	list->selected = MAX(MIN(list->selected, rows - 1), 0);
	list->first = MIN(MAX(list->first, list->selected - s->page + 1), list->selected);
	if (!rows)
		return;
	render_text(list->table, &(struct render_options){ .width = COLS }, &text);

	char *rest = text.data;

	draw_line(top, A_BOLD | A_UNDERLINE, "%s", strsep(&rest, "\n"));
	for (long row = 0; rest && row < MIN(rows, list->first + s->page); row++) {
		const char *line = strsep(&rest, "\n");

		if (row >= list->first)
			draw_line(top + 1 + row - list->first, row == list->selected ? A_REVERSE : A_NORMAL,
				  "%s", line);
	}
}

static struct list *list_in_sight(struct screen *s)
{
	return s->functions.table ? &s->functions : &s->processes;
}

static void draw(struct screen *s)
{
	erase();

	int top = draw_heading(s);

	if (list_in_sight(s)->table)
		draw_list(s, list_in_sight(s), top);
	draw_line(
		LINES - 1, A_REVERSE, "%s",
		s->functions.table
			? "Esc back  q quit"
			: "Enter functions  < > sort (c cpu, s syscalls, f faults)  g group  t threads  q quit");
	refresh();
}

static void open_functions(struct screen *s)
{
	const struct list *list = &s->processes;
	const char *filter = text_at(list, list->selected, "filter");

	if (!*filter)
		return;
	s->filter = str_dup(filter);
	if (s->options.group_by)
		s->subject = str_dup(text_at(list, list->selected, "group"));
	else
		s->subject =
			str_format("%s (%.3s %s)", text_at(list, list->selected, "comm"), filter, filter + 4);
	s->functions.selected = 0;
	fetch_functions(s);
}

static bool move_selection(struct list *list, int key, int page)
{
	long step = key == KEY_DOWN || key == 'j' ? 1
		    : key == KEY_UP || key == 'k' ? -1
		    : key == KEY_NPAGE		  ? page
		    : key == KEY_PPAGE		  ? -page
		    : key == KEY_END		  ? INT32_MAX
		    : key == KEY_HOME		  ? -list->selected
						  : 0;

	list->selected += step;
	return step;
}

static const struct activity_order *order_after_key(const struct activity_order *order, int key)
{
	if (key == '>' || key == KEY_RIGHT)
		return order[1].name ? order + 1 : order;
	if (key == '<' || key == KEY_LEFT)
		return order > activity_orders ? order - 1 : order;
	for (const struct activity_order *other = activity_orders; other->name; other++)
		if (other->letter == key)
			return other;
	return order;
}

static void change_layout(struct screen *s, int key)
{
	struct activity_options old = s->options, *options = &s->options;

	options->order = order_after_key(old.order, key);
	if (key == 'g' || key == 't') {
		options->group_by = key == 'g' ? (old.group_by + 1) % GROUP_CMDLINE : GROUP_NONE;
		options->threads = key == 't' && !old.threads;
	} else if (options->order == old.order) {
		return;
	}
	if (options->threads != old.threads)
		forget_readings(s);
	s->processes.selected = 0;
	rebuild(s);
}

static void on_key(struct screen *s, int key)
{
	bool enter = key == '\n' || key == '\r' || key == KEY_ENTER;

	if (move_selection(list_in_sight(s), key, s->page))
		return;
	if (!s->functions.table && enter) {
		open_functions(s);
	} else if (!s->functions.table) {
		change_layout(s, key);
	} else if (enter || key == KEY_ESCAPE || key == KEY_BACKSPACE || key == KEY_LEFT) {
		close_functions(s);
		*s->problem.text = '\0';
	}
}

static void loop(struct screen *s)
{
	while (!told_to_stop && isatty(STDIN_FILENO)) {
		if (clock_now() >= s->due)
			refresh_data(s);
		draw(s);

		uint64_t now = clock_now();

		timeout(MIN(s->due - MIN(s->due, now), HOUR) / MILLISECOND + 1);

		int key = getch();

		if (key == 'q' || key == 'Q')
			return;
		/* What was drawn while the size changed may have wrapped, which curses cannot know. */
		if (key == KEY_RESIZE)
			clearok(curscr, true);
		on_key(s, key);
	}
}

int screen_run(struct client *client, const struct activity_options *options, uint64_t interval_ns,
	       struct error *error)
{
	AUTO_DONE(screen_done)
	struct screen s = { .client = client, .options = *options, .interval = interval_ns };
	int err = refresh_data(&s);

	if (err)
		return error_set(error, err, "%s", s.problem.text);
	setlocale(LC_CTYPE, "");
	/* curses would keep to these for good, whatever the window's size. */
	unsetenv("LINES");
	unsetenv("COLUMNS");

	SCREEN *terminal = newterm(NULL, stdout, stdin);

	if (!terminal)
		return -ENOTTY;
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_stop }, NULL);
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = on_stop }, NULL);
	cbreak();
	noecho();
	keypad(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	loop(&s);
	endwin();
	delscreen(terminal);
	return 0;
}
