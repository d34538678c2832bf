/* Prints what verify finds, as text or as lines of JSON. From any thread. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/entries.h"
#include "base/report.h"
#include "comparison.h"

enum { SHOWN_BYTES = 200 };

static void
open_finding(struct wc_buf *out, const char *message, const char *schema, const char *name)
{
    json_open(out, NULL, '{');
    json_text(out, "message", message);
    json_text(out, "table_schema", schema);
    json_text(out, "table_name", name);
}

/* Adds the text of a finding that has no figures, and prints it. */
static void
print_finding(const struct settings *settings, const char *message, const char *schema,
              const char *name, const char *detail)
{
    struct wc_buf out = {0};
    if (settings->json) {
        open_finding(&out, message, schema, name);
        if (detail)
            json_text(&out, "detail", detail);
        json_close(&out, '}');
    } else {
        report_line(&out, "%s.%s: %s%s%s", schema, name, message, detail ? ": " : "",
                    detail ? detail : "");
    }
    report_print(&out);
}

void
report_table_only_on(const struct settings *settings, enum side side, const char *schema,
                     const char *name)
{
    print_finding(settings, side == SOURCE ? "missing table" : "extra table", schema, name, NULL);
}

void
report_extra_column(const struct comparison *comparison, const char *column)
{
    if (!comparison->is_silent && !comparison->is_quiet)
        print_finding(comparison->settings, "extra column", comparison->table->schema,
                      comparison->table->name, column);
}

static void
print_remark(const struct settings *settings, const char *message, const char *key,
             const char *what)
{
    struct wc_buf out = {0};
    if (settings->json) {
        json_open(&out, NULL, '{');
        json_text(&out, "message", message);
        json_text(&out, key, what);
        json_close(&out, '}');
    } else {
        report_line(&out, "%s: %s", message, what);
    }
    report_print(&out);
}

void
report_object(const struct settings *settings, enum schema_finding finding, const char *what)
{
    static const char *const messages[] = {"missing object", "differing object",
                                           "off while changes flow", "extra object", "left out"};
    print_remark(settings, messages[finding], "object", what);
}

void
report_broken_key(const struct settings *settings, const char *what)
{
    print_remark(settings, "broken foreign key", "object", what);
}

void
report_repair(const struct settings *settings, const char *what)
{
    print_remark(settings, "repaired", "detail", what);
}

void
report_definition(struct comparison *comparison, const char *format, ...)
{
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    comparison->definitions++;
    if (!comparison->is_silent)
        print_finding(comparison->settings, "differing definition", comparison->table->schema,
                      comparison->table->name, detail);
}

static void
put_value(const struct comparison *comparison, size_t pair, struct wc_bytes field,
          struct wc_buf *out)
{
    const char *name =
        comparison->defs[SOURCE]->columns[comparison->pairs.items[pair].at[SOURCE]].name;
    char *text = field.len == 0
                     ? NULL
                     : wc_format("%.*s%s", (int)WC_MIN(field.len - 1, SHOWN_BYTES), field.ptr + 1,
                                 field.len - 1 > SHOWN_BYTES ? "..." : "");
    if (!comparison->settings->json)
        wc_buf_printf(out, text ? " %s='%s'" : " %s=%s", name, text ? text : "NULL");
    else if (text)
        json_string(out, name, text);
    else
        json_null(out, name);
    free(text);
}

/* Appends the columns from first up to end, except those that are equal in other. */
static void
put_values(const struct comparison *comparison, const char *label, struct wc_bytes row,
           const struct wc_bytes *other, size_t first, size_t end, struct wc_buf *out)
{
    struct fields fields = {.rest = row};
    struct fields others = {.rest = other ? *other : row};
    if (comparison->settings->json)
        json_open(out, label, '{');
    else
        wc_buf_printf(out, "%s%s", out->len ? "; " : "", label);
    for (size_t i = 0; i < end; i++) {
        struct wc_bytes field = field_take(&fields);
        bool same = wc_bytes_equal(field, field_take(&others));
        if (i >= first && !(other && same))
            put_value(comparison, i, field, out);
    }
    if (comparison->settings->json)
        json_close(out, '}');
}

static bool
begin_row(struct comparison *comparison, const char *message, struct wc_bytes row,
          struct wc_buf *out)
{
    if (comparison->named++ >= (uint64_t)comparison->settings->copy.max_differences)
        return false;
    if (comparison->settings->json)
        open_finding(out, message, comparison->table->schema, comparison->table->name);
    size_t keys = comparison->pairs.key_count;
    put_values(comparison, keys ? "key" : "row", row, NULL, 0,
               keys ? keys : comparison->pairs.count, out);
    return true;
}

static void
end_row(const struct comparison *comparison, const char *message, struct wc_buf *out)
{
    if (comparison->settings->json) {
        json_close(out, '}');
        report_print(out);
        return;
    }
    print_finding(comparison->settings, message, comparison->table->schema, comparison->table->name,
                  wc_buf_text(out));
    wc_buf_free(out);
}

void
report_row_only_on(struct comparison *comparison, enum side side, struct wc_bytes row,
                   uint64_t count)
{
    const char *message = side == SOURCE ? "missing row" : "extra row";
    struct wc_buf out = {0};
    *(side == SOURCE ? &comparison->missing : &comparison->extra) += count;
    if (!begin_row(comparison, message, row, &out))
        return;
    if (comparison->settings->json)
        json_count(&out, "count", (int64_t)count);
    else if (count > 1)
        wc_buf_printf(&out, "; %" PRIu64 " times", count);
    end_row(comparison, message, &out);
}

void
report_differing_row(struct comparison *comparison, const struct wc_bytes rows[SIDES])
{
    static const char message[] = "differing row";
    struct wc_buf out = {0};
    comparison->differing++;
    if (!begin_row(comparison, message, rows[SOURCE], &out))
        return;
    for (enum side side = SOURCE; side < SIDES; side++)
        put_values(comparison, side == SOURCE ? "source" : "target", rows[side], &rows[!side],
                   comparison->pairs.key_count, comparison->pairs.count, &out);
    end_row(comparison, message, &out);
}

void
report_table_summary(const struct comparison *comparison)
{
    struct wc_buf out = {0};
    if (comparison->settings->json) {
        open_finding(&out, "table compared", comparison->table->schema, comparison->table->name);
        json_count(&out, "source_rows", (int64_t)comparison->rows[SOURCE]);
        json_count(&out, "target_rows", (int64_t)comparison->rows[TARGET]);
        json_count(&out, "missing", (int64_t)comparison->missing);
        json_count(&out, "extra", (int64_t)comparison->extra);
        json_count(&out, "differing", (int64_t)comparison->differing);
        json_close(&out, '}');
    } else if (comparison->named == 0) {
        report_line(&out, "%s.%s: %" PRIu64 " row%s, the same on both sides",
                    comparison->table->schema, comparison->table->name, comparison->rows[SOURCE],
                    comparison->rows[SOURCE] == 1 ? "" : "s");
    } else {
        report_line(&out,
                    "%s.%s: of %" PRIu64 " rows, %" PRIu64 " missing, %" PRIu64 " differing, and "
                    "%" PRIu64 " extra",
                    comparison->table->schema, comparison->table->name, comparison->rows[SOURCE],
                    comparison->missing, comparison->differing, comparison->extra);
    }
    report_print(&out);
}

void
report_verdict(const struct settings *settings, size_t tables, size_t differing, size_t objects)
{
    struct wc_buf out = {0};
    if (settings->json) {
        json_open(&out, NULL, '{');
        json_text(&out, "message", "verification complete");
        json_count(&out, "tables", (int64_t)tables);
        json_count(&out, "differing_tables", (int64_t)differing);
        json_count(&out, "differing_objects", (int64_t)objects);
        json_close(&out, '}');
    } else if (objects > 0) {
        report_line(&out, "verification complete: %zu of %zu tables differ, and %zu other object%s",
                    differing, tables, objects, objects == 1 ? "" : "s");
    } else if (differing == 0) {
        report_line(&out, "verification complete: no difference in %zu table%s", tables,
                    tables == 1 ? "" : "s");
    } else {
        report_line(&out, "verification complete: %zu of %zu tables differ", differing, tables);
    }
    report_print(&out);
}
