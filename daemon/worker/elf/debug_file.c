#include "daemon/worker/elf/debug_file.h"

#include <libdeflate.h>
#include <lzma.h>

#define MINI_DEBUG_INFO_LIMIT (256 * MIB)

struct debug_query debug_query_for(int channel, const struct elf_file *file)
{
	struct cursor link = elf_file_section_bytes(file, ".gnu_debuglink");
	struct debug_query query = { channel, SEARCH_DEBUG_FILE, file->build_id, .name = cursor_cstr(&link) };

	cursor_bytes(&link, -link.offset % 4);
	query.crc = cursor_uint(&link, 4);
	query.has_crc = !link.failed;
	if (link.failed)
		query.name = "";
	return query;
}

static void refuse(struct debug_query *query, const struct buf *path, const char *reason)
{
	if (!*query->refusal.text)
		error_format(&query->refusal, "cannot use '%s': %s", buf_str(path), reason);
}

int debug_query_next_fd(struct debug_query *query, struct buf *path)
{
	AUTO_DONE(buf_done) struct buf message = { 0 };

	while (*query->build_id || *query->name) {
		int fd;

		wire_begin(&message, WIRE_FIND);
		buf_add_varint(&message, query->kind);
		buf_add_cstr(&message, query->build_id);
		buf_add_cstr(&message, query->name);
		buf_add_varint(&message, query->skip);
		if (wire_send(query->channel, &message, -1, WIRE_NO_DEADLINE) ||
		    wire_receive(query->channel, WIRE_NO_DEADLINE, &message, &fd))
			break;

		struct cursor found = cursor_over(message.data, message.len);

		cursor_varint(&found);
		query->skip = cursor_varint(&found);

		int failure = cursor_varint(&found);

		buf_truncate(path, 0);
		buf_add_str(path, cursor_cstr(&found));
		if (fd >= 0 || !path->len)
			return fd;
		if (failure == ENOEXEC)
			refuse(query, path, "it is not an ELF file");
		else if (failure == EACCES)
			refuse(query, path, "the program's user may not read it");
		else if (failure == SEARCH_TOO_PRIVATE)
			refuse(query, path,
			       "it is not the program owner's, or it or a folder above it is closed to some who can run the program");
		else
			refuse(query, path, strerror(failure));
	}
	return -1;
}

static int check_match(const struct debug_query *query, const struct elf_file *file, struct error *error)
{
	if (*query->build_id && !str_equal(query->build_id, file->build_id))
		return error_set(error, -ESTALE, "it is from another build (%s, not %s)",
				 *file->build_id ? file->build_id : "no build id", query->build_id);
	if (!*query->build_id &&
	    (!query->has_crc || libdeflate_crc32(0, file->bytes, file->size) != query->crc))
		return error_set(error, -ESTALE,
				 "it is from another build (its checksum differs from the debug link's)");
	if (elf_file_lost_sections(file))
		return error_set(error, -ENOEXEC, "it is cut short");
	return 0;
}

struct elf_file *debug_query_next(struct debug_query *query)
{
	AUTO_DONE(buf_done) struct buf path = { 0 };

	for (;;) {
		AUTO_FD int fd = debug_query_next_fd(query, &path);
		AUTO(elf_file_free) struct elf_file *file = NULL;
		struct error error;

		if (fd < 0)
			return NULL;
		if (!elf_file_open(fd, &file, &error) && !check_match(query, file, &error))
			return take(file);
		refuse(query, &path, error.text);
	}
}

static bool unpack_xz(struct cursor packed, struct buf *out)
{
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_INFO_LIMIT, 0);

	while (status == LZMA_OK && out->len < MINI_DEBUG_INFO_LIMIT) {
		stream.avail_out = 64 * KIB;
		stream.next_out = buf_extend(out, stream.avail_out);
		status = lzma_code(&stream, LZMA_FINISH);
		buf_truncate(out, stream.total_out);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file, struct error *problem)
{
	struct cursor packed = elf_file_section_bytes(file, ".gnu_debugdata");
	AUTO_DONE(buf_done) struct buf plain = { 0 };
	struct elf_file *symbols = NULL;

	if (packed.size && (!unpack_xz(packed, &plain) ||
			    elf_file_open_memory(take(plain.data), plain.len, &symbols, problem)))
		error_format(problem, "its section .gnu_debugdata is corrupt or too large");
	return symbols;
}
