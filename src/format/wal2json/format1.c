/*
 * The plugin's format 1: a document for each transaction. It is written change by change, so no
 * transaction is held in memory. pretty-print's lines are the same with or without write-in-chunks.
 */
#include "wal2json.h"

enum { TABLE_NAMES = PIECE_PLAN + 1, TABLE_PK };

/* A row has a list of each of these pieces, and then one of its values. */
enum { NAMES = PIECE_PLAN + 1, TYPES, TYPE_OIDS, POSITIONS, OPTIONALS, DEFAULTS, VALUES };

static const struct {
    const char *of_columns;
    const char *of_keys; /* NULL if oldkeys lacks it */
    int option;
} lists[] = {
    [NAMES] = {"columnnames", "keynames", -1},
    [TYPES] = {"columntypes", "keytypes", INCLUDE_TYPES},
    [TYPE_OIDS] = {"columntypeoids", "keytypeoids", INCLUDE_TYPE_OIDS},
    [POSITIONS] = {"columnpositions", NULL, INCLUDE_COLUMN_POSITIONS},
    [OPTIONALS] = {"columnoptionals", NULL, INCLUDE_NOT_NULL},
    [DEFAULTS] = {"columndefaults", NULL, INCLUDE_DEFAULT},
    [VALUES] = {"columnvalues", "keyvalues", -1},
};

/* How far pretty-print indents. */
enum depth { IN_DOCUMENT = 1, IN_CHANGES, IN_CHANGE, IN_KEY };

struct writer {
    struct wc_buf *out;
    bool is_pretty;
    bool breaks_lines; /* after the begin and each change */
};

static struct writer
writer_for(const struct format_choice *choice, struct wc_buf *out)
{
    const bool *options = choice->options;
    return (struct writer){out, options[PRETTY_PRINT],
                           options[PRETTY_PRINT] || options[WRITE_IN_CHUNKS]};
}

static inline void
indent(struct writer writer, enum depth depth)
{
    if (writer.is_pretty)
        wc_buf_put(writer.out, "\t\t\t\t", depth);
}

static inline void
end_line(struct writer writer, const char *text)
{
    wc_buf_puts(writer.out, text);
    if (writer.is_pretty)
        wc_buf_putc(writer.out, '\n');
}

static inline void
start_member(struct writer writer, enum depth depth, const char *name)
{
    indent(writer, depth);
    wc_buf_putc(writer.out, '"');
    wc_buf_puts(writer.out, name);
    wc_buf_put(writer.out, "\": ", 2 + writer.is_pretty);
}

/* Comes before each element of a list. */
static inline void
separate(struct writer writer, bool *is_first)
{
    if (!*is_first)
        wc_buf_put(writer.out, ", ", 1 + writer.is_pretty);
    *is_first = false;
}

/* Whether output ends with a transaction's begin. All else ends with a brace. */
static bool
ends_with_begin(const struct wc_buf *output)
{
    size_t len = output->len - (output->len > 0 && output->ptr[output->len - 1] == '\n');
    return len > 0 && output->ptr[len - 1] == '[';
}

/* A batch's first change always gets a comma, which goes if the begin came just before. */
static void
join(struct wc_buf *output, bool *follows_begin)
{
    size_t at = 0;
    while (at < output->len && output->ptr[at] == '\t')
        at++;
    if (*follows_begin && at < output->len && output->ptr[at] == ',')
        memmove(output->ptr + at, output->ptr + at + 1, --output->len - at);
    *follows_begin = ends_with_begin(output);
}

static void
start_change(struct writer writer, bool is_first, const char *quoted_kind)
{
    indent(writer, IN_CHANGES);
    end_line(writer, is_first ? "{" : ",{");
    start_member(writer, IN_CHANGE, "kind");
    wc_buf_puts(writer.out, quoted_kind);
    end_line(writer, ",");
}

static void
end_change(struct writer writer)
{
    end_line(writer, "");
    indent(writer, IN_CHANGES);
    wc_buf_put(writer.out, "}\n", 1 + writer.breaks_lines);
}

static void
label_column(const struct format_choice *choice, struct column *column)
{
    struct wc_buf *label = &column->label;
    wf_json_put_string(label, wc_bytes_of(column->def->name));
    piece_end(label, NAMES);
    wal2json_put_type(wal2json_type_name(choice, column), label);
    piece_end(label, TYPES);
    wc_buf_put_uint(label, wal2json_type_oid(choice, column));
    piece_end(label, TYPE_OIDS);
    wc_buf_put_uint(label, column->def->number);
    piece_end(label, POSITIONS);
    wc_buf_puts(label, column->def->not_null ? "false" : "true");
    piece_end(label, OPTIONALS);
    wal2json_put_default(column, label);
    piece_end(label, DEFAULTS);
}

static void
put_primary_list(const struct format_choice *choice, const struct shape *shape, unsigned list,
                 struct writer writer)
{
    bool is_first = true;
    start_member(writer, IN_KEY, list == NAMES ? "pknames" : "pktypes");
    wc_buf_putc(writer.out, '[');
    for (size_t i = 0; i < shape->def.column_count; i++) {
        if (!wal2json_in_primary_key(shape, i) ||
            (list == TYPES && !choice->options[INCLUDE_TYPES]))
            continue;
        const char *type = wal2json_type_name(choice, &shape->columns[i]);
        separate(writer, &is_first);
        /* Here the plugin leaves even an array's quoted name as it is. */
        if (list == TYPES && type[0] == '"')
            wc_buf_puts(writer.out, type);
        else
            put_piece(writer.out, &shape->columns[i].label, list);
    }
    end_line(writer, list == NAMES ? "]," : "]");
}

static void
label_table(const struct format_choice *choice, struct shape *shape)
{
    struct writer writer = writer_for(choice, &shape->label);
    if (choice->options[INCLUDE_SCHEMAS]) {
        start_member(writer, IN_CHANGE, "schema");
        wf_json_put_string(writer.out, wc_bytes_of(shape->def.schema));
        end_line(writer, ",");
    }
    start_member(writer, IN_CHANGE, "table");
    wf_json_put_string(writer.out, wc_bytes_of(shape->def.name));
    piece_end(writer.out, TABLE_NAMES);

    /* As in the plugin's 2.5. Its 2.6 has the primary key under any replica identity. */
    if (choice->options[INCLUDE_PK] && shape->def.identity == IDENTITY_DEFAULT &&
        shape->def.primary_count > 0 && wal2json_in_primary_key(shape, shape->def.primary[0])) {
        end_line(writer, ",");
        start_member(writer, IN_CHANGE, "pk");
        end_line(writer, "{");
        put_primary_list(choice, shape, NAMES, writer);
        put_primary_list(choice, shape, TYPES, writer);
        indent(writer, IN_CHANGE);
        wc_buf_putc(writer.out, '}');
    }
    piece_end(writer.out, TABLE_PK);
}

static inline enum wc_status
put_elements(struct encoder *encoder, const struct shape *shape, const struct wf_datum *row,
             enum row_role role, unsigned list, struct writer writer)
{
    bool is_first = true;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (!is_in_row(column, &row[i], role) || (role != AS_NEW_ROW && is_null(column, &row[i])))
            continue;
        separate(writer, &is_first);
        if (list != VALUES)
            put_piece(writer.out, &column->label, list);
        else if (put_value(encoder, column, &row[i], writer.out) != WC_OK)
            return fail_in_column(encoder, column);
    }
    return WC_OK;
}

static enum wc_status
put_row(struct encoder *encoder, const struct shape *shape, const struct wf_datum *row,
        enum row_role role, struct writer writer)
{
    const bool *options = encoder->choice.options;
    for (unsigned list = NAMES; list <= VALUES; list++) {
        const char *name = role == AS_NEW_ROW ? lists[list].of_columns : lists[list].of_keys;
        if (!name || (lists[list].option >= 0 && !options[lists[list].option]))
            continue;
        if (list != NAMES)
            end_line(writer, ",");
        start_member(writer, role == AS_NEW_ROW ? IN_CHANGE : IN_KEY, name);
        wc_buf_putc(writer.out, '[');
        /* The plugin fills that list only along with the types. */
        if (list != OPTIONALS || options[INCLUDE_TYPES])
            WC_TRY(put_elements(encoder, shape, row, role, list, writer));
        wc_buf_putc(writer.out, ']');
    }
    return WC_OK;
}

static enum wc_status
put_row_change(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    static const char *const kinds[] = {[CHANGE_INSERT] = "\"insert\"",
                                        [CHANGE_UPDATE] = "\"update\"",
                                        [CHANGE_DELETE] = "\"delete\""};
    const struct shape *shape = change->shapes[0];
    struct writer writer = writer_for(&encoder->choice, out);
    start_change(writer, ends_with_begin(out), kinds[change->op]);
    put_piece(out, &shape->label, TABLE_NAMES);
    if (change->new_row) {
        end_line(writer, ",");
        WC_TRY(put_row(encoder, shape, change->new_row, AS_NEW_ROW, writer));
    }
    put_piece(out, &shape->label, TABLE_PK);
    if (identity_of(change)) {
        end_line(writer, ",");
        start_member(writer, IN_CHANGE, "oldkeys");
        end_line(writer, "{");
        WC_TRY(put_row(encoder, shape, identity_of(change), role_of_identity(change), writer));
        end_line(writer, "");
        indent(writer, IN_CHANGE);
        wc_buf_putc(out, '}');
    }
    end_change(writer);
    return WC_OK;
}

static void
start_changes(struct writer writer)
{
    start_member(writer, IN_DOCUMENT, "change");
    wc_buf_put(writer.out, "[\n", 1 + writer.breaks_lines);
}

static void
end_document(struct writer writer)
{
    indent(writer, IN_DOCUMENT);
    end_line(writer, "]");
    PUT_LITERAL(writer.out, "}\n");
}

static void
put_begin(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const bool *options = encoder->choice.options;
    struct writer writer = writer_for(&encoder->choice, out);
    end_line(writer, "{");
    if (options[INCLUDE_XIDS]) {
        start_member(writer, IN_DOCUMENT, "xid");
        wc_buf_put_uint(out, change->transaction.xid);
        end_line(writer, ",");
    }
    if (options[INCLUDE_LSN]) {
        start_member(writer, IN_DOCUMENT, "nextlsn");
        wc_buf_putc(out, '"');
        wc_buf_put_lsn(out, change->transaction.lsn);
        end_line(writer, "\",");
    }
    if (options[INCLUDE_TIMESTAMP]) {
        start_member(writer, IN_DOCUMENT, "timestamp");
        wc_buf_putc(out, '"');
        wf_timestamptz_print(change->transaction.time, out);
        end_line(writer, "\",");
    }
    if (options[INCLUDE_ORIGIN]) {
        start_member(writer, IN_DOCUMENT, "origin");
        wc_buf_put_uint(out, change->transaction.origin);
        end_line(writer, ",");
    }
    start_changes(writer);
}

static void
put_commit(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    if (!(change->flags & CHANGE_UNBRACKETED))
        end_document(writer_for(&encoder->choice, out));
}

static void
put_message(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct writer writer = writer_for(&encoder->choice, out);
    bool is_alone = change->transaction.xid == 0;
    if (is_alone) {
        writer.breaks_lines = writer.is_pretty;
        end_line(writer, "{");
        start_changes(writer);
    }
    start_change(writer, ends_with_begin(out), "\"message\"");
    start_member(writer, IN_CHANGE, "transactional");
    end_line(writer, is_alone ? "false," : "true,");
    start_member(writer, IN_CHANGE, "prefix");
    wf_json_put_string(out, change->prefix);
    end_line(writer, ",");
    start_member(writer, IN_CHANGE, "content");
    wal2json_put_content(change, out);
    end_change(writer);
    if (is_alone)
        end_document(writer);
}

static void
leave_out_truncate(struct encoder *encoder, const struct change *change, const struct shape *shape,
                   struct wc_buf *out)
{
    (void)encoder;
    (void)out;
    if (change->flags & CHANGE_SNAPSHOT)
        warn_once(shape, "it is copied again, and wal2json's format 1 cannot tell a reader to "
                         "empty it first; -o format-version=2 can");
    else if (is_first_time(&shape->label, WARN_TRUNCATE))
        warn_once(shape, "a TRUNCATE is left out, as in wal2json's format 1; "
                         "-o format-version=2 has it");
}

static struct line_marks
marks_for(const bool *options)
{
    if (options[PRETTY_PRINT])
        return (struct line_marks){"{\n", "}\n", "}\n", {"\t"}, true};
    const char *alone = "{\"change\":[{\"kind\":\"message\",\"transactional\":false";
    const char *begin = options[INCLUDE_XIDS]        ? "{\"xid\":"
                        : options[INCLUDE_LSN]       ? "{\"nextlsn\":"
                        : options[INCLUDE_TIMESTAMP] ? "{\"timestamp\":"
                        : options[INCLUDE_ORIGIN]    ? "{\"origin\":"
                        : options[WRITE_IN_CHUNKS]   ? "{\"change\":[\n"
                                                     : "{\"change\":[";
    if (options[WRITE_IN_CHUNKS])
        return (struct line_marks){begin, "]}\n", alone, {"{\"kind\":", ",{\"kind\":"}, true};
    return (struct line_marks){
        .begin = begin, .commit = begin, .alone = alone, .are_documents = true};
}

const struct wal2json_version wal2json_version_1 = {
    .marks_for = marks_for,
    .join = join,
    .label_column = label_column,
    .label_table = label_table,
    .put_begin = put_begin,
    .put_commit = put_commit,
    .put_row_change = put_row_change,
    .put_truncate = leave_out_truncate,
    .put_message = put_message,
};
