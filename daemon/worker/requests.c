#include "daemon/worker/requests.h"

#include "daemon/protocol/worker.h"
#include "daemon/worker/runtime/capture.h"
#include "daemon/worker/runtime/go/heap_memory.h"
#include "daemon/worker/runtime/go/heap_program.h"
#include "daemon/worker/runtime/jit/walk_service.h"
#include "daemon/worker/runtime/labels/labels.h"
#include "daemon/worker/runtime/module_cache.h"
#include "daemon/worker/uprobe/site_request.h"
#include "lib/base/clock.h"
#include "lib/base/intern.h"

#include <malloc.h>
#include <poll.h>

#define IDLE_LIFE (5 * SECOND)
#define PAUSE_MS 2500 /* longer than the time between two flushes of history */
#define MAX_BINARIES 256
/* Nobody asked for history's lines, so they must not take the machine's memory. */
#define MAX_UNPACKED_ONCE (256 * MIB)
#define MAX_PASSING_BYTES (512 * KIB)

struct cached_binary {
	uint64_t id, last_used;
	struct binary *binary;
	size_t passing_bytes; /* that WIRE_LINES_ONCE has made it load */
};

struct service {
	int channel;
	struct module_cache modules;
	struct walk_service walks;
	VEC(struct cached_binary) cache; /* least recently used first */
	bool needs_trim;		 /* there may be free memory to give back */
};

struct request {
	enum wire_type type;
	uint64_t id;
	enum runtime_id runtime;
	const char *build_id;
	int fd;
	struct cursor fields; /* the rest */
};

static void forget_oldest(struct service *service)
{
	binary_free(service->cache.at[0].binary);
	vec_remove(&service->cache, 0, 1);
	service->needs_trim = true;
}

static int find_binary(struct service *service, const struct request *request, struct binary **ret,
		       struct error *error)
{
	struct binary *binary = NULL;
	size_t passing_bytes = 0;

	for (size_t i = service->cache.len; !binary && i--;) {
		if (service->cache.at[i].id == request->id) {
			binary = service->cache.at[i].binary;
			passing_bytes = service->cache.at[i].passing_bytes;
			vec_remove(&service->cache, i, 1);
		}
	}
	if (!binary) {
		int err = request->fd < 0 ? binary_find(service->channel, request->build_id, &binary, error)
					  : binary_open(service->channel, request->fd, &binary, error);

		if (err)
			return err;
	}
	if (service->cache.len == MAX_BINARIES)
		forget_oldest(service);
	vec_push(&service->cache, (struct cached_binary){ request->id, clock_now(), binary, passing_bytes });
	*ret = binary;
	return 0;
}

static void add_string(struct buf *answer, struct intern *strings, const char *text)
{
	uint32_t known = intern_count(strings), number = intern_add_str(strings, text);

	buf_add_varint(answer, number);
	if (number == known)
		buf_add_cstr(answer, text);
}

/* The strings and definitions that an answer already has. Later uses send only their numbers. */
struct sent {
	struct intern strings, definitions;
};

static void sent_done(struct sent *sent)
{
	intern_done(&sent->strings);
	intern_done(&sent->definitions);
}

static void add_definition(struct buf *answer, struct sent *sent, const struct definition *definition)
{
	if (!definition) {
		buf_add_varint(answer, 0);
		return;
	}

	const uint32_t numbers[] = { definition->line, definition->column, definition->tag,
				     definition->is_local, definition->has_namesake };
	AUTO_DONE(buf_done) struct buf key = { 0 };

	buf_add(&key, numbers, sizeof(numbers));
	buf_add_cstr(&key, definition->signature);
	buf_add_str(&key, definition->file);

	uint32_t known = intern_count(&sent->definitions);
	uint32_t number = intern_add(&sent->definitions, key.data, key.len);

	buf_add_varint(answer, number + 1);
	if (number < known)
		return;
	add_string(answer, &sent->strings, definition->signature);
	add_string(answer, &sent->strings, definition->file);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		buf_add_varint(answer, numbers[i]);
}

static void add_symbol(struct buf *answer, struct sent *sent, const struct frame_symbol *symbol)
{
	buf_add_varint(answer, symbol->address);
	buf_add_varint(answer, symbol->entry);
	buf_add_varint(answer, symbol->depth);
	for (uint32_t i = 0; i < symbol->depth; i++) {
		add_string(answer, &sent->strings, symbol->lines[i].function);
		add_string(answer, &sent->strings, symbol->lines[i].file);
		buf_add_varint(answer, symbol->lines[i].line);
		add_definition(answer, sent, symbol->lines[i].definition);
	}
}

static void add_module(struct buf *answer, struct module_symbols module)
{
	buf_add_cstr(answer, module.build_id);
	buf_add_varint(answer, module.level);
	buf_add_cstr(answer, module.problem);
}

static size_t take_count(struct request *request)
{
	return cursor_below(&request->fields, request->fields.size);
}

static int answer_runtime_names(struct service *service, struct request *request, struct buf *answer,
				struct error *error)
{
	struct runtime_module *module =
		module_cache_get(&service->modules, request->runtime, request->id, request->fd);
	AUTO_DONE(sent_done) struct sent sent = { 0 };
	struct frame_symbol symbol;

	if (!module)
		return error_set(error, -ENOEXEC, "its runtime cannot name frames");
	for (size_t left = take_count(request); left; left--) {
		module->namer->name(module->state, request->fd, cursor_varint(&request->fields), &symbol);
		add_symbol(answer, &sent, &symbol);
	}
	add_module(answer, module->namer->describe(module->state));
	return 0;
}

static int answer_names(struct service *service, struct request *request, struct buf *answer,
			struct error *error)
{
	if (request->runtime)
		return answer_runtime_names(service, request, answer, error);

	AUTO_DONE(sent_done) struct sent sent = { 0 };
	struct binary *binary;
	struct frame_symbol symbol;
	int err = find_binary(service, request, &binary, error);

	if (err)
		return err;

	bool is_too_large =
		request->type == WIRE_LINES_ONCE && binary_unpacking_bytes(binary) > MAX_UNPACKED_ONCE;
	bool with_lines = request->type != WIRE_NAMES && !is_too_large;

	for (size_t left = take_count(request); left; left--) {
		binary_name(binary, cursor_varint(&request->fields), with_lines, &symbol);
		add_symbol(answer, &sent, &symbol);
	}

	struct module_symbols module = binary_describe(binary, with_lines);

	if (is_too_large)
		module.problem =
			"its debug info unpacks to over 256 MiB, too much for history; attach, or save the range and run 'profctl symbolize'";
	add_module(answer, module);
	return 0;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static int answer_lines_once(struct service *service, struct request *request, struct buf *answer,
			     struct error *error)
{
	size_t before = heap_in_use();
	int err = answer_names(service, request, answer, error);

	if (err || request->runtime)
		return err;

	struct cached_binary *cached = &service->cache.at[service->cache.len - 1];

	cached->passing_bytes += MAX(heap_in_use(), before) - before;
	if (cached->passing_bytes > MAX_PASSING_BYTES && binary_has_debug_info(cached->binary)) {
		binary_free(cached->binary);
		service->cache.len--;
		malloc_trim(0);
	}
	return 0;
}

static int answer_rules(struct service *service, struct request *request, struct buf *answer,
			struct error *error)
{
	struct binary *binary;
	struct rule_builder rule;
	int err = find_binary(service, request, &binary, error);

	for (size_t left = err ? 0 : take_count(request); left; left--) {
		uint64_t where = cursor_varint(&request->fields);

		binary_rule(binary, where, &rule);
		rule.reach = binary_rule_reach(binary, where);
		rule_builder_write(&rule, answer);
	}
	return err;
}

static int answer_probe_sites(struct service *service, struct request *request, struct buf *answer,
			      struct error *error)
{
	struct binary *binary;

	return find_binary(service, request, &binary, error)
		       ?: site_request_answer(binary, &request->fields, answer, error);
}

static int answer_detect(struct service *service, struct request *request, struct buf *answer,
			 struct error *error)
{
	struct binary *binary;
	int err = find_binary(service, request, &binary, error);

	if (err)
		return err;

	const struct detection *found = binary_runtimes(binary);

	buf_add_varint(answer, found->interpreter);
	buf_add(answer, buf_str(&found->description), found->description.len);
	return 0;
}

static int answer_code(struct service *service, struct request *request, struct buf *answer,
		       struct error *error)
{
	uint64_t offset = cursor_varint(&request->fields), address;
	struct binary *binary;
	int err = find_binary(service, request, &binary, error);

	if (err)
		return err;

	const struct elf_file *file = binary_file(binary);

	if (!file->has_code || !elf_file_address(file, offset, &address))
		return error_set(error, -ENOEXEC, "only its debug file was found, which has no code");

	struct address_range range = binary_function_at(binary, address);
	struct cursor code = elf_file_at(file, range.address);

	if (address - range.address >= range.size || cursor_left(&code) < range.size)
		return error_set(error, -ENOEXEC,
				 "no symbol or unwind entry in it says where this function ends");
	if (range.size > WIRE_MAX_CODE)
		return error_set(error, -ENOEXEC, "the function has over 1 MiB of code, the limit");
	buf_add_varint(answer, file->header.e_machine);
	buf_add_varint(answer, range.address);
	buf_add_varint(answer, offset - (address - range.address));
	buf_add(answer, cursor_bytes(&code, range.size), range.size);
	return 0;
}

static int answer_capture(struct service *service, struct request *request, struct buf *answer,
			  struct error *error)
{
	(void)service;
	return capture_answer(request->runtime, request->fd, &request->fields, answer, error);
}

/* Every mapped file is asked about, so none is kept. */
static int answer_find_labels(struct service *service, struct request *request, struct buf *answer,
			      struct error *error)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	struct label_file found;
	int err = elf_file_open(request->fd, &file, error);

	(void)service;
	if (!err && labels_find(file, &found))
		buf_add(answer, &found, sizeof(found));
	return err;
}

static int answer_read_labels(struct service *service, struct request *request, struct buf *answer,
			      struct error *error)
{
	(void)service;
	return capture_answer_with(labels_read_blocked, request->fd, &request->fields, answer, error);
}

static int answer_engine(struct service *service, struct request *request, struct buf *answer,
			 struct error *error)
{
	(void)service;
	return walk_service_describe(request->runtime, request->fd, &request->fields, answer, error);
}

static int answer_walk(struct service *service, struct request *request, struct buf *answer,
		       struct error *error)
{
	return walk_service_answer(&service->walks, request->runtime, request->fd, &request->fields, answer,
				   error);
}

static int answer_go_program(struct service *service, struct request *request, struct buf *answer,
			     struct error *error)
{
	struct binary *binary;
	int err = find_binary(service, request, &binary, error);

	if (err)
		return err;
	if (request->type == WIRE_GO_PROGRAM)
		go_heap_describe(binary_file(binary), binary_go_table(binary), answer);
	else
		go_heap_place_stacks(binary_file(binary), binary_go_table(binary), &request->fields, answer);
	return 0;
}

static int answer_go_heap(struct service *service, struct request *request, struct buf *answer,
			  struct error *error)
{
	(void)service;
	return go_heap_read(request->fd, &request->fields, answer, error);
}

/* Each reads the request's own fields and appends the answer, or says why it cannot. */
static int (*const answerers[WIRE_ANSWER])(struct service *service, struct request *request,
					   struct buf *answer, struct error *error) = {
	[WIRE_RULES] = answer_rules,
	[WIRE_NAMES] = answer_names,
	[WIRE_LINES] = answer_names,
	[WIRE_DETECT] = answer_detect,
	[WIRE_PLACES] = answer_probe_sites,
	[WIRE_CAPTURE] = answer_capture,
	[WIRE_FIND_LABELS] = answer_find_labels,
	[WIRE_READ_LABELS] = answer_read_labels,
	[WIRE_LINES_ONCE] = answer_lines_once,
	[WIRE_ENGINE] = answer_engine,
	[WIRE_WALK] = answer_walk,
	[WIRE_CODE] = answer_code,
	[WIRE_GO_PROGRAM] = answer_go_program,
	[WIRE_GO_HEAP] = answer_go_heap,
	[WIRE_GO_STACKS] = answer_go_program,
};

static void answer_request(struct service *service, struct request *request, struct buf *answer)
{
	struct error error;

	wire_begin(answer, WIRE_ANSWER);
	if (answerers[request->type](service, request, answer, &error)) {
		wire_begin(answer, WIRE_FAILURE);
		buf_add_cstr(answer, error.text);
	}
	/* Otherwise a file whose answer was slow would look idle, and be dropped at once. */
	if (service->cache.len && service->cache.at[service->cache.len - 1].id == request->id)
		service->cache.at[service->cache.len - 1].last_used = clock_now();
	service->needs_trim = true;
}

static int serve_one(struct service *service)
{
	AUTO_DONE(buf_done) struct buf message = { 0 }, answer = { 0 };
	AUTO_FD int fd = -1;
	int err = wire_receive(service->channel, WIRE_NO_DEADLINE, &message, &fd);

	if (err)
		return err;

	struct cursor fields = cursor_over(message.data, message.len);
	struct request request = { .fd = fd };

	request.type = cursor_below(&fields, WIRE_ANSWER);
	request.id = cursor_varint(&fields);
	request.runtime = cursor_below(&fields, RUNTIME_COUNT);
	request.build_id = cursor_cstr(&fields);
	request.fields = fields;
	if (fields.failed)
		return -EBADMSG;
	answer_request(service, &request, &answer);
	fd_close(&fd);
	return wire_send(service->channel, &answer, -1, WIRE_NO_DEADLINE);
}

/* Waits for a request. A pause is the time to give memory back. */
static void wait_for_request(struct service *service)
{
	struct pollfd channel = { .fd = service->channel, .events = POLLIN };

	for (;;) {
		while (service->cache.len && clock_now() - service->cache.at[0].last_used > IDLE_LIFE)
			forget_oldest(service);

		bool has_modules = module_cache_expire(&service->modules);
		bool holds_memory = has_modules || service->cache.len || service->needs_trim;

		if (poll(&channel, 1, holds_memory ? PAUSE_MS : -1))
			return;
		if (service->needs_trim)
			malloc_trim(0);
		service->needs_trim = false;
	}
}

void requests_serve(int channel)
{
	struct service service = { .channel = channel };

	do
		wait_for_request(&service);
	while (!serve_one(&service));
	walk_service_done(&service.walks);
}
