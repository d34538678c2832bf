/* Any text, taken for each of Debezium's types, is refused or gives one JSON value. */
#include <yajl/yajl_parse.h>

#include "format/debezium/debezium.h"
#include "targets.h"
#include "walfmt/type_oids.h"

static bool
is_json(struct wc_bytes text)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool sound = yajl_parse(parser, text.ptr, text.len) == yajl_status_ok &&
                 yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return sound;
}

static bool
takes_any_text(const struct mapping *mapping)
{
    convert_fn *convert = debezium_kinds[mapping->kind].convert;
    return mapping->oid == MONEY_OID || convert == convert_string || convert == convert_boolean ||
           convert == convert_unknown || convert == convert_bits;
}

FUZZ_TARGET(debezium_value)
{
    static const struct mapping forms[] = {
        {.precision = -1},
        {.precision = 3, .scale = 2, .oid = MONEY_OID},
        {.is_array = true, .delimiter = ','},
    };
    struct wc_buf rooms[CONVERTING_ROOMS] = {0};
    struct wc_buf out = {0};
    bool accepted = false;
    for (size_t i = 0; i < ARRAY_LEN(forms) && input.len > 0; i++) {
        struct mapping mapping = forms[i];
        for (mapping.kind = AS_BOOLEAN; mapping.kind < KINDS; mapping.kind++) {
            out.len = 0;
            if (!debezium_convert(&(struct converting){&mapping, rooms, 2, true, &out}, input))
                continue;
            fuzz_require(is_json(wc_buf_bytes(&out)));
            accepted |= !takes_any_text(&mapping);
        }
    }
    for (size_t i = 0; i < CONVERTING_ROOMS; i++)
        wc_buf_free(&rooms[i]);
    wc_buf_free(&out);
    return accepted;
}
