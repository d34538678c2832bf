#include "fold.h"

#include <stdlib.h>

/* What the stage does to the row that had a key when it began. */
enum vacancy { NOT_VACATED, VACATED_BY_DELETE, VACATED_BY_MOVE };

/* A key that some record has had. live and vacancy hold only for the stage that set them. */
struct slot {
    struct effect *live; /* of the row that has the key now; twins follow it */
    size_t stage;
    enum vacancy vacancy;
    bool shared;
    UT_hash_handle hh;
};

struct key_set {
    uint64_t family;
    struct slot *slots;
    UT_hash_handle hh;
};

struct lane {
    const struct apply_table *table;
    struct key_set *keys;
    size_t groups[EFFECT_NONE]; /* one past the index of its latest group of each kind */
    UT_hash_handle hh;
};

static struct lane *
lane_of(struct fold *fold, const struct apply_table *table)
{
    struct lane *lane = fold->last_lane;
    if (!lane || lane->table != table)
        HASH_FIND_PTR(fold->lanes, &table, lane);
    if (!lane) {
        lane = wc_alloc(sizeof *lane);
        lane->table = table;
        HASH_ADD_PTR(fold->lanes, table, lane);
        HASH_FIND(hh, fold->key_sets, &table->family, sizeof table->family, lane->keys);
    }
    if (!lane->keys) {
        lane->keys = wc_alloc(sizeof *lane->keys);
        lane->keys->family = table->family;
        HASH_ADD(hh, fold->key_sets, family, sizeof table->family, lane->keys);
    }
    return fold->last_lane = lane;
}

/* The room was reserved at the start, so nothing moves. */
static inline void *
take_room(struct wc_buf *buf, size_t size)
{
    buf->len += size;
    return memset(buf->ptr + buf->len - size, 0, size);
}

static struct slot *
slot_of(struct fold *fold, const struct record *record, enum key_side side)
{
    struct key_set *keys = lane_of(fold, record->of.table)->keys;
    struct wc_bytes key = record_key(record, side);
    unsigned hash = record->keys[side].hash;
    struct slot *slot;
    HASH_FIND_BYHASHVALUE(hh, keys->slots, key.ptr, key.len, hash, slot);
    if (!slot) {
        slot = take_room(&fold->slots, sizeof *slot);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, keys->slots, key.ptr, key.len, hash, slot);
    }
    return slot;
}

static inline void
refresh(const struct fold *fold, struct slot *slot)
{
    if (slot->stage != fold->stage) {
        slot->stage = fold->stage;
        slot->live = NULL;
        slot->vacancy = NOT_VACATED;
    }
}

static int
compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return a->first < b->first ? -1 : a->first > b->first;
}

static void
end_stage(struct fold *fold)
{
    struct effect *effects = (void *)fold->effects.ptr;
    size_t effect_count = fold->effects.len / sizeof *effects;
    size_t first_group = fold->groups.len / sizeof(struct group);
    size_t count = first_group;
    for (size_t i = fold->stage_start; i < effect_count; i++) {
        struct effect *effect = &effects[i];
        if (effect->kind == EFFECT_NONE)
            continue;
        size_t *place = &lane_of(fold, effect->first->of.table)->groups[effect->kind];
        if (*place > first_group) {
            struct group *group = (struct group *)(void *)fold->groups.ptr + *place - 1;
            group->last = group->last->next = effect;
        } else {
            struct group group = {effect->first->of.table, effect->kind, effect, effect};
            wc_buf_put(&fold->groups, &group, sizeof group);
            *place = ++count;
        }
    }
    if (fold->style == FOLD_FREELY && count > first_group + 1)
        qsort((struct group *)(void *)fold->groups.ptr + first_group, count - first_group,
              sizeof(struct group), compare_groups);
    fold->stage_start = effect_count;
    fold->stage++;
}

static void
start_stage(struct fold *fold)
{
    end_stage(fold);
    fold->effects_interlock = true;
}

static void
add_layer(struct fold *fold, struct effect *effect, const struct record *record)
{
    struct layer *layer = take_room(&fold->layers, sizeof *layer);
    *layer = (struct layer){record, record->traits & RECORD_HAS_GAPS ? effect->newest : NULL};
    effect->newest = layer;
}

static struct effect *
add_effect(struct fold *fold, const struct record *record, struct slot *origin)
{
    struct effect *effect = take_room(&fold->effects, sizeof *effect);
    bool loose = record->traits & RECORD_LOOSE;
    effect->first = record;
    effect->origin = origin;
    effect->kind = record->op == CHANGE_INSERT   ? (loose ? EFFECT_UPSERT : EFFECT_INSERT)
                   : record->op == CHANGE_UPDATE ? (loose ? EFFECT_LOOSE_UPDATE : EFFECT_UPDATE)
                                                 : (loose ? EFFECT_LOOSE_DELETE : EFFECT_DELETE);
    return effect;
}

static void
turn_into_delete(struct effect *effect)
{
    effect->kind = effect->kind == EFFECT_INSERT   ? EFFECT_NONE
                   : effect->kind == EFFECT_UPDATE ? EFFECT_DELETE
                                                   : EFFECT_LOOSE_DELETE;
}

static inline bool
can_extend(const struct fold *fold, const struct effect *effect, const struct record *record)
{
    return fold->style != FOLD_NOTHING && effect->first->of.table == record->of.table &&
           effect->kind != EFFECT_LOOSE_UPDATE && !key_is_partial(record->of.table->def) &&
           !(record->op == CHANGE_UPDATE && record->traits & RECORD_LOOSE);
}

/* What no source can have done, such as two inserts of a key, is left for the target to refuse. */
static bool
fits_stage(const struct fold *fold, const struct record *record, const struct slot *before,
           const struct slot *after)
{
    bool deletes_come_first = fold->style == FOLD_FREELY;
    if (after != before) {
        bool free = after->vacancy == NOT_VACATED ||
                    (after->vacancy == VACATED_BY_DELETE && deletes_come_first);
        if (after->live || !free || (before->live && before->live->kind == EFFECT_UPSERT))
            return false;
    }
    if (before->live)
        return can_extend(fold, before->live, record) &&
               (record->op != CHANGE_INSERT || record->traits & RECORD_LOOSE);
    return before->vacancy == NOT_VACATED || (record->op == CHANGE_INSERT && deletes_come_first);
}

static void
fold_keyed(struct fold *fold, const struct record *record, struct slot *before, struct slot *after)
{
    if (!fits_stage(fold, record, before, after)) {
        start_stage(fold);
        refresh(fold, before);
        refresh(fold, after);
    }
    struct effect *effect = before->live;
    if (!effect)
        effect = add_effect(fold, record, before);
    else if (record->op == CHANGE_DELETE)
        turn_into_delete(effect);
    /* Else a delete of it would come first, and take the row that has yet to move away. */
    if (effect->kind == EFFECT_UPSERT && before->vacancy != NOT_VACATED)
        effect->kind = EFFECT_INSERT;

    before->live = NULL;
    if (record->op == CHANGE_DELETE) {
        if (effect->kind != EFFECT_NONE && before->vacancy == NOT_VACATED)
            before->vacancy = VACATED_BY_DELETE;
        return;
    }
    add_layer(fold, effect, record);
    after->live = effect;
    if (after != before) {
        fold->effects_interlock = true;
        if (effect->kind != EFFECT_INSERT)
            before->vacancy = VACATED_BY_MOVE;
    }
}

/* Twins cannot be told apart, so a change may take any, and the effects have no order. */
static void
fold_twins(struct fold *fold, const struct record *record, struct slot *before, struct slot *after)
{
    if (record->op != CHANGE_INSERT && before->live && !can_extend(fold, before->live, record)) {
        start_stage(fold);
        refresh(fold, before);
        refresh(fold, after);
    }
    struct effect *effect = record->op == CHANGE_INSERT ? NULL : before->live;
    if (effect)
        before->live = effect->twin;
    if (!effect)
        effect = add_effect(fold, record, record->op == CHANGE_INSERT ? NULL : before);
    else if (record->op == CHANGE_DELETE)
        turn_into_delete(effect);
    if (record->op == CHANGE_DELETE)
        return;
    add_layer(fold, effect, record);
    effect->twin = after->live;
    after->live = effect;
}

static void
fold_record(struct fold *fold, const struct record *record)
{
    const struct table_def *def = record->of.table->def;
    if (def->key_count == 0) {
        add_layer(fold, add_effect(fold, record, NULL), record);
        return;
    }
    struct slot *before = slot_of(fold, record, KEY_BEFORE);
    struct slot *after = record->traits & RECORD_MOVES ? slot_of(fold, record, KEY_AFTER) : before;
    refresh(fold, before);
    refresh(fold, after);
    if (def->key_is_unique)
        fold_keyed(fold, record, before, after);
    else
        fold_twins(fold, record, before, after);
}

static void
forget(struct fold *fold)
{
    struct lane *lane = fold->lanes;
    HASH_CLEAR(hh, fold->lanes);
    for (struct lane *next; lane; lane = next) {
        next = lane->hh.next;
        free(lane);
    }
    struct key_set *keys = fold->key_sets;
    HASH_CLEAR(hh, fold->key_sets);
    for (struct key_set *next; keys; keys = next) {
        next = keys->hh.next;
        HASH_CLEAR(hh, keys->slots);
        free(keys);
    }
    fold->groups.len = fold->effects.len = fold->layers.len = fold->slots.len = 0;
    *fold = (struct fold){.groups = fold->groups,
                          .effects = fold->effects,
                          .layers = fold->layers,
                          .slots = fold->slots};
}

void
fold_rows(struct fold *fold, struct items rows, enum fold_style style)
{
    forget(fold);
    fold->style = style;
    wc_buf_reserve(&fold->effects, rows.count * sizeof(struct effect));
    wc_buf_reserve(&fold->layers, rows.count * sizeof(struct layer));
    wc_buf_reserve(&fold->slots, 2 * rows.count * sizeof(struct slot));
    for (size_t i = 0; i < rows.count; i++) {
        const struct record *record = rows.at[i].record;
        const struct record *previous = rows.at[i ? i - 1 : 0].record;
        if (style == FOLD_NOTHING &&
            (record->of.table != previous->of.table || record->op != previous->op))
            start_stage(fold);
        fold_record(fold, record);
    }
    end_stage(fold);
}

void
fold_compare(struct fold *fold, const struct fold *earlier)
{
    for (const struct key_set *keys = fold->key_sets; keys; keys = keys->hh.next) {
        const struct key_set *others;
        HASH_FIND(hh, earlier->key_sets, &keys->family, sizeof keys->family, others);
        for (struct slot *slot = others ? keys->slots : NULL; slot; slot = slot->hh.next) {
            const struct slot *same;
            HASH_FIND_BYHASHVALUE(hh, others->slots, slot->hh.key, slot->hh.keylen, slot->hh.hashv,
                                  same);
            slot->shared |= same != NULL;
            fold->shares_keys |= slot->shared;
        }
    }
}

bool
fold_must_wait(const struct fold *fold, const struct effect *effect)
{
    return fold->shares_keys &&
           (fold->effects_interlock || (effect->origin && effect->origin->shared));
}

bool
effect_read_row(const struct effect *effect, struct wf_datum *row)
{
    size_t count = effect->first->of.table->def->column_count;
    bool whole = false;
    for (const struct layer *layer = effect->newest; layer && !whole; layer = layer->older) {
        const uint8_t *at = record_values(layer->record);
        whole = true;
        for (size_t i = 0; i < count; i++) {
            struct wf_datum value = value_take(&at);
            if (layer == effect->newest || row[i].form == WF_EXTERNAL)
                row[i] = value;
            whole &= row[i].form != WF_EXTERNAL;
        }
    }
    return whole;
}

void
fold_release(struct fold *fold)
{
    forget(fold);
    wc_buf_free(&fold->groups);
    wc_buf_free(&fold->effects);
    wc_buf_free(&fold->layers);
    wc_buf_free(&fold->slots);
}
