/*
 * Partial updates of JSON. Each difference is an operation, a path, and unless it removes, a
 * document. Only the containers on a path are taken apart.
 */
#include <stdlib.h>

#include "json.h"
#include "values.h"

enum operation { REPLACE, INSERT, REMOVE };

struct node {
    struct wc_bytes key;
    uint8_t *own_key;
    struct json_value value; /* unless it is opened */
    bool opened;
    bool is_object;
    size_t count;
    struct node *members;
};

static void
node_clear(struct node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        node_clear(&node->members[i]);
        free(node->members[i].own_key);
    }
    free(node->members);
    *node = (struct node){.key = node->key, .own_key = node->own_key};
}

static bool
node_open(struct node *node)
{
    struct json_container container;
    if (node->opened)
        return true;
    if (!binary_json_open(node->value, &container))
        return false;
    node->opened = true;
    node->is_object = container.is_object;
    node->count = container.count;
    node->members = wc_alloc((container.count + 1) * sizeof *node->members);
    for (size_t i = 0; i < container.count; i++)
        if (!binary_json_member(&container, i, &node->members[i].key, &node->members[i].value))
            return false;
    return true;
}

static bool
node_print(struct json_printer *printer, const struct node *node)
{
    if (!node->opened)
        return binary_json_print(printer, node->value);
    wc_buf_putc(printer->out, node->is_object ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        binary_json_put_member_start(node->is_object, i, node->members[i].key, printer->out);
        if (!node_print(printer, &node->members[i]))
            return false;
    }
    wc_buf_putc(printer->out, node->is_object ? '}' : ']');
    return true;
}

static bool
take_text(struct wire *path, const char *text)
{
    size_t len = strlen(text);
    bool found = path->rest.len >= len && memcmp(path->rest.ptr, text, len) == 0;
    wire_bytes(path, found ? len : 0);
    return found;
}

/* The server escapes only quotes, backslashes and control characters. */
static char
take_escaped(struct wire *path)
{
    static const char letters[] = "bfnrt";
    if (take_text(path, "u00")) {
        char high = (char)wire_uint(path, 1);
        return (char)strtol((char[]){high, (char)wire_uint(path, 1), 0}, NULL, 16);
    }
    char letter = (char)wire_uint(path, 1);
    const char *found = strchr(letters, letter);
    return (char)(found ? "\b\f\n\r\t"[found - letters] : letter);
}

static void
take_key(struct wire *path, struct wc_buf *key)
{
    key->len = 0;
    if (take_text(path, "\"")) {
        while (!path->broken && !take_text(path, "\""))
            wc_buf_putc(
                key, (char)(take_text(path, "\\") ? take_escaped(path) : (char)wire_uint(path, 1)));
        return;
    }
    while (path->rest.len > 0 && path->rest.ptr[0] != '.' && path->rest.ptr[0] != '[')
        wc_buf_putc(key, (char)wire_uint(path, 1));
}

/* Where a member is, or where it would go. */
struct place {
    size_t index;
    bool taken;
};

/* Keys are sorted by length, and then by their bytes. */
static struct place
place_of_key(const struct node *object, struct wc_bytes key)
{
    for (size_t i = 0; i < object->count; i++) {
        struct wc_bytes other = object->members[i].key;
        if (wc_bytes_equal(other, key))
            return (struct place){i, true};
        if (other.len > key.len ||
            (other.len == key.len && memcmp(other.ptr, key.ptr, key.len) > 0))
            return (struct place){i, false};
    }
    return (struct place){object->count, false};
}

/* 3], last] or last-3] */
static struct place
take_index(struct wire *path, size_t count)
{
    bool from_end = take_text(path, "last");
    take_text(path, "-");
    uint32_t number = 0;
    while (!path->broken && !take_text(path, "]"))
        number = number * 10 + (uint32_t)(wire_uint(path, 1) - '0');
    if (number >= count)
        return (struct place){from_end ? 0 : count, false};
    return (struct place){from_end ? count - 1 - number : number, true};
}

static struct node *
insert_member(struct node *parent, size_t index, struct wc_bytes key)
{
    parent->members = wc_realloc(parent->members, ++parent->count * sizeof *parent->members);
    struct node *member = &parent->members[index];
    memmove(member + 1, member, (parent->count - 1 - index) * sizeof *member);
    *member = (struct node){.own_key = wc_alloc(key.len + 1)};
    member->key = (struct wc_bytes){member->own_key, key.len};
    if (key.len > 0)
        memcpy(member->own_key, key.ptr, key.len);
    return member;
}

static void
remove_member(struct node *parent, size_t index)
{
    struct node *member = &parent->members[index];
    node_clear(member);
    free(member->own_key);
    memmove(member, member + 1, (--parent->count - index) * sizeof *member);
}

static bool
edit(struct node *node, struct wire *differences, struct wc_buf *key)
{
    uint64_t operation = wire_uint(differences, 1);
    struct wire path = {.rest = wire_counted(differences)};
    struct wc_bytes value = operation == REMOVE ? (struct wc_bytes){0} : wire_counted(differences);
    if (differences->broken || operation > REMOVE || !take_text(&path, "$"))
        return false;

    for (unsigned depth = 0; path.rest.len > 0; depth++) {
        if (depth > JSON_MAX_DEPTH || !node_open(node) ||
            !take_text(&path, node->is_object ? "." : "["))
            return false;
        if (node->is_object)
            take_key(&path, key);
        struct place place = node->is_object ? place_of_key(node, wc_buf_bytes(key))
                                             : take_index(&path, node->count);
        bool last = path.rest.len == 0;
        bool inserts = last && operation == INSERT && !(node->is_object && place.taken);
        if (path.broken || (!inserts && !place.taken))
            return false;
        if (last && operation == REMOVE) {
            remove_member(node, place.index);
            return true;
        }
        node = inserts ? insert_member(node, place.index, wc_buf_bytes(key))
                       : &node->members[place.index];
    }
    node_clear(node);
    node->value = binary_json_root(value);
    return operation != REMOVE;
}

bool
binlog_put_json(struct wc_bytes document, struct wc_bytes differences, struct wc_buf *out)
{
    enum { MOST_GROWTH = 8 };
    struct json_printer printer = {
        .out = out,
        .limit = out->len + MOST_GROWTH * (document.len + differences.len),
    };
    struct node root = {.value = binary_json_root(document)};
    struct wire wire = {.rest = differences};
    struct wc_buf key = {0};
    bool sound = true;
    while (sound && wire.rest.len > 0)
        sound = edit(&root, &wire, &key);
    sound = sound && node_print(&printer, &root);
    wc_buf_free(&key);
    node_clear(&root);
    return sound;
}
