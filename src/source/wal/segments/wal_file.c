#include "wal_file.h"

#define ZLIB_CONST
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { INPUT_SIZE = 128 * 1024, FRESH_MS = 5000 };

const char *const wal_file_suffixes[WAL_FILE_SUFFIXES] = {
    "", ".gz", ".lz4", ".zst", ".partial", ".gz.partial", ".lz4.partial", ".zst.partial",
    /* pg_receivewal compresses and then says .partial; an archive_command does the reverse. */
    ".partial.gz", ".partial.lz4", ".partial.zst"};

/* One step of decompression: both lengths go in as room, and come out as what was used. */
struct step {
    const uint8_t *in;
    size_t in_len;
    uint8_t *out;
    size_t out_len;
};

struct codec {
    const char *suffix;
    void *(*start)(void);
    const char *(*run)(void *state, struct step *step); /* NULL, or what is wrong */
    void (*end)(void *state);
};

struct wal_file {
    char *path;
    int fd;
    bool partial;

    const struct codec *codec; /* NULL for a plain file, which needs none of the rest */
    void *state;
    const char *damage;
    uint8_t *input;
    struct wc_bytes unused_input;
    uint64_t input_offset;
    uint64_t output_offset;
};

static void *
gzip_start(void)
{
    z_stream *stream = wc_alloc(sizeof *stream);
    if (inflateInit2(stream, MAX_WBITS + 16) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static const char *
gzip_run(void *state, struct step *step)
{
    z_stream *stream = state;
    stream->next_in = step->in;
    stream->avail_in = (uInt)step->in_len;
    stream->next_out = step->out;
    stream->avail_out = (uInt)step->out_len;
    int result = inflate(stream, Z_NO_FLUSH);
    step->in_len -= stream->avail_in;
    step->out_len -= stream->avail_out;
    /* Another member may follow. */
    if (result == Z_STREAM_END)
        result = inflateReset(stream);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return NULL;
    return stream->msg ? stream->msg : zError(result);
}

static void
gzip_end(void *state)
{
    inflateEnd(state);
    free(state);
}

static void *
lz4_start(void)
{
    LZ4F_dctx *context = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL : context;
}

static const char *
lz4_run(void *state, struct step *step)
{
    size_t result =
        LZ4F_decompress(state, step->out, &step->out_len, step->in, &step->in_len, NULL);
    return LZ4F_isError(result) ? LZ4F_getErrorName(result) : NULL;
}

static void
lz4_end(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static void *
zstd_start(void)
{
    return ZSTD_createDStream();
}

static const char *
zstd_run(void *state, struct step *step)
{
    ZSTD_inBuffer in = {step->in, step->in_len, 0};
    ZSTD_outBuffer out = {step->out, step->out_len, 0};
    size_t result = ZSTD_decompressStream(state, &out, &in);
    step->in_len = in.pos;
    step->out_len = out.pos;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static void
zstd_end(void *state)
{
    ZSTD_freeDStream(state);
}

static const struct codec codecs[] = {
    {".gz", gzip_start, gzip_run, gzip_end},
    {".lz4", lz4_start, lz4_run, lz4_end},
    {".zst", zstd_start, zstd_run, zstd_end},
};

static enum wc_status
fail_access(const char *path, struct wc_error *err)
{
    int cause = errno;
    wc_fail(err, cause == ENOENT ? WC_MISSING : WC_FAILED, "cannot read %s: %s", path,
            strerror(cause));
    if (cause == EACCES)
        return wc_remedy(err, "run walcap as a user who may read it, "
                              "or leave out --wal-dir to have the WAL streamed");
    return wc_remedy(err, "check --wal-dir");
}

enum wc_status
wal_file_open(const char *dir, const char *name, const char *suffix, struct wal_file **out,
              struct wc_error *err)
{
    char *path = wc_format("%s/%s%s", dir, name, suffix);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        enum wc_status status = fail_access(path, err);
        free(path);
        return status;
    }

    struct wal_file *file = wc_alloc(sizeof *file);
    const char *base_name = path + strlen(dir);
    *file = (struct wal_file){.path = path, .fd = fd, .partial = strstr(base_name, ".partial")};
    for (size_t i = 0; i < ARRAY_LEN(codecs); i++)
        if (strstr(base_name, codecs[i].suffix))
            file->codec = &codecs[i];
    if (file->codec)
        file->input = wc_realloc(NULL, INPUT_SIZE);
    *out = file;
    return WC_OK;
}

void
wal_file_close(struct wal_file *file)
{
    if (!file)
        return;
    if (file->state)
        file->codec->end(file->state);
    close(file->fd);
    free(file->input);
    free(file->path);
    free(file);
}

static enum wc_status
read_stored(struct wal_file *file, uint64_t offset, uint8_t *into, size_t len, size_t *got,
            struct wc_error *err)
{
    for (*got = 0; *got < len;) {
        ssize_t count = pread(file->fd, into + *got, len - *got, (off_t)(offset + *got));
        if (count < 0)
            return fail_access(file->path, err);
        if (count == 0)
            break;
        *got += (size_t)count;
    }
    return WC_OK;
}

static enum wc_status
rewind_codec(struct wal_file *file, struct wc_error *err)
{
    if (file->state)
        file->codec->end(file->state);
    file->state = file->codec->start();
    file->damage = NULL;
    file->unused_input = (struct wc_bytes){file->input, 0};
    file->input_offset = 0;
    file->output_offset = 0;
    return file->state ? WC_OK : wc_fail(err, WC_FAILED, "no memory to expand %s", file->path);
}

static enum wc_status
expand(struct wal_file *file, uint8_t *into, size_t len, size_t *got, struct wc_error *err)
{
    for (*got = 0; *got < len && !file->damage;) {
        if (file->unused_input.len == 0) {
            file->unused_input.ptr = file->input;
            WC_TRY(read_stored(file, file->input_offset, file->input, INPUT_SIZE,
                               &file->unused_input.len, err));
            file->input_offset += file->unused_input.len;
        }
        struct step step = {file->unused_input.ptr, file->unused_input.len, NULL, len - *got};
        step.out = into + *got;
        file->damage = file->codec->run(file->state, &step);
        file->unused_input = wc_bytes_after(file->unused_input, step.in_len);
        file->output_offset += step.out_len;
        *got += step.out_len;
        if (step.in_len == 0 && step.out_len == 0)
            break;
    }
    if (*got == 0 && file->damage)
        return wc_fail(err, WC_CORRUPT, "it does not decompress (%s)", file->damage);
    return WC_OK;
}

enum wc_status
wal_file_read(struct wal_file *file, uint64_t offset, uint8_t *into, size_t len, size_t *got,
              struct wc_error *err)
{
    if (!file->codec)
        return read_stored(file, offset, into, len, got, err);

    if (!file->state || offset < file->output_offset)
        WC_TRY(rewind_codec(file, err));
    while (file->output_offset < offset) {
        uint8_t skipped[32 * 1024];
        WC_TRY(
            expand(file, skipped, WC_MIN(sizeof skipped, offset - file->output_offset), got, err));
        if (*got == 0)
            return WC_OK;
    }
    return expand(file, into, len, got, err);
}

const char *
wal_file_path(const struct wal_file *file)
{
    return file->path;
}

bool
wal_file_is_partial(const struct wal_file *file)
{
    return file->partial;
}

bool
wal_file_is_fresh(const struct wal_file *file)
{
    struct stat facts;
    struct timespec now;
    if (fstat(file->fd, &facts) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
        return false;
    int64_t age_ms = ((int64_t)now.tv_sec - facts.st_mtim.tv_sec) * 1000 +
                     (now.tv_nsec - facts.st_mtim.tv_nsec) / 1000000;
    return llabs(age_ms) < FRESH_MS;
}

bool
wal_file_is_suffix(const char *text, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(text, wal_file_suffixes[i]) == 0)
            return true;
    return false;
}

enum wc_status
wal_dirs_walk(const struct string_list *dirs, wal_name_fn visit, void *context,
              struct wc_error *err)
{
    enum wc_status status = WC_CONTINUE;
    for (size_t i = 0; i < dirs->count && status == WC_CONTINUE; i++) {
        DIR *listing = opendir(dirs->items[i]);
        if (!listing) {
            fail_access(dirs->items[i], err);
            return err->status = WC_FAILED;
        }
        const struct dirent *entry;
        while (status == WC_CONTINUE && (entry = readdir(listing)))
            status = visit(context, dirs->items[i], entry->d_name, err);
        closedir(listing);
    }
    return status;
}
