#include "target_nodes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "config/value.h"
#include "model/own_tables.h"
#include "node_number.h"
#include "own_table.h"
#include "position_table.h"

/* A JSON array of strings: the source's id, the slot, the command, and then each flag. */
#define FLAGS_PART "flags"
enum { FLAGS_SOURCE, FLAGS_SLOT, FLAGS_COMMAND };

/* The note of a cut-over is its stage, 1 if it fences the target, and its fallback node. */
static struct cutover_note
parse_cutover(const char *text)
{
    struct cutover_note note = {.fallback_node = -1};
    char *at = strchr(text, ' ');
    if (!at)
        return note;
    note.stage = has_prefix(text, CUTOVER_DONE) ? CUTOVER_FINISHED : CUTOVER_BEGUN;
    note.fences_target = strtol(at, &at, 10) != 0;
    note.fallback_node = strtoll(at, NULL, 10);
    return note;
}

struct listing {
    const char *source_id;
    struct target_nodes *out;
    bool applies;    /* the last node has a row that a copy alone does not leave */
    bool is_foreign; /* it reads another source, or only has its state here */
};

static void
close_last(struct listing *listing)
{
    struct target_nodes *out = listing->out;
    struct target_node *last = out->count > 0 ? &out->items[out->count - 1] : NULL;
    /* A copy under a number of the user's is made for the node of that number. */
    if (last && (listing->is_foreign || (!listing->applies && last->id >= DERIVED_NODES))) {
        string_list_free(&last->arguments);
        out->count--;
    }
    listing->applies = listing->is_foreign = false;
}

static void
take_source(struct listing *listing, const char *source_id)
{
    listing->is_foreign |= *listing->source_id && strcmp(source_id, listing->source_id) != 0;
}

static void
take_flags(struct listing *listing, struct target_node *node, const char *json)
{
    yajl_val words = json_parse(json);
    for (size_t i = 0; YAJL_IS_ARRAY(words) && i < words->u.array.len; i++) {
        const char *word = json_scalar(words->u.array.values[i]);
        if (word && i == FLAGS_SOURCE)
            take_source(listing, word);
        else if (word && i == FLAGS_SLOT)
            snprintf(node->slot, sizeof node->slot, "%s", word);
        else if (word)
            string_list_add(&node->arguments, word);
    }
    yajl_tree_free(words);
}

static void
take_row(void *context, const struct position_row *row)
{
    struct listing *listing = context;
    struct target_nodes *out = listing->out;
    if (strcmp(row->part, LATEST_RULES_PART) == 0)
        return;
    if (out->count == 0 || out->items[out->count - 1].id != row->node) {
        close_last(listing);
        out->items = wc_realloc(out->items, (out->count + 1) * sizeof *out->items);
        out->items[out->count++] = (struct target_node){row->node, .cutover = parse_cutover("")};
    }
    struct target_node *node = &out->items[out->count - 1];
    listing->applies |= strcmp(row->part, "copy") != 0 && strcmp(row->part, "selection") != 0 &&
                        strcmp(row->part, SOURCE_NOTE_PART) != 0 &&
                        strcmp(row->part, RULES_PART) != 0;
    listing->is_foreign |= strcmp(row->part, "state") == 0;
    if (strcmp(row->part, NODE_NUMBER_PART) == 0)
        take_source(listing, row->cursor);
    else if (strcmp(row->part, FLAGS_PART) == 0)
        take_flags(listing, node, row->cursor);
    else if (strcmp(row->part, CUTOVER_PART) == 0)
        node->cutover = parse_cutover(row->cursor);
}

enum wc_status
target_nodes_read(struct db *target, const char *source_id, struct target_nodes *out,
                  struct wc_error *err)
{
    struct listing listing = {source_id, .out = out};
    *out = (struct target_nodes){0};
    WC_TRY(position_table_each(target, -1, take_row, &listing, err));
    close_last(&listing);
    return WC_OK;
}

void
target_nodes_release(struct target_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        string_list_free(&nodes->items[i].arguments);
    free(nodes->items);
    *nodes = (struct target_nodes){0};
}

struct target_node *
target_nodes_find(const struct target_nodes *nodes, int64_t id)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i].id == id)
            return &nodes->items[i];
    return NULL;
}

void
target_node_lend_flags(const struct target_node *node, struct settings *settings)
{
    EACH_SETTING (setting) {
        size_t len = strlen(setting->name);
        for (size_t i = 1; i < node->arguments.count && setting->traits & REMEMBERED; i++) {
            const char *word = node->arguments.items[i];
            struct wc_error err;
            if (has_prefix(word, "--") && strncmp(word + 2, setting->name, len) == 0 &&
                word[len + 2] == '=' &&
                setting_assign(settings, setting, word + len + 3, FROM_NODE, &err) != WC_OK)
                log_debug("%s", err.message);
        }
    }
}

static char *
flags_text(const struct settings *settings, const struct source_id *source)
{
    struct wc_buf json = {0};
    struct string_list words = {0};
    string_list_add(&words, source->database);
    string_list_add(&words, source->reader);
    string_list_add(&words, settings->command->name);
    EACH_SETTING (setting)
        if (setting->traits & REMEMBERED)
            setting_put_flags(settings, setting, &words);
    json_open(&json, NULL, '[');
    for (size_t i = 0; i < words.count; i++)
        json_bytes(&json, NULL, wc_bytes_of(words.items[i]));
    json_close(&json, ']');
    string_list_free(&words);
    return wc_buf_text(&json);
}

/* Gives an empty text for a missing note. The caller frees it. */
static enum wc_status
read_note(struct db *target, int64_t node, const char *part, char **text, struct wc_error *err)
{
    struct sink_position note;
    enum wc_status status = position_table_read(target, node, part, &note, err);
    *text = wc_buf_text(&note.cursor);
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
write_note(struct db *target, int64_t node, const char *part, const char *text,
           struct wc_error *err)
{
    WC_TRY(db_begin(target, err));
    return db_conclude(target, position_table_replace_note(target, node, part, text, err), err);
}

enum wc_status
target_node_enter(struct db *target, int64_t node, const struct settings *settings,
                  const struct source_id *source, struct wc_error *err)
{
    struct cutover_note cutover;
    WC_TRY(cutover_note_read(target, node, &cutover, err));
    if (cutover.stage == CUTOVER_FINISHED) {
        wc_fail(err, WC_FAILED,
                "node %1$" PRId64 " has been cut over, so its target is the application's now; "
                "remove it with walcap drop --node %1$" PRId64 ", or if nothing has written to the "
                "target, go back with walcap cutover --node %1$" PRId64 " --cancel",
                node);
        return wc_caused_by(err, WC_CAUSE_CUT_OVER);
    }
    char *stored, *flags = flags_text(settings, source);
    enum wc_status status = read_note(target, node, FLAGS_PART, &stored, err);
    if (status == WC_OK && strcmp(stored, flags) != 0)
        status = position_table_note(target, node, FLAGS_PART, flags, err);
    free(stored);
    free(flags);
    return status;
}

enum wc_status
cutover_note_read(struct db *target, int64_t node, struct cutover_note *out, struct wc_error *err)
{
    char *text;
    enum wc_status status = read_note(target, node, CUTOVER_PART, &text, err);
    *out = parse_cutover(text);
    free(text);
    return status;
}

enum wc_status
cutover_note_write(struct db *target, int64_t node, const struct cutover_note *note,
                   struct wc_error *err)
{
    char *text =
        wc_format("%s %d %" PRId64, note->stage == CUTOVER_FINISHED ? CUTOVER_DONE : "begun",
                  note->fences_target, note->fallback_node);
    enum wc_status status =
        write_note(target, node, CUTOVER_PART, note->stage == CUTOVER_NONE ? NULL : text, err);
    free(text);
    return status;
}

/* Appends the table's name to out, if the target has it, and notes whether rows are left in it. */
static enum wc_status
remove_rows(struct db *target, const char *table, int64_t node, struct string_list *out,
            bool *has_rows, struct wc_error *err)
{
    enum wc_status status = own_table_find(target, table, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    struct wc_buf name = {0};
    own_table_put(target, table, &name);
    string_list_add(out, wc_buf_text(&name));
    char *removal = wc_format("DELETE FROM %s WHERE nodeid = %" PRId64, wc_buf_text(&name), node);
    char *search = wc_format("SELECT 1 FROM %s LIMIT 1", wc_buf_text(&name));
    char *found = NULL;
    status = db_run(target, removal, NULL, NULL, err);
    if (status == WC_OK)
        status = db_query_value(target, search, NULL, &found, err);
    *has_rows |= found != NULL;
    free(found);
    free(search);
    free(removal);
    wc_buf_free(&name);
    return status;
}

enum wc_status
target_node_remove(struct db *target, int64_t node, bool *dropped, struct wc_error *err)
{
    /* The position goes last, as a second try finds the node by it. */
    static const char *const tables[] = {SCHEMA_TABLE, LAYOUT_TABLE, COPY_TABLE, POSITION_TABLE};
    struct string_list names = {0};
    bool has_rows = false;
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < ARRAY_LEN(tables) && status == WC_OK; i++)
        status = remove_rows(target, tables[i], node, &names, &has_rows, err);
    *dropped = status == WC_OK && !has_rows && names.count > 0;
    for (size_t i = 0; i < names.count && *dropped; i++) {
        char *sql = wc_format("DROP TABLE %s", names.items[i]);
        *dropped = db_run(target, sql, NULL, NULL, err) == WC_OK;
        if (!*dropped)
            log_info("the target keeps the empty table %s: %s", names.items[i], err->message);
        free(sql);
    }
    string_list_free(&names);
    return status;
}
