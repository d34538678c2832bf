/* SQLite's row in the table of engines: its types, values and statements. */
#include "dialect.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "sql/literal_write.h"
#include "sql/reading.h"
#include "walfmt/floats.h"

enum { MANTISSA_BITS = 53, LARGEST_SHIFT = 62, EXACT_DIGITS = 15, EXACT_POWER = 18 };

static void
put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
         struct wc_buf *out)
{
    static const char *const types[FAMILY_ARRAY + 1] = {
        [FAMILY_BOOL] = "BOOLEAN", [FAMILY_INT2] = "SMALLINT", [FAMILY_INT4] = "INTEGER",
        [FAMILY_INT8] = "INTEGER", [FAMILY_FLOAT4] = "REAL",   [FAMILY_FLOAT8] = "REAL",
        [FAMILY_BYTEA] = "BLOB",
    };
    (void)key_width;
    /* A double tells apart all numbers of 15 digits, and an integer holds those of 18. */
    if (column->family == FAMILY_NUMERIC && column->precision > 0 && column->scale >= 0 &&
        column->scale <= column->precision &&
        column->precision <= (column->scale == 0 ? EXACT_POWER : EXACT_DIGITS))
        wc_buf_printf(out, "NUMERIC(%d,%d)", column->precision, column->scale);
    else
        wc_buf_puts(out, types[column->family] ? types[column->family] : dialect->long_text_type);
}

/* SQLite has no escapes, and its shell drops a carriage return at a line's end. */
static void
put_string(struct wc_bytes text, struct wc_buf *out)
{
    static const char line_breakers[256] = {[0] = 1, ['\n'] = 1, ['\r'] = 1};
    if (!has_any_byte(text, line_breakers)) {
        put_quoted(text, '\'', NULL, out);
        return;
    }
    wc_buf_puts(out, "(CAST(X'");
    wc_buf_put_hex(out, text);
    wc_buf_puts(out, "' AS TEXT))");
}

/*
 * SQLite may read a decimal as a neighbour of the nearest double. Integers and a division are
 * exact, so a number is spelled with those: 1.25 as 125 / 100.0.
 */
static void
put_real(double value, struct wc_buf *out)
{
    if (isinf(value)) {
        wc_buf_puts(out, value < 0 ? "-9e999" : "9e999");
        return;
    }
    size_t start = out->len;
    wf_put_float8(out, value);
    struct decimal number;
    decimal_parse(wc_bytes_after(wc_buf_bytes(out), start), &number);
    long places = WC_MAX(-number.exponent, 0);
    number.exponent += places;
    int64_t whole;
    bool is_short = number.count + number.exponent <= EXACT_DIGITS && places <= EXACT_POWER &&
                    decimal_to_integer(&number, &whole);
    out->len = start;
    if (is_short) {
        wc_buf_put_int(out, whole);
        wc_buf_puts(out, places > 0 ? " / 1" : "");
        for (long i = 0; i < places; i++)
            wc_buf_putc(out, '0');
        wc_buf_puts(out, ".0");
        return;
    }
    int shift;
    wc_buf_put_int(out, (int64_t)ldexp(frexp(value, &shift), MANTISSA_BITS));
    wc_buf_puts(out, " * 1.0");
    shift -= MANTISSA_BITS;
    for (int left = abs(shift); left > 0; left -= LARGEST_SHIFT) {
        wc_buf_puts(out, shift < 0 ? " / " : " * ");
        wc_buf_put_uint(out, UINT64_C(1) << WC_MIN(left, LARGEST_SHIFT));
    }
}

/* SQLite allows no arithmetic in a default. These digits are far from any other double. */
static void
put_default_real(double value, struct wc_buf *out)
{
    if (isfinite(value))
        wc_buf_printf(out, "%.17e", value);
    else
        put_real(value, out);
}

/* A collation may ignore case and trailing spaces, so text is also compared exactly. */
static const char *
equality(const struct binding *binding, const struct bound_column *column, const struct cell *cell)
{
    (void)binding, (void)column;
    return cell->kind == CELL_TEXT ? "@ = ? AND @ COLLATE BINARY = ?" : "@ = ?";
}

/* SQLite has three names for a row's id, and a column may have taken any. */
static enum wc_status
row_id(const struct binding *binding, const char **out, struct wc_error *err)
{
    static const char *const names[] = {"rowid", "_rowid_", "oid"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        bool is_taken = false;
        for (size_t j = 0; j < binding->target->column_count; j++)
            is_taken |= strcasecmp(binding->target->columns[j].name, names[i]) == 0;
        *out = names[i];
        if (!is_taken)
            return WC_OK;
    }
    return wc_fail(err, WC_REJECTED,
                   "columns named rowid, _rowid_ and oid leave SQLite no way to tell rows apart; "
                   "rename one");
}

/* OR ABORT overrides a table that asks to replace or ignore rows. */
static const struct statement_syntax statements = {
    .insert = "INSERT OR ABORT INTO ",
    .update = "UPDATE OR ABORT ",
    .no_values = " DEFAULT VALUES",
    .is_null = "@ IS NULL",
    .equality = equality,
    .row_id = row_id,
};

/* SQLite keeps its log beside the file, so the directory must be writable too. */
static enum wc_status
check_access(struct db *db, const char *label, const char *uri, struct db_verdict *out,
             struct wc_error *err)
{
    (void)db, (void)label;
    const char *path = sqlite_path(uri);
    char *copy = wc_strdup(path);
    bool exists = access(path, F_OK) == 0;
    bool writable = access(dirname(copy), W_OK | X_OK) == 0 && (!exists || access(path, W_OK) == 0);
    free(copy);
    if (!writable)
        return wc_fail(
            err, WC_FAILED,
            "cannot write to %s and its directory; make it, or give this user the right to", path);
    out->summary = wc_format("SQLite file %s %s", path, exists ? "is writable" : "can be made");
    return WC_OK;
}

const struct dialect sqlite_dialect = {
    .id = "sqlite",
    .name = "SQLite",
    .schemes = {"sqlite:"},
#ifdef WITH_SQLITE
    .driver = &sqlite_driver,
#endif
    .ddl = &sqlite_ddl,
    .statements = &statements,
    .check_access = check_access,
    .is_file = true,
    .one_writer = true,
    .reading_sql = {"BEGIN", "SELECT count(*) FROM sqlite_master"},
    .ignores_case = true,
    .ignores_table_case = true,
    .put_name = put_in_backticks, /* it takes an unknown name in double quotes for a string */
    .transactional_ddl = true,
    .put_type = put_type,
    .set_type = sqlite_column_set_type,
    .store = sqlite_store,
    .put_string = put_string,
    .put_real = put_real,
    .put_default_real = put_default_real,
    .folded_text = "(CASE WHEN @ GLOB '*[^ -~]*' THEN '' ELSE lower(rtrim(@)) END)",
    .indexes_expressions = true,
    /* An INTEGER PRIMARY KEY is not among the indexes. */
    .index_columns_sql = "SELECT l.name, c.name, c.seqno FROM pragma_index_list($1) l,"
                         " pragma_index_info(l.name) c WHERE NOT l.partial UNION ALL"
                         " SELECT '', name, pk FROM pragma_table_info($1) WHERE pk ORDER BY 1, 3",
    .key_text_type = "TEXT",
    .long_text_type = "TEXT",
    .serial_key_type = "integer PRIMARY KEY AUTOINCREMENT",
    .dlq_tables_sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
                      " AND sql LIKE '%UNIQUE (new_key_digest, id)%'",
    .put_on_conflict = put_on_conflict,
    .script_session = "",
};
