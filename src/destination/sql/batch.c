/* The file has chunks, each after its length. */
#include "batch.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"

enum wc_status
batch_spill(struct apply_batch *batch, const char *dir, struct wc_error *err)
{
    size_t len = batch->records.len;
    if (batch->file_size == 0)
        batch->file = file_open_nameless(dir);
    if (batch->file >= 0)
        batch->file_size += sizeof len + len;
    if (batch->file < 0 ||
        !file_write_all(batch->file, (struct wc_bytes){(uint8_t *)&len, sizeof len}) ||
        !file_write_all(batch->file, wc_buf_bytes(&batch->records)))
        return wc_fail(err, WC_FAILED,
                       "cannot keep a large transaction in %s: %s; free some room there, or give "
                       "another --work-dir",
                       dir, strerror(errno));
    batch->records.len = 0;
    if (len > 2 * CHUNK_SIZE)
        wc_buf_free(&batch->records);
    return WC_OK;
}

void
batch_retire(struct apply_batch *batch, struct apply_table *first)
{
    for (struct apply_table *next; first; first = next) {
        next = first->next;
        first->next = batch->retired;
        batch->retired = first;
    }
}

void
batch_absorb(struct apply_batch *batch, struct apply_batch *from)
{
    size_t count;
    const struct commit *commits = batch_commits(from, &count);
    for (size_t i = 0; i < count; i++) {
        struct commit commit = commits[i];
        commit.cursor_at += batch->cursors.len;
        commit.end += batch->record_count;
        wc_buf_put(&batch->commits, &commit, sizeof commit);
    }
    wc_buf_put(&batch->records, from->records.ptr, from->records.len);
    wc_buf_put(&batch->cursors, from->cursors.ptr, from->cursors.len);
    batch->record_count += from->record_count;
    batch->changes += from->changes;
    batch->exclusive |= from->exclusive;
    batch->mark = from->mark;
    batch_retire(batch, from->retired);

    from->records.len = from->commits.len = from->cursors.len = 0;
    *from = (struct apply_batch){
        .records = from->records, .commits = from->commits, .cursors = from->cursors};
}

void
batch_release(struct apply_batch *batch)
{
    if (batch->file_size > 0)
        close(batch->file);
    wc_buf_free(&batch->records);
    wc_buf_free(&batch->commits);
    wc_buf_free(&batch->cursors);
    apply_tables_free(batch->retired);
    *batch = (struct apply_batch){0};
}

static enum wc_status
read_file(struct batch_reader *reader, void *into, size_t len, struct wc_error *err)
{
    for (size_t done = 0; done < len;) {
        ssize_t got =
            pread(reader->batch->file, (uint8_t *)into + done, len - done, (off_t)reader->file_at);
        if (got <= 0)
            return wc_fail(err, WC_FAILED,
                           "cannot read a large transaction back from --work-dir: %s; start again, "
                           "and it is decoded anew",
                           got < 0 ? strerror(errno) : "the file is cut short");
        done += (size_t)got;
        reader->file_at += (size_t)got;
    }
    return WC_OK;
}

enum wc_status
batch_read(struct batch_reader *reader, struct items *out, struct wc_error *err)
{
    struct wc_bytes rest = wc_buf_bytes(&reader->batch->records);
    if (reader->read < reader->end && reader->file_at < reader->batch->file_size) {
        WC_TRY(read_file(reader, &rest.len, sizeof rest.len, err));
        rest.ptr = wc_buf_reserve(&reader->chunk, rest.len);
        WC_TRY(read_file(reader, reader->chunk.ptr, rest.len, err));
    }
    size_t count;
    const struct commit *commits = batch_commits(reader->batch, &count);
    reader->items.len = 0;
    for (; rest.len > 0 && reader->read < reader->end; reader->read++) {
        while (commits[reader->commit].end <= reader->read)
            reader->commit++;
        struct item item = {(const struct record *)(const void *)rest.ptr,
                            &commits[reader->commit]};
        wc_buf_put(&reader->items, &item, sizeof item);
        rest = wc_bytes_after(rest, item.record->size);
    }
    *out = items_in(&reader->items);
    return WC_OK;
}

void
batch_reader_release(struct batch_reader *reader)
{
    wc_buf_free(&reader->chunk);
    wc_buf_free(&reader->items);
}
