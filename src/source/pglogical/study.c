#include "study.h"

#include <stdlib.h>

#include "base/position.h"
#include "engine/copy/names.h"
#include "engine/destination.h"
#include "engine/route.h"
#include "hiding.h"

struct touch {
    uint32_t oid;
    bool is_described;
    bool lacks_value;
};

/* A table from one point of the transaction on. */
struct version {
    struct relation *relation; /* NULL for a description that is withheld */
    struct layout *layout;     /* these two go to the relation once the study is over */
    struct table_def *def;
    struct table *table;
    struct table *before; /* of a schema change; NULL where the table is new */
    bool announces;
    unsigned flags;
};

static struct version *
versions_of(const struct study *study, size_t *count)
{
    *count = study->versions.len / sizeof(struct version);
    return (void *)study->versions.ptr;
}

#define EACH_TOUCH(touch, study)                                                                   \
    for (struct touch * (touch) = (void *)(study)->touched.ptr;                                    \
         (study)->touched.len && (uint8_t *)(touch) < (study)->touched.ptr + (study)->touched.len; \
         (touch)++)

static void
forget_versions(struct study *study)
{
    size_t count;
    struct version *versions = versions_of(study, &count);
    for (size_t i = 0; i < count; i++) {
        if (versions[i].relation)
            versions[i].relation->staged = 0;
        layout_free(versions[i].layout);
        table_def_free(versions[i].def);
        table_release(versions[i].table);
        table_release(versions[i].before);
    }
    study->versions.len = study->advanced = study->early_count = 0;
}

void
study_release(struct study *study)
{
    forget_versions(study);
    wc_buf_free(&study->versions);
    wc_buf_free(&study->touched);
}

/* Looks at the last few only, so a table may be listed again. */
static struct touch *
touch_of(struct study *study, uint32_t oid)
{
    enum { MOST_SEARCHED = 4096 };
    struct touch *all = (void *)study->touched.ptr;
    size_t count = study->touched.len / sizeof *all;
    for (size_t i = count; i-- > 0 && count - i <= MOST_SEARCHED;)
        if (all[i].oid == oid)
            return &all[i];
    wc_buf_put(&study->touched, &(struct touch){.oid = oid}, sizeof *all);
    return (struct touch *)(void *)study->touched.ptr + count;
}

void
study_note(struct study *study, const struct pgoutput_message *message)
{
    switch (message->kind) {
    case PGOUTPUT_BEGIN:
        study->touched.len = 0;
        break;
    case PGOUTPUT_RELATION:
        touch_of(study, message->oid)->is_described = true;
        break;
    case PGOUTPUT_INSERT:
    case PGOUTPUT_UPDATE:
    case PGOUTPUT_DELETE:
        touch_of(study, message->oid)->lacks_value |= message->lacks_value;
        break;
    default:
        break;
    }
}

static const struct version *
staged_version(const struct study *study, const struct relation *relation)
{
    size_t count;
    return relation->staged ? &versions_of(study, &count)[relation->staged - 1] : NULL;
}

static const struct layout *
layout_of(const struct study *study, const struct relation *relation)
{
    return relation->staged ? staged_version(study, relation)->layout : relation->layout;
}

static const struct table_def *
def_of(const struct study *study, const struct relation *relation)
{
    return relation->staged ? staged_version(study, relation)->def : relation->def;
}

static bool
is_local(const struct study *study)
{
    return study->watch->publisher->settings->destination->is_local;
}

static bool
lacks_labels(const struct table_def *def, const struct table_def *present)
{
    for (const struct type_def *type = def->types; type < def->types + def->type_count; type++)
        for (size_t i = 0; i < present->type_count; i++)
            if (present->types[i].oid == type->oid &&
                present->types[i].member_count != type->member_count)
                return true;
    return false;
}

/*
 * Takes over layout. A file gets nothing here but what the message itself shows, since after a kill
 * it must get the same again.
 */
static struct version *
add_version(struct study *study, struct relation *relation, struct layout *layout)
{
    struct watch *watch = study->watch;
    const struct layout *known = layout_of(study, relation);
    const struct table_def *def = def_of(study, relation);
    struct version version = {relation, layout, table_builder_define(watch->builder, layout),
                              table_builder_make(watch->builder, layout), .announces = !known};
    bool is_older = known && known->since >= study->transaction->lsn;
    if (known && !is_older)
        version.announces =
            !layout_same_shape(known, layout) ||
            (def && relation->present && !is_local(study) && !copy_defs_agree(def, version.def));
    if (known && version.announces)
        version.before =
            def ? feed_table(watch->feed, def) : table_builder_make(watch->builder, known);
    /* So that a target commits them before the rows, which may have them. */
    if (def && version.announces && lacks_labels(def, version.def))
        version.flags = CHANGE_LOOSE;
    if (def && !is_older && !version.announces) {
        table_def_free(version.def);
        version.def = table_def_copy(def);
    }
    wc_buf_put(&study->versions, &version, sizeof version);
    return &versions_of(study, &relation->staged)[relation->staged - 1];
}

static bool
same_name(const struct layout *a, const struct layout *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->schema, b->schema) == 0;
}

/* pgoutput says nothing when a table is dropped, or renamed and then left alone. */
static bool
takes_another_name(const struct study *study, const struct layout *layout)
{
    EACH_RELATION (other, &study->watch->relations) {
        const struct layout *theirs = layout_of(study, other);
        bool is_dropped = other->resynced && !other->def;
        if (other->oid != layout->oid && theirs && !is_dropped &&
            theirs->since < study->transaction->lsn && same_name(theirs, layout))
            return true;
    }
    return false;
}

/* The table itself, and then its parents. */
static struct ancestor
level_of(const struct table_def *def, size_t level)
{
    return level > 0 ? def->ancestors[level - 1]
                     : (struct ancestor){.oid = def->oid, .schema = def->schema, .name = def->name};
}

/* Nor does it say when a parent is renamed, which a target learns only with a partition's change.
 */
static bool
meets_name_of_parent(const struct study *study, const struct table_def *def)
{
    EACH_RELATION (other, &study->watch->relations) {
        const struct table_def *theirs = other->def;
        for (size_t at = 0; theirs && at <= theirs->ancestor_count; at++) {
            for (size_t level = at == 0; level <= def->ancestor_count; level++) {
                struct ancestor a = level_of(def, level), b = level_of(theirs, at);
                if (a.oid != b.oid && !strcmp(a.name, b.name) && !strcmp(a.schema, b.schema))
                    return true;
            }
        }
    }
    return false;
}

static bool
is_in_family(const struct relation *relation, uint32_t root)
{
    return (relation->def && root_of(relation->def) == root) ||
           (relation->present && root_of(relation->present->def) == root);
}

/* Whether a column has the name that another one had. Such a change cannot be made twice. */
static bool
passes_name_on(const struct layout *before, const struct layout *after)
{
    for (size_t i = 0; i < after->count; i++)
        for (size_t at = 0; at < before->count; at++)
            if (after->columns[i].number != before->columns[at].number &&
                strcmp(after->columns[i].name, before->columns[at].name) == 0)
                return true;
    return false;
}

/* A target changes a partition's columns on its parent, and so on all the others too. */
static void
judge_partition(struct study *study, struct relation *relation, const struct layout *before,
                const struct version *version)
{
    struct watch *watch = study->watch;
    uint32_t root = root_of(version->def);
    if (before && (!relation->present || passes_name_on(before, version->layout) ||
                   !layout_same_shape(version->layout, relation->present->layout)))
        relation_doubt(relation, "its columns have changed in a way that partitions cannot follow");
    EACH_RELATION (other, &watch->relations)
        if (other != relation && is_in_family(other, root) && other->def &&
            (other->doubt || (before ? watch_has_moved(other) : watch_is_behind(other))))
            relation_doubt(relation, "other partitions of its table have changed too");
}

static bool
descends_from(const struct table_def *def, uint32_t oid)
{
    bool descends = def->oid == oid;
    for (size_t i = 0; i < def->inherited_count; i++)
        descends |= def->inherited[i].oid == oid;
    return descends;
}

/* Whether the other table is or was tied to this one by INHERITS. */
static bool
is_relative(const struct relation *other, const struct table_def *def)
{
    const struct table_def *defs[] = {other->def, latest_def(other)};
    bool is_tied = false;
    for (size_t side = 0; side < ARRAY_LEN(defs) && other->def && other->oid != def->oid; side++) {
        is_tied |= descends_from(defs[side], def->oid);
        for (size_t i = 0; i < def->inherited_count; i++)
            is_tied |= descends_from(defs[side], def->inherited[i].oid);
    }
    return is_tied;
}

/*
 * Tables that are tied by INHERITS share some columns, which a target changes on all of them at
 * once. The stream tells of each table at another time, so it follows a change of such columns only
 * if all can be given it now: the catalog has no other one, and no name has passed on.
 */
static void
judge_inheritance(struct study *study, const struct layout *before, const struct version *version)
{
    struct relation *relation = version->relation;
    bool is_plain = relation->present && !passes_name_on(before, version->layout) &&
                    layout_same_columns(version->layout, relation->present->layout);
    EACH_RELATION (other, &study->watch->relations)
        if ((is_relative(other, version->def) ||
             (relation->def && is_relative(other, relation->def))) &&
            (!is_plain || other->doubt || !other->present ||
             !layouts_change_alike(before, version->layout, layout_of(study, other),
                                   other->present->layout)))
            relation_doubt(relation, "tables that share columns with it have changed too");
}

static bool
is_partition_or_root(const struct relation *relation, const struct table_def *def)
{
    return def->ancestor_count > 0 || (relation->present && relation->present->is_partitioned);
}

static void
judge_version(struct study *study, const struct layout *before, bool has_new_name,
              const struct column_matching *matching, struct version *version)
{
    struct relation *relation = version->relation;
    if (matching->doubt == DOUBT_COLUMNS)
        relation_doubt(relation,
                       "the catalog no longer tells whether column %s is new, or an earlier one",
                       matching->column);
    else if (matching->doubt == DOUBT_PUBLICATION)
        relation_doubt(relation, "column %s has joined or left the publication", matching->column);
    version->announces &= matching->doubt == DOUBT_NONE;
    if (has_new_name && takes_another_name(study, version->layout))
        relation_doubt(relation,
                       "it has the name of an earlier table, which was dropped or renamed");
    if (is_local(study) || !watch_may_mend(study->watch, relation))
        return;
    if (before && !relation->present && version->announces)
        relation_doubt(relation, "it was altered and then dropped");
    if (relation->present && watch_has_moved(relation))
        relation_doubt(relation, "it was attached or detached");
    if (version->announces && meets_name_of_parent(study, version->def))
        relation_doubt(relation, "a partitioned table has passed a name on, or taken one");
    if (version->before && !version->before->captured)
        relation_doubt(relation, "it has joined the selected tables");
    bool keeps_columns = before && layout_same_shape(before, version->layout);
    if (version->announces && !keeps_columns && is_partition_or_root(relation, version->def))
        judge_partition(study, relation, before, version);
    else if (version->announces && before && !layout_same_columns(before, version->layout))
        judge_inheritance(study, before, version);
}

void
study_describe(struct study *study, const struct pgoutput_message *message)
{
    struct watch *watch = study->watch;
    const struct transaction *transaction = study->transaction;
    if (message->kind == PGOUTPUT_TYPE) {
        table_builder_note_type(watch->builder, message);
        return;
    }
    struct relation *relation = relation_enter(&watch->relations, message->oid);
    const struct layout *known = layout_of(study, relation);
    relation->present = sight_find(&watch->sight, message->oid);
    /* It has come and gone, and nothing tells whether all its rows were published. */
    if (!known && !relation->present && !relation->resynced && !watch_is_passive(watch) &&
        watch->publisher->settings->destination->is_database)
        relation_set_resynced(&watch->relations, relation,
                              wc_buf_text(&watch->sight.snapshot_text));
    if (relation_withholds(relation, transaction)) {
        wc_buf_put(&study->versions, &(struct version){0}, sizeof(struct version));
        return;
    }
    const struct layout *before = known && known->since < transaction->lsn ? known : NULL;
    struct column_matching matching =
        layout_match_columns(before, message, relation->present ? relation->present->whole : NULL);
    bool has_new_name = !known || (before && !same_name(before, matching.layout));
    hiding_take_description(watch, relation, def_of(study, relation), &matching);
    struct version *version = add_version(study, relation, matching.layout);
    /* A table that is gone by now may have been there all along. */
    version->flags |= !known && !relation->present ? CHANGE_LOOSE : 0;
    if (version->table->captured && (before || !known))
        judge_version(study, before, has_new_name, &matching, version);
    /* No change comes under the name of such a partition. */
    if (watch_goes_by_root(watch, relation) && version->def->ancestor_count > 0 &&
        !(relation->present && relation->present->is_partitioned))
        version->announces &= watch_may_mend(watch, relation) && !known;
}

/* A new label comes without a Relation message, and may be given early. */
static void
add_labels(struct study *study)
{
    EACH_TOUCH (touch, study) {
        struct relation *relation = relation_find(&study->watch->relations, touch->oid);
        if (!relation || !relation->def || !relation->present || relation->staged ||
            !lacks_labels(relation->def, relation->present->def) ||
            relation_withholds(relation, study->transaction))
            continue;
        if (watch_may_mend(study->watch, relation) &&
            (watch_has_moved(relation) || meets_name_of_parent(study, relation->present->def)))
            relation_doubt(relation, "its parents have changed");
        add_version(study, relation, layout_copy(relation->layout));
    }
    versions_of(study, &study->early_count);
}

/* So that all partitions of a table are always known in the shape that their parent has. */
static void
add_siblings(struct study *study)
{
    struct watch *watch = study->watch;
    struct lookup roots = {0};
    size_t count;
    const struct version *versions = versions_of(study, &count);
    for (size_t i = study->early_count; i < count; i++)
        if (versions[i].before && versions[i].announces && versions[i].table->captured &&
            is_partition_or_root(versions[i].relation, versions[i].def))
            *lookup_at(&roots, number_text(root_of(versions[i].def)).text) = versions[i].relation;
    for (struct relation *other = roots.entries ? watch->relations.by_oid : NULL; other;
         other = other->hh.next) {
        const struct layout *known = layout_of(study, other);
        struct relation *cause = other->def && other->present && *other->stamps.membership
                                     ? lookup_get(&roots, number_text(root_of(other->def)).text)
                                     : NULL;
        if (!cause || !watch_may_mend(watch, other) ||
            layout_same_shape(known, other->present->layout) ||
            layout_same_columns(cause->layout ? cause->layout : known, layout_of(study, cause)))
            continue;
        if (!same_name(known, other->present->layout))
            relation_doubt(cause, "other partitions of its table have changed too");
        struct version *version = add_version(study, other, layout_copy(other->present->layout));
        version->announces &= !watch_goes_by_root(watch, other) && !other->present->is_partitioned;
    }
    lookup_release(&roots, false);
}

/* Likewise for tables tied by INHERITS, whose changes judge_inheritance has found to be alike. */
static void
add_relatives(struct study *study)
{
    size_t count, unused;
    versions_of(study, &count);
    for (size_t i = study->early_count; i < count; i++) {
        const struct version cause = versions_of(study, &unused)[i];
        if (!cause.before || !cause.announces || !cause.table->captured ||
            !cause.relation->layout || layout_same_columns(cause.relation->layout, cause.layout))
            continue;
        EACH_RELATION (other, &study->watch->relations)
            if (is_relative(other, cause.def) && other->present && *other->stamps.membership &&
                watch_may_mend(study->watch, other) &&
                !layout_same_columns(layout_of(study, other), other->present->layout))
                add_version(study, other, layout_copy(other->present->layout));
    }
}

/* Sets *needs_resync for a table that cannot take its changes as it is. A file can. */
static enum wc_status
weigh_doubts(struct study *study, bool *needs_resync, struct wc_error *err)
{
    struct watch *watch = study->watch;
    const struct route *route = study->transaction->route;
    bool has_looked = false;
    *needs_resync = false;
    EACH_TOUCH (touch, study) {
        struct relation *relation = relation_find(&watch->relations, touch->oid);
        if (!relation || relation_withholds(relation, study->transaction))
            continue;
        if (touch->lacks_value && relation->present && relation->present->is_captured)
            relation_doubt(relation, "a row has come into its row filter without a TOASTed value");
        if (!relation->doubt)
            continue;
        if (!has_looked)
            WC_TRY(mend_look_for_loop(watch, err));
        has_looked = true;
        const struct layout *layout = layout_of(study, relation);
        if (route && layout && route_alters(route) &&
            route_is_echo(route, layout->schema, layout->name))
            relation_clear_doubt(relation);
        else if (!watch_may_mend(watch, relation))
            WC_TRY(watch_raise(watch, relation, study->transaction->lsn, err));
        else
            *needs_resync |= !is_local(study);
    }
    return WC_OK;
}

static bool
packs_alike(const struct layout *a, const struct layout *b)
{
    struct wc_buf packed[2] = {0};
    layout_pack(a, &packed[0]);
    layout_pack(b, &packed[1]);
    bool alike = wc_bytes_equal(wc_buf_bytes(&packed[0]), wc_buf_bytes(&packed[1]));
    wc_buf_free(&packed[0]);
    wc_buf_free(&packed[1]);
    return alike;
}

static enum wc_status
keep_versions(struct study *study, struct wc_error *err)
{
    struct watch *watch = study->watch;
    size_t count;
    struct version *versions = versions_of(study, &count);
    for (struct version *version = versions; version < versions + count; version++) {
        struct relation *relation = version->relation;
        if (!relation)
            continue;
        /* Rows may come before the table's first description in this transaction. */
        if (!relation->table && relation->layout)
            relation->table = table_builder_make(watch->builder, relation->layout);
        relation->unstored |= version->announces || !relation->layout ||
                              !packs_alike(relation->layout, version->layout);
        if (relation->present && version->announces)
            text_replace(&relation->stamps.links, relation->present->stamps.links);
        layout_free(relation->layout);
        table_def_free(relation->def);
        relation->layout = version->layout;
        relation->def = version->def;
        relation->staged = 0;
        version->layout = NULL;
        version->def = NULL;
    }
    if (relations_are_stored(&watch->relations))
        return WC_OK;
    /* A target with one writer must have finished its own transaction. */
    WC_TRY(feed_flush(watch->feed, err));
    return relations_store(&watch->relations, study->transaction->lsn, err);
}

enum wc_status
study_transaction(struct study *study, const struct transaction *transaction,
                  enum wc_status (*replay)(void *context, struct wc_error *err), void *context,
                  bool *has_news, struct wc_error *err)
{
    struct watch *watch = study->watch;
    bool describes = false, has_types = false, needs_resync;
    study->transaction = transaction;
    if (transaction->xid == 0)
        study->touched.len = 0;
    EACH_TOUCH (touch, study) {
        const struct relation *relation = relation_find(&watch->relations, touch->oid);
        describes |= touch->is_described;
        has_types |= relation && relation->stamps.types && *relation->stamps.types;
    }
    if (describes || (has_types && !is_local(study)))
        WC_TRY(watch_look_past(watch, transaction, !describes, err));
    for (;;) {
        if (has_types && !is_local(study))
            add_labels(study);
        WC_TRY(replay(context, err));
        if (describes && !is_local(study)) {
            add_siblings(study);
            add_relatives(study);
        }
        WC_TRY(weigh_doubts(study, &needs_resync, err));
        if (!needs_resync)
            break;
        forget_versions(study);
        WC_TRY(mend_rows(watch, err));
    }
    *has_news = study->versions.len > 0;
    return *has_news ? keep_versions(study, err) : WC_OK;
}

enum wc_status
study_advance(struct study *study, struct wc_error *err)
{
    size_t count;
    const struct version *version = &versions_of(study, &count)[study->advanced++];
    if (!version->relation)
        return WC_OK;
    table_release(version->relation->table);
    version->relation->table = table_hold(version->table);
    const struct shape *shapes[] = {version->before ? &version->before->shape : NULL,
                                    &version->table->shape};
    struct change change = {
        .op = CHANGE_SCHEMA,
        .flags = version->flags,
        .shapes = shapes,
        .shape_count = ARRAY_LEN(shapes),
    };
    return version->announces ? feed_change(study->watch->feed, &change, err) : WC_OK;
}

enum wc_status
study_enter(struct study *study, struct wc_error *err)
{
    while (study->advanced < study->early_count)
        WC_TRY(study_advance(study, err));
    return WC_OK;
}

enum wc_status
study_leave(struct study *study, struct wc_error *err)
{
    while (study->advanced < study->versions.len / sizeof(struct version))
        WC_TRY(study_advance(study, err));
    forget_versions(study);
    return WC_OK;
}

enum wc_status
study_use(struct study *study, uint32_t oid, struct table **out)
{
    struct relation *relation = relation_find(&study->watch->relations, oid);
    *out = NULL;
    if (relation && relation_withholds(relation, study->transaction))
        return WC_OK;
    if (!relation || !relation->layout)
        return WC_MISSING;
    if (WC_UNLIKELY(!relation->table))
        relation->table = table_builder_make(study->watch->builder, relation->layout);
    *out = relation->table;
    return WC_OK;
}

/* Only the last transaction that changed the table can account for the file that it has. */
void
study_note_truncate(struct study *study, uint32_t oid)
{
    EACH_RELATION (relation, &study->watch->relations) {
        const struct sighting *present = relation->present;
        if (relation->is_refiled && present && present->row_xid == study->transaction->xid &&
            (relation->oid == oid || root_of(present->def) == oid)) {
            relation->is_refiled = false;
            relation->unstored = true;
        }
    }
}
