#include "gtid.h"

#include <ctype.h>
#include <stdlib.h>

#include "wire.h"

static int
compare_origins(const struct gtid_origin *a, const struct gtid_origin *b)
{
    if (a->domain != b->domain)
        return a->domain < b->domain ? -1 : 1;
    return memcmp(a, b, sizeof *a);
}

static void
add_range(struct gtid_set *set, struct gtid_range added)
{
    const struct gtid_origin *origin = &added.last.origin;
    size_t start = 0;
    for (; start < set->count; start++) {
        int order = compare_origins(&set->ranges[start].last.origin, origin);
        if (order > 0 || (order == 0 && set->ranges[start].last.number + 1 >= added.first))
            break;
    }
    size_t end = start;
    for (; end < set->count; end++) {
        const struct gtid_range *joined = &set->ranges[end];
        if (compare_origins(&joined->last.origin, origin) != 0 ||
            joined->first > added.last.number + 1)
            break;
        added.first = WC_MIN(added.first, joined->first);
        if (set->vendor == VENDOR_MYSQL)
            added.last.number = WC_MAX(added.last.number, joined->last.number);
    }
    if (end == start)
        set->ranges = wc_realloc(set->ranges, (set->count + 1) * sizeof added);
    memmove(set->ranges + start + 1, set->ranges + end, (set->count - end) * sizeof added);
    set->count = set->count + 1 - (end - start);
    set->ranges[start] = added;
}

void
gtid_set_add(struct gtid_set *set, const struct gtid *gtid)
{
    add_range(set, (struct gtid_range){*gtid, set->vendor == VENDOR_MYSQL ? gtid->number : 1});
}

static const struct gtid_range *
find_range(const struct gtid_set *set, const struct gtid_origin *origin, uint64_t number)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct gtid_range *range = &set->ranges[i];
        if (range->first <= number && number <= range->last.number &&
            compare_origins(&range->last.origin, origin) == 0)
            return range;
    }
    return NULL;
}

bool
gtid_set_covers(const struct gtid_set *set, const struct gtid_set *part)
{
    for (size_t i = 0; i < part->count; i++) {
        const struct gtid_range *wanted = &part->ranges[i];
        const struct gtid_range *found = find_range(set, &wanted->last.origin, wanted->first);
        if (!found || found->last.number < wanted->last.number)
            return false;
    }
    return true;
}

bool
gtid_is_passed(const struct gtid_set *reached, const struct gtid_set *read, const struct gtid *gtid)
{
    if (reached->vendor == VENDOR_MYSQL)
        return find_range(reached, &gtid->origin, gtid->number) != NULL;

    /* Without gtid_strict_mode a domain's numbers may go back, so only equality tells. */
    const struct gtid_range *goal = find_range(reached, &gtid->origin, 1);
    const struct gtid_range *at = find_range(read, &gtid->origin, 1);
    return goal &&
           !(at && at->last.number == goal->last.number && at->last.server == goal->last.server);
}

uint64_t
gtid_set_size(const struct gtid_set *set)
{
    uint64_t size = 0;
    for (size_t i = 0; i < set->count; i++)
        size += set->ranges[i].last.number - set->ranges[i].first + 1;
    return size;
}

uint64_t
gtid_set_size_with(const struct gtid_set *set, const struct gtid *next)
{
    if (set->vendor == VENDOR_MYSQL)
        return gtid_set_size(set) + 1;
    const struct gtid_range *replaced = find_range(set, &next->origin, 1);
    return gtid_set_size(set) + next->number - (replaced ? replaced->last.number : 0);
}

void
gtid_set_copy(struct gtid_set *set, const struct gtid_set *from)
{
    set->vendor = from->vendor;
    set->count = from->count;
    set->ranges = wc_realloc(set->ranges, (from->count + 1) * sizeof *set->ranges);
    if (from->count > 0)
        memcpy(set->ranges, from->ranges, from->count * sizeof *set->ranges);
}

void
gtid_set_free(struct gtid_set *set)
{
    free(set->ranges);
    *set = (struct gtid_set){.vendor = set->vendor};
}

static bool
take_char(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static bool
take_number(const char **at, uint64_t least, uint64_t most, uint64_t *out)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    *out = strtoull(*at, &end, 10);
    *at = end;
    return least <= *out && *out <= most;
}

static bool
take_domain(const char **at, struct gtid_set *set)
{
    uint64_t domain;
    uint64_t server;
    struct gtid gtid = {0};
    if (!take_number(at, 0, UINT32_MAX, &domain) || !take_char(at, '-') ||
        !take_number(at, 0, UINT32_MAX, &server) || !take_char(at, '-') ||
        !take_number(at, 1, UINT64_MAX - 1, &gtid.number))
        return false;
    gtid.origin.domain = (uint32_t)domain;
    gtid.server = (uint32_t)server;
    if (find_range(set, &gtid.origin, 1))
        return false;
    gtid_set_add(set, &gtid);
    return true;
}

static bool
dash_precedes(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

static bool
take_uuid(const char **at, uint8_t uuid[UUID_SIZE])
{
    for (size_t i = 0; i < UUID_SIZE; i++, *at += 2) {
        if ((dash_precedes(i) && !take_char(at, '-')) || !isxdigit((unsigned char)(*at)[0]) ||
            !isxdigit((unsigned char)(*at)[1]))
            return false;
        uuid[i] = (uint8_t)strtoul((char[]){(*at)[0], (*at)[1], 0}, NULL, 16);
    }
    return true;
}

static bool
take_tag(const char **at, struct gtid_origin *origin)
{
    size_t len = 0;
    memset(origin->tag, 0, sizeof origin->tag);
    for (; len < GTID_TAG_MAX && (isalnum((unsigned char)**at) || **at == '_'); ++*at)
        origin->tag[len++] = (char)tolower((unsigned char)**at);
    return len > 0 && take_char(at, ':');
}

static bool
take_ranges(const char **at, struct gtid_set *set)
{
    struct gtid_range range = {0};
    if (!take_uuid(at, range.last.origin.uuid) || **at != ':')
        return false;
    while (take_char(at, ':')) {
        if (!isdigit((unsigned char)**at) && !take_tag(at, &range.last.origin))
            return false;
        if (!take_number(at, 1, INT64_MAX, &range.first))
            return false;
        range.last.number = range.first;
        if (take_char(at, '-') && !take_number(at, range.first, INT64_MAX, &range.last.number))
            return false;
        add_range(set, range);
    }
    return true;
}

bool
gtid_set_parse(struct gtid_set *set, struct wc_bytes text)
{
    struct wc_buf dense = {0};
    for (size_t i = 0; i < text.len; i++)
        if (!isspace(text.ptr[i]))
            wc_buf_putc(&dense, (char)text.ptr[i]);
    const char *at = wc_buf_text(&dense);
    bool sound = true;
    set->count = 0;
    if (*at && strcmp(at, "none") != 0) {
        do
            sound = set->vendor == VENDOR_MYSQL ? take_ranges(&at, set) : take_domain(&at, set);
        while (sound && take_char(&at, ','));
        sound = sound && !*at;
    }
    wc_buf_free(&dense);
    return sound;
}

void
uuid_put(struct wc_buf *out, const uint8_t uuid[UUID_SIZE])
{
    for (size_t i = 0; i < UUID_SIZE; i++) {
        if (dash_precedes(i))
            wc_buf_putc(out, '-');
        wc_buf_put_hex(out, (struct wc_bytes){uuid + i, 1});
    }
}

/* previous is the origin that was printed last, or NULL. */
static void
put_origin(const struct gtid_origin *origin, const struct gtid_origin *previous, struct wc_buf *out)
{
    if (!previous || memcmp(origin->uuid, previous->uuid, UUID_SIZE) != 0) {
        if (previous)
            wc_buf_putc(out, ',');
        uuid_put(out, origin->uuid);
    }
    if (origin->tag[0] && (!previous || compare_origins(origin, previous) != 0)) {
        wc_buf_putc(out, ':');
        wc_buf_puts(out, origin->tag);
    }
    wc_buf_putc(out, ':');
}

void
gtid_put(enum vendor vendor, const struct gtid *gtid, struct wc_buf *out)
{
    if (vendor == VENDOR_MYSQL) {
        put_origin(&gtid->origin, NULL, out);
    } else {
        wc_buf_put_uint(out, gtid->origin.domain);
        wc_buf_putc(out, '-');
        wc_buf_put_uint(out, gtid->server);
        wc_buf_putc(out, '-');
    }
    wc_buf_put_uint(out, gtid->number);
}

void
gtid_set_put(const struct gtid_set *set, struct wc_buf *out)
{
    if (set->count == 0)
        wc_buf_puts(out, "none");
    for (size_t i = 0; i < set->count; i++) {
        const struct gtid_range *range = &set->ranges[i];
        if (set->vendor == VENDOR_MARIADB) {
            if (i > 0)
                wc_buf_putc(out, ',');
            gtid_put(set->vendor, &range->last, out);
            continue;
        }
        put_origin(&range->last.origin, i > 0 ? &range[-1].last.origin : NULL, out);
        if (range->first < range->last.number) {
            wc_buf_put_uint(out, range->first);
            wc_buf_putc(out, '-');
        }
        wc_buf_put_uint(out, range->last.number);
    }
}

/* Where the ranges of the origin at start end. */
static size_t
origin_end(const struct gtid_set *set, size_t start)
{
    size_t end = start + 1;
    while (end < set->count &&
           compare_origins(&set->ranges[end].last.origin, &set->ranges[start].last.origin) == 0)
        end++;
    return end;
}

/* A count of origins; then of each its UUID, any tag, a count of ranges, and each range's ends. */
void
gtid_set_encode(const struct gtid_set *set, struct wc_buf *out)
{
    uint64_t origins = 0;
    bool tagged = false;
    for (size_t i = 0; i < set->count; i = origin_end(set, i)) {
        origins++;
        tagged |= set->ranges[i].last.origin.tag[0] != 0;
    }
    wire_put_uint(out, tagged ? UINT64_C(1) << 56 | origins << 8 | 1 : origins, 8);

    for (size_t i = 0; i < set->count;) {
        const struct gtid_origin *origin = &set->ranges[i].last.origin;
        size_t end = origin_end(set, i);
        wc_buf_put(out, origin->uuid, UUID_SIZE);
        if (tagged) {
            wire_put_uint(out, strlen(origin->tag) << 1, 1);
            wc_buf_puts(out, origin->tag);
        }
        wire_put_uint(out, end - i, 8);
        for (; i < end; i++) {
            wire_put_uint(out, set->ranges[i].first, 8);
            wire_put_uint(out, set->ranges[i].last.number + 1, 8);
        }
    }
}
