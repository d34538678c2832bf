#include "source_position.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/copy/copy.h"
#include "node_number.h"
#include "engine/destination.h"
#include "model/selection.h"

#define POSITION_PART "state"
#define DESTINATION_PART "destination"

static enum wc_status
connect_state(struct bookmark *bookmark, struct wc_error *err)
{
    const struct settings *settings = bookmark->settings;
    bookmark_rest(bookmark);
    bookmark->used_ms = clock_ms();
    if (bookmark->db)
        return WC_OK;
    bookmark->opened_ms = bookmark->used_ms;
    return db_open("state", settings->state ? settings->state : settings->source, settings,
                   &bookmark->db, err);
}

/* It is stored as a position: the offset plus one, the check, and "FORMAT PATH". */
static void
parse_destination(struct sink_position *stored, struct destination *out)
{
    const char *text = wc_buf_text(&stored->cursor);
    int len = (int)strcspn(text, " ");
    out->offset = (int64_t)stored->lsn - 1;
    out->check = stored->timeline;
    snprintf(out->format, sizeof out->format, "%.*s", len, text);
    snprintf(out->path, sizeof out->path, "%s", text + len + (text[len] != 0));
}

static enum wc_status
claim_destination(struct bookmark *bookmark, struct wc_error *err)
{
    struct sink_position stored = {0};
    enum wc_status status = ledger_claim(bookmark->db, &bookmark->destination_claim, &stored, err);
    parse_destination(&stored, &bookmark->destination);
    wc_buf_free(&stored.cursor);
    return status;
}

static enum wc_status
take_number_on_target(const struct settings *settings, const struct source *source,
                      struct wc_error *err)
{
    struct db *target;
    if (settings->node < 0 || outlet_kind(settings) != OUTLET_SQL)
        return WC_OK;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = node_number_take(target, "target", settings, &source->provenance, err);
    db_close(target);
    return status;
}

static enum wc_status
create_state(struct bookmark *bookmark, struct wc_error *err)
{
    if (!bookmark->settings->state && db_pg(bookmark->db))
        WC_TRY(state_check(db_pg(bookmark->db), false, err));
    enum wc_status status = ledger_create(bookmark->db, err);
    if (status == WC_OK || status == WC_RETRY)
        return status;
    return wc_remedy(err, "--state names another place for the progress, such as sqlite:FILE");
}

enum wc_status
bookmark_open(struct bookmark *bookmark, const struct settings *settings,
              const struct source *source, bool to_file, struct wc_error *err)
{
    int64_t node = provenance_node(&source->provenance, settings);
    bool reads_log = settings->command == COMMAND_PGLOGICAL ||
                     settings->command == COMMAND_MYLOGICAL || settings->command == COMMAND_FETCH;
    bool has_no_other_place = outlet_kind(settings) == OUTLET_KAFKA ||
                              (!source->keeps_position && outlet_kind(settings) != OUTLET_SQL);
    *bookmark = (struct bookmark){
        .settings = settings,
        .stored = reads_log && (settings->state || to_file || has_no_other_place),
        /* Not the target's part, since --state may name the target's database. */
        .position_claim = {node, POSITION_PART, 0},
        .destination_claim = {node, DESTINATION_PART, 0},
        .destination = {.offset = -1},
    };
    WC_TRY(take_number_on_target(settings, source, err));
    if (!bookmark->stored)
        return WC_OK;
    WC_TRY(connect_state(bookmark, err));
    enum wc_status status = create_state(bookmark, err);
    /* Every table, from a copy on: there is no gap to look for, and the slot has the position. */
    if (status != WC_OK && status != WC_RETRY && !settings->state && source->starts_at_copy &&
        outlet_kind(settings) == OUTLET_KAFKA && selection_takes_all(settings)) {
        db_close(bookmark->db);
        bookmark->db = NULL;
        bookmark->stored = false;
        return WC_OK;
    }
    WC_TRY(status);
    WC_TRY(node_number_take(bookmark->db, "state", settings, &source->provenance, err));
    WC_TRY(ledger_claim(bookmark->db, &bookmark->position_claim, &bookmark->position, err));
    return claim_destination(bookmark, err);
}

enum wc_status
bookmark_save(struct bookmark *bookmark, struct wc_error *err)
{
    if (!bookmark->stored)
        return WC_OK;
    WC_TRY(connect_state(bookmark, err));
    WC_TRY(db_begin(bookmark->db, err));
    const struct destination *destination = &bookmark->destination;
    struct sink_position stored = {(uint64_t)(destination->offset + 1), destination->check, {0}};
    wc_buf_printf(&stored.cursor, "%s %s", destination->format, destination->path);
    enum wc_status status =
        ledger_write(bookmark->db, &bookmark->position_claim, &bookmark->position, err);
    if (status == WC_OK)
        status = ledger_write(bookmark->db, &bookmark->destination_claim, &stored, err);
    wc_buf_free(&stored.cursor);
    if (status == WC_OK)
        return db_commit(bookmark->db, err);
    db_rollback(bookmark->db);
    return status;
}

void
bookmark_rest(struct bookmark *bookmark)
{
    const struct changefeed_settings *staging = &bookmark->settings->changefeed;
    int64_t now = clock_ms();
    if (now - bookmark->used_ms >= staging->staging_idle_time_ms ||
        now - bookmark->opened_ms >= staging->staging_max_lifetime_ms) {
        db_close(bookmark->db);
        bookmark->db = NULL;
    }
}

void
bookmark_close(struct bookmark *bookmark)
{
    db_close(bookmark->db);
    wc_buf_free(&bookmark->position.cursor);
}

/* It only reads, since a claim would end a run that delivers elsewhere. */
enum wc_status
source_takes_copy(const struct settings *settings, const struct provenance *provenance,
                  const struct destination *copied, bool replaces, bool *takes,
                  struct wc_error *err)
{
    const char *state = settings->state ? settings->state : settings->source;
    *takes = false;
    if (!state)
        return WC_OK;
    struct db *db;
    WC_TRY(db_open("state", state, settings, &db, err));
    int64_t node = provenance_node(provenance, settings);
    struct sink_position position = {0}, stored = {0};
    enum wc_status status = ledger_read(db, node, POSITION_PART, &position, err);
    if (status == WC_OK)
        status = ledger_read(db, node, DESTINATION_PART, &stored, err);

    struct destination bound;
    parse_destination(&stored, &bound);
    bool has_slot = provenance->reader[0];
    bool has_begun = position.cursor.len > 0 && !(has_slot && !bound.path[0]);
    wc_buf_free(&position.cursor);
    wc_buf_free(&stored.cursor);
    if (status == WC_OK) {
        bool is_its_own =
            !copied || destination_equal(&bound, copied) || (has_slot && !bound.path[0]);
        *takes = is_its_own && (replaces || !has_begun);
        if (*takes && has_begun)
            status = copy_refuse_narrower_than_log(settings, db, node, err);
    } else if (status == WC_MISSING) {
        /* The slot has the position, but only a note can tell which tables were left out. */
        *takes = settings->state ||
                 (has_slot && copied && copied->path[0] && !selection_takes_all(settings));
        status = WC_OK;
    }
    db_close(db);
    return status;
}

enum wc_status
source_note_copy(const struct settings *settings, const struct provenance *provenance,
                 const struct destination *copied, const char *cursor, struct wc_error *err)
{
    struct bookmark bookmark;
    enum wc_status status =
        bookmark_open(&bookmark, settings, &(struct source){.provenance = *provenance}, true, err);
    if (status == WC_OK) {
        /* A slot's changes need not go where its copy went. */
        if (!provenance->reader[0] || bookmark.destination.path[0])
            bookmark.destination = *copied;
        bookmark.position.cursor.len = 0;
        wc_buf_puts(&bookmark.position.cursor, cursor);
        status = bookmark_save(&bookmark, err);
    }
    if (status == WC_OK)
        status = copy_keep_log_selection(settings, bookmark.db, bookmark.position_claim.node, err);
    bookmark_close(&bookmark);
    return status;
}
