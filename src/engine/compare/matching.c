/* Rows beyond the memory limit are partitioned by key into files, which are matched in turn. */
#include "matching.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/spill.h"
#include "walfmt/crc.h"

/* The first scan's buckets have used the hash's lower half. */
enum { PART_BITS = 4, PARTS = 1 << PART_BITS, FIRST_SHIFT = 16, LAST_SHIFT = 28 };

enum { PART_BUFFER = 8 << 10 };

/* The head of a spilled row. */
struct counted {
    int64_t surplus; /* of the source's over the target's */
    size_t key_len;
    size_t fields_len;
    size_t len;
};

struct unmatched {
    struct counted counted;
    UT_hash_handle hh;
    uint8_t bytes[];
};

struct matching {
    struct row_comparison *comparison;
    unsigned shift;
    struct unmatched *rows;
    size_t size;
    bool has_spilled;
    struct spill_queue parts[PARTS];
};

enum wc_status
compare_fail_on_disk(enum spill_step step, const char *dir, const char *reason,
                     struct wc_error *err)
{
    (void)step;
    return wc_fail(err, WC_FAILED,
                   "cannot keep differing rows in %s: %s; make room, or choose another --work-dir",
                   dir, reason);
}

struct matching *
matching_new(struct row_comparison *comparison)
{
    struct matching *matching = wc_alloc(sizeof *matching);
    matching->comparison = comparison;
    matching->shift = FIRST_SHIFT;
    for (size_t i = 0; i < PARTS; i++)
        matching->parts[i] =
            spill_queue_make(comparison->work_dir, PART_BUFFER, compare_fail_on_disk);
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
        spill_queue_free(&matching->parts[i]);
    free(matching);
}

static enum wc_status
spill(struct matching *matching, struct wc_error *err)
{
    matching->has_spilled = true;
    for (const struct unmatched *row = matching->rows; row; row = row->hh.next) {
        uint32_t hash = wf_crc(0, (struct wc_bytes){row->bytes, row->counted.key_len});
        struct wc_bytes head = {(const uint8_t *)&row->counted, sizeof row->counted};
        WC_TRY(spill_queue_add(&matching->parts[(hash >> matching->shift) % PARTS], head,
                               (struct wc_bytes){row->bytes, row->counted.len}, err));
    }
    for (size_t i = 0; i < PARTS; i++)
        WC_TRY(spill_queue_flush(&matching->parts[i], err));
    forget_rows(matching);
    return WC_OK;
}

static enum wc_status
add(struct matching *matching, struct counted counted, const uint8_t *bytes, struct wc_error *err)
{
    struct unmatched *row;
    HASH_FIND(hh, matching->rows, bytes, counted.fields_len, row);
    if (row) {
        int64_t surplus = row->counted.surplus + counted.surplus;
        /* The line must be that of the side which has more. */
        if (surplus != 0 && (surplus > 0) == (row->counted.surplus > 0)) {
            row->counted.surplus = surplus;
            return WC_OK;
        }
        counted.surplus = surplus;
        HASH_DELETE(hh, matching->rows, row);
        matching->size -= sizeof *row + row->counted.len;
        free(row);
    }
    if (counted.surplus == 0)
        return WC_OK;
    row = wc_alloc(sizeof *row + counted.len);
    row->counted = counted;
    if (counted.len > 0)
        memcpy(row->bytes, bytes, counted.len);
    HASH_ADD_KEYPTR(hh, matching->rows, row->bytes, counted.fields_len, row);
    matching->size += sizeof *row + counted.len;
    bool is_full = matching->size > matching->comparison->memory_limit;
    return is_full && matching->shift <= LAST_SHIFT ? spill(matching, err) : WC_OK;
}

enum wc_status
matching_add(struct matching *matching, enum side side, struct wc_bytes row, size_t key_len,
             size_t fields_len, struct wc_error *err)
{
    return add(matching, (struct counted){side == SOURCE ? 1 : -1, key_len, fields_len, row.len},
               row.ptr, err);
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

static struct compared_row
row_of(const struct unmatched *row)
{
    struct wc_bytes all = {row->bytes, row->counted.len};
    return (struct compared_row){{all.ptr, row->counted.fields_len},
                                 wc_bytes_after(all, row->counted.fields_len)};
}

static enum wc_status
hand_over(struct row_comparison *comparison, const struct unmatched *source,
          const struct unmatched *target, uint64_t count, struct wc_error *err)
{
    struct compared_row rows[SIDES];
    if (source)
        rows[SOURCE] = row_of(source);
    if (target)
        rows[TARGET] = row_of(target);
    comparison->differences += count;
    return comparison->take_difference(comparison->context, source ? &rows[SOURCE] : NULL,
                                       target ? &rows[TARGET] : NULL, count, err);
}

static enum wc_status
hand_over_all(struct matching *matching, struct wc_error *err)
{
    HASH_SORT(matching->rows, source_first_by_key);
    for (struct unmatched *row = matching->rows; row; row = row->hh.next) {
        struct unmatched *next = row->hh.next;
        int64_t *surplus = &row->counted.surplus;
        if (*surplus > 0 && next && next->counted.surplus < 0 && compare_keys(row, next) == 0) {
            WC_TRY(hand_over(matching->comparison, row, next, 1, err));
            --*surplus;
            next->counted.surplus++;
        }
        if (*surplus != 0)
            WC_TRY(hand_over(matching->comparison, *surplus > 0 ? row : NULL,
                             *surplus > 0 ? NULL : row, (uint64_t)llabs(*surplus), err));
    }
    return WC_OK;
}

static enum wc_status
add_spilled(void *matching, struct wc_bytes record, struct wc_error *err)
{
    struct counted counted;
    memcpy(&counted, record.ptr, sizeof counted);
    return add(matching, counted, record.ptr + sizeof counted, err);
}

static enum wc_status
match_part(const struct matching *whole, const struct spill_queue *part, struct wc_error *err)
{
    struct matching *matching = matching_new(whole->comparison);
    matching->shift = whole->shift + PART_BITS;
    enum wc_status status = spill_queue_each(part, add_spilled, matching, err);
    if (status == WC_OK)
        status = matching_finish(matching, err);
    matching_free(matching);
    return status;
}

enum wc_status
matching_finish(struct matching *matching, struct wc_error *err)
{
    if (!matching->has_spilled)
        return hand_over_all(matching, err);
    WC_TRY(spill(matching, err));
    for (size_t i = 0; i < PARTS; i++)
        WC_TRY(match_part(matching, &matching->parts[i], err));
    return WC_OK;
}
