#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/position.h"
#include "wal_file.h"

enum spool_state {
    SPOOL_UNWANTED,
    SPOOL_FILLING,
    SPOOL_FULL,
    SPOOL_UNWRITABLE,
    SPOOL_MISSING,
};

/* What the two threads share. The files hold the WAL from start to end. */
struct extent {
    enum spool_state state;
    unsigned epoch; /* counts the times that the reader has given up all of it */
    uint64_t start;
    uint64_t end;
    int write_errno;
};

struct spool {
    const char *dir;
    const struct timelines *history;
    uint32_t segment_size;
    uint64_t capacity;

    pthread_mutex_t lock;
    struct extent shared;

    /* The reader's. */
    struct wal_file *reading;
    uint64_t reading_segment;
    uint64_t last_unwritable; /* where writing failed before */

    /* The filler's. Files exist for the segments from first_file to before files_end. */
    unsigned files_epoch;
    uint64_t first_file;
    uint64_t files_end;
    int writing; /* the last of them */
};

static uint64_t
segment_of(const struct spool *spool, uint64_t lsn)
{
    return lsn - lsn % spool->segment_size;
}

static struct position_text
name_of(const struct spool *spool, uint64_t lsn)
{
    return segment_name(timeline_of_segment(spool->history, lsn, spool->segment_size), lsn,
                        spool->segment_size);
}

static char *
path_of(const struct spool *spool, uint64_t lsn)
{
    return wc_format("%s/%s", spool->dir, name_of(spool, lsn).text);
}

static enum wc_status
remove_leftover(void *context, const char *dir, const char *name, struct wc_error *err)
{
    (void)err;
    const struct spool *spool = context;
    uint32_t timeline;
    uint64_t lsn;
    if (segment_name_parse(name, spool->segment_size, &timeline, &lsn)) {
        char *path = wc_format("%s/%s", dir, name);
        unlink(path);
        free(path);
    }
    return WC_CONTINUE;
}

struct spool *
spool_new(const char *dir, int64_t size, uint32_t segment_size, const struct timelines *history)
{
    struct spool *spool = wc_alloc(sizeof *spool);
    *spool = (struct spool){
        .dir = dir,
        .history = history,
        .segment_size = segment_size,
        .capacity = (uint64_t)WC_MAX(size / segment_size, 2) * segment_size,
        .writing = -1,
    };
    pthread_mutex_init(&spool->lock, NULL);

    /* A killed run leaves files. If the directory is unusable, the first write will say so. */
    struct wc_error ignored;
    char *dirs[] = {(char *)dir};
    if (wal_dirs_walk(&(struct string_list){dirs, 1}, remove_leftover, spool, &ignored) ==
        WC_CONTINUE)
        chmod(dir, S_IRWXU);
    return spool;
}

static void
close_writing(struct spool *spool)
{
    if (spool->writing >= 0)
        close(spool->writing);
    spool->writing = -1;
}

static void
remove_files_before(struct spool *spool, uint64_t lsn)
{
    for (; spool->first_file < WC_MIN(lsn, spool->files_end);
         spool->first_file += spool->segment_size) {
        char *path = path_of(spool, spool->first_file);
        unlink(path);
        free(path);
    }
}

void
spool_free(struct spool *spool)
{
    wal_file_close(spool->reading);
    close_writing(spool);
    remove_files_before(spool, UINT64_MAX);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

static void
start_over(struct spool *spool, enum spool_state state, uint64_t lsn)
{
    spool->shared = (struct extent){state, spool->shared.epoch + 1, lsn, lsn, 0};
    wal_file_close(spool->reading);
    spool->reading = NULL;
}

bool
spool_release(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    bool was_wanted = spool->shared.state != SPOOL_UNWANTED;
    if (was_wanted)
        start_over(spool, SPOOL_UNWANTED, 0);
    pthread_mutex_unlock(&spool->lock);
    return was_wanted;
}

/* With the lock held, notes where the reader is. Returns whether the filler must be woken. */
static bool
follow_reader(struct spool *spool, const struct spool_request *request)
{
    struct extent *shared = &spool->shared;
    /* After a WAL switch the reader is ahead of the stream, by less than a segment. */
    uint64_t reach = shared->end + (shared->state == SPOOL_FILLING ? spool->segment_size : 0);
    bool outside =
        shared->state == SPOOL_UNWANTED || request->lsn < shared->start || request->lsn > reach;
    /* On a full disk, the room of what has been read may be enough to go on. */
    bool may_make_room = shared->state == SPOOL_UNWRITABLE && request->need > shared->end &&
                         shared->end != spool->last_unwritable;
    if (may_make_room)
        spool->last_unwritable = shared->end;
    if (outside || may_make_room) {
        start_over(spool, SPOOL_FILLING, request->lsn);
        return true;
    }

    uint64_t start = segment_of(spool, WC_MIN(request->lsn, shared->end));
    if (start <= shared->start)
        return false;
    shared->start = start;
    if (shared->state == SPOOL_FULL && shared->end - start <= spool->capacity / 2)
        shared->state = SPOOL_FILLING;
    return true;
}

static enum wc_status
read_file(struct spool *spool, struct spool_request *request, struct wc_error *err)
{
    uint64_t segment = segment_of(spool, request->lsn);
    if (!spool->reading || spool->reading_segment != segment) {
        wal_file_close(spool->reading);
        spool->reading = NULL;
        spool->reading_segment = segment;
        WC_TRY(wal_file_open(spool->dir, name_of(spool, segment).text, "", &spool->reading, err));
    }
    size_t len = request->end - request->lsn;
    size_t got;
    WC_TRY(wal_file_read(spool->reading, request->lsn - segment, request->into, len, &got, err));
    return got == len ? WC_OK : WC_MISSING;
}

enum wc_status
spool_read(struct spool *spool, struct spool_request *request, bool *news, struct wc_error *err)
{
    pthread_mutex_lock(&spool->lock);
    *news = follow_reader(spool, request);
    struct extent seen = spool->shared;
    pthread_mutex_unlock(&spool->lock);

    if (request->need <= seen.end) {
        request->end = WC_MIN(seen.end, request->limit);
        if (read_file(spool, request, err) == WC_OK)
            return WC_OK;
        return wc_fail(err, WC_RETRY,
                       "cannot read back %s/%s; leave the spool to walcap while it runs",
                       spool->dir, name_of(spool, request->lsn).text);
    }
    if (seen.state == SPOOL_MISSING)
        return wc_fail(err, WC_MISSING, "the source has already removed WAL segment %s",
                       name_of(spool, seen.end).text);
    if (seen.state == SPOOL_UNWRITABLE)
        return wc_fail(err, WC_FAILED,
                       "cannot write the spool in %s: %s; make room there, or give another "
                       "--work-dir",
                       spool->dir, strerror(seen.write_errno));
    return WC_AGAIN;
}

/* For the filler: the extent as it is now, with the files that the reader has given up removed. */
static struct extent
tidy(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct extent seen = spool->shared;
    pthread_mutex_unlock(&spool->lock);

    if (spool->files_epoch != seen.epoch) {
        close_writing(spool);
        remove_files_before(spool, UINT64_MAX);
        spool->files_epoch = seen.epoch;
        spool->first_file = spool->files_end = segment_of(spool, seen.start);
    }
    /* One is kept to be written over, which costs less than a new file. */
    if (seen.start > spool->segment_size)
        remove_files_before(spool, segment_of(spool, seen.start) - spool->segment_size);
    return seen;
}

uint64_t
spool_demand(struct spool *spool)
{
    struct extent seen = tidy(spool);
    return seen.state == SPOOL_FILLING ? seen.end : 0;
}

static void
add_file(struct spool *spool, uint64_t wanted_from)
{
    char *path = path_of(spool, spool->files_end);
    if (spool->first_file < segment_of(spool, wanted_from)) {
        char *spare = path_of(spool, spool->first_file);
        if (rename(spare, path) == 0)
            spool->first_file += spool->segment_size;
        free(spare);
    }
    close_writing(spool);
    spool->writing = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    spool->files_end += spool->segment_size;
    free(path);
}

/* Writes at the extent's end, and moves that or changes the state. */
static void
write_bytes(struct spool *spool, struct extent *extent, struct wc_bytes bytes)
{
    while (bytes.len > 0) {
        if (extent->end >= spool->files_end) {
            if (extent->end - segment_of(spool, extent->start) >= spool->capacity) {
                extent->state = SPOOL_FULL;
                return;
            }
            add_file(spool, extent->start);
        }
        size_t len = WC_MIN(bytes.len, spool->files_end - extent->end);
        off_t offset = (off_t)(extent->end % spool->segment_size);
        ssize_t written = spool->writing < 0 ? -1 : pwrite(spool->writing, bytes.ptr, len, offset);
        if (written <= 0) {
            extent->state = SPOOL_UNWRITABLE;
            extent->write_errno = errno;
            return;
        }
        extent->end += (uint64_t)written;
        bytes = wc_bytes_after(bytes, (size_t)written);
    }
}

static void
publish(struct spool *spool, const struct extent *extent)
{
    pthread_mutex_lock(&spool->lock);
    struct extent *shared = &spool->shared;
    if (shared->epoch == extent->epoch) {
        shared->end = extent->end;
        shared->write_errno = extent->write_errno;
        /* The reader may have made room meanwhile, and would not wake the filler a second time. */
        bool has_room = extent->state == SPOOL_FULL && shared->start != extent->start;
        shared->state = has_room ? SPOOL_FILLING : extent->state;
    }
    pthread_mutex_unlock(&spool->lock);
}

void
spool_append(struct spool *spool, uint64_t lsn, struct wc_bytes bytes)
{
    struct extent extent = tidy(spool);
    if (extent.state != SPOOL_FILLING || extent.end != lsn)
        return;
    write_bytes(spool, &extent, bytes);
    publish(spool, &extent);
}

void
spool_mark_missing(struct spool *spool, uint64_t lsn)
{
    struct extent extent = tidy(spool);
    if (extent.state != SPOOL_FILLING || extent.end != lsn)
        return;
    extent.state = SPOOL_MISSING;
    publish(spool, &extent);
}
