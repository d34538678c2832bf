#include "cascade.h"

#include <stdlib.h>

#include "base/caseless.h"
#include "base/text.h"
#include "walfmt/json.h"

static const char *const action_names[] = {"restrict", "cascade", "set null"};

static struct string_list
copy_list(const struct string_list *list)
{
    struct string_list copy = {0};
    for (size_t i = 0; i < list->count; i++)
        string_list_add(&copy, list->items[i]);
    return copy;
}

struct foreign_key *
foreign_keys_add(struct foreign_keys *keys, const struct foreign_key *key)
{
    struct foreign_key copy = {
        .name = wc_strdup(key->name ? key->name : ""),
        .table = wc_strdup(key->table ? key->table : ""),
        .parent = wc_strdup(key->parent ? key->parent : ""),
        .columns = copy_list(&key->columns),
        .parent_columns = copy_list(&key->parent_columns),
        .collations = copy_list(&key->collations),
        .on_delete = key->on_delete,
        .on_update = key->on_update,
    };
    keys->at = wc_realloc(keys->at, ++keys->count * sizeof *keys->at);
    keys->at[keys->count - 1] = copy;
    return &keys->at[keys->count - 1];
}

void
foreign_key_release(struct foreign_key *key)
{
    free(key->name);
    free(key->table);
    free(key->parent);
    string_list_free(&key->columns);
    string_list_free(&key->parent_columns);
    string_list_free(&key->collations);
}

void
foreign_keys_remove(struct foreign_keys *keys, size_t index)
{
    foreign_key_release(&keys->at[index]);
    memmove(&keys->at[index], &keys->at[index + 1], (--keys->count - index) * sizeof *keys->at);
}

void
foreign_keys_free(struct foreign_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        foreign_key_release(&keys->at[i]);
    free(keys->at);
    *keys = (struct foreign_keys){0};
}

static void
put_text(const char *before, const char *text, struct wc_buf *out)
{
    wc_buf_puts(out, before);
    wf_json_put_string(out, wc_bytes_of(text));
}

static void
put_list(const char *name, const struct string_list *list, struct wc_buf *out)
{
    wc_buf_printf(out, ",\"%s\":[", name);
    for (size_t i = 0; i < list->count; i++)
        put_text(i > 0 ? "," : "", list->items[i], out);
    wc_buf_putc(out, ']');
}

void
foreign_keys_put(const struct foreign_keys *keys, struct wc_buf *out)
{
    wc_buf_putc(out, '[');
    for (size_t i = 0; i < keys->count; i++) {
        const struct foreign_key *key = &keys->at[i];
        put_text(i > 0 ? ",{\"name\":" : "{\"name\":", key->name, out);
        put_text(",\"table\":", key->table, out);
        put_list("columns", &key->columns, out);
        put_text(",\"parent\":", key->parent, out);
        put_list("parent_columns", &key->parent_columns, out);
        put_list("collations", &key->collations, out);
        put_text(",\"on_delete\":", action_names[key->on_delete], out);
        put_text(",\"on_update\":", action_names[key->on_update], out);
        wc_buf_putc(out, '}');
    }
    wc_buf_putc(out, ']');
}

static bool
read_text(yajl_val object, const char *name, char **out)
{
    const char *text = json_scalar(json_get(object, name, yajl_t_string));
    text_replace(out, text);
    return text != NULL;
}

static bool
read_list(yajl_val object, const char *name, struct string_list *out)
{
    yajl_val array = json_get(object, name, yajl_t_array);
    for (size_t i = 0; array && i < array->u.array.len; i++)
        if (YAJL_IS_STRING(array->u.array.values[i]))
            string_list_add(out, array->u.array.values[i]->u.string);
    return array && out->count == array->u.array.len;
}

static bool
read_action(yajl_val object, const char *name, enum key_action *out)
{
    const char *text = json_scalar(json_get(object, name, yajl_t_string));
    for (size_t i = 0; text && i < ARRAY_LEN(action_names); i++) {
        *out = (enum key_action)i;
        if (strcmp(text, action_names[i]) == 0)
            return true;
    }
    return false;
}

bool
foreign_keys_read(yajl_val array, struct foreign_keys *out)
{
    bool sound = YAJL_IS_ARRAY(array);
    for (size_t i = 0; sound && i < array->u.array.len; i++) {
        yajl_val object = array->u.array.values[i];
        struct foreign_key *key = foreign_keys_add(out, &(struct foreign_key){0});
        sound = read_text(object, "name", &key->name) && read_text(object, "table", &key->table) &&
                read_text(object, "parent", &key->parent) &&
                read_list(object, "columns", &key->columns) &&
                read_list(object, "parent_columns", &key->parent_columns) &&
                read_list(object, "collations", &key->collations) &&
                read_action(object, "on_delete", &key->on_delete) &&
                read_action(object, "on_update", &key->on_update) &&
                key->columns.count == key->parent_columns.count;
    }
    return sound;
}

void
foreign_keys_list_tables(const struct foreign_keys *keys, struct string_list *out)
{
    for (size_t i = 0; i < keys->count; i++)
        if (!string_list_has(out, keys->at[i].table))
            string_list_add(out, keys->at[i].table);
}

bool
foreign_key_refers_to(const struct foreign_key *key, const struct string_list *columns)
{
    for (size_t i = 0; i < key->parent_columns.count; i++)
        for (size_t k = 0; k < columns->count; k++)
            if (caseless_equal(key->parent_columns.items[i], columns->items[k]))
                return true;
    return false;
}

static bool
read_parent(yajl_val tree, struct table_def *parent)
{
    struct string_list names = {0}, types = {0};
    bool sound = read_text(tree, "schema", &parent->schema) &&
                 read_text(tree, "table", &parent->name) && read_list(tree, "columns", &names) &&
                 read_list(tree, "types", &types) && names.count == types.count && names.count > 0;
    if (sound) {
        parent->column_count = names.count;
        parent->columns = wc_alloc(names.count * sizeof *parent->columns);
    }
    for (size_t i = 0; sound && i < names.count; i++) {
        parent->columns[i].name = wc_strdup(names.items[i]);
        column_def_set_type(&parent->columns[i], types.items[i]);
    }
    string_list_free(&names);
    string_list_free(&types);
    return sound;
}

static bool
read_rows(yajl_val rows, size_t count, size_t width, struct wf_datum **out)
{
    if (rows->u.array.len != count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!YAJL_IS_ARRAY(rows->u.array.values[i]) ||
            rows->u.array.values[i]->u.array.len != width)
            return false;
    *out = wc_alloc(count * width * sizeof **out);
    for (size_t i = 0; i < count * width; i++) {
        yajl_val value = rows->u.array.values[i / width]->u.array.values[i % width];
        if (YAJL_IS_STRING(value))
            (*out)[i] = (struct wf_datum){wc_bytes_of(value->u.string), WF_TEXT};
        else if (YAJL_IS_NULL(value))
            (*out)[i].form = WF_NULL;
        else
            return false;
    }
    return true;
}

/* yajl's tree would end a string there. */
static bool
has_nul(const char *json)
{
    for (const char *at = strchr(json, '\\'); at && at[1]; at = strchr(at + 2, '\\'))
        if (has_prefix(at + 1, "u0000"))
            return true;
    return false;
}

enum wc_status
cascade_read(struct wc_bytes json, struct cascade *out, struct wc_error *err)
{
    char *text = wc_format("%.*s", (int)json.len, json.ptr);
    bool is_cut = has_nul(text);
    *out = (struct cascade){.tree = json_parse(text), .parent = wc_alloc(sizeof *out->parent)};
    free(text);
    if (is_cut)
        return wc_fail(err, WC_UNSUPPORTED, "a cascade starts from a key that has a NUL");
    yajl_val old_rows = json_get(out->tree, "from", yajl_t_array);
    yajl_val new_rows = json_get(out->tree, "to", yajl_t_array);
    out->row_count = old_rows ? old_rows->u.array.len : 0;
    bool sound = out->row_count > 0 && read_parent(out->tree, out->parent) &&
                 foreign_keys_read(json_get(out->tree, "foreign_keys", yajl_t_array), &out->keys);
    size_t width = out->parent->column_count;
    sound = sound && read_rows(old_rows, out->row_count, width, &out->old_rows) &&
            (!new_rows || read_rows(new_rows, out->row_count, width, &out->new_rows));
    for (size_t i = 0; sound && i < out->keys.count; i++)
        sound = out->keys.at[i].columns.count > 0 &&
                out->keys.at[i].collations.count == out->keys.at[i].columns.count;
    return sound ? WC_OK : wc_fail(err, WC_CORRUPT, "it is not a cascade that walcap writes");
}

void
cascade_release(struct cascade *cascade)
{
    table_def_free(cascade->parent);
    free(cascade->old_rows);
    free(cascade->new_rows);
    foreign_keys_free(&cascade->keys);
    yajl_tree_free(cascade->tree);
}

static bool
ends_with(const char *text, const char *end)
{
    size_t len = strlen(text);
    return len >= strlen(end) && strcmp(text + len - strlen(end), end) == 0;
}

struct collation
collation_named(const char *name)
{
    /* A language may join letters, as Czech does ch, or pair them otherwise, as Turkish does i. */
    static const char *const plain[] = {"_general_",    "_unicode_",    "_swedish_",      "_0900_a",
                                        "_uca1400_ai_", "_uca1400_as_", "_uca1400_nopad_"};
    const char *rest = name + strcspn(name, "_");
    struct collation collation = {
        .pads = name[0] && !strstr(name, "_nopad_") && !strstr(name, "_0900_"),
        .is_binary = !name[0] || ends_with(name, "_bin"),
    };
    for (size_t i = 0; i < ARRAY_LEN(plain); i++)
        collation.knows_ascii |= has_prefix(rest, plain[i]);
    collation.ignores_case = collation.knows_ascii && ends_with(name, "_ci");
    return collation;
}

void
collation_put_form(struct collation collation, struct wc_bytes text, struct wc_buf *out)
{
    while (collation.pads && text.len > 0 && text.ptr[text.len - 1] == ' ')
        text.len--;
    size_t start = out->len;
    wc_buf_put(out, text.ptr, text.len);
    for (size_t i = start; collation.ignores_case && i < out->len; i++)
        out->ptr[i] += out->ptr[i] >= 'A' && out->ptr[i] <= 'Z' ? 'a' - 'A' : 0;
}

bool
is_printable_ascii(struct wc_bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return false;
    return true;
}

bool
collation_is_sure_of(struct collation collation, struct wc_bytes text)
{
    return collation.is_binary || (collation.knows_ascii && is_printable_ascii(text));
}
