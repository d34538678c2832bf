/* Past its share of the memory limit, the rows are dealt by key into files, to be matched in turn.
 */
#include "matching.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#include "base/files.h"
#include "walfmt/crc.h"

/* The first scan's buckets have used the hash's lower half. */
enum { PART_BITS = 4, PARTS = 1 << PART_BITS, FIRST_SHIFT = 16, LAST_SHIFT = 28 };

/* As it is in a file, before its bytes. */
struct counted {
    int64_t surplus; /* of the source's over the target's */
    size_t key_len;
    size_t len;
};

struct unmatched {
    struct counted counted;
    UT_hash_handle hh;
    uint8_t bytes[];
};

struct matching {
    struct comparison *comparison;
    unsigned shift;
    struct unmatched *rows;
    size_t size;
    FILE *parts[PARTS];
};

struct matching *
matching_new(struct comparison *comparison)
{
    struct matching *matching = wc_alloc(sizeof *matching);
    matching->comparison = comparison;
    matching->shift = FIRST_SHIFT;
    return matching;
}

static void
forget_rows(struct matching *matching)
{
    struct unmatched *row = matching->rows;
    HASH_CLEAR(hh, matching->rows);
    for (struct unmatched *next; row; row = next) {
        next = row->hh.next;
        free(row);
    }
    matching->size = 0;
}

void
matching_free(struct matching *matching)
{
    forget_rows(matching);
    for (size_t i = 0; i < PARTS; i++)
        if (matching->parts[i])
            fclose(matching->parts[i]);
    free(matching);
}

static enum wc_status
fail_on_disk(const struct matching *matching, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "cannot keep differing rows in %s: %s; make room, or choose another --work-dir",
                   matching->comparison->settings->work_dir, strerror(errno));
}

static enum wc_status
open_part(const struct matching *matching, FILE **out, struct wc_error *err)
{
    const char *directory = matching->comparison->settings->work_dir;
    int fd = file_make_dirs(directory) ? file_open_nameless(directory) : -1;
    if (fd >= 0 && (*out = fdopen(fd, "w+")))
        return WC_OK;
    fail_on_disk(matching, err);
    if (fd >= 0)
        close(fd);
    return err->status;
}

static enum wc_status
spill(struct matching *matching, struct wc_error *err)
{
    for (size_t i = 0; i < PARTS; i++)
        if (!matching->parts[i])
            WC_TRY(open_part(matching, &matching->parts[i], err));
    for (const struct unmatched *row = matching->rows; row; row = row->hh.next) {
        uint32_t hash = wf_crc(0, (struct wc_bytes){row->bytes, row->counted.key_len});
        FILE *part = matching->parts[(hash >> matching->shift) % PARTS];
        if (fwrite(&row->counted, sizeof row->counted, 1, part) != 1 ||
            fwrite(row->bytes, 1, row->counted.len, part) != row->counted.len)
            return fail_on_disk(matching, err);
    }
    forget_rows(matching);
    return WC_OK;
}

static enum wc_status
add(struct matching *matching, struct counted counted, const uint8_t *bytes, struct wc_error *err)
{
    const struct settings *settings = matching->comparison->settings;
    struct unmatched *row;
    HASH_FIND(hh, matching->rows, bytes, counted.len, row);
    if (row && (row->counted.surplus += counted.surplus) == 0) {
        HASH_DELETE(hh, matching->rows, row);
        matching->size -= sizeof *row + counted.len;
        free(row);
    }
    if (row)
        return WC_OK;
    row = wc_alloc(sizeof *row + counted.len);
    row->counted = counted;
    if (counted.len > 0)
        memcpy(row->bytes, bytes, counted.len);
    HASH_ADD_KEYPTR(hh, matching->rows, row->bytes, counted.len, row);
    matching->size += sizeof *row + counted.len;
    size_t share = (size_t)(settings->memory_limit / settings->copy.verify_concurrency);
    return matching->size > share && matching->shift <= LAST_SHIFT ? spill(matching, err) : WC_OK;
}

enum wc_status
matching_add(struct matching *matching, enum side side, struct wc_bytes row, size_t key_len,
             struct wc_error *err)
{
    return add(matching, (struct counted){side == SOURCE ? 1 : -1, key_len, row.len}, row.ptr, err);
}

static int
compare_keys(const struct unmatched *a, const struct unmatched *b)
{
    if (a->counted.key_len != b->counted.key_len)
        return a->counted.key_len < b->counted.key_len ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->counted.key_len);
}

static int
source_first_by_key(const struct unmatched *a, const struct unmatched *b)
{
    int order = compare_keys(a, b);
    return order ? order : (a->counted.surplus < 0) - (b->counted.surplus < 0);
}

static void
report_rows(struct matching *matching)
{
    HASH_SORT(matching->rows, source_first_by_key);
    for (struct unmatched *row = matching->rows; row; row = row->hh.next) {
        struct unmatched *next = row->hh.next;
        struct wc_bytes bytes = {row->bytes, row->counted.len};
        if (row->counted.surplus > 0 && next && next->counted.surplus < 0 &&
            compare_keys(row, next) == 0) {
            report_differing_row(matching->comparison,
                                 (struct wc_bytes[]){bytes, {next->bytes, next->counted.len}});
            row->counted.surplus--;
            next->counted.surplus++;
        }
        if (row->counted.surplus != 0)
            report_row_only_on(matching->comparison, row->counted.surplus > 0 ? SOURCE : TARGET,
                               bytes, (uint64_t)llabs(row->counted.surplus));
    }
}

static enum wc_status
match_part(const struct matching *whole, FILE *part, struct wc_error *err)
{
    if (fseek(part, 0, SEEK_SET) != 0)
        return fail_on_disk(whole, err);
    struct matching *matching = matching_new(whole->comparison);
    struct wc_buf bytes = {0};
    struct counted counted;
    enum wc_status status = WC_OK;
    matching->shift = whole->shift + PART_BITS;
    while (status == WC_OK && fread(&counted, sizeof counted, 1, part) == 1)
        status = fread(wc_buf_reserve(&bytes, counted.len), 1, counted.len, part) == counted.len
                     ? add(matching, counted, bytes.ptr, err)
                     : fail_on_disk(whole, err);
    if (status == WC_OK)
        status = ferror(part) ? fail_on_disk(whole, err) : matching_finish(matching, err);
    wc_buf_free(&bytes);
    matching_free(matching);
    return status;
}

enum wc_status
matching_finish(struct matching *matching, struct wc_error *err)
{
    if (!matching->parts[0]) {
        report_rows(matching);
        return WC_OK;
    }
    WC_TRY(spill(matching, err));
    for (size_t i = 0; i < PARTS; i++)
        WC_TRY(match_part(matching, matching->parts[i], err));
    return WC_OK;
}
