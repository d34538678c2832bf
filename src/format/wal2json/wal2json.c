/* The output of the wal2json plugin: what its two formats have in common. */
#include "wal2json.h"
#include "walfmt/type_oids.h"

struct table_plan {
    unsigned ops;
    const struct column *untold; /* the options ask for a detail of it that is not known */
};

static bool
shows_domain_base(const struct format_choice *choice, const struct column *column)
{
    return choice->options[INCLUDE_DOMAIN_DATA_TYPE] && choice->options[INCLUDE_TYPES] &&
           column->details && column->details->domain_base;
}

static bool
shows_typname(const struct format_choice *choice)
{
    return is_format_1(choice) && choice->options[INCLUDE_TYPES] &&
           !choice->options[INCLUDE_TYPMOD];
}

uint32_t
wal2json_type_oid(const struct format_choice *choice, const struct column *column)
{
    return is_format_1(choice) && shows_domain_base(choice, column)
               ? column->details->domain_base_oid
               : column->def->type_oid;
}

const char *
wal2json_type_name(const struct format_choice *choice, const struct column *column)
{
    const struct column_details *details = column->details;
    if (!details)
        return column->def->type;
    if (shows_domain_base(choice, column))
        return shows_typname(choice) ? details->domain_base_typname : details->domain_base;
    return shows_typname(choice) ? details->typname : details->full_type;
}

void
wal2json_put_type(const char *name, struct wc_buf *out)
{
    /* The plugin takes an identifier's quotes for those of a string. */
    if (name[0] == '"' && name[strlen(name) - 1] != ']')
        wc_buf_puts(out, name);
    else
        wf_json_put_string(out, wc_bytes_of(name));
}

void
wal2json_put_default(const struct column *column, struct wc_buf *out)
{
    /* The plugin escapes nothing in it. */
    if (column->details && column->details->default_text)
        wc_buf_printf(out, "\"%s\"", column->details->default_text);
    else
        PUT_LITERAL(out, "null");
}

void
wal2json_put_content(const struct change *message, struct wc_buf *out)
{
    /* The plugin takes it for a C string. */
    struct wc_bytes content = message->content;
    content.len = content.len ? strnlen((const char *)content.ptr, content.len) : 0;
    wf_json_put_string(out, content);
}

/* The plugin goes by the type's OID, so a domain over integer is a string. */
static enum style
style_of(const struct format_choice *choice, const struct column *column)
{
    uint32_t oid = wal2json_type_oid(choice, column);
    if (oid == BOOL_OID)
        return BOOLEAN;
    if (oid == BYTEA_OID)
        return BYTES;
    if (is_number_oid(oid) && !choice->options[NUMBERS_AS_STRINGS])
        return NUMBER;
    return text_class(column) > WF_TEXT_VERBATIM ? PLAIN_STRING : STRING;
}

/* The option that cannot be served for the column; else -1. */
static int
unserved_option(const struct format_choice *choice, const struct column *column)
{
    const bool *options = choice->options;
    const struct column_details *details = column->details;
    if (options[INCLUDE_DEFAULT] && (!details || details->gap))
        return INCLUDE_DEFAULT;
    if (options[INCLUDE_DOMAIN_DATA_TYPE] && options[INCLUDE_TYPES] &&
        column->def->type_oid != column->type->oid && !(details && details->domain_base))
        return INCLUDE_DOMAIN_DATA_TYPE;
    return shows_typname(choice) && !details ? INCLUDE_TYPMOD : -1;
}

static bool
is_among(size_t column, const uint16_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

bool
wal2json_in_primary_key(const struct shape *shape, size_t place)
{
    const struct column *column = &shape->columns[place];
    return !column->is_dropped && is_among(place, shape->def.primary, shape->def.primary_count) &&
           !(column->details && column->details->in_deferrable_primary);
}

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    struct table_plan plan = {.ops = wal2json_table_ops(choice, shape)};
    bool is_keyed = shape->def.identity != IDENTITY_FULL && shape->def.key_count > 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        struct column *column = &shape->columns[i];
        if (column->is_dropped)
            continue;
        struct column_plan own = {!is_keyed || is_among(i, shape->def.key, shape->def.key_count)};
        column->style = style_of(choice, column);
        pieces_start(&column->label, &own, sizeof own);
        version_of(choice)->label_column(choice, column);
        if (!plan.untold && unserved_option(choice, column) >= 0)
            plan.untold = column;
    }
    pieces_start(&shape->label, &plan, sizeof plan);
    version_of(choice)->label_table(choice, shape);
}

static enum wc_status
refuse_option(struct encoder *encoder, const struct column *column)
{
    int option = unserved_option(&encoder->choice, column);
    wc_fail(encoder->printer.err, WC_UNSUPPORTED,
            "-o %s%s cannot be served, since %s; run without it",
            encoder->choice.format->options[option].name, option == INCLUDE_TYPMOD ? "=0" : "",
            column->details ? column->details->gap : "this source has no catalog");
    return fail_in_column(encoder, column);
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    const struct table_plan *plan = plan_of(&shape->label);
    if (!(plan->ops & 1U << change->op))
        return WC_OK;
    if (WC_UNLIKELY(plan->untold))
        return refuse_option(encoder, plan->untold);
    if (change->op != CHANGE_INSERT && !change->old_row && shape->def.key_count == 0) {
        if (is_first_time(&shape->label, WARN_IDENTITY))
            warn_once(shape,
                      "it has no replica identity, so as in wal2json its updates and deletes "
                      "are left out; give it a primary key or REPLICA IDENTITY FULL");
        return WC_OK;
    }
    return version_of(&encoder->choice)->put_row_change(encoder, change, out);
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct wal2json_version *version = version_of(&encoder->choice);
    if (WC_UNLIKELY(change->transaction.origin) &&
        !wal2json_passes_origin(&encoder->choice, change->transaction.origin))
        return WC_OK;
    switch (change->op) {
    case CHANGE_BEGIN:
        version->put_begin(encoder, change, out);
        return WC_OK;
    case CHANGE_COMMIT:
        version->put_commit(encoder, change, out);
        return WC_OK;
    case CHANGE_TRUNCATE:
        for (size_t i = 0; i < change->shape_count; i++) {
            const struct table_plan *plan = plan_of(&change->shapes[i]->label);
            if (plan->ops & 1U << CHANGE_TRUNCATE)
                version->put_truncate(encoder, change, change->shapes[i], out);
        }
        return WC_OK;
    case CHANGE_MESSAGE:
        if (wal2json_passes_prefix(&encoder->choice, change->prefix))
            version->put_message(encoder, change, out);
        return WC_OK;
    case CHANGE_SCHEMA:
        return WC_OK;
    default:
        return put_row_change(encoder, change, out);
    }
}

const struct format wal2json_format = {
    .name = "wal2json",
    .options =
        {
            [FORMAT_VERSION] = {"format-version", .fallback_text = "2"},
            [INCLUDE_TRANSACTION] = {"include-transaction", true}, /* format 1 ignores it */
            [INCLUDE_XIDS] = {"include-xids", false},
            [INCLUDE_TIMESTAMP] = {"include-timestamp", false},
            [INCLUDE_ORIGIN] = {"include-origin", false},
            [INCLUDE_LSN] = {"include-lsn", false},
            [INCLUDE_SCHEMAS] = {"include-schemas", true},
            [INCLUDE_TYPES] = {"include-types", true},
            [INCLUDE_TYPMOD] = {"include-typmod", true}, /* format 2 ignores it */
            [INCLUDE_TYPE_OIDS] = {"include-type-oids", false},
            [INCLUDE_DOMAIN_DATA_TYPE] = {"include-domain-data-type", false},
            [INCLUDE_COLUMN_POSITIONS] = {"include-column-positions", false},
            [INCLUDE_NOT_NULL] = {"include-not-null", false},
            [INCLUDE_DEFAULT] = {"include-default", false},
            [INCLUDE_PK] = {"include-pk", false},
            [NUMBERS_AS_STRINGS] = {"numeric-data-types-as-string", false},
            [PRETTY_PRINT] = {"pretty-print", false},
            [WRITE_IN_CHUNKS] = {"write-in-chunks", false},
            [ACTIONS] = {"actions", .fallback_text = "insert,update,delete,truncate"},
            [ADD_TABLES] = {"add-tables", .fallback_text = "*.*"},
            [FILTER_TABLES] = {"filter-tables", .fallback_text = ""},
            [FILTER_ORIGINS] = {"filter-origins", .fallback_text = ""},
            [ADD_PREFIXES] = {"add-msg-prefixes", .fallback_text = ""},
            [FILTER_PREFIXES] = {"filter-msg-prefixes", .fallback_text = ""},
        },
    .follows_plugin = true,
    .truncates_parents = true,
    .shows_details = true,
    .check = wal2json_check,
    .prepare = prepare,
    .put = put,
};
