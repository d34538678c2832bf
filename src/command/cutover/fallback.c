/*
 * The way back: a node of run that reads the target. It is made before the fence, as that takes
 * time. It leaves out all that the forward node writes after that, by the marks of engine/route.h.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/report.h"
#include "command/remote/child.h"
#include "config/value.h"
#include "cutover.h"
#include "postgres/fence.h"
#include "postgres/slot.h"
#include "state/owners.h"
#include "state/state.h"

static enum wc_status
add_selection(const struct cutover *self, bool is_for_run, struct string_list *words,
              struct wc_error *err)
{
    bool renames;
    WC_TRY(way_back_put_flags(self, is_for_run, words, &renames, err));
    EACH_SETTING (setting)
        if (!renames && setting->traits & CHOOSES_TABLES && setting->traits & REMEMBERED)
            setting_put_flags(self->settings, setting, words);
    return WC_OK;
}

/* Naming the target as the state is the consent that a publication FOR ALL TABLES asks for. */
static enum wc_status
run_command(const struct cutover *self, const char *name, const char *flag, struct wc_error *err)
{
    const struct pg *source = &self->remote.source, *target = cutover_target_pg(self);
    struct string_list words = {0};
    string_list_add(&words, name);
    if (strcmp(name, "drop") != 0 &&
        add_selection(self, strcmp(name, "run") == 0, &words, err) != WC_OK) {
        string_list_free(&words);
        return err->status;
    }
    if (flag)
        string_list_add(&words, flag);
    /* Its run will need the pages of tables without a key. */
    if (strcmp(name, "init") == 0 && self->target_logs_images)
        string_list_add(&words, "--whole-rows");
    char *from = neighbour_dsn(target, PQdb(target->conn));
    char *to = flag ? neighbour_dsn(source, PQdb(source->conn)) : NULL;
    enum wc_status status = child_run(
        &(struct child_command){self->settings, self->note.fallback_node, &words, from, to, from},
        err);
    free(from);
    free(to);
    string_list_free(&words);
    return status;
}

static enum wc_status
is_stored(const struct cutover *self, int64_t id, bool *is, struct wc_error *err)
{
    struct node node;
    enum wc_status status = state_read_node(cutover_target_pg(self), id, &node, err);
    *is = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
check_target(struct cutover *self, struct pg *target, struct wc_error *err)
{
    struct server server;
    bool is_taken;
    int64_t id = self->settings->cutover.fallback_node;
    WC_TRY(server_describe(target, &server, err));
    WC_TRY(server_check_wal_level(&server, false, err));
    self->target_logs_images = server.full_page_writes;
    WC_TRY(server_check_role(&server, err));
    WC_TRY(state_check(target, true, err));
    WC_TRY(is_stored(self, id, &is_taken, err));
    if (is_taken && id != self->note.fallback_node)
        return wc_fail(err, WC_FAILED,
                       "it has a node %" PRId64 " already; choose another number, or drop that",
                       id);
    if (fence_check_right(target, err) != WC_OK)
        return wc_context(err, "going back would have to fence it");
    return WC_OK;
}

enum wc_status
fallback_check(struct cutover *self, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    struct pg *target = cutover_target_pg(self);
    if (settings->cutover.fallback_node < 0)
        return WC_OK;
    if (!target || settings->target_schema)
        return wc_fail(err, WC_USAGE,
                       "--fallback-node needs PostgreSQL on both sides, and no --target-schema");
    if (settings->cutover.fallback_node == self->node->id)
        return wc_fail(err, WC_USAGE, "--fallback-node needs a number of its own");
    if (check_target(self, target, err) != WC_OK)
        return wc_context(err, "--fallback-node cannot read the target");
    struct string_list words = {0};
    enum wc_status status = add_selection(self, true, &words, err);
    string_list_free(&words);
    return status;
}

/* The note comes first, so that a kill leaves no slot that nothing knows of. */
enum wc_status
fallback_create(struct cutover *self, struct wc_error *err)
{
    if (self->settings->cutover.fallback_node < 0)
        return WC_OK;
    WC_TRY(fallback_check(self, err));
    self->note.fallback_node = self->settings->cutover.fallback_node;
    WC_TRY(cutover_store(self, CUTOVER_BEGUN, err));
    return run_command(self, "init", NULL, err);
}

enum wc_status
fallback_drop(struct cutover *self, struct wc_error *err)
{
    bool is_there = false;
    if (self->note.fallback_node >= 0)
        WC_TRY(is_stored(self, self->note.fallback_node, &is_there, err));
    if (is_there)
        WC_TRY(run_command(self, "drop", NULL, err));
    self->note.fallback_node = -1;
    return WC_OK;
}

/* Once the forward node's slot is dropped, its marks would look like those of a clone. */
enum wc_status
fallback_advance(struct cutover *self, struct wc_error *err)
{
    struct pg *target = cutover_target_pg(self);
    struct server server;
    struct node node;
    struct slot slot;
    uint64_t present;
    if (self->note.fallback_node < 0)
        return WC_OK;
    WC_TRY(server_describe(target, &server, err));
    WC_TRY(state_read_node(target, self->note.fallback_node, &node, err));
    WC_TRY(slot_read(target, &server, node.slot, &slot, err));
    if (slot.active_pid != 0)
        return WC_OK;
    WC_TRY(server_read_present(target, &server, &present, err));
    char *flag = wc_format("--until=" LSN_FMT, LSN_ARGS(present));
    enum wc_status status = run_command(self, "run", flag, err);
    free(flag);
    return status;
}

/* All that was given or chosen, but no password. */
static void
put_dsn(struct wc_buf *out, const char *flag, const struct pg *pg, const char *given)
{
    static const char *const chosen[] = {"host", "port", "dbname", "user"};
    const char *values[] = {PQhost(pg->conn), PQport(pg->conn), PQdb(pg->conn), PQuser(pg->conn)};
    struct wc_buf dsn = {0};
    for (size_t i = 0; i < ARRAY_LEN(chosen); i++)
        pg_put_option(&dsn, chosen[i], values[i]);
    PQconninfoOption *options = given ? PQconninfoParse(given, NULL) : NULL;
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        bool is_shown =
            option->val && !*option->dispchar && strcmp(option->keyword, "hostaddr") != 0;
        for (size_t i = 0; i < ARRAY_LEN(chosen); i++)
            is_shown &= strcmp(option->keyword, chosen[i]) != 0;
        if (is_shown)
            pg_put_option(&dsn, option->keyword, option->val);
    }
    PQconninfoFree(options);
    dsn.len--;
    wc_buf_printf(out, " %s ", flag);
    shell_word_put(out, wc_buf_text(&dsn));
    wc_buf_free(&dsn);
}

void
fallback_put_advice(const struct cutover *self, struct wc_buf *out)
{
    const struct settings *settings = self->settings;
    struct string_list selection = {0};
    struct wc_buf flags = {0}, tables = {0};
    if (self->note.fallback_node < 0)
        return;
    wc_buf_printf(&flags, "--node %" PRId64, self->note.fallback_node);
    put_dsn(&flags, "--source", cutover_target_pg(self), settings->target);
    put_dsn(&flags, "--target", &self->remote.source, settings->source);
    if (settings->state)
        put_dsn(&flags, "--state", cutover_target_pg(self), settings->target);
    struct wc_error err;
    if (add_selection(self, true, &selection, &err) != WC_OK)
        log_warning("the run that is printed may lack its --rename and --table: %s", err.message);
    for (size_t i = 0; i < selection.count; i++) {
        wc_buf_putc(&tables, ' ');
        shell_word_put(&tables, selection.items[i]);
    }
    report_line(
        out, "Node %" PRId64 " keeps the target's WAL from now on. To send its changes back, run:",
        self->note.fallback_node);
    report_line(out, "  walcap run %s%s", wc_buf_text(&flags), wc_buf_text(&tables));
    report_line(out, "To go back to the old source:");
    report_line(out, "  walcap cutover %s", wc_buf_text(&flags));
    string_list_free(&selection);
    wc_buf_free(&tables);
    wc_buf_free(&flags);
}
