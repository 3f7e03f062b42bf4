/*
 * Puts questions to the symbol worker, for tests that need no daemon:
 *
 *	ask-worker rules|names|lines FILE [root=DIR] [user=UID] [deadline=SECONDS] [search=DIR]...
 *
 * Each line of input is one call, with offsets in hex, and gets one line of JSON.
 */
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/vec.h"
#include "lib/symbols/symbols.h"

#include <fcntl.h>
#include <stdio.h>

static json_t *value_json(const struct rule_value *value)
{
	static const char *const kinds[] = { "undefined", "register",	"cfa",
					     "at_cfa",	  "expression", "at_expression" };

	return json_pack("[sii]", kinds[value->kind], value->base, value->offset);
}

static void add_rule(void *rules, size_t index, const struct rule *rule, struct rule_reach reach)
{
	static const char *const kinds[RULE_KIND_COUNT] = { "none",  "step",   "outermost", "signal",
							    "clone", "switch", "runtime" };
	json_t *saves = json_object();

	for (size_t i = 0; i < rule->save_count; i++) {
		AUTO(free) char *target = str_format("%d", rule->saves[i].target);

		json_object_set_new(saves, target, value_json(&rule->saves[i]));
	}
	json_array_insert_new(rules, index,
			      json_pack("{ss so so s[ii]}", "kind", kinds[rule->kind], "cfa",
					value_json(&rule->cfa), "saves", saves, "reach", reach.before,
					reach.after));
}

static json_t *definition_json(const struct definition *definition)
{
	if (!definition)
		return json_null();
	return json_pack("{so so sI sI sb}", "signature", json_text(definition->signature), "file",
			 json_text(definition->file), "line", (json_int_t)definition->line, "tag",
			 (json_int_t)definition->tag, "is_local", definition->is_local);
}

static json_t *frame_json(const struct frame_name *frame)
{
	json_t *lines = json_array();

	for (const struct source_line *line = frame->lines; line && line < frame->lines + frame->depth;
	     line++)
		json_array_append_new(lines, json_pack("[ooi]", json_text(line->function),
						       json_text(line->file), line->line));
	return json_pack("{sI sI so so}", "address", frame->address, "entry", frame->entry, "lines", lines,
			 "definition",
			 definition_json(frame->lines && frame->depth ? frame->lines->definition : NULL));
}

static json_t *ask(struct symbols *symbols, const struct symbol_file *file, const char *what, char *line)
{
	AUTO_DONE(vec_done) VEC(uint64_t) offsets = { 0 };
	AUTO(symbol_names_free) struct symbol_names *names = NULL;
	json_auto_t *frames = json_array();
	struct error error;

	for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
		vec_push(&offsets, strtoull(word, NULL, 16));

	int err =
		str_equal(what, "rules")
			? symbols_find_rules(symbols, file, offsets.at, offsets.len, add_rule, frames, &error)
			: symbols_find_names(symbols, file, offsets.at, offsets.len,
					     str_equal(what, "lines") ? WIRE_LINES : WIRE_NAMES, &names,
					     &error);

	if (err)
		return json_pack("{ss ss}", "error", error.text, "errno", strerrorname_np(-err));
	if (!names)
		return json_pack("{sO}", "rules", frames);
	for (size_t i = 0; i < names->count; i++)
		json_array_append_new(frames, frame_json(&names->frames[i]));
	return json_pack("{ss ss so sO}", "build_id", names->module.build_id, "level",
			 symbol_level_names[names->module.level], "problem", json_text(names->module.problem),
			 "frames", frames);
}

int main(int argc, char **argv)
{
	AUTO(free) const char **search_path = mem_zalloc(argc, sizeof(*search_path));
	struct symbols_options options = { .search_path = search_path };
	struct symbol_file file = { .id = 1, .path = argv[2] };
	const char *root = "";

	for (int i = 3, folders = 0; i < argc; i++) {
		const char *value = strchrnul(argv[i], '=') + 1;

		if (str_starts(argv[i], "root="))
			root = value;
		else if (str_starts(argv[i], "user="))
			file.uid = file.gid = strtoul(value, NULL, 10);
		else if (str_starts(argv[i], "deadline="))
			options.deadline_ns = strtod(value, NULL) * SECOND;
		else
			search_path[folders++] = value;
	}

	AUTO(symbols_free) struct symbols *symbols = symbols_new(&options);
	AUTO(free) char *path = str_format("%s%s", root, file.path), *line = NULL;

	file.kind = MODULE_FILE;
	file.fd = open(path, O_RDONLY);
	file.root_fd = open(*root ? root : "/", O_PATH);
	for (size_t size; getline(&line, &size, stdin) > 0;) {
		json_auto_t *answer = ask(symbols, &file, argv[1], line);

		json_dumpf(answer, stdout, JSON_COMPACT);
		puts("");
		fflush(stdout);
	}
	return 0;
}
