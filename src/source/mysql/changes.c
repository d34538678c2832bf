/* The schema changes and truncates that a group holds, from their statement until its end. */
#include "base/entries.h"
#include "reader.h"

static void
put_table(const struct reader *reader, const struct table_def *def, struct wc_buf *out)
{
    field_put_u32(out, def && upstream_captures(&reader->upstream, def->schema, def->name));
    size_t field = field_open(out);
    if (def)
        table_def_pack(def, out);
    field_close(out, field);
}

enum wc_status
changes_hold(struct reader *reader, enum change_op op, unsigned flags,
             const struct table_def *before, const struct table_def *after, struct wc_error *err)
{
    struct wc_buf body = {0};
    field_put_u32(&body, op);
    field_put_u32(&body, flags);
    put_table(reader, before, &body);
    put_table(reader, after, &body);
    reader->group.has_ddl = true;
    enum wc_status status =
        groups_hold(reader, &(struct event){.body = wc_buf_bytes(&body)}, NULL, err);
    wc_buf_free(&body);
    return status;
}

static struct table *
take_table(struct reader *reader, struct fields *in)
{
    bool captured = field_take_u32(in);
    struct wc_bytes packed = field_take(in);
    if (packed.len == 0)
        return NULL;
    struct table_def *def = table_def_unpack(packed);
    struct table *table = feed_table(reader->feed, def);
    table->captured = captured;
    table_def_free(def);
    return table;
}

enum wc_status
changes_deliver(struct reader *reader, struct wc_bytes held, struct wc_error *err)
{
    struct fields in = {.rest = held};
    struct table *tables[2];
    const struct shape *shapes[2];
    struct change change = {.op = (enum change_op)field_take_u32(&in), .shapes = shapes};
    change.flags = field_take_u32(&in);
    change.shape_count = change.op == CHANGE_SCHEMA ? 2 : 1;
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        tables[i] = take_table(reader, &in);
        shapes[i] = tables[i] ? &tables[i]->shape : NULL;
    }
    enum wc_status status = feed_change(reader->feed, &change, err);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        if (tables[i])
            table_release(tables[i]);
    return status;
}
