/* Writes modules, frames, names and stacks. */
#include "lib/profile/writer_internal.h"

uint32_t writer_add_module(struct writer *writer, const char *path, enum module_kind kind)
{
	field_string(writer, path);
	field_number(writer, kind);
	writer_end_sized(writer, CHUNK_MODULES);
	return writer->modules++;
}

void writer_describe_module(struct writer *writer, uint32_t module, const struct module_symbols *symbols)
{
	field_number(writer, module);
	field_string(writer, symbols->build_id);
	field_number(writer, symbols->level);
	field_string(writer, symbols->problem);
	writer_end_sized(writer, CHUNK_MODULE_SYMBOLS);
}

uint32_t writer_add_frame(struct writer *writer, uint32_t module, uint64_t offset)
{
	struct buf *out = writer_begin(writer, CHUNK_FRAMES);

	buf_add_varint(out, module);
	buf_add_varint(out, offset);
	if (writer->is_compact)
		vec_push(&writer->compact_encoding.frames,
			 (struct compact_encoding_frame){ .module = module, .offset = offset });
	return writer->frames++;
}

/* Its number plus one, or 0 for NULL. */
static uint32_t definition_id(struct writer *writer, const struct definition *definition)
{
	if (!definition)
		return 0;
	field_string(writer, definition->signature);
	field_string(writer, definition->file);
	field_number(writer, definition->line);
	field_number(writer, definition->column);
	field_number(writer, definition->tag);
	field_number(writer, definition->is_local * DEFINITION_IS_LOCAL |
				     definition->has_namesake * DEFINITION_HAS_NAMESAKE);

	uint32_t known = intern_count(&writer->definitions);
	uint32_t id = intern_add(&writer->definitions, writer->record.data, writer->record.len);

	if (id == known)
		writer_end_sized(writer, CHUNK_DEFINITIONS);
	buf_truncate(&writer->record, 0);
	return id + 1;
}

static void define_frame(struct writer *writer, uint32_t frame, const struct source_line *lines,
			 uint32_t depth)
{
	uint32_t ids[MAX_INLINE_DEPTH], any = 0;

	for (uint32_t i = 0; i < depth; i++)
		any |= ids[i] = definition_id(writer, lines[i].definition);
	if (!any)
		return;

	struct buf *out = writer_begin(writer, CHUNK_DEFINED_FRAMES);

	add_delta(out, &writer->previous.defined_frame, frame);
	buf_add_varint(out, depth);
	for (uint32_t i = 0; i < depth; i++)
		buf_add_varint(out, ids[i]);
}

static void store_name(struct writer *writer, uint32_t frame, const struct frame_name *name)
{
	uint32_t name_donor =
		writer->is_compact ? compact_encoding_find_name_donor(&writer->compact_encoding, frame, name)
				   : NO_NAME_DONOR;
	struct buf *out =
		writer_begin(writer, name_donor == NO_NAME_DONOR ? CHUNK_NAMES : CHUNK_SHARED_NAMES);
	uint32_t depth = MIN(name->depth, MAX_INLINE_DEPTH);

	if (name_donor != NO_NAME_DONOR) {
		add_delta(out, &writer->previous.shared_name_frame, frame);
		buf_add_varint(out, name_donor);
		return;
	}
	add_delta(out, &writer->previous.named_frame, frame);
	add_delta(out, &writer->previous.address, name->address);
	add_delta(out, &writer->previous.entry, name->entry);
	buf_add_varint(out, depth);
	for (uint32_t i = 0; i < depth; i++) {
		buf_add_varint(out, writer_string_id(writer, name->lines[i].function));
		buf_add_varint(out, writer_string_id(writer, name->lines[i].file));
		buf_add_varint(out, name->lines[i].line);
	}
	define_frame(writer, frame, name->lines, depth);
}

void writer_name_frame(struct writer *writer, uint32_t frame, const struct frame_name *name)
{
	uint64_t before = writer->string_bytes;

	if (writer->is_compact && compact_encoding_is_naming(&writer->compact_encoding, frame))
		writer_spill(writer);
	store_name(writer, frame, name);
	if (writer->named && writer->string_bytes > before)
		writer->named(writer->named_context, frame, writer->string_bytes - before);
}

void writer_watch_names(struct writer *writer, writer_named_fn *named, void *context)
{
	writer->named = named;
	writer->named_context = context;
}

/* Adds a chain of new nodes below `parent`, and returns the last. */
static uint32_t add_nodes(struct writer *writer, uint32_t parent, const uint32_t *frames, size_t count)
{
	struct buf *out = writer_begin(writer, CHUNK_STACKS);

	buf_add_varint(out, parent);
	buf_add_varint(out, count);
	for (size_t i = 0; i < count; i++) {
		buf_add_varint(out, frames[i] == writer->fresh_frame ? 0 : frames[i] + UINT64_C(1));
		writer->fresh_frame = MAX(writer->fresh_frame, frames[i] + 1);
		map_put(&writer->nodes, map_pair(parent, frames[i]), ++writer->last_node);
		parent = writer->last_node;
	}
	return parent;
}

uint32_t writer_find_stack(struct writer *writer, const uint32_t *frames, size_t count)
{
	uint32_t node = NO_STACK;

	if (writer->nodes.len > writer->max_known_nodes)
		map_done(&writer->nodes);
	for (size_t i = 0; i < count; i++) {
		uint32_t child = map_get(&writer->nodes, map_pair(node, frames[i]));

		if (!child)
			return add_nodes(writer, node, frames + i, count - i);
		node = child;
	}
	return node;
}

void writer_extend_stack(struct writer *writer, uint32_t node, uint32_t *frames, size_t count)
{
	size_t i = 0;

	if (writer->nodes.len > writer->max_known_nodes)
		map_done(&writer->nodes);
	for (uint32_t child; i < count && (child = map_get(&writer->nodes, map_pair(node, frames[i]))); i++)
		frames[i] = node = child;
	if (i < count)
		node = add_nodes(writer, node, frames + i, count - i);
	while (count > i)
		frames[--count] = node--;
}
