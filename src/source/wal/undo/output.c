/* Counts each transaction's changes, and keeps the statements until they can be printed reversed.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/report.h"
#include "internal.h"
#include "walfmt/value.h"

enum { PIECE_SIZE = 4 << 20 };

struct table_count {
    uint32_t table;
    char *name;
    uint64_t changes[CHANGE_SCHEMA + 1];
};

void
note_once(struct string_list *list, char *text)
{
    /* The same problem comes for row after row. */
    bool is_last = list->count > 0 && strcmp(list->items[list->count - 1], text) == 0;
    if (!is_last && !string_list_has(list, text))
        string_list_add(list, text);
    free(text);
}

static void
count_change(struct undo_output *output, const struct entry *entry, struct wc_bytes name)
{
    struct table_count *counts = (void *)output->counts.ptr;
    size_t count = output->counts.len / sizeof *counts;
    while (count > 0 && counts[count - 1].table != entry->table)
        count--;
    if (count > 0) {
        counts[count - 1].changes[entry->op]++;
        return;
    }
    struct table_count first = {.table = entry->table,
                                .name = wc_format("%.*s", (int)name.len, name.ptr)};
    first.changes[entry->op] = 1;
    wc_buf_put(&output->counts, &first, sizeof first);
    if (!output->lists)
        note_once(&output->tables, wc_format("%u", entry->table));
}

static void
forget_counts(struct undo_output *output)
{
    struct table_count *counts = (void *)output->counts.ptr;
    for (size_t i = 0; i < output->counts.len / sizeof *counts; i++)
        free(counts[i].name);
    output->counts.len = 0;
}

static void
put_summary(const struct undo_output *output, const struct transaction *transaction,
            struct wc_buf *out)
{
    static const char *const words[] = {[CHANGE_INSERT] = "inserted",
                                        [CHANGE_UPDATE] = "updated",
                                        [CHANGE_DELETE] = "deleted",
                                        [CHANGE_TRUNCATE] = "TRUNCATE",
                                        [CHANGE_SCHEMA] = "DDL"};
    const struct table_count *counts = (const void *)output->counts.ptr;
    struct wc_buf line = {0};
    wf_rfc3339_print(transaction->time, &line);
    wc_buf_printf(&line, "  xid %u  lsn " LSN_FMT " ", transaction->xid,
                  LSN_ARGS(transaction->lsn));
    for (size_t i = 0; i < output->counts.len / sizeof *counts; i++) {
        const char *joint = ":";
        wc_buf_printf(&line, "%s %s", i ? ";" : "", counts[i].name);
        for (enum change_op op = CHANGE_INSERT; op <= CHANGE_SCHEMA; op++) {
            if (counts[i].changes[op] == 0)
                continue;
            if (op <= CHANGE_DELETE)
                wc_buf_printf(&line, "%s %" PRIu64 " %s", joint, counts[i].changes[op], words[op]);
            else
                wc_buf_printf(&line, "%s %s", joint, words[op]);
            joint = ",";
        }
    }
    report_line(out, "%s%s", output->lists ? "" : "-- ", wc_buf_text(&line));
    wc_buf_free(&line);
}

static enum wc_status
keep_line(struct undo_output *output, struct wc_bytes line, struct wc_error *err)
{
    wc_buf_put(&output->lines, line.ptr, line.len);
    field_put_u64(&output->lines, line.len);
    if (output->lines.len < PIECE_SIZE)
        return WC_OK;
    WC_TRY(spill_file_append(&output->earlier_lines, wc_buf_bytes(&output->lines), err));
    field_put_u64(&output->piece_ends, output->earlier_lines.size);
    output->lines.len = 0;
    return WC_OK;
}

static enum wc_status
end_transaction(struct undo_output *output, const struct transaction *transaction,
                struct wc_error *err)
{
    struct wc_buf summary = {0};
    if (output->counts.len == 0)
        return WC_OK;
    wc_buf_puts(&summary, output->lists ? "" : "\n");
    put_summary(output, transaction, &summary);
    forget_counts(output);
    output->transactions++;
    enum wc_status status = WC_OK;
    if (output->lists)
        report_print(&summary);
    else
        status = keep_line(output, wc_buf_bytes(&summary), err);
    wc_buf_free(&summary);
    return status;
}

static enum wc_status
take_entry(struct undo_output *output, struct wc_bytes bytes, struct wc_error *err)
{
    struct entry entry;
    memcpy(&entry, bytes.ptr, sizeof entry);
    struct fields fields = {.rest = wc_bytes_after(bytes, sizeof entry)};
    struct wc_bytes name = field_take(&fields);
    if (entry.type == ENTRY_COMMIT)
        return end_transaction(output, &entry.transaction, err);
    if (entry.type == ENTRY_ROW || entry.op > CHANGE_DELETE)
        count_change(output, &entry, name);
    if (output->lists)
        return WC_OK;
    if (entry.type == ENTRY_ROW)
        return keep_line(output, fields.rest, err);
    if (output->problems.count < MOST_PROBLEMS)
        note_once(&output->problems,
                  wc_format("transaction %u, table %.*s: %.*s", entry.transaction.xid,
                            (int)name.len, name.ptr, (int)fields.rest.len, fields.rest.ptr));
    return WC_OK;
}

static enum wc_status
write_entries(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    for (struct fields fields = {.rest = bytes}; fields_remain(&fields);)
        WC_TRY(take_entry((struct undo_output *)sink, field_take(&fields), err));
    return WC_OK;
}

void
output_start(struct undo_output *output, bool lists, const char *spill_dir)
{
    *output = (struct undo_output){
        .sink = {.write = write_entries},
        .lists = lists,
        .earlier_lines = {.dir = spill_dir, .fail = spill_fail_transaction},
    };
}

static void
print_piece(const struct wc_buf *lines)
{
    for (size_t end = lines->len; end > 0;) {
        size_t len = wc_load_u64(lines->ptr + end - sizeof(uint64_t));
        end -= len + sizeof(uint64_t);
        fwrite(lines->ptr + end, 1, len, stdout);
    }
}

enum wc_status
output_print_reversed(struct undo_output *output, struct wc_error *err)
{
    struct wc_buf *lines = &output->lines;
    const uint64_t *ends = (const void *)output->piece_ends.ptr;
    print_piece(lines);
    for (size_t i = output->piece_ends.len / sizeof *ends; i-- > 0;) {
        uint64_t start = i > 0 ? ends[i - 1] : 0;
        lines->len = 0;
        WC_TRY(spill_file_read(&output->earlier_lines, start,
                               wc_buf_reserve(lines, ends[i] - start), ends[i] - start, err));
        lines->len = ends[i] - start;
        print_piece(lines);
    }
    return WC_OK;
}

void
output_release(struct undo_output *output)
{
    forget_counts(output);
    wc_buf_free(&output->counts);
    wc_buf_free(&output->lines);
    wc_buf_free(&output->piece_ends);
    spill_file_close(&output->earlier_lines);
    string_list_free(&output->problems);
    string_list_free(&output->tables);
}
