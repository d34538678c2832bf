/* Rewrites a table's queued changes after DDL, as the DDL would have rewritten their rows. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/position.h"
#include "base/text.h"
#include "dlq.h"
#include "postgres/pg.h"

enum { ENTRIES_AT_ONCE = 100 };

/* An entry's columns. The first three are JSON objects. */
enum { KEY, ROW, TYPES, ID, OP, UNIQUE, DIGEST, NEW_DIGEST, FIELDS, OBJECTS = ID };

struct alteration {
    const struct table_def *before;
    const struct table_def *after;
    bool partial; /* they have only the column concerned, perhaps in another case, and no key */
};

/* A member of one of those objects. value is NULL for null. */
struct member {
    char *name;
    char *value;
};

static struct member *
members_of(const struct wc_buf *object, size_t *count)
{
    *count = object->len / sizeof(struct member);
    return (void *)object->ptr;
}

static const struct member *
find_member(const struct wc_buf *object, const char *name)
{
    size_t count;
    const struct member *members = members_of(object, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(members[i].name, name) == 0)
            return &members[i];
    return NULL;
}

static void
add_member(struct wc_buf *object, const char *name, const char *value)
{
    struct member member = {wc_strdup(name), value ? wc_strdup(value) : NULL};
    wc_buf_put(object, &member, sizeof member);
}

static void
object_free(struct wc_buf *object)
{
    size_t count;
    struct member *members = members_of(object, &count);
    for (size_t i = 0; i < count; i++) {
        free(members[i].name);
        free(members[i].value);
    }
    wc_buf_free(object);
}

static void
object_print(const struct wc_buf *object, struct wc_buf *out)
{
    size_t count;
    const struct member *members = members_of(object, &count);
    wc_buf_putc(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (members[i].value)
            json_bytes(out, members[i].name, wc_bytes_of(members[i].value));
        else
            json_null(out, members[i].name);
    }
    wc_buf_putc(out, '}');
}

/* The digest that a record's key with these values would have. */
static uint64_t
object_digest(const struct wc_buf *object)
{
    size_t count;
    const struct member *members = members_of(object, &count);
    struct wc_buf key = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t len = members[i].value ? (uint32_t)strlen(members[i].value) : VALUE_NULL;
        wc_buf_put(&key, &len, sizeof len);
        wc_buf_puts(&key, members[i].value ? members[i].value : "");
    }
    uint64_t digest = digest_of(wc_buf_bytes(&key));
    wc_buf_free(&key);
    return digest;
}

static const struct column_def *
column_numbered(const struct table_def *def, uint16_t number)
{
    for (size_t i = 0; i < def->column_count; i++)
        if (def->columns[i].number == number)
            return &def->columns[i];
    return NULL;
}

static const struct column_def *
column_before(const struct alteration *alteration, const char *name)
{
    const struct table_def *def = alteration->before;
    for (size_t i = 0; i < def->column_count; i++)
        if ((alteration->partial ? strcasecmp : strcmp)(def->columns[i].name, name) == 0)
            return &def->columns[i];
    return NULL;
}

static const struct type_def *
enum_of(const struct table_def *def, uint32_t oid)
{
    for (size_t i = 0; i < def->type_count; i++)
        if (def->types[i].oid == oid && def->types[i].kind == TYPE_ENUM)
            return &def->types[i];
    return NULL;
}

static const char *
new_label(const struct type_def *before, const struct type_def *after, const char *label)
{
    for (size_t i = 0; i < before->member_count; i++)
        for (size_t k = 0; k < after->member_count && strcmp(before->members[i].name, label) == 0;
             k++)
            if (after->members[k].number == before->members[i].number)
                return after->members[k].name;
    return label;
}

static void
put_quoted_element(const char *text, struct wc_buf *out)
{
    wc_buf_putc(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            wc_buf_putc(out, '\\');
        wc_buf_putc(out, *text);
    }
    wc_buf_putc(out, '"');
}

/* Moves *at past an array's element. Returns false for NULL. */
static bool
take_element(const char **at, struct wc_buf *element)
{
    const char *text = *at;
    element->len = 0;
    if (*text != '"') {
        wc_buf_put(element, text, strcspn(text, ",}"));
        *at += element->len;
        return strcasecmp(wc_buf_text(element), "NULL") != 0;
    }
    for (text++; *text && *text != '"'; text++) {
        text += *text == '\\' && text[1];
        wc_buf_putc(element, *text);
    }
    *at = text + (*text != 0);
    return true;
}

static void
relabel_array(const struct type_def *before, const struct type_def *after, const char *text,
              struct wc_buf *out)
{
    struct wc_buf element = {0};
    const char *at = text + strcspn(text, "{");
    wc_buf_put(out, text, (size_t)(at - text));
    while (*at) {
        const char *start = at;
        if (strchr("{},", *at)) {
            wc_buf_putc(out, *at++);
            continue;
        }
        bool has_label = take_element(&at, &element);
        const char *label = new_label(before, after, wc_buf_text(&element));
        if (has_label && strcmp(label, wc_buf_text(&element)) != 0)
            put_quoted_element(label, out);
        else
            wc_buf_put(out, start, (size_t)(at - start));
    }
    wc_buf_free(&element);
}

static void
put_value(const struct alteration *alteration, const struct column_def *column, const char *text,
          struct wc_buf *out)
{
    bool is_array = column->family == FAMILY_ARRAY;
    uint32_t oid = is_array ? column->element.oid : column->base.oid;
    const struct type_def *before = enum_of(alteration->before, oid);
    const struct type_def *after = enum_of(alteration->after, oid);
    if (before && after && is_array)
        relabel_array(before, after, text, out);
    else
        wc_buf_puts(out, before && after ? new_label(before, after, text) : text);
}

static void
follow_member(const struct alteration *alteration, bool is_type, const char *name, const char *text,
              struct wc_buf *object)
{
    const struct column_def *before = column_before(alteration, name);
    const struct column_def *after =
        before ? column_numbered(alteration->after, before->number) : NULL;
    if (!before) {
        add_member(object, name, text);
    } else if (after && (is_type || !text)) {
        bool has_type = is_type && strcmp(after->type, "unknown") != 0;
        char *type = has_type ? entry_type(after) : NULL;
        add_member(object, after->name, type ? type : text);
        free(type);
    } else if (after) {
        struct wc_buf value = {0};
        put_value(alteration, before, text, &value);
        add_member(object, after->name, wc_buf_text(&value));
        wc_buf_free(&value);
    }
}

/* False for an entry that was edited into nonsense, which dlq retry reports. */
static bool
follow_object(const struct alteration *alteration, bool is_type, const char *json,
              struct wc_buf *object, size_t *old_count)
{
    yajl_val parsed = entry_has_nul(json) ? NULL : json_parse(json);
    bool sound = YAJL_IS_OBJECT(parsed);
    *old_count = sound ? parsed->u.object.len : 0;
    for (size_t i = 0; i < *old_count && sound; i++) {
        yajl_val value = parsed->u.object.values[i];
        const char *text = json_scalar(value);
        sound = text || YAJL_IS_NULL(value);
        follow_member(alteration, is_type, parsed->u.object.keys[i], text, object);
    }
    yajl_tree_free(parsed);
    return sound;
}

/* The row gets what the source gave its older rows, which need not be the target's default. */
static void
add_new_columns(const struct alteration *alteration, bool has_row, bool row_is_key,
                struct wc_buf *objects)
{
    const struct table_def *after = alteration->after;
    for (const struct column_def *column = after->columns;
         column < after->columns + after->column_count; column++) {
        if (column_numbered(alteration->before, column->number) || column->missing_unknown ||
            find_member(&objects[TYPES], column->name))
            continue;
        char *type = entry_type(column);
        add_member(&objects[TYPES], column->name, type);
        free(type);
        if (has_row)
            add_member(&objects[ROW], column->name, column->missing);
        if (row_is_key)
            add_member(&objects[KEY], column->name, column->missing);
    }
}

/* The key that later changes of the row will have. False if the entry does not tell. */
static bool
find_last_key(const struct alteration *alteration, const struct wc_buf *objects, struct wc_buf *key)
{
    const struct table_def *def = alteration->after;
    size_t count;
    const struct member *own = members_of(&objects[KEY], &count);
    count = alteration->partial ? count : def->key_count;
    for (size_t k = 0; k < count; k++) {
        const char *name = alteration->partial ? own[k].name : def->columns[def->key[k]].name;
        const struct member *member = find_member(&objects[ROW], name);
        member = member ? member : find_member(&objects[KEY], name);
        if (!member)
            return false;
        add_member(key, name, member->value);
    }
    return count > 0;
}

static bool
keeps_key_columns(const struct alteration *alteration)
{
    const struct table_def *before = alteration->before;
    const struct table_def *after = alteration->after;
    bool same = before->key_count == after->key_count;
    for (size_t k = 0; k < before->key_count && same; k++)
        same = before->columns[before->key[k]].number == after->columns[after->key[k]].number;
    return same || alteration->partial;
}

/*
 * The digests are how later changes find the entry. One whose row was corrected by hand still
 * stands for the source's key, so they stay unless the key itself has changed.
 */
static void
follow_key(const struct alteration *alteration, char **entry, struct wc_buf *objects,
           size_t old_key_count)
{
    struct wc_buf last = {0};
    bool moves = strcmp(entry[DIGEST], entry[NEW_DIGEST]) != 0;
    bool has_last = find_last_key(alteration, objects, &last);
    bool is_lost =
        *entry[UNIQUE] != '0' && objects[KEY].len < old_key_count * sizeof(struct member);
    if (is_lost && has_last) {
        object_free(&objects[KEY]);
        size_t count;
        const struct member *members = members_of(&last, &count);
        for (size_t i = 0; i < count; i++)
            add_member(&objects[KEY], members[i].name, members[i].value);
    }
    if (is_lost)
        text_replace(&entry[UNIQUE], has_last && alteration->after->key_is_unique ? "1" : "0");
    text_replace(&entry[DIGEST], number_text((int64_t)object_digest(&objects[KEY])).text);
    if (has_last && (moves || !keeps_key_columns(alteration)))
        text_replace(&entry[NEW_DIGEST], number_text((int64_t)object_digest(&last)).text);
    else if (!moves)
        text_replace(&entry[NEW_DIGEST], entry[DIGEST]);
    object_free(&last);
}

/* Returns whether it has changed. */
static bool
follow_entry(const struct alteration *alteration, char **entry)
{
    struct wc_buf objects[OBJECTS] = {0};
    size_t old_counts[OBJECTS];
    bool sound = true;
    for (size_t i = 0; i < OBJECTS; i++)
        sound &= follow_object(alteration, i == TYPES, entry[i], &objects[i], &old_counts[i]);
    bool changed = sound && !keeps_key_columns(alteration);
    if (sound) {
        add_new_columns(alteration, !has_prefix(entry[OP], "delete"),
                        *entry[UNIQUE] == '0' && old_counts[KEY] > 0, objects);
        follow_key(alteration, entry, objects, old_counts[KEY]);
    }
    for (size_t i = 0; i < OBJECTS; i++) {
        struct wc_buf text = {0};
        object_print(&objects[i], &text);
        changed |= sound && strcmp(entry[i], wc_buf_text(&text)) != 0;
        text_replace(&entry[i], wc_buf_text(&text));
        wc_buf_free(&text);
        object_free(&objects[i]);
    }
    return changed;
}

static enum wc_status
take_fields(void *fields, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    for (size_t i = 0; i < FIELDS; i++)
        string_list_add(fields, field_text(&row[i]));
    return WC_OK;
}

static enum wc_status
store_entry(struct connection *connection, char *const *entry, struct wc_error *err)
{
    struct dlq_row row = {
        .key = entry[KEY],
        .values = entry[ROW],
        .types = entry[TYPES],
        .key_is_unique = entry[UNIQUE],
        .key_digest = entry[DIGEST],
        .new_key_digest = entry[NEW_DIGEST],
    };
    return dlq_table_rewrite(dlq_of(connection), strtoll(entry[ID], NULL, 10), &row, err);
}

static enum wc_status
follow_columns(struct connection *connection, const struct alteration *alteration,
               struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    enum wc_status status = WC_OK;
    for (int64_t after = 0, last = -1; after != last && status == WC_OK;) {
        struct string_list fields = {0};
        last = after;
        status = dlq_table_read_by_table(dlq_of(connection), config->node, alteration->before,
                                         after, ENTRIES_AT_ONCE, take_fields, &fields, err);
        for (size_t at = 0; at < fields.count && status == WC_OK; at += FIELDS) {
            after = strtoll(fields.items[at + ID], NULL, 10);
            if (follow_entry(alteration, &fields.items[at]))
                status = store_entry(connection, &fields.items[at], err);
        }
        string_list_free(&fields);
    }
    return status;
}

static enum wc_status
forget_table(struct dlq_table dlq, int64_t node, const struct table_def *table,
             struct wc_error *err)
{
    uint64_t dropped = 0;
    WC_TRY(dlq_table_remove_by_table(dlq, node, table, &dropped, err));
    if (dropped > 0)
        log_info("%" PRIu64 " queued changes of %s.%s go with its rows", dropped, table->schema,
                 table->name);
    return WC_OK;
}

enum wc_status
dlq_forget_table(struct db *db, const struct settings *settings, int64_t node,
                 const struct table_def *table, struct wc_error *err)
{
    char *name;
    WC_TRY(dlq_of_node(db, settings, node, &name, err));
    struct dlq_table dlq = {db, name};
    enum wc_status status = name ? dlq_table_check(dlq, err) : WC_MISSING;
    if (status == WC_OK)
        status = forget_table(dlq, node, table, err);
    free(name);
    return status == WC_MISSING ? WC_OK : status;
}

enum wc_status
dlq_follow(struct connection *connection, const struct record *event, struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    size_t count;
    const union table_ref *tables = record_tables(event, &count);
    if (event->op == CHANGE_TRUNCATE) {
        for (size_t i = 0; i < count; i++)
            WC_TRY(forget_table(dlq_of(connection), config->node, tables[i].table->def, err));
        return WC_OK;
    }
    const struct table_def *before = tables[0].table ? tables[0].table->def : NULL;
    const struct table_def *after = tables[1].table ? tables[1].table->def : NULL;
    if (before && !after)
        return forget_table(dlq_of(connection), config->node, before, err);
    if (!before)
        return WC_OK;
    WC_TRY(follow_columns(connection,
                          &(struct alteration){before, after, (event->flags & CHANGE_PARTIAL) != 0},
                          err));
    if (tables[0].table->name_digest == tables[1].table->name_digest)
        return WC_OK;
    return dlq_table_rename(dlq_of(connection), config->node, before, after, err);
}
