#include "cli/command/complete.h"

#include "cli/client/client.h"
#include "cli/client/source.h"
#include "cli/command/command.h"
#include "lib/base/text.h"
#include "lib/export/export.h"
#include "lib/profile/reader.h"
#include "lib/view/view.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A stopped daemon or a huge file must not hold up the prompt. */
#define PATIENCE_SECONDS 2

struct line {
	const struct command *command; /* NULL until one has been typed */
	option_vec options;
	struct args args;
	const struct option_spec *awaited; /* the option whose value is being typed */
	bool only_operands;
	const char *word; /* being typed */
	size_t kept;	  /* the length of its "--view=a," part */
};

static void line_done(struct line *line)
{
	vec_done(&line->options);
	args_done(&line->args);
}

static void offer(const struct line *line, const char *choice, const char *description)
{
	AUTO_DONE(buf_done) struct buf printable = { 0 }, note = { 0 };

	text_add_printable(&printable, choice);
	text_add_printable(&note, description);
	if (*choice && *choice != ':' && str_equal(buf_str(&printable), choice) &&
	    str_starts(choice, line->word + line->kept))
		printf("%.*s%s\t%s\n", (int)line->kept, line->word, choice, buf_str(&note));
}

static void offer_words(const struct line *line, const char *list)
{
	AUTO(free) char *copy = str_dup(list);

	for (char *rest = copy, *word; (word = strsep(&rest, ", "));)
		if (!str_equal(word, "or"))
			offer(line, word, "");
}

static void offer_commands(const struct line *line)
{
	for (const struct command *const *command = commands; *command; command++)
		offer(line, (*command)->name, (*command)->summary);
}

static void offer_options(const struct line *line)
{
	VEC_EACH(option, &line->options) {
		AUTO(free) char *flag = str_format("--%s", option->name);

		offer(line, flag, option->help);
	}
}

static void offer_views(const struct line *line)
{
	for (const struct view *const *view = views; *view; view++)
		offer(line, (*view)->name, (*view)->help);
}

static void offer_formats(const struct line *line)
{
	if (line->command == &export_command) {
		for (size_t i = 0; export_format_name(i); i++)
			offer(line, export_format_name(i), "");
		return;
	}
	for (const struct format *format = formats; format->name; format++)
		offer(line, format->name, "");
	if (line->command == &diff_command)
		offer(line, "svg", "");
}

/* Only the local daemon's: a key press should not reach for the network. */
static void offer_sessions(const struct line *line)
{
	AUTO(client_free) struct client *client = NULL;
	AUTO(json_decref) json_t *reply = NULL;
	struct error ignored;

	if (client_new(&line->args, &client, &ignored) || !client_socket(client) ||
	    client_call(client, "GET", "/v1/sessions", NULL, &reply, &ignored))
		return;
	JSON_EACH(session, json_object_get(reply, "rows")) {
		offer(line, json_get_text(session, "id"), json_get_text(session, "targets"));
		offer(line, json_get_text(session, "name"), json_get_text(session, "targets"));
	}
}

static void offer_marks(const struct line *line)
{
	VEC_EACH(source, &line->args.operands) {
		AUTO(profile_free) struct profile *profile = NULL;
		AUTO_DONE(intern_done) struct intern names = { 0 };
		struct error ignored;
		struct stat st;

		if (!source_is_file(*source) || stat(*source, &st) || !S_ISREG(st.st_mode) ||
		    profile_open(*source, WITH_PHASES_ONLY, &profile, &ignored))
			continue;
		for (size_t i = 0; i < phase_count(profile); i++)
			intern_add_str(&names, phase_name(profile, i));
		for (size_t i = 0; i < intern_count(&names); i++)
			offer(line, intern_at(&names, i), "");
	}
}

/* By what help calls a value or an operand, such as "[SESSION|PID]". */
static void offer_kinds(const struct line *line, const char *kinds)
{
	if (strstr(kinds, "FILE") || strstr(kinds, "PATH") || strstr(kinds, "SOURCE") ||
	    strstr(kinds, "BEFORE"))
		puts(":files");
	if (strstr(kinds, "DIR"))
		puts(":folders");
	if (strstr(kinds, "PID"))
		puts(":pids");
	if (strstr(kinds, "COMMAND"))
		offer_commands(line);
	if (strstr(kinds, "VIEW"))
		offer_views(line);
	if (strstr(kinds, "FORMAT"))
		offer_formats(line);
	if (strstr(kinds, "MARK"))
		offer_marks(line);
	if (strstr(kinds, "SESSION") || strstr(kinds, "SOURCE") || strstr(kinds, "BEFORE"))
		offer_sessions(line);
}

/* Whether it is like "comm, exe or parent". */
static bool is_list(const char *text)
{
	for (const char *space = text; (space = strchr(space, ' ')); space++)
		if (space == text || (space[-1] != ',' && !str_starts(space, " or ") &&
				      !(space - text >= 3 && str_starts(space - 3, " or "))))
			return false;
	return strchr(text, ',');
}

static void offer_values(struct line *line)
{
	static const char *const choices[][2] = {
		{ "by", "function, module, line" },
		{ "column", "exclusive, inclusive" },
		{ "event",
		  "cpu, faults, syscalls, waits, requests, alloc, cycles, instructions, cache-misses, branch-misses" },
	};
	const struct option_spec *option = line->awaited;
	const char *comma = strrchr(line->word + line->kept, ',');

	if (comma && (strchr(option->value, ',') || str_equal(option->name, "event")))
		line->kept = comma + 1 - line->word;
	for (size_t i = 0; i < ARRAY_LEN(choices); i++)
		if (str_equal(option->name, choices[i][0]))
			offer_words(line, choices[i][1]);
	if (is_list(option->help))
		offer_words(line, option->help);
	offer_kinds(line, option->value);
}

/* `word` begins with a dash. Sets *ret_value to a value joined to it, or NULL. */
static const struct option_spec *find_option(const struct line *line, const char *word,
					     const char **ret_value)
{
	const char *end = word[1] == '-' ? strchrnul(word, '=') : word + MIN(strlen(word), 2);

	*ret_value = !*end ? NULL : word[1] == '-' ? end + 1 : end;
	VEC_EACH(option, &line->options) {
		bool named = word[1] == '-' && str_starts(word + 2, option->name) &&
			     word + 2 + strlen(option->name) == end;

		if (named || (option->letter && option->letter == word[1]))
			return option;
	}
	return NULL;
}

/* Unlike args_parse, this passes over mistakes. */
static void read_word(struct line *line, char *word)
{
	struct error ignored;
	const char *value;

	if (line->awaited) {
		vec_push(&line->args.options, (struct arg){ take(line->awaited)->name, word });
	} else if (!line->only_operands && str_equal(word, "--")) {
		line->only_operands = true;
	} else if (!line->only_operands && word[0] == '-' && word[1]) {
		const struct option_spec *option = find_option(line, word, &value);

		if (option && option->value && value)
			vec_push(&line->args.options, (struct arg){ option->name, value });
		else if (option && option->value)
			line->awaited = option;
	} else if (line->command) {
		vec_push(&line->args.operands, word);
	} else if (command_find(word, &line->command, &ignored) == 0) {
		command_add_options(line->command, &line->options);
	}
}

void complete_print(char *const *words, size_t count)
{
	AUTO_DONE(line_done) struct line line = { .word = count ? words[count - 1] : "" };
	const char *value = NULL;

	setlinebuf(stdout);
	alarm(PATIENCE_SECONDS);
	options_add(&line.options, global_options);
	for (size_t i = 0; i < count; i++) {
		if (line.command && line.command->wraps_program && !line.awaited &&
		    (line.only_operands || words[i][0] != '-')) {
			printf(":commands\t%zu\n", i);
			return;
		}
		if (i + 1 < count)
			read_word(&line, words[i]);
	}

	bool is_option = !line.awaited && !line.only_operands && line.word[0] == '-';
	const struct option_spec *joined = is_option ? find_option(&line, line.word, &value) : NULL;

	if (joined && joined->value && value) {
		line.awaited = joined;
		line.kept = value - line.word;
	}
	if (line.awaited)
		offer_values(&line);
	else if (is_option)
		offer_options(&line);
	else if (!line.command)
		offer_commands(&line);
	else if (line.command->operands)
		offer_kinds(&line, line.command->operands);
}
