#include "lib/profile/chunk.h"

#include "lib/base/io.h"

#include <endian.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <zlib.h>

/* libdeflate takes a third of zlib's time, but for less than this, clearing its tables would cost more. */
#define LARGE_PAYLOAD (16 * KIB)
#define USUAL_LEVEL 4

static const char magic[] = { '\x89', 'P', 'R', 'O', 'F', 'D', '\r', '\n' };

struct chunk_header {
	uint32_t type, stored_size, inflated_size;
	uint32_t crc; /* of the fields above and the stored bytes */
};

static uint32_t chunk_crc(const struct chunk_header *header, const void *stored)
{
	uint32_t crc = libdeflate_crc32(0, header, offsetof(struct chunk_header, crc));

	return htole32(libdeflate_crc32(crc, stored, le32toh(header->stored_size)));
}

bool chunk_is_magic(const void *start, size_t size)
{
	return memcmp(start, magic, MIN(size, sizeof(magic))) == 0;
}

void chunk_add_file_header(struct buf *out)
{
	uint32_t version = htole32(FORMAT_VERSION);

	buf_add(out, magic, sizeof(magic));
	buf_add(out, &version, sizeof(version));
}

/* Returns where the stored bytes go. */
static void *begin_chunk(struct buf *out, size_t room)
{
	return (char *)buf_extend(out, sizeof(struct chunk_header) + room) + sizeof(struct chunk_header);
}

static void end_chunk(struct buf *out, uint32_t type, const struct buf *payload, char *stored, size_t size)
{
	struct chunk_header header = { htole32(type), htole32(size), htole32(payload->len), 0 };

	/* With room for the worst case, only a lack of memory can leave it empty. */
	if (!size)
		abort();
	header.crc = chunk_crc(&header, stored);
	memcpy(stored - sizeof(header), &header, sizeof(header));
	buf_truncate(out, stored + size - out->data);
}

static void add_large(struct buf *out, uint32_t type, const struct buf *payload, int level)
{
	struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(level);
	size_t room = libdeflate_zlib_compress_bound(deflater, payload->len);
	void *stored = begin_chunk(out, room);

	end_chunk(out, type, payload, stored,
		  deflater ? libdeflate_zlib_compress(deflater, payload->data, payload->len, stored, room)
			   : 0);
	libdeflate_free_compressor(deflater);
}

/* zlib can size its tables to the payload, and end a block at each of `ends`, the last of which is its
 * length. */
static void add_small(struct buf *out, uint32_t type, const struct buf *payload, const size_t *ends,
		      size_t count)
{
	const size_t block_overhead = 16;
	z_stream z = { .next_in = (Bytef *)buf_str(payload) };
	int bits = MIN(64 - __builtin_clzll(payload->len + 512), MAX_WBITS);
	int code = deflateInit2(&z, Z_DEFAULT_COMPRESSION, Z_DEFLATED, bits, MIN(bits - 6, 8),
				Z_DEFAULT_STRATEGY);

	z.avail_out = deflateBound(&z, payload->len) + count * block_overhead;

	void *stored = z.next_out = begin_chunk(out, z.avail_out);

	for (size_t i = 0; i < count && code == Z_OK; i++) {
		z.avail_in = ends[i] - z.total_in;
		code = deflate(&z, i + 1 < count ? Z_BLOCK : Z_FINISH);
	}
	end_chunk(out, type, payload, stored, code == Z_STREAM_END ? z.total_out : 0);
	deflateEnd(&z);
}

void chunk_add_with(struct buf *out, uint32_t type, const struct buf *payload, enum compression compression)
{
	static const int levels[] = {
		[COMPRESS_WELL] = USUAL_LEVEL, [COMPRESS_FAST] = 1, [COMPRESS_NOT] = 0
	};
	/* These are mostly times, which never repeat, and a busy server makes megabytes of them a second. */
	bool is_noise = type == CHUNK_REQUESTS || type == CHUNK_OFF_CPU;

	/*
	 * Samples repeat so little that searching further for matches would be most of the cost of a long
	 * query.
	 */
	if (compression == COMPRESS_WELL && (is_noise || (type == CHUNK_SAMPLES && payload->len >= MIB)))
		compression = COMPRESS_FAST;
	if (payload->len < LARGE_PAYLOAD && compression != COMPRESS_NOT)
		add_small(out, type, payload, &payload->len, 1);
	else
		add_large(out, type, payload, levels[compression]);
}

void chunk_add(struct buf *out, uint32_t type, const struct buf *payload)
{
	chunk_add_with(out, type, payload, COMPRESS_WELL);
}

void batch_add(struct batch *batch, uint32_t type, const struct buf *columns, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += columns[i].len;
	if (!size)
		return;
	buf_add_varint(&batch->bytes, type);
	buf_add_varint(&batch->bytes, size);
	for (size_t i = 0; i < count; i++) {
		buf_add(&batch->bytes, columns[i].data, columns[i].len);
		vec_push(&batch->ends, batch->bytes.len);
	}
}

void batch_finish(struct batch *batch, struct buf *out)
{
	if (batch->bytes.len >= LARGE_PAYLOAD)
		add_large(out, CHUNK_BATCH, &batch->bytes, USUAL_LEVEL);
	else if (batch->ends.len)
		add_small(out, CHUNK_BATCH, &batch->bytes, batch->ends.at, batch->ends.len);
	buf_done(&batch->bytes);
	vec_done(&batch->ends);
}

void chunk_add_progress(struct buf *out, const struct progress *progress)
{
	AUTO_DONE(buf_done) struct buf payload = { 0 };

	buf_add_varint(&payload, progress->duration_ns);
	buf_add_varint(&payload, progress->samples);
	buf_add_varint(&payload, progress->lost_samples);
	buf_add_varint(&payload, progress->ending);
	chunk_add(out, CHUNK_PROGRESS, &payload);
}

void chunk_announce_lead_up(struct buf *out)
{
	chunk_add(out, CHUNK_LEAD_UP, &(struct buf){ 0 });
}

/* An empty piece marks the end, so that a reader can tell a lead-up that a crash cut short. */
void chunk_add_lead_up(struct buf *out, const struct buf *file)
{
	for (size_t at = 0; at < file->len; at += MIB)
		chunk_add(out, CHUNK_LEAD_UP, &(struct buf){ file->data + at, MIN(MIB, file->len - at), 0 });
	chunk_add(out, CHUNK_LEAD_UP, &(struct buf){ 0 });
}

int chunk_reader_init(struct chunk_reader *reader, int fd, uint64_t size, const char *name,
		      struct error *error)
{
	char header[FILE_HEADER_SIZE];
	struct stat st;

	*reader = (struct chunk_reader){ .fd = fd, .offset = FILE_HEADER_SIZE };

	ssize_t got = fstat(fd, &st) ? last_error() : io_read_at(fd, header, sizeof(header), 0);

	if (got < 0)
		return error_set(error, (int)got, "cannot read '%s': %s; name a .profd file", name,
				 strerror(-got));
	if (got >= 8 && memcmp(header, "PERFILE2", 8) == 0)
		return error_set(error, -EBADMSG,
				 "'%s' is perf's file, not a profd profile; read it with perf report", name);
	if (!chunk_is_magic(header, got))
		return error_set(
			error, -EBADMSG,
			"'%s' is not a profd profile; record one with 'profctl run -o FILE.profd -- COMMAND'",
			name);
	if (got < FILE_HEADER_SIZE)
		return error_set(error, -ENODATA, "'%s' is %s; copy or save it again", name,
				 got ? "cut short in its header" : "empty");

	struct cursor rest = cursor_over(header + sizeof(magic), sizeof(uint32_t));
	uint32_t version = cursor_uint(&rest, sizeof(uint32_t));

	if (version != FORMAT_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "'%s' has format version %u, and this profd reads version %d; upgrade profd",
				 name, version, FORMAT_VERSION);
	reader->size = size ?: (uint64_t)st.st_size;
	return 0;
}

void chunk_reader_done(struct chunk_reader *reader)
{
	buf_done(&reader->stored);
	buf_done(&reader->inflated);
}

void chunk_rewind(struct chunk_reader *reader)
{
	reader->offset = FILE_HEADER_SIZE;
}

static int read_exactly(const struct chunk_reader *reader, void *data, size_t size, uint64_t offset)
{
	ssize_t got = offset + size > reader->size ? 0 : io_read_at(reader->fd, data, size, offset);

	return got < 0 ? (int)got : (size_t)got < size ? -ENODATA : 0;
}

int chunk_next(struct chunk_reader *reader)
{
	struct chunk_header header;

	if (reader->offset >= reader->size)
		return 0;

	int err = read_exactly(reader, &header, sizeof(header), reader->offset);

	if (err)
		return err;

	size_t size = le32toh(header.stored_size);

	if (le32toh(header.inflated_size) > CHUNK_MAX_SIZE || size > compressBound(CHUNK_MAX_SIZE))
		return -EBADMSG;
	buf_truncate(&reader->stored, 0);
	err = read_exactly(reader, buf_extend(&reader->stored, size), size, reader->offset + sizeof(header));
	if (err)
		return err;
	if (chunk_crc(&header, reader->stored.data) != header.crc)
		return -EBADMSG;
	reader->type = le32toh(header.type);
	reader->inflated_size = le32toh(header.inflated_size);
	reader->offset += sizeof(header) + size;
	return 1;
}

struct cursor chunk_open(struct chunk_reader *reader)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	size_t size = reader->inflated_size;

	if (!inflater)
		abort();
	buf_truncate(&reader->inflated, 0);

	void *space = buf_extend(&reader->inflated, size);
	struct cursor c = cursor_over(space, size);

	c.failed = libdeflate_zlib_decompress(inflater, reader->stored.data, reader->stored.len, space, size,
					      NULL);
	libdeflate_free_decompressor(inflater);
	return c;
}

void chunk_read_recording(struct cursor *c, struct recording *ret)
{
	const char **texts[] = { &ret->id,   &ret->name,   &ret->owner, &ret->targets,
				 &ret->host, &ret->kernel, &ret->arch,	&ret->version };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = cursor_cstr(c);
	ret->start_wall_ns = cursor_below(c, INT64_MAX);
	ret->cpus = cursor_below(c, UINT32_MAX);
	ret->tracer = cursor_left(c) ? cursor_varint(c) : 0;
}

void chunk_read_progress(struct cursor *c, struct progress *ret)
{
	ret->duration_ns = cursor_below(c, INT64_MAX);
	ret->samples = cursor_varint(c);
	ret->lost_samples = cursor_varint(c);

	uint64_t ending = cursor_varint(c);

	ret->ending = ending < ENDING_COUNT ? ending : ENDING_DETACHED;
}

int chunk_find_lead_up(struct chunk_reader *chunks)
{
	AUTO_DONE(buf_done) struct buf file = { 0 };

	for (int i = 0; i < 2; i++)
		if (chunk_next(chunks) <= 0)
			return -ENOENT;
	if (chunks->type != CHUNK_LEAD_UP)
		return -ENOENT;
	while (chunk_next(chunks) > 0) {
		if (chunks->type != CHUNK_LEAD_UP)
			continue;
		if (!chunks->inflated_size)
			return io_memory_file("lead-up", file.data, file.len);
		if (file.len + chunks->inflated_size > MAX_LEAD_UP_SIZE)
			return -EFBIG;

		struct cursor piece = chunk_open(chunks);

		buf_add(&file, piece.data, cursor_left(&piece));
	}
	return -ENOENT;
}
