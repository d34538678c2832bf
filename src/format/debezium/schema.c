/* Schemas, as Kafka Connect's JSON converter writes them before each payload. */
#include "debezium.h"

/* clang-format off */
#define SNAPSHOT_FIELD \
    "{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Enum\",\"version\":1," \
    "\"parameters\":{\"allowed\":\"true,first,first_in_data_collection,last_in_data_collection," \
    "last,false,incremental\"},\"default\":\"false\",\"field\":\"snapshot\"}"

#define SOURCE_AND_TRANSACTION \
    "{\"type\":" STRUCT( \
        FIELD("string", false, "version") "," FIELD("string", false, "connector") "," \
        FIELD("string", false, "name") "," FIELD("int64", false, "ts_ms") "," SNAPSHOT_FIELD "," \
        FIELD("string", false, "db") "," FIELD("string", true, "sequence") "," \
        FIELD("int64", true, "ts_us") "," FIELD("int64", true, "ts_ns") "," \
        FIELD("string", false, "schema") "," FIELD("string", false, "table") "," \
        FIELD("int64", true, "txId") "," FIELD("int64", true, "lsn") "," \
        FIELD("int64", true, "xmin") "," FIELD("string", true, "origin") "," \
        FIELD("int64", true, "origin_lsn")) \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql.Source\",\"version\":1," \
    "\"field\":\"source\"},{\"type\":" STRUCT( \
        FIELD("string", false, "id") "," FIELD("int64", false, "total_order") "," \
        FIELD("int64", false, "data_collection_order")) \
    ",\"optional\":true,\"name\":\"event.block\",\"version\":1,\"field\":\"transaction\"}"

#define CONNECTOR_NAME(name) \
    ",\"optional\":false,\"name\":\"io.debezium.connector.postgresql." name "\",\"version\":1"

const char debezium_message_key_schema[] =
    "{\"schema\":{\"type\":" STRUCT(FIELD("string", true, "prefix")) CONNECTOR_NAME("MessageKey")
    "},\"payload\":";

const char debezium_message_value_schema[] =
    "{\"schema\":{\"type\":" STRUCT(
        FIELD("string", false, "op") "," FIELD("int64", true, "ts_ms") "," SOURCE_AND_TRANSACTION
        ",{\"type\":" STRUCT(FIELD("string", true, "prefix") "," FIELD("bytes", true, "content"))
        CONNECTOR_NAME("Message") ",\"field\":\"message\"}")
    CONNECTOR_NAME("MessageValue") "},\"payload\":";

static const char envelope_fields[] =
    SOURCE_AND_TRANSACTION "," FIELD("string", false, "op") "," FIELD("int64", true, "ts_ms") ","
    FIELD("int64", true, "ts_us") "," FIELD("int64", true, "ts_ns");
/* clang-format on */

static void
put_labels(const struct column *column, struct wc_buf *out)
{
    struct wc_buf joined = {0};
    const struct wf_type *type = column->type->element ? column->type->element : column->type;
    if (column->details && column->details->labels)
        wc_buf_puts(&joined, column->details->labels);
    for (size_t i = 0; !column->details && i < type->label_count; i++)
        wc_buf_printf(&joined, "%s%s", i ? "," : "", type->labels[i].text);
    debezium_put_string(out, wc_bytes_of(wc_buf_text(&joined)), false);
    wc_buf_free(&joined);
}

static void
put_parameters(const struct column *column, const struct mapping *mapping, struct wc_buf *out)
{
    if (mapping->kind == AS_DECIMAL) {
        wc_buf_printf(out, ",\"parameters\":{\"scale\":\"%d\"", mapping->scale);
        if (mapping->precision >= 0)
            wc_buf_printf(out, ",\"connect.decimal.precision\":\"%d\"", mapping->precision);
        wc_buf_putc(out, '}');
    } else if (mapping->kind == AS_BITS) {
        wc_buf_printf(out, ",\"parameters\":{\"length\":\"%d\"}",
                      mapping->precision < 0 ? INT32_MAX : mapping->precision);
    } else if (mapping->kind == AS_ENUM) {
        PUT_LITERAL(out, ",\"parameters\":{\"allowed\":");
        put_labels(column, out);
        wc_buf_putc(out, '}');
    }
}

/* Leaves the object open. */
static void
put_type(const struct column *column, const struct mapping *mapping, bool is_optional,
         struct wc_buf *out)
{
    const struct kind_definition *kind = &debezium_kinds[mapping->kind];
    is_optional |= mapping->kind == AS_GEOMETRY; /* in Debezium, whatever the column is */
    wc_buf_printf(out, "{\"type\":%s,\"optional\":%s", kind->type, is_optional ? "true" : "false");
    if (kind->name)
        wc_buf_printf(out, ",\"name\":\"%s\",\"version\":1", kind->name);
    if (kind->doc)
        wc_buf_printf(out, ",\"doc\":\"%s\"", kind->doc);
    put_parameters(column, mapping, out);
}

static void
put_field(const struct column *column, struct wc_buf *out)
{
    const struct column_plan *plan = plan_of(&column->label);
    if (plan->mapping.is_array) {
        PUT_LITERAL(out, "{\"type\":\"array\",\"items\":");
        enum kind kind = plan->mapping.kind;
        put_type(column, &plan->mapping, kind != AS_ENUM && kind != AS_UNKNOWN, out);
        wc_buf_printf(out, "},\"optional\":%s", plan->is_optional ? "true" : "false");
    } else {
        put_type(column, &plan->mapping, plan->is_optional, out);
    }
    if (piece(&column->label, COLUMN_DEFAULT).len > 0) {
        PUT_LITERAL(out, ",\"default\":");
        put_piece(out, &column->label, COLUMN_DEFAULT);
    }
    PUT_LITERAL(out, ",\"field\":");
    put_piece(out, &column->label, COLUMN_NAME);
    out->len -= strlen(":");
    PUT_LITERAL(out, "},");
}

void
debezium_put_key_schema(const struct shape *shape, const char *topic, struct wc_bytes key,
                        struct wc_buf *out)
{
    PUT_LITERAL(out, "{\"schema\":{\"type\":\"struct\",\"fields\":[");
    for (size_t at = 0; at < key.len; at += sizeof(uint16_t))
        put_field(&shape->columns[wc_load_u16(key.ptr + at)], out);
    close_list(out, ']');
    wc_buf_printf(out, ",\"optional\":false,\"name\":\"%s.Key\"},\"payload\":", topic);
}

void
debezium_put_value_schema(const struct shape *shape, const char *topic, bool in_snapshot,
                          struct wc_buf *out)
{
    static const char *const rows[] = {"before", "after"};
    PUT_LITERAL(out, "{\"schema\":{\"type\":\"struct\",\"fields\":[");
    for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
        PUT_LITERAL(out, "{\"type\":\"struct\",\"fields\":[");
        for (size_t i = 0; i < shape->def.column_count; i++)
            if (debezium_shows(&shape->columns[i], in_snapshot))
                put_field(&shape->columns[i], out);
        close_list(out, ']');
        wc_buf_printf(out, ",\"optional\":true,\"name\":\"%s.Value\",\"field\":\"%s\"},", topic,
                      rows[row]);
    }
    wc_buf_printf(out,
                  "%s],\"optional\":false,\"name\":\"%s.Envelope\",\"version\":2},\"payload\":",
                  envelope_fields, topic);
}
