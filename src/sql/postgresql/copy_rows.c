/*
 * Inserts rows with COPY. Its binary format spares the server most of the parsing, and is used for
 * many rows whose every value binary.h can encode.
 */
#include <endian.h>
#include <stdlib.h>

#include "base/text.h"
#include "binary.h"
#include "model/copy_text.h"
#include "write.h"

/* With fewer rows than these, the further round trips cost more than they save. */
enum { COPY_FROM_ROWS = 32, BINARY_FROM_ROWS = 1000 };

/* The signature, no flags and no extension. */
static const char BINARY_HEADER[19] = "PGCOPY\n\377\r\n";

struct copy {
    const struct binding *binding;
    struct db *db;
    binary_encoder *encoders; /* by bound column; NULL once the rows go as text */
    uint16_t written_count;
    struct wc_buf piece;
};

bool
postgresql_copy_suits(const struct binding *binding, const struct write *write)
{
    bool suits = write->op == WRITE_INSERT && !write->unless_there && binding->takes_copy &&
                 write->count >= COPY_FROM_ROWS;
    for (size_t i = 0; i < binding->column_count && suits; i++)
        suits =
            binding_gives(&binding->columns[i], write->changes) == binding->columns[i].is_written;
    return suits;
}

static void
choose_text(struct copy *copy)
{
    free(copy->encoders);
    copy->encoders = NULL;
}

/*
 * A column may have got another type since it was bound, which would take the same bytes for
 * another value. So the server is asked again, which keeps the types until the transaction ends.
 */
static enum wc_status
confirm_types(struct copy *copy, struct wc_error *err)
{
    const struct binding *binding = copy->binding;
    struct wc_buf *sql = &copy->db->sql;
    sql->len = 0;
    for (size_t i = 0; i < binding->column_count; i++)
        wc_buf_printf(sql, "%s%s", i > 0 ? ", " : "SELECT ", binding->columns[i].quoted);
    wc_buf_printf(sql, " FROM %s", binding->quoted);
    PGresult *columns = NULL;
    WC_TRY(postgresql_describe_query(copy->db, &columns, err));
    for (size_t i = 0; i < binding->column_count; i++)
        if (PQftype(columns, (int)i) != binding->columns[i].target->base.oid)
            choose_text(copy);
    PQclear(columns);
    return WC_OK;
}

static enum wc_status
choose_format(struct copy *copy, size_t row_count, struct wc_error *err)
{
    const struct binding *binding = copy->binding;
    PGconn *conn = copy->db->pg->conn;
    /* Before version 10, a server could be built to keep times as floats. */
    if (row_count < BINARY_FROM_ROWS || PQtransactionStatus(conn) != PQTRANS_INTRANS ||
        !has_prefix(PQparameterStatus(conn, "integer_datetimes"), "on"))
        return WC_OK;
    copy->encoders = wc_alloc(binding->column_count * sizeof *copy->encoders);
    for (size_t i = 0; i < binding->column_count; i++) {
        copy->written_count += binding->columns[i].is_written;
        copy->encoders[i] = binary_encoder_for(binding->columns[i].target->family);
        if (!copy->encoders[i]) {
            choose_text(copy);
            return WC_OK;
        }
    }
    return confirm_types(copy, err);
}

static enum wc_status
put_line(struct copy *copy, const struct wf_datum *row, struct wc_error *err)
{
    for (size_t i = 0, put = 0; i < copy->binding->column_count; i++) {
        const struct bound_column *column = &copy->binding->columns[i];
        if (!column->is_written)
            continue;
        struct wf_datum value = row[column->index];
        WC_TRY(postgresql_store(copy->binding, copy->db, column, &value, err));
        if (put++ > 0)
            wc_buf_putc(&copy->piece, '\t');
        copy_text_put_value(&copy->piece, &value);
    }
    wc_buf_putc(&copy->piece, '\n');
    return WC_OK;
}

/* The number of fields, then each after its length. WC_AGAIN if a value must go as text. */
static enum wc_status
put_tuple(struct copy *copy, const struct wf_datum *row, struct wc_error *err)
{
    struct wc_buf *out = &copy->piece;
    wc_buf_put(out, &(uint16_t){htobe16(copy->written_count)}, sizeof(uint16_t));
    for (size_t i = 0; i < copy->binding->column_count; i++) {
        const struct bound_column *column = &copy->binding->columns[i];
        if (!column->is_written)
            continue;
        struct wf_datum value = row[column->index];
        WC_TRY(postgresql_store(copy->binding, copy->db, column, &value, err));
        uint32_t len = UINT32_MAX;
        wc_buf_put(out, &len, sizeof len);
        if (value.form == WF_NULL)
            continue;
        size_t start = out->len;
        /* A huge value meets the server's limits as text, however many rows come with it. */
        if (value.bytes.len > STATEMENT_BYTES || !copy->encoders[i](value.bytes, out))
            return WC_AGAIN;
        len = htobe32((uint32_t)(out->len - start));
        memcpy(out->ptr + start - sizeof len, &len, sizeof len);
    }
    return WC_OK;
}

/* Takes the first of the rows, and says how many. */
static enum wc_status
fill_piece(struct copy *copy, const struct row_change *changes, size_t count, size_t *taken,
           struct wc_error *err)
{
    copy->piece.len = 0;
    if (copy->encoders)
        wc_buf_put(&copy->piece, BINARY_HEADER, sizeof BINARY_HEADER);
    for (*taken = 0; copy->piece.len < STATEMENT_BYTES && *taken < count; ++*taken)
        WC_TRY((copy->encoders ? put_tuple : put_line)(copy, changes[*taken].new_row, err));
    if (copy->encoders)
        wc_buf_put(&copy->piece, &(uint16_t){UINT16_MAX}, sizeof(uint16_t));
    return WC_OK;
}

/* Each piece is checked before its COPY starts, so a refused value leaves no COPY open. */
static enum wc_status
copy_pieces(struct copy *copy, const struct write *write, size_t *matched, struct wc_error *err)
{
    WC_TRY(choose_format(copy, write->count, err));
    for (size_t done = 0, taken; done < write->count; done += taken) {
        const struct row_change *rest = write->changes + done;
        enum wc_status status = fill_piece(copy, rest, write->count - done, &taken, err);
        if (status == WC_AGAIN) {
            choose_text(copy);
            status = fill_piece(copy, rest, write->count - done, &taken, err);
        }
        WC_TRY(status);
        WC_TRY(postgresql_copy_begin(copy->binding, copy->db,
                                     copy->encoders ? COPY_BINARY : COPY_TEXT, err));
        WC_TRY(postgresql_copy_put(copy->db, wc_buf_bytes(&copy->piece), err));
        WC_TRY(postgresql_copy_end(copy->db, matched, err));
    }
    return WC_OK;
}

enum wc_status
postgresql_copy_rows(const struct binding *binding, struct db *db, const struct write *write,
                     size_t *matched, struct wc_error *err)
{
    struct copy copy = {binding, .db = db};
    enum wc_status status = copy_pieces(&copy, write, matched, err);
    free(copy.encoders);
    wc_buf_free(&copy.piece);
    return status;
}
