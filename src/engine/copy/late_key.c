/* An index is built much faster from a full table than row by row, so a new table's key comes last.
 */
#include <stdlib.h>

#include "pass.h"
#include "sql/names.h"

/* A partition has its parent's key, and a deferrable one identifies no row. */
static bool
has_plain_key(const struct db *db, const struct table_def *def)
{
    return db_dialect(db)->loads_in_bulk && !def->parent_name &&
           def->identity == IDENTITY_DEFAULT && def->primary_count > 0 &&
           def->key_count == def->primary_count;
}

static void
put_alter(const struct db *db, const struct table_def *target, struct wc_buf *sql)
{
    wc_buf_puts(sql, "ALTER TABLE ");
    dialect_put_table(db_dialect(db), target->schema, target->name, sql);
}

enum wc_status
late_key_postpone(struct db *db, struct work *work, struct wc_error *err)
{
    const struct table_def *target = binding_target(work->binding);
    if (work->table->shards == 1 || !has_plain_key(db, work->table->def))
        return WC_OK;
    char *name = NULL;
    struct wc_buf sql = {0};
    wc_buf_printf(&sql, "SELECT conname FROM pg_constraint WHERE conrelid = %u AND contype = 'p'",
                  target->oid);
    enum wc_status status = db_query_value(db, wc_buf_text(&sql), NULL, &name, err);
    if (status == WC_OK && name) {
        sql.len = 0;
        put_alter(db, target, &sql);
        wc_buf_puts(&sql, " DROP CONSTRAINT ");
        dialect_put_name(db_dialect(db), name, &sql);
        /*
         * A transaction carries the route's mark, which keeps a node in the other direction from
         * copying this DDL back.
         */
        status = db_begin(db, err);
        if (status == WC_OK)
            status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
        if (status == WC_OK)
            status = db_commit(db, err);
        work->lacks_key = true;
    }
    wc_buf_free(&sql);
    free(name);
    return status;
}

void
late_key_recall(const struct db *db, struct work *work)
{
    work->lacks_key =
        has_plain_key(db, work->table->def) && binding_target(work->binding)->primary_count == 0;
}

enum wc_status
late_key_add(struct db *db, const struct work *work, struct wc_error *err)
{
    const struct table_def *def = work->table->def;
    if (!work->lacks_key)
        return WC_OK;
    struct wc_buf sql = {0};
    put_alter(db, binding_target(work->binding), &sql);
    for (size_t i = 0; i < def->primary_count; i++) {
        wc_buf_puts(&sql, i == 0 ? " ADD PRIMARY KEY (" : ", ");
        const struct table_def *target = binding_target(work->binding);
        const struct column_def *column = &def->columns[def->primary[i]];
        int at = column_for(db_dialect(db), def, column, target);
        dialect_put_name(db_dialect(db), at < 0 ? column->name : target->columns[at].name, &sql);
    }
    wc_buf_putc(&sql, ')');
    enum wc_status status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    wc_buf_free(&sql);
    return status;
}
