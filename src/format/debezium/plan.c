/* Decides, once for each shape, what its Debezium events have. */
#include <stdlib.h>

#include "debezium.h"
#include "format/message.h"
#include "model/definition.h"

/* The primary key, or else a unique index: as places in the shape's columns. */
static void
put_key_places(const struct shape *shape, struct wc_buf *out)
{
    wc_buf_put(out, shape->def.primary, shape->def.primary_count * sizeof *shape->def.primary);
    for (size_t place = 1; shape->def.primary_count == 0; place++) {
        uint16_t i = 0;
        while (i < shape->def.column_count &&
               !(shape->columns[i].details && shape->columns[i].details->unique_place == place))
            i++;
        if (i == shape->def.column_count)
            break;
        wc_buf_put(out, &i, sizeof i);
    }
    if (out->len == 0 && shape->def.key_is_unique)
        wc_buf_put(out, shape->def.key, shape->def.key_count * sizeof *shape->def.key);
}

/* The two are one pointer where the source's text needs no conversion. */
static void
put_name(struct wc_buf *out, const char *name, const char *utf8_name)
{
    debezium_put_string(out, wc_bytes_of(name), name == utf8_name);
}

static void
prepare_column(const struct format_choice *choice, struct column *column, bool in_key,
               bool is_excluded)
{
    struct column_plan plan = {
        .mapping = debezium_map(choice, column),
        /* Debezium reads neither NOT NULL nor the default of an excluded column. A key shows that.
         */
        .is_optional = is_excluded || (!column->def->not_null &&
                                       !(column->details && column->details->domain_not_null)),
        .is_excluded = is_excluded,
        /* pgoutput does not send it. */
        .only_in_snapshot = column->def->generated && !column->def->native_type && !in_key,
    };
    /* Without all of its columns a key would stand for other rows too. */
    if (plan.mapping.kind == AS_NOTHING && in_key)
        plan.mapping = (struct mapping){.kind = AS_STRING};
    if (plan.mapping.kind == AS_NOTHING && !is_excluded)
        return;

    struct wc_buf *label = &column->label;
    pieces_start(label, &plan, sizeof plan);
    if (is_excluded && !in_key)
        return;
    struct wc_buf rooms[CONVERTING_ROOMS] = {0};
    struct converting converting = {.mapping = &plan.mapping, .rooms = rooms, .out = label};
    put_name(label, column->def->name, column->utf8_name);
    wc_buf_putc(label, ':');
    piece_end(label, COLUMN_NAME);
    if (!is_excluded)
        debezium_put_default(column, &converting);
    piece_end(label, COLUMN_DEFAULT);

    if (piece(label, COLUMN_DEFAULT).len > 0 &&
        (!plan.is_optional || choice->options[NULL_AS_DEFAULT]))
        debezium_put_default(column, &converting);
    else if (plan.is_optional)
        PUT_LITERAL(label, "null");
    else
        debezium_put_zero(&converting);
    piece_end(label, COLUMN_NULL);
    debezium_put_placeholder(choice->texts[PLACEHOLDER], &converting);
    piece_end(label, COLUMN_UNCHANGED);
    for (size_t i = 0; i < CONVERTING_ROOMS; i++)
        wc_buf_free(&rooms[i]);
}

static bool
identity_has_key(const struct shape *shape, struct wc_bytes key)
{
    struct wc_bytes identity = {(const uint8_t *)shape->def.key,
                                shape->def.key_count * sizeof *shape->def.key};
    for (size_t at = 0; at < key.len && shape->def.identity != IDENTITY_FULL;
         at += sizeof(uint16_t))
        if (!has_place(identity, wc_load_u16(key.ptr + at)))
            return false;
    return true;
}

static void
put_schemas(const struct format_choice *choice, struct shape *shape, const char *topic,
            struct wc_bytes key, bool differs_in_snapshot)
{
    struct wc_buf *label = &shape->label;
    if (choice->options[KEY_SCHEMAS])
        debezium_put_key_schema(shape, topic, key, label);
    piece_end(label, TABLE_KEY_SCHEMA);
    if (choice->options[VALUE_SCHEMAS])
        debezium_put_value_schema(shape, topic, false, label);
    piece_end(label, TABLE_VALUE_SCHEMA);
    if (choice->options[VALUE_SCHEMAS] && differs_in_snapshot)
        debezium_put_value_schema(shape, topic, true, label);
    piece_end(label, TABLE_SNAPSHOT_SCHEMA);
}

void
debezium_prepare(const struct format_choice *choice, struct shape *shape)
{
    struct wc_buf key = {0};
    debezium_put_chosen_key(choice, shape, &key);
    struct table_plan plan = {.has_chosen_key = key.len > 0};
    if (!plan.has_chosen_key)
        put_key_places(shape, &key);
    plan.identity_has_key = identity_has_key(shape, wc_buf_bytes(&key));
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct column *column = &shape->columns[i];
        if (column->has_values)
            prepare_column(choice, column, has_place(wc_buf_bytes(&key), i),
                           debezium_excludes(choice, shape, column));
        plan.differs_in_snapshot |= debezium_shows(column, true) != debezium_shows(column, false);
    }

    struct wc_buf *label = &shape->label;
    struct wc_buf topic = {0};
    message_put_topic(choice, shape, &topic);
    pieces_start(label, &plan, sizeof plan);
    wc_buf_put(label, key.ptr, key.len);
    piece_end(label, TABLE_KEY);
    wc_buf_put(label, topic.ptr, topic.len);
    piece_end(label, TABLE_TOPIC);
    PUT_LITERAL(label, ",\"schema\":");
    put_name(label, shape->def.schema, shape->utf8_schema);
    PUT_LITERAL(label, ",\"table\":");
    put_name(label, shape->def.name, shape->utf8_name);
    piece_end(label, TABLE_NAMES);
    put_schemas(choice, shape, wc_buf_text(&topic), wc_buf_bytes(&key), plan.differs_in_snapshot);
    wc_buf_free(&topic);
    wc_buf_free(&key);
}

void
debezium_warn_of_columns(const struct shape *shape)
{
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        char *warning = NULL;
        if (column->has_values && !column->label.ptr)
            warning = wc_format("column %s is left out, since Debezium has no form for type %s; "
                                "-o include.unknown.datatypes=true or --format json may have it",
                                column->quoted_name, column->def->type_name);
        else if (debezium_shows(column, true) && column->details && column->details->gap)
            warning = wc_format("a column goes without a default, since %s", column->details->gap);
        if (warning)
            warn_once(shape, warning);
        free(warning);
    }
}
