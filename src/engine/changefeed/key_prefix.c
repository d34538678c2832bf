#include "key_prefix.h"

#define REGION_COLUMN "crdb_region"

struct judging {
    const struct mutation *row;
    const struct table_def *target;
    size_t left;
    enum key_prefix verdict;

    /* Of one part, and of the row's columns. */
    struct wc_bytes part;
    bool is_region;
    bool names_shard;
    bool has_twin;
};

/* As in crdb_internal_id_shard_16. */
static bool
is_shard_column(const struct json_member *member)
{
    static const char start[] = "crdb_internal_", middle[] = "_shard_";
    struct wc_bytes name = member->name;
    return name.len > strlen(start) && memcmp(name.ptr, start, strlen(start)) == 0 &&
           memmem(name.ptr, name.len, middle, strlen(middle));
}

bool
key_prefix_is_column(const struct json_member *member)
{
    return json_member_is(member, REGION_COLUMN) || is_shard_column(member);
}

static bool
is_in_key(const struct table_def *target, const struct json_member *member)
{
    for (size_t k = 0; k < target->key_count; k++)
        if (json_member_is(member, target->columns[target->key[k]].name))
            return true;
    return false;
}

static enum wc_status
look_at_column(void *context, const struct json_member *member, struct wc_error *err)
{
    (void)err;
    struct judging *judging = context;
    bool is_equal = wc_bytes_equal(member->raw, judging->part);
    judging->is_region |= is_equal && json_member_is(member, REGION_COLUMN);
    judging->names_shard |= is_shard_column(member);
    judging->has_twin |= is_equal && !is_in_key(judging->target, member);
    return WC_OK;
}

static enum wc_status
judge_part(void *context, const struct json_member *part, struct wc_error *err)
{
    struct judging *judging = context;
    if (judging->left == 0)
        return WC_OK;
    judging->left--;
    judging->part = part->raw;
    judging->is_region = judging->names_shard = judging->has_twin = false;
    WC_TRY(json_each(judging->row->after, JSON_OBJECT, look_at_column, judging, err));
    enum key_prefix verdict = PREFIX_ORDINARY;
    if (judging->is_region)
        verdict = PREFIX_HIDDEN;
    else if (part->kind == JSON_NUMBER)
        verdict = judging->has_twin && !judging->names_shard ? PREFIX_UNCLEAR : PREFIX_HIDDEN;
    judging->verdict = WC_MAX(judging->verdict, verdict);
    return WC_OK;
}

enum wc_status
key_prefix_judge(const struct mutation *row, size_t len, const struct table_def *target,
                 enum key_prefix *out, struct wc_error *err)
{
    struct judging judging = {.row = row, .target = target, .left = len};
    if (row->after.len > 0)
        WC_TRY(json_each(row->key, JSON_ARRAY, judge_part, &judging, err));
    *out = row->after.len > 0 ? judging.verdict : PREFIX_UNCLEAR;
    return WC_OK;
}
